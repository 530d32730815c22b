"""Scoring a model between epochs, through the same path as val."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import torch

from marinedet.backends.pytorch import TorchBackend
from marinedet.card import ModelCard
from marinedet.data.records import Record
from marinedet.evaluation.coco import coco_scores
from marinedet.evaluation.scan import MAP_CONF, scan
from marinedet.inference.pipeline import Pipeline
from marinedet.inference.results import Boxes
from marinedet.models.network import Network
from marinedet.options.inference import ValOptions


@dataclass(frozen=True)
class Validator:
    records: Sequence[Record]
    weathers: Sequence[str] = ()

    def __call__(self, network: Network, card: ModelCard, device: torch.device) -> dict[str, float]:
        """Clear mAP and mAP50, mAP per weather, and `fitness`: the mean mAP, by which the best weights are chosen."""
        pipeline, defaults = Pipeline(TorchBackend(network, device), card, card.imgsz), ValOptions()
        scores = {}
        for weather in ("clear", *self.weathers):
            found = [Boxes.none()] * len(self.records)
            for index, candidates in scan(pipeline, self.records, weather, defaults.batch):
                found[index] = candidates.ranking(MAP_CONF, defaults.iou, defaults.max_det)
            scores[weather] = coco_scores(self.records, found, len(card.names), sizes=False).by_threshold()
        return {
            "mAP": scores["clear"]["mAP"] or 0.0,
            "mAP50": scores["clear"]["mAP50"] or 0.0,
            **{f"mAP_{weather}": scores[weather]["mAP"] or 0.0 for weather in self.weathers},
            "fitness": fmean(score["mAP"] or 0.0 for score in scores.values()),
        }

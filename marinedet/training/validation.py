"""Scoring a model between epochs, through the same path as val."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import torch

from marinedet.backends.pytorch import TorchBackend
from marinedet.card import ModelCard
from marinedet.data.records import Record
from marinedet.evaluation.scan import mean_precisions
from marinedet.inference.pipeline import Pipeline
from marinedet.models.network import Network


@dataclass(frozen=True)
class Trial:
    records: Sequence[Record]
    weather: str = "clear"


@dataclass(frozen=True)
class Validator:
    trials: Mapping[str, Trial]  # the first is the main one
    ranks: bool = True  # false if these scores cannot tell which weights are best, and the last ones are to be kept

    @classmethod
    def under(cls, weathers: Sequence[str], records: Sequence[Record]) -> "Validator":
        return cls({weather: Trial(records, weather) for weather in ("clear", *weathers)})

    def scores(self, network: Network, card: ModelCard, device: torch.device) -> dict[str, dict[str, float]]:
        """mAP, mAP50 and mAP75 of each trial."""
        pipeline = Pipeline(TorchBackend(network, device, graphs=False), card, card.imgsz, card.tile)
        return {name: mean_precisions(pipeline, trial.records, trial.weather) for name, trial in self.trials.items()}

    def __call__(self, network: Network, card: ModelCard, device: torch.device) -> dict[str, float]:
        """The main mAP and mAP50, each other trial's mAP, and `fitness`, by which the best weights are chosen."""
        scores = self.scores(network, card, device)
        main, *others = scores
        return {
            "mAP": scores[main]["mAP"],
            "mAP50": scores[main]["mAP50"],
            **{f"mAP_{name}": scores[name]["mAP"] for name in others},
            "fitness": fmean(score["mAP"] for score in scores.values()) if self.ranks else 0.0,
        }

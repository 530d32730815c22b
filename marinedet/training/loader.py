"""Training batches. Each is a pure function of the seed and its step, which is what makes resuming exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import torch
from torch import Tensor

from marinedet.data.records import Record
from marinedet.media.resize import Placement, padded_side
from marinedet.models.network import Targets, send
from marinedet.options.training import LoopOptions
from marinedet.training.augment import Augmenter, Chances, Sample
from marinedet.training.pictures import Pictures
from marinedet.training.team import Team
from marinedet.weather.mix import WeatherMix


@dataclass
class Batch:
    views: Tensor  # uint8 BGR (V, B, H, W, 3): what the model sees and, if V is 2, the same without weather
    targets: Targets

    def to(self, device: torch.device) -> "Batch":
        return Batch(send(self.views, device), self.targets.to(device))


@lru_cache(maxsize=4)
def _shuffled(seed: int, epoch: int, images: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(images)


def _blended(first: Sample, second: Sample, share: float) -> Sample:
    views = [
        cv2.addWeighted(one, share, other, 1 - share, 0) for one, other in zip(first.views, second.views, strict=True)
    ]
    return Sample(
        np.stack(views), np.concatenate([first.boxes, second.boxes]), np.concatenate([first.labels, second.labels])
    )


def collate(samples: Sequence[Sample]) -> Batch:
    counts = [len(sample.labels) for sample in samples]
    boxes = np.zeros((len(samples), max(counts), 4), np.float32)
    labels = np.zeros(boxes.shape[:2], np.int64)
    for row, sample in enumerate(samples):
        boxes[row, : counts[row]], labels[row, : counts[row]] = sample.boxes, sample.labels
    views = torch.from_numpy(np.stack([sample.views for sample in samples], axis=1))
    return Batch(views, Targets(torch.from_numpy(boxes), torch.from_numpy(labels), counts))


class Loader:
    def __init__(
        self,
        records: Sequence[Record],
        options: LoopOptions,
        team: Team,
        weather: WeatherMix | None = None,
        clear_view: bool = False,
    ) -> None:
        self._options, self._team, self.images = options, team, len(records)
        self.steps_per_epoch = -(-len(records) // options.batch)
        placements = [Placement.of(record.width, record.height, options.imgsz, "fit") for record in records]
        # One canvas that fits nearly every picture, so that wide footage does not pay for a square.
        self.canvas = np.percentile([placement.canvas for placement in placements], 90, axis=0, method="higher")
        pictures = Pictures(records, int(self.canvas.max()), options.cache)
        self._augmenter = Augmenter(pictures, np.array([p.resized for p in placements], float), weather, clear_view)

    def batch(self, step: int, chances: Chances) -> Batch:
        """This process's part of a step's batch. An epoch's last batch is filled up from its first."""
        options, team = self._options, self._team
        epoch, number = divmod(step, self.steps_per_epoch)
        slots = np.arange(number * options.batch, (number + 1) * options.batch)[team.rank :: team.size]
        indices = _shuffled(options.seed, epoch, self.images)[slots % self.images]
        rng = np.random.default_rng([options.seed, step, team.rank, 1])
        zoom = rng.uniform(0.75, 1.25) if rng.random() < chances.multi_scale else 1.0
        canvas = np.array([padded_side(side * zoom) for side in self.canvas])
        samples = [self._augmenter.sample(index, canvas, zoom, chances, rng) for index in indices.tolist()]
        if len(samples) > 1 and rng.random() < chances.mixup:
            share = rng.uniform(0.45, 0.55)
            samples = [_blended(sample, samples[row - 1], share) for row, sample in enumerate(samples)]
        batch = collate(samples)
        if team.device.type == "cuda":
            with torch.cuda.device(team.device):  # a loader thread would otherwise open a context on GPU 0
                batch.views = batch.views.pin_memory()
        return batch

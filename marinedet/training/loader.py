"""Training batches. Each is a pure function of the seed and its step, which is what makes resuming exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import cv2
import numpy as np
import torch
from torch import Tensor

from marinedet.data.records import Record
from marinedet.media.resize import padded_side
from marinedet.models.network import Targets, send
from marinedet.options.training import LoopOptions
from marinedet.training.augment import Augmenter, Chances
from marinedet.training.paint import Sample
from marinedet.training.paste import Paster
from marinedet.training.pictures import Pictures
from marinedet.training.team import Team
from marinedet.weather.mix import WeatherMix

RECENT_STEPS = 8  # mosaics draw on the images of this many, which are still decoded


@dataclass
class Batch:
    views: Tensor  # uint8 BGR (V, B, H, W, 3): what the model sees and, if V is 2, the same without weather
    targets: Targets
    step: int = 0

    def to(self, device: torch.device) -> "Batch":
        return Batch(send(self.views, device), self.targets.to(device), self.step)


class Batches(Protocol):
    """What the training loop asks of a loader."""

    images: int
    canvas: np.ndarray  # width and height
    steps_per_epoch: int

    def batch(self, step: int, chances: Chances) -> Batch: ...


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


def collate(samples: Sequence[Sample], step: int, team: Team) -> Batch:
    counts = [len(sample.labels) for sample in samples]
    boxes = np.zeros((len(samples), max(counts), 4), np.float32)
    labels = np.zeros(boxes.shape[:2], np.int64)
    for row, sample in enumerate(samples):
        boxes[row, : counts[row]], labels[row, : counts[row]] = sample.boxes, sample.labels
    views = torch.from_numpy(np.stack([sample.views for sample in samples], axis=1))
    if team.device.type == "cuda":
        with torch.cuda.device(team.device):  # a loader thread would otherwise open a context on GPU 0
            views = views.pin_memory()
    return Batch(views, Targets(torch.from_numpy(boxes), torch.from_numpy(labels), counts), step)


class Loader:
    def __init__(
        self,
        records: Sequence[Record],
        options: LoopOptions,
        team: Team,
        weather: WeatherMix | None = None,
        clear_view: bool = False,
    ) -> None:
        pictures = Pictures(records, options.imgsz, options.tile or None, options.cache, options.native)
        self._options, self._team, self._epoch = options, team, pictures.epoch()
        self.images, self.canvas = len(self._epoch), pictures.canvas
        self.steps_per_epoch = -(-self.images // options.batch)
        self._augmenter = Augmenter(pictures, options, weather, clear_view, Paster(pictures) if options.paste else None)

    def batch(self, step: int, chances: Chances) -> Batch:
        return collate(self.samples(step, chances), step, self._team)

    def samples(self, step: int, chances: Chances) -> list[Sample]:
        """This process's part of a step's batch. An epoch's last batch is filled up from its first."""
        options, team = self._options, self._team
        epoch, number = divmod(step, self.steps_per_epoch)
        slots = np.arange((number - RECENT_STEPS + 1) * options.batch, (number + 1) * options.batch)[
            team.rank :: team.size
        ]
        recent = self._epoch[_shuffled(options.seed, epoch, self.images)[slots % self.images]]
        indices = recent[-options.batch // team.size :]
        rng = np.random.default_rng([options.seed, step, team.rank, 1])
        zoom = rng.uniform(0.75, 1.25) if rng.random() < chances.multi_scale else 1.0
        canvas = np.array([padded_side(side * zoom) for side in self.canvas])
        samples = [self._augmenter.sample(index, recent, canvas, zoom, chances, rng) for index in indices.tolist()]
        if len(samples) > 1 and rng.random() < chances.mixup:
            share = rng.uniform(0.45, 0.55)
            samples = [_blended(sample, samples[row - 1], share) for row, sample in enumerate(samples)]
        return samples

"""Everything that changes over a run follows its progress from 0 to 1, so it fits any length, in steps or in hours."""

import math
from dataclasses import dataclass

from marinedet.options.training import LoopOptions

# Strong augmentation pays only once a model has the epochs to overfit.
LIGHT_EPOCHS, FULL_EPOCHS = 40, 160


@dataclass(frozen=True)
class Schedule:
    options: LoopOptions
    steps_per_epoch: int
    seconds: float | None  # the budget, if the run is sized by time

    def progress(self, step: int, elapsed: float, reserved: float = 0.0) -> float:
        """`elapsed` runs from the first step. `reserved` is the budget for setting up and for the last validation."""
        if self.seconds is not None:
            return min(1.0, elapsed / max(self.seconds - reserved, 1e-9))
        return min(1.0, step / (self.options.epochs * self.steps_per_epoch))

    def rate(self, progress: float) -> float:
        """The learning rate over lr0: a quadratic rise, a flat part, and a cosine fall."""
        options = self.options
        start, end = options.cooldown
        fallen = min(1.0, max(0.0, (progress - start) / max(end - start, 1e-9)))
        risen = min(1.0, progress / options.warmup) ** 2 if options.warmup else 1.0
        return risen * (options.lrf + (1 - options.lrf) * (1 + math.cos(math.pi * fallen)) / 2)

    def strength(self, step: int, progress: float) -> float:
        """The factor on the chances of strong augmentation."""
        if self.options.augment is not None:
            return self.options.augment
        epochs = self.options.epochs if self.seconds is None else step / self.steps_per_epoch / max(progress, 1e-9)
        return min(1.0, max(0.0, (epochs - LIGHT_EPOCHS) / (FULL_EPOCHS - LIGHT_EPOCHS)))

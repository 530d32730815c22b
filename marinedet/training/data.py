"""The images that a run trains and validates on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marinedet.data.load import load_dataset
from marinedet.data.records import Dataset, Record
from marinedet.errors import MarinedetError
from marinedet.files import fingerprint
from marinedet.media.resize import Placement
from marinedet.options.training import LoopOptions
from marinedet.progress import log
from marinedet.training.paste import outlined_objects

TINY_PIXELS = 8


@dataclass(frozen=True)
class TrainingData:
    dataset: Dataset
    train: Sequence[Record]
    val: Sequence[Record]

    @classmethod
    def load(cls, data: str, options: LoopOptions) -> "TrainingData":
        dataset = load_dataset(data)
        return cls.of(dataset.as_one_class() if options.single_cls else dataset, options)

    @classmethod
    def of(cls, dataset: Dataset, options: LoopOptions) -> "TrainingData":
        records = [record for record in dataset.split("train") if record.readable]
        order = np.random.default_rng(options.seed).permutation(len(records))
        records = [records[index] for index in sorted(order[: max(1, round(len(records) * options.fraction))])]
        for split, part in (("train", records), ("val", dataset.split("val"))):
            if not any(len(record.objects()[1]) for record in part):
                raise MarinedetError(f"The {len(part)} {split} images of {dataset.name} have no labelled objects.")
        return cls(dataset, records, dataset.split("val"))

    def fingerprint(self) -> str:
        contents = (
            r.key.encode(errors="replace") + r.labels.tobytes() + r.boxes.tobytes() for r in (*self.train, *self.val)
        )
        return fingerprint(*self.dataset.names, *contents)

    def warn_of_misfits(self, options: LoopOptions) -> None:
        """Say where these options do not suit this data."""
        if options.paste and not outlined_objects(self.train):
            log.warning("Nothing is pasted: %s has no whole object labelled with a polygon.", self.dataset.name)
        if options.tile:
            return
        sides = []
        for record in self.train:
            boxes, _ = record.objects()
            scale = Placement.of(record.width, record.height, options.imgsz, "fit").resized[0] / record.width
            sides.append((boxes[:, 2:] - boxes[:, :2]).max(axis=1) * scale)
        if (share := (np.concatenate(sides) < TINY_PIXELS).mean()) > 0.2:
            log.warning(
                "%.0f%% of the objects are under %d px at this size. Raise imgsz, or train on tiles with tile=.",
                100 * share,
                TINY_PIXELS,
            )

"""The two datasets of adapt, under one list of classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from marinedet.data.derive import distinct_names, reordered
from marinedet.data.load import load_dataset
from marinedet.data.records import Record
from marinedet.data.unlabelled import unlabelled_dataset
from marinedet.errors import MarinedetError, NoLabelsError
from marinedet.names import listed, shared_classes
from marinedet.options.training import AdaptOptions
from marinedet.progress import log
from marinedet.training.data import TrainingData
from marinedet.training.validation import Trial, Validator


def covering_shots(records: Sequence[Record], shots: int, seed: int) -> list[Record]:
    """`shots` of the images. Each next one holds the class that is least shown so far, and among those the rarest."""
    shuffled = [records[index] for index in np.random.default_rng([seed, 2]).permutation(len(records))]
    holds = [set(record.objects()[1].tolist()) for record in shuffled]
    waiting = {label: [n for n, own in enumerate(holds) if label in own] for label in sorted(set().union(*holds))}
    shown = dict.fromkeys(waiting, 0)
    chosen: dict[int, Record] = {}
    while waiting and len(chosen) < shots:
        label = min(waiting, key=lambda label: (shown[label], len(waiting[label])))
        index = waiting[label].pop()
        if index not in chosen:
            chosen[index] = shuffled[index]
            for held in holds[index]:
                shown[held] += 1
        if not waiting[label]:
            del waiting[label]
    return [*chosen.values(), *(record for record, own in zip(shuffled, holds, strict=True) if not own)][:shots]


@dataclass(frozen=True)
class Domains:
    source: TrainingData
    target: TrainingData  # with no val images, if it has no labels

    @property
    def labelled(self) -> bool:
        return any(len(record.labels) for record in self.target.train)

    @classmethod
    def load(cls, options: AdaptOptions) -> "Domains":
        source, name = load_dataset(options.source), options.target
        try:
            target = load_dataset(name) if name else source
        except NoLabelsError as error:
            target = unlabelled_dataset(Path(str(name)).expanduser(), error)
            log.info("%s has no labels, so it is learned from by feature alignment alone.", target.name)
        if options.single_cls:
            source, target = source.as_one_class(), target.as_one_class() if target.names else target
        known = shared_classes(target.names, source.names)
        if new := [name for index, name in enumerate(target.names) if index not in known]:
            log.info("Classes that only the target has: %s.", listed(new))
        names = distinct_names([*source.names, *target.names])
        ours = TrainingData.of(reordered(source, names, options.source), options)
        target = reordered(target, names, target.name)
        if "val" in target.splits or "train" not in target.splits:
            theirs = TrainingData.of(target, replace(options, fraction=1.0))
        else:
            theirs = TrainingData(target, target.split("train"), [])
        ours, theirs = _without(ours, theirs), _without(theirs, ours)
        if options.shots:
            distinct = list({record.path: record for record in theirs.train}.values())
            if options.shots > len(distinct):
                raise MarinedetError(
                    f"shots={options.shots} is more than {target.name}'s {len(distinct)} train images."
                )
            theirs = replace(theirs, train=covering_shots(distinct, options.shots, options.seed))
        if 0 < 2 * (marked := sum(len(record.labels) > 0 for record in theirs.train)) < len(theirs.train):
            log.warning(
                "Only %d of the target's %d images have objects. The others are learned as empty sea: "
                "remove any that are just not labelled.",
                marked,
                len(theirs.train),
            )
        return cls(ours, theirs)

    def validator(self, weathers: Sequence[str]) -> Validator:
        """The source as it is, and the target under each weather that it is trained in."""
        trials = {"source": Trial(self.source.val)}
        if self.target.val:
            trials |= {f"target_{weather}": Trial(self.target.val, weather) for weather in weathers} or {
                "target": Trial(self.target.val)
            }
        return Validator(trials, ranks=bool(self.target.val))


def _likeness(record: Record) -> tuple[str, int, int, int]:
    """The same for a file and for its copies."""
    return record.path.name, record.path.stat().st_size, record.width, record.height


def _without(data: TrainingData, other: TrainingData) -> TrainingData:
    """`data`, but for the training images that `other` keeps for validating or testing."""
    theirs, ours = (
        [r for split in ("val", "test") for r in x.dataset.splits.get(split, []) if r.readable] for x in (other, data)
    )
    held_out = set(map(_likeness, theirs)) - set(map(_likeness, ours))
    train = [record for record in data.train if _likeness(record) not in held_out]
    if not train:
        raise MarinedetError(
            f"Every train image of {data.dataset.name} is a val or test image of {other.dataset.name}."
        )
    if left_out := len(data.train) - len(train):
        log.warning(
            "%d images of %s are not trained on: the other set validates or tests on them.", left_out, data.dataset.name
        )
    return replace(data, train=train)

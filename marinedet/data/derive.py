"""Datasets made from others: classes renamed or dropped, sources weighted and merged, splits drawn."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from marinedet.data.records import ANY_CLASS, Dataset, Record
from marinedet.data.tree import SPLITS, folded
from marinedet.errors import MarinedetError, did_you_mean
from marinedet.names import listed, plain_name, shared_classes

HELD_OUT = "images held out as val, since the dataset has no val split (the same ones every time)"
EVERY_OTHER = "*"


def lot(text: str) -> float:
    """A fixed number in [0, 1) for each text."""
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:6], "big") / 2**48


def _photo(record: Record) -> str:
    """Roboflow's augmented copies of one photo differ only after `.rf.`, and must share a split."""
    return folded(re.sub(r"\.rf\.\w+$", "", record.path.stem))


def draw_splits(records: Sequence[Record], shares: Sequence[float]) -> dict[str, list[Record]]:
    """An image's split follows from its name, so adding or moving images changes no other's."""
    lots = np.array([lot(_photo(record)) for record in records])
    places = np.searchsorted(np.cumsum(shares) / sum(shares), lots, side="right")
    if len(set(lots)) > 1:  # a tiny set must still have both
        places[lots == lots.min()] = 0
        places[lots == lots.max()] = places.max() if (places == 1).any() else 1
    splits = {
        split: [records[index] for index in np.flatnonzero(places == place).tolist()]
        for place, split in enumerate(SPLITS)
    }
    # Weighting repeats images, and only training should see them twice.
    return {
        name: part if name == "train" else list({r.key: r for r in part}.values())
        for name, part in splits.items()
        if part
    }


def redrawn(dataset: Dataset, shares: Sequence[float]) -> Dataset:
    records = [record for part in dataset.splits.values() for record in part]
    problems = {kind: places for kind, places in dataset.problems.items() if kind != HELD_OUT}
    return replace(dataset, splits=draw_splits(records, shares), problems=problems)


def with_val_split(dataset: Dataset) -> Dataset:
    """A fifth of the training images, if there is no val split. A test split is never used in its place."""
    splits = dict(dataset.splits)
    if "val" in splits or not splits.keys() & {"train", "all"}:
        return dataset
    splits = draw_splits(splits.pop("all" if "all" in splits else "train"), (4, 1)) | splits
    held_out = {HELD_OUT: [record.key for record in splits["val"]]} if "val" in splits else {}
    return replace(dataset, splits=splits, problems=dataset.problems | held_out)


def _relabelled(dataset: Dataset, names: Sequence[str], new_labels: list[int], keep: list[bool]) -> Dataset:
    labels, kept = np.array([*new_labels, ANY_CLASS]), np.array([*keep, True])
    splits = {split: [record.relabelled(labels, kept) for record in part] for split, part in dataset.splits.items()}
    return replace(dataset, names=tuple(names), splits=splits, category_ids=None)


def distinct_names(names: Sequence[str]) -> list[str]:
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(plain_name(name), name)
    return list(first.values())


def renamed(
    dataset: Dataset, rename: Mapping[str, str], drop: Sequence[str], ignore: Sequence[str], origin: str
) -> Dataset:
    """Dropped objects become background. Ignored ones become regions in which nothing is scored."""
    own = [plain_name(name) for name in dataset.names]
    for name in (*(rename.keys() - {EVERY_OTHER}), *drop, *ignore):
        if plain_name(name) not in own:
            raise MarinedetError(f"{origin}: {dataset.name} has no class '{name}'. {did_you_mean(name, dataset.names)}")
    dropped, ignored = ({plain_name(name) for name in names} for names in (drop, ignore))
    new = {plain_name(old): name for old, name in rename.items()}
    targets = [new.get(key) or new.get(EVERY_OTHER) or name for key, name in zip(own, dataset.names, strict=True)]
    names = distinct_names([name for key, name in zip(own, targets, strict=True) if key not in dropped | ignored])
    positions = shared_classes(targets, names)
    labels = [ANY_CLASS if key in dropped | ignored else positions[index] for index, key in enumerate(own)]
    return _relabelled(dataset, names, labels, [key not in dropped for key in own])


def weighted(dataset: Dataset, weight: float) -> Dataset:
    """Each training image appears `weight` times an epoch; a fraction of a time is a fixed choice of them."""
    records = dataset.splits.get("train", [])
    extra = sorted(records, key=lambda record: lot(f"weight {record.key}"))[: round(weight % 1 * len(records))]
    splits = dataset.splits | {"train": records * int(weight) + extra}
    return replace(dataset, splits={split: part for split, part in splits.items() if part})


def reordered(dataset: Dataset, names: Sequence[str], origin: str) -> Dataset:
    """The dataset with exactly these classes, in this order."""
    names = distinct_names(names)
    positions = shared_classes(dataset.names, names)
    if extra := [name for index, name in enumerate(dataset.names) if index not in positions]:
        raise MarinedetError(f"{origin}: these classes are not in names: {listed(extra)}. Rename or drop them.")
    return _relabelled(dataset, names, list(positions.values()), [True] * len(positions))


def merged(name: str, sources: Sequence[Dataset], origin: str) -> Dataset:
    """Classes of one name are joined, and come in order of first appearance."""
    names = distinct_names([name for source in sources for name in source.names])
    splits: dict[str, list[Record]] = defaultdict(list)
    problems: dict[str, list[str]] = defaultdict(list)
    for index, source in enumerate(sources):
        prefix = source.name + (f"-{index + 1}" if any(source.name == other.name for other in sources[:index]) else "")
        for split, part in reordered(source, names, origin).splits.items():
            splits[split] += [replace(record, key=f"{prefix}/{record.key}", image_id=None) for record in part]
        for kind, places in source.problems.items():
            problems[kind] += [f"{prefix}/{place}" for place in places]
    synthetic = all(source.synthetic for source in sources)
    roots = tuple(root for source in sources for root in source.roots)
    return Dataset(
        name, tuple(names), {s: splits[s] for s in SPLITS if splits[s]}, None, synthetic, dict(problems), roots
    )

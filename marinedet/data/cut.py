"""A dataset YAML's `crops:`: a set of crops, written to the cache once."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from marinedet.data.crops import balanced_tiles
from marinedet.data.records import Dataset
from marinedet.data.tree import SPLITS
from marinedet.data.write import write_copy
from marinedet.errors import MarinedetError
from marinedet.files import cache_folder, fingerprint
from marinedet.progress import log


def cut_folder(
    dataset: Dataset, side: int, per_class: int, shares: Sequence[float], weather: Mapping[str, float]
) -> Path:
    """Each crop stays in its frame's split, and `shares` divides `per_class` among the splits."""
    splits = {split: [record for record in part if record.readable] for split, part in dataset.splits.items()}
    stamps = (
        f"{split} {r.key} {r.path.stat().st_mtime_ns}".encode(errors="replace") + r.boxes.tobytes() + r.labels.tobytes()
        for split, part in splits.items()
        for r in part
    )
    folder = (
        cache_folder().resolve()
        / "datasets"
        / fingerprint(repr((side, per_class, shares, weather, dataset.names)), *stamps)
    )
    if not folder.exists():
        log.info("Cutting %s into crops. This happens once.", dataset.name)
        cuts = {
            split: balanced_tiles(
                splits[split], side, len(dataset.names), max(1, round(per_class * share / sum(shares)))
            )
            for split, share in zip(SPLITS, shares, strict=False)
            if split in splits
        }
        if not any(cuts.values()):
            raise MarinedetError(f"No crop of {side} px holds a quarter of an object of {dataset.name}. Raise tile.")
        write_copy(dataset, cuts, folder, "coco", weather)
    return folder

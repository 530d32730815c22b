"""The data verb: check every image of a dataset, count what it holds, and perhaps copy it."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from marinedet.boxes import areas
from marinedet.data.collect import UNREADABLE
from marinedet.data.crops import every_tile
from marinedet.data.load import LEAK, open_dataset
from marinedet.data.records import Dataset, Record
from marinedet.data.write import write_copy
from marinedet.errors import MarinedetError
from marinedet.files import new_run_folder, write_atomically
from marinedet.media.draw import contact_sheet, labelled_thumbnail
from marinedet.media.images import BadImageError, read_image, write_image
from marinedet.options.data import DataOptions
from marinedet.options.declare import given_options
from marinedet.progress import log, tracked
from marinedet.threads import map_ahead, usable_cores

SIZE_LIMITS = (32**2, 96**2)  # COCO's small, medium and large, by area in pixels
SHEET_PICTURES = 24


@dataclass(frozen=True)
class DataResult:
    dataset: Dataset  # its problems include those that only decoding every image shows
    folder: Path
    output: Path | None

    def split_counts(self) -> dict[str, dict[str, int]]:
        return {
            split: {
                "images": len(records),
                "backgrounds": sum(not len(record.labels) for record in records),
                "objects": sum(len(record.objects()[1]) for record in records),
                "regions": sum(int(record.crowd.sum()) for record in records),
            }
            for split, records in self.dataset.splits.items()
        }

    def class_counts(self) -> dict[str, dict[str, int | None]]:
        """Objects per split and per size, and the median of their long sides in pixels."""
        names = self.dataset.names
        objects = {split: [r.objects() for r in records] for split, records in self.dataset.splits.items() if records}
        boxes = np.concatenate([boxes for part in objects.values() for boxes, _ in part])
        labels = {split: np.concatenate([labels for _, labels in part]) for split, part in objects.items()}
        every_label, counts = np.concatenate(list(labels.values())), {}
        for label, name in enumerate(names):
            own = boxes[every_label == label]
            sizes = np.bincount(np.searchsorted(SIZE_LIMITS, areas(own), "right"), minlength=3).tolist()
            counts[name] = {
                **{split: int((part == label).sum()) for split, part in labels.items()},
                **dict(zip(("small", "medium", "large"), sizes, strict=True)),
                "median px": round(np.median((own[:, 2:] - own[:, :2]).max(axis=1))) if len(own) else None,
            }
        return counts


def _pixel_digest(record: Record) -> bytes | None:
    try:
        return hashlib.sha256(read_image(record.path).data).digest()
    except BadImageError:
        return None


def _checked(dataset: Dataset) -> Dataset:
    """Decodes every image, which finds the ones cut short, and copies of one picture under different names."""
    records = dataset.split("all")
    digests = {}
    with tracked("Checking images") as job:
        for record, digest in zip(records, map_ahead(_pixel_digest, records, min(8, usable_cores())), strict=True):
            digests[record.key] = digest
            job.report(len(digests) / len(records))
    first_seen: dict[bytes, tuple[str, str]] = {}
    problems = defaultdict(list, {kind: at for kind, at in dataset.problems.items() if kind not in (LEAK, UNREADABLE)})
    for split, part in dataset.splits.items():
        for key in dict.fromkeys(record.key for record in part):
            if (digest := digests[key]) is None:
                problems[UNREADABLE].append(key)
            elif (first := first_seen.setdefault(digest, (split, key)))[0] != split:
                problems["images that are in two splits (scores on them mean little)"].append(f"{key} = {first[1]}")
    splits = {
        split: [replace(r, readable=digests[r.key] is not None) for r in part] for split, part in dataset.splits.items()
    }
    return replace(dataset, splits=splits, problems=dict(problems))


def _draw_sheet(dataset: Dataset, path: Path) -> None:
    records = [record for record in dataset.split("all") if record.readable]
    chosen = [records[index] for index in np.unique(np.linspace(0, len(records) - 1, SHEET_PICTURES).astype(int))]
    write_image(
        path, contact_sheet([labelled_thumbnail(read_image(r.path), *r.objects(), dataset.names) for r in chosen])
    )


def _check_output(options: DataOptions, dataset: Dataset) -> None:
    if options.output is None:
        if options.weather or options.tile or options.split:
            raise MarinedetError("weather=, tile= and split= shape a copy. Add output=FOLDER.")
        return
    output = options.output.resolve()
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise MarinedetError(f"{options.output} already exists. Give a new or empty folder.")
    if any(output.is_relative_to(root.resolve()) for root in dataset.roots):
        raise MarinedetError(f"{options.output} is inside the dataset, which is never written to. Give another folder.")


def survey(**given: Any) -> DataResult:
    """Check a dataset, and with `output=` copy it. Takes the options of `marinedet data`."""
    options = DataOptions(**given_options(DataOptions, given))
    dataset = open_dataset(options.data)
    _check_output(options, dataset)
    chosen = {split: dataset.split(split) for split in ([options.split] if options.split else dataset.splits)}
    dataset = _checked(dataset)
    folder = new_run_folder(options.project, options.name or "data", options.exist_ok)
    if any(record.readable for record in dataset.split("all")):
        _draw_sheet(dataset, folder / "contact_sheet.jpg")
    report = "".join(
        f"{kind}\n" + "".join(f"  {place}\n" for place in places) for kind, places in dataset.problems.items()
    )
    write_atomically(folder / "problems.txt", report.encode(errors="backslashreplace"))
    if options.output:
        if options.format == "yolo" and any(record.crowd.any() for records in chosen.values() for record in records):
            log.warning(
                "YOLO labels cannot mark crowds or ignored regions, so the copy has none. format=coco keeps them."
            )
        cuts = {split: every_tile(records, options.tile) for split, records in chosen.items()}
        write_copy(dataset, cuts, options.output, options.format, options.weather)
    return DataResult(dataset, folder, options.output)

"""COCO labels: one JSON file for a split."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from marinedet.boxes import to_coco
from marinedet.data.collect import IGNORED_NAMES, Mark, Marked, finite_numbers, stated_size
from marinedet.data.records import ANY_CLASS, Dataset
from marinedet.data.tree import SPLIT_WORD, Tree, parts_of, split_mentioned, split_named
from marinedet.errors import MarinedetError, NoImagesError
from marinedet.files import write_atomically
from marinedet.names import plain_name
from marinedet.text import read_bytes

MAX_JSON_BYTES = 1 << 30
PROBES = 50  # images looked for, to tell which folder holds them


@dataclass(frozen=True)
class CocoFile:
    images: list[Marked]
    categories: dict[str, int]  # name -> id, in order of id
    orphans: int  # annotations of images that the file does not list


def looks_like_coco(path: Path) -> bool:
    """Without parsing, so that a damaged COCO file is still recognised, and reported."""
    content = read_bytes(path, MAX_JSON_BYTES).replace(b"\0", b"")
    return b'"file_name"' in content or (not content and split_mentioned(path.stem) is not None)


@contextmanager
def _blaming(path: Path, place: list[str]) -> Iterator[None]:
    """`place` holds the entry being read."""
    try:
        yield
    except KeyError as error:
        raise MarinedetError(f"{path}, {place[0]}: it has no {error}.") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise MarinedetError(f"{path}, {place[0]}: {error}.") from None


def _image_at(tree: Tree, folder: Path, file_name: str, kept: int) -> Path | None:
    """`kept` is how many parts of the name to use, counted from its end; 0 is all."""
    return tree.find(folder, "/".join(parts_of(file_name)[-kept:]) if kept else file_name)


def _places(tree: Tree, path: Path, split: str | None, named: Path | None) -> Iterator[Path | None]:
    """Where a COCO file's images usually are, the likeliest first."""
    word = SPLIT_WORD.search(path.stem)
    subsets = [name for name in (word and word[0], split, path.stem.removeprefix("instances_")) if name]
    for base in [named] if named else path.parents[: 3 if split_named(path.parent.name) else 2]:
        yield from (tree.find(base, form.format(name)) for name in subsets for form in ("images/{}", "{}/images", "{}"))
        yield from (base / name for name in tree.listing(base).values() if split and split_named(name) == split)
        yield from (tree.find(base, name) for name in ("images", "JPEGImages", "img", "imgs", "data", "."))


def _image_folder(
    tree: Tree, path: Path, split: str | None, named: Path | None, names: Sequence[str]
) -> tuple[Path, int]:
    """One folder, and one way to read file names, for the whole file: a missing image must not find a namesake."""
    probes = names[:: max(1, len(names) // PROBES)]
    ways = [
        (place, kept) for kept in (0, 3, 2, 1) for place in dict.fromkeys(_places(tree, path, split, named)) if place
    ]
    hits = {(place, kept): sum(bool(_image_at(tree, place, name, kept)) for name in probes) for place, kept in ways}
    most = max(hits.values())
    if probes and not most:
        raise NoImagesError(
            f"The images of {path}, such as {probes[0]}, are not beside it or in images/{split or ''}. "
            "Name their folder with images: in a dataset YAML."
        )
    return next(way for way, found in hits.items() if 2 * found >= most)


def _outline(segmentation: Any) -> np.ndarray | None:
    """Only a single polygon is one. Masks and objects in several pieces are known by their boxes alone."""
    match segmentation:
        case [list(values)] if len(values) >= 6:
            with suppress(ValueError, TypeError):
                points = np.array(values, np.float32).reshape(-1, 2)
                return points if np.isfinite(points).all() else None
    return None


def _mark(annotation: dict[str, Any], names: dict[int, str]) -> Mark:
    if (category := int(annotation["category_id"])) not in names:
        raise ValueError(f"category {category} has no name")
    if len(annotation["bbox"]) != 4:
        raise ValueError("its bbox should be [x, y, width, height]")
    x, y, width, height = finite_numbers(annotation["bbox"])
    if min(width, height) < 0:
        raise ValueError("its bbox has a negative width or height")
    crowd = any(str(annotation.get(key)).lower() in ("1", "1.0", "true") for key in ("iscrowd", "ignore"))
    return Mark(names[category], x, y, x + width, y + height, crowd, _outline(annotation.get("segmentation")))


def _real_categories(categories: list[dict[str, Any]], used: set[int]) -> dict[str, int]:
    """Without the unused root that Roboflow adds, or an unused background class."""
    parents = {entry.get("supercategory") for entry in categories if entry.get("supercategory") != entry["name"]}
    return {
        str(entry["name"]).strip(): int(entry["id"])
        for entry in sorted(categories, key=lambda entry: int(entry["id"]))
        if int(entry["id"]) in used
        or not (
            plain_name(str(entry["name"])) == "background"
            or (entry["name"] in parents and entry.get("supercategory") == "none")
        )
    }


def _identity(image_id: object) -> str:
    return str(image_id).removesuffix(".0")


def read_coco(tree: Tree, path: Path, split: str | None, image_folder: Path | None) -> CocoFile:
    place = ["as COCO JSON"]
    with _blaming(path, place):
        content = json.loads(read_bytes(path, MAX_JSON_BYTES))
        if not isinstance(content, dict):
            raise ValueError("it should be an object with images, annotations and categories")
        entries, annotations = content["images"], content.get("annotations") or []
        categories = content["categories"] if annotations else content.get("categories") or []
        place[0] = "categories"
        names = {int(entry["id"]): str(entry["name"]).strip() for entry in categories}
        if any(entry["name"] is None for entry in categories) or not all(names.values()):
            raise ValueError("one of them has an empty name")
        if len(names) < len(categories):
            raise ValueError("two of them have the same id")
        place[0] = "images"
        if not all(parts_of(entry["file_name"]) for entry in entries):
            raise ValueError("one has an empty file_name")
        folder, kept = _image_folder(tree, path, split, image_folder, [entry["file_name"] for entry in entries])
        images: dict[str, Marked] = {}
        orphans, labelled = Marked(path), annotations or (split == "val" and "annotations" in content)
        for index, entry in enumerate(entries):
            place[0] = f"images[{index}]"
            if _identity(entry["id"]) in images:
                raise ValueError(f"id {entry['id']} is used twice")
            name = entry["file_name"]
            image = _image_at(tree, folder, name, kept) or folder.joinpath(*parts_of(name)[-kept:])
            size = stated_size(entry.get("width"), entry.get("height"))
            images[_identity(entry["id"])] = Marked(image, path if labelled else None, [], False, size, entry["id"])
        for index, annotation in enumerate(annotations):
            place[0] = f"annotations[{index}]"
            images.get(_identity(annotation["image_id"]), orphans).marks.append(_mark(annotation, names))
    used = {int(annotation["category_id"]) for annotation in annotations}
    return CocoFile(list(images.values()), _real_categories(categories, used), len(orphans.marks))


def write_coco(dataset: Dataset, folder: Path) -> None:
    ids = dict(enumerate(dataset.category_ids or range(1, len(dataset.names) + 1)))
    categories = [{"id": ids[label], "name": name} for label, name in enumerate(dataset.names)]
    if any((record.labels == ANY_CLASS).any() for records in dataset.splits.values() for record in records):
        ids[ANY_CLASS] = next(number for number in count() if number not in ids.values())
        categories.append({"id": ids[ANY_CLASS], "name": IGNORED_NAMES[1]})
    for split, records in dataset.splits.items():
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for number, record in enumerate(records, start=1):
            images.append({"id": number, "file_name": record.path.name, "width": record.width, "height": record.height})
            for box, label, crowd in zip(
                to_coco(record.boxes.astype(float)).round(3).tolist(), record.labels, record.crowd, strict=True
            ):
                entry = {"id": len(annotations) + 1, "image_id": number, "category_id": ids[label], "bbox": box}
                annotations.append(entry | {"area": round(box[2] * box[3], 3), "iscrowd": int(crowd)})
        content = {"images": images, "annotations": annotations, "categories": categories}
        write_atomically(folder / "annotations" / f"instances_{split}.json", json.dumps(content).encode())

"""What a dataset YAML says about where one dataset's files are. Nothing in it is ever run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from marinedet.data.tree import SPLITS, Tree, parts_of, split_mentioned
from marinedet.data.yolo import read_names
from marinedet.errors import MarinedetError
from marinedet.options.parsers import choice
from marinedet.progress import log

SPLIT_KEYS = {**{split: split for split in SPLITS}, "valid": "val", "validation": "val"}


@dataclass(frozen=True)
class Description:
    origin: str  # for messages
    root: Path
    entries: dict[str | None, list[Path]] = field(default_factory=dict)  # by split; none means "look in root"
    names: dict[int, str] = field(default_factory=dict)
    labels: Path | None = None
    images: Path | None = None
    format: str | None = None


def texts(value: Any, origin: str, key: str) -> list[str]:
    """One piece of text, or a list of them."""
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) and item.strip() for item in values):
        raise MarinedetError(f"{origin}: '{key}' should be a name or a path, or a list of them.")
    return [item.strip() for item in values]


def text(value: Any, origin: str, key: str) -> str:
    if isinstance(value, list):
        raise MarinedetError(f"{origin}: '{key}' should be one name or path, not a list.")
    return texts(value, origin, key)[0]


def class_names(tree: Tree, value: Any, root: Path, origin: str) -> dict[int, str]:
    """From a names file, a list, or a map of numbers to names."""
    if isinstance(value, str):
        if (path := _locate(tree, root, value)) is None:
            raise MarinedetError(f"{origin}: 'names: {value}' is no file in {root}. Write a list as [a, b].")
        return read_names(path)
    if not isinstance(value, dict):
        return dict(enumerate(texts(value, origin, "names")))
    if not all(key.isdecimal() for key in value):
        raise MarinedetError(f"{origin}: 'names' should be a list, or map class numbers to names.")
    return dict(sorted(zip(map(int, value), texts(list(value.values()), origin, "names"), strict=True)))


def _is_roboflows(entry: str) -> bool:
    """Roboflow writes ../train/images for its own train/images, and the folder above may hold another export."""
    return len(parts := parts_of(entry)) == 3 and parts[0] == ".." and parts[2] == "images"


def _locate(tree: Tree, root: Path, entry: str) -> Path | None:
    if _is_roboflows(entry) and any(tree.find(root, f"{split}/images") for split in SPLITS):
        return tree.find_moved(root, entry)
    may_have_moved = (
        entry.startswith(("..", "/", "\\")) or entry[1:2] == ":" or any(map(split_mentioned, parts_of(entry)))
    )
    return tree.find(root, entry) or (tree.find_moved(root, entry) if may_have_moved else None)


def _root(tree: Tree, values: Mapping[str, Any], base: Path, origin: str, entries: list[str]) -> Path:
    """`path:` may be relative to the YAML or to the working folder, or be left over from another machine."""
    if "path" not in values:
        return base
    written = text(values["path"], origin, "path")
    places = [place for start in (base, Path.cwd()) if (place := tree.find(start, written))]
    for place in (*places, base) if entries else places:
        if not entries or any(_locate(tree, place, entry) for entry in entries):
            return place
    raise MarinedetError(f"{origin}: there is no dataset at path: {written}, or beside this file.")


def describe(tree: Tree, values: Mapping[str, Any], base: Path, origin: str) -> Description:
    """`base` is the folder that relative paths start from."""
    written = {SPLIT_KEYS[key]: texts(value, origin, key) for key, value in values.items() if key in SPLIT_KEYS}
    root = _root(tree, values, base, origin, [entry for entries in written.values() for entry in entries])

    def needed(key: str, entry: str) -> Path:
        if (path := _locate(tree, root, entry)) is None:
            raise MarinedetError(f"{origin}: '{key}: {entry}' names nothing in {root}.")
        if not (tree.find(root, entry) or _is_roboflows(entry)):
            log.info("%s: there is no %s, so %s is used.", origin, entry, path)
        return path

    def is_absent(split: str, entry: str) -> bool:
        """Exports name splits that they do not have."""
        return (split == "test" or (split == "val" and _is_roboflows(entry))) and not _locate(tree, root, entry)

    found = {split: [needed(split, e) for e in listed if not is_absent(split, e)] for split, listed in written.items()}
    entries: dict[str | None, list[Path]] = {split: paths for split, paths in found.items() if paths}
    names = class_names(tree, values.get("names", []), root, origin)
    if names and values.get("nc", str(len(names))) not in (str(len(names)), str(max(names) + 1)):
        raise MarinedetError(f"{origin}: nc is {values['nc']}, but there are {len(names)} names.")
    if "kpt_shape" in values:
        raise MarinedetError(f"{origin} describes keypoints, whose rows would be misread as polygons. Export boxes.")
    labels, images = (
        needed(key, text(values[key], origin, key)) if key in values else None for key in ("labels", "images")
    )
    try:
        kind = choice("yolo", "coco", "voc")(values["format"]) if "format" in values else None
    except ValueError as error:
        raise MarinedetError(f"{origin}: format {values['format']} is not known. {error}") from None
    return Description(origin, root, entries, names, labels, images, kind)

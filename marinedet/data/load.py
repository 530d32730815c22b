"""From `data=` to a dataset."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from marinedet.data import derive
from marinedet.data.collect import UNREADABLE
from marinedet.data.cut import cut_folder
from marinedet.data.demo import demo_folder
from marinedet.data.description import SPLIT_KEYS, Description, class_names, describe, text, texts
from marinedet.data.discover import around_coco_file, own_yaml, unwrapped
from marinedet.data.read import Reader
from marinedet.data.records import Dataset
from marinedet.data.registry import home_of, registry
from marinedet.data.tree import Tree
from marinedet.errors import MarinedetError, did_you_mean
from marinedet.media.sources import DRAWN_MARK
from marinedet.names import listed
from marinedet.options import parsers
from marinedet.progress import log
from marinedet.text import read_yaml

KEYS = (*SPLIT_KEYS, "path", "names", "labels", "images", "format", "data", "sources", "rename", "drop", "ignore")
KEYS += ("weight", "split", "crops", "synthetic")
MAX_SOURCES = 200  # counting those of nested files
MAX_DEPTH = 8
MAX_WEIGHT = 100
LEAK = "images that are also in the train split (scores on them mean little)"


def _parsed(values: Mapping[str, Any], key: str, parse: Callable[[Any], Any], origin: str, default: Any = None) -> Any:
    try:
        return parse(values.get(key, default))
    except ValueError as error:
        raise MarinedetError(f"{origin}: '{key}' is not valid. {error}") from None


def _split_shares(value: Any) -> list[float]:
    shares = [parsers.positive(item) for item in parsers.items(value)]
    if len(shares) not in (2, 3):
        raise ValueError("Expected shares for train and val, and perhaps test, such as [4, 1].")
    return shares


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("Expected lines of the form 'key: value'.")
    return value


CROP_KEYS: dict[str, tuple[parsers.Parser, Any]] = {
    "tile": (parsers.number(32, whole=True), None),
    "per_class": (parsers.count, 10**9),
    "shares": (_split_shares, [8, 1, 1]),
    "weather": (parsers.picture_shares, {}),
}


def _check_keys(values: Mapping[str, Any], origin: str) -> None:
    """Other tools' keys pass. One of ours that is mistyped, or would do nothing, does not."""
    for key in values.keys() - {*KEYS, "name", "source"}:
        if get_close_matches(key, KEYS, cutoff=0.8):
            raise MarinedetError(f"{origin}: '{key}' is not a key. {did_you_mean(key, KEYS)}")
    layout = {*SPLIT_KEYS, "labels", "images", "format"}
    for key, clashes in (("sources", {*layout, "data", "path"}), ("data", layout)):
        if key in values and (found := sorted(values.keys() & clashes)):
            raise MarinedetError(f"{origin}: '{found[0]}' cannot stand beside '{key}'. Give it a source of its own.")


class _Loader:
    def __init__(self) -> None:
        self._tree, self._opened = Tree(), 0

    def named(self, data: str, base: Path, depth: int, home: Path | None = None) -> Dataset:
        """`data` is a path from `base`, or a name. `home` says where a named set is."""
        self._opened += 1
        if depth > MAX_DEPTH or self._opened > MAX_SOURCES:
            raise MarinedetError(
                f"{data} includes itself, or is past the limit of {MAX_SOURCES} sources, {MAX_DEPTH} deep."
            )
        path = None if home else self._tree.find(base, data)
        if path is not None:
            return self._at(path, depth)
        if data == "demo":
            return replace(self._at(demo_folder(), depth), name="demo")
        if data not in registry():
            raise MarinedetError(
                f"There is no file, folder or named dataset '{data}'. {did_you_mean(data, ['demo', *registry()])}"
            )
        entry = registry()[data]
        home = home or (home_of(data, entry) if "url" in entry else base)
        home = next((folder for folder in unwrapped(home) if self._tree.find(folder, entry.get("train", "."))), home)
        return self._described(entry, data, home, f"{data} in datasets.yaml", depth)

    def _at(self, path: Path, depth: int) -> Dataset:
        for folder in unwrapped(path) if path.is_dir() else ():
            if (folder / DRAWN_MARK).exists():
                raise MarinedetError(
                    f"The pictures in {folder} have predict's boxes drawn on them. "
                    "Copy its labels folder into the folder of the originals, and give that."
                )
            if description_file := own_yaml(folder):
                return self._at(description_file, depth)
            for name, entry in registry().items():  # a public layout that cannot be worked out from its files alone
                if "labels" in entry and self._tree.find(folder, entry["labels"]):
                    return self.named(name, folder, depth + 1, home=folder)
        if path.suffix.lower() in (".yaml", ".yml") and not path.is_dir():
            name = path.parent.name if path.stem.lower() in ("data", "dataset") else path.stem
            return self._described(read_yaml(path), name, path.parent, str(path), depth)
        if not path.is_dir() and path.suffix.lower() != ".json":
            raise MarinedetError(f"{path} is not a dataset. Give a folder, a YAML file or a COCO JSON file.")
        description = Description(str(path), path) if path.is_dir() else around_coco_file(self._tree, path)
        return derive.with_val_split(Reader(self._tree, description).read(description.root.name))

    def _source(self, values: Mapping[str, Any], name: str, base: Path, origin: str, depth: int) -> Dataset:
        if "sources" in values:
            entries = values["sources"] if isinstance(values["sources"], list) else [values["sources"]]
            sources = [
                self._described(e if isinstance(e, dict) else {"data": e}, "", base, origin, depth + 1) for e in entries
            ]
            return derive.merged(name, sources, origin)
        if "data" in values:
            data = text(values["data"], origin, "data")
            home = self._tree.find(base, text(values["path"], origin, "path")) if "path" in values else None
            if "path" in values and home is None:
                raise MarinedetError(f"{origin}: there is no folder at path: {values['path']}.")
            dataset = self.named(data, base, depth + 1, home)
            return replace(dataset, name=name or dataset.name)
        description = describe(self._tree, values, base, origin)
        return derive.with_val_split(Reader(self._tree, description).read(name or description.root.name))

    def _described(self, values: Mapping[str, Any], name: str, base: Path, origin: str, depth: int) -> Dataset:
        values = {key.lower(): value for key, value in values.items()}
        _check_keys(values, origin)
        dataset = self._source(values, name, base, origin, depth)
        if values.keys() & {"rename", "drop", "ignore"}:
            rename = {
                old: text(new, origin, "rename") for old, new in _parsed(values, "rename", _mapping, origin, {}).items()
            }
            drop, ignore = (texts(values.get(key, []), origin, key) for key in ("drop", "ignore"))
            dataset = derive.renamed(dataset, rename, drop, ignore, origin)
        if "names" in values and values.keys() & {"sources", "data"}:
            dataset = derive.reordered(
                dataset, list(class_names(self._tree, values["names"], base, origin).values()), origin
            )
        if "split" in values:
            dataset = derive.redrawn(dataset, _parsed(values, "split", _split_shares, origin))
        if "crops" in values:
            dataset = self._cut(dataset, _parsed(values, "crops", _mapping, origin), origin, depth)
        if "weight" in values:
            dataset = derive.weighted(dataset, _parsed(values, "weight", parsers.number(0, MAX_WEIGHT), origin))
        return replace(dataset, synthetic=_parsed(values, "synthetic", parsers.flag, origin, dataset.synthetic))

    def _cut(self, dataset: Dataset, crops: Mapping[str, Any], origin: str, depth: int) -> Dataset:
        for key in crops.keys() - CROP_KEYS:
            raise MarinedetError(f"{origin}: '{key}' is not a key of crops. {did_you_mean(key, CROP_KEYS)}")
        settings = (_parsed(crops, key, parse, origin, default) for key, (parse, default) in CROP_KEYS.items())
        crop_set = _Loader()._at(cut_folder(dataset, *settings), depth)
        problems = {"unreadable images (not cut)" if k == UNREADABLE else k: at for k, at in dataset.problems.items()}
        return replace(crop_set, name=dataset.name, problems=problems, synthetic=dataset.synthetic, roots=dataset.roots)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Python's garbage collector would keep rescanning a large set's millions of live objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def open_dataset(data: str) -> Dataset:
    with _collector_paused():
        dataset = _Loader().named(data, Path.cwd(), depth=0)
    if not any(len(record.objects()[1]) for part in dataset.splits.values() for record in part):
        raise MarinedetError(f"{dataset.name} has no labelled objects.")
    for split in ("train", "val"):
        if split in dataset.splits and not any(record.readable for record in dataset.splits[split]):
            raise MarinedetError(
                f"No {split} image of {dataset.name} can be read, such as {dataset.splits[split][0].path}."
            )
    trained_on = {record.path for record in dataset.splits.get("train", [])}
    leaked = [r.key for split in ("val", "test") for r in dataset.splits.get(split, []) if r.path in trained_on]
    return replace(dataset, problems=dataset.problems | {LEAK: leaked}) if leaked else dataset


def load_dataset(data: str) -> Dataset:
    """The dataset, with a notice of each kind of problem that was tolerated."""
    dataset = open_dataset(data)
    for kind, places in dataset.problems.items():
        log.warning("%s: %d %s: %s", dataset.name, len(places), kind, listed(places, 3))
    return dataset


def dataset_reference(data: str) -> str:
    """`data=` as it still works from another folder."""
    return str(Tree().find(Path.cwd(), data) or data)

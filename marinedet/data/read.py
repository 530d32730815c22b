"""Reading one dataset, in any of the three formats, into records."""

import os
from collections.abc import Iterable
from pathlib import Path

from marinedet.data.coco import looks_like_coco, read_coco
from marinedet.data.collect import Collector, Marked
from marinedet.data.description import Description
from marinedet.data.discover import discover
from marinedet.data.lists import ListReader
from marinedet.data.pairing import Pairer
from marinedet.data.records import Dataset
from marinedet.data.tree import SPLITS, Tree
from marinedet.errors import MarinedetError, NoImagesError, NoLabelsError
from marinedet.media.images import is_image_name
from marinedet.media.sources import image_paths

BACKGROUND_FOLDERS = {"background", "backgrounds", "negative", "negatives", "empty"}


def _split_order(item: tuple[str, object]) -> int:
    return (*SPLITS, "all").index(item[0])


class Reader:
    def __init__(self, tree: Tree, description: Description) -> None:
        self._tree, self._description = tree, description
        self._collector = Collector(description.root)
        self._pairer = Pairer(tree, description, self._collector)
        self._lists = ListReader(tree, description.root)
        self._category_ids: dict[int, int] = {}

    def _coco(self, path: Path, split: str | None) -> list[Marked]:
        file = read_coco(self._tree, path, split, self._description.images)
        for name, number in file.categories.items():
            if split != "train" or self._collector.label(name) not in self._category_ids:  # results are for val or test
                self._category_ids[self._collector.label(name)] = number
        for _ in range(file.orphans):
            self._collector.note("labels with no image (not used)", path)
        return file.images

    def _split(self, split: str | None, entries: Iterable[Path]) -> list[Marked]:
        images: list[Path] = []
        marked: list[Marked] = []
        for entry in entries:
            if is_image_name(entry.name):
                images.append(entry)
            elif entry.suffix.lower() == ".json":
                marked += self._coco(entry, split)
            elif not entry.is_dir():
                images += self._lists.read(entry)
            elif files := [file for file in sorted(entry.glob("[!.]*.json")) if looks_like_coco(file)]:
                marked += self._split(split, files)
            else:
                images += image_paths(entry)
        unique: dict[Path, Marked] = {}
        for item in (*marked, *self._pairer.read(list(dict.fromkeys(images)))):
            if (first := unique.setdefault(item.image, item)) is not item:
                if first.origin != item.origin and first.origin and item.origin:
                    raise MarinedetError(
                        f"Both {first.origin} and {item.origin} label {item.image.name}. Name one with data=."
                    )
                first.marks += item.marks
        return list(unique.values())

    def _any_labels(self, split: str | None, entries: list[Path]) -> list[Marked]:
        try:
            marked = self._split(split, entries)
        except NoImagesError:
            if split != "test":
                raise
            return []
        if self._description.entries and not any(item.origin for item in marked):
            # A YAML may name the images, and leave the COCO file beside them to be found.
            files = [path for path in discover(self._description)[0].get(split, []) if path.suffix.lower() == ".json"]
            return self._split(split, files) or marked
        return marked

    def _labelled_folders(self, marked: list[Marked]) -> list[Marked]:
        """A folder that turned up without a single label file is more likely unlabelled than empty sea."""
        folders = {item.image.parent for item in marked if item.origin}
        folders |= {
            item.image.parent
            for item in marked
            if not item.origin and item.image.parent.name.lower() in BACKGROUND_FOLDERS
        }
        for item in marked:
            if not item.origin and item.image.parent not in folders:
                self._collector.note("images in folders with no labels (not used)", item.image)
        return [item for item in marked if item.origin or item.image.parent in folders]

    def read(self, name: str) -> Dataset:
        """Images that are in no named split are under `all`."""
        description, collector = self._description, self._collector
        entries, loose = (description.entries, []) if description.entries else discover(description)
        for known in description.names.values():
            collector.label(known)
        found: dict[str, list[Marked]] = {}
        for split, paths in entries.items():
            marked = self._any_labels(split, paths)
            if any(item.origin for item in marked):
                found[split or "all"] = marked if description.entries else self._labelled_folders(marked)
            elif split == "test" and len(entries) > 1:  # benchmarks keep their test labels back
                collector.note("test splits with no labels or no images (not used)", paths[0].parent)
            else:
                raise (MarinedetError if found else NoLabelsError)(
                    f"{description.origin}: none of the {len(marked)} {f'{split} ' if split else ''}images has labels. "
                    "Expected COCO JSON, or a YOLO .txt or VOC .xml file for each image, beside it or in a matching "
                    "labels or annotations folder. marinedet predict save_txt=True drafts labels for you to correct."
                )
        everything = [item for marked in found.values() for item in marked]
        used = {item.image for item in everything} if loose else set()
        for path in loose:
            if path not in used:
                collector.note("files in no split (not used)", path)
        self._pairer.note_orphans()
        for undeclared in sorted({mark.name for item in everything for mark in item.marks}):
            collector.label(undeclared)
        splits = {
            split: [collector.record(item) for item in marked]
            for split, marked in sorted(found.items(), key=_split_order)
        }
        ids = tuple(self._category_ids[label] for label in range(len(collector.names)) if label in self._category_ids)
        complete = len(set(ids)) == len(collector.names)
        places = {(item.image.parent, (item.origin or item.image).parent) for item in everything}
        own = {description.root} - {Path.cwd()}  # a YAML in the working folder does not make all of it the dataset
        problems, roots = dict(collector.problems), tuple(own | {Path(os.path.commonpath(pair)) for pair in places})
        return Dataset(name, tuple(collector.names), splits, ids if complete else None, False, problems, roots)

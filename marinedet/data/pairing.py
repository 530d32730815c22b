"""Finding the label file of each image, for the formats that have one per image."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from marinedet.data.collect import Collector, Marked
from marinedet.data.description import Description
from marinedet.data.tree import Tree, folded, split_named, stem_of
from marinedet.data.voc import read_voc
from marinedet.data.yolo import read_names, read_yolo
from marinedet.errors import MarinedetError
from marinedet.media.images import is_image_name
from marinedet.media.sources import walk

IMAGE_WORD = re.compile(r"(?<![a-z])(jpegimages|images?|imgs?)(?![a-z])", re.IGNORECASE)
LABEL_WORDS = ("labels", "label", "annotations", "annotation", "ann", "xml", "xmls")
NAMES_FILES = ("classes.txt", "labels.txt", "names.txt", "_darknet.labels")
SUFFIXES = {"yolo": ".txt", "voc": ".xml"}
PROBES = 2000  # images looked for, to tell which folders hold their labels


class Pairer:
    def __init__(self, tree: Tree, description: Description, collector: Collector) -> None:
        self._tree, self._description, self._collector = tree, description, collector
        self._suffixes = [suffix for kind, suffix in SUFFIXES.items() if description.format in (None, kind)]
        self._names_near = cache(self._find_names)
        self._owners: dict[Path, Path] = {}  # label file -> its image
        self._served: dict[Path, set[Path]] = defaultdict(set)  # labels' folder -> images' folders
        self._branches: set[Path] = set()  # such as labels/train, all of whose folders should have images

    def _mirrors(self, folder: Path) -> Iterator[tuple[Path, Path]]:
        """Each labels folder that mirrors an images folder at or above this one, with that images folder."""
        above = next((above for above in (folder, *folder.parents) if IMAGE_WORD.search(above.name)), None)
        if above is None:
            return
        for word in LABEL_WORDS:
            name = IMAGE_WORD.sub(word, above.name)
            doubled = f"../{IMAGE_WORD.sub(word, above.parent.name)}/{name}"  # Kaggle's images/images
            for text in (name, doubled) if IMAGE_WORD.search(above.parent.name) else (name,):
                if labels := self._tree.find(above.parent, text):
                    yield labels, above

    def _places(self, folder: Path) -> tuple[list[Path | None], list[Path | None]]:
        """Where a folder's labels may be: places of its own, and places that it may share with other folders."""
        tree, named = self._tree, self._description.labels
        if named:
            return [tree.child(named, name) for name in folder.parts[:-3:-1]], [named]
        own: list[Path | None] = []
        shared: list[Path | None] = []
        for labels, images in self._mirrors(folder):
            below = folder.relative_to(images)
            own.append(tree.find(labels, below.as_posix()))
            shared += [tree.find(labels, level.as_posix()) for level in below.parents]
            if below.parts and split_named(below.parts[0]) and (branch := tree.child(labels, below.parts[0])):
                self._branches.add(branch)
        own += [folder, *(tree.child(folder, word) for word in LABEL_WORDS)]
        own += [tree.find(folder.parent, f"{word}/{folder.name}") for word in LABEL_WORDS]
        return own, shared + [tree.child(folder.parent, word) for word in LABEL_WORDS]

    def _label_of(self, image: Path, place: Path, suffix: str) -> str | None:
        listing, name = self._tree.listing(place), stem_of(image.name) + suffix
        return listing.get(name) or listing.get(folded(name)) or listing.get(folded(image.name + suffix))

    def _find_names(self, place: Path) -> dict[int, str]:
        """The dataset's own names, or else those of the nearest names file."""
        if self._description.names or not place.is_relative_to(self._description.root):
            return self._description.names
        found = {
            real for key, real in self._tree.listing(place).items() if key in NAMES_FILES or key.endswith(".names")
        }
        lists = {name: read_names(place / name) for name in sorted(found) if not name.startswith(".")}
        if len({tuple(names.items()) for names in lists.values()}) > 1:
            raise MarinedetError(
                f"{place} has class lists that differ: {', '.join(lists)}. Pick one with names: in a YAML."
            )
        if lists or place == self._description.root:
            return next(iter(lists.values()), {})
        return self._names_near(place.parent)

    def _sources(self, folder: Path, images: Sequence[Path]) -> list[tuple[Path, str]]:
        """The places and suffixes that hold labels of these images, the preferred one first."""
        probes = images[:: max(1, len(images) // PROBES)]
        own, shared = self._places(folder)
        for places in (own, shared):
            choices = [(place, suffix) for place in dict.fromkeys(places) if place for suffix in self._suffixes]
            if found := [choice for choice in choices if any(self._label_of(image, *choice) for image in probes)]:
                return sorted(found, key=lambda choice: choice[1] == ".txt" and not self._names_near(choice[0]))
        return [(place, suffix) for place in own if place for suffix in self._suffixes]

    def _read_folder(self, folder: Path, images: Sequence[Path]) -> Iterator[Marked]:
        sources = self._sources(folder, images)
        for image in images:
            labels = [
                (place, suffix, name) for place, suffix in sources if (name := self._label_of(image, place, suffix))
            ]
            if not labels:
                yield Marked(image)
                continue
            place, suffix, name = labels[0]
            label, names = place / name, self._names_near(place)
            if len(labels) > 1:
                self._collector.note("label files used in place of another of the same image", label)
            if folder not in self._served[place]:
                self._served[place].add(folder)
                for declared in names.values():
                    self._collector.label(declared)
            if self._owners.setdefault(label, image) != image:
                raise MarinedetError(f"{label} could be the labels of {self._owners[label]} or of {image}. Rename one.")
            yield read_voc(image, label) if suffix == ".xml" else read_yolo(image, label, names)

    def read(self, images: Sequence[Path]) -> list[Marked]:
        by_folder: dict[Path, list[Path]] = defaultdict(list)
        for image in images:
            by_folder[image.parent].append(image)
        return [marked for folder, members in by_folder.items() for marked in self._read_folder(folder, members)]

    def note_orphans(self) -> None:
        """Label files that no image has, whether or not that image is in a split."""
        suffixes = tuple({label.suffix.lower() for label in self._owners})
        for place in sorted({*self._served, *(folder for branch in self._branches for folder, _ in walk(branch))}):
            images = {
                name for folder in self._served[place] for name in self._tree.listing(folder) if is_image_name(name)
            }
            known = images | set(map(stem_of, images))
            for name in sorted(set(self._tree.listing(place).values())):
                stem = folded(stem_of(name))
                if not name.lower().endswith(suffixes) or stem in known or place / name in self._owners:
                    continue
                if not (name.lower() in NAMES_FILES or split_named(stem) or stem.startswith((".", "readme", "licen"))):
                    self._collector.note("labels with no image (not used)", place / name)

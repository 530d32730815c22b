"""Finding the label file of each image, for the formats that have one per image."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from marinedet.data.collect import Collector, Marked
from marinedet.data.description import Description
from marinedet.data.tree import Tree, folded, split_named
from marinedet.data.voc import read_voc
from marinedet.data.yolo import read_names, read_yolo
from marinedet.errors import MarinedetError
from marinedet.media.images import is_image_name

IMAGE_FOLDERS = ("images", "image", "img", "imgs", "jpegimages")
LABEL_FOLDERS = ("labels", "label", "annotations", "annotation", "ann", "xml", "xmls")
NAMES_FILES = ("classes.txt", "labels.txt", "names.txt", "_darknet.labels")
SUFFIXES = {"yolo": ".txt", "voc": ".xml"}


def stem_of(name: str) -> str:
    return name.rpartition(".")[0]


class Pairer:
    def __init__(self, tree: Tree, description: Description, collector: Collector) -> None:
        self._tree, self._description, self._collector = tree, description, collector
        self._owners: dict[Path, Path] = {}  # label file -> its image
        self._folders: dict[tuple[Path, str], set[Path]] = defaultdict(set)  # labels and suffix -> images' folders

    def _places(self, folder: Path) -> Iterator[Path | None]:
        """Where the labels of a folder of images may be."""
        tree, description = self._tree, self._description
        if description.labels:
            yield tree.find(description.labels, folder.name)
            yield description.labels
            return
        for above in (folder, *folder.parents):
            if folded(above.name) in IMAGE_FOLDERS:
                for labels in filter(None, (tree.child(above.parent, name) for name in LABEL_FOLDERS)):
                    yield tree.find(labels, folder.relative_to(above).as_posix())
                    yield labels
                break
        yield folder
        yield from (tree.child(folder, name) for name in LABEL_FOLDERS)
        for name in LABEL_FOLDERS:
            yield tree.find(folder.parent, f"{name}/{folder.name}")
            yield tree.child(folder.parent, name)

    def _label_of(self, place: Path, image: Path, suffix: str) -> str | None:
        listing, name = self._tree.listing(place), stem_of(image.name) + suffix
        return listing.get(name) or listing.get(folded(name)) or listing.get(folded(image.name + suffix))

    def names_near(self, place: Path) -> dict[int, str]:
        """The dataset's own names, or else those of the nearest names file."""
        root = self._description.root
        for folder in () if self._description.names else (place, *place.parents):
            if not folder.is_relative_to(root):
                break
            found = {
                real for key, real in self._tree.listing(folder).items() if key in NAMES_FILES or key.endswith(".names")
            }
            lists = {name: read_names(folder / name) for name in sorted(found) if not name.startswith(".")}
            if len({tuple(names.items()) for names in lists.values()}) > 1:
                raise MarinedetError(
                    f"{folder} has class lists that differ: {', '.join(lists)}. Pick one with names: in a YAML."
                )
            if lists:
                return next(iter(lists.values()))
        return self._description.names

    def _read_folder(self, folder: Path, images: Sequence[Path]) -> Iterator[Marked]:
        suffixes = [suffix for kind, suffix in SUFFIXES.items() if self._description.format in (None, kind)]
        choices = [(place, suffix) for place in dict.fromkeys(self._places(folder)) if place for suffix in suffixes]
        probes = images[:: max(1, len(images) // 2000)]
        hits = {
            choice: sum(bool(self._label_of(choice[0], image, choice[1])) for image in probes) for choice in choices
        }
        # The likeliest place that has any wins, so that a flat folder cannot take over from a split's own.
        place = next((place for (place, _), found in hits.items() if found), choices[0][0])
        suffix = max(
            suffixes, key=lambda suffix: (hits[place, suffix], suffix == ".xml" and not self.names_near(place))
        )
        if all(hits.get((place, other)) for other in SUFFIXES.values()):
            self._collector.note(f"folders with both YOLO and VOC labels (the {suffix} files are used)", place)
        names = self.names_near(place)
        for name in names.values():
            self._collector.label(name)
        self._folders[place, suffix].add(folder)
        for image in images:
            if (file_name := self._label_of(place, image, suffix)) is None:
                yield Marked(image)
                continue
            label = place / file_name
            if self._owners.setdefault(label, image) != image:
                raise MarinedetError(f"{label} could be the labels of {self._owners[label]} or of {image}. Rename one.")
            yield read_voc(image, label) if suffix == ".xml" else read_yolo(image, label, names)

    def read(self, images: Sequence[Path]) -> list[Marked]:
        by_folder: dict[Path, list[Path]] = defaultdict(list)
        for image in images:
            by_folder[image.parent].append(image)
        return [marked for folder, members in by_folder.items() for marked in self._read_folder(folder, members)]

    def note_orphans(self) -> None:
        used = {label.parent for label in self._owners}
        for (place, suffix), folders in self._folders.items():
            names = {name for folder in folders for name in self._tree.listing(folder) if is_image_name(name)}
            known = names | set(map(stem_of, names))
            for name in sorted(set(self._tree.listing(place).values())) if place in used else ():
                stem = folded(stem_of(name))
                is_label = (
                    name.lower().endswith(suffix) and not name.startswith(".") and name.lower() not in NAMES_FILES
                )
                if (
                    is_label
                    and stem not in known
                    and not split_named(stem)
                    and not stem.startswith(("readme", "licen"))
                ):
                    self._collector.note("labels with no image (not used)", place / name)

"""List files, which name a split's images a line each: Darknet's train.txt, or VOC's ImageSets."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from marinedet.data.tree import Tree, folded, holds_pictures_of_labels, parts_of, stem_of
from marinedet.errors import MarinedetError, NoImagesError
from marinedet.media.images import is_image_name
from marinedet.media.sources import walk
from marinedet.text import read_text

MAX_LIST_BYTES = 256 << 20


def _shared_folders(image: Path, folders: list[str]) -> int:
    """How many folders, counted from the nearest, an image's path has in common with a line's."""
    same = [folded(ours) == folded(theirs) for ours, theirs in zip(image.parts[-2::-1], folders[::-1], strict=False)]
    return [*same, False].index(False)


class ListReader:
    """A line is a path, perhaps from another machine, or a file's name with or without its suffix."""

    def __init__(self, tree: Tree, root: Path) -> None:
        self._tree, self._root = tree, root

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for folder, names in walk(self._root):
            for name in () if holds_pictures_of_labels(folder, self._root) else filter(is_image_name, names):
                index[folded(name)].append(folder / name)
                index[folded(stem_of(name))].append(folder / name)
        return index

    def _matches(self, line: str, path: Path) -> tuple[list[Path], bool]:
        """The images that fit a line best, and whether its folders led to them."""
        *folders, name = parts_of(line)
        if is_image_name(name):
            if found := self._tree.find(path.parent, line) or self._tree.find(self._root, line):
                return [found], True
            if (found := self._tree.find_moved(self._root, line)) and _shared_folders(found, folders):
                return [found], True
        fits = {image: _shared_folders(image, folders) for image in self._by_name.get(folded(name), [])}
        best = max(fits.values(), default=0)
        return [image for image, fit in fits.items() if fit == best], best > 0

    def read(self, path: Path) -> list[Path]:
        """An image that is missing keeps its place, so that it is counted, and its labels are missed."""
        lines = enumerate((line.strip().strip('"') for line in read_text(path, MAX_LIST_BYTES).splitlines()), start=1)
        entries = [
            (number, line, *self._matches(line, path)) for number, line in lines if parts_of(line) and line[0] != "#"
        ]
        # Where the list's folders are real, a file of the same name in another folder is another picture.
        known = next((images[0] for _, _, images, by_folder in entries if by_folder), None)
        folders_are_real = known is not None
        if (known := known or next((images[0] for _, _, images, _ in entries if images), None)) is None:
            raise NoImagesError(f"None of the {len(entries)} images listed in {path} is in {self._root}.")
        result = []
        for number, line, images, by_folder in entries:
            *folders, name = parts_of(line)
            located = bool(folders) and folders_are_real
            if not images or (located and not by_folder):
                folder = known.parent.parent / folders[-1] if located else known.parent
                result.append(folder / (name if is_image_name(name) else name + known.suffix))
            elif len(images) > 1:
                raise MarinedetError(f"{path}, line {number}: '{line}' could be {images[0]} or {images[1]}.")
            else:
                result.append(images[0])
        return result

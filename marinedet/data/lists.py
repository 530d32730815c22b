"""List files, which name a split's images a line each: Darknet's train.txt, or VOC's ImageSets."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from marinedet.data.pairing import stem_of
from marinedet.data.tree import Tree, folded, parts_of, split_named, split_of_folder
from marinedet.errors import MarinedetError
from marinedet.media.images import is_image_name
from marinedet.media.sources import walk
from marinedet.text import read_text

MAX_LIST_BYTES = 256 << 20


class ListReader:
    """A line is a path, perhaps from another machine, or a file's name with or without its suffix."""

    def __init__(self, tree: Tree, root: Path) -> None:
        self._tree, self._root = tree, root

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for folder, names in walk(self._root):
            if not folder.name.startswith("Segmentation"):  # VOC's masks are named as its images are
                for name in filter(is_image_name, names):
                    index[folded(name)].append(folder / name)
                    index[folded(stem_of(name))].append(folder / name)
        return index

    def _image(self, line: str, path: Path, number: int) -> Path | None:
        if is_image_name(name := parts_of(line)[-1]):
            tree = self._tree
            if (
                found := tree.find(path.parent, line)
                or tree.find(self._root, line)
                or tree.find_moved(self._root, line)
            ):
                return found
        namesakes = self._by_name.get(folded(name), [])
        if split := next(filter(None, map(split_named, parts_of(line)[:-1])), None):
            namesakes = [image for image in namesakes if split_of_folder(image.parent, self._root) in (split, None)]
        if len(namesakes) > 1:
            raise MarinedetError(f"{path}, line {number}: '{line}' could be {namesakes[0]} or {namesakes[1]}.")
        return namesakes[0] if namesakes else None

    def read(self, path: Path) -> list[Path]:
        """An image that is missing keeps its place, so that it is counted, and its labels are missed."""
        lines = (line.strip().strip('"') for line in read_text(path, MAX_LIST_BYTES).splitlines())
        images = {
            line: self._image(line, path, number)
            for number, line in enumerate(lines, 1)
            if parts_of(line) and line[0] != "#"
        }
        if (known := next(filter(None, images.values()), None)) is None:
            raise MarinedetError(f"None of the {len(images)} images listed in {path} is in {self._root}.")
        missing = {line: parts_of(line)[-1] for line, image in images.items() if image is None}
        return [
            image or known.with_name(missing[line] + known.suffix * (not is_image_name(missing[line])))
            for line, image in images.items()
        ]

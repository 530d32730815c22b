"""Working out the layout of a folder that no YAML describes."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from marinedet.data.coco import looks_like_coco
from marinedet.data.description import SPLIT_KEYS, Description
from marinedet.data.tree import SPLIT_WORD, Tree, holds_pictures_of_labels, split_mentioned, split_named
from marinedet.errors import MarinedetError
from marinedet.media.images import is_image_name
from marinedet.media.sources import walk
from marinedet.text import read_yaml

Entries = dict[str | None, list[Path]]
WRAPPER_DEPTH = 3
OTHER_COCO_TASKS = ("person_keypoints", "captions", "stuff", "panoptic")


def unwrapped(folder: Path) -> Iterator[Path]:
    """The folder, and then each that is all its parent holds, as archives often unpack."""
    yield folder
    for _ in range(WRAPPER_DEPTH):
        visible = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
        if len(visible) != 1 or not visible[0].is_dir():
            break
        yield (folder := visible[0])


def _describes_a_dataset(path: Path) -> bool:
    try:
        values = read_yaml(path)
    except MarinedetError:
        return False  # another tool's file
    return any(not isinstance(values[key], dict) for key in values.keys() & SPLIT_KEYS) or bool(
        values.keys() & {"names", "sources"}
    )


def own_yaml(folder: Path) -> Path | None:
    """The YAML that describes this folder, if it has one."""
    files = sorted(
        path for path in folder.iterdir() if path.suffix.lower() in (".yaml", ".yml") and path.name[0] != "."
    )
    found = [path for path in files if path.stem.lower() in ("data", "dataset")][:1] or list(
        filter(_describes_a_dataset, files)
    )
    if len(found) > 1:
        raise MarinedetError(
            f"{folder} has several dataset files: {found[0].name}, {found[1].name}. Name one with data=."
        )
    return found[0] if found else None


def around_coco_file(tree: Tree, path: Path) -> Description:
    """A COCO file on its own or, if it is a training split, with the files of the other splits beside it."""
    root = path.parent
    while split_named(root.name) or root.name.lower() in ("annotations", "labels"):
        root = root.parent
    (split,) = _by_split({path.parent: [path]}, root, by_name=True)
    entries: Entries = {split: [path]}
    for word, other in SPLIT_KEYS.items() if split == "train" else ():
        renamed = SPLIT_WORD.sub(lambda match: match[0].replace(match[1], word), path.relative_to(root).as_posix())  # noqa: B023
        if (sibling := tree.find(root, renamed)) and sibling != path:
            entries.setdefault(other, [sibling])
    return Description(str(path), root, entries)


def _by_split(files: dict[Path, list[Path]], root: Path, by_name: bool = False) -> Entries:
    """Folders that tell the files apart decide first, then file names, then a folder that holds them all."""

    def first_split(names: Sequence[str]) -> str | None:
        return next(filter(None, map(split_named, names)), None)

    common = Path(os.path.commonpath(list(files))) if files else root
    enclosing = first_split(common.relative_to(root).parts[::-1])
    splits = {folder: first_split(folder.relative_to(common).parts) for folder in files}
    otherwise = None if any(splits.values()) else enclosing
    entries: Entries = defaultdict(list)
    for folder, paths in files.items():
        for path in paths:
            named = split_mentioned(path.stem) if by_name else None
            entries[splits[folder] or named or otherwise].append(path)
    return entries


def _with_trainval(entries: Entries, others: Sequence[Path]) -> Entries:
    """`trainval` is the training split only where there is no other."""
    both = [path for path in others if "trainval" in path.stem.lower()]
    return entries if "train" in entries or not both else entries | {"train": both}


def discover(description: Description) -> tuple[Entries, list[Path]]:
    """Each split's COCO files, list files or images, and then the files that may belong to no split."""
    root = description.root
    jsons: dict[Path, list[Path]] = defaultdict(list)
    pictures: dict[Path, list[Path]] = defaultdict(list)
    list_files, stems, label_stems = [], set(), set()
    for folder, names in walk(root, skip=root / "runs"):
        for name in () if holds_pictures_of_labels(folder, root) or folder.name in ("Layout", "Action") else names:
            stem, _, suffix = name.lower().rpartition(".")
            if is_image_name(name):
                pictures[folder].append(folder / name)
                stems.add(stem)
            elif suffix == "json" and description.format in (None, "coco") and not stem.startswith(OTHER_COCO_TASKS):
                if looks_like_coco(folder / name):
                    jsons[folder].append(folder / name)
            elif suffix in ("txt", "xml"):
                label_stems.add(stem)
                if suffix == "txt" and stem.removeprefix("autosplit_") in (*SPLIT_KEYS, "trainval"):
                    list_files.append(folder / name)
    if not pictures:
        raise MarinedetError(f"There are no images in {root}.")

    coco = _by_split(jsons, root, by_name=True)
    coco = _with_trainval(coco, coco.get(None, []))
    # A COCO file made only for scoring must not hide the per-image labels of the whole set.
    if coco and (coco.keys() & {"train", None} or not stems & label_stems):
        chosen: Entries = {split: files for split, files in coco.items() if split}
        return chosen or coco, [path for path in coco.get(None, []) if chosen and path not in chosen.get("train", [])]
    unused = [path for paths in jsons.values() for path in paths]
    list_files = [path for path in list_files if path.stem.lower() not in stems and path.stat().st_size]
    lists: Entries = defaultdict(list)
    for path in list_files:
        if split := SPLIT_KEYS.get(path.stem.lower().removeprefix("autosplit_")):
            lists[split].append(path)
    lists, images = _with_trainval(lists, list_files), _by_split(pictures, root)
    if not lists or (None not in images and len(images) >= len(lists)):
        loose = images.pop(None, []) if len(images) > 1 else []
        if "train" not in images and any(path.stem.lower() in label_stems for path in loose):
            return images | {"train": loose}, unused  # only the other splits were set apart
        return images, unused + loose
    for split, files in lists.items():
        if len(files) > 1:
            raise MarinedetError(f"Both {files[0]} and {files[1]} list the {split} split. Pick one in a dataset YAML.")
    return lists, unused + [path for paths in pictures.values() for path in paths]

"""Working out the layout of a folder that no YAML describes."""

from collections import defaultdict
from pathlib import Path

from marinedet.data.coco import looks_like_coco
from marinedet.data.description import SPLIT_KEYS, Description
from marinedet.data.tree import SPLIT_WORD, Tree, split_mentioned, split_named, split_of_folder
from marinedet.errors import MarinedetError
from marinedet.media.images import is_image_name
from marinedet.media.sources import walk
from marinedet.text import read_yaml

Entries = dict[str | None, list[Path]]
WRAPPER_DEPTH = 2  # archives often unpack into a folder of their own name


def own_yaml(folder: Path, depth: int = WRAPPER_DEPTH) -> Path | None:
    """The YAML that describes this folder, if it has one."""
    visible = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    if depth and len(visible) == 1 and visible[0].is_dir():
        return own_yaml(visible[0], depth - 1)
    files = [path for path in visible if path.suffix.lower() in (".yaml", ".yml")]
    usual = [path for path in files if path.stem.lower() in ("data", "dataset")]
    found = usual[:1] or [path for path in files if read_yaml(path).keys() & {"names", "sources", *SPLIT_KEYS}]
    if len(found) > 1:
        raise MarinedetError(
            f"{folder} has several dataset files: {found[0].name}, {found[1].name}. Name one with data=."
        )
    return found[0] if found else None


def _coco_split(path: Path) -> str | None:
    return split_mentioned(path.stem) or split_named(path.parent.name) or split_named(path.parent.parent.name)


def around_coco_file(tree: Tree, path: Path) -> Description:
    """A COCO file on its own or, if it is a training split, with the files of the other splits beside it."""
    root = path.parent
    while split_named(root.name) or root.name.lower() in ("annotations", "labels"):
        root = root.parent
    split = _coco_split(path)
    entries: Entries = {split: [path]}
    for word, other in SPLIT_KEYS.items() if split == "train" else ():
        renamed = SPLIT_WORD.sub(lambda match: match[0].replace(match[1], word), path.relative_to(root).as_posix())  # noqa: B023
        if (sibling := tree.find(root, renamed)) and sibling != path:
            entries.setdefault(other, [sibling])
    return Description(str(path), root, entries)


def discover(description: Description) -> tuple[Entries, list[Path]]:
    """Each split's COCO files, list files or images, and then the images that belong to no split."""
    root = description.root
    coco: Entries = defaultdict(list)
    lists: Entries = defaultdict(list)
    images: Entries = defaultdict(list)
    for folder, names in walk(root, skip=root / "runs"):
        if folder.name.startswith("Segmentation") or folder.name in ("Layout", "Action"):  # VOC's other tasks
            continue
        split = split_of_folder(folder, root)
        for name in names:
            stem, _, suffix = name.lower().rpartition(".")
            if is_image_name(name):
                images[split].append(folder / name)
            elif suffix == "json" and description.format in (None, "coco") and looks_like_coco(folder / name):
                coco[split_mentioned(stem) or split].append(folder / name)
            elif suffix == "txt" and stem in SPLIT_KEYS and (folder / name).stat().st_size:
                lists[SPLIT_KEYS[stem]].append(folder / name)
    if coco:
        for split, files in coco.items():
            coco[split] = [file for file in files if file.name.startswith("instances")] or files
        return ({split: files for split, files in coco.items() if split} or coco), coco.get(None, []) * (len(coco) > 1)
    loose = images.pop(None, [])
    if not (images or loose):
        raise MarinedetError(f"There are no images in {root}.")
    if images:
        return images, loose
    for split, files in lists.items():
        if len(files) > 1:
            raise MarinedetError(f"Both {files[0]} and {files[1]} list the {split} split. Pick one in a dataset YAML.")
    return (lists, loose) if lists else ({None: loose}, [])

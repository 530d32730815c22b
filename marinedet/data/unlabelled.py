"""A folder of images with no labels, as a dataset."""

from pathlib import Path

import numpy as np

from marinedet.data.records import Dataset, Record
from marinedet.errors import MarinedetError, NoLabelsError
from marinedet.media.images import BadImageError, image_size, is_image_name
from marinedet.media.sources import image_paths, walk
from marinedet.progress import log

LABEL_FOLDERS = ("labels", "annotations")


def _holds_labels(folder: Path, names: list[str]) -> bool:
    if any(part.lower() in LABEL_FOLDERS for part in folder.parts):
        return bool(names)
    stems = {Path(name).stem for name in names if is_image_name(name)}
    return any(Path(name).stem in stems for name in names if name.lower().endswith((".txt", ".xml")))


def unlabelled_dataset(folder: Path, refusal: NoLabelsError) -> Dataset:
    """All of its images are its train split. Labels that failed to pair with them must not pass for none."""
    if not folder.is_dir() or any(_holds_labels(parent.relative_to(folder), names) for parent, names in walk(folder)):
        raise MarinedetError(f"{refusal} To adapt without labels, give a folder that holds only images.")
    nothing = np.zeros((0, 4), np.float32), np.zeros(0, np.int64), np.zeros(0, bool)
    records = []
    for path in image_paths(folder):
        try:
            records.append(Record(path, path.relative_to(folder).as_posix(), *image_size(path), *nothing))
        except BadImageError as error:
            log.warning("%s It is left out.", error)
    if not records:
        raise MarinedetError(f"No image in {folder} can be read.")
    return Dataset(folder.resolve().name, (), {"train": records})

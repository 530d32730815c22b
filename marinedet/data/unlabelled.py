"""A folder of images with no labels, as a dataset."""

from pathlib import Path

import numpy as np

from marinedet.data.records import Dataset, Record
from marinedet.errors import MarinedetError, NoLabelsError
from marinedet.media.images import BadImageError, image_size
from marinedet.media.sources import image_paths, walk
from marinedet.progress import log

LABEL_FOLDERS = ("labels", "annotations")


def unlabelled_dataset(folder: Path, refusal: NoLabelsError) -> Dataset:
    """All of its images are its train split. Labels that failed to pair with them must not pass for none."""
    if not folder.is_dir() or any(names and parent.name.lower() in LABEL_FOLDERS for parent, names in walk(folder)):
        raise refusal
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

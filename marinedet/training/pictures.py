"""The training images, decoded no larger than needed and kept in a bounded cache."""

from collections.abc import Sequence

import numpy as np

from marinedet.data.records import Record
from marinedet.media.images import BadImageError, read_image
from marinedet.media.resize import rescale
from marinedet.progress import log

CACHE_BYTES = 4 << 30
HEADROOM = 1.5  # pixels kept per input pixel, so that a crop still has detail to show


class Pictures:
    def __init__(self, records: Sequence[Record], long_side: int, cache: bool) -> None:
        self.records = records
        self._longest = HEADROOM * long_side
        self._room = CACHE_BYTES if cache else 0
        self._kept: dict[int, np.ndarray | None] = {}

    def __getitem__(self, index: int) -> np.ndarray | None:
        """None for an image that turns out to be damaged."""
        if index in self._kept:
            return self._kept[index]
        try:
            image = read_image(self.records[index].path)
        except BadImageError as error:
            log.warning("%s It is left out of training.", error)
            self._kept[index] = None
            return None
        image = rescale(image, min(1, self._longest / max(image.shape[:2])))
        if image.nbytes <= self._room:
            self._room -= image.nbytes
            self._kept[index] = image
        return image

"""The training images' pixels, decoded no larger than needed and kept in a bounded cache."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from marinedet.data.records import Record
from marinedet.media.images import BadImageError, read_image
from marinedet.media.resize import rescale
from marinedet.progress import log

CACHE_BYTES = 4 << 30
RECENT_BYTES = 400 << 20  # beside the cache, for the images that mosaics are about to use again


class Decoded:
    def __init__(self, records: Sequence[Record], long_side: float, share: float, cache: bool) -> None:
        """It may take this `share` of the memory."""
        self._records, self.long_side = records, long_side
        self._room = share * CACHE_BYTES * cache
        self._kept: dict[int, np.ndarray | None] = {}
        largest = max(3 * r.width * r.height * min(1, long_side / max(r.width, r.height, 1)) ** 2 for r in records)
        self._recently_read = lru_cache(int(share * RECENT_BYTES / max(largest, 1)))(self._read)

    def __getitem__(self, index: int) -> np.ndarray | None:
        """None for an image that turns out to be damaged."""
        if index in self._kept:
            return self._kept[index]
        image = self._recently_read(index)
        if image is None or image.nbytes <= self._room:
            self._room -= 0 if image is None else image.nbytes
            self._kept[index] = image
        return image

    def _read(self, index: int) -> np.ndarray | None:
        try:
            image = read_image(self._records[index].path, self.long_side)
        except BadImageError as error:
            log.warning("%s It is left out of training.", error)
            return None
        return rescale(image, min(1, self.long_side / max(image.shape[:2])))

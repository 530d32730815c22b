"""Copy-paste: outlined objects, cut out of their photos and set small on the water of others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from marinedet.boxes import areas, intersections
from marinedet.data.records import Record
from marinedet.media.resize import rescale, resize
from marinedet.training.pictures import Picture, Pictures

SIDES = (8, 80)  # a pasted object's long side, in pixels of the canvas
MOST_PER_PICTURE = 4
MOST_CUTOUTS = 4096
LEAST_PIXELS = 128  # within an outline, once its image is shrunk for training
MAX_COVER = 0.2  # of a pasted object's box or of another's
MAX_HAZE = 0.45


@dataclass(frozen=True)
class Cutout:
    layers: np.ndarray  # uint8 (H, W, 4): BGR times the opacity, so that shrinking leaves no halo, and the opacity
    label: int
    light: float  # its photo's mean level


def _stands_alone(record: Record, row: int) -> bool:
    """Not cut by the frame, and with no other object aboard, which a copy would bring along unlabelled."""
    left, top, right, bottom = box = record.boxes[row]
    aboard = intersections(box[None], record.boxes)[0] > areas(record.boxes) / 2
    return min(left, top, record.width - right, record.height - bottom) >= 1 and aboard.sum() == 1


def outlined_objects(records: Sequence[Record]) -> list[tuple[int, int]]:
    """The record and row of each object that can be copied, once."""
    found = {
        (record.key, row): (index, row)
        for index, record in enumerate(records)
        for row, outline in enumerate(record.outlines)
        if outline is not None and not record.crowd[row] and _stands_alone(record, row)
    }
    return list(found.values())


class Paster:
    def __init__(self, pictures: Pictures) -> None:
        objects = outlined_objects(pictures.records)
        self._objects = [objects[n] for n in np.random.default_rng(0).permutation(len(objects))[:MOST_CUTOUTS]]
        self._pictures, self._cutout = pictures, lru_cache(None)(self._cut)

    def _cut(self, index: int, row: int) -> Cutout | None:
        record, pixels = self._pictures.records[index], self._pictures.shrunk[index]
        outline = record.outlines[row]
        if pixels is None or outline is None:
            return None
        scale = np.divide(pixels.shape[1::-1], [record.width, record.height])
        left, top = np.floor(record.boxes[row, :2] * scale).astype(int)
        right, bottom = np.ceil(record.boxes[row, 2:] * scale).astype(int)
        patch = pixels[top:bottom, left:right]
        mask = np.zeros(patch.shape[:2], np.uint8)
        cv2.fillPoly(mask, [(outline * scale - [left, top]).astype(np.int32)], 255)
        if np.count_nonzero(mask) < max(LEAST_PIXELS, mask.size / 10):  # a blur, or the outline of something else
            return None
        layers = np.dstack([cv2.bitwise_and(patch, patch, mask=mask), mask])
        layers = rescale(layers, min(1, 1.5 * SIDES[1] / max(mask.shape)))
        return Cutout(layers, int(record.labels[row]), float(np.mean(cv2.mean(pixels)[:3])))

    def __call__(self, picture: Picture, view: np.ndarray, shown_width: float, rng: np.random.Generator) -> Picture:
        """`view` is the part that will be seen, in fractions, and `shown_width` the whole's width on the canvas."""
        surface = max(picture.waterline, view[1])
        if picture.pixels is None or not self._objects or surface >= view[3]:
            return picture
        pixels, sides = picture.pixels.copy(), np.array(picture.pixels.shape[1::-1])
        boxes, labels = picture.boxes * np.tile(sides, 2), picture.labels
        for _ in range(rng.integers(MOST_PER_PICTURE) + 1):
            if (cutout := self._cutout(*self._objects[rng.integers(len(self._objects))])) is None:
                continue
            long_side = np.exp(rng.uniform(*np.log(SIDES))) * sides[0] / shown_width
            size = (
                (np.array(cutout.layers.shape[1::-1]) * long_side / max(cutout.layers.shape[:2]))
                .round()
                .clip(1)
                .astype(int)
            )
            # Distant things crowd towards the far edge of the water.
            keel = sides * [rng.uniform(view[0], view[2]), surface + (view[3] - surface) * rng.random() ** 2]
            corner = (keel - size * [0.5, 1]).astype(int)
            box = np.concatenate([corner, corner + size])
            covers = intersections(box[None], boxes)[0] > MAX_COVER * np.minimum(areas(box), areas(boxes))
            if (corner >= 0).all() and (box[2:] <= sides).all() and not covers.any():
                layers = resize(cutout.layers, *size.tolist())[:, :: rng.choice([1, -1])]
                _blend(pixels[box[1] : box[3], box[0] : box[2]], layers, cutout.light, rng)
                boxes, labels = np.vstack([boxes, box]), np.append(labels, cutout.label)
        return replace(picture, pixels=pixels, boxes=boxes / np.tile(sides, 2), labels=labels)


def _blend(place: np.ndarray, layers: np.ndarray, light: float, rng: np.random.Generator) -> None:
    """Draws into `place`, in about its light and through the haze of some distance."""
    around, opacity = np.array(cv2.mean(place)[:3]), layers[..., 3:] / 255
    gain = min(1.3, ((around.mean() + 1) / (light + 1)) ** 0.4 * rng.uniform(0.85, 1.3))
    haze = MAX_HAZE * rng.random() ** 2
    colours = layers[..., :3] * (gain * (1 - haze)) + haze * around * opacity
    place[:] = (colours + place * (1 - opacity)).clip(0, 255).round()

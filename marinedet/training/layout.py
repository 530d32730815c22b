"""The geometry of augmentation: which part of which picture goes where. No pixels are touched here."""

from dataclasses import dataclass

import numpy as np

from marinedet.boxes import pairwise_iou

CROP_THRESHOLDS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, None)
CROP_TRIES = 40


@dataclass(frozen=True)
class Tile:
    """A whole picture, scaled and placed on the canvas, and seen through a window. Rectangles are canvas corners."""

    whole: np.ndarray
    window: np.ndarray
    flip: bool

    def visible(self) -> np.ndarray:
        """The whole pixels of the canvas that this tile covers."""
        low, high = np.maximum(self.whole[:2], self.window[:2]), np.minimum(self.whole[2:], self.window[2:])
        return np.concatenate([low, high]).round().astype(int)

    def view(self) -> np.ndarray:
        """The part of the picture that is seen, in fractions of it."""
        shown = (self.visible() - np.tile(self.whole[:2], 2)) / np.tile(self.whole[2:] - self.whole[:2], 2)
        return mirrored(shown[None], self.flip)[0]

    def place(self, fractions: np.ndarray) -> np.ndarray:
        """Boxes as fractions of the picture -> boxes on the canvas, unclipped."""
        return mirrored(fractions, self.flip) * np.tile(self.whole[2:] - self.whole[:2], 2) + np.tile(self.whole[:2], 2)


def mirrored(fractions: np.ndarray, flip: bool) -> np.ndarray:
    return fractions[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0] if flip else fractions


def zoomed_out(view: np.ndarray, most: float, rng: np.random.Generator) -> np.ndarray:
    """A view up to `most` times as large, with the old one somewhere inside it."""
    size = view[2:] - view[:2]
    extra = size * rng.uniform(0, most - 1)
    corner = view[:2] - extra * rng.random(2)
    return np.concatenate([corner, corner + size + extra])


def cropped(view: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """SSD's crop: a part of the view that holds some object's centre, and overlaps that object by a drawn IoU."""
    size, centres = view[2:] - view[:2], (boxes[:, :2] + boxes[:, 2:]) / 2
    while len(boxes) and (threshold := CROP_THRESHOLDS[rng.integers(len(CROP_THRESHOLDS))]) is not None:
        shares = rng.uniform(0.3, 1, (CROP_TRIES, 2))
        corners = view[:2] + size * (1 - shares) * rng.random((CROP_TRIES, 2))
        crops = np.concatenate([corners, corners + size * shares], axis=1)
        holds = ((crops[:, None, :2] < centres) & (centres < crops[:, None, 2:])).all(axis=2)
        good = (holds & (pairwise_iou(crops, boxes) >= threshold)).any(axis=1)
        good &= np.abs(np.log2(shares[:, 0] / shares[:, 1])) <= 1
        if good.any():
            return crops[good.argmax()]
    return view


def jittered(whole: np.ndarray, canvas: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    """The picture a little larger or smaller, anywhere that keeps it inside the canvas or the canvas inside it."""
    size = (whole[2:] - whole[:2]) * rng.uniform(1 - scale, 1 + scale) * np.exp(rng.uniform(-scale, scale, 2) / 3)
    corner = (canvas - size) * rng.random(2)
    return np.concatenate([corner, corner + size])


def mosaic_cells(sizes: np.ndarray, canvas: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """DEIM's mosaic: four half-size pictures around a point, zoomed by 0.5 to 1.5. sizes: (4, 2), at full size.

    Returns each picture's rectangle and its window: two of (4, 4).
    """
    centre = (canvas * rng.uniform(0.4, 0.6, 2)).round()
    sizes = sizes * rng.uniform(0.25, 0.75)
    after = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], bool)  # right of, and below, the centre
    corners = np.where(after, centre, centre - sizes)
    windows = np.concatenate([np.where(after, centre, 0), np.where(after, canvas, centre)], axis=1)
    return np.concatenate([corners, corners + sizes], axis=1), windows


def collage_rows(canvas: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The edges of rows of one height, 0.25 to 0.7 of the canvas's, that cover it and may overrun it."""
    height = canvas[1] * np.exp(rng.uniform(np.log(0.25), np.log(0.7)))
    return np.arange(-0.3 * height * rng.random(), canvas[1] + height, height).round()


def turned(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The upright boxes around boxes moved by a (2, 3) affine matrix."""
    corners = boxes[:, [0, 1, 2, 1, 0, 3, 2, 3]].reshape(-1, 4, 2) @ matrix[:, :2].T + matrix[:, 2]
    return np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)

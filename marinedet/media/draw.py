"""Boxes and labels on pictures, sized to the picture."""

import colorsys
import math
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from marinedet.media.resize import rescale

Colour = tuple[int, int, int]


def class_colour(label: int) -> Colour:
    """Steps of the golden ratio keep neighbouring classes apart. The first is orange, which stands out at sea."""
    red, green, blue = colorsys.hsv_to_rgb((0.09 + label * 0.381966) % 1, 0.7, 1.0)
    return round(255 * blue), round(255 * green), round(255 * red)


@lru_cache(maxsize=16)
def _font(size: int) -> ImageFont.FreeTypeFont:
    # Matplotlib's own font covers most alphabets; finding it this way skips a slow import.
    package = find_spec("matplotlib")
    assert package is not None and package.origin is not None
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


@lru_cache(maxsize=1024)
def _tag(text: str, size: int, colour: Colour) -> np.ndarray:
    text, font, margin = " ".join(text.split()), _font(size), max(1, size // 5)
    tag = Image.new("RGB", (math.ceil(font.getlength(text)) + 2 * margin, round(size * 1.25)), colour)
    ImageDraw.Draw(tag).text((margin, tag.height / 2), text, (0, 0, 0), font, anchor="lm")
    return np.asarray(tag)


def draw_boxes(image: np.ndarray, boxes: np.ndarray, labels: np.ndarray, texts: Sequence[str]) -> np.ndarray:
    """A copy of the image with a box and a tag for each object. Earlier objects are drawn on top."""
    canvas = image.copy()
    height, width = canvas.shape[:2]
    line, size = max(1, round(max(height, width) / 700)), max(11, round(max(height, width) / 90))
    for box, label, text in reversed(
        list(zip(boxes.round().astype(int).tolist(), labels.tolist(), texts, strict=True))
    ):
        colour = class_colour(label)
        cv2.rectangle(canvas, box[:2], box[2:], colour, line)
        tag = _tag(text, size, colour)[:height, :width]
        left = max(0, min(box[0] - line // 2, width - tag.shape[1]))
        top = max(0, min(box[1] - tag.shape[0], height - tag.shape[0]))
        canvas[top : top + tag.shape[0], left : left + tag.shape[1]] = tag
    return canvas


def with_heat(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """The image under a heat map (H, W) from 0 to 1."""
    colours = cv2.applyColorMap(cv2.convertScaleAbs(heat, alpha=255), cv2.COLORMAP_TURBO)
    return cv2.addWeighted(image, 0.55, colours, 0.45, 0)


def with_banner(image: np.ndarray, text: str) -> np.ndarray:
    """A copy with the text across its middle."""
    canvas, (height, width) = image.copy(), image.shape[:2]
    tag = _tag(text, max(11, width // 16), (80, 80, 255))[:height, :width]
    top, left = (height - tag.shape[0]) // 2, (width - tag.shape[1]) // 2
    canvas[top : top + tag.shape[0], left : left + tag.shape[1]] = tag
    return canvas


def contact_sheet(images: Sequence[np.ndarray], columns: int = 4, gap: int = 4) -> np.ndarray:
    """The images in a grid whose cells fit the largest of them."""
    height, width = (max(image.shape[axis] for image in images) + gap for axis in (0, 1))
    columns = min(columns, len(images))
    sheet = np.full((math.ceil(len(images) / columns) * height + gap, columns * width + gap, 3), 255, np.uint8)
    for index, image in enumerate(images):
        top, left = index // columns * height + gap, index % columns * width + gap
        sheet[top : top + image.shape[0], left : left + image.shape[1]] = image
    return sheet


def thumbnail(image: np.ndarray) -> tuple[np.ndarray, float]:
    """The image at one size for contact sheets, and the factor that it was scaled by."""
    scale = 384 / max(image.shape[:2])
    return rescale(image, scale), scale


def labelled_thumbnail(image: np.ndarray, boxes: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> np.ndarray:
    small, scale = thumbnail(image)
    return draw_boxes(small, boxes * scale, labels, [names[label] for label in labels])

"""The one image reader. Images are uint8 (H, W, 3) in OpenCV's BGR order, turned upright by their EXIF tag."""

import math
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from marinedet.errors import MarinedetError
from marinedet.files import write_atomically

SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_REDUCED = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}


class BadImageError(MarinedetError):
    """One file that cannot be used as an image or a video."""

    source = Path()  # set by those who go on to the next file


def is_image_name(name: str) -> bool:
    """Hidden files do not count: macOS leaves a `._photo.jpg` beside every photo on a foreign disk."""
    return not name.startswith(".") and name[name.rfind(".") :].lower() in SUFFIXES


def image_size(path: Path) -> tuple[int, int]:
    """Upright (width, height), from the header alone."""
    too_large = BadImageError(f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels. Shrink or cut it.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's own pixel limit, and odd EXIF entries
            with Image.open(path, formats=_FORMATS) as image:
                width, height = image.size
                turned = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or not a JPEG, PNG, BMP, TIFF or WebP image"
        raise BadImageError(f"Cannot read {path}: {cause}.") from error
    if width * height > MAX_PIXELS:
        raise too_large
    return (height, width) if turned else (width, height)


def read_image(path: Path, long_side: float = math.inf) -> np.ndarray:
    """A JPEG is decoded at a half, a quarter or an eighth if that still gives `long_side` pixels, which is quicker."""
    spare = max(image_size(path)) / long_side  # this also refuses an oversized or foreign file before it is loaded
    content = np.fromfile(path, np.uint8)
    is_jpeg = content[:2].tobytes() == b"\xff\xd8"
    mode = next((mode for factor, mode in _REDUCED.items() if is_jpeg and factor <= spare), cv2.IMREAD_COLOR)
    image = cv2.imdecode(content, mode)
    if image is None:
        raise BadImageError(f"Cannot read {path}: it is damaged or cut short.")
    return image


def as_bgr(picture: object) -> np.ndarray:
    """A picture that a program hands over."""
    if isinstance(picture, Image.Image):
        return cv2.cvtColor(np.asarray(ImageOps.exif_transpose(picture).convert("RGB")), cv2.COLOR_RGB2BGR)
    if not isinstance(picture, np.ndarray):
        raise MarinedetError(f"Expected a path, a NumPy array or a PIL image, not {type(picture).__name__}.")
    channels = picture.shape[2] if picture.ndim == 3 else 1
    if picture.dtype != np.uint8 or picture.ndim not in (2, 3) or channels not in (1, 3, 4) or not picture.size:
        raise MarinedetError(
            f"An image array must be uint8 (H, W, 3) in BGR order, not {picture.dtype} {picture.shape}."
        )
    if channels == 3:
        return picture
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)


def write_image(path: Path, image: np.ndarray) -> None:
    write_atomically(path, cv2.imencode(path.suffix.lower().replace("jfif", "jpg"), image)[1].tobytes(), durable=False)

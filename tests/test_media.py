import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from marinedet import MarinedetError
from marinedet.boxes import tile_grid
from marinedet.data.scenes import render_scene
from marinedet.media.draw import draw_boxes
from marinedet.media.images import image_size, read_image
from marinedet.media.resize import Placement, resize

SCENE = render_scene(1, 96, 64)[0]
PICTURE = Image.fromarray(SCENE[..., ::-1])


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_images_are_turned_upright(suffix, orientation):
    exif, path = Image.Exif(), Path(f"turned.{suffix}")
    exif[0x0112] = orientation
    PICTURE.save(path, exif=exif, quality=100, **({"compression": "jpeg"} if suffix == "tiff" else {}))
    with Image.open(path) as saved:
        upright = np.asarray(ImageOps.exif_transpose(saved))[..., ::-1]
    assert image_size(path) == upright.shape[1::-1] == ((64, 96) if orientation > 4 else (96, 64))
    assert np.abs(read_image(path).astype(int) - upright).mean() < 2


def test_grey_alpha_deep_and_misnamed_images_read_as_plain_ones():
    grey = cv2.cvtColor(SCENE, cv2.COLOR_BGR2GRAY)
    variants = {
        "grey.png": (grey, np.dstack([grey] * 3)),
        "alpha.png": (cv2.cvtColor(SCENE, cv2.COLOR_BGR2BGRA), SCENE),
        "deep.png": (SCENE.astype(np.uint16) * 257, SCENE),
        "船 1.2.JPG": (SCENE, SCENE),
    }
    for name, (stored, expected) in variants.items():
        Path(name).write_bytes(cv2.imencode(".png", stored)[1].tobytes())
        assert np.array_equal(read_image(Path(name)), expected), name


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_cut_image_is_refused_by_name(suffix, kept):
    content = cv2.imencode(suffix, SCENE)[1].tobytes()
    Path("cut" + suffix).write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(MarinedetError, match="cut" + suffix):
        read_image(Path("cut" + suffix))


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(side):
    content = bytearray(cv2.imencode(".png", SCENE)[1].tobytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("huge.png").write_bytes(content)
    with pytest.raises(MarinedetError, match="megapixels"):
        read_image(Path("huge.png"))


@given(
    st.integers(40, 900),
    st.integers(40, 900),
    st.sampled_from([64, 256, (96, 160)]),
    st.sampled_from(["fit", "stretch"]),
)
def test_a_box_in_the_input_maps_back_to_its_object(width, height, imgsz, mode):
    image = np.zeros((height, width, 3), np.uint8)
    box = np.array([width // 4, height // 4, width * 3 // 4, height * 3 // 4])
    image[box[1] : box[3], box[0] : box[2]] = 255
    placement = Placement.of(width, height, imgsz, mode)
    pixels = placement.apply(image)
    assert pixels.shape[0] % 32 == pixels.shape[1] % 32 == 0
    x, y, w, h = cv2.boundingRect((pixels[..., 0] > 100).astype(np.uint8))
    tolerance = np.tile(np.divide(placement.original, placement.resized), 2) + 1
    assert (np.abs(placement.restore(np.float32([[x, y, x + w, y + h]]))[0] - box) <= tolerance).all()


def test_wide_pictures_are_not_padded_to_a_square():
    assert Placement.of(1920, 1080, 640, "fit") == Placement((1920, 1080), (640, 360), (640, 384))


def test_shrinking_does_not_alias():
    noise = np.random.default_rng(0).integers(0, 256, (1000, 1000, 3), dtype=np.uint8)
    assert resize(noise, 110, 110).std() < 1.2 * cv2.resize(noise, (110, 110), interpolation=cv2.INTER_AREA).std()


@given(st.integers(1, 2000), st.integers(1, 2000), st.integers(32, 700))
def test_tiles_are_equal_overlap_and_cover_the_picture(width, height, side):
    tiles = tile_grid(width, height, side)
    assert (tiles[:, 2:] - tiles[:, :2] == [min(side, width), min(side, height)]).all()
    assert (tiles[0, :2].tolist(), tiles[-1, 2:].tolist()) == ([0, 0], [width, height])
    assert all((np.diff(np.unique(tiles[:, axis])) <= 0.8 * side).all() for axis in (0, 1))


def test_tags_stay_inside_the_picture():
    boxes = np.float32([[0, 0, 10, 10], [90, 60, 96, 64]])
    drawn = draw_boxes(SCENE, boxes, np.array([0, 1]), ["Fähre\n0.9", "a name far wider than the whole picture"])
    assert drawn.shape == SCENE.shape
    assert (drawn[2, 20] != SCENE[2, 20]).any()

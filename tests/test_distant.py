"""The augmentation that turns close-ups into distant views."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import marinedet
from marinedet.data.load import load_dataset
from marinedet.options.training import TrainOptions
from marinedet.training.augment import Chances
from marinedet.training.backgrounds import emptied
from marinedet.training.loader import Loader
from marinedet.training.paste import SIDES
from marinedet.training.pictures import Pictures
from marinedet.training.team import Team

CPU = Team(torch.device("cpu"))
OPTIONS = TrainOptions(imgsz=(160, 256), batch=4, degrees=0)
STEPS = st.integers(0, 10_000)
WIDTH, HEIGHT, WATERLINE = 512, 320, 160
SHIP = np.array([[40, WATERLINE], [130, 80], [220, WATERLINE]])


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """A red, triangular ship on blue. The rest of its box is green, which no pasted copy may bring along."""
    folder = tmp_path_factory.mktemp("outlined")
    image = np.full((HEIGHT, WIDTH, 3), (200, 0, 0), np.uint8)
    image[80:WATERLINE, 40:220] = 0, 200, 0
    cv2.fillPoly(image, [SHIP], (0, 0, 255))
    cv2.polylines(image, [SHIP], True, (0, 0, 255), 3)
    for index in range(4):
        cv2.imwrite(str(folder / f"{index}.png"), image)
        (folder / f"{index}.txt").write_text("0 " + " ".join(map(str, (SHIP / [WIDTH, HEIGHT]).ravel())))
    (folder / "classes.txt").write_text("ship")
    return load_dataset(str(folder)).split("all")


def samples(records, step, chances=None, **options):
    return Loader(records, replace(OPTIONS, **options), CPU).samples(step, chances or Chances())


def outside(sample, margin=2):
    """The picture with its boxes painted over in blue."""
    image = sample.views[0].copy()
    for left, top, right, bottom in (sample.boxes + margin * np.array([-1, -1, 1, 1])).round().clip(0).astype(int):
        image[top:bottom, left:right] = 200, 0, 0
    return image


@given(step=STEPS)
def test_pasted_ships_are_small_labelled_cut_to_their_outline_and_on_the_water(records, step):
    for sample in samples(records, step, Chances(fliplr=0.5), paste=1):
        assert outside(sample)[..., 2].max() < 40
        for left, top, right, bottom in sample.boxes[1:].round().astype(int):
            assert SIDES[0] - 1 <= right - left <= SIDES[1] + 1 and bottom >= WATERLINE / 2 - 1
            pasted = sample.views[0, top:bottom, left:right]
            assert pasted[..., 2].max() > 90
            assert top <= WATERLINE / 2 or pasted[..., 1].max() < 40


@given(step=STEPS)
def test_pasted_ships_keep_their_labels_in_mosaics(records, step):
    for sample in samples(records, step, Chances(mosaic=1, fliplr=0.5), paste=1):
        for left, top, right, bottom in sample.boxes.round().astype(int):
            assert right - left < 8 or sample.views[0, top:bottom, left:right, 1:].max() > 30


def test_pasting_adds_objects_and_leaves_the_cached_pictures_alone(records):
    loader = Loader(records, replace(OPTIONS, paste=1), CPU)
    first, again = (loader.samples(0, Chances()) for _ in range(2))
    assert sum(len(sample.labels) for sample in first) > len(first)
    assert all(np.array_equal(a.views, b.views) for a, b in zip(first, again, strict=True))


@given(step=STEPS)
def test_a_background_shows_no_part_of_an_object_or_a_crowd(records, step):
    crowds = [replace(record, crowd=~record.crowd) for record in records]
    for sample in (*samples(records, step, background=1), *samples(crowds, step, background=1)):
        assert not len(sample.labels) and (sample.views[..., 1] < 40).all() and sample.views[..., 0].mean() > 190


@given(step=STEPS)
def test_a_backdrop_fills_what_zooming_out_leaves_bare(records, step):
    for sample in samples(records, step, Chances(zoom_out=1), backdrop=1, max_zoom_out=12):
        assert sample.views[0].any(axis=2).mean() > 0.9 and (outside(sample)[..., 1] < 40).all()


@given(step=STEPS)
def test_a_collage_covers_the_canvas_and_labels_what_it_shows(records, step):
    for sample in samples(records, step, Chances(fliplr=0.5), collage=1):
        assert sample.views[0].any(axis=2).all() and (outside(sample)[..., 1] > 40).mean() < 0.03
        for left, top, right, bottom in sample.boxes.round().astype(int):
            assert right - left <= 90 * 0.7 + 1 and sample.views[0, top:bottom, left:right, 0].mean() < 100


def test_max_zoom_out_sets_how_small_objects_get(records):
    def narrowest(most):
        drawn = [s for step in range(20) for s in samples(records, step, Chances(zoom_out=1), max_zoom_out=most)]
        return min(sample.boxes[0, 2] - sample.boxes[0, 0] for sample in drawn)

    assert narrowest(4) == pytest.approx(90 / 4, rel=0.15) and narrowest(12) == pytest.approx(90 / 12, rel=0.15)


def test_native_crops_keep_the_images_own_scale(records):
    boxes = np.concatenate([sample.boxes for step in range(20) for sample in samples(records, step, native=1)])
    assert (boxes[:, 2:] - boxes[:, :2]).max(axis=0) == pytest.approx([180, 80], abs=0.5)


@given(step=STEPS)
def test_crops_remember_their_images_hulls_and_waterline(records, step):
    rng = np.random.default_rng(step)
    pictures = Pictures(records, (96, 96), None, cache=True, native=1)
    for background in filter(None, (emptied(pictures.draw(0, rng), rng) for _ in range(10))):
        assert background.pixels[..., 1].max() < 40
    low = [replace(record, boxes=np.float32([[40, 300, 220, 319]])) for record in records]
    pictures = Pictures(low, (96, 96), None, cache=True, native=1)
    assert all(pictures.draw(0, rng).waterline > 0.98 for _ in range(10))


def test_an_object_that_was_always_tiny_keeps_its_label(records):
    tiny = [replace(record, boxes=np.float32([[40, 40, 45, 45]])) for record in records]
    assert [len(sample.labels) for sample in samples(tiny, 0)] == [1] * 4


def test_an_outline_that_misses_its_box_is_not_pasted(records):
    astray = [replace(record, outlines=(record.outlines[0] / WIDTH,)) for record in records]
    assert [len(sample.labels) for sample in samples(astray, 0, paste=1)] == [1] * 4


def test_an_object_that_fills_the_view_is_labelled(records):
    close = [replace(record, boxes=np.float32([[0, 0, WIDTH, HEIGHT]])) for record in records]
    for sample in samples(close, 0, imgsz=(64, 64), native=1):
        assert sample.boxes.tolist() == [[0, 0, 64, 64]]


def test_blur_spares_the_teachers_view(records):
    (sharp, *_), (soft, *_) = (
        Loader(records, replace(OPTIONS, blur=blur), CPU, clear_view=True).samples(0, Chances()) for blur in (0, 1)
    )
    assert np.array_equal(sharp.views[1], soft.views[1]) and not np.array_equal(soft.views[0], soft.views[1])


@pytest.mark.parametrize(
    ("segmentation", "outlined"),
    [
        ([[10, 10, 50, 10, 30, 40]], True),
        ([[10, 10, 50, 10, 30, 40], [1, 1, 2, 2, 3, 1]], False),
        ({"counts": "abc", "size": [64, 64]}, False),
        ([[10, 10, 50, 10, 30, 40, 7]], False),
        ([[10, 10, 50, "x", 30, None]], False),
        ([], False),
    ],
)
def test_a_coco_polygon_follows_its_object_through_dropped_classes(segmentation, outlined):
    cv2.imwrite("a.png", np.zeros((64, 64, 3), np.uint8))
    marks = [{"category_id": 1, "bbox": [1, 1, 5, 5]}, {"category_id": 2, "bbox": [10, 10, 40, 30]}]
    marks[1]["segmentation"] = segmentation
    content = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [mark | {"image_id": 1} for mark in marks],
        "categories": [{"id": 1, "name": "dock"}, {"id": 2, "name": "ship"}],
    }
    Path("train.json").write_text(json.dumps(content))
    Path("ships.yaml").write_text("data: train.json\ndrop: [dock]")
    (record,) = load_dataset("ships.yaml").split("all")
    assert [outline.tolist() for outline in record.outlines] == [[[10, 10], [50, 10], [30, 40]]] * outlined


def test_the_distant_recipe_trains_and_says_when_there_is_nothing_to_paste(quick, caplog):
    run = marinedet.train(**quick, cfg="distant", collage=1, queries=3)  # a collage may hold more objects than that
    assert np.isfinite(list(run.history[-1].values())).all()
    assert "Nothing is pasted" in caplog.text

from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import marinedet
from marinedet.boxes import areas, pairwise_iou, tile_grid
from marinedet.card import ModelCard, read_card
from marinedet.data.records import Record
from marinedet.inference.candidates import Candidates
from marinedet.inference.pipeline import Pipeline
from marinedet.inference.seams import joined
from marinedet.media.images import write_image
from marinedet.options.training import LoopOptions
from marinedet.training.augment import Chances
from marinedet.training.loader import Loader
from marinedet.training.team import Team


class BlobFinder:
    """Stands in for a network: each bright patch that it can make out is an object, and a cut one scores highest."""

    description, batch, size = "blobs", 1, None

    def __call__(self, images):
        _, _, found, _ = cv2.connectedComponentsWithStats((images[0, ..., 0] > 127).astype(np.uint8))
        found = found[1:][found[1:, 2:4].min(axis=1) >= 2].astype(np.float32)
        boxes = np.hstack([found[:, :2], found[:, :2] + found[:, 2:4]])
        return (0.6 + 0.3 * (boxes.min(axis=1, keepdims=True) == 0)).astype(np.float32)[None], boxes[None]


def detect(boxes, width=1500, height=900):
    image = np.zeros((height, width, 3), np.uint8)
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right] = 255
    pipeline = Pipeline(BlobFinder(), ModelCard("gddet", ("a",)), 256, tile=256)
    return pipeline.run([pipeline.prepare(image)])[0].detections(0.25, 0.7, 300).xyxy


@given(
    st.integers(0, 880),
    st.integers(0, 480),
    st.sampled_from([4, 9, 30, 52, 70, 250, 600]),
    st.sampled_from([4, 9, 52, 130, 400]),
)
def test_an_object_of_any_size_anywhere_is_found_once_and_whole(left, top, width, height):
    box = [left, top, left + width, top + height]
    (found,) = detect([box])
    assert pairwise_iou(found[None], np.float32([box])).item() > 0.75


def test_a_crowd_across_the_seams_keeps_every_member():
    boxes = [[x, y, x + 9, y + 9] for x in range(150, 550, 23) for y in range(120, 350, 23)]
    assert sorted(detect(boxes).round().astype(int).tolist()) == boxes


@pytest.mark.parametrize(
    "truth", [[[557, 372, 989, 685], [816, 403, 1248, 716]], [[970, 486, 1348, 822], [991, 529, 1104, 629]]]
)
def test_overlapping_objects_on_a_seam_stay_two(truth):
    windows, views = np.concatenate([[[0, 0, 1920, 1080]], tile_grid(1920, 1080, 640)]), []
    for window in windows:
        boxes = np.clip(truth, np.tile(window[:2], 2), np.tile(window[2:], 2)).astype(np.float32)
        views.append(Candidates(np.random.default_rng(window).uniform(0.7, 0.9, (2, 1)), boxes)[areas(boxes) > 0])
    assert sorted(joined(views, windows, 640).boxes.tolist()) == truth


class Gullible:
    """Stands in for a network that finds one box in the first tile, and is as sure of it as told in the whole frame."""

    description, batch, size = "gullible", 1, None

    def __init__(self, side, whole_score):
        self.answers = [(whole_score, side / 2), (0.8, side), *[(0.0, side)] * 99]

    def __call__(self, images):
        score, side = self.answers.pop(0)
        return np.float32([[[score]]]), np.float32([[[0, 0, side, side]]])


@pytest.mark.parametrize("conf", [0.001, 0.25])
@pytest.mark.parametrize(
    ("side", "whole_score", "expected"), [(20, 0.0, 0.8), (64, 0.1, 0.45), (200, 0.9, 0.9), (200, 0.0, None)]
)
def test_the_whole_frame_scores_what_it_shows_well(side, whole_score, expected, conf):
    pipeline = Pipeline(Gullible(side, whole_score), ModelCard("gddet", ("a",)), 256, tile=256)
    (found,) = pipeline.run([pipeline.prepare(np.zeros((256, 512, 3), np.uint8))], conf)
    assert found.detections(conf, 0.7, 300).conf.tolist() == pytest.approx([expected] if expected else [])


def test_an_empty_frame_has_no_detections():
    assert detect([]).shape == (0, 4)


def test_training_tiles_show_objects_at_their_own_scale():
    image = np.zeros((700, 1200, 3), np.uint8)
    image[300:312, 900:912] = 255
    write_image(Path("a.png"), image)
    record = Record(
        Path("a.png"), "a", 1200, 700, np.float32([[900, 300, 912, 312]]), np.zeros(1, int), np.zeros(1, bool)
    )
    batch = Loader([record], LoopOptions(tile=128, imgsz=128, batch=64), Team(torch.device("cpu"))).batch(0, Chances())
    assert batch.views.shape == (1, 64, 128, 128, 3)
    native = [row for row, box in enumerate(batch.targets.boxes[:, 0]) if (box[2:] - box[:2]).min() > 11.9]
    assert 25 < len(native) < 55
    for row in native:
        left, top, right, bottom = batch.targets.boxes[row, 0].round().int().tolist()
        assert batch.views[0, row].sum() == batch.views[0, row, top:bottom, left:right].sum() == 12 * 12 * 3 * 255


def test_weights_trained_on_tiles_use_them_unless_told_not_to(quick):
    options = {key: value for key, value in quick.items() if key != "imgsz"} | {"epochs": 1}
    run = marinedet.train(**options, model="gddet", tile=96, weather="rain")
    assert (read_card(run.last).tile, read_card(run.last).imgsz) == (96, 96)
    frame = np.zeros((128, 192, 3), np.uint8)
    views = [
        len(marinedet.Detector(run.last, backend="torch", **tile).pipeline.prepare(frame)) for tile in ({}, {"tile": 0})
    ]
    assert views == [7, 1]
    scored = marinedet.val(model=run.last, data=quick["data"], backend="torch", plots=False)
    assert scored.metrics["clear"]["mAP"] == pytest.approx(run.history[-1]["mAP"])

from dataclasses import replace
from itertools import permutations

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from marinedet.data.records import Record
from marinedet.options.declare import given_options
from marinedet.options.training import TrainOptions
from marinedet.training.augment import Chances
from marinedet.training.colour import distort_colours
from marinedet.training.loader import Loader
from marinedet.training.schedule import Schedule
from marinedet.training.team import Team
from marinedet.weather.mix import WeatherMix

CPU = Team(torch.device("cpu"))
OPTIONS = TrainOptions(imgsz=192, batch=4)
GEOMETRY = Chances(mosaic=0.4, zoom_out=0.5, crop=0.8, multi_scale=0.3, scale=0.25, fliplr=0.5)


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """Black pictures, each with one off-centre rectangle whose grey level tells its label."""
    folder, result = tmp_path_factory.mktemp("rectangles"), []
    for label, (width, height) in enumerate([(400, 240), (300, 200), (200, 120), (640, 380), (330, 200), (150, 90)]):
        box = (np.array([0.15, 0.3, 0.6, 0.8]) * [width, height, width, height]).astype(int)
        image = np.zeros((height, width, 3), np.uint8)
        image[box[1] : box[3], box[0] : box[2]] = 100 + 30 * label
        cv2.imwrite(str(path := folder / f"{label}.png"), image)
        result.append(Record(path, path.name, width, height, np.float32([box]), np.array([label]), np.array([False])))
    return result


def objects(batch):
    for row, count in enumerate(batch.targets.counts):
        for index in range(count):
            yield row, batch.targets.boxes[row, index].numpy(), int(batch.targets.labels[row, index])


@given(step=st.integers(0, 10_000))
def test_boxes_fit_their_objects_under_every_crop_zoom_and_flip(records, step):
    batch = Loader(records, OPTIONS, CPU).batch(step, replace(GEOMETRY, mosaic=0))
    for row, box, label in objects(batch):
        x, y, w, h = cv2.boundingRect((batch.views[0, row, ..., 0].numpy() > 50 + 15 * label).astype(np.uint8))
        assert np.abs(box - [x, y, x + w, y + h]).max() <= 1.5


@given(step=st.integers(0, 10_000))
def test_mosaic_boxes_hold_their_objects(records, step):
    batch = Loader(records, OPTIONS, CPU).batch(step, Chances(mosaic=1, fliplr=0.5))
    assert min(batch.targets.counts) >= 2
    for row, box, label in objects(batch):
        left, top, right, bottom = box.round().astype(int)
        assert (batch.views[0, row, top:bottom, left:right, 0] == 100 + 30 * label).float().mean() > 0.45


@given(step=st.integers(0, 10_000))
def test_both_views_share_their_geometry_and_only_the_first_has_weather(records, step):
    chances = replace(GEOMETRY, mixup=0.3, photometric=0.5)
    same = Loader(records, OPTIONS, CPU, WeatherMix({"fog": 1}, clear=1), clear_view=True).batch(step, chances)
    assert torch.equal(same.views[0], same.views[1])

    hazy = Loader(records, OPTIONS, CPU, WeatherMix({"haze": 1}, clear=0), clear_view=True)
    batch = hazy.batch(step, replace(GEOMETRY, mosaic=0))
    assert not torch.equal(batch.views[0], batch.views[1])
    for row, box, label in objects(batch):
        left, top, right, bottom = box.round().astype(int)
        weathered, clear = batch.views[:, row, top + 2 : bottom - 2, left + 2 : right - 2, 0]
        assert (clear == 100 + 30 * label).all()
        assert len(weathered.unique()) <= 1


def test_each_mosaic_tile_draws_its_own_weather(records):
    loader = Loader(records, OPTIONS, CPU, WeatherMix({"fog": 1}, clear=0.5), clear_view=True)
    batch, changed = loader.batch(0, Chances(mosaic=1)), {}
    for row, box, _ in objects(batch):
        x, y = ((box[:2] + box[2:]) / 2).astype(int)
        changed.setdefault(row, set()).add(not torch.equal(*batch.views[:, row, y, x]))
    assert {True, False} in changed.values()


def test_an_epoch_shows_every_image_and_processes_share_each_batch(records):
    def labels(team, step):
        return Loader(records, OPTIONS, team).batch(step, Chances()).targets.labels[:, 0].tolist()

    assert set(labels(CPU, 0) + labels(CPU, 1)) == set(range(6))
    assert labels(CPU, 0) != labels(CPU, 2)
    assert sorted(labels(replace(CPU, size=2), 0) + labels(replace(CPU, rank=1, size=2), 0)) == sorted(labels(CPU, 0))


def test_mixup_keeps_both_sets_of_boxes_on_a_canvas_shaped_like_the_data(records):
    batch = Loader(records, OPTIONS, CPU).batch(0, Chances(mixup=1))
    assert (batch.targets.counts, batch.views.shape) == ([2] * 4, (1, 4, 128, 192, 3))


def test_colour_distortion_keeps_grey_grey_and_permutes_channels():
    grey, red = np.full((4, 4, 3), 120, np.uint8), np.full((4, 4, 3), (20, 90, 200), np.uint8)
    assert all(np.ptp(distort_colours(grey, 1, np.random.default_rng(seed))) <= 1 for seed in range(20))
    orders = {tuple(distort_colours(red, 1, np.random.default_rng(seed))[0, 0].argsort()) for seed in range(60)}
    assert orders == set(permutations(range(3)))


def test_the_published_recipe_has_its_stages_at_the_published_epochs():
    options = TrainOptions(**given_options(TrainOptions, {"cfg": "deim-s"}))
    schedule = Schedule(options, 100, None)

    def at(epoch):
        progress = schedule.progress(round(epoch * 100), 0)
        return Chances.at(progress, schedule.strength(0, progress), options), schedule.rate(progress)

    assert [at(epoch)[0].mosaic for epoch in (3.5, 4.5, 63.5, 64.5)] == [0, 0.5, 0.5, 0]
    assert [at(epoch)[0].crop for epoch in (3.5, 4.5, 119.5, 120.5)] == [0, 0.8, 0.8, 0]
    assert [at(epoch)[1] for epoch in (0.27, 30, 92, 120, 131)] == pytest.approx([0.25, 1, 0.75, 0.5, 0.5], abs=0.01)


def test_augmentation_grows_with_the_run_in_epochs_or_in_time():
    by_epochs = [Schedule(TrainOptions(epochs=epochs), 10, None).strength(0, 0) for epochs in (5, 80, 300)]
    assert by_epochs[0] == 0 < by_epochs[1] < by_epochs[2] == 1
    assert Schedule(TrainOptions(), 10, 100.0).strength(step=200, progress=0.25) == by_epochs[1]

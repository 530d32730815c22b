"""The recipe of the sea weights. Its data is not at hand here, so its steps are checked and not run."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import marinedet
from marinedet.card import read_card
from marinedet.cli.verbs import options_of
from marinedet.options.declare import given_options
from marinedet.text import read_yaml

RECIPE = Path(__file__).parent.parent / "weights/recipe"


@pytest.fixture
def pack(monkeypatch):
    monkeypatch.syspath_prepend(RECIPE)
    return importlib.import_module("pack")


def test_each_step_is_a_valid_command_that_needs_only_earlier_ones(pack):
    available = {"gddet", "dfine-n", None}
    for step in pack.STEPS:
        verb, *words = pack.words_of(step, Path("a folder"))
        given = given_options(options_of(verb), dict(word.split("=") for word in words))
        assert {given.get(key) for key in ("model", "teacher", "student")} <= available
        available.add(str(pack.last_weights(Path("a folder"), step)))


def test_only_credited_train_splits_are_read():
    sources = read_yaml(RECIPE / "sea.yaml")["sources"]
    assert [Path(source["path"]).name for source in sources] == list(read_yaml(RECIPE / "facts.yaml")["data"])
    assert all("train" in source["train"] and not source.keys() & {"val", "test", "data"} for source in sources)


def test_half_precision_halves_the_file_and_keeps_the_boxes(pack, gddet, scenes):
    pack.save_in_half(gddet.last, half := Path("half.safetensors"), read_card(gddet.last))
    assert half.stat().st_size < 0.52 * gddet.last.stat().st_size
    full, halved = (
        np.concatenate([r.boxes.xyxy for r in marinedet.Detector(model, backend="torch")(scenes / "images/train")])
        for model in (gddet.last, half)
    )
    assert len(full) and np.sort(halved, axis=0) == pytest.approx(np.sort(full, axis=0), abs=0.5)

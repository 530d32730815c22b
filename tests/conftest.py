import os
import subprocess
import sys

import pytest
from hypothesis import settings
from typer.testing import CliRunner

import marinedet
from marinedet.cli.app import app
from marinedet.data.demo import write_demo

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """A cache of our own, and a hub address on loopback where nothing listens."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MARINEDET_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_ENDPOINT", "http://127.0.0.1:9")
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.delenv("MARINEDET_DATASETS", raising=False)
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "scenes"
    write_demo(folder, train=8, val=4, width=192, height=128)
    return folder


@pytest.fixture(scope="session")
def quick(scenes):
    """Options for a training run of a few steps."""
    return {"data": scenes, "pretrained": False, "imgsz": 96, "batch": 4, "epochs": 2, "plots": False, "device": "cpu"}


@pytest.fixture(scope="session")
def trained(quick, tmp_path_factory):
    """A run that has learned the training scenes by heart."""
    options = quick | {"imgsz": 128, "epochs": 75, "batch": 8, "augment": 0, "scale": 0, "fliplr": 0, "plots": True}
    return marinedet.train(**options, project=tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="session")
def gddet(quick, tmp_path_factory):
    """Likewise."""
    options = quick | {"imgsz": 128, "epochs": 90, "batch": 8, "augment": 0, "scale": 0, "fliplr": 0, "val_period": 90}
    return marinedet.train(**options, model="gddet", project=tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="session")
def dfine_s(quick, tmp_path_factory):
    return marinedet.train(**quick | {"epochs": 3}, model="dfine-s", project=tmp_path_factory.mktemp("runs"))


@pytest.fixture
def cli():
    def run(*words, **options):
        return CliRunner().invoke(app, [*words, *as_words(options)], catch_exceptions=False)

    return run


def as_words(options):
    return [f"{key}={value}" for key, value in options.items()]


def command(verb, **options):
    return [sys.executable, "-m", "marinedet", verb, *as_words(options)]


def run_python(code, **environment):
    """In a process that looks like a user's: libraries act differently under CI and pytest."""
    hidden = ("CI", "PYTEST_CURRENT_TEST", "OPENVINO_TELEMETRY_OPTOUT")
    kept = {key: value for key, value in os.environ.items() if key not in hidden}
    done = subprocess.run([sys.executable, "-c", code], env=kept | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout

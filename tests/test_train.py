import csv
import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from conftest import as_words, command
from safetensors.torch import load_file

import marinedet
from marinedet import MarinedetError
from marinedet.card import read_card
from marinedet.training.loop import Loop
from marinedet.training.muon import orthogonalised
from marinedet.training.objective import Supervised
from marinedet.training.state import STATE_FILE, read_state

RICH = {"augment": 1, "weather": "fog", "epochs": 4, "multi_scale": 0.3}


def assert_same_weights(first, second):
    torch.testing.assert_close(load_file(first), load_file(second), atol=0, rtol=0)


def interrupt_after(monkeypatch, steps):
    """Press Ctrl-C during a step, counted over all stages."""
    learn, done = Loop.learn, []

    def counted(self, batch):
        learn(self, batch)
        done.append(1)
        if len(done) == steps:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Loop, "learn", counted)


@pytest.fixture(scope="module")
def unbroken(quick, tmp_path_factory):
    return marinedet.train(**quick | RICH, project=tmp_path_factory.mktemp("unbroken"))


def test_training_learns_and_leaves_its_files(trained, scenes):
    assert marinedet.val(model=trained.last, data=scenes, split="train", plots=False).metrics["clear"]["mAP50"] > 0.6
    assert {"args.yaml", "results.csv", "results.png", "train_batch.jpg", STATE_FILE} < set(os.listdir(trained.folder))
    with (trained.folder / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [int(row["epoch"]) for row in rows] == list(range(1, 76))
    card = read_card(trained.best)
    assert card.provenance["val"]["mAP"] == pytest.approx(max(float(row["mAP"]) for row in rows), abs=1e-5)
    assert (card.names, card.imgsz, card.provenance["data"]) == (("vessel", "buoy"), 128, "scenes (synthetic)")


@pytest.mark.parametrize(("given", "weather"), [({}, {"fog": 1}), ({"weather": False}, {})])
def test_fine_tuning_keeps_the_weather_and_optimiser_of_its_weights(unbroken, scenes, given, weather):
    run = marinedet.train(model=unbroken.last, data=scenes, epochs=1, plots=False, **given)
    provenance = read_card(run.best).provenance
    assert (provenance["weather"], "mAP_fog" in run.metrics) == (weather, bool(weather))
    assert provenance["recipe"].items() >= {"optimizer": "muon", "lr0": 0.001}.items()


def test_resuming_after_ctrl_c_is_exact(quick, unbroken, monkeypatch, cli):
    interrupt_after(monkeypatch, 3)
    stopped = cli("train", **quick | RICH)
    assert stopped.exit_code == 130
    assert "marinedet train resume=runs/train" in stopped.output
    assert read_state(Path("runs/train")).step == 3
    with pytest.raises(MarinedetError, match="only device"):
        marinedet.train(resume=True, epochs=9)
    resumed = marinedet.train(model="runs/train/weights/last.safetensors", resume=True, workers=2)
    assert_same_weights(resumed.last, unbroken.last)
    assert [row["loss_mal"] for row in resumed.history] == [row["loss_mal"] for row in unbroken.history]
    with pytest.raises(MarinedetError, match="no unfinished"):
        marinedet.train(resume=True)


def test_resuming_after_a_kill_is_exact(quick, unbroken):
    with subprocess.Popen(command("train", **quick | RICH), stderr=subprocess.DEVNULL) as process:
        while not Path("runs/train", STATE_FILE).exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not read_state(Path("runs/train")).finished
    assert_same_weights(marinedet.train(resume="runs/train").last, unbroken.last)


def test_a_full_disk_leaves_the_last_checkpoint(quick, unbroken, monkeypatch):
    def full_after_first_checkpoint(descriptor):
        if Path("runs/train", STATE_FILE).exists():
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(MarinedetError, match="No space left"):
        patch.setattr(os, "fsync", full_after_first_checkpoint)
        marinedet.train(**quick | RICH)
    assert not list(Path("runs").rglob("*.part"))
    assert_same_weights(marinedet.train(resume=True).last, unbroken.last)


def test_a_changed_dataset_is_not_resumed(quick, scenes, monkeypatch):
    shutil.copytree(scenes, "copy")
    interrupt_after(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        marinedet.train(**quick | {"data": "copy"})
    next(Path("copy/images/train").iterdir()).unlink()
    with pytest.raises(MarinedetError, match="has changed"):
        marinedet.train(resume=True)


def test_args_yaml_repeats_the_run(unbroken):
    assert_same_weights(marinedet.train(cfg=unbroken.folder / "args.yaml").last, unbroken.last)


def test_best_is_chosen_on_clear_and_weather_together(unbroken):
    assert all(row["fitness"] == pytest.approx((row["mAP"] + row["mAP_fog"]) / 2) for row in unbroken.history)


def test_val_period_skips_epochs_but_never_the_last(quick):
    history = marinedet.train(**quick | {"epochs": 3, "val_period": 2}).history
    assert ["mAP" in row for row in history] == [False, True, True]


def test_a_timed_run_follows_the_clock_not_the_epochs(quick):
    history = marinedet.train(**quick | {"epochs": 10_000, "time": 2 / 3600}).history
    assert history[-1]["epoch"] < 1000
    assert history[-1]["lr"] == pytest.approx(0.003 * 0.05)
    assert "mAP" in history[-1]


def test_two_processes_agree_whether_started_here_or_by_torchrun(quick, scenes, monkeypatch):
    """Most images have no objects, so one process often has none while the other does."""
    shutil.copytree(scenes, "sparse")
    for label in sorted(Path("sparse/labels/train").iterdir())[2:]:
        label.write_text("")
    options = quick | {"data": "sparse", "nbs": 8, "amp": False}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(patch, 2)
        marinedet.train(**options | {"device": "cpu,cpu"})
    here = marinedet.train(resume=True)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    words = [f"--master-port={port}", "-m", "marinedet", "train", *as_words(options), "name=torchrun"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    done = subprocess.run(launcher + words, capture_output=True, text=True, timeout=240, env=os.environ | loopback)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Best weights") == 1
    assert sorted(os.listdir("runs")) == ["torchrun", "train"]
    torch.testing.assert_close(load_file(here.last), load_file("runs/torchrun/weights/last.safetensors"))


def poison(monkeypatch, steps):
    forward, calls = Supervised.forward, []

    def sometimes_nan(self, batch):
        calls.append(1)
        if len(calls) in steps:
            batch.views = batch.views * torch.nan
        return forward(self, batch)

    monkeypatch.setattr(Supervised, "forward", sometimes_nan)


def test_a_non_finite_step_is_skipped_and_counted(quick, monkeypatch):
    poison(monkeypatch, {2})
    result = marinedet.train(**quick)
    assert read_state(result.folder).skipped == 1
    assert all(tensor.isfinite().all() for tensor in load_file(result.last).values())


def test_float16_training_scales_its_loss_and_resumes_the_scale(quick, monkeypatch):
    """The path of GPUs that have no bfloat16."""
    monkeypatch.setattr("marinedet.training.optimiser.half_precision", lambda device: torch.float16)
    poison(monkeypatch, {1})
    interrupt_after(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        marinedet.train(**quick | {"imgsz": 64})
    state = read_state(marinedet.train(resume=True).folder)
    assert state.updates > 0
    assert state.scaler["scale"] == 1024 / 2**state.skipped


def test_a_run_of_non_finite_steps_stops_with_the_reason(quick, monkeypatch):
    poison(monkeypatch, range(1, 100))
    with pytest.raises(MarinedetError, match="diverged"):
        marinedet.train(**quick | {"epochs": 20, "batch": 2, "imgsz": 64})


def test_freeze_keeps_the_backbone_and_patience_stops_early(quick, trained):
    options = quick | {"pretrained": True, "model": trained.last, "freeze": True, "patience": 1, "epochs": 50}
    result = marinedet.train(**options)
    before, after = load_file(trained.last), load_file(result.last)
    changed = {key.split(".")[0] for key in before if not torch.equal(before[key], after[key])}
    assert changed == {"encoder", "decoder"}
    assert len(result.history) < 50


def test_a_damaged_training_image_is_named_and_the_run_goes_on(quick, scenes, caplog):
    shutil.copytree(scenes, "damaged")
    image = min(Path("damaged/images/train").iterdir())
    image.write_bytes(image.read_bytes()[:1500])
    assert len(marinedet.train(**quick | {"data": "damaged"}).history) == 2
    assert caplog.text.count(image.name) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "7"}, "no cuda:7"),
        ({"device": "cpu,cpu", "batch": 3}, "shared equally"),
        ({"resume": "nowhere"}, "not a run"),
    ],
)
def test_mistakes_stop_the_run_before_it_makes_a_folder(quick, options, cause):
    with pytest.raises(MarinedetError, match=cause):
        marinedet.train(**quick | options)
    assert not Path("runs").exists()


def test_muon_evens_out_singular_values():
    torch.manual_seed(0)
    matrices = torch.randn(3, 16, 40) * torch.logspace(0, -1.5, 16)[:, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    gains = left.mT @ orthogonalised(matrices) @ right.mT
    torch.testing.assert_close(gains, torch.eye(16).expand(3, -1, -1), atol=0.35, rtol=0)

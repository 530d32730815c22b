import json
import os
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

import marinedet
from marinedet import MarinedetError
from marinedet.card import read_card
from marinedet.data.records import Record
from marinedet.models.alignment import discrepancy
from marinedet.models.gddet.model import GDDet
from marinedet.models.network import Targets
from marinedet.options.training import AdaptOptions
from marinedet.training.adaptation import Adaptation
from marinedet.training.domains import Domains, covering_shots
from marinedet.training.loader import Batch


@pytest.fixture
def brief(scenes):
    return {"source": scenes, "imgsz": 64, "batch": 4, "epochs": 1, "plots": False, "device": "cpu"}


def test_mmd_grows_with_the_gap_ignores_scale_and_has_a_slope_at_zero():
    torch.manual_seed(0)
    first, second = torch.randn(2, 16, 8)
    gaps = [discrepancy(first, second + shift).item() for shift in (0, 1, 3)]
    assert gaps == sorted(gaps)
    assert discrepancy(100 * first, 100 * (second + 1)).item() == pytest.approx(gaps[1], rel=1e-4)
    same = first.clone().requires_grad_()
    (loss := discrepancy(first, same)).backward()
    assert loss < 0.01
    assert same.grad.isfinite().all()


@given(st.lists(st.lists(st.integers(0, 4), max_size=3), min_size=5, max_size=30), st.integers(0, 9))
def test_shots_are_distinct_and_cover_the_classes(images, seed):
    records = [
        Record(Path(str(n)), str(n), 9, 9, np.ones((len(own), 4)), np.array(own, int), np.zeros(len(own), bool))
        for n, own in enumerate(images)
    ]
    shots = covering_shots(records, 5, seed)
    assert len({shot.key for shot in shots}) == 5
    assert {label for shot in shots for label in shot.labels} == {label for own in images for label in own}


def test_the_loss_is_equation_1_and_a_fresh_guide_leaves_the_backbone_alone():
    targets = Targets(torch.tensor([[[8.0, 8, 40, 40]]] * 4), torch.zeros(4, 1, dtype=torch.long), [1] * 4)
    batch = Batch(torch.randint(0, 255, (1, 4, 64, 64, 3), dtype=torch.uint8), targets)

    def objective(labelled=True, **options):
        torch.manual_seed(0)
        return Adaptation(GDDet(1), AdaptOptions(**options), labelled)

    once, twice = objective()(batch), objective(target_weight=2)(batch)
    assert {name: (twice[name] / once[name]).item() for name in once} == {
        "source": 1,
        "guide": 1,
        "target": 2,
        "mmd": 2,
    }
    assert list(objective(labelled=False)(batch)) == ["source", "guide", "mmd"]
    for step, reaches in ((0, False), (50, True)):
        (joint := objective())(replace(batch, step=step))["guide"].backward()
        assert (next(joint.network.backbone.parameters()).grad is not None) == reaches


def test_an_architecture_is_pretrained_and_the_table_has_both_domains(brief, cli):
    result = cli("adapt", **brief, weather="haze", shots=3)
    assert result.exit_code == 0
    assert "The target is 3 images" in result.output
    assert "target, simulated haze" in result.output
    assert Path("runs/adapt/source/weights/best.safetensors").exists()
    assert load_file("runs/adapt/weights/best.safetensors").keys() == GDDet(2).state_dict().keys()
    comparison = json.loads(Path("runs/adapt/comparison.json").read_text())
    assert [list(comparison[when]) for when in ("before", "after")] == [["source", "target_haze"]] * 2


def test_dfine_adapts_to_other_classes_matched_by_name(brief, trained, scenes):
    Path("target.yaml").write_text(f"data: {scenes}\nrename: {{vessel: Raft, buoy: BUOY}}\nnames: [BUOY, Raft]")
    domains = Domains.load(AdaptOptions(source=str(scenes), target="target.yaml"))
    for ours, theirs in zip(domains.source.train, domains.target.train, strict=True):
        assert theirs.labels.tolist() == [2 if label == 0 else 1 for label in ours.labels]
    run = marinedet.adapt(**brief, model=trained.last, target="target.yaml")
    assert read_card(run.best).names == ("vessel", "buoy", "Raft")
    assert not (run.folder / "source").exists()
    assert {key for key in run.history[0] if key.startswith("loss")} == {"loss_source", "loss_target", "loss_mmd"}


def test_a_folder_with_no_labels_is_aligned_to_and_keeps_the_last_weights(brief, gddet, scenes):
    shutil.copytree(scenes / "images/train", "footage")
    run = marinedet.adapt(**brief | {"epochs": 2}, model=gddet.last, target="footage", val_period=1)
    assert "loss_target" not in run.history[0]
    assert list(run.comparison["after"]) == ["source"]
    assert read_card(run.best).provenance["epoch"] == 2


def test_the_demo_as_source_of_weights_from_other_data_is_warned_of(brief, gddet, cli):
    options = brief | {"model": gddet.last, "target": brief["source"]}
    assert "stand in for" not in cli("adapt", **options).output
    del options["source"]
    assert "stand in for" in cli("adapt", **options).output


def test_labels_that_fit_no_image_do_not_pass_for_none(brief, scenes):
    shutil.copytree(scenes / "images/train", "set/images")
    Path("set/labels/train").mkdir(parents=True)
    Path("set/labels/train/other.txt").write_text("0 0.5 0.5 0.1 0.1")
    with pytest.raises(MarinedetError, match="has labels"):
        marinedet.adapt(**brief, target="set")


def test_the_sources_val_images_are_never_trained_on(scenes):
    shutil.copytree(scenes / "images", "footage")
    assert len(Domains.load(AdaptOptions(source=str(scenes), target="footage")).target.train) == 8


def test_a_stopped_run_resumes_to_the_same_weights(brief, gddet, monkeypatch):
    options = brief | {"model": gddet.last, "weather": "fog", "optimizer": "sgd"}
    whole, forward = marinedet.adapt(**options), Adaptation.forward

    def stopping(self, batch):
        if batch.step == 4:
            os.kill(os.getpid(), signal.SIGINT)
        return forward(self, batch)

    monkeypatch.setattr(Adaptation, "forward", stopping)
    with pytest.raises(KeyboardInterrupt):
        marinedet.adapt(**options)
    resumed = load_file(marinedet.adapt(resume=True).last)
    assert all(torch.equal(tensor, resumed[key]) for key, tensor in load_file(whole.last).items())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give target="),
        ({"weather": "fog", "shots": 99}, "more than"),
        ({"weather": "fog", "batch": 3}, "multiple of 2"),
    ],
)
def test_mistakes_are_named(brief, options, message):
    with pytest.raises(MarinedetError, match=message):
        marinedet.adapt(**brief | options)

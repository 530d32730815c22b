import json
import math
import shutil
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from test_dfine import fresh
from test_train import assert_same_weights, interrupt_after

import marinedet
from marinedet import MarinedetError
from marinedet.card import read_card
from marinedet.models.dfine.decoder import Predictions
from marinedet.models.dfine.distillation import EMPTY_BIN, distribution_loss, pair_queries, rebinned
from marinedet.models.dfine.distribution import BINS, EdgeBins
from marinedet.models.feature_distillation import FeatureDistillation, balanced_groups, channel_distances, pooled_target
from marinedet.models.geometry import iou_and_giou, to_centres, to_corners
from marinedet.models.network import Targets
from marinedet.options.training import DistillOptions
from marinedet.training.distillation import Distillation, Teacher
from marinedet.training.loader import Batch

EDGE_BINS = EdgeBins()
TARGETS = Targets(torch.tensor([[[0.3, 0.3, 0.2, 0.2], [0.7, 0.6, 0.3, 0.2]]]), torch.tensor([[0, 1]]), [2])
MATCHES = np.array([[1, -1, 0, -1, 0]])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def predictions(frames, layers):
    frame = torch.tensor([frames])
    edges = torch.randn(layers, 1, len(frames), 4, BINS) - 3 * EDGE_BINS.offsets.abs()
    boxes = to_centres(EDGE_BINS.decode(edges.softmax(-1), frame))
    return Predictions(torch.randn(layers, 1, len(frames), 2), boxes, edges, frame)


@pytest.fixture
def student():
    """Three matched queries, one that overlaps a teacher's box, and one that overlaps none."""
    near = [
        [0.68, 0.6, 0.28, 0.22],
        [0.2, 0.8, 0.1, 0.1],
        [0.31, 0.3, 0.2, 0.18],
        [0.9, 0.1, 0.1, 0.1],
        [0.3, 0.32, 0.22, 0.2],
    ]
    return predictions(near, layers=3)


@pytest.fixture
def teacher():
    return predictions(
        [[0.205, 0.8, 0.1, 0.1], [0.3, 0.3, 0.2, 0.2], [0.5, 0.1, 0.1, 0.1], [0.7, 0.6, 0.3, 0.2]], layers=1
    )


def test_channel_distances_are_sums_of_squares():
    ours, theirs = torch.randn(3, 20), torch.randn(6, 20)
    expected = [[sum((a - b) ** 2 for a, b in zip(i, j, strict=True)) for j in theirs.tolist()] for i in ours.tolist()]
    torch.testing.assert_close(channel_distances(ours, theirs), torch.tensor(expected))


@pytest.mark.parametrize(("students", "teachers"), [(3, 6), (2, 6), (4, 4), (3, 7)])
def test_balanced_matching_is_the_best_of_all(students, teachers):
    distances, alpha = torch.rand(students, teachers), teachers // students
    rows = distances.tolist()
    orders = permutations(range(teachers), students * alpha)
    best = min(sum(rows[slot // alpha][channel] for slot, channel in enumerate(order)) for order in orders)
    groups = balanced_groups(distances)
    assert groups.shape == (students, alpha)
    assert len(groups.unique()) == groups.numel()
    assert distances.gather(1, groups).sum().item() == pytest.approx(best)


def test_pooling_keeps_the_strongest_signed_value_above_its_margin():
    channels = torch.tensor([[1.0, -3.0, -0.2], [0.0, 0.0, 5.0], [-2.0, 2.0, 0.1], [0.5, -0.1, -6.0]])
    target = pooled_target(channels, torch.tensor([[0, 2], [3, 1]]), torch.tensor([-0.4, -0.1, -0.7, -0.9]))
    torch.testing.assert_close(target, torch.tensor([[-0.7, -0.4, -0.2], [0.5, -0.1, -0.9]]))


def test_feature_loss_is_the_mean_squared_error_to_the_matched_channels():
    ours = torch.randn(2, 3, 4, 5)
    theirs = torch.cat([0.9 * ours, 1.2 * ours], dim=1)[:, [4, 0, 5, 1, 3, 2]]
    level = FeatureDistillation(3, 6)
    loss = level(ours, theirs)
    assert level.groups.sort().values.tolist() == [[1, 4], [0, 3], [2, 5]]
    errors = []
    for channel in range(3):
        stronger = 1.2 * ours[:, channel]
        errors.append((stronger.clamp(min=stronger[stronger < 0].mean()) - ours[:, channel]) ** 2)
    assert loss.item() == pytest.approx(torch.stack(errors).mean().item())


def test_the_matching_holds_between_solves():
    level, seen = FeatureDistillation(4, 8), []
    for _ in range(130):
        level(torch.randn(1, 4, 3, 3), torch.randn(1, 8, 3, 3))
        seen.append(level.groups.tolist())
    assert all(groups == seen[63] for groups in seen[63:127])
    assert seen[127] != seen[126]


def test_a_rebinned_distribution_decodes_to_the_teachers_box():
    probabilities = (torch.randn(50, 4, BINS) - 1e4 * (EDGE_BINS.offsets.abs() > 1)).softmax(-1)
    source = torch.tensor([0.5, 0.5, 0.2, 0.3]) + 0.02 * torch.rand(50, 4)
    frame = source + 0.03 * torch.rand(50, 4)
    moved = rebinned(probabilities, source, frame, EDGE_BINS)
    torch.testing.assert_close(moved.sum(-1), torch.ones(50, 4))
    torch.testing.assert_close(EDGE_BINS.decode(moved, frame), EDGE_BINS.decode(probabilities, source))
    torch.testing.assert_close(rebinned(probabilities, source, source, EDGE_BINS), probabilities, atol=1e-4, rtol=0)


def test_mass_out_of_range_goes_to_the_end_bins():
    far, frame = torch.tensor([0.9, 0.9, 0.05, 0.05]), torch.tensor([0.1, 0.1, 0.05, 0.05])
    moved = rebinned(torch.randn(4, BINS).softmax(-1), far, frame, EDGE_BINS)
    assert moved[[0, 1, 2, 3], [0, 0, -1, -1]].tolist() == pytest.approx([1] * 4)


def test_queries_pair_through_their_target_or_their_overlap(student, teacher):
    assert pair_queries(student.boxes[-1], MATCHES, teacher, TARGETS).tolist() == [[3, 0, 1, -1, 1]]


def test_shuffling_the_teachers_queries_changes_nothing(student, teacher):
    losses = [
        distribution_loss(student, MATCHES, teacher.queries(list(order)), TARGETS, EDGE_BINS, 5).item()
        for order in permutations(range(4))
    ]
    assert losses == pytest.approx([losses[0]] * 24)


def test_distribution_loss_follows_equations_6_to_8(student, teacher):
    tau, expected = 3.0, 0.0
    for layer in range(3):
        matched, unmatched = [], []
        for query, partner in {0: 3, 1: 0, 2: 1, 4: 1}.items():
            source, frame = teacher.frame[0, partner], student.frame[0, query]
            moved = rebinned(teacher.edges[0, 0, partner].softmax(-1), source, frame, EDGE_BINS).double().numpy()
            p, q = (moved + EMPTY_BIN) ** (1 / tau), np.exp(student.edges[layer, 0, query].double().numpy() / tau)
            p, q = p / p.sum(1, keepdims=True), q / q.sum(1, keepdims=True)
            per_edge = tau**2 * (p * np.log(p / q)).sum(1)
            if (target := MATCHES[0, query]) >= 0:
                iou, _ = iou_and_giou(to_corners(student.boxes[layer, 0, query]), to_corners(TARGETS.boxes[0, target]))
                matched += list(iou.item() * per_edge)
            else:
                unmatched += list(student.logits[layer, 0, query].max().sigmoid().item() * per_edge)
        roots = math.sqrt(3), math.sqrt(1)
        expected += (roots[0] * np.mean(matched) + roots[1] * np.mean(unmatched)) / sum(roots)
    assert distribution_loss(student, MATCHES, teacher, TARGETS, EDGE_BINS, tau).item() == pytest.approx(
        expected, rel=1e-4
    )


@pytest.mark.parametrize("objects", [0, 1])
def test_objective_weighs_its_three_losses_and_leaves_the_teacher_alone(objects):
    large, options = fresh("dfine-s", queries=30), DistillOptions(denoising=0)
    before = {key: tensor.clone() for key, tensor in large.state_dict().items()}
    targets = Targets(
        torch.tensor([10.0, 10, 40, 30]).repeat(2, objects, 1), torch.zeros(2, objects).long(), [objects] * 2
    )
    batch = Batch(torch.randint(0, 255, (2, 2, 64, 64, 3), dtype=torch.uint8), targets)
    frozen = Teacher(large, range(5), torch.device("cpu"))
    seen = frozen(torch.ones(1, 3, 64, 64))[0]

    def losses(**weights):
        return Distillation(fresh(), frozen, replace(options, **weights), False).train()(batch)

    plain = losses(feature_weight=1)
    scaled = losses(feature_weight=0.5, ddf_weight=2, label_weight=3)
    factors = {"feature": 0.5, "ddf": 2}
    assert {k: v.item() for k, v in scaled.items()} == pytest.approx(
        {k: factors.get(k, 3) * v.item() for k, v in plain.items()}
    )
    assert "ddf" not in losses(ddf_weight=0)
    sum(plain.values()).backward()
    assert all(parameter.grad is None for parameter in large.parameters())
    torch.testing.assert_close(large.state_dict(), before)
    torch.testing.assert_close(frozen(torch.ones(1, 3, 64, 64))[0], seen)

    clear_changed = Batch(torch.stack([batch.views[0], 255 - batch.views[1]]), targets)
    other = Distillation(fresh(), frozen, replace(options, feature_weight=1), False)(clear_changed)
    assert other["mal"] == plain["mal"]
    assert other["feature"] != plain["feature"]


@pytest.fixture(scope="module")
def recipe(quick):
    return quick | {"teacher": "dfine-s", "student": "dfine-n", "teacher_epochs": 1, "augment": 1}


@pytest.fixture(scope="module")
def whole(recipe, tmp_path_factory):
    return marinedet.distill(**recipe, project=tmp_path_factory.mktemp("distill"))


def test_one_command_trains_the_teacher_and_runs_both_stages(whole):
    assert load_file(whole.best).keys() == fresh().state_dict().keys()
    clear = np.genfromtxt(whole.folder / "clear/results.csv", delimiter=",", names=True)
    assert [row["lr"] for row in whole.history] == pytest.approx(clear["lr"] / 2, rel=1e-4)
    row = whole.history[-1]
    assert row["loss_feature"] > 0
    assert row["fitness"] == pytest.approx(
        np.mean([row[key] for key in ("mAP", "mAP_fog", "mAP_rain", "mAP_lowlight")])
    )
    comparison = json.loads((whole.folder / "comparison.json").read_text())
    assert [entry["architecture"] for entry in comparison.values()] == ["dfine-s", "dfine-n"]
    assert list(comparison["student"]["scores"]) == ["clear", "fog", "rain", "lowlight"]


def test_resuming_is_exact_across_stages_and_ends_with_the_table(recipe, whole, monkeypatch, cli):
    # On the teacher's last step, within the clear stage, and within the weather stage.
    for steps, options in ((2, recipe), (3, {"resume": True}), (4, {"resume": True})):
        with monkeypatch.context() as patch:
            interrupt_after(patch, steps)
            assert cli("distill", **options).exit_code == 130
    output = cli("distill", "resume").output
    assert_same_weights("runs/distill/weights/last.safetensors", whole.last)
    assert all(word in output for word in ("teacher", "student", "GFLOPs", "lowlight", "simulated"))


def test_the_weather_stage_alone_continues_a_clear_stage(recipe, whole):
    models = {role: whole.folder / stage for role, stage in (("teacher", "teacher"), ("student", "clear"))}
    assert_same_weights(marinedet.distill(**recipe | models | {"stage": "weather"}).last, whole.last)


def test_only_the_weather_stages_weights_claim_weather(whole):
    folders = whole.folder / "teacher", whole.folder / "clear", whole.folder
    claims = [list(read_card(folder / "weights/best.safetensors").provenance["weather"]) for folder in folders]
    assert claims == [[], [], ["fog", "rain", "lowlight"]]


def test_two_processes_distil_within_a_time_budget(quick, trained):
    result = marinedet.distill(
        **quick | {"teacher": trained.last, "device": "cpu,cpu", "time": 1 / 3600, "weather": "fog"}
    )
    assert result.history[-1]["loss_feature"] > 0
    assert (result.folder / "clear/weights/best.safetensors").exists()


def test_a_control_run_has_weather_but_no_teacher(quick):
    result = marinedet.distill(**quick | {"teacher": "none", "stage": "weather", "weather": "fog", "epochs": 1})
    assert list(result.comparison) == ["student"]
    assert "loss_feature" not in result.history[0]


def test_an_unfit_teacher_is_refused_with_the_cause(quick, trained, scenes):
    with pytest.raises(MarinedetError, match="wider than the teacher"):
        marinedet.distill(**quick, teacher=trained.last, student="dfine-s")
    shutil.copytree(scenes, "other")
    Path("other/data.yaml").write_text("train: images/train\nval: images/val\nnames: [vessel, swimmer]")
    with pytest.raises(MarinedetError, match="knows vessel, buoy, but not the dataset's swimmer"):
        marinedet.distill(**quick | {"data": "other"}, teacher=trained.last)
    assert not Path("runs").exists()

import json

import numpy as np
import pytest
import torch
from official import REFERENCE, official_state, reference_images
from torch.utils.flop_counter import FlopCounterMode

from marinedet.card import ModelCard
from marinedet.models.dfine.denoising import noised_queries
from marinedet.models.dfine.distribution import BINS, EdgeBins
from marinedet.models.dfine.foreign import from_official
from marinedet.models.dfine.matcher import union
from marinedet.models.flops import parameters_and_gflops
from marinedet.models.geometry import to_corners
from marinedet.models.layers import fold
from marinedet.models.network import Targets
from marinedet.models.zoo import build, query_settings

SIZES = ["dfine-n", "dfine-s"]


def fresh(architecture="dfine-n", classes=5, **settings):
    torch.manual_seed(0)
    return build(ModelCard(architecture, tuple(map(str, range(classes))), settings=settings))


def reference_network(architecture, activation="silu"):
    network = fresh(architecture, activation=activation)
    network.load_state_dict(from_official(official_state(architecture)))
    return network


@pytest.mark.parametrize("architecture", SIZES)
@pytest.mark.parametrize("activation", ["relu", "silu"])
@torch.no_grad()
def test_outputs_match_the_official_model(architecture, activation):
    expected = {key: torch.from_numpy(x) for key, x in np.load(REFERENCE / f"{architecture}.outputs.npz").items()}
    network, images = reference_network(architecture, activation).eval(), reference_images()
    for form in (network, fold(network)):
        backbone = form.backbone(images)
        encoded = form.encoder(backbone)
        for part, maps in (("backbone", backbone), ("encoder", encoded)):
            for level, features in enumerate(maps):
                torch.testing.assert_close(features[0, :8], expected[f"{part}_{level}"], atol=1e-4, rtol=1e-4)
        last = form.decoder(encoded)
        for image in range(2):
            boxes, logits = (expected[f"{activation}_{kind}"][image] for kind in ("boxes", "logits"))
            nearest = torch.cdist(boxes, last.boxes[0, image], p=1).argmin(1)
            torch.testing.assert_close(last.boxes[0, image, nearest], boxes, atol=1e-4, rtol=0)
            torch.testing.assert_close(last.logits[0, image, nearest], logits, atol=1e-4, rtol=0)


@pytest.fixture
def two_threads():
    """As for the reference. The rounding of BatchNorm's batch statistics follows the thread count, by up to 0.2%."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("architecture", SIZES)
@torch.no_grad()
def test_every_loss_term_matches_the_official_loss(architecture, two_threads):
    reference = json.loads((REFERENCE / f"{architecture}.loss.json").read_text())
    pad = torch.nn.utils.rnn.pad_sequence
    boxes, labels = (pad([torch.tensor(t[key]) for t in reference["targets"]], True) for key in ("boxes", "labels"))
    targets = Targets(to_corners(boxes) * 320, labels, [len(t["labels"]) for t in reference["targets"]])
    network = reference_network(architecture).train()
    result = network.training_pass(network.features(reference_images()), targets, denoising=0)
    ours = {
        f"loss_{'bbox' if name == 'l1' else name}{head}": value
        for name, term in result.terms.items()
        for head, value in zip(["_aux_0", "_aux_1", "", "_pre", "_enc_0"], term.tolist(), strict=False)
    }
    assert ours == pytest.approx(reference["terms"], rel=1e-4, abs=1e-4)
    assert sum(result.losses().values()).item() == pytest.approx(reference["total"], rel=1e-5)


@pytest.mark.parametrize(("architecture", "published"), [("dfine-n", 3_782_693), ("dfine-s", 10_321_877)])
def test_parameter_count(architecture, published):
    constants = 2  # the published count has `up` and `reg_scale` as parameters
    assert sum(p.numel() for p in fresh(architecture, 80).parameters()) == published - constants


def test_flops_agree_with_torch_and_the_published_figure():
    network = fresh(classes=80).eval()
    _, gflops = parameters_and_gflops(network, 640, 640)
    with FlopCounterMode(display=False) as counter, torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        network(torch.zeros(1, 3, 640, 640))
    assert gflops == pytest.approx(counter.get_total_flops() / 1e9, rel=0.02)
    assert round(gflops) == 7


@pytest.mark.parametrize(
    ("height", "width", "queries", "expected"), [(64, 64, 300, 20), (96, 320, 40, 40), (320, 64, 300, 100)]
)
def test_any_input_size_and_query_count(height, width, queries, expected):
    scores, boxes = fresh(queries=queries).eval()(torch.rand(2, 3, height, width))
    assert scores.shape == (2, expected, 5)
    assert boxes.isfinite().all()


@torch.no_grad()
def test_anchors_are_square_cells_of_a_wide_input():
    _, boxes = fresh().eval()(torch.rand(1, 3, 64, 320))  # fresh heads predict their anchors
    sizes, centres = boxes[0, :, 2:] - boxes[0, :, :2], (boxes[0, :, 2:] + boxes[0, :, :2]) / 2
    torch.testing.assert_close(sizes[:, 0], sizes[:, 1], atol=1e-2, rtol=0)
    assert centres.amax(0).tolist() == pytest.approx([312, 56], abs=0.01)


@pytest.mark.parametrize("counts", [[0, 0], [2, 0], [30, 1]])
def test_every_parameter_gets_a_finite_gradient_whatever_the_batch_holds(counts):
    network = fresh(queries=10)
    corners = torch.rand(2, max(counts), 2) * 40
    targets = Targets(torch.cat([corners, corners + 9], -1), torch.zeros(2, max(counts), dtype=torch.long), counts)
    with torch.autocast("cpu", torch.bfloat16):
        losses = network.losses(network.features(torch.rand(2, 3, 64, 96)), targets, denoising=10)
    assert list(losses) == ["mal", "l1", "giou", "fgl", "ddf", "denoise"]
    assert all(loss.dtype == torch.float32 for loss in losses.values())
    sum(losses.values()).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in network.parameters())


def test_denoising_queries_surround_their_targets_and_are_hidden_from_the_others():
    torch.manual_seed(0)
    boxes = torch.tensor([[[0.5, 0.5, 0.2, 0.1], [0.4, 0.6, 0.1, 0.1]], [[0.5, 0.4, 0.2, 0.2], [0, 0, 0, 0]]])
    noised = noised_queries(Targets(boxes, torch.tensor([[1, 2], [0, 0]]), [2, 1]), classes=3, budget=6)
    assert noised.matches.tolist() == [[0, 1, -1, -1] * 3, [0, -1, -1, -1] * 3]
    assert (noised.labels[1, 1::2] == 3).all()
    moved = (to_corners(noised.boxes[0]) - to_corners(boxes[0]).repeat(6, 1)).abs() / boxes[0, :, 2:].repeat(6, 2) * 2
    positive = torch.tensor(noised.matches[0] >= 0)
    assert (moved[positive] < 1).all()
    assert (moved[~positive].amax(1) >= 1).all()
    visible = noised.visibility(ordinary=5)
    assert not visible[12:, :12].any()
    assert visible[:, 12:].all()
    assert visible[0].tolist()[:12] == [True] * 4 + [False] * 8


def test_union_keeps_each_querys_most_frequent_target():
    matches = np.array([[[0, -1, -1]], [[1, -1, -1]], [[1, 0, -1]]])
    assert union(matches).tolist() == [[1, 0, -1]]


def test_bins_encode_and_decode_an_edge():
    bins, frame = EdgeBins(), torch.tensor([[0.5, 0.5, 0.2, 0.4]])
    assert bins.offsets[[0, 16, 17, 24, 31]].tolist() == pytest.approx([-4, 0, 0.0760, 0.7967, 2], abs=1e-4)
    corners = torch.tensor([[0.37, 0.33, 0.66, 0.68]])
    below, share = bins.encode(corners, frame)
    one_hot = torch.nn.functional.one_hot
    probabilities = one_hot(below, BINS) * (1 - share[..., None]) + one_hot(below + 1, BINS) * share[..., None]
    torch.testing.assert_close(bins.decode(probabilities, frame), corners)


def test_queries_fit_the_data():
    assert [query_settings(most, None, None) for most in (3, 30, 93, 400)] == [
        (50, 10),
        (100, 20),
        (300, 100),
        (600, 100),
    ]
    assert query_settings(3, 300, 0) == (300, 0)

from pathlib import Path

import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from torch.utils.flop_counter import FlopCounterMode

import marinedet
from marinedet import MarinedetError
from marinedet.card import read_card
from marinedet.models.flops import parameters_and_gflops
from marinedet.models.gddet.loss import assign
from marinedet.models.gddet.model import GDDet
from marinedet.models.layers import fold
from marinedet.models.network import Targets

TABLE_4 = [(("mcb", "neck", "decoupled"), 0.8, 1.1), (("neck", "decoupled"), 1.0, 1.3), (("decoupled",), 2.9, 3.3)]


def test_it_has_the_papers_size_by_both_counters():
    parameters, gflops = parameters_and_gflops(GDDet(6), 416, 416)
    assert (parameters, gflops) == (pytest.approx(3.2e6, rel=0.1), pytest.approx(3.7, rel=0.1))
    with FlopCounterMode(display=False) as counter, torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        fold(GDDet(6))(torch.zeros(1, 3, 416, 416))
    assert counter.get_total_flops() / 1e9 == pytest.approx(gflops, rel=0.02)


@pytest.mark.parametrize(("without", "millions", "gflops"), TABLE_4)
def test_the_reduced_models_are_near_table_4(without, millions, gflops):
    assert parameters_and_gflops(GDDet(6, without), 416, 416) == pytest.approx((millions * 1e6, gflops), rel=0.15)


@pytest.mark.parametrize("size", [(64, 64), (96, 224), (352, 160)])
def test_folding_changes_no_output(size):
    torch.manual_seed(0)
    network = GDDet(3).train()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            torch.nn.init.uniform_(module.weight, 0.3, 1)
            torch.nn.init.normal_(module.bias, std=0.2)
    network(torch.rand(4, 3, 128, 128))
    images, folded = torch.rand(2, 3, *size), fold(network)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in folded.modules())
    for ours, theirs in zip(folded(images), network.eval()(images), strict=True):
        torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=1e-4)


@pytest.fixture(scope="module")
def dense():
    network = GDDet(2).eval()
    return network.head(network.features(torch.rand(1, 3, 64, 96)))


@given(x=st.floats(0, 95), y=st.floats(0, 63), side=st.floats(1, 7))
def test_an_object_smaller_than_a_cell_gets_a_positive_even_inside_a_large_one(dense, x, y, side):
    boxes = torch.tensor([[[x, y, min(96, x + side), min(64, y + side)], [0, 0, 96, 64], [0, 0, 0, 0]]])
    cells, weights, _ = assign(dense, Targets(boxes, torch.tensor([[0, 1, 0]]), [2]))
    assert weights[0].amax(dim=1).tolist() == [1, 1, 0]
    small, large = (set(cells[0, n][weights[0, n] > 0].tolist()) for n in (0, 1))
    assert not small & large


def test_every_parameter_takes_part_in_a_batch_with_no_objects():
    network = GDDet(2)
    nothing = Targets(torch.zeros(2, 0, 4), torch.zeros(2, 0, dtype=torch.long), [0, 0])
    sum(network.losses(network.features(torch.rand(2, 3, 64, 64)), nothing).values()).backward()
    assert all(tensor.grad.isfinite().all() for tensor in network.parameters())


def test_it_learns_and_its_weights_hold_no_guide_head(gddet, scenes):
    assert marinedet.val(model=gddet.last, data=scenes, split="train", plots=False).metrics["clear"]["mAP50"] > 0.8
    assert gddet.history[-1]["loss_guide"] < gddet.history[0]["loss_guide"] / 2
    assert load_file(gddet.last).keys() == GDDet(2).state_dict().keys()


def test_the_papers_recipe_and_a_reduced_model_train(quick):
    run = marinedet.train(**quick, model="gddet", cfg="gd-det", without="neck", guide=False)
    assert yaml.safe_load((run.folder / "args.yaml").read_text()).items() >= {"optimizer": "sgd", "lr0": 0.01}.items()
    assert "loss_guide" not in run.history[0]
    again = marinedet.train(**quick | {"pretrained": True, "epochs": 1}, model=run.last)
    assert read_card(again.last).settings == {"without": ["neck"]}


def test_options_of_the_other_family_are_refused(quick, gddet):
    for options in ({"model": "gddet", "queries": 50}, {"model": "dfine-n", "without": "mcb"}):
        with pytest.raises(MarinedetError, match="Leave it out"):
            marinedet.train(**quick, **options)
    with pytest.raises(MarinedetError, match="cannot take parts out"):
        marinedet.train(**quick | {"pretrained": True}, model=gddet.last, without="mcb")
    with pytest.raises(MarinedetError, match="queries= is for"):
        marinedet.Detector(gddet.last, queries=10)
    assert not Path("runs").exists()


@pytest.mark.parametrize("student", ["gddet", "dfine-n"])
def test_the_families_teach_each_other_by_features(quick, gddet, trained, student):
    teacher = trained.last if student == "gddet" else gddet.last
    run = marinedet.distill(**quick | {"epochs": 1}, teacher=teacher, student=student, stage="weather", weather="fog")
    assert run.history[0]["loss_feature"] > 0
    assert run.comparison["student"].architecture == student

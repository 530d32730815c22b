import json
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from fake_gpu import Driver, fake_tensorrt
from hypothesis import given
from hypothesis import strategies as st

import marinedet
from marinedet import Detector, MarinedetError
from marinedet.backends import tensorrt_build
from marinedet.backends.onnx_runtime import open_session
from marinedet.deploy import check
from marinedet.deploy.gathers import without_grid_sample


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 99))
def test_four_gathers_are_grid_sample_inside_and_outside_the_map(height, width, seed):
    torch.manual_seed(seed)
    values, grid = torch.randn(2, 3, height, width), 1.5 * torch.randn(2, 5, 4, 2)
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[N, C, H, W] x, float[N, Q, P, 2] g) => (float[] y)'
        "{ y = GridSample (x, g) }"
    )
    (sampled,) = open_session(without_grid_sample(model).SerializeToString()).run(
        None, {"x": values.numpy(), "g": grid.numpy()}
    )
    np.testing.assert_allclose(sampled, F.grid_sample(values, grid, align_corners=False), atol=1e-5)


@pytest.mark.skipif(not find_spec("tensorrt_rtx"), reason="needs marinedet[engine]")
@pytest.mark.parametrize(
    ("model", "options"),
    [
        *((model, {"half": half}) for model in ("gddet", "trained", "dfine_s") for half in (False, True)),
        ("gddet", {"dynamic": True, "batch": 2}),
        ("trained", {"dynamic": True}),
        ("gddet", {"int8": True, "weather": "haze"}),
    ],
)
def test_tensorrt_rtx_builds_real_engines(request, model, options, scenes, monkeypatch):
    monkeypatch.setitem(check.MAP_LIMITS, "int8", 1)  # four images give no usable mAP
    options = options | {"data": scenes} if "int8" in options else options
    result = marinedet.export(
        model=request.getfixturevalue(model).last, format="engine", imgsz="96,128", output=".", **options
    )
    assert result.megabytes > {"fp32": 11, "fp16": 5, "int8": 2}[result.form.precision]
    notes = json.loads(Path("last.engine.json").read_text())
    assert (notes["library"], json.loads(notes["card"])["provenance"]["export"]["run"]) == ("tensorrt_rtx", result.run)
    if not result.run:
        with pytest.raises(MarinedetError, match="no usable CUDA GPU"):
            Detector(result.path)


def pretend(monkeypatch, version):
    trt = fake_tensorrt(version, Driver())
    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", trt.driver)
    return trt


@pytest.mark.parametrize(
    ("version", "flags"), [("10.3.0", {"FP16", "PREFER_PRECISION_CONSTRAINTS"}), ("11.0.0", {"STRONG"})]
)
def test_each_version_gets_its_own_way_to_fp16_and_no_grid_sample(trained, monkeypatch, version, flags):
    trt = pretend(monkeypatch, version)
    result = marinedet.export(model=trained.last, format="engine", output=".")
    assert (result.run, result.form.precision, trt.flags) == (True, "fp16", flags)
    assert [layer.precision for layer in trt.layers] == [None, "float" if "FP16" in flags else None]
    graph = onnx.load_from_string(result.path.read_bytes()).graph
    assert "GridSample" not in {node.op_type for node in graph.node}
    halves = [tensor.name for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT16]
    assert (len(halves) > 100, [name for name in halves if "decoder" in name]) == (True, [])


def test_the_runtime_replays_one_graph_in_kept_buffers(gddet, scenes, monkeypatch):
    trt = pretend(monkeypatch, "10.3.0")
    path = marinedet.export(model=gddet.last, format="engine", half=False, imgsz="96,128", batch=2, output=".").path
    detector = Detector(path)
    blocks, launches = set(trt.driver.memory), trt.driver.launches
    pairs = zip(detector(scenes / "images/train"), Detector(gddet.last)(scenes / "images/train"), strict=True)
    for ours, source in pairs:
        np.testing.assert_allclose(ours.boxes.xyxy, source.boxes.xyxy, atol=0.05)
    assert (set(trt.driver.memory) <= blocks, trt.driver.launches) == (True, launches + 8)


def test_an_engine_that_is_wrong_here_or_from_elsewhere_is_refused_with_the_fix(gddet, monkeypatch):
    trt = pretend(monkeypatch, "10.3.0")
    path = marinedet.export(model=gddet.last, format="engine", batch=2, output=".").path
    changes = [
        (trt, "error_in_last_slot", 9, "gives wrong answers"),
        (trt, "__version__", "10.7.0", "built with TensorRT 10.3.0.*Export it again"),
        (trt.driver, "name", "Orin", "built for Fake GPU.*Export it again"),
    ]
    for owner, key, value, message in changes:
        with monkeypatch.context() as patch, pytest.raises(MarinedetError, match=message):
            patch.setattr(owner, key, value)
            Detector(path)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(MarinedetError, match="JetPack"):
        Detector(path)
    Path("last.engine.json").unlink()
    with pytest.raises(MarinedetError, match="Copy both files"):
        Detector(path)


def test_an_engine_can_be_built_from_an_onnx_export(trained, scenes, monkeypatch):
    pretend(monkeypatch, "10.3.0")
    marinedet.export(model=trained.last, output="best.onnx")
    result = marinedet.export(model="best.onnx", format="engine", imgsz="96,128", half=False)
    for ours, source in zip(
        *(Detector(model)(scenes / "images/val") for model in (result.path, trained.last)), strict=True
    ):
        np.testing.assert_allclose(ours.boxes.xyxy, source.boxes.xyxy, atol=0.05)


def test_no_tensorrt_at_all_names_the_fix(gddet, monkeypatch):
    monkeypatch.setattr(tensorrt_build, "find_spec", lambda name: None)
    with pytest.raises(MarinedetError, match=r"marinedet\[engine\]"):
        marinedet.export(model=gddet.last, format="engine", output=".")

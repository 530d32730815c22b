import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import run_python
from packaging.requirements import Requirement

import marinedet
from marinedet import Detector, MarinedetError
from marinedet.backends import onnx_graph
from marinedet.backends.onnx_runtime import OnnxBackend
from marinedet.card import read_card
from marinedet.deploy import check, quantise
from marinedet.models.weights import load_network, save_weights

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def known(scenes, tmp_path_factory):
    """The scenes that the test models know by heart, as both splits: elsewhere they score too little to lose any."""
    path = tmp_path_factory.mktemp("known") / "known.yaml"
    path.write_text(f"path: {scenes}\ntrain: images/train\nval: images/train\nnames: [vessel, buoy]")
    return path


@pytest.mark.parametrize("kind", ["onnx", "openvino"])
@pytest.mark.parametrize("family", ["gddet", "trained"])
def test_a_float_export_gives_the_sources_detections_at_any_shape(request, family, kind, scenes):
    weights = shutil.copy(request.getfixturevalue(family).last, "best.safetensors")
    path = marinedet.export(model=weights, format=kind).path
    assert path == Path("best.onnx" if kind == "onnx" else "best_openvino_model")
    for imgsz in (None, 192):
        runs = (Detector(model, imgsz=imgsz, conf=0.1)(scenes / "images/train") for model in (path, weights))
        for ours, source in zip(*runs, strict=True):
            assert ours.names == source.names
            np.testing.assert_allclose(ours.boxes.xyxy, source.boxes.xyxy, atol=0.05)


@pytest.mark.parametrize("kind", ["onnx", "openvino"])
@pytest.mark.parametrize(("family", "bits"), [("gddet", 16), ("gddet", 8), ("trained", 8)])
def test_lower_precisions_are_smaller_and_keep_their_map(request, family, bits, kind, known, monkeypatch):
    monkeypatch.setitem(check.MAP_LIMITS, "int8", 0.08)  # eight images give a coarse mAP
    monkeypatch.setitem(check.MAP_LIMITS, "fp16", 0.02)
    weights = request.getfixturevalue(family).last
    result = marinedet.export(model=weights, format=kind, quantize=bits, data=known, weather="haze", output="out")
    assert result.megabytes < 0.7 * weights.stat().st_size / 1e6
    scored = marinedet.val(model=result.path, data=known, weather="haze", plots=False).metrics
    assert {weather: row["mAP"] for weather, row in scored.items()} == pytest.approx(result.verdict.scores)
    assert result.verdict.scores["clear"] > 0.3


@pytest.mark.parametrize("kind", ["onnx", "openvino"])
def test_a_fixed_size_and_batch_still_take_single_pictures(gddet, scenes, kind):
    path = marinedet.export(model=gddet.last, format=kind, imgsz="96,128", batch=3, half=True, output="out").path
    if kind == "onnx":
        assert [side.dim_value for side in onnx.load(path).graph.input[0].type.tensor_type.shape.dim] == [3, 3, 96, 128]
    for ours, source in zip(
        *(Detector(model, conf=0.4)(scenes / "images/train") for model in (path, gddet.last)), strict=True
    ):
        np.testing.assert_allclose(ours.boxes.xyxy[:1], source.boxes.xyxy[:1], atol=1)
    with pytest.raises(MarinedetError, match="takes only 128x96"):
        Detector(path, imgsz=256)


def test_calibration_sees_only_train_images_and_every_weather(gddet, scenes, monkeypatch):
    seen, degrade = [], quantise.degrade
    monkeypatch.setattr(quantise, "degrade", lambda image, *how: seen.append(how) or degrade(image, *how))
    monkeypatch.setitem(check.MAP_LIMITS, "int8", -1)
    with pytest.raises(MarinedetError, match=r"refused.*loses more than.*clear .* to .*fog"):
        marinedet.export(model=gddet.last, format="openvino", int8=True, data=scenes, output="out")
    assert {weather for weather, _ in seen} == {"clear", "fog", "rain", "lowlight"}
    assert all("train" in key for _, key in seen)
    assert not os.listdir()


def test_a_wrong_export_is_refused_and_the_good_one_stays(gddet, monkeypatch):
    good = marinedet.export(model=gddet.last, output="a.onnx").path.read_bytes()
    fold = onnx_graph.fold

    def with_channels_swapped(network):
        first = (folded := fold(network)).backbone.stem[0][0]
        first.weight.data = first.weight.flip(1)
        return folded

    monkeypatch.setattr(onnx_graph, "fold", with_channels_swapped)
    with pytest.raises(MarinedetError, match=r"refused.*differ from the source's by \d"):
        marinedet.export(model=gddet.last, output="a.onnx")
    assert (os.listdir(), Path("a.onnx").read_bytes()) == (["a.onnx"], good)


def without_the_best(scores):
    scores[scores > 0.5 * scores.max()] = 0


@pytest.mark.parametrize(
    "fault",
    [
        lambda images, scores: scores.fill(0) if images.shape[1] > images.shape[2] else None,
        lambda images, scores: scores[3:].fill(0),
        lambda images, scores: without_the_best(scores),
        lambda images, scores: scores[:, -5:].fill(0.99),
        lambda images, scores: scores[0, 0].fill(np.nan),
    ],
    ids=["upright pictures", "the last slot", "missed objects", "false objects", "not a number"],
)
def test_a_fault_in_a_few_outputs_is_enough_to_refuse(gddet, monkeypatch, fault):
    run = OnnxBackend.__call__

    def faulty(self, images):
        scores, boxes = run(self, images)
        fault(images, scores)
        return scores, boxes

    monkeypatch.setattr(OnnxBackend, "__call__", faulty)
    with pytest.raises(MarinedetError, match="refused"):
        marinedet.export(model=gddet.last, batch=4, output=".")


def test_activations_that_would_overflow_fp16_are_refused(gddet):
    card = read_card(gddet.last)
    network = load_network(gddet.last, card)
    network.backbone.stem[0].wide.norm.weight.data *= 30_000
    save_weights(Path("loud.safetensors"), network, card)
    with pytest.raises(MarinedetError, match="FP16 overflows"):
        marinedet.export(model="loud.safetensors", half=True)


def test_an_output_folder_keeps_what_else_it_holds_and_damage_is_noticed(gddet):
    Path("mine").mkdir()
    Path("mine/model.xml").write_text("mine")
    path = marinedet.export(model=gddet.last, format="openvino", output="mine").path
    assert (path, Path("mine/model.xml").read_text()) == (Path("mine/last_openvino_model"), "mine")
    (path / "notes.txt").write_text("keep")
    assert marinedet.export(model=gddet.last, format="openvino", half=True, output=path).path == path
    assert (path / "notes.txt").exists()
    (path / "model.bin").write_bytes((path / "model.bin").read_bytes()[:-4] + b"oops")
    with pytest.raises(MarinedetError, match="damaged"):
        Detector(path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("export int8=True", "INT8 needs data="),
        ("export half=True quantize=8", "different precisions"),
        ("export output=a.engine", "ends in .onnx"),
        ("predict model=cut.onnx", "not a whole ONNX file"),
        ("predict model=none.engine", "There is no model"),
    ],
)
def test_mistakes_are_named(gddet, cli, words, message):
    Path("cut.onnx").write_bytes(b"\x08\x08\x12")
    result = cli(*words.split(), **{} if "model=" in words else {"model": gddet.last})
    assert (result.exit_code, message in result.output) == (1, True)


def test_quantising_phones_nobody(gddet, known):
    Path("home").mkdir()
    code = f"""
import os, sys
sys.addaudithook(lambda event, details: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
import marinedet
from marinedet.backends.onnx_runtime import OnnxBackend
from marinedet.card import read_card
from marinedet.models.weights import load_network, save_weights
from marinedet.deploy import check
check.MAP_LIMITS["int8"] = 1
marinedet.export(model={str(gddet.last)!r}, int8=True, data={str(known)!r}, weather="clear", output=".")
"""
    run_python(code, HOME=str(Path("home").resolve()))
    assert not [path for path in Path("home").rglob("*") if path.is_file()]


def with_dependencies(names):
    found, waiting = {}, list(names)
    while waiting:
        if (package := metadata.distribution(waiting.pop())).name not in found:
            found[package.name] = package
            needs = map(Requirement, package.requires or [])
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return found.values()


def test_the_small_install_of_the_manual_runs_exports_without_torch(gddet, scenes):
    commands = re.search(
        r"--no-deps.*\npip install (.*)\npip install (\w+).*\npip install (\w+)",
        (ROOT / "docs/deployment.md").read_text(),
    )
    venv.create("boat", symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": Path("boat").resolve()}))
    (site / "marinedet").symlink_to(ROOT / "marinedet")
    for package in with_dependencies(" ".join(commands.groups()).split()):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"} - set(os.listdir(site)):
            (site / top).symlink_to(package.locate_file(top))

    def on_boat(*words):
        return subprocess.run(["boat/bin/python", "-m", "marinedet", *words], capture_output=True, text=True)

    paths = [marinedet.export(model=gddet.last, format=kind, output=f"to {kind}").path for kind in ("onnx", "openvino")]
    for words in (
        ["predict", f"model={paths[0]}", f"source={scenes}/images/val"],
        ["val", f"model={paths[1]}", f"data={scenes}"],
        ["bench", f"model={paths[0]},{paths[1]}", "frames=2", "camera=128,192"],
    ):
        assert (done := on_boat(*words)).returncode == 0, done.stderr
    assert "needs the package 'torch'" in on_boat("train").stderr


def test_bench_times_scores_and_says_what_it_skipped(gddet, known, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    monkeypatch.setitem(check.MAP_LIMITS, "int8", -1)
    monkeypatch.setitem(check.MAP_LIMITS, "fp16", 1)
    output = cli("bench", model=gddet.last, data=known, weather="fog", format="openvino,engine", frames=3).output
    saved = json.loads(Path("runs/bench/bench.json").read_text())
    assert [(row["format"], row["precision"]) for row in saved["rows"]] == [("openvino", "fp32"), ("openvino", "fp16")]
    timing = saved["rows"][0]["timing"]
    assert (timing["input"], list(saved["rows"][0]["scores"])) == ([128, 96], ["clear", "fog"])
    assert all(0 < stage["p50"] <= stage["p99"] for stage in timing["ms"].values())
    assert re.search(r"Skipped .* openvino int8: .*loses more", output)
    assert re.search(r"Skipped .*engine fp32, .*CUDA", output)
    assert saved["hardware"] in output
    assert Path("runs/bench/speed_accuracy.png").exists()


def test_bench_of_an_architecture_needs_no_weights(cli):
    assert re.search(r"gddet +128x96 +3\.04 M", cli("bench", model="gddet", imgsz=128, frames=2).output)

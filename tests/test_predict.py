import json
import os
import shutil
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from conftest import run_python
from PIL import Image

import marinedet
from marinedet import Detector, MarinedetError
from marinedet.boxes import pairwise_iou
from marinedet.card import read_card
from marinedet.data.load import load_dataset
from marinedet.files import cache_folder
from marinedet.inference.candidates import Candidates
from marinedet.media.images import read_image
from marinedet.models.weights import load_network, save_weights


@pytest.fixture(scope="module")
def detector(trained):
    return Detector(trained.last, device="cpu")


@pytest.fixture
def photo(scenes):
    return max(load_dataset(str(scenes)).split("train"), key=lambda record: len(record.labels))


def test_the_compiled_path_gives_the_torch_paths_detections_at_more_sizes_than_it_compiles(trained, photo):
    sizes = [(192, 128), (100, 300), (640, 200), (128, 128), (150, 200), (192, 128)]
    images = [cv2.resize(read_image(photo.path), size) for size in sizes]
    runs = (Detector(trained.last, backend=name, device="cpu", conf=0.02)(images) for name in ("openvino", "torch"))
    for compiled, eager in zip(*([result.boxes for result in run] for run in runs), strict=True):
        assert compiled.cls.tolist() == eager.cls.tolist() != []
        np.testing.assert_allclose(compiled.xyxy, eager.xyxy, atol=0.05)
        np.testing.assert_allclose(compiled.conf, eager.conf, atol=1e-4)


def test_many_pictures_run_side_by_side_in_order_but_the_first_runs_alone(trained, scenes, monkeypatch):
    from marinedet.backends.openvino_cpu import OpenVinoBackend

    infer, calls = OpenVinoBackend._infer, []

    def slow_at_first(self, *arguments):
        calls.append("in")
        time.sleep(0.2 * (len(calls) == 1))
        outputs = infer(self, *arguments)
        calls.append("out")
        return outputs

    monkeypatch.setattr(OpenVinoBackend, "_infer", slow_at_first)
    detector = Detector(trained.last, device="cpu")
    results = detector(scenes / "images")
    assert calls[:2] == ["in", "out"]
    for result in results:
        np.testing.assert_allclose(result.boxes.xyxy, detector(result.path)[0].boxes.xyxy, atol=0.01)


def test_paths_arrays_and_pil_images_give_the_same_objects(detector, photo):
    (by_path,) = detector(photo.path)
    assert pairwise_iou(by_path.boxes.xyxy, photo.boxes).max() > 0.6
    image = read_image(photo.path)
    others = detector(
        [image, Image.fromarray(image[..., ::-1]), cv2.cvtColor(image, cv2.COLOR_BGR2BGRA), str(photo.path)]
    )
    assert [result.summary() for result in others] == [by_path.summary()] * 4
    assert by_path.plot().shape == image.shape
    assert len(by_path.boxes[0]) == 1
    with pytest.raises(MarinedetError, match="uint8"):
        detector(image / 255)


def test_classes_filter_by_name_or_number(trained, scenes, detector):
    everything = [found for result in detector(scenes / "images/train") for found in result.summary()]
    for wanted in ("Vessel", [0]):
        kept = [
            found
            for result in Detector(trained.last, classes=wanted, device="cpu")(scenes / "images/train")
            for found in result.summary()
        ]
        assert kept == [found for found in everything if found["name"] == "vessel"] != []
    with pytest.raises(MarinedetError, match="Did you mean 'vessel'"):
        Detector(trained.last, classes="vesel")


def test_one_object_gets_one_box_and_one_label():
    boxes = np.float32([[0, 0, 10, 10], [0, 0, 10, 11], [20, 20, 30, 30], [5, 5, 5, 9]])
    candidates = Candidates(np.float32([[0.9, 0.6], [0.1, 0.8], [0.2, 0.3], [0.99, 0]]), boxes)
    found = candidates.detections(conf=0.25, iou=0.7, most=10)
    assert (found.cls.tolist(), found.xyxy.tolist()) == ([0, 1], boxes[[0, 2]].tolist())
    assert len(candidates.detections(0.25, iou=1, most=10)) == 3
    assert len(candidates.detections(0.25, 0.7, most=1)) == 1
    assert len(candidates.detections(1, 0.7, 10)) == 0
    assert candidates.ranking(0.15, 0.7, 10).conf.tolist() == pytest.approx([0.9, 0.8, 0.3, 0.2])


def test_a_folder_keeps_namesakes_apart_and_names_a_bad_file(trained, photo, cli):
    for name in ("a/boat.jpg", "b [1]/boat.jpg", "b [1]/._boat.jpg"):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photo.path, Path("in", name))
    Path("in/a/broken.jpg").write_text("not a picture")
    result = cli("predict", model=trained.last, source="in", save_json=True)
    assert result.exit_code == 1
    assert "broken.jpg" in result.output
    assert sorted(path.as_posix() for path in Path("runs").rglob("*.jpg")) == [
        "runs/predict/a/boat.jpg",
        "runs/predict/b [1]/boat.jpg",
    ]
    first, _ = map(json.loads, Path("runs/predict/predictions.jsonl").read_text().splitlines())
    assert first | {"detections": None, "timestamp": None} == {
        "source": str(Path("in/a/boat.jpg")),
        "frame": 0,
        "width": 192,
        "height": 128,
        "timestamp": None,
        "detections": None,
    }
    assert list(first["detections"][0]) == ["name", "class", "confidence", "box"]
    assert marinedet.predict(model=trained.last, source="in/*/boat.*", save=False).images == 2
    assert marinedet.predict(model=trained.last, source=".", conf=1, save_json=True).images == 2  # not its own output
    assert all(
        json.loads(line)["detections"] == []
        for line in Path("runs/predict-2/predictions.jsonl").read_text().splitlines()
    )


def test_saved_labels_make_a_dataset_of_the_originals_but_not_of_the_drawn_pictures(gddet, scenes):
    shutil.copytree(scenes / "images/train", "photos/day 1")
    result = marinedet.predict(model=gddet.last, source="photos", save_txt=True)
    with pytest.raises(MarinedetError, match="boxes drawn on them"):
        load_dataset(str(result.folder))
    shutil.copytree(result.folder / "labels", "photos/labels")
    dataset = load_dataset("photos")
    assert dataset.names == ("vessel", "buoy")
    assert Counter(dataset.names[label] for r in dataset.split("all") for label in r.labels) == result.counts != {}


def test_sources_are_never_overwritten(trained, photo):
    Path("in").mkdir()
    shutil.copy(photo.path, "in/boat.jpg")
    with pytest.raises(MarinedetError, match="overwrite"):
        marinedet.predict(model=trained.last, source="in", project=".", name="in", exist_ok=True)
    assert Path("in/boat.jpg").read_bytes() == photo.path.read_bytes()


def test_later_runs_import_no_torch_and_nothing_phones_home(trained, photo, detector):
    detector(photo.path)
    Path("home").mkdir()
    code = f"""
import os, sys
sys.addaudithook(lambda event, details: event.startswith(("socket.", "subprocess.", "os.fork")) and os._exit(9))
import marinedet
marinedet.predict(model={str(trained.last)!r}, source={str(photo.path)!r}, imgsz=160, device="cpu")
print("torch" in sys.modules)
"""
    assert run_python(code, HOME=str(Path("home").resolve())).split() == ["False"]
    assert not os.listdir("home")  # OpenVINO's telemetry keeps a client id there


def test_the_cache_follows_the_weights_and_survives_damage(trained, photo, detector, quick, monkeypatch):
    monkeypatch.setenv("MARINEDET_CACHE", "cache")
    expected = detector(photo.path)[0].summary()
    shutil.copy(marinedet.train(**quick | {"epochs": 1, "imgsz": 128}).last, "model.safetensors")
    assert Detector("model.safetensors", device="cpu")(photo.path)[0].summary() != expected
    shutil.copy(trained.last, "model.safetensors")
    assert Detector("model.safetensors", device="cpu")(photo.path)[0].summary() == expected
    for entry in (cache_folder() / "built").iterdir():
        content = entry.read_bytes()
        entry.write_bytes(content[:1_000_000] + bytes(100_000) + content[1_100_000:])
    assert Detector("model.safetensors", device="cpu")(photo.path)[0].summary() == expected


def test_the_cards_thresholds_hold_in_weights_and_exports_unless_others_are_given(gddet, scenes):
    card = replace(read_card(gddet.last), conf=0.02, iou=0.95)
    save_weights(Path("own.safetensors"), load_network(gddet.last, card), card)

    def count(model, **options):
        return sum(map(len, marinedet.Detector(model, **options)(scenes / "images/train")))

    plain, loose = count(gddet.last), count(gddet.last, conf=0.02, iou=0.95)
    assert plain < count(gddet.last, conf=0.02) < loose
    for model in ("own.safetensors", marinedet.export(model="own.safetensors").path):
        assert (count(model), count(model, conf=0.25, iou=0.7)) == (pytest.approx(loose, abs=2), plain)

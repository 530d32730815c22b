import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import marinedet
from marinedet import MarinedetError
from marinedet.data.records import ANY_CLASS, Record
from marinedet.evaluation.coco import coco_scores
from marinedet.evaluation.confusion import confusion_matrix, precision_and_recall
from marinedet.inference.results import Boxes
from marinedet.weather.mix import WEATHERS


@pytest.fixture
def score(trained, scenes):
    def run(data=scenes, **options):
        return marinedet.val(model=trained.last, data=data, **{"split": "train", "plots": False} | options).metrics

    return run


def record(boxes, labels, crowd):
    return Record(Path("x"), "x", 500, 500, np.float32(boxes), np.array(labels), np.array(crowd, bool))


def found(*rows):
    table = np.float32(rows)
    return Boxes(table[:, :4], table[:, 4], table[:, 5].astype(int))


def test_scores_and_confusion_of_a_case_worked_by_hand():
    truth = record(
        [[0, 0, 100, 100], [200, 0, 220, 20], [0, 200, 100, 300], [300, 300, 500, 500]],
        [0, 0, 1, ANY_CLASS],
        [0, 0, 0, 1],
    )
    boxes = found(
        [310, 310, 330, 330, 0.95, 0], [0, 0, 100, 82, 0.9, 0], [0, 200, 100, 300, 0.8, 0], [150, 150, 160, 160, 0.7, 1]
    )
    scores = coco_scores([truth], [boxes], classes=3)
    half = 51 / 101  # one of two objects, at full precision
    assert scores.by_threshold(0) == pytest.approx({"mAP": 0.7 * half, "mAP50": half, "mAP75": half, "mAP90": 0})
    assert scores.by_threshold()["mAP50"] == pytest.approx(half / 2)
    assert scores.by_threshold(2)["mAP"] is None
    assert scores.by_size() == pytest.approx({"mAP_small": 0, "mAP_medium": None, "mAP_large": 0.35})
    matrix = confusion_matrix([truth], [boxes], classes=2)
    assert matrix.tolist() == [[1, 0, 1], [1, 0, 0], [0, 1, 0]]
    assert precision_and_recall(matrix) == pytest.approx({"precision": 1 / 3, "recall": 1 / 3})
    assert coco_scores([truth], [Boxes.none()], classes=2).by_threshold()["mAP"] == 0


def test_the_best_threshold_keeps_the_true_boxes_and_no_false_one():
    places = [[100 * n, 0, 100 * n + 50, 50] for n in range(5)]
    truth = record(places[:2], [0, 0], [0, 0])
    boxes = found(*([*place, conf, 0] for place, conf in zip(places, (0.9, 0.6, 0.5, 0.4, 0.3), strict=True)))
    scores = coco_scores([truth], [boxes], classes=2)
    assert (scores.best_conf(0), scores.best_conf(1)) == (pytest.approx(0.6), None)


def test_all_weathers_make_one_table_and_their_files(trained, scenes, cli):
    output = cli("val", model=trained.last, data=scenes, weather="all", split="train").output
    metrics = json.loads(Path("runs/val/metrics.json").read_text())
    assert list(metrics) == ["clear", *WEATHERS]
    assert metrics["fog"]["kept"] == pytest.approx(metrics["fog"]["mAP"] / metrics["clear"]["mAP"])
    assert metrics["fog"]["kept"] < 1
    assert metrics["clear"]["images"] == 8
    assert all(word in output for word in (*WEATHERS, "synthetic", "M parameters", "GFLOPs", "conf 0.25"))
    assert all(Path("runs/val", name).exists() for name in ("pr_curves.png", "confusion_fog.png", "samples.jpg"))


def test_val_agrees_with_training_and_across_backends(trained, score):
    for backend in ("openvino", "torch"):
        assert score(split="val", backend=backend)["clear"]["mAP"] == pytest.approx(
            trained.history[-1]["mAP"], abs=1e-3
        )


def test_saved_results_score_the_same_in_plain_pycocotools(scenes, score):
    marinedet.survey(data=scenes, output="coco", format="coco")
    path = Path("coco/annotations/instances_train.json")
    content = json.loads(path.read_text())
    for entry, key in [
        *((c, "id") for c in content["categories"]),
        *((a, "category_id") for a in content["annotations"]),
    ]:
        entry[key] = {1: 40, 2: 7}[entry[key]]
    path.write_text(json.dumps(content))
    shutil.rmtree("coco/images/val")
    path = path.rename("coco/images/train/labels.json")
    ours = score(path, split="all", save_json=True)["clear"]
    truth = COCO(str(path))
    scorer = COCOeval(truth, truth.loadRes("runs/val/predictions.json"), "bbox")
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    assert [ours["mAP"], ours["mAP50"], ours["mAP75"]] == pytest.approx(scorer.stats[:3], abs=1e-3)
    assert ours["mAP"] == pytest.approx(score()["clear"]["mAP"], abs=1e-3)


def test_classes_are_matched_by_name(scenes, score, caplog):
    def described(text):
        Path("set.yaml").write_text(f"data: {scenes}\n{text}")
        return "set.yaml"

    plain = score()["clear"]
    assert score(described("rename: {vessel: VESSEL}\nnames: [buoy, kayak, VESSEL]"))["clear"]["mAP"] == pytest.approx(
        plain["mAP"]
    )
    assert "kayak" in caplog.text
    assert score(described("rename: {buoy: marker}"))["clear"]["mAP"] == pytest.approx(
        plain["classes"]["vessel"]["mAP"]
    )
    with pytest.raises(MarinedetError, match=r"share no name.*single_cls"):
        score(described('rename: {"*": thing}'))
    together = score("set.yaml", single_cls=True)["clear"]
    assert (together["instances"], together["mAP50"] > 0.5) == (plain["instances"], True)


@pytest.mark.parametrize("kept", [0, 1500])
def test_a_damaged_image_counts_as_missed(scenes, score, caplog, kept):
    shutil.copytree(scenes, "damaged")
    label = max(Path("damaged/labels/train").iterdir(), key=lambda path: path.stat().st_size)
    image = Path("damaged/images/train", label.stem + ".jpg")
    image.write_bytes(image.read_bytes()[:kept])
    clean, damaged = score()["clear"], score("damaged")["clear"]
    assert (damaged["images"], damaged["instances"], damaged["unreadable"]) == (8, clean["instances"], 1)
    assert damaged["mAP50"] < clean["mAP50"]
    assert image.name in caplog.text


def test_a_weathered_copy_holds_the_very_pictures_that_val_scores(scenes, score):
    marinedet.survey(data=scenes, output="rainy", weather="rain")
    assert score("rainy")["clear"]["mAP"] == pytest.approx(score(weather="rain")["rain"]["mAP"], abs=1e-6)

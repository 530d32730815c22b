"""Released files must open in every later release. A failure here calls for a migration, not a new pin."""

import hashlib
import json
from pathlib import Path

import pytest

from marinedet.backends.form import Form
from marinedet.card import ModelCard
from marinedet.models.weights import save_tensors
from marinedet.models.zoo import build
from marinedet.training.state import STATE_FILE, read_state

CARD = (
    '{"format_version": 1, "architecture": "%s", "names": ["a", "b"], "imgsz": [384, 640], "resize": "fit", '
    '"settings": {"activation": "silu", "queries": 50}, "provenance": {}}'
)
CARD_2 = (
    '{"format_version": 2, "architecture": "gddet", "names": ["a", "b"], "imgsz": 416, "resize": "fit", '
    '"settings": {"without": []}, "provenance": {}, "tile": 416}'
)
STATE = {
    "format_version": 1, "data": "x", "step": 7, "updates": 7, "elapsed": 1.5, "setup_seconds": 0.5, "skipped": 0,
    "best": 0.1,
    "best_epoch": 1, "closing_seconds": 0.2, "closed_at": 1.0, "finished": False, "loss_sums": {"mal": 1.0},
    "loss_count": 1, "scaler": {}, "history": [{"epoch": 1}],
}  # fmt: skip


def layout_of(card):
    layout = sorted((key, list(tensor.shape)) for key, tensor in build(card).state_dict().items())
    return hashlib.sha256(json.dumps(layout).encode()).hexdigest()[:16]


@pytest.mark.parametrize(("architecture", "pinned"), [("dfine-n", "628cc6f70b612be4"), ("dfine-s", "5166ac39475fefe4")])
def test_tensor_names_and_shapes(architecture, pinned):
    card = ModelCard.from_json(CARD % architecture, Path("old"))
    assert (card.imgsz, card.tile, layout_of(card)) == ((384, 640), None, pinned)


def test_version_2_with_gddet_and_a_tile():
    card = ModelCard.from_json(CARD_2, Path("old"))
    assert (card.tile, card.conf, card.iou, layout_of(card)) == (416, 0.25, 0.7, "283212203a371dcd")


def test_version_3_with_thresholds():
    text = CARD_2.replace('"format_version": 2', '"format_version": 3, "conf": 0.4, "iou": 0.5')
    card = ModelCard.from_json(text, Path("old"))
    assert (card.conf, card.iou) == (0.4, 0.5)


def test_an_exports_form():
    saved = '{"export": {"format": "onnx", "precision": "int8", "size": [384, 640], "batch": 2, "dynamic": false}}'
    card = ModelCard.from_json(CARD_2.replace('"provenance": {}', f'"provenance": {saved}'), Path("old"))
    assert Form.of(card).shape == (2, 3, 384, 640)


def test_resume_state():
    save_tensors(Path(STATE_FILE), {}, {"marinedet_state": json.dumps(STATE)})
    assert vars(read_state(Path())).items() >= {key: STATE[key] for key in STATE if key != "format_version"}.items()

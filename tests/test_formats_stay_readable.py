"""Files of format version 1 must open in every later release. A failure here calls for a migration, not a new pin."""

import hashlib
import json
from pathlib import Path

import pytest

from marinedet.card import ModelCard
from marinedet.models.weights import save_tensors
from marinedet.models.zoo import build
from marinedet.training.state import STATE_FILE, read_state

CARD = (
    '{"format_version": 1, "architecture": "%s", "names": ["a", "b"], "imgsz": [384, 640], "resize": "fit", '
    '"settings": {"activation": "silu", "queries": 50}, "provenance": {}}'
)
STATE = {
    "format_version": 1, "data": "x", "step": 7, "updates": 7, "elapsed": 1.5, "setup_seconds": 0.5, "skipped": 0,
    "best": 0.1,
    "best_epoch": 1, "closing_seconds": 0.2, "closed_at": 1.0, "finished": False, "loss_sums": {"mal": 1.0},
    "loss_count": 1, "scaler": {}, "history": [{"epoch": 1}],
}  # fmt: skip


@pytest.mark.parametrize(("architecture", "pinned"), [("dfine-n", "628cc6f70b612be4"), ("dfine-s", "5166ac39475fefe4")])
def test_tensor_names_and_shapes(architecture, pinned):
    card = ModelCard.from_json(CARD % architecture, Path("old"))
    assert card.imgsz == (384, 640)
    layout = sorted((key, list(tensor.shape)) for key, tensor in build(card).state_dict().items())
    assert hashlib.sha256(json.dumps(layout).encode()).hexdigest()[:16] == pinned


def test_resume_state():
    save_tensors(Path(STATE_FILE), {}, {"marinedet_state": json.dumps(STATE)})
    assert vars(read_state(Path())).items() >= {key: STATE[key] for key in STATE if key != "format_version"}.items()

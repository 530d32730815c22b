"""The resume state: one safetensors file, so that it is replaced whole or not at all."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors.torch import load
from torch import Tensor

from marinedet.card import read_metadata
from marinedet.errors import MarinedetError
from marinedet.models.weights import save_tensors

STATE_VERSION = 1
STATE_FILE = "resume.safetensors"
METADATA_KEY = "marinedet_state"

Tensors = dict[str, dict[str, Tensor]]  # by owner, then by name


@dataclass
class State:
    """All but the tensors. Random draws need no state: they are seeded by the step."""

    data: str  # a fingerprint of what is being trained on
    step: int = 0
    updates: int = 0
    elapsed: float = 0.0
    setup_seconds: float = 0.0  # the part of elapsed before the first step
    skipped: int = 0  # updates left out because they were not finite
    best: float = -1.0
    best_epoch: int = 0
    closing_seconds: float = 0.0  # what the last validation and save took
    closed_at: float = 0.0  # and when they ended
    finished: bool = False
    loss_sums: dict[str, float] = field(default_factory=dict)  # over the current epoch
    loss_count: int = 0
    scaler: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)


def save_state(folder: Path, state: State, tensors: Tensors) -> None:
    flat = {f"{owner}:{name}": tensor for owner, named in tensors.items() for name, tensor in named.items()}
    save_tensors(
        folder / STATE_FILE, flat, {METADATA_KEY: json.dumps({"format_version": STATE_VERSION, **asdict(state)})}
    )


def read_state(folder: Path) -> State | None:
    path = folder / STATE_FILE
    if not path.exists():
        return None
    fields = json.loads(read_metadata(path).get(METADATA_KEY, "{}"))
    if fields.pop("format_version", None) != STATE_VERSION:
        raise MarinedetError(f"{path} is not a resume state of format version {STATE_VERSION}. Upgrade marinedet.")
    return State(**fields)


def split_tensors(content: bytes) -> Tensors:
    """The tensors in the bytes of a state file."""
    tensors: Tensors = {}
    for key, tensor in load(content).items():
        owner, name = key.split(":", 1)
        tensors.setdefault(owner, {})[name] = tensor
    return tensors

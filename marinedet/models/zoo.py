"""The architectures. This file does not import torch, so a name can be looked up without it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from marinedet.card import ModelCard
from marinedet.errors import MarinedetError

if TYPE_CHECKING:
    from marinedet.models.network import Network


# Decoders, box arithmetic and most of attention stay float32: they lose the most accuracy, and save the least time.
CONVOLUTIONS = r"/(backbone|encoder)/(?!.*context/)"


@dataclass(frozen=True)
class Published:
    """An architecture's COCO weights."""

    hub_id: str
    official_url: str  # the same weights, as their authors released them


@dataclass(frozen=True)
class Architecture:
    factory: str  # "module:name" of a callable that takes the class count and the card's settings
    settings: Mapping[str, Any]  # the options that shape the network, with their defaults; the card keeps them
    from_scratch: Mapping[str, Any]  # training options
    fine_tuning: Mapping[str, Any]
    published: Published | None = None
    reducible: str = CONVOLUTIONS  # matches the names of the ONNX nodes that may run in FP16 or INT8


_RELEASES = "https://github.com/Peterande/storage/releases/download/dfinev1.0"
_MUON = {"optimizer": "muon", "lr0": 3e-3, "backbone_lr": 1.0, "weight_decay": 0.05}
MUON_TUNING = _MUON | {"lr0": 1e-3}  # also for any weights that Muon trained, which learn slowly under AdamW
_DFINE_SETTINGS = {"activation": "silu", "queries": 300}
_DFINE_TUNING = {"optimizer": "adamw", "lr0": 2.5e-4, "backbone_lr": 0.5, "weight_decay": 1.25e-4}

ARCHITECTURES = {
    "dfine-n": Architecture(
        "marinedet.models.dfine.model:nano",
        _DFINE_SETTINGS,
        _MUON,
        _DFINE_TUNING,
        Published("ustc-community/dfine-nano-coco", f"{_RELEASES}/dfine_n_coco.pth"),
    ),
    "dfine-s": Architecture(
        "marinedet.models.dfine.model:small",
        _DFINE_SETTINGS,
        _MUON,
        _DFINE_TUNING,
        Published("ustc-community/dfine-small-coco", f"{_RELEASES}/dfine_s_coco.pth"),
    ),
    "gddet": Architecture(
        "marinedet.models.gddet.model:GDDet",
        {"without": ()},
        _MUON | {"lr0": 2e-3},
        MUON_TUNING,
        reducible=rf"{CONVOLUTIONS}|.*context/(feed|attention)/[^/]+/MatMul|/head/levels\.\d/(branches|shared)",
    ),
}


def architecture_of(card: ModelCard) -> Architecture:
    if card.architecture not in ARCHITECTURES:
        raise MarinedetError(f"This marinedet does not know the architecture '{card.architecture}'. Upgrade it.")
    return ARCHITECTURES[card.architecture]


def check_settings(architectures: Sequence[str], given: Mapping[str, Any]) -> None:
    """Refuse options that belong to another architecture, as they would do nothing."""
    for key, value in given.items():
        setting = "queries" if key == "denoising" else key
        owners = [name for name, entry in ARCHITECTURES.items() if setting in entry.settings]
        if value and owners and not set(owners) & set(architectures):
            raise MarinedetError(
                f"{key}= is for {' and '.join(owners)}, and this model is {architectures[0]}. Leave it out."
            )


def build(card: ModelCard) -> "Network":
    """The card's network, with fresh weights."""
    return resolve_name(architecture_of(card).factory)(len(card.names), **card.settings)


def query_settings(most_objects: int, queries: int | None, denoising: int | None) -> tuple[int, int]:
    """Query and denoising counts, where not given, for data with up to `most_objects` in an image.

    Sparse scenes need far fewer than COCO's 300 and 100, and every query costs time in training and on board.
    """
    queries = queries or min(900, max(50 * -(-3 * most_objects // 50), 50), max(300, 3 * most_objects // 2))
    return queries, min(100, queries // 5 if queries < 300 else 100) if denoising is None else denoising

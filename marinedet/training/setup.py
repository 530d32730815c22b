"""Settling what a run starts from: its images, its model, and the options that depend on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from marinedet import __version__
from marinedet.card import ModelCard, read_card
from marinedet.data.records import Dataset, Record
from marinedet.errors import MarinedetError
from marinedet.files import fingerprint
from marinedet.media.resize import Placement
from marinedet.models.network import Network
from marinedet.models.store import local_weights
from marinedet.models.weights import load_network, transfer
from marinedet.models.zoo import ARCHITECTURES, build, query_settings
from marinedet.names import listed, shared_classes
from marinedet.options.training import LoopOptions
from marinedet.progress import log
from marinedet.training.team import Team

AnyOptions = TypeVar("AnyOptions", bound=LoopOptions)
TINY_PIXELS = 8


def training_records(dataset: Dataset, options: LoopOptions) -> list[Record]:
    records = [record for record in dataset.split("train") if record.readable]
    chosen = np.random.default_rng(options.seed).permutation(len(records))[
        : max(1, round(len(records) * options.fraction))
    ]
    records = [records[index] for index in sorted(chosen)]
    if not any(len(record.objects()[1]) for record in records):
        raise MarinedetError(f"The {len(records)} training images of {dataset.name} have no labelled objects.")
    return records


def data_fingerprint(dataset: Dataset, records: Sequence[Record]) -> str:
    return fingerprint(
        *dataset.names, *(record.key.encode(errors="replace") + record.labels.tobytes() for record in records)
    )


def warn_of_tiny_objects(records: Sequence[Record], options: LoopOptions) -> None:
    sides = []
    for record in records:
        boxes, _ = record.objects()
        scale = Placement.of(record.width, record.height, options.imgsz, "fit").resized[0] / record.width
        sides.append((boxes[:, 2:] - boxes[:, :2]).max(axis=1) * scale)
    if (share := (np.concatenate(sides) < TINY_PIXELS).mean()) > 0.2:
        log.warning("%.0f%% of the objects are under %d px at this size. Raise imgsz.", 100 * share, TINY_PIXELS)


def reference(model: str) -> str:
    """`model=` as it still works from another folder."""
    path = Path(model).expanduser()
    return str(path.resolve()) if model not in ARCHITECTURES and path.exists() else model


@dataclass(frozen=True)
class Origin:
    """What a model starts from."""

    architecture: str
    name: str | None = None  # of the weights, if any
    weights: Path | None = None
    card: ModelCard | None = None

    @classmethod
    def of(cls, model: str, options: LoopOptions) -> "Origin":
        if model in ARCHITECTURES and not options.pretrained:
            return cls(model)
        name = f"{model}-coco" if model in ARCHITECTURES else model
        if not options.pretrained:
            raise MarinedetError(f"pretrained=False needs an architecture ({', '.join(ARCHITECTURES)}), not {model}.")
        weights = local_weights(name, options.activation)
        card = read_card(weights)
        return cls(card.architecture, Path(name).name, weights, card)

    def settle(self, options: AnyOptions, given: dict[str, Any], records: Sequence[Record], team: Team) -> AnyOptions:
        """The options, with those that the user left open taken from the recipe, the weights and the data."""
        architecture = ARCHITECTURES[self.architecture]
        defaults = dict(architecture.fine_tuning if self.card else architecture.from_scratch)
        defaults["batch"] = team.size * -(-(8 if len(records) < 2000 else 16) // team.size)
        if self.card:
            defaults["imgsz"] = self.card.imgsz
        options = replace(options, **{key: value for key, value in defaults.items() if key not in given})
        if options.batch % team.size:
            raise MarinedetError(f"batch={options.batch} cannot be shared equally by {team.size} devices.")
        most = max(len(record.labels) for record in records)
        queries, denoising = query_settings(most, options.queries, options.denoising)
        return replace(options, queries=queries, denoising=denoising)

    def start(self, dataset: Dataset, options: LoopOptions) -> tuple[Network, ModelCard]:
        """The network to train, and the card that its weights will carry."""
        torch.manual_seed(options.seed)
        settings = (self.card.settings if self.card else {"activation": "silu"}) | {"queries": options.queries}
        provenance: dict[str, Any] = {"marinedet": __version__, "data": dataset.title, "started_from": self.name}
        provenance |= {"single_cls": True} if options.single_cls else {}
        card = ModelCard(self.architecture, dataset.names, options.imgsz, "fit", settings, provenance)
        if self.weights is None or self.card is None:
            return build(card), card
        if card.names != self.card.names:
            kept = [card.names[index] for index in shared_classes(card.names, self.card.names)]
            log.info("Classes that keep their weights from %s: %s.", self.name, listed(kept) or "none")
        return transfer(load_network(self.weights, self.card), self.card, card), card

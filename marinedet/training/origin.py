"""What a model starts from, and the options that follow from that."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import torch

from marinedet import __version__
from marinedet.card import ModelCard, read_card
from marinedet.errors import MarinedetError
from marinedet.models.network import Network
from marinedet.models.store import CHECKPOINT_SUFFIXES, local_weights
from marinedet.models.weights import load_network, transfer
from marinedet.models.zoo import ARCHITECTURES, MUON_TUNING, architecture_of, build, check_settings, query_settings
from marinedet.names import listed, shared_classes
from marinedet.options.training import LoopOptions
from marinedet.progress import log
from marinedet.training.data import TrainingData
from marinedet.training.team import Team

AnyOptions = TypeVar("AnyOptions", bound=LoopOptions)
RECIPE_KEYS = ("optimizer", "lr0", "backbone_lr", "weight_decay")
SGD_DEFAULTS = {"lr0": 0.01, "weight_decay": 5e-4, "clip": 10.0}  # its steps scale with the gradient; Adam's do not


def reference(model: str) -> str:
    """`model=` as it still works from another folder."""
    path = Path(model).expanduser()
    return str(path.resolve()) if model not in ARCHITECTURES and path.exists() else model


@dataclass(frozen=True)
class Origin:
    architecture: str
    name: str | None = None  # of the weights, if any
    weights: Path | None = None
    card: ModelCard | None = None

    @classmethod
    def of(cls, model: str, options: LoopOptions) -> "Origin":
        if model in ARCHITECTURES and not (options.pretrained and ARCHITECTURES[model].published):
            return cls(model)
        name = f"{model}-coco" if model in ARCHITECTURES else model
        weights = local_weights(name, options.activation if name.endswith(CHECKPOINT_SUFFIXES) else None)
        card = read_card(weights)
        in_run = weights.parent.name == "weights" and weights.stem in ("best", "last")  # a name that says nothing
        label = f"{weights.resolve().parents[1].name}/weights/{weights.name}" if in_run else Path(name).name
        return cls(card.architecture, label, weights, card)

    def trained_with(self, key: str) -> dict[str, Any]:
        """The weights' own `recipe` or `weather`, if their card has it."""
        return self.card.provenance.get(key, {}) if self.card else {}

    def recipe(self) -> dict[str, Any]:
        if self.card is None:
            return dict(ARCHITECTURES[self.architecture].from_scratch)
        by_muon = self.trained_with("recipe").get("optimizer") == "muon"
        return dict(MUON_TUNING if by_muon else architecture_of(self.card).fine_tuning)

    def settle(
        self, options: AnyOptions, given: dict[str, Any], data: TrainingData, team: Team, *others: "Origin"
    ) -> AnyOptions:
        """The options, with those that the user left open taken from the recipe, the weights and the data.

        `others` are models that take part in the same run.
        """
        architectures = [origin.architecture for origin in (self, *others)]
        check_settings(architectures, given)
        defaults = self.recipe()
        if given.get("optimizer", defaults["optimizer"]) != defaults["optimizer"]:
            del defaults["lr0"], defaults["weight_decay"]  # they suit the other optimiser; DEIM's are the fallback
            defaults |= SGD_DEFAULTS if given["optimizer"] == "sgd" else {}
        defaults["batch"] = team.size * -(-(8 if len(data.train) < 500 else 16) // team.size)
        if self.card:
            defaults |= {"imgsz": self.card.imgsz, "tile": self.card.tile}
        if given.get("tile"):
            defaults["imgsz"] = given["tile"]
        options = replace(options, **{key: value for key, value in defaults.items() if key not in given})
        if options.batch % team.size:
            raise MarinedetError(f"batch={options.batch} cannot be shared equally by {team.size} devices.")
        if not any("queries" in ARCHITECTURES[name].settings for name in architectures):
            return options
        most = max(len(record.labels) for record in data.train)
        queries, denoising = query_settings(most, options.queries, options.denoising)
        return replace(options, queries=queries, denoising=denoising)

    def _settings(self, options: LoopOptions) -> dict[str, Any]:
        own = ARCHITECTURES[self.architecture].settings
        chosen = {key: value for key in own if (value := getattr(options, key))}
        if self.card is None:
            return {**own, **chosen}
        if set(chosen.get("without", ())) - set(self.card.settings.get("without", ())):
            raise MarinedetError(f"without= cannot take parts out of {self.name}, which was trained with them.")
        return self.card.settings | {key: value for key, value in chosen.items() if key == "queries"}

    def start(self, data: TrainingData, options: LoopOptions) -> tuple[Network, ModelCard]:
        """The network to train, and the card that its weights will carry."""
        torch.manual_seed(options.seed)
        provenance = {
            "marinedet": __version__,
            "data": data.dataset.title,
            "single_cls": options.single_cls,
            "started_from": self.name,
            "recipe": {key: getattr(options, key) for key in RECIPE_KEYS},
        }
        settings = self._settings(options)
        card = ModelCard(
            self.architecture, data.dataset.names, options.imgsz, "fit", settings, provenance, options.tile or None
        )
        log.info("%s starts from %s.", self.architecture, self.name or "scratch")
        if self.weights is None or self.card is None:
            return build(card), card
        if card.names != self.card.names:
            kept = [card.names[index] for index in shared_classes(card.names, self.card.names)]
            log.info("Classes that keep their weights from %s: %s.", self.name, listed(kept) or "none")
        return transfer(load_network(self.weights, self.card), self.card, card), card

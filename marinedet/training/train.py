"""The train verb."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from safetensors.torch import load

from marinedet.card import ModelCard
from marinedet.data.load import dataset_reference
from marinedet.errors import MarinedetError
from marinedet.models.network import Network
from marinedet.models.weights import filled
from marinedet.models.zoo import ARCHITECTURES
from marinedet.names import listed
from marinedet.options.training import TrainOptions
from marinedet.progress import log
from marinedet.training.data import TrainingData
from marinedet.training.launch import launch
from marinedet.training.loader import Loader
from marinedet.training.loop import Stage, fit
from marinedet.training.objective import Supervised
from marinedet.training.origin import Origin, reference
from marinedet.training.runs import resumable, start_run
from marinedet.training.state import State
from marinedet.training.team import Team
from marinedet.training.validation import Validator
from marinedet.weather.mix import WeatherMix


@dataclass(frozen=True)
class TrainResult:
    folder: Path
    data: str
    history: list[dict[str, float]]  # the rows of results.csv

    @classmethod
    def of(cls, stage: Stage, state: State) -> "TrainResult":
        return cls(stage.folder, stage.card.provenance["data"], state.history)

    @property
    def best(self) -> Path:
        return self.folder / "weights/best.safetensors"

    @property
    def last(self) -> Path:
        return self.folder / "weights/last.safetensors"

    def best_network(self, card: ModelCard, team: Team) -> Network:
        """In every process, though only the leader may have the file."""
        return filled(card, load(team.from_leader(self.best.read_bytes)), self.best)

    @property
    def metrics(self) -> dict[str, float]:
        """The row of the best weights."""
        return max(reversed(self.history), key=lambda row: row.get("fitness", -1))


def _train(given: dict[str, Any], folder: Path | None, team: Team) -> TrainResult:
    began, options = time.monotonic(), TrainOptions(**given)
    if not options.pretrained and options.model not in ARCHITECTURES:
        raise MarinedetError(
            f"pretrained=False needs an architecture ({', '.join(ARCHITECTURES)}), not {options.model}."
        )
    data = TrainingData.load(options.data, options)
    origin = Origin.of(options.model, options)
    options = origin.settle(options, given, data, team)
    if "weather" not in given and (weather := origin.trained_with("weather")):  # or it would unlearn them
        options = replace(options, weather=weather)
        log.info("It trains in %s, as its weights did. weather=False turns that off.", listed(list(weather)))
    options = replace(options, model=reference(options.model), data=dataset_reference(options.data))
    network, card = origin.start(data, options)
    data.warn_of_misfits(options)

    folder = folder or team.from_leader(lambda: start_run("train", options))
    mix = WeatherMix(options.weather, options.clear_share) if options.weather else None
    objective, loader = Supervised(network, options, origin.card is not None), Loader(data.train, options, team, mix)
    validator = Validator.under(list(options.weather), data.val)
    title, card = f"Training {card.architecture}", card.noting(weather=options.weather)
    stage = Stage(title, folder, objective, card, loader, validator, options, data.fingerprint())
    with resumable("train", folder):
        return TrainResult.of(stage, fit(stage, team, began))


def train(**options: Any) -> TrainResult:
    """Train a detector. Takes the options of `marinedet train`."""
    return launch("train", TrainOptions, _train, options)

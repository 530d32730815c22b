"""The train verb."""

import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from marinedet.data.load import dataset_reference, load_dataset
from marinedet.options.declare import given_options
from marinedet.options.training import TrainOptions
from marinedet.progress import log
from marinedet.training.loader import Loader
from marinedet.training.loop import Stage, fit
from marinedet.training.objective import Supervised
from marinedet.training.runs import resumable, run_to_resume, start_run
from marinedet.training.setup import Origin, data_fingerprint, reference, training_records, warn_of_tiny_objects
from marinedet.training.state import State
from marinedet.training.team import Team, run_as_team, under_torchrun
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

    @property
    def metrics(self) -> dict[str, float]:
        """The row of the best weights."""
        return max(reversed(self.history), key=lambda row: row.get("fitness", -1))


def _train(given: dict[str, Any], team: Team) -> TrainResult:
    began, folder = time.monotonic(), None
    if given.get("resume"):
        folder, given = team.from_leader(lambda: run_to_resume("train", TrainOptions, given))
    options = TrainOptions(**given)
    dataset = load_dataset(options.data)
    dataset = dataset.as_one_class() if options.single_cls else dataset
    records, validator = training_records(dataset, options), Validator(dataset.split("val"), list(options.weather))
    origin = Origin.of(options.model, options)
    options = origin.settle(options, given, records, team)
    options = replace(options, model=reference(options.model), data=dataset_reference(options.data))
    network, card = origin.start(dataset, options)
    warn_of_tiny_objects(records, options)

    loader = Loader(
        records, options, team, WeatherMix(options.weather, options.clear_share) if options.weather else None
    )
    folder = folder or team.from_leader(lambda: start_run("train", options))
    log.info(
        "Training %s from %s on %s: %d images at %dx%d, batch %d, on %s. Saving to %s.",
        card.architecture, origin.name or "scratch", dataset.title, len(records), *loader.canvas, options.batch,
        team.device if team.size == 1 else f"{team.size} processes", folder,
    )  # fmt: skip
    objective = Supervised(network, options.denoising or 0)
    stage = Stage("Training", folder, objective, card, loader, validator, options, data_fingerprint(dataset, records))
    with resumable("train", folder):
        return TrainResult.of(stage, fit(stage, team, time.monotonic() - began))


def train(**options: Any) -> TrainResult:
    """Train a detector. Takes the options of `marinedet train`."""
    given = given_options(TrainOptions, options)
    devices = given.get("device")
    if given.get("resume") and devices is None and not under_torchrun():
        devices = run_to_resume("train", TrainOptions, given)[1].get("device")
    return run_as_team(partial(_train, given), devices)

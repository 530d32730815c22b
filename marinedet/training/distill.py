"""The distill verb: W-MTD's stages, each one run of the training loop."""

import json
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from marinedet.card import ModelCard
from marinedet.data.load import dataset_reference
from marinedet.errors import MarinedetError
from marinedet.evaluation.comparison import Standing, standing
from marinedet.files import fingerprint, write_atomically
from marinedet.models.network import Network
from marinedet.models.weights import load_network
from marinedet.models.zoo import ARCHITECTURES
from marinedet.names import listed, shared_classes
from marinedet.options.training import DistillOptions
from marinedet.training.data import TrainingData
from marinedet.training.distillation import Distillation, Teacher
from marinedet.training.launch import launch
from marinedet.training.loader import Loader
from marinedet.training.loop import Stage, fit
from marinedet.training.objective import Supervised
from marinedet.training.origin import Origin, reference
from marinedet.training.runs import resumable, start_run
from marinedet.training.team import Team
from marinedet.training.train import TrainResult
from marinedet.training.validation import Validator
from marinedet.weather.mix import WeatherMix

TIME_SHARES = {"teacher": 2, "clear": 1, "weather": 2}


@dataclass(frozen=True)
class DistillResult(TrainResult):
    comparison: dict[str, Standing]  # of the teacher and the student, as in comparison.json


@dataclass(frozen=True)
class Model:
    network: Network
    card: ModelCard
    weights: Path | None = None  # once it is trained


def _check_teacher(teacher: Model, student: Model, options: DistillOptions) -> None:
    if teacher.network.width < student.network.width:
        raise MarinedetError(
            f"The student ({student.card.architecture}) is wider than the teacher ({teacher.card.architecture}), "
            "so some of its channels would have none to learn from. Swap them, or use a larger teacher."
        )
    known = shared_classes(student.card.names, teacher.card.names)
    if missing := [name for index, name in enumerate(student.card.names) if index not in known]:
        raise MarinedetError(
            f"The teacher {options.teacher} knows {listed(teacher.card.names)}, but not the dataset's "
            f"{listed(missing)}. Train it on this data first, or give an architecture, as in teacher=dfine-s."
        )


class _Run:
    """Stages before the last have a folder each, inside the run's own."""

    def __init__(self, options: DistillOptions, data: TrainingData, folder: Path, team: Team, began: float) -> None:
        self.options, self.data, self.folder, self.team, self._began = options, data, folder, team, began
        self.stages = ["teacher"] * (options.teacher in ARCHITECTURES)
        self.stages += ["clear", "weather"] if options.stage == "both" else [options.stage]

    def _recipe_of(self, model: str) -> dict[str, Any] | None:
        return Origin.of(model, self.options).recipe() if model in ARCHITECTURES else None

    def _options_of(self, name: str) -> DistillOptions:
        options = self.options
        if name == "teacher" and (recipe := self._recipe_of(options.teacher)) != self._recipe_of(options.student):
            options = replace(
                options, **recipe or {}, clip=DistillOptions().clip if options.optimizer == "sgd" else options.clip
            )  # the options' own follow the student
        hours = options.time and options.time * TIME_SHARES[name] / sum(TIME_SHARES[stage] for stage in self.stages)
        epochs = {"teacher": options.teacher_epochs, "weather": options.weather_epochs}.get(name) or options.epochs
        return replace(options, time=hours, epochs=epochs, lr0=options.lr0 / 2 if name == "weather" else options.lr0)

    def stage(self, name: str, model: Model, teacher: Model | None) -> tuple[Model, TrainResult]:
        """Train `model`, and return it with its best weights."""
        options, team, inputs = self._options_of(name), self.team, self.data.fingerprint()
        trained = bool(model.weights or model.card.provenance["started_from"])
        if teacher is None:
            objective = Supervised(model.network, options, trained)
        else:
            classes = list(shared_classes(model.card.names, teacher.card.names).values())
            objective = Distillation(model.network, Teacher(teacher.network, classes, team.device), options, trained)
            inputs = fingerprint(
                inputs, *(weight.numpy().tobytes() for weight in teacher.network.state_dict().values())
            )
        weather = options.weather if name == "weather" else {}
        mix = WeatherMix(weather, options.clear_share) if weather else None
        loader = Loader(self.data.train, options, team, mix, clear_view=bool(mix and teacher))
        folder = self.folder if name == self.stages[-1] else self.folder / name
        validator = Validator.under(list(weather), self.data.val)
        title, card = f"{name.capitalize()} stage, {model.card.architecture}", model.card.noting(weather=weather)
        stage = Stage(title, folder, objective, card, loader, validator, options, inputs, name == "weather")
        result = TrainResult.of(stage, fit(stage, team, self._began))
        self._began = time.monotonic()
        return Model(result.best_network(model.card, team), model.card, result.best), result


def _teacher(options: DistillOptions, data: TrainingData) -> Model | None:
    if options.teacher.lower() == "none":
        return None
    origin = Origin.of(options.teacher, options)
    if options.teacher in ARCHITECTURES:
        return Model(*origin.start(data, replace(options, without=())))
    assert origin.weights is not None and origin.card is not None
    return Model(load_network(origin.weights, origin.card), origin.card, origin.weights)


def _distill(given: dict[str, Any], folder: Path | None, team: Team) -> DistillResult:
    began, options = time.monotonic(), DistillOptions(**given)
    if options.stage != "clear" and not options.weather:
        raise MarinedetError("The weather stage needs a weather. Use stage=clear to distil without one.")
    data = TrainingData.load(options.data, options)
    origin = Origin.of(options.student, options)
    if options.stage == "weather" and "optimizer" not in given:
        given = origin.trained_with("recipe") | given  # so that it goes on as after its own clear stage
    teachers = [Origin.of(options.teacher, options)] if options.teacher.lower() != "none" else []
    trained = teachers[0].card if teachers and options.teacher not in ARCHITECTURES else None
    if trained and options.student in ARCHITECTURES and not given.get("tile"):
        given = {"imgsz": trained.imgsz, "tile": trained.tile} | given
    options = origin.settle(DistillOptions(**given), given, data, team, *teachers)
    places = {"teacher": reference(options.teacher), "student": reference(options.student)}
    options = replace(options, data=dataset_reference(options.data), **places)  # type: ignore[arg-type]
    teacher, student = _teacher(options, data), Model(*origin.start(data, options))
    if teacher:
        _check_teacher(teacher, student, options)
        student.card.provenance["teacher"] = teacher.card.architecture
    data.warn_of_misfits(options)

    run = _Run(options, data, folder or team.from_leader(lambda: start_run("distill", options)), team, began)
    with resumable("distill", run.folder):
        for name in run.stages:
            if name == "teacher" and teacher:
                teacher, _ = run.stage(name, teacher, None)
            else:
                student, result = run.stage(name, student, teacher)
        comparison = {}
        for role, model in (("teacher", teacher), ("student", student)) if team.leads else ():
            if model and model.weights:
                shared = {key: getattr(options, key) for key in ("data", "imgsz", "single_cls", "plots")}
                where = {"project": run.folder, "name": f"val-{role}", "exist_ok": True, "device": str(team.device)}
                comparison[role] = standing(model=model.weights, weather=list(options.weather), **shared, **where)
    if team.leads:
        text = json.dumps({role: asdict(entry) for role, entry in comparison.items()}, indent=1)
        write_atomically(run.folder / "comparison.json", text.encode())
    return DistillResult(result.folder, result.data, result.history, comparison)


def distill(**options: Any) -> DistillResult:
    """Distil a teacher into a weather-proof student. Takes the options of `marinedet distill`."""
    return launch("distill", DistillOptions, _distill, options)

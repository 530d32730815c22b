"""The bench verb: the zoo's costs, or every format and precision of some models side by side."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from marinedet.backends.cuda import Gpu
from marinedet.backends.exported import ExportedModel
from marinedet.backends.form import Precision
from marinedet.backends.loading import StoredModel, open_model
from marinedet.card import ModelCard
from marinedet.data.demo import sample_scenes
from marinedet.data.load import load_dataset
from marinedet.data.records import Dataset
from marinedet.deploy.check import Exam
from marinedet.deploy.hardware import hardware
from marinedet.deploy.timing import time_model
from marinedet.errors import MarinedetError
from marinedet.files import megabytes, new_run_folder, write_atomically
from marinedet.inference.detector import Detector
from marinedet.media.images import read_image, write_image
from marinedet.media.resize import Placement, resize
from marinedet.models.zoo import ARCHITECTURES, build
from marinedet.options.declare import given_options
from marinedet.options.deploy import BenchOptions, ExportOptions
from marinedet.progress import log

PRECISIONS: tuple[Precision, ...] = ("fp32", "fp16", "int8")
ZOO_CLASSES = 6


@dataclass(frozen=True)
class Row:
    model: str
    format: str
    precision: str
    parameters: int
    gflops: float  # of one input
    megabytes: float
    timing: dict[str, Any]  # runtime, input, views, ms by stage (p50 and p99), fps and memory_mb
    scores: dict[str, float] = field(default_factory=dict)  # mAP by weather


@dataclass
class BenchResult:
    folder: Path
    hardware: str
    camera: tuple[int, int]  # height and width
    data: str | None
    rows: list[Row] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # "model format precision" -> why


class _Bench:
    def __init__(self, options: BenchOptions, dataset: Dataset | None, scratch: Path) -> None:
        self._options, self._dataset, self._scratch, self._frame = options, dataset, scratch, scratch / "frame.jpg"
        height, width = options.camera
        picture = read_image(options.source) if options.source else sample_scenes(1, width, height)[0]
        write_image(self._frame, resize(picture, width, height))

    def _row(
        self, name: str, path: Path, form: tuple[str, str], model: StoredModel | ExportedModel, **options: Any
    ) -> Row:
        timing = time_model(self._frame, self._options.frames, model=path, **options)
        parameters, gflops, _ = model.cost(*timing["input"][::-1])
        return Row(name, *form, parameters, gflops, megabytes(path), timing)

    def architecture(self, name: str) -> Row:
        """With untrained weights, which take as long as trained ones."""
        import torch

        from marinedet.models.weights import save_weights

        torch.manual_seed(0)
        card = ModelCard(name, tuple(map(str, range(ZOO_CLASSES))), self._options.imgsz or 640)
        save_weights(path := self._scratch / f"{name}.safetensors", build(card), card)
        return self._row(
            name,
            path,
            ("default", "fp32"),
            StoredModel(str(path)),
            device=self._options.device,
            conf=1,
            tile=self._options.tile,
        )

    def _as_it_is(self, name: str, model: StoredModel | ExportedModel, form: tuple[str, str], **options: Any) -> Row:
        options |= {"imgsz": self._options.imgsz, "tile": self._options.tile, "device": self._options.device}
        row = self._row(name, model.path, form, model, **options)
        if self._dataset is None:
            return row
        exam = Exam.of(self._dataset, model.card, self._options.weather)
        return replace(row, scores=exam.scores(Detector(model.path, **options).pipeline))

    def trials(self, name: str, model: StoredModel | ExportedModel) -> Iterator[tuple[str, Callable[[], Row]]]:
        if isinstance(model, ExportedModel):
            form = model.form.format, model.form.precision
            yield " ".join(form), partial(self._as_it_is, name, model, form)
            return
        from marinedet.deploy.export import ENDINGS, Exporter
        from marinedet.deploy.quantise import require_nncf

        options, (height, width) = self._options, self._options.camera

        @cache
        def exporter(engine: bool) -> Exporter:
            imgsz = options.imgsz or model.card.imgsz
            if engine and not model.card.tile_for(options.tile):  # an engine takes one size
                imgsz = Placement.of(width, height, imgsz, model.card.resize).canvas[::-1]
            chosen = ExportOptions(
                imgsz=imgsz, tile=options.tile, weather=options.weather, device=options.device if engine else None
            )
            chosen = replace(chosen, format="engine") if engine else chosen
            # With no data, INT8 is calibrated on the demo: enough to time it, and the file is not kept.
            return Exporter(model, chosen, self._dataset or load_dataset("demo"), scored=self._dataset is not None)

        def exported(kind: str, precision: Precision) -> Row:
            device = options.device if kind == "engine" else None
            if kind == "engine":
                Gpu(device)
            if precision == "int8":
                require_nncf()
            result = exporter(kind == "engine").export(kind, precision, self._scratch / f"{precision}{ENDINGS[kind]}")
            return replace(
                self._row(name, result.path, (kind, precision), model, device=device), scores=result.verdict.scores
            )

        if "torch" in options.format:
            yield "torch fp32", partial(self._as_it_is, name, model, ("torch", "fp32"), backend="torch")
        for kind, precision in product((kind for kind in options.format if kind != "torch"), PRECISIONS):
            yield f"{kind} {precision}", partial(exported, kind, precision)


def bench(**given: Any) -> BenchResult:
    """Time models on this computer. Takes the options of `marinedet bench`."""
    options = BenchOptions(**given_options(BenchOptions, given))
    if options.data and not any(name not in ARCHITECTURES for name in options.model):
        raise MarinedetError("data= needs trained weights to score. Give them with model=.")
    names = options.model or tuple(ARCHITECTURES)
    models = {name: open_model(name) for name in names if name not in ARCHITECTURES}
    dataset = load_dataset(options.data) if options.data else None
    for model in models.values() if dataset else ():
        Exam.of(dataset, model.card, ())  # type: ignore[arg-type]
    with TemporaryDirectory() as scratch:
        run = _Bench(options, dataset, Path(scratch))
        folder = new_run_folder(options.project, options.name or "bench", options.exist_ok)
        result = BenchResult(folder, hardware(), options.camera, dataset.title if dataset else None)
        for name in names:
            trials = run.trials(name, models[name]) if name in models else [("", partial(run.architecture, name))]
            for form, trial in trials:
                log.info("Measuring %s.", title := f"{name} {form}".strip())
                try:
                    result.rows.append(trial())
                except Exception as error:  # one runtime's failure must not cost the other rows
                    result.skipped[title] = str(error) if isinstance(error, MarinedetError) else repr(error)
    if not result.rows:
        raise MarinedetError(f"Nothing could be measured. {' '.join(dict.fromkeys(result.skipped.values()))}")
    summary = {key: value for key, value in asdict(result).items() if key != "folder"}
    write_atomically(folder / "bench.json", json.dumps(summary, indent=1).encode())
    if dataset:
        from marinedet.deploy.plot import draw_speed_and_accuracy

        draw_speed_and_accuracy(
            folder / "speed_accuracy.png", [asdict(row) for row in result.rows if row.scores], result.hardware
        )
    return result

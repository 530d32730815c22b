"""The export verb: build, check, and only then put in place."""

import shutil
from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from marinedet.backends.engine_file import notes_path
from marinedet.backends.exported import ExportedModel
from marinedet.backends.form import CARD_FILE, Form, Precision
from marinedet.backends.loading import StoredModel, open_model
from marinedet.backends.onnx_runtime import OnnxBackend, open_session
from marinedet.card import ImageSize
from marinedet.data.load import load_dataset
from marinedet.data.records import Dataset
from marinedet.deploy.check import Checker, Exam, RefusedError, Verdict
from marinedet.deploy.formats import EngineBuilder, Plan, with_export, write_openvino
from marinedet.deploy.half import HALF_LIMIT, peak_in_half
from marinedet.deploy.quantise import calibration_inputs, require_nncf
from marinedet.errors import MarinedetError
from marinedet.files import cache_folder, made_durable, megabytes
from marinedet.inference.pipeline import Pipeline
from marinedet.media.resize import Placement
from marinedet.models.zoo import architecture_of
from marinedet.options.declare import given_options
from marinedet.options.deploy import ExportOptions
from marinedet.progress import log

ENDINGS = {"onnx": ".onnx", "openvino": "_openvino_model", "engine": ".engine"}


@dataclass(frozen=True)
class ExportResult:
    path: Path
    form: Form
    verdict: Verdict
    run: bool  # false for an engine that there was no GPU to run; the verdict is then that of its graph
    replaced: bool  # an earlier export at this path

    @property
    def megabytes(self) -> float:
        return megabytes(self.path)


class Exporter:
    """One model at one input size, which may be exported in several formats and precisions."""

    def __init__(
        self, stored: StoredModel | ExportedModel, options: ExportOptions, dataset: Dataset | None, scored: bool = True
    ) -> None:
        """INT8 is calibrated on the dataset's train split. If `scored`, every export must keep its val mAP."""
        card, self._stored, self._options, self._dataset = stored.card, stored, options, dataset
        imgsz: ImageSize = options.imgsz or card.imgsz
        tile = card.tile_for(options.tile)
        takes_any = isinstance(imgsz, int) and card.resize == "fit" and options.format != "engine"
        self._dynamic = takes_any if options.dynamic is None else options.dynamic
        self._size = imgsz if isinstance(imgsz, tuple) else self._usual_size(imgsz, tile)
        if (
            tile
            and tile > (max if self._dynamic else min)(self._size)
            and (options.format == "engine" or not self._dynamic)
        ):
            raise MarinedetError(f"Tiles of {tile} px do not fit the input. Raise imgsz, or use tile=0.")
        self._card = replace(card, imgsz=imgsz if self._dynamic else self._size, tile=tile)
        backend = stored.reference()
        backend.size = backend.size or (None if self._dynamic else self._size)
        exam = Exam.of(dataset, card, options.weather) if dataset and scored else None
        self.checker = Checker(Pipeline.of(backend, self._card, None, None), exam)
        self._graph = stored.graph(None if self._dynamic else (options.batch, 3, *self._size))

    def _usual_size(self, side: int, tile: int | None) -> tuple[int, int]:
        if self._dataset is None or tile:
            return side, side
        records, resize = self._dataset.split("all"), self._stored.card.resize
        return Counter(Placement.of(r.width, r.height, side, resize).canvas for r in records).most_common(1)[0][0][::-1]

    @cached_property
    def _calibration(self) -> list[np.ndarray]:
        assert self._dataset is not None
        records = [record for record in self._dataset.split("train") if record.readable]
        return calibration_inputs(self.checker.source, records, ("clear", *self._options.weather))

    def _plan(self, kind: str, precision: Precision) -> Plan:
        form = Form(kind, precision, self._size, self._options.batch, self._dynamic)
        cost = dict(zip(("parameters", "gflops", "gflops_at"), self._stored.cost(*form.size), strict=True))
        return Plan(self._graph, with_export(self._card, **asdict(form), **cost), lambda: self._calibration)

    def export(self, kind: str, precision: Precision, path: Path) -> ExportResult:
        builder = EngineBuilder(self._options.device) if kind == "engine" else None
        plan, verdict, replaces = self._plan(kind, precision), None, path.exists()
        if precision == "fp16" and kind != "openvino":  # which stores FP16 but computes in float32
            probes = np.stack([self.checker.probe()[0]] * (1 if self._dynamic else plan.form.batch))
            if (peak := peak_in_half(plan.graph, architecture_of(plan.card).reducible, probes)) > HALF_LIMIT:
                raise RefusedError(f"Its activations reach {peak:.0f}, too near the 65504 at which FP16 overflows.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(".part", ".", path.parent) as folder:
            draft = Path(folder, path.name)
            if builder:
                graph = plan.onnx()
                verdict = self.checker.check(OnnxBackend(open_session(graph), plan.form), precision)
                log.info("Building the engine. This can take minutes.")
                builder.write(graph, plan.card, self.checker.probe(), draft)
            elif kind == "onnx":
                draft.write_bytes(plan.onnx())
            else:
                write_openvino(plan, draft)
            runs = builder is None or builder.gpu is not None
            if runs:  # opened just as a user's predict will open it
                backend = ExportedModel(draft).backend(None, self._options.device if builder else None)
                verdict = self.checker.check(backend, precision)
            _put_in_place(draft, path)
        assert verdict is not None
        return ExportResult(path, plan.form, verdict, runs, replaces)


def _put_in_place(draft: Path, path: Path) -> None:
    """File by file, so that whatever else a user keeps in the folder stays. The card vouches for the rest."""
    moves = {file: path / file.name for file in draft.iterdir()} if draft.is_dir() else {draft: path}
    if notes_path(draft).exists():
        moves[notes_path(draft)] = notes_path(path)
    for file in moves:
        made_durable(file)
    for file, target in sorted(moves.items(), key=lambda move: move[0].suffix == ".json"):
        target.parent.mkdir(exist_ok=True)
        shutil.move(file, target)


def _destination(stored: StoredModel | ExportedModel, options: ExportOptions) -> Path:
    own = stored.path.resolve().is_relative_to(cache_folder().resolve())  # converted or downloaded
    name = (Path(options.model).stem if own else stored.path.stem) + ENDINGS[options.format]
    output = options.output or (Path() if own else stored.path.parent)
    if options.format == "openvino":
        if output.is_file():
            raise MarinedetError(f"output={output} is a file, and an OpenVINO model is a folder.")
        is_model = options.output and (
            not output.exists() or (output / CARD_FILE).exists() or not any(output.iterdir())
        )
        return output.absolute() if is_model and not output.name else output if is_model else output / name
    if output.suffix.lower() == ENDINGS[options.format] and not output.is_dir():
        return output
    if output.is_file() or (output.suffix.lower() in (".onnx", ".engine") and not output.is_dir()):
        raise MarinedetError(f"output={output} must be a folder, or a file that ends in {ENDINGS[options.format]}.")
    return output / name


def precision_of(options: ExportOptions) -> Precision:
    asked = {options.quantize, 16 if options.half else None, 8 if options.int8 else None} - {None}
    if len(asked) > 1 or (asked == {16} and options.half is False):
        raise MarinedetError("half, int8 and quantize ask for different precisions. Give one of them.")
    bits = asked.pop() if asked else 16 if options.format == "engine" and options.half is None else 32
    return "int8" if bits == 8 else "fp16" if bits == 16 else "fp32"


def export(**given: Any) -> ExportResult:
    """Export a model to ONNX, OpenVINO or TensorRT, and check it. Takes the options of `marinedet export`."""
    options = ExportOptions(**given_options(ExportOptions, given))
    precision = precision_of(options)
    if precision == "int8":
        require_nncf()
        if options.data is None:
            raise MarinedetError("INT8 needs data=: its train images set the ranges, and its val images check the mAP.")
    if options.format == "engine":
        EngineBuilder(options.device)
    stored = open_model(options.model, options.activation, options.queries)
    path = _destination(stored, options)
    if path.resolve() == stored.path.resolve() and options.format == "onnx":
        raise MarinedetError(f"The export would replace its source, {path}. Give another output=.")
    dataset = load_dataset(options.data) if options.data else None
    if dataset and precision == "int8":
        dataset.split("train")
    log.info("Exporting %s to %s in %s.", options.model, options.format, precision)
    try:
        return Exporter(stored, options, dataset).export(options.format, precision, path)
    except RefusedError as error:
        advice = {"int8": " Use half=True instead.", "fp16": " Use half=False instead."}.get(precision, "")
        raise RefusedError(f"The export was refused, and {path} is as it was. {error}{advice}") from None

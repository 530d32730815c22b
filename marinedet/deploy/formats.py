"""Building each format from the ONNX graph, as files that are not yet in their place."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from marinedet.backends.base import Outputs
from marinedet.backends.cuda import Gpu, NoGpuError
from marinedet.backends.engine_file import EngineNotes, notes_path
from marinedet.backends.form import CARD_FILE, IR_FILES, Form
from marinedet.backends.tensorrt_build import build_engine, builder_library
from marinedet.card import METADATA_KEY, ModelCard
from marinedet.deploy.gathers import without_grid_sample
from marinedet.deploy.half import to_half
from marinedet.deploy.quantise import quantised, with_signed_activations
from marinedet.files import fingerprint
from marinedet.models.zoo import architecture_of


@dataclass(frozen=True)
class Plan:
    graph: bytes  # float32
    card: ModelCard  # with its form
    calibration: Callable[[], Sequence[np.ndarray]]

    @property
    def form(self) -> Form:
        return Form.of(self.card)

    def quantised(self, model: Any, node_names: list[str]) -> Any:
        form, reducible = self.form, architecture_of(self.card).reducible
        batch = 1 if form.dynamic else form.batch
        return quantised(model, node_names, reducible, self.calibration(), batch, symmetric=form.format == "engine")

    def onnx(self) -> bytes:
        """The graph at the form's precision, with the card inside."""
        model = onnx.load_from_string(self.graph)
        for_tensorrt = self.form.format == "engine"
        model = without_grid_sample(model) if for_tensorrt else model
        if self.form.precision == "fp16":
            model = to_half(model, architecture_of(self.card).reducible)
        elif self.form.precision == "int8":
            model = self.quantised(model, [node.name for node in model.graph.node])
            model = with_signed_activations(model) if for_tensorrt else model
        onnx.helper.set_model_props(model, {METADATA_KEY: self.card.to_json()})
        return model.SerializeToString()


def with_export(card: ModelCard, **facts: object) -> ModelCard:
    return card.noting(export=card.provenance.get("export", {}) | facts)


def write_openvino(plan: Plan, folder: Path) -> None:
    # Quantised here rather than from the INT8 ONNX graph, which OpenVINO runs wrongly after a concatenation.
    from marinedet.backends.openvino_cpu import core, ov

    model = core().read_model(io.BytesIO(plan.graph))
    if plan.form.precision == "int8":
        model = plan.quantised(model, [op.get_friendly_name() for op in model.get_ops()])
    folder.mkdir()
    ov.save_model(model, folder / IR_FILES[0], compress_to_fp16=plan.form.precision == "fp16")
    card = with_export(plan.card, fingerprint=fingerprint(*((folder / name).read_bytes() for name in IR_FILES)))
    (folder / CARD_FILE).write_text(card.to_json(), "utf-8")


class EngineBuilder:
    """Made before any other work, so that a missing TensorRT is reported at once."""

    def __init__(self, device: str | None) -> None:
        try:
            self.gpu: Gpu | None = Gpu(device)
        except NoGpuError:
            if device is not None or (find_spec("tensorrt") and not find_spec("tensorrt_rtx")):
                raise  # TensorRT builds only on the GPU that will run the engine
            self.gpu = None
        self._trt = builder_library(self.gpu is not None)

    def write(self, graph: bytes, card: ModelCard, probe: tuple[np.ndarray, Outputs], path: Path) -> None:
        trt = self._trt
        engine = build_engine(trt, graph, Form.of(card), self.gpu is not None)
        tied_to = self.gpu.name if self.gpu else None
        notes = EngineNotes.of(
            with_export(card, run=self.gpu is not None), (trt.__name__, trt.__version__, tied_to), engine, *probe
        )
        path.write_bytes(engine)
        notes_path(path).write_bytes(notes.to_bytes())

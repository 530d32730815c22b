"""An engine on disk: the plain plan, as DeepStream and trtexec read it, and a JSON file beside it."""

import base64
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np

from marinedet.backends.agreement import Agreement, strongest
from marinedet.backends.base import Backend, Outputs
from marinedet.backends.cuda import Gpu
from marinedet.backends.form import Form
from marinedet.backends.tensorrt_build import LIBRARIES, library
from marinedet.backends.tensorrt_runtime import EngineBackend
from marinedet.card import ModelCard
from marinedet.errors import MarinedetError
from marinedet.files import fingerprint

AGAIN = "Export it again on this computer, from the weights, with marinedet export format=engine."


def notes_path(engine: Path) -> Path:
    return engine.with_name(f"{engine.name}.json")


@dataclass(frozen=True)
class EngineNotes:
    card: str  # as JSON
    library: str
    version: str
    gpu: str | None  # None if TensorRT-RTX built it with no GPU, for any from Ampere on
    fingerprint: str  # of the engine
    probe: str  # a network input, as a PNG in base64
    scores: list[list[float]]  # the source model's strongest candidates for it
    boxes: list[list[float]]

    @classmethod
    def of(
        cls,
        card: ModelCard,
        built_with: tuple[str, str, str | None],
        engine: bytes,
        probe: np.ndarray,
        outputs: Outputs,
    ) -> "EngineNotes":
        picture = base64.b64encode(cv2.imencode(".png", probe)[1].tobytes()).decode()
        scores, boxes = strongest(*outputs)
        return cls(card.to_json(), *built_with, fingerprint(engine), picture, scores.tolist(), boxes.tolist())

    @classmethod
    def read(cls, engine: Path) -> "EngineNotes":
        path = notes_path(engine)
        if not path.is_file():
            raise MarinedetError(f"{engine} needs {path.name} beside it, which holds its card. Copy both files.")
        try:
            return cls(**json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise MarinedetError(f"{path} is damaged: {error}. {AGAIN}") from error

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode()

    def open(self, path: Path, form: Form, device: str | None) -> Backend:
        """The engine, once it has given the source model's answer to the probe in every slot of its batch."""
        content, title = path.read_bytes(), LIBRARIES[self.library]
        if fingerprint(content) != self.fingerprint:
            raise MarinedetError(f"{path} is damaged, or is not the engine that {notes_path(path).name} describes.")
        trt = library(self.library)
        if trt.__version__ != self.version:
            raise MarinedetError(
                f"{path} was built with {title} {self.version}, and this is {trt.__version__}. {AGAIN}"
            )
        gpu = Gpu(device)
        if self.gpu not in (None, gpu.name):
            raise MarinedetError(f"{path} was built for {self.gpu}, and this GPU is {gpu.name}. {AGAIN}")
        backend = EngineBackend(trt, gpu, content, form)
        probe = cv2.imdecode(np.frombuffer(base64.b64decode(self.probe), np.uint8), cv2.IMREAD_COLOR)
        expected = [(np.array(self.scores), np.array(self.boxes))]
        for found in zip(*backend(np.stack([probe] * form.batch)), strict=True):  # type: ignore[list-item]
            if fault := Agreement.of(expected, [found], max(form.size)).fault(form.precision):
                raise MarinedetError(
                    f"{path} gives wrong answers on {gpu.name}: {fault}. Export it with half=False, or use format=onnx."
                )
        return backend

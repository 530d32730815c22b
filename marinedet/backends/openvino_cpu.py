"""Running a network on the CPU with OpenVINO, compiled for each input size that turns up."""

import io
import os
import platform
import threading
from collections.abc import Callable
from functools import cache, lru_cache

import cv2
import numpy as np

from marinedet.backends.cache import BuildCache

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # read on import

import openvino as ov
from openvino.preprocess import PrePostProcessor

# Left alone, OpenVINO drops to 16 bits on some CPUs, and the boxes then differ from the trained model's.
CONFIG = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
SIZES_KEPT = 12


@cache
def _core() -> ov.Core:
    """One for the life of the process. After a Core has been freed, the next Ctrl-C can crash it."""
    return ov.Core()


class OpenVinoBackend:
    description = "OpenVINO on cpu"
    batches = False

    def __init__(self, built: BuildCache, build_graph: Callable[[], bytes]) -> None:
        self._cache, self._build_graph = built, build_graph
        self._core = _core()
        self._request = lru_cache(SIZES_KEPT)(self._load)
        self._busy = threading.Lock()  # a request serves one caller at a time

    def _compile(self, shape: tuple[int, ...]) -> bytes:
        model = self._core.read_model(self._cache.get("onnx", self._build_graph))
        model.reshape([shape[0], 3, shape[1], shape[2]])
        steps = PrePostProcessor(model)
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().model().set_layout(ov.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
        file = io.BytesIO()
        self._core.compile_model(steps.build(), "CPU", CONFIG).export_model(file)
        return file.getvalue()

    def _load(self, shape: tuple[int, ...]) -> ov.InferRequest:
        processor = self._core.get_property("CPU", "FULL_DEVICE_NAME")
        name = f"openvino {ov.__version__} {platform.machine()} {processor} {shape}"
        compiled = self._cache.get(name, lambda: self._compile(shape))
        return self._core.import_model(io.BytesIO(compiled), "CPU", CONFIG).create_infer_request()

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rgb = cv2.cvtColor(images.reshape(-1, *images.shape[2:]), cv2.COLOR_BGR2RGB).reshape(images.shape)
        with self._busy:
            outputs = self._request(images.shape).infer(rgb, share_inputs=True)
        return outputs["scores"], outputs["boxes"]

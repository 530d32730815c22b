"""Running a network on the CPU with OpenVINO, compiled for the first few input sizes that turn up, and once for any."""

import io
import os
import platform
import threading
from collections.abc import Callable
from functools import cache, cached_property
from queue import SimpleQueue

import cv2
import numpy as np

from marinedet.backends.base import Backend, Outputs, filled_up
from marinedet.backends.cache import BuildCache
from marinedet.backends.form import Form
from marinedet.threads import usable_cores

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # read on import

import openvino as ov
from openvino.preprocess import PrePostProcessor

# Left alone, OpenVINO drops to 16 bits on some CPUs, and the boxes then differ from the trained model's.
CONFIG = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
# A model compiled for one size is the quickest, but each takes memory. A folder of mixed photos has dozens of sizes.
FIXED_SIZES = 3
ANY_SIZE = (-1, -1, -1, 3)
MAX_LANES = 8


@cache
def core() -> ov.Core:
    """One for the life of the process. After a Core has been freed, the next Ctrl-C can crash it."""
    return ov.Core()


class OpenVinoBackend(Backend):
    def __init__(
        self, built: BuildCache, read_model: Callable[[], ov.Model], form: Form | None = None, lanes: int = 0
    ) -> None:
        self.description = f"OpenVINO {form.precision} on cpu" if form else "OpenVINO on cpu"
        self.batch, self.size, self.lanes = form.batch if form else 1, form.fixed_size if form else None, lanes
        self._cache, self._read_model, self._form = built, read_model, form
        self._requests: dict[tuple[int, ...], SimpleQueue[ov.InferRequest]] = {}  # each serves one caller at a time
        self._loading = threading.Lock()

    @cached_property
    def _wide(self) -> Backend:
        return OpenVinoBackend(self._cache, self._read_model, self._form, min(MAX_LANES, usable_cores()))

    def for_throughput(self) -> Backend:
        """Cores that each work on a picture of their own never wait for one another."""
        return self._wide if usable_cores() > 1 else self

    def _compile(self, shape: tuple[int, ...]) -> bytes:
        model = self._read_model()
        model.reshape([shape[0], 3, shape[1], shape[2]])
        steps = PrePostProcessor(model)
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().model().set_layout(ov.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
        file = io.BytesIO()
        core().compile_model(steps.build(), "CPU", CONFIG).export_model(file)
        return file.getvalue()

    def _load(self, shape: tuple[int, ...]) -> SimpleQueue[ov.InferRequest]:
        processor = core().get_property("CPU", "FULL_DEVICE_NAME")
        name = f"openvino {ov.__version__} {platform.machine()} {processor} {shape}"
        config = CONFIG | {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": str(self.lanes)} if self.lanes else CONFIG
        compiled = core().import_model(io.BytesIO(self._cache.get(name, lambda: self._compile(shape))), "CPU", config)
        requests: SimpleQueue[ov.InferRequest] = SimpleQueue()
        for _ in range(max(1, self.lanes)):
            requests.put(compiled.create_infer_request())
        return requests

    def __call__(self, images: np.ndarray) -> Outputs:
        count, images = len(images), filled_up(images, self.batch) if self.size else images
        rgb = cv2.cvtColor(images.reshape(-1, *images.shape[2:]), cv2.COLOR_BGR2RGB).reshape(images.shape)
        with self._loading:
            shape = images.shape if images.shape in self._requests or len(self._requests) < FIXED_SIZES else ANY_SIZE
            if shape not in self._requests:
                self._requests[shape] = self._load(shape)
                # Alone: two threads that make a process's first tensors at once can deadlock in OpenVINO's bindings.
                return self._infer(shape, rgb, count)
        return self._infer(shape, rgb, count)

    def _infer(self, shape: tuple[int, ...], rgb: np.ndarray, count: int) -> Outputs:
        request = self._requests[shape].get()
        try:
            outputs = request.infer(rgb, share_inputs=True)
        finally:
            self._requests[shape].put(request)
        return outputs["scores"][:count], outputs["boxes"][:count]

"""Running a TensorRT engine: buffers are kept, and each inference is one replay of a CUDA graph."""

import threading
from typing import Any

import numpy as np

from marinedet.backends.base import Backend, Outputs, as_graph_input
from marinedet.backends.cuda import Buffer, Gpu
from marinedet.backends.form import Form
from marinedet.backends.tensorrt_build import LIBRARIES, new_logger
from marinedet.errors import MarinedetError
from marinedet.progress import log

OUTPUTS = ("scores", "boxes")
KEPT_SHAPES = 3


class _Replay:
    """All that one input shape needs."""

    def __init__(self, gpu: Gpu, engine: Any, shape: tuple[int, ...]) -> None:
        self._gpu, self._context = gpu, engine.create_execution_context()
        if self._context is None:
            raise MarinedetError(f"{gpu.name} cannot run this engine, or has too little free memory for it.")
        if not self._context.set_input_shape("images", shape):
            raise MarinedetError(
                f"This engine does not take inputs of {shape[3]}x{shape[2]}. Export it with that imgsz."
            )
        self._stream = gpu.owned_by(self, gpu.call("cuStreamCreate", 1), "cuStreamDestroy")  # 1: non-blocking
        self._buffers = {
            name: Buffer(gpu, tuple(self._context.get_tensor_shape(name))) for name in ("images", *OUTPUTS)
        }
        self._buffers["images"].array[:] = 0
        for name, buffer in self._buffers.items():
            self._context.set_tensor_address(name, int(buffer.device))
        self._enqueue()  # the first run does set-up work, which must not be recorded
        gpu.call("cuStreamSynchronize", self._stream)
        try:
            self._graph = gpu.owned_by(self, gpu.record(self._stream, self._enqueue), "cuGraphExecDestroy")
        except MarinedetError as error:
            log.warning("This engine cannot be recorded as a CUDA graph, and will run a little slower. %s", error)
            self._graph = None

    def _enqueue(self) -> None:
        images = self._buffers["images"]
        self._gpu.call("cuMemcpyHtoDAsync", images.device, images.host, images.bytes, self._stream)
        if not self._context.execute_async_v3(int(self._stream)):
            raise MarinedetError(f"The engine failed to run on {self._gpu.name}.")
        for buffer in map(self._buffers.__getitem__, OUTPUTS):
            self._gpu.call("cuMemcpyDtoHAsync", buffer.host, buffer.device, buffer.bytes, self._stream)

    def __call__(self, images: np.ndarray) -> Outputs:
        as_graph_input(images, self._buffers["images"].array)
        if self._graph is None:
            self._enqueue()
        else:
            self._gpu.call("cuGraphLaunch", self._graph, self._stream)
        self._gpu.call("cuStreamSynchronize", self._stream)
        scores, boxes = (self._buffers[name].array[: len(images)].copy() for name in OUTPUTS)
        return scores, boxes


class EngineBackend(Backend):
    def __init__(self, trt: Any, gpu: Gpu, content: bytes, form: Form) -> None:
        self.description = f"{LIBRARIES[trt.__name__]} {form.precision} on {gpu.name}"
        self.batch, self.size = form.batch, form.fixed_size
        logger = new_logger(trt)
        self._gpu, self._runtime = gpu, trt.Runtime(logger)
        self._engine = self._runtime.deserialize_cuda_engine(content)
        if self._engine is None:
            raise MarinedetError(
                f"The engine cannot be loaded on {gpu.name}: {' '.join(logger.messages)} "
                "Export it again on this computer."
            )
        self._replays: dict[tuple[int, ...], _Replay] = {}
        self._busy = threading.Lock()

    def __call__(self, images: np.ndarray) -> Outputs:
        shape = (self.batch if self.size else len(images), 3, *images.shape[1:3])
        with self._busy:
            self._gpu.enter()
            known = shape in self._replays
            self._replays[shape] = self._replays.pop(shape) if known else _Replay(self._gpu, self._engine, shape)
            if len(self._replays) > KEPT_SHAPES:
                del self._replays[next(iter(self._replays))]
            return self._replays[shape](images)

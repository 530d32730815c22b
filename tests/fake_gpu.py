"""Stand-ins for TensorRT's runtime and CUDA's driver API: host memory for the GPU's, and ONNX Runtime for its sums.

They show that our calls come in a working order with the right buffers. They say nothing of a real GPU.
"""

import ctypes
import math
from types import ModuleType, SimpleNamespace

import numpy as np

from marinedet.backends.onnx_runtime import open_session


class Driver:
    CUstreamCaptureMode = SimpleNamespace(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL=1)

    def __init__(self):
        self.name, self.memory, self.waiting, self.recorded, self.launches = "Fake GPU", {}, [], None, 0

    def __getattr__(self, function):
        return lambda *arguments: (0, 1)

    def enqueue(self, work):
        (self.waiting if self.recorded is None else self.recorded).append(work)
        return (0,)

    def cuDeviceGetName(self, length, device):
        return 0, self.name.encode().ljust(length, b"\0")

    def cuMemAlloc(self, size):
        block = ctypes.create_string_buffer(size)
        self.memory[ctypes.addressof(block)] = block
        return 0, ctypes.addressof(block)

    def cuMemFree(self, address):
        del self.memory[address]

    def cuMemcpyHtoDAsync(self, to, source, size, stream):
        assert len(self.memory[to]) == len(self.memory[source]) == size
        return self.enqueue(lambda: ctypes.memmove(to, source, size))

    cuMemAllocHost, cuMemFreeHost, cuMemcpyDtoHAsync = cuMemAlloc, cuMemFree, cuMemcpyHtoDAsync

    def cuStreamBeginCapture(self, stream, mode):
        self.recorded = []
        return (0,)

    def cuStreamEndCapture(self, stream):
        graph, self.recorded = self.recorded, None
        return 0, graph

    def cuGraphInstantiate(self, graph, flags):
        return 0, graph

    def cuGraphLaunch(self, graph, stream):
        self.launches += 1
        self.waiting += graph
        return (0,)

    def cuStreamSynchronize(self, stream):
        while self.waiting:
            self.waiting.pop(0)()
        return (0,)


class Context:
    def __init__(self, trt, session):
        self._trt, self._session, self._addresses = trt, session, {}
        self.set_tensor_address = self._addresses.__setitem__

    def set_input_shape(self, name, shape):
        scores, boxes = self._session.run(None, {name: np.zeros(shape, np.float32)})
        self._shapes = {name: shape, "scores": scores.shape, "boxes": boxes.shape}
        self.get_tensor_shape = self._shapes.__getitem__
        return True

    def _array(self, name):
        block = (ctypes.c_float * math.prod(self._shapes[name])).from_address(self._addresses[name])
        return np.ctypeslib.as_array(block).reshape(self._shapes[name])

    def _compute(self):
        self._array("scores")[:], self._array("boxes")[:] = self._session.run(None, {"images": self._array("images")})
        self._array("boxes")[-1] += self._trt.error_in_last_slot

    def execute_async_v3(self, stream):
        return self._trt.driver.enqueue(self._compute)


def fake_tensorrt(version, driver):
    """Its "engine" is the ONNX graph itself. It keeps the builder's `flags` and `layers` for tests to look at."""
    trt = ModuleType("tensorrt")
    trt.__spec__ = SimpleNamespace()
    flags, built = set(), {}
    layers = [
        SimpleNamespace(
            type="conv",
            num_outputs=1,
            get_output=lambda _, dtype=dtype: SimpleNamespace(dtype=dtype),
            precision=None,
            set_output_type=lambda *_: None,
        )
        for dtype in ("half", "float")
    ]
    config = SimpleNamespace(
        set_flag=flags.add, clear_flag=flags.discard, add_optimization_profile=lambda profile: None
    )
    builder = SimpleNamespace(
        create_network=lambda bits: (
            flags.update(["STRONG"] * bits) or SimpleNamespace(num_layers=2, get_layer=layers.__getitem__)
        ),
        create_builder_config=lambda: config,
        create_optimization_profile=lambda: SimpleNamespace(set_shape=lambda *shapes: None),
        build_serialized_network=lambda network, config: built["graph"],
    )

    def load(plan):
        return SimpleNamespace(create_execution_context=lambda: Context(trt, open_session(plan)))

    weak = ["FP16", "INT8", "PREFER_PRECISION_CONSTRAINTS"] * version.startswith("10.")
    vars(trt).update(
        __version__=version,
        driver=driver,
        flags=flags,
        layers=layers,
        error_in_last_slot=0,
        float32="float",
        ILogger=type("ILogger", (), {"ERROR": 1}),
        LayerType=SimpleNamespace(CONSTANT="constant", CAST="cast"),
        BuilderFlag=SimpleNamespace(**{name: name for name in ("TF32", *weak)}),
        NetworkDefinitionCreationFlag=SimpleNamespace(STRONGLY_TYPED=0),
        Builder=lambda logger: builder,
        OnnxParser=lambda network, logger: SimpleNamespace(parse=lambda graph: built.update(graph=graph) or True),
        Runtime=lambda logger: SimpleNamespace(deserialize_cuda_engine=load),
    )
    return trt

"""The little of CUDA's driver API that running an engine takes, through NVIDIA's bindings and without torch."""

import ctypes
import math
import weakref
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from marinedet.errors import MarinedetError


class NoGpuError(MarinedetError):
    """There is no CUDA GPU that can be used."""


class Gpu:
    def __init__(self, device: str | None = None) -> None:
        if device in ("cpu", "mps"):
            raise MarinedetError(f"An engine runs only on a CUDA GPU, not on device={device}.")
        try:
            self.api = import_module("cuda.bindings.driver")
        except ImportError:
            raise NoGpuError(
                "Engines need NVIDIA's CUDA bindings: pip install 'cuda-bindings<13' with CUDA 12, as on JetPack 6, "
                "or else pip install cuda-bindings."
            ) from None
        try:
            self.call("cuInit", 0)
            number = self.call("cuDeviceGet", int((device or "").partition(":")[2] or 0))
        except (RuntimeError, MarinedetError) as error:  # the first, if there is no driver at all
            raise NoGpuError(f"There is no usable CUDA GPU{f' {device}' * bool(device)}. Check nvidia-smi.") from error
        self.name = self.call("cuDeviceGetName", 128, number).partition(b"\0")[0].decode()
        self._context = self.call("cuDevicePrimaryCtxRetain", number)
        self.enter()

    def call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self.api, function)(*arguments)
        if int(status):
            raise MarinedetError(f"CUDA failed in {function}: {getattr(status, 'name', status)}.")
        return results[0] if results else None

    def enter(self) -> None:
        """Each thread must do so before it uses the GPU."""
        self.call("cuCtxSetCurrent", self._context)

    def owned_by(self, owner: object, handle: Any, release: str) -> Any:
        weakref.finalize(owner, getattr(self.api, release), handle).atexit = False
        return handle

    def record(self, stream: Any, work: Callable[[], None]) -> Any:
        """The work as a CUDA graph, which one call replays."""
        self.call("cuStreamBeginCapture", stream, self.api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        try:
            work()
        finally:
            graph = self.call("cuStreamEndCapture", stream)
        replayable = self.call("cuGraphInstantiate", graph, 0)
        self.call("cuGraphDestroy", graph)
        return replayable


class Buffer:
    """A float32 tensor on the GPU, and its twin in page-locked host memory."""

    def __init__(self, gpu: Gpu, shape: tuple[int, ...]) -> None:
        self.bytes = 4 * math.prod(shape)
        self.device = gpu.owned_by(self, gpu.call("cuMemAlloc", self.bytes), "cuMemFree")
        self.host = gpu.owned_by(self, gpu.call("cuMemAllocHost", self.bytes), "cuMemFreeHost")
        self.array = np.ctypeslib.as_array(ctypes.cast(int(self.host), ctypes.POINTER(ctypes.c_float)), shape)

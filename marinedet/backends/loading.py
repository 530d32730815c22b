"""Choosing and opening a runtime for a model. Torch is imported only by the paths that need it."""

import ctypes
import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from marinedet.backends.base import Backend
from marinedet.backends.cache import BuildCache
from marinedet.backends.exported import ExportedModel, format_of
from marinedet.card import read_card
from marinedet.errors import MarinedetError
from marinedet.files import fingerprint
from marinedet.models.store import local_weights
from marinedet.models.zoo import check_settings
from marinedet.progress import log

if TYPE_CHECKING:
    from marinedet.models.network import Network


def has_cuda_gpu() -> bool:
    """Asks the driver first, which costs nothing on a machine that has none."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


class StoredModel:
    """A weights file, and what can be made from it."""

    def __init__(self, model: str, activation: str | None = None, queries: int | None = None) -> None:
        self.path = local_weights(model, activation)
        self.card = read_card(self.path)
        if queries is not None:
            check_settings([self.card.architecture], {"queries": queries})
            self.card = replace(self.card, settings=self.card.settings | {"queries": queries})

    @cached_property
    def _cache(self) -> BuildCache:
        return BuildCache(fingerprint(self.path.read_bytes(), self.card.to_json()))

    @cached_property
    def network(self) -> "Network":
        from marinedet.models.weights import load_network

        return load_network(self.path, self.card)

    def graph(self, shape: tuple[int, ...] | None) -> bytes:
        """As ONNX in float32, for inputs of this shape or else of any."""
        from marinedet.backends.onnx_graph import onnx_graph

        return onnx_graph(self.network, shape)

    def _graph(self) -> bytes:
        log.info("Compiling these weights for the CPU. This happens once.")
        return self.graph(None)

    def reference(self) -> Backend:
        """What its exports are checked against."""
        return self.backend("torch", "cpu")

    def backend(self, runtime: str | None, device: str | None) -> Backend:
        if runtime is None:
            runtime = "openvino" if device == "cpu" or (device is None and not has_cuda_gpu()) else "torch"
        if runtime == "torch":
            from marinedet.backends.pytorch import TorchBackend, torch_device

            return TorchBackend(self.network, torch_device(device))
        if device not in (None, "cpu"):
            raise MarinedetError(f"backend=openvino runs on the CPU only. Use backend=torch for device={device}.")
        from marinedet.backends.openvino_cpu import OpenVinoBackend, core

        return OpenVinoBackend(self._cache, lambda: core().read_model(self._cache.get("onnx", self._graph)))

    def cost(self, height: int, width: int) -> tuple[int, float, tuple[int, int]]:
        """Parameters, GFLOPs, and the (H, W) that they are for."""

        def count() -> bytes:
            from marinedet.models.flops import parameters_and_gflops

            return json.dumps(parameters_and_gflops(self.network, height, width)).encode()

        parameters, gflops = json.loads(self._cache.get(f"cost {height} {width}", count))
        return parameters, gflops, (height, width)

    def explainer(self, classes: list[int], conf: float) -> Callable[[np.ndarray], np.ndarray]:
        from marinedet.models.gradcam import GradCam

        return GradCam(self.network, classes, conf)


def open_model(model: str, activation: str | None = None, queries: int | None = None) -> StoredModel | ExportedModel:
    """Whatever `model=` names."""
    path = Path(model).expanduser()
    if format_of(path) is None:
        return StoredModel(model, activation, queries)
    if activation or queries:
        raise MarinedetError(f"{model} is an export, in which activation and queries are fixed. Leave them out.")
    return ExportedModel(path)

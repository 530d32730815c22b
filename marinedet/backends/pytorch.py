"""Running a network in PyTorch, on any device."""

import threading
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from marinedet.backends.base import Backend, Outputs
from marinedet.errors import MarinedetError
from marinedet.models.layers import fold
from marinedet.models.network import Network, to_network_input
from marinedet.progress import log

RECORDED_SHAPES = 3


def torch_device(name: str | None) -> torch.device:
    """The named device, or the best one present. A missing one is an error, never a quiet change to the CPU."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    device = torch.device("cuda:0" if name == "cuda" else name)
    if device.type == "cuda" and device.index >= torch.cuda.device_count():
        raise MarinedetError(
            f"There is no {device}: PyTorch {torch.__version__} sees {torch.cuda.device_count()} CUDA GPUs. "
            "Check the driver and the PyTorch build, or use device=cpu."
        )
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise MarinedetError("There is no MPS device, which needs a Mac with Apple silicon. Use device=cpu.")
    return device


class _Replay:
    """A network's work on one input shape, as a CUDA graph. A small network's time is mostly that of launching it."""

    def __init__(self, run: Callable[[Tensor], tuple[Tensor, Tensor]], images: Tensor) -> None:
        self._images, self._graph, side = images.clone(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            run(self._images)  # set-up work must not be recorded
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(self._graph, stream=side, capture_error_mode="thread_local"):
            self._outputs = run(self._images)

    def __call__(self, images: Tensor) -> tuple[Tensor, Tensor]:
        self._images.copy_(images)
        self._graph.replay()
        return self._outputs


class TorchBackend(Backend):
    batch = 8

    def __init__(self, network: Network, device: torch.device, graphs: bool = True) -> None:
        """With `graphs`, a CUDA GPU records the first few input shapes that come twice in a row."""
        self.description = f"PyTorch on {device}"
        self._device, self._room = device, RECORDED_SHAPES if graphs and device.type == "cuda" else 0
        self._network = fold(network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.replays: dict[tuple[int, ...], _Replay] = {}
        self._last_shape: tuple[int, ...] = ()
        self._busy = threading.Lock()

    def _run(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self._network(to_network_input(images))

    def _record(self, images: Tensor) -> None:
        try:
            with torch.cuda.device(self._device):
                self.replays[tuple(images.shape)] = _Replay(self._run, images)
        except RuntimeError as error:
            log.warning("This network cannot be recorded as a CUDA graph, and will run slower. %s", error)
            self._room = 0

    @torch.inference_mode()
    def __call__(self, images: np.ndarray) -> Outputs:
        with self._busy:
            sent = torch.from_numpy(images).to(self._device)
            repeated, self._last_shape = images.shape == self._last_shape, images.shape
            if repeated and images.shape not in self.replays and len(self.replays) < self._room:
                self._record(sent)
            scores, boxes = self.replays.get(images.shape, self._run)(sent)
            return scores.cpu().numpy(), boxes.cpu().numpy()

"""Running a network in PyTorch, on any device."""

import numpy as np
import torch

from marinedet.errors import MarinedetError
from marinedet.models.layers import fold
from marinedet.models.network import Network, to_network_input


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


class TorchBackend:
    batch = 8
    size: tuple[int, int] | None = None

    def __init__(self, network: Network, device: torch.device) -> None:
        self.description = f"PyTorch on {device}"
        self._device = device
        self._network = fold(network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, boxes = self._network(to_network_input(torch.from_numpy(images).to(self._device)))
        return scores.cpu().numpy(), boxes.cpu().numpy()

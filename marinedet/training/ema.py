"""The moving average of the weights, which is what gets validated and saved."""

import copy

import torch
from torch import Tensor

from marinedet.models.network import Network

WINDOW_SHARE = 0.04  # of the updates so far; on COCO this reaches about DEIM's 0.9999
MAX_WINDOW = 10_000


def _floats(network: Network) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]


class MovingAverage:
    def __init__(self, network: Network) -> None:
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        self._averaged, self._live = _floats(self.network), _floats(network)

    def update(self, updates: int) -> None:
        torch._foreach_lerp_(self._averaged, self._live, 1 / min(MAX_WINDOW, 1 + WINDOW_SHARE * updates))

    def repair_live(self) -> None:
        """A non-finite forward pass poisons BatchNorm's running statistics; the average still has sound ones."""
        for averaged, live in zip(self._averaged, self._live, strict=True):
            live.copy_(torch.where(live.isfinite(), live, averaged))

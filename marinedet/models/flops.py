"""The size and arithmetic cost of a network, as deployed."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn

from marinedet.models.dfine.deformable import Sample
from marinedet.models.layers import Attend, fold
from marinedet.models.network import Network


def _count_attention(module: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    queries, keys = inputs[:2]
    module.total_ops += (queries.numel() + output.numel()) * keys.shape[2]


def _count_sampling(module: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    module.total_ops += 5 * output.numel() * inputs[2].shape[2]  # four corners and one weight for each point


def _count_nothing(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    pass


def parameters_and_gflops(network: Network, height: int, width: int) -> tuple[int, float]:
    """Of the folded network on one image. FLOPs are twice the multiply-adds."""
    deployed = fold(network).cpu()
    rules = {Attend: _count_attention, Sample: _count_sampling, nn.LayerNorm: _count_nothing}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # thop's use of deprecated parts of Python
        import thop

        multiply_adds, _ = thop.profile(deployed, (torch.zeros(1, 3, height, width),), rules, verbose=False)
    return sum(tensor.numel() for tensor in deployed.parameters()), 2 * multiply_adds / 1e9

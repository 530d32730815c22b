"""Objectives: what the training loop minimises."""

from torch import Tensor, nn

from marinedet.models.network import Network, to_network_input
from marinedet.training.loader import Batch


class Supervised(nn.Module):
    """The network's own loss on labelled images.

    Like every objective, it holds the trained model as `network`, and turns a batch into named, weighted losses.
    Whatever else is in an objective's state dict is saved for resuming, but is no part of the weights.
    """

    def __init__(self, network: Network, denoising: int) -> None:
        super().__init__()
        self.network, self.denoising = network, denoising

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.network.losses(to_network_input(batch.views[0]), batch.targets, denoising=self.denoising)

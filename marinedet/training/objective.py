"""Objectives: what the training loop minimises."""

from torch import Tensor, nn

from marinedet.models.network import Network, Targets, to_network_input
from marinedet.options.training import LoopOptions
from marinedet.training.loader import Batch

GUIDE_WEIGHT = 0.5
GUIDE_WARM_UP = 50  # steps


class Supervised(nn.Module):
    """The network's own loss on labelled images, and that of its guide head if it has one.

    Like every objective, it holds the trained model as `network`, and turns a batch into named, weighted losses.
    Whatever else is in an objective's state dict is trained and saved for resuming, but is no part of the weights.
    """

    def __init__(self, network: Network, options: LoopOptions, trained: bool) -> None:
        """A `trained` backbone is shielded from a fresh guide head's gradient until that head has warmed up."""
        super().__init__()
        self.network, self.denoising = network, options.denoising or 0
        self.guide = network.new_guide() if options.guide and not options.freeze else None
        self._shielded_steps = GUIDE_WARM_UP * trained

    def guide_loss(self, maps: list[Tensor], targets: Targets, step: int) -> dict[str, Tensor]:
        if self.guide is None:
            return {}
        maps = [level.detach() for level in maps] if step < self._shielded_steps else maps
        return {"guide": GUIDE_WEIGHT * self.guide(maps, targets)}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        maps = self.network.backbone(to_network_input(batch.views[0]))
        losses = self.network.losses(self.network.encoder(maps), batch.targets, denoising=self.denoising)
        return losses | self.guide_loss(maps, batch.targets, batch.step)

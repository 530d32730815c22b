"""GD-Det's neck (Section 3.3): gather four scales into one map, attend, and inject the result into three levels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from marinedet.models.gddet.backbone import CHANNELS, rep_block
from marinedet.models.layers import ConvNorm, GlobalAttention

WIDTHS = (64, 128, 128)  # of the levels, at strides 8, 16 and 32
GATHERED = 256
SHARES = (64, 96, 96)  # of the gathered channels, for each level
HEADS = 4


def rescaled(x: Tensor, factor: float) -> Tensor:
    """Bilinear interpolation upwards, and average pooling downwards."""
    if factor > 1:
        return F.interpolate(x, scale_factor=factor, mode="bilinear")
    return x if factor == 1 else F.avg_pool2d(x, round(1 / factor))


class Gather(nn.Module):
    """Joins the maps at stride 16. Attention runs at stride 32, where its quadratic cost stays small."""

    def __init__(self) -> None:
        super().__init__()
        self.fuse = nn.Sequential(ConvNorm(sum(CHANNELS), GATHERED, act=nn.ReLU()), rep_block(GATHERED, GATHERED))
        self.context = GlobalAttention(GATHERED, HEADS, 2 * GATHERED, nn.ReLU())

    def forward(self, maps: list[Tensor]) -> Tensor:
        aligned = [rescaled(x, factor) for x, factor in zip(maps, (0.25, 0.5, 1, 2), strict=True)]
        fused = self.fuse(torch.cat(aligned, dim=1))
        context = self.context(rescaled(fused, 0.5)).contiguous(memory_format=torch.channels_last)
        return fused + rescaled(context, 2)


class Inject(nn.Module):
    """The global features gate a level's own and are added to them, as in Gold-YOLO."""

    def __init__(self, inputs: int, share: int, width: int, factor: float) -> None:
        super().__init__()
        self.factor = factor
        self.local = ConvNorm(inputs, width)
        self.gate = ConvNorm(share, width, act=nn.Sigmoid())
        self.embed = ConvNorm(share, width)
        self.blend = rep_block(width, width)

    def forward(self, level: Tensor, gathered: Tensor) -> Tensor:
        gathered = rescaled(gathered, min(self.factor, 1))  # the 1x1 layers run at the coarser of the two sizes
        gate, embedded = (rescaled(layer(gathered), max(self.factor, 1)) for layer in (self.gate, self.embed))
        return self.blend(self.local(level) * gate + embedded)


class GatherDistribute(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gather = Gather()
        self.injects = nn.ModuleList(map(Inject, CHANNELS[1:], SHARES, WIDTHS, (2, 1, 0.5)))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        shares = self.gather(maps).split(SHARES, dim=1)
        return [inject(level, share) for inject, level, share in zip(self.injects, maps[1:], shares, strict=True)]


class Laterals(nn.Module):
    """What stands in for the neck in the reduced models: a 1x1 layer on each level."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(ConvNorm(*sides, act=nn.ReLU()) for sides in zip(CHANNELS[1:], WIDTHS, strict=True))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        return [layer(level) for layer, level in zip(self.layers, maps[1:], strict=True)]

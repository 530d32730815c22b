"""GD-Det's backbone (Section 3.2): RepVGG blocks, and multi-concat blocks between them."""

import torch
from torch import Tensor, nn

from marinedet.models.layers import ConvNorm, RepVGG

CHANNELS = (32, 64, 128, 192)  # at strides 4, 8, 16 and 32
STEM = 16
BRANCHES = (32, 48, 64)  # width of a multi-concat block's paths, from stride 8


def rep_block(inputs: int, outputs: int, stride: int = 1) -> RepVGG:
    return RepVGG(inputs, outputs, nn.ReLU(inplace=True), stride, identity=stride == 1 and inputs == outputs)


class MultiConcat(nn.Module):
    """Three Conv-BN-SiLU paths, one, two and three layers deep, joined and mixed."""

    def __init__(self, channels: int, branch: int) -> None:
        super().__init__()
        self.short = ConvNorm(channels, branch, act=nn.SiLU())
        self.entry = ConvNorm(channels, branch, act=nn.SiLU())
        self.middle = ConvNorm(branch, branch, 3, act=nn.SiLU())
        self.deep = ConvNorm(branch, branch, 3, act=nn.SiLU())
        self.mix = ConvNorm(3 * branch, channels, act=nn.SiLU())

    def forward(self, x: Tensor) -> Tensor:
        middle = self.middle(self.entry(x))
        return self.mix(torch.cat([self.short(x), middle, self.deep(middle)], dim=1))


class RepBackbone(nn.Module):
    def __init__(self, multi_concat: bool) -> None:
        super().__init__()
        # Only strided layers run at strides 2 and 4, where time goes into moving memory rather than arithmetic.
        self.stem = nn.Sequential(rep_block(3, STEM, 2), rep_block(STEM, CHANNELS[0], 2))
        self.stages = nn.ModuleList(
            nn.Sequential(
                rep_block(inputs, outputs, 2),
                MultiConcat(outputs, branch) if multi_concat else nn.Identity(),
                rep_block(outputs, outputs),
            )
            for inputs, outputs, branch in zip(CHANNELS, CHANNELS[1:], BRANCHES, strict=False)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """Maps at strides 4, 8, 16 and 32."""
        maps = [self.stem(images)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps

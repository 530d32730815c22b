"""HGNetv2-B0, the backbone of both D-FINE sizes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from marinedet.models.layers import ConvNorm

CHANNELS = {4: 64, 8: 256, 16: 512, 32: 1024}  # of the output at each stride


class AffineReLU(nn.Module):
    """ReLU followed by one learned scale and shift."""

    def __init__(self) -> None:
        super().__init__()
        # Zero-dimensional, so that they do not promote half-precision activations to float32.
        self.scale = nn.Parameter(torch.tensor(1.0))
        self.shift = nn.Parameter(torch.tensor(0.0))

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x, inplace=True) * self.scale + self.shift


def unit(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> ConvNorm:
    return ConvNorm(inputs, outputs, kernel, stride, groups, AffineReLU())


class Stem(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.entry = unit(3, 16, 3, stride=2)
        self.squeeze = unit(16, 8, 2)
        self.expand = unit(8, 16, 2)
        self.reduce = unit(32, 16, 3, stride=2)
        self.mix = unit(16, 16)

    def forward(self, x: Tensor) -> Tensor:
        x = F.pad(self.entry(x), [0, 1, 0, 1])
        branch = self.expand(F.pad(self.squeeze(x), [0, 1, 0, 1]))
        return self.mix(self.reduce(torch.cat([F.max_pool2d(x, 2, stride=1), branch], dim=1)))


class Block(nn.Module):
    """Three chained layers, whose outputs are joined with the input and mixed."""

    def __init__(self, inputs: int, middle: int, outputs: int, light: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(ConvNorm(width, middle), unit(middle, middle, 5, groups=middle))
            if light
            else unit(width, middle, 3)
            for width in (inputs, middle, middle)
        )
        self.mix = nn.Sequential(unit(inputs + 3 * middle, outputs // 2), unit(outputs // 2, outputs))
        self.residual = inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        chain = [x]
        for layer in self.layers:
            chain.append(layer(chain[-1]))
        mixed = self.mix(torch.cat(chain, dim=1))
        return mixed + x if self.residual else mixed


class Stage(nn.Module):
    def __init__(self, inputs: int, middle: int, outputs: int, blocks: int, light: bool, halve: bool = True) -> None:
        super().__init__()
        self.downsample = ConvNorm(inputs, inputs, 3, stride=2, groups=inputs) if halve else nn.Identity()
        self.blocks = nn.Sequential(*(Block(outputs if n else inputs, middle, outputs, light) for n in range(blocks)))

    def forward(self, x: Tensor) -> Tensor:
        return self.blocks(self.downsample(x))


class HGNet(nn.Module):
    def __init__(self, levels: int) -> None:
        super().__init__()
        self.levels = levels
        self.stem = Stem()
        self.stages = nn.ModuleList(
            [
                Stage(16, 16, 64, blocks=1, light=False, halve=False),
                Stage(64, 32, 256, blocks=1, light=False),
                Stage(256, 64, 512, blocks=2, light=True),
                Stage(512, 128, 1024, blocks=1, light=True),
            ]
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """The coarsest `levels` feature maps, fine to coarse."""
        maps = [self.stem(images)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[-self.levels :]

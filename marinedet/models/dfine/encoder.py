"""D-FINE's hybrid encoder: attention on the coarsest level, then top-down and bottom-up fusion."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from marinedet.models.layers import ConvNorm, GlobalAttention, RepVGG

HEADS = 8


class CrossStage(nn.Module):
    """A RepVGG path added to a shortcut, then a 3x3."""

    def __init__(self, inputs: int, outputs: int, depth: int) -> None:
        super().__init__()
        self.entry = ConvNorm(inputs, outputs, act=nn.SiLU())
        self.shortcut = ConvNorm(inputs, outputs, act=nn.SiLU())
        self.blocks = nn.Sequential(*(RepVGG(outputs, outputs, nn.SiLU()) for _ in range(depth)))
        self.exit = ConvNorm(outputs, outputs, 3, act=nn.SiLU())

    def forward(self, x: Tensor) -> Tensor:
        return self.exit(self.blocks(self.entry(x)) + self.shortcut(x))


class Fusion(nn.Module):
    """Merges two maps of the same size into one."""

    def __init__(self, width: int, branch: int, depth: int) -> None:
        super().__init__()
        self.width = width
        self.entry = ConvNorm(2 * width, 2 * width, act=nn.SiLU())
        self.first = CrossStage(width, branch, depth)
        self.second = CrossStage(branch, branch, depth)
        self.exit = ConvNorm(2 * width + 2 * branch, width, act=nn.SiLU())

    def forward(self, resized: Tensor, level: Tensor) -> Tensor:
        both = self.entry(torch.cat([resized, level], dim=1))
        first = self.first(both[:, self.width :])
        return self.exit(torch.cat([both, first, self.second(first)], dim=1))


class HybridEncoder(nn.Module):
    def __init__(self, channels: list[int], width: int, branch: int, depth: int) -> None:
        super().__init__()
        joints = range(len(channels) - 1)
        self.project = nn.ModuleList(ConvNorm(inputs, width) for inputs in channels)
        self.context = GlobalAttention(width, HEADS, 4 * width, nn.GELU())
        self.lateral = nn.ModuleList(ConvNorm(width, width) for _ in joints)
        self.top_down = nn.ModuleList(Fusion(width, branch, depth) for _ in joints)
        self.downsample = nn.ModuleList(
            nn.Sequential(ConvNorm(width, width), ConvNorm(width, width, 3, stride=2, groups=width)) for _ in joints
        )
        self.bottom_up = nn.ModuleList(Fusion(width, branch, depth) for _ in joints)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        """Maps in and out run fine to coarse."""
        levels = [project(level) for project, level in zip(self.project, features, strict=True)]
        levels[-1] = self.context(levels[-1])
        for step, (lateral, fuse) in enumerate(zip(self.lateral, self.top_down, strict=True)):
            coarse = len(levels) - 1 - step
            levels[coarse] = lateral(levels[coarse])
            levels[coarse - 1] = fuse(F.interpolate(levels[coarse], scale_factor=2.0), levels[coarse - 1])
        for fine, (downsample, fuse) in enumerate(zip(self.downsample, self.bottom_up, strict=True)):
            levels[fine + 1] = fuse(downsample(levels[fine]), levels[fine + 1])
        return levels

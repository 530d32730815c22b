"""GD-Det's heads (Section 3.4): a class, a box and an objectness for each cell of three levels.

They have no BatchNorm, so each image's predictions depend on its own features alone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from marinedet.models.layers import cell_indices

STRIDES = (8, 16, 32)
FIRST_REACH = 2.0  # cells from a cell's centre to each edge of its box, before training


@dataclass
class Dense:
    """Predictions for all N cells, level after level, in float32."""

    classes: Tensor  # (B, N, K) logits, given that there is an object
    objectness: Tensor  # (B, N, 1) logits
    boxes: Tensor  # (B, N, 4) corners in input pixels
    grids: list[tuple[int, int]]  # each level's rows and columns


def _hidden(inputs: int, outputs: int, kernel: int) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    nn.init.kaiming_normal_(conv.weight)
    return nn.Sequential(conv, nn.ReLU(inplace=True))


def _output(inputs: int, outputs: int, bias: float) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, 1)
    assert conv.bias is not None
    nn.init.normal_(conv.weight, std=0.01)
    nn.init.constant_(conv.bias, bias)
    return conv


class LevelHead(nn.Module):
    """Decoupled, each output has a branch of its own. Otherwise all three share one 1x1 layer."""

    def __init__(self, inputs: int, classes: int, decoupled: bool) -> None:
        super().__init__()
        widths = (inputs, 32, max(64, 3 * inputs // 4)) if decoupled else (64, 64, 64)
        self.shared = nn.Identity() if decoupled else _hidden(inputs, widths[0], 1)
        self.branches = nn.ModuleList(
            _hidden(inputs, width, kernel) if decoupled else nn.Identity()
            for width, kernel in zip(widths, (1, 1, 3), strict=True)
        )
        self.class_output = _output(widths[0], classes, 0)
        self.object_output = _output(widths[1], 1, -math.log(199))
        self.box_output = _output(widths[2], 4, FIRST_REACH)

    def forward(self, level: Tensor) -> list[Tensor]:
        """Class logits, objectness logits, and distances to the four edges in cells: each (B, H * W, C)."""
        shared = self.shared(level)
        outputs = zip((self.class_output, self.object_output, self.box_output), self.branches, strict=True)
        return [output(branch(shared)).permute(0, 2, 3, 1).flatten(1, 2) for output, branch in outputs]


class Head(nn.Module):
    def __init__(self, widths: Sequence[int], classes: int, decoupled: bool) -> None:
        super().__init__()
        self.levels = nn.ModuleList(LevelHead(width, classes, decoupled) for width in widths)

    def forward(self, levels: list[Tensor]) -> Dense:
        outputs = [head(level) for head, level in zip(self.levels, levels, strict=True)]
        classes, objectness, reach = (torch.cat(parts, dim=1).float() for parts in zip(*outputs, strict=True))
        centres, steps = [], []
        for level, stride in zip(levels, STRIDES, strict=True):
            rows, columns = cell_indices(level)
            centres.append((torch.stack([columns, rows, columns, rows], dim=1) + 0.5) * stride)
            forward = torch.full_like(rows, stride)
            steps.append(torch.stack([-forward, -forward, forward, forward], dim=1))
        # Distances may be negative, so a cell can describe an object too small to cover its centre.
        boxes = torch.cat(centres) + reach * torch.cat(steps)
        return Dense(classes, objectness, boxes, [(level.shape[2], level.shape[3]) for level in levels])

"""Multi-scale deformable attention, in D-FINE's form with no value or output projection."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from marinedet.models.dfine.encoder import HEADS


class Sample(nn.Module):
    """Weighted sum of bilinear samples. A module of its own, so that FLOP counting can see it."""

    def forward(self, values: Tensor, grid: Tensor, weights: Tensor) -> Tensor:
        """values: (N, C, H, W). grid: (N, Q, P, 2) in [-1, 1]. weights: (N, Q, P). Returns (N, C, Q)."""
        return (F.grid_sample(values, grid, align_corners=False) * weights[:, None]).sum(-1)


class DeformableAttention(nn.Module):
    reach: Tensor

    def __init__(self, width: int, points: tuple[int, ...]) -> None:
        super().__init__()
        self.width, self.points = width, points
        self.offsets = nn.Linear(width, HEADS * sum(points) * 2)
        self.weights = nn.Linear(width, HEADS * sum(points))
        self.sample = Sample()
        reach = torch.tensor([0.5 / count for count in points for _ in range(count)])
        self.register_buffer("reach", reach[:, None], persistent=False)

        # Each head starts by looking along its own direction, from the box's centre out to its edge.
        angles = torch.arange(HEADS) * (2 * math.pi / HEADS)
        directions = torch.stack([angles.cos(), angles.sin()], dim=1)
        directions /= directions.abs().amax(dim=1, keepdim=True)
        steps = torch.cat([torch.arange(1, count + 1) for count in points])
        self.offsets.bias.data = (directions[:, None] * steps[:, None]).flatten()
        for tensor in (self.offsets.weight, self.weights.weight, self.weights.bias):
            nn.init.zeros_(tensor)

    def forward(self, queries: Tensor, boxes: Tensor, values: list[Tensor]) -> Tensor:
        """queries: (B, Q, C). boxes: (B, Q, 4) as fractions of each side. values: (B * HEADS, C / HEADS, H, W) each."""
        batch, total = queries.shape[0], sum(self.points)
        offsets = self.offsets(queries).float().reshape(batch, -1, HEADS, total, 2).transpose(1, 2)
        weights = self.weights(queries).float().reshape(batch, -1, HEADS, total).transpose(1, 2).softmax(-1)
        boxes = 2 * boxes[:, None, :, None]
        grid = (boxes[..., :2] - 1) + offsets * (boxes[..., 2:] * self.reach)  # (B, HEADS, Q, P, 2)
        grids, shares = grid.flatten(0, 1).split(self.points, 2), weights.flatten(0, 1).split(self.points, 2)
        first, *others = (self.sample(*level) for level in zip(values, grids, shares, strict=True))
        return sum(others, first).reshape(batch, self.width, -1).transpose(1, 2)

"""GD-Det's feature alignment (Eq. 2): the maximum mean discrepancy between two domains."""

import torch
from torch import Tensor

BANDWIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)  # as multiples of the mean squared distance within the batch
FLOOR = 1e-6  # the square root has no finite slope at 0


def discrepancy(source: Tensor, target: Tensor) -> Tensor:
    """MMD of (n, C) and (m, C) under a mean of Gaussian kernels. It does not depend on the features' scale."""
    both = torch.cat([source, target]).float()
    distances = (both[:, None] - both).square().sum(2)
    distances = distances / distances.mean().clamp(min=1e-12)
    kernel = torch.stack([(-distances / bandwidth).exp() for bandwidth in BANDWIDTHS]).mean(0)
    count = len(source)
    squared = kernel[:count, :count].mean() + kernel[count:, count:].mean() - 2 * kernel[:count, count:].mean()
    return (squared.clamp(min=0) + FLOOR).sqrt()


def alignment_loss(maps: list[Tensor], sources: int) -> Tensor:
    """The mean MMD of globally pooled maps (B, C, H, W), between the first `sources` images and the others."""
    pooled = [level.mean((2, 3), dtype=torch.float32) for level in maps]
    return torch.stack([discrepancy(x[:sources], x[sources:]) for x in pooled]).mean()

"""Contrastive denoising: extra training queries made from noised targets, which need no matching."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from marinedet.models.geometry import to_centres, to_corners
from marinedet.models.network import Targets, send

LABEL_NOISE = 0.25


@dataclass
class NoisedQueries:
    """G groups of M positives followed by M negatives: D = 2GM slots per image."""

    labels: Tensor  # (B, D); the class count marks padding
    boxes: Tensor  # (B, D, 4) as (cx, cy, w, h)
    matches: np.ndarray  # (B, D): the target that a slot must find, or -1 for negatives and padding
    groups: int

    def visibility(self, ordinary: int) -> Tensor:
        """Which queries may attend to which, with the noised ones first: each sees its group and the ordinary ones."""
        slots = self.labels.shape[1]
        group = (torch.arange(slots + ordinary, device=self.labels.device) // (slots // self.groups)).clamp(
            max=self.groups
        )
        return (group[:, None] == group) | (group == self.groups)


def noised_queries(targets: Targets, classes: int, budget: int) -> NoisedQueries:
    """`targets` holds (cx, cy, w, h) fractions. `budget` is the number of positives to aim for, per image."""
    most = targets.labels.shape[1]
    groups = max(1, budget // most)
    slot = np.arange(2 * groups * most)
    real = slot % most < np.array(targets.counts)[:, None]
    negative = slot // most % 2 == 1

    labels, boxes = targets.labels.repeat(1, 2 * groups), targets.boxes.repeat(1, 2 * groups, 1)
    device = boxes.device
    redrawn = torch.rand(labels.shape, device=device) < LABEL_NOISE
    labels = torch.where(redrawn, torch.randint_like(labels, classes), labels)
    distance = torch.rand_like(boxes) + send(negative, device)[:, None]
    sign = torch.randint_like(boxes, 2) * 2 - 1
    moved = to_corners(boxes) + sign * distance * boxes[..., 2:].repeat(1, 1, 2) / 2
    is_real = send(real, device)
    return NoisedQueries(
        labels=torch.where(is_real, labels, classes),
        boxes=torch.where(is_real[..., None], to_centres(moved.clamp(0, 1)).abs(), 0),
        matches=np.where(real & ~negative, slot % most, -1),
        groups=groups,
    )

"""Hungarian matching of queries to targets. A match array holds each query's target index, or -1."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from marinedet.models.geometry import iou_and_giou, to_corners
from marinedet.models.network import Targets


@torch.no_grad()
def match(logits: Tensor, boxes: Tensor, targets: Targets) -> np.ndarray:
    """Match each of S heads on its own: logits (S, B, Q, K), boxes (S, B, Q, 4) -> (S, B, Q)."""
    heads, _, queries, _ = logits.shape
    p = logits.gather(3, targets.labels[:, None].expand(heads, -1, queries, -1)).sigmoid()  # (S, B, Q, M)
    focal = 0.75 * p**2 * (1 - p + 1e-8).log() - 0.25 * (1 - p) ** 2 * (p + 1e-8).log()
    boxes, wanted = boxes[..., None, :], targets.boxes[:, None]
    giou = iou_and_giou(to_corners(boxes), to_corners(wanted))[1]
    cost = 2 * focal + 5 * (boxes - wanted).abs().sum(-1) - 2 * giou
    costs = cost.nan_to_num(1.0, 1.0, 1.0).cpu().numpy()  # the step's only copy to the host

    matches = np.full(costs.shape[:3], -1)
    for head, image in np.ndindex(*costs.shape[:2]):
        rows, columns = linear_sum_assignment(costs[head, image, :, : targets.counts[image]])
        matches[head, image, rows] = columns
    return matches


def union(matches: np.ndarray) -> np.ndarray:
    """GO-LSD's pooled matching, in which each query keeps the target that most heads gave it: (S, B, Q) -> (B, Q)."""
    votes = (matches[:, None] == matches).sum(axis=0) * (matches >= 0)
    return np.take_along_axis(matches, votes.argmax(axis=0)[None], axis=0)[0]

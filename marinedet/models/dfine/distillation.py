"""W-MTD's distribution path (Eq. 6 to 8): the teacher's last edge distributions guide every student layer.

Two models order their queries differently and measure their bins from different frames, so the queries are first
paired, and the teacher's distributions moved into the student's frames.
"""

import numpy as np
import torch
from torch import Tensor

from marinedet.models.dfine.decoder import Predictions
from marinedet.models.dfine.distribution import EdgeBins
from marinedet.models.dfine.loss import divergence
from marinedet.models.dfine.matcher import match
from marinedet.models.geometry import iou_and_giou, to_corners
from marinedet.models.network import Targets, send

PARTNER_IOU = 0.5  # an unmatched query that overlaps no teacher box by this much has no partner
EMPTY_BIN = 1e-7


def pair_queries(boxes: Tensor, matches: np.ndarray, teacher: Predictions, targets: Targets) -> Tensor:
    """Each student query's teacher query, or -1: (B, Q). `boxes` (B, Q, 4) and `matches` (B, Q) are the student's."""
    overlaps, _ = iou_and_giou(to_corners(boxes)[:, :, None], to_corners(teacher.boxes[-1])[:, None])
    overlap, nearest = overlaps.max(dim=2)

    (teacher_matches,) = match(teacher.logits[-1:], teacher.boxes[-1:], targets)
    of_target = np.full((len(matches), targets.labels.shape[1] + 1), -1)  # the spare column answers for "no target"
    image, query = np.nonzero(teacher_matches >= 0)
    of_target[image, teacher_matches[image, query]] = query
    stacked = np.stack([matches >= 0, np.take_along_axis(of_target, matches, axis=1)])
    matched, shared = send(stacked, boxes.device)
    return torch.where(matched.bool(), shared, torch.where(overlap >= PARTNER_IOU, nearest, -1))


def rebinned(probabilities: Tensor, source: Tensor, frame: Tensor, bins: EdgeBins) -> Tensor:
    """Distributions (..., 4, BINS) around the frames `source` (..., 4), as distributions around `frame`.

    Each bin's mass is shared by the two new bins on either side of its position, which keeps the mean.
    """
    positions = bins.positions(bins.offsets[:, None], source[..., None, :])  # (..., BINS, 4)
    below, above_share = (part.mT for part in bins.encode(positions, frame[..., None, :]))
    moved = torch.zeros_like(probabilities).scatter_add_(-1, below, probabilities * (1 - above_share))
    return moved.scatter_add_(-1, below + 1, probabilities * above_share)


def distribution_loss(
    student: Predictions,
    matches: np.ndarray,
    teacher: Predictions,
    targets: Targets,
    bins: EdgeBins,
    temperature: float,
) -> Tensor:
    """The decoupled distillation focal loss, summed over the student's layers."""
    layers, device = len(student.edges), student.edges.device
    with torch.no_grad():
        partners = pair_queries(student.boxes[layers - 1], matches, teacher, targets)
        rows = torch.arange(len(partners), device=device)[:, None]
        wanted = rebinned(
            teacher.edges[-1][rows, partners].softmax(-1), teacher.frame[rows, partners], student.frame, bins
        )

        target = send(matches, device)
        truths = torch.nn.functional.pad(targets.boxes, [0, 0, 0, 1])[rows, target]  # -1 reads the padding
        iou, _ = iou_and_giou(to_corners(student.boxes[:layers]), to_corners(truths))
        confidence = student.logits[:layers].amax(-1).sigmoid()
        matched, unmatched = (partners >= 0) & (target >= 0), (partners >= 0) & (target < 0)
        # sqrt(K) times a mean over K queries is their sum over sqrt(K).
        root_matched, root_unmatched = matched.sum().sqrt(), unmatched.sum().sqrt()
        weight = iou * matched / root_matched.clamp(min=1) + confidence * unmatched / root_unmatched.clamp(min=1)
        weight /= (root_matched + root_unmatched).clamp(min=1)
    return (weight * divergence(student.edges, (wanted + EMPTY_BIN).log(), temperature)).sum()

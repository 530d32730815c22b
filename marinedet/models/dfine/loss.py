"""The DEIM loss for D-FINE: MAL, L1, GIoU, FGL and self-distillation, computed for all heads at once."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor

from marinedet.models.dfine.decoder import Predictions
from marinedet.models.dfine.distribution import EdgeBins
from marinedet.models.geometry import iou_and_giou, to_corners
from marinedet.models.network import Targets, send

MAL_GAMMA = 1.5
TEMPERATURE = 5.0
WEIGHTS = {"mal": 1.0, "l1": 5.0, "giou": 2.0, "fgl": 0.15, "ddf": 1.5}


@dataclass
class Assignment:
    """Which query answers for which target, and what the sums over them are divided by."""

    own: np.ndarray  # (S, B, Q): each head's matches, for the class loss
    pooled: np.ndarray  # (B, Q): the matches for all box losses
    own_count: float
    pooled_count: float
    matched_share: float  # the matched queries' part of the distillation loss


def mean_over_processes(*counts: int) -> list[float]:
    """Normalisers that are the same in every process, and at least 1."""
    total = torch.tensor(counts, dtype=torch.float32)
    if dist.is_initialized():
        dist.all_reduce(total)
        total /= dist.get_world_size()
    return total.clamp(min=1).tolist()


def matched_share(matched: int, unmatched: int) -> float:
    """Square roots keep the few matched queries from drowning among the unmatched ones."""
    return math.sqrt(matched) / max(math.sqrt(matched) + math.sqrt(unmatched), 1)


def pair_indices(matches: np.ndarray, device: torch.device) -> tuple[Tensor, ...]:
    """One index tensor per axis of `matches` for its matched entries, then one for their targets."""
    where = np.nonzero(matches >= 0)
    return send(np.stack([*where, matches[where]]), device).unbind()


def matchability_aware_loss(predictions: Predictions, targets: Targets, matches: np.ndarray) -> Tensor:
    """Cross-entropy towards IoU^1.5 for a matched class, and towards 0, damped when easy, for the rest: (S,)."""
    logits = predictions.logits
    head, image, query, target = pair_indices(matches, logits.device)
    with torch.no_grad():
        iou, _ = iou_and_giou(
            to_corners(predictions.boxes[head, image, query]), to_corners(targets.boxes[image, target])
        )
        positive = (head, image, query, targets.labels[image, target])
        wanted = torch.zeros_like(logits).index_put_(positive, iou**MAL_GAMMA)
        weight = (logits.sigmoid() ** MAL_GAMMA).index_put_(positive, torch.ones_like(iou))
    return F.binary_cross_entropy_with_logits(logits, wanted, weight, reduction="none").sum(dim=(1, 2, 3))


def divergence(student: Tensor, teacher: Tensor, temperature: float) -> Tensor:
    """T^2 KL(teacher || student) of tempered edge logits, averaged over the edges: (..., 4, BINS) -> (...)."""
    wanted, got = (teacher / temperature).log_softmax(-1), (student / temperature).log_softmax(-1)
    return temperature**2 * (wanted.exp() * (wanted - got)).sum(-1).mean(-1)


def loss_terms(
    predictions: Predictions, targets: Targets, assignment: Assignment, bins: EdgeBins, self_distil: bool = True
) -> dict[str, Tensor]:
    """Each weighted term, as a vector with an entry for each head that it applies to."""
    layers = len(predictions.edges)
    image, query, target = pair_indices(assignment.pooled, predictions.logits.device)
    boxes, wanted = predictions.boxes[:, image, query], targets.boxes[image, target]  # (S, P, 4), (P, 4)
    iou, giou = iou_and_giou(to_corners(boxes), to_corners(wanted))
    iou = iou[:layers].detach()

    below, above_share = bins.encode(to_corners(wanted), predictions.frame[image, query])
    neighbours = torch.stack([below, below + 1], dim=-1).expand(layers, -1, -1, -1)
    low, high = predictions.edges[:, image, query].log_softmax(-1).gather(-1, neighbours).unbind(-1)
    surprise = -torch.lerp(low, high, above_share).sum(-1)  # (L, P)

    terms = {
        "mal": matchability_aware_loss(predictions, targets, assignment.own) / assignment.own_count,
        "l1": (boxes - wanted).abs().sum(dim=(1, 2)) / assignment.pooled_count,
        "giou": (1 - giou).sum(1) / assignment.pooled_count,
        "fgl": (iou * surprise).sum(1) / assignment.pooled_count,
    }
    if self_distil:
        gap = divergence(predictions.edges[:-1], predictions.edges[-1].detach(), TEMPERATURE)  # (L - 1, B, Q)
        confidence = predictions.logits[layers - 1].detach().amax(-1).sigmoid()
        share, matched = assignment.matched_share, len(image)
        weight = (confidence * (1 - share) / max(confidence.numel() - matched, 1)).repeat(layers - 1, 1, 1)
        weight[:, image, query] = iou[:-1] * share / max(matched, 1)
        terms["ddf"] = (weight * gap).sum(dim=(1, 2))
    return {name: WEIGHTS[name] * term for name, term in terms.items()}

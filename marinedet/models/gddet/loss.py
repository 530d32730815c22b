"""GD-Det's loss: task-aligned assignment (TOOD, arXiv:2108.07755), with YOLOX's split of objectness and class.

An object considers only a fixed patch of cells around its centre, so the cost is linear in objects and no shape
depends on the data.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from marinedet.models.gddet.head import STRIDES, Dense
from marinedet.models.geometry import iou_and_giou, to_centres
from marinedet.models.network import Targets, send

PATCH = 5  # cells across, on each level
MIN_SIDE = 16  # a smaller object counts as this large when choosing its cells, so that it always has some
POSITIVES = 10  # per object
SCORE_POWER, IOU_POWER = 0.5, 6.0
WEIGHTS = {"object": 1.0, "class": 1.0, "giou": 5.0, "l1": 2.0}
TINY = 1e-30


def nearby_cells(boxes: Tensor, grids: list[tuple[int, int]]) -> tuple[Tensor, Tensor]:
    """For boxes (B, M, 4): the cells around each, and whether they lie in it. Two of (B, M, 3 * PATCH * PATCH)."""
    centres, sizes = to_centres(boxes)[..., None].split(2, dim=2)  # (B, M, 2, 1) each
    offsets = torch.arange(PATCH, device=boxes.device) - PATCH // 2
    cells, inside, first = [], [], 0
    for stride, (rows, columns) in zip(STRIDES, grids, strict=True):
        steps = (centres / stride).floor().long() + offsets  # (B, M, 2, PATCH)
        near = ((steps + 0.5) * stride - centres).abs() <= sizes.clamp(min=MIN_SIDE) / 2
        (x, y), (near_x, near_y) = steps.unbind(2), (near & (steps >= 0)).unbind(2)
        cells.append(first + y.clamp(0, rows - 1)[..., None] * columns + x.clamp(0, columns - 1)[..., None, :])
        inside.append((near_y & (y < rows))[..., None] & (near_x & (x < columns))[..., None, :])
        first += rows * columns
    return torch.cat(cells, dim=2).flatten(2), torch.cat(inside, dim=2).flatten(2)


def _at(values: Tensor, cells: Tensor) -> Tensor:
    """(B, N, C) at cells (B, M, P) -> (B, M, P, C)."""
    picked = values.gather(1, cells.flatten(1)[..., None].expand(-1, -1, values.shape[2]))
    return picked.reshape(*cells.shape, values.shape[2])


def _greatest_per_cell(values: Tensor, cells: Tensor, total: int) -> Tensor:
    """(B, M, P) -> (B, N), zero where no value falls."""
    return values.new_zeros(len(values), total).scatter_reduce_(1, cells.flatten(1), values.flatten(1), "amax")


@torch.no_grad()
def assign(dense: Dense, targets: Targets) -> tuple[Tensor, Tensor, Tensor]:
    """Each object's cells, their weights (1 for its best, 0 for none) and wanted objectness: (B, M, POSITIVES)."""
    cells, inside = nearby_cells(targets.boxes, dense.grids)
    counts = send(torch.tensor(targets.counts), cells.device)
    inside &= (torch.arange(cells.shape[1], device=cells.device) < counts[:, None])[..., None]
    overlaps, _ = iou_and_giou(_at(dense.boxes, cells), targets.boxes[:, :, None])
    own_class = _at(dense.classes.flatten(1)[..., None], cells * dense.classes.shape[2] + targets.labels[..., None])
    scores = (own_class.sigmoid() * _at(dense.objectness, cells).sigmoid())[..., 0]
    alignment = (scores**SCORE_POWER * overlaps**IOU_POWER).clamp(min=TINY) * inside

    def relative(values: Tensor) -> Tensor:
        return values / values.amax(dim=2, keepdim=True).clamp(min=TINY)

    alignment, best = alignment.topk(POSITIVES, dim=2)
    cells, overlaps = cells.gather(2, best), overlaps.gather(2, best)
    # A contested cell goes to the object that needs it most, so a small one keeps a cell beside a large one.
    claims = relative(alignment) * (1 + overlaps / 100)
    winning = _at(_greatest_per_cell(claims, cells, dense.boxes.shape[1])[..., None], cells)[..., 0]
    weights = relative(alignment * (claims >= winning))
    return cells, weights, weights * (overlaps * (weights > 0)).amax(dim=2, keepdim=True)


def dense_losses(dense: Dense, targets: Targets) -> dict[str, Tensor]:
    with torch.autocast(dense.boxes.device.type, enabled=False):
        cells, weights, quality = assign(dense, targets)
        wanted = _greatest_per_cell(quality, cells, dense.boxes.shape[1])
        classes, boxes, truth = _at(dense.classes, cells), _at(dense.boxes, cells), targets.boxes[:, :, None]
        is_class = targets.labels[..., None, None] == torch.arange(classes.shape[3], device=classes.device)
        sides = to_centres(truth)[..., 2:].clamp(min=MIN_SIDE).repeat(1, 1, 1, 2)
        per_positive = {
            "class": F.binary_cross_entropy_with_logits(
                classes, is_class.float().expand_as(classes), reduction="none"
            ).sum(3),
            "giou": 1 - iou_and_giou(boxes, truth)[1],
            "l1": ((boxes - truth).abs() / sides).mean(3),  # still pulls on a box that is inside out
        }
        terms = {"object": F.binary_cross_entropy_with_logits(dense.objectness[..., 0], wanted, reduction="sum")}
        terms |= {name: (values * weights).sum() for name, values in per_positive.items()}
        total = weights.sum().clamp(min=1)
        return {name: WEIGHTS[name] * term / total for name, term in terms.items()}

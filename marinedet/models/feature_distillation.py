"""W-MTD's feature path (Eq. 2 to 5): each student channel learns from the teacher channels most like it."""

import torch
import torch.distributed as dist
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

SOLVE_EVERY = 64  # steps; a matching that changed with every batch would be noise


def channel_distances(student: Tensor, teacher: Tensor) -> Tensor:
    """Squared distance of every pair of channels (Eq. 2): (Cs, N), (Ct, N) -> (Cs, Ct)."""
    return student.square().sum(1)[:, None] + teacher.square().sum(1) - 2 * student @ teacher.T


def balanced_groups(distances: Tensor) -> Tensor:
    """The cheapest alpha = Ct // Cs teacher channels for each student channel, none shared (Eq. 3): (Cs, alpha)."""
    students, teachers = distances.shape
    _, columns = linear_sum_assignment(distances.repeat_interleave(teachers // students, dim=0).cpu().numpy())
    return torch.as_tensor(columns, device=distances.device).reshape(students, -1)


def pooled_target(teacher: Tensor, groups: Tensor, margins: Tensor) -> Tensor:
    """Each group's strongest signed value (Eq. 4), floored at its channel's margin: (Ct, N) -> (Cs, N)."""
    floored = torch.maximum(teacher, margins[:, None])
    first, *others = groups.unbind(1)
    strongest, target = teacher[first].abs(), floored[first]
    for channels in others:
        strength = teacher[channels].abs()
        target = torch.where(strength > strongest, floored[channels], target)
        strongest = torch.maximum(strongest, strength)
    return target


class FeatureDistillation(nn.Module):
    """The loss at one level. Its matching and margins are buffers, so they resume with the run."""

    distances: Tensor
    groups: Tensor
    negatives: Tensor
    steps: Tensor

    def __init__(self, student_channels: int, teacher_channels: int) -> None:
        super().__init__()
        alpha = teacher_channels // student_channels
        self.register_buffer("distances", torch.zeros(student_channels, teacher_channels))  # since the last solve
        self.register_buffer("groups", torch.zeros(student_channels, alpha, dtype=torch.long))
        self.register_buffer("negatives", torch.zeros(2, teacher_channels))  # their sum and their count, so far
        self.register_buffer("steps", torch.tensor(0))

    @property
    def margins(self) -> Tensor:
        """Each teacher channel's mean negative activation."""
        return self.negatives[0] / self.negatives[1].clamp(min=1e-9)

    @torch.no_grad()
    def _observe(self, student: Tensor, teacher: Tensor) -> None:
        negatives = torch.stack([teacher.clamp(max=0).sum(1), (teacher < 0).sum(1)])
        seen = (torch.cat([channel_distances(student, teacher), negatives]) / teacher.shape[1]).nan_to_num(0, 0, 0)
        if dist.is_initialized():
            dist.all_reduce(seen)
        self.distances += seen[:-2]
        self.negatives += seen[-2:]
        self.steps += 1
        steps = int(self.steps)
        if steps % SOLVE_EVERY == 0 or steps & (steps - 1) == 0:  # at first also after 1, 2, 4, ... steps
            self.groups.copy_(balanced_groups(self.distances))
            self.distances.zero_()

    def forward(self, student: Tensor, teacher: Tensor) -> Tensor:
        """Eq. 5, for maps of shape (B, Cs, H, W) and (B, Ct, H, W)."""
        student, teacher = (level.transpose(0, 1).flatten(1).float() for level in (student, teacher))
        self._observe(student, teacher)
        return F.mse_loss(student, pooled_target(teacher, self.groups, self.margins))

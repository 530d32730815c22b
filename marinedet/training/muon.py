"""Muon (Jordan et al., 2024): momentum whose singular values are evened out before each update."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
ITERATIONS = 5
COEFFICIENTS = 3.4445, -4.7750, 2.0315  # the paper's quintic, which drives singular values towards 1


def orthogonalised(matrices: Tensor) -> Tensor:
    """(N, rows, columns) with rows <= columns -> about the nearest matrices whose rows are orthonormal."""
    linear, cubic, quintic = COEFFICIENTS
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


class Muon(torch.optim.Optimizer):
    """Unlike torch's own, it takes convolutions, and works on all weights of one shape at once."""

    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, {})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
            for weight in group["params"]:
                by_shape[weight.shape].append(weight)
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
            for shape, weights in by_shape.items():
                gradients: list[Any] = [weight.grad for weight in weights]
                momenta = [self.state[weight]["momentum"] for weight in weights]
                torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
                ahead = torch.stack(torch._foreach_lerp(gradients, momenta, MOMENTUM)).flatten(2).to(self._dtype)
                tall = ahead.shape[1] > ahead.shape[2]
                updates = orthogonalised(ahead.mT).mT if tall else orthogonalised(ahead)
                size = 0.2 * max(ahead.shape[1:]) ** 0.5  # as large as AdamW's updates, so both share one rate
                torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_add_(weights, updates.float().reshape(-1, *shape).unbind(), alpha=-group["lr"] * size)

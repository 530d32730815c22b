"""Fine-grained distribution refinement: each box edge is a distribution over offsets from a fixed frame box."""

import torch
from torch import Tensor, nn

BINS = 33
SCALE = 4  # an offset of 1 moves an edge by a quarter of the frame's side


class EdgeBins(nn.Module):
    """Converts between edge positions and bins. Edges run left, top, right, bottom; frames are (cx, cy, w, h)."""

    offsets: Tensor
    outward: Tensor

    def __init__(self) -> None:
        super().__init__()
        half = [3 ** (step / 15) - 1 for step in range(1, 16)] + [4.0]  # fine near the frame, coarse far from it
        self.register_buffer("offsets", torch.tensor([-x for x in reversed(half)] + [0.0] + half), persistent=False)
        self.register_buffer("outward", torch.tensor([-1.0, -1.0, 1.0, 1.0]), persistent=False)

    def _origin_and_unit(self, frame: Tensor) -> tuple[Tensor, Tensor]:
        centre, size = frame[..., :2], frame[..., 2:]
        return torch.cat([centre, centre], dim=-1), torch.cat([size, size], dim=-1) * self.outward / SCALE

    def positions(self, offsets: Tensor, frame: Tensor) -> Tensor:
        """Offsets (..., 4) -> corners (..., 4)."""
        origin, unit = self._origin_and_unit(frame)
        return origin + (offsets + SCALE / 2) * unit

    def decode(self, probabilities: Tensor, frame: Tensor) -> Tensor:
        """Distributions (..., 4, BINS) -> expected corners (..., 4)."""
        return self.positions((probabilities * self.offsets).sum(-1), frame)

    def encode(self, corners: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
        """The bin just below each edge, and the share of the edge that belongs to the next bin: two of (..., 4).

        An edge out of range goes wholly to the end bin.
        """
        origin, unit = self._origin_and_unit(torch.cat([frame[..., :2], frame[..., 2:].clamp(min=1e-9)], dim=-1))
        offsets = (corners - origin) / unit - SCALE / 2
        below = (torch.bucketize(offsets.contiguous(), self.offsets, right=True) - 1).clamp(0, BINS - 2)
        low, high = self.offsets[below], self.offsets[below + 1]
        return below, ((offsets - low) / (high - low)).clamp(0, 1)

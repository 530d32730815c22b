"""D-FINE's decoder: pick queries from the encoder's tokens, then refine their boxes layer by layer.

Boxes are (cx, cy, w, h) as fractions of the input's long side. On a square input that is D-FINE's own convention;
on any other it makes the input a crop of the square one, so what a model learns holds at every aspect ratio.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from marinedet.models.dfine.deformable import DeformableAttention
from marinedet.models.dfine.denoising import NoisedQueries
from marinedet.models.dfine.distribution import BINS, EdgeBins
from marinedet.models.dfine.encoder import HEADS
from marinedet.models.geometry import to_centres
from marinedet.models.layers import MLP, SelfAttention, cell_indices

LAYERS = 3
ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU}


@dataclass
class Predictions:
    """Outputs for Q queries, stacked over S heads: the L layers, then "pre", then (if present) the encoder's."""

    logits: Tensor  # (S, B, Q, K)
    boxes: Tensor  # (S, B, Q, 4)
    edges: Tensor  # (L, B, Q, 4, BINS), logits of each layer's edge distributions
    frame: Tensor  # (B, Q, 4), the box that the distributions are offsets from

    def queries(self, part: slice) -> "Predictions":
        return Predictions(self.logits[:, :, part], self.boxes[:, :, part], self.edges[:, :, part], self.frame[:, part])


def to_logit(fractions: Tensor) -> Tensor:
    fractions = fractions.clamp(0, 1)
    return (fractions.clamp(min=1e-5) / (1 - fractions).clamp(min=1e-5)).log()


def zeroed(mlp: MLP) -> MLP:
    """The same MLP, set to start by predicting zero."""
    for tensor in mlp.layers[-1].parameters():
        nn.init.zeros_(tensor)
    return mlp


def class_head(width: int, classes: int) -> nn.Linear:
    head = nn.Linear(width, classes)
    nn.init.constant_(head.bias, -math.log(99))  # every class starts at probability 0.01
    return head


class DecoderLayer(nn.Module):
    def __init__(self, width: int, points: tuple[int, ...], act: nn.Module) -> None:
        super().__init__()
        self.attention = SelfAttention(width, HEADS)
        self.attention_norm = nn.LayerNorm(width)
        self.look = DeformableAttention(width, points)
        self.gate = nn.Linear(2 * width, 2 * width)
        self.gate_norm = nn.LayerNorm(width)
        self.feed = MLP([width, 4 * width, width], act)
        self.feed_norm = nn.LayerNorm(width)
        nn.init.zeros_(self.gate.weight)
        nn.init.zeros_(self.gate.bias)

    def forward(self, x: Tensor, position: Tensor, boxes: Tensor, values: list[Tensor], mask: Tensor | None) -> Tensor:
        x = self.attention_norm(x + self.attention(x, position, mask))
        seen = self.look(x + position, boxes, values)
        keep, take = self.gate(torch.cat([x, seen], dim=-1)).sigmoid().chunk(2, dim=-1)
        x = self.gate_norm(keep * x + take * seen)
        return self.feed_norm((x + self.feed(x)).clamp(-65504, 65504))


class QuerySelection(nn.Module):
    """Scores every encoder token, and proposes a box for the best ones."""

    def __init__(self, width: int, classes: int, queries: int, act: nn.Module) -> None:
        super().__init__()
        self.queries = queries
        self.project = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.score = class_head(width, classes)
        self.box = zeroed(MLP([width, width, width, 4], act))

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Content (B, Q, C), logits (B, Q, K), boxes (B, Q, 4), and the input's (w, h) over its long side."""
        anchors = []
        for index, level in enumerate(levels):
            rows, columns = cell_indices(level)
            cells = torch.stack([columns, rows], dim=1)
            sides = cells[-1] + 1
            centres = (cells + 0.5) / sides.max()
            anchors.append(torch.cat([centres, torch.full_like(centres, 0.05 * 2**index)], dim=1))
        anchor = torch.cat(anchors)
        valid = ((anchor > 0.01) & (anchor < 0.99)).all(dim=1, keepdim=True)
        anchor = torch.where(valid, to_logit(anchor), 1e4)

        tokens = torch.cat([level.flatten(2).transpose(1, 2) for level in levels], dim=1)
        tokens = self.norm(self.project(tokens * valid).float())
        logits = self.score(tokens).float()
        # A small input can have fewer tokens than queries. As a tensor, that limit survives tracing.
        count = torch.as_tensor(tokens.shape[1]).clamp(max=self.queries)
        best = logits.amax(dim=-1).topk(count, dim=1).indices
        content, logits = (x.gather(1, best[..., None].expand(-1, -1, x.shape[2])) for x in (tokens, logits))
        return content, logits, (self.box(content).float() + anchor[best]).sigmoid(), sides / sides.max()


class Decoder(nn.Module):
    def __init__(self, width: int, points: tuple[int, ...], classes: int, queries: int, activation: str) -> None:
        super().__init__()
        act = ACTIVATIONS[activation]()
        self.head_width = width // HEADS
        self.select = QuerySelection(width, classes, queries, act)
        self.label_embedding = nn.Embedding(classes + 1, width, padding_idx=classes)
        self.position = MLP([4, 2 * width, width], act)
        self.frame_head = zeroed(MLP([width, width, width, 4], act))
        self.layers = nn.ModuleList(DecoderLayer(width, points, act) for _ in range(LAYERS))
        self.edge_heads = nn.ModuleList(zeroed(MLP([width, width, width, 4 * BINS], act)) for _ in range(LAYERS))
        self.class_heads = nn.ModuleList(class_head(width, classes) for _ in range(LAYERS))
        self.quality_heads = nn.ModuleList(zeroed(MLP([20, 64, 1], act)) for _ in range(LAYERS))
        self.bins = EdgeBins()
        for name, tensor in self.named_parameters():
            if name.endswith("weight") and (name.startswith(("position", "select.project")) or ".feed." in name):
                nn.init.xavier_uniform_(tensor)

    def forward(self, levels: list[Tensor]) -> Predictions:
        """The last layer's predictions alone."""
        content, _, boxes, extent = self.select(levels)
        return self._refine(content, boxes, levels, extent, None, every_head=False)

    def every_head(self, levels: list[Tensor], noised: NoisedQueries | None) -> tuple[Predictions, Predictions | None]:
        """The predictions of all heads, for the ordinary queries and for the noised ones."""
        content, proposal_logits, proposals, extent = self.select(levels)
        content, boxes, mask, split = content.detach(), proposals.detach(), None, 0
        if noised is not None:
            mask, split = noised.visibility(content.shape[1]), noised.labels.shape[1]
            content = torch.cat([self.label_embedding(noised.labels), content], dim=1)
            boxes = torch.cat([noised.boxes, boxes], dim=1)
        both = self._refine(content, boxes, levels, extent, mask, every_head=True)
        ordinary = both.queries(slice(split, None))
        ordinary.logits = torch.cat([ordinary.logits, proposal_logits[None]])
        ordinary.boxes = torch.cat([ordinary.boxes, proposals[None]])
        return ordinary, both.queries(slice(split)) if split else None

    def _refine(
        self, x: Tensor, box: Tensor, levels: list[Tensor], extent: Tensor, mask: Tensor | None, every_head: bool
    ) -> Predictions:
        values = [level.float().reshape(-1, self.head_width, *level.shape[2:]) for level in levels]
        extent = torch.cat([extent, extent])
        logits, boxes = [], []
        edges: list[Tensor] = []
        for index, layer in enumerate(self.layers):
            previous, x = x, layer(x, self.position(box).clamp(-10, 10), box / extent, values, mask)
            if index == 0:
                first = (self.frame_head(x).float() + to_logit(box)).sigmoid()
                frame = first.detach()
            step = self.edge_heads[index](x + previous.detach() if index else x).float()
            step = step.reshape(x.shape[0], -1, 4, BINS)
            edges.append(edges[-1] + step if index else step)
            probabilities = edges[-1].softmax(-1)
            boxes.append(to_centres(self.bins.decode(probabilities, frame)))
            box = boxes[-1].detach()
            if every_head or index == LAYERS - 1:
                plain = self.class_heads[index](x).float()
                peaks = probabilities.topk(4, dim=-1).values  # sharp distributions mean a trustworthy box
                sharpness = torch.cat([peaks, peaks.mean(-1, keepdim=True)], dim=-1).flatten(2)
                logits.append(plain + self.quality_heads[index](sharpness))
                if index == 0:
                    first_logits = plain
        if not every_head:
            return Predictions(logits[-1][None], boxes[-1][None], edges[-1][None], frame)
        return Predictions(
            torch.stack([*logits, first_logits]), torch.stack([*boxes, first]), torch.stack(edges), frame
        )

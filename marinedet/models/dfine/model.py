"""D-FINE (Peng et al., arXiv:2410.13842), trained as in DEIM (Huang et al., arXiv:2412.04234)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marinedet.models.dfine.backbone import CHANNELS, HGNet
from marinedet.models.dfine.decoder import Decoder, Predictions
from marinedet.models.dfine.denoising import noised_queries
from marinedet.models.dfine.distillation import distribution_loss
from marinedet.models.dfine.encoder import HybridEncoder
from marinedet.models.dfine.loss import Assignment, loss_terms, matched_share, mean_over_processes
from marinedet.models.dfine.matcher import match, union
from marinedet.models.geometry import to_centres, to_corners
from marinedet.models.network import Network, Targets


@dataclass
class TrainingPass:
    """All that one supervised pass computed."""

    predictions: Predictions  # of the ordinary queries
    targets: Targets  # as (cx, cy, w, h) fractions of the long side
    assignment: Assignment
    terms: dict[str, Tensor]  # of the ordinary queries, per head
    denoising: Tensor  # the whole loss of the noised queries

    def losses(self) -> dict[str, Tensor]:
        return {name: term.sum() for name, term in self.terms.items()} | {"denoise": self.denoising}


class DFine(Network):
    def __init__(
        self,
        classes: int,
        queries: int = 300,
        activation: str = "silu",
        *,
        width: int,
        branch: int,
        depth: int,
        points: tuple[int, ...],
    ) -> None:
        """`points` is the number of sampling points on each level, and so also sets the number of levels."""
        super().__init__()
        self.classes, self.width = classes, width
        self.backbone = HGNet(len(points))
        self.encoder = HybridEncoder(list(CHANNELS.values())[-len(points) :], width, branch, depth)
        self.decoder = Decoder(width, points, classes, queries, activation)

    def detect(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        last = self.decoder(levels)
        height, width = (torch.as_tensor(side) for side in levels[-1].shape[2:])  # tensors, so tracing follows them
        return last.logits[0].sigmoid(), to_corners(last.boxes[0]) * (32 * torch.maximum(height, width))

    def training_pass(
        self, levels: list[Tensor], targets: Targets, denoising: int, self_distil: bool = True
    ) -> TrainingPass:
        long_side = 32 * max(levels[-1].shape[2:])
        targets = Targets(to_centres(targets.boxes) / long_side, targets.labels, targets.counts)
        noised = noised_queries(targets, self.classes, denoising) if denoising and any(targets.counts) else None
        predictions, denoised = self.decoder.every_head(levels, noised)

        with torch.autocast(targets.boxes.device.type, enabled=False):
            own = match(predictions.logits, predictions.boxes, targets)
            pooled = union(own)
            matched = int((pooled >= 0).sum())
            objects, pairs = mean_over_processes(sum(targets.counts), matched)
            assignment = Assignment(own, pooled, objects, pairs, matched_share(matched, pooled.size - matched))
            terms = loss_terms(predictions, targets, assignment, self.decoder.bins, self_distil)

            # Processes must agree on which parameters take part, even when one of them has no objects.
            denoising_loss = 0 * self.decoder.label_embedding.weight.sum()
            if noised is not None and denoised is not None:
                count = objects * noised.groups
                every = np.stack([noised.matches] * len(denoised.logits))
                known = Assignment(every, noised.matches, count, count, assignment.matched_share)
                denoising_loss = torch.cat([*loss_terms(denoised, targets, known, self.decoder.bins).values()]).sum()
        return TrainingPass(predictions, targets, assignment, terms, denoising_loss)

    def losses(self, levels: list[Tensor], targets: Targets, **settings: Any) -> dict[str, Tensor]:
        teacher = settings.get("teacher")
        own = self.training_pass(levels, targets, settings["denoising"], self_distil=teacher is None)
        if teacher is None:
            return own.losses()
        with torch.autocast(targets.boxes.device.type, enabled=False):
            taught = distribution_loss(
                own.predictions, own.assignment.pooled, teacher, own.targets, self.decoder.bins, settings["temperature"]
            )
        return own.losses() | {"teacher": taught}

    def distributions(self, levels: list[Tensor], classes: Tensor) -> Predictions:
        last = self.decoder(levels)
        return replace(last, logits=last.logits[..., classes])

    def class_tensors(self) -> list[str]:
        heads = ("decoder.class_heads.", "decoder.select.score.", "decoder.label_embedding.")
        return [key for key in self.state_dict() if key.startswith(heads)]


nano = partial(DFine, width=128, branch=21, depth=2, points=(6, 6))
small = partial(DFine, width=256, branch=64, depth=1, points=(3, 6, 3))

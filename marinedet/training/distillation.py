"""W-MTD's objective (Eq. 9): features and edge distributions from a frozen teacher, beside the label loss."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from marinedet.models.feature_distillation import FeatureDistillation
from marinedet.models.layers import fold
from marinedet.models.network import Network, to_network_input
from marinedet.options.training import DistillOptions
from marinedet.training.loader import Batch
from marinedet.training.objective import Supervised

LEVELS = 2  # strides 16 and 32


class Teacher:
    """Not a module, so that no optimiser, checkpoint or change of mode can reach it. Folding fixes its BatchNorm."""

    def __init__(self, network: Network, classes: Sequence[int], device: torch.device) -> None:
        """`classes` holds the teacher's index for each of the student's classes."""
        self.width = network.width
        self._network = fold(network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._classes = torch.tensor(classes, device=device)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> tuple[list[Tensor], Any]:
        features = self._network.features(images)
        return features, self._network.distributions(features, self._classes)


class Distillation(Supervised):
    def __init__(self, student: Network, teacher: Teacher, options: DistillOptions, trained: bool) -> None:
        super().__init__(student, options, trained)
        self.teacher, self.options = teacher, options
        self.levels = nn.ModuleList(FeatureDistillation(student.width, teacher.width) for _ in range(LEVELS))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The student sees the first view, and the teacher the last, which is always clear."""
        options, images = self.options, to_network_input(batch.views[0])
        theirs, distributions = self.teacher(to_network_input(batch.views[-1]) if len(batch.views) > 1 else images)
        maps = self.network.backbone(images)
        ours = self.network.encoder(maps)
        terms = self.network.losses(
            ours, batch.targets, denoising=self.denoising, teacher=distributions, temperature=options.temperature
        )
        ddf = terms.pop("teacher", None)
        terms |= self.guide_loss(maps, batch.targets, batch.step)
        losses = {name: options.label_weight * term for name, term in terms.items()}
        if options.feature_weight:
            with torch.autocast(images.device.type, enabled=False):
                pairs = zip(self.levels, ours[-LEVELS:], theirs[-LEVELS:], strict=True)
                losses["feature"] = options.feature_weight * torch.stack([level(*pair) for level, *pair in pairs]).sum()
        if options.ddf_weight and ddf is not None:
            losses["ddf"] = options.ddf_weight * ddf
        return losses

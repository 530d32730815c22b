"""W-MTD's objective (Eq. 9): features and edge distributions from a frozen teacher, beside the label loss."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from marinedet.models.dfine.decoder import Predictions
from marinedet.models.dfine.distillation import distribution_loss
from marinedet.models.dfine.model import DFine
from marinedet.models.feature_distillation import FeatureDistillation
from marinedet.models.layers import fold
from marinedet.models.network import to_network_input
from marinedet.options.training import DistillOptions
from marinedet.training.loader import Batch

LEVELS = 2  # strides 16 and 32


class Teacher:
    """Not a module, so that no optimiser, checkpoint or change of mode can reach it. Folding fixes its BatchNorm."""

    def __init__(self, network: DFine, classes: Sequence[int], device: torch.device) -> None:
        """`classes` holds the teacher's index for each of the student's classes."""
        self.width = network.width
        self._network = fold(network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._classes = torch.tensor(classes, device=device)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> tuple[list[Tensor], Predictions]:
        features = self._network.features(images)
        last = self._network.decoder(features)
        return features, replace(last, logits=last.logits[..., self._classes])


class Distillation(nn.Module):
    def __init__(self, student: DFine, teacher: Teacher, options: DistillOptions) -> None:
        super().__init__()
        self.network, self.teacher, self.options = student, teacher, options
        self.levels = nn.ModuleList(FeatureDistillation(student.width, teacher.width) for _ in range(LEVELS))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The student sees the first view, and the teacher the last, which is always clear."""
        options = self.options
        images = to_network_input(batch.views[0])
        student = self.network.training_pass(images, batch.targets, options.denoising or 0, self_distil=False)
        losses = {name: options.label_weight * term for name, term in student.losses().items()}
        if not (options.feature_weight or options.ddf_weight):
            return losses
        features, predictions = self.teacher(to_network_input(batch.views[-1]) if len(batch.views) > 1 else images)
        with torch.autocast(images.device.type, enabled=False):
            if options.feature_weight:
                maps = zip(self.levels, student.features[-LEVELS:], features[-LEVELS:], strict=True)
                errors = torch.stack([level(ours, theirs) for level, ours, theirs in maps])
                losses["feature"] = options.feature_weight * errors.sum()
            if options.ddf_weight:
                losses["ddf"] = options.ddf_weight * distribution_loss(
                    student.predictions,
                    student.assignment.pooled,
                    predictions,
                    student.targets,
                    self.network.decoder.bins,
                    options.temperature,
                )
        return losses

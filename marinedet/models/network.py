"""What every detector network offers to the rest of the package."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def send(values: Tensor | np.ndarray, device: torch.device) -> Tensor:
    """Copy from the host. Only CUDA need not wait: MPS may read the source after it has been freed."""
    return torch.as_tensor(values).to(device, non_blocking=device.type == "cuda")


@dataclass
class Targets:
    """The objects of a batch, padded to the most crowded image."""

    boxes: Tensor  # (B, M, 4) corners in input pixels
    labels: Tensor  # (B, M)
    counts: list[int]  # real objects per image; a list, so that reading it never waits for a GPU

    def to(self, device: torch.device) -> "Targets":
        return Targets(send(self.boxes, device), send(self.labels, device), self.counts)

    def __getitem__(self, images: slice) -> "Targets":
        most = max(self.counts[images])
        return Targets(self.boxes[images, :most], self.labels[images, :most], self.counts[images])


class Network(nn.Module):
    """A detector. Images are (B, 3, H, W), RGB in [0, 1], with sides that are multiples of 32."""

    backbone: nn.Module  # images -> maps, fine to coarse
    encoder: nn.Module  # those maps -> levels, fine to coarse. No later layer mixes the images of a batch
    width: int  # channels of the last two levels, at strides 16 and 32

    def features(self, images: Tensor) -> list[Tensor]:
        return self.encoder(self.backbone(images))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Class scores (B, N, K) in [0, 1], and boxes (B, N, 4) as corners in input pixels."""
        return self.detect(self.features(images))

    def detect(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The same, from the encoder's levels."""
        raise NotImplementedError

    def losses(self, levels: list[Tensor], targets: Targets, **settings: Any) -> dict[str, Tensor]:
        """The weighted terms of the supervised loss. Every parameter takes part, even with no objects in the batch.

        A network uses the settings that apply to it: `denoising`, and another network's `distributions` as `teacher`,
        with their `temperature`. What it learns from those is the unweighted term "teacher".
        """
        raise NotImplementedError

    def distributions(self, levels: list[Tensor], classes: Tensor) -> Any:
        """The edge distributions that it can teach, for some of its classes. None if it predicts plain boxes."""
        return None

    def new_guide(self) -> nn.Module | None:
        """A fresh head for training only, if the architecture has one: (backbone's maps, targets) -> a loss."""
        return None

    def class_tensors(self) -> list[str]:
        """Keys of the state dict whose first K rows belong to the K classes."""
        raise NotImplementedError


def to_network_input(images: Tensor) -> Tensor:
    """uint8 BGR (B, H, W, 3) -> what a network takes, in channels-last memory."""
    return images.flip(3).permute(0, 3, 1, 2).float() / 255

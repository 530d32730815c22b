"""Grad-CAM (Selvaraju et al., arXiv:1610.02391) on the levels that a network's head or decoder reads."""

import numpy as np
import torch
import torch.nn.functional as F

from marinedet.models.layers import fold
from marinedet.models.network import Network, to_network_input


class GradCam:
    def __init__(self, network: Network, classes: list[int], conf: float) -> None:
        self._network, self._classes, self._conf = fold(network), classes, conf

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """uint8 BGR (H, W, 3) -> (H, W): what speaks for the detections. All zero if there are none."""
        with torch.enable_grad():
            features = self._network.features(to_network_input(torch.from_numpy(image[None])))
            levels = [level.requires_grad_() for level in features]
            scores = self._network.detect(levels)[0][0, :, self._classes].amax(dim=1)
            gradients = torch.autograd.grad((scores * (scores >= self._conf)).sum(), levels)
        maps = [
            (gradient.sum((2, 3), keepdim=True) * level.detach()).sum(1, keepdim=True).relu()
            for gradient, level in zip(gradients, levels, strict=True)
        ]
        return torch.cat([F.interpolate(x, image.shape[:2], mode="bilinear") for x in maps]).sum(0)[0].numpy()

"""Grad-CAM (Selvaraju et al., arXiv:1610.02391) on a network's backbone, in its element-wise form.

The original averages each channel's gradient over the picture. That suits a classifier, whose gradient is the same
everywhere; on D-FINE it lights up water and sky.
"""

import numpy as np
import torch
import torch.nn.functional as F

from marinedet.models.layers import fold
from marinedet.models.network import Network, to_network_input

LEVELS = 3  # strides 8, 16 and 32, as far as the backbone gives them


class GradCam:
    def __init__(self, network: Network, classes: list[int], conf: float) -> None:
        self._network, self._classes, self._conf = fold(network), classes, conf

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """uint8 BGR (H, W, 3) -> (H, W): what speaks for the detections. All zero if there are none."""
        network = self._network
        with torch.enable_grad():
            maps = network.backbone(to_network_input(torch.from_numpy(image[None])))
            watched = [level.requires_grad_() for level in maps[-LEVELS:]]
            scores = network.detect(network.encoder(maps))[0][0, :, self._classes].amax(dim=1)
            gradients = torch.autograd.grad((scores * (scores >= self._conf)).sum(), watched)
        support = [
            (g * level.detach()).relu().sum(1, keepdim=True) for g, level in zip(gradients, watched, strict=True)
        ]
        return torch.cat([F.interpolate(x, image.shape[:2], mode="bilinear") for x in support]).sum(0)[0].numpy()

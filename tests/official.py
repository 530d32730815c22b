"""The synthetic weights and images that the files in reference/ were computed from."""

import json
import math
import zlib
from pathlib import Path

import numpy as np
import torch

REFERENCE = Path(__file__).parent / "reference"


def generator(name):
    return np.random.RandomState(zlib.crc32(name.encode()))


def synthetic_tensor(key, shape, constant=None, dtype=None):
    if constant is not None:
        return torch.from_numpy(np.array(constant, dtype).reshape(shape))
    normal = generator(key).standard_normal(shape)
    if len(shape) >= 2:
        gain = 1.25 if len(shape) == 4 else 1
        return torch.tensor(normal / math.sqrt(math.prod(shape[1:])) * gain).float()
    if key.endswith(("weight", "scale", "running_var")):
        return torch.tensor(np.exp(0.1 * normal)).float()
    return torch.tensor(normal * (2 if key.endswith("sampling_offsets.bias") else 0.1)).float()


def official_state(architecture):
    layout = json.loads((REFERENCE / f"{architecture}.layout.json").read_text())
    return {key: synthetic_tensor(key, **entry) for key, entry in layout.items()}


def reference_images():
    """(2, 3, 320, 320) in [0, 1]."""
    rng = generator("images")
    coarse = np.kron(rng.randint(0, 192, (2, 20, 20, 3)), np.ones((1, 16, 16, 1), int))
    return torch.from_numpy(coarse + rng.randint(0, 64, coarse.shape)).permute(0, 3, 1, 2) / 255

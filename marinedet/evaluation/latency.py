"""Timing a runtime."""

import time
from statistics import median

import numpy as np

from marinedet.backends.base import Backend

WARM_UP, RUNS = 3, 20


def median_latency(backend: Backend, width: int, height: int) -> float:
    """Milliseconds for one image at the network's input size, without decoding or resizing."""
    image = np.random.default_rng(0).integers(0, 256, (1, height, width, 3), dtype=np.uint8)
    seconds = []
    for _ in range(WARM_UP + RUNS):
        began = time.perf_counter()
        backend(image)
        seconds.append(time.perf_counter() - began)
    return 1000 * median(seconds[WARM_UP:])

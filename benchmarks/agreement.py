"""The compiled path beside the torch path, for agreement.

python benchmarks/agreement.py WEIGHTS IMAGES
"""

import sys

import numpy as np

from marinedet import Detector


def agreement(weights: str, folder: str) -> None:
    compiled, eager = (Detector(weights, backend=name, device="cpu")(folder) for name in ("openvino", "torch"))
    pairs = [(a.boxes, b.boxes) for a, b in zip(compiled, eager, strict=True)]
    same = [(a, b) for a, b in pairs if a.cls.tolist() == b.cls.tolist()]
    print(f"{len(same)} of {len(pairs)} images have the same detections ({sum(len(a) for a, _ in same)} in all)")
    print(f"largest difference of a corner: {max(np.abs(a.xyxy - b.xyxy).max(initial=0) for a, b in same):.5f} px")
    print(f"largest difference of a score: {max(np.abs(a.conf - b.conf).max(initial=0) for a, b in same):.7f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    agreement(sys.argv[1], sys.argv[2])

"""The compiled path beside the torch path for agreement, and beside transformers' D-FINE-N for speed.

    python benchmarks/predict.py WEIGHTS IMAGES FRAMES

IMAGES is a folder that the weights were trained for, and FRAMES a folder with 1080p frames. Needs the dev extra.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import torch

from marinedet import Detector
from marinedet.media.images import image_size, read_image
from marinedet.media.sources import image_paths

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from peer import transformers_model

ROUNDS = 3


def agreement(weights: str, folder: str) -> None:
    compiled, eager = (Detector(weights, backend=name, device="cpu")(folder) for name in ("openvino", "torch"))
    pairs = [(a.boxes, b.boxes) for a, b in zip(compiled, eager, strict=True)]
    same = [(a, b) for a, b in pairs if a.cls.tolist() == b.cls.tolist()]
    print(f"{len(same)} of {len(pairs)} images have the same detections ({sum(len(a) for a, _ in same)} in all)")
    print(f"largest difference of a corner: {max(np.abs(a.xyxy - b.xyxy).max(initial=0) for a, b in same):.5f} px")
    print(f"largest difference of a score: {max(np.abs(a.conf - b.conf).max(initial=0) for a, b in same):.7f}")


def speed(weights: str, folder: str) -> None:
    frames = [read_image(path) for path in image_paths(folder) if image_size(path) == (1920, 1080)]
    peer = transformers_model("dfine-n", queries=300)  # random weights: its time does not depend on them
    squares = [
        torch.from_numpy(cv2.resize(frame, (640, 640))).permute(2, 0, 1)[None].contiguous() / 255 for frame in frames
    ]
    contestants: dict[str, tuple[Callable, list]] = {"transformers, 640x640, 300 queries": (peer, squares)}
    for queries in (None, 300):
        detector = Detector(weights, imgsz=640, device="cpu", queries=queries)
        inputs = [detector.pipeline.prepare(frame)[1][None] for frame in frames]
        name = f"marinedet, 640x384, {detector.card.settings['queries']} queries"
        contestants[name] = detector.pipeline.backend, inputs
        contestants[f"{name}, frame to boxes"] = detector, frames

    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    with torch.inference_mode():
        for _ in range(ROUNDS):  # in turns, so that a busy spell hits all alike
            for name, (run, inputs) in contestants.items():
                run(inputs[0])
                for item in inputs:
                    began = time.perf_counter()
                    run(item)
                    seconds[name].append(time.perf_counter() - began)
    baseline = median(next(iter(seconds.values())))
    print(f"median of {ROUNDS} rounds of {len(frames)} frames, {torch.get_num_threads()} cores")
    for name, times in seconds.items():
        print(f"{name}: {1000 * median(times):.1f} ms, {baseline / median(times):.1f}x")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    agreement(sys.argv[1], sys.argv[2])
    speed(sys.argv[1], sys.argv[3])

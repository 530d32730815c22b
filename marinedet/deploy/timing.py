"""Timing one model from a JPEG frame to its boxes. It runs in a process of its own, so that the memory is its own."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil

from marinedet.errors import MarinedetError
from marinedet.inference.detector import Detector

STAGES = ("decode", "preprocess", "inference", "postprocess")
WARM_UP = 5


def _time_here(frame: str, frames: int, options: dict[str, Any]) -> dict[str, Any]:
    detector, content, process = Detector(**options), np.fromfile(frame, np.uint8), psutil.Process()
    pipeline, chosen = detector.pipeline, detector.options
    marks, memory = [], 0
    for _ in range(WARM_UP + frames):
        began = time.perf_counter()
        image = cv2.imdecode(content, cv2.IMREAD_COLOR)
        decoded = time.perf_counter()
        views = pipeline.prepare(image)  # type: ignore[arg-type]
        prepared = time.perf_counter()
        outputs = list(pipeline.infer([views]))
        inferred = time.perf_counter()
        pipeline.decode(views, iter(outputs), detector.conf).detections(detector.conf, detector.iou, chosen.max_det)
        marks.append((began, decoded, prepared, inferred, time.perf_counter()))
        memory = max(memory, process.memory_info().rss)
    stages = 1000 * np.diff(marks[WARM_UP:])
    columns = dict(zip(STAGES, stages.T, strict=True)) | {"total": stages.sum(axis=1)}
    return {
        "runtime": pipeline.backend.description,
        "input": list(views[-1].placement.canvas),
        "views": len(views),
        "ms": {name: {"p50": np.percentile(x, 50), "p99": np.percentile(x, 99)} for name, x in columns.items()},
        "fps": 1000 / columns["total"].mean(),
        "memory_mb": memory / 1e6,
    }


def time_model(frame: Path, frames: int, **options: Any) -> dict[str, Any]:
    """`options` are a Detector's. Its caches are filled here first, so that compiling is not measured."""
    Detector(**options)(frame)
    request = json.dumps([frame, frames, options], default=str)
    done = subprocess.run([sys.executable, "-m", __name__], input=request, capture_output=True, text=True, check=False)
    if done.returncode:
        raise MarinedetError(
            f"Its process ended with status {done.returncode}. {done.stderr.strip().rpartition(chr(10))[2]}"
        )
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    json.dump(_time_here(*json.load(sys.stdin)), sys.stdout)

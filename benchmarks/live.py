"""A long live run's memory, and how far a model that is slower than its camera stays behind.

    python benchmarks/live.py WEIGHTS [soak] [lag]

The camera is MediaMTX on loopback, which must be on the PATH. Its frames spell their own numbers.
"""

import shutil
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from marinedet import Detector

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from streaming import RtspCamera, number_of, numbered

FRAMES, EVERY, OUTAGES = 20_000, 2_000, (5_000, 11_000, 15_000)


def soak(weights: str, folder: str) -> None:
    """The whole command, saving video and JSON, through outages that each bring another resolution."""
    camera = RtspCamera(shutil.which("mediamtx"), folder, fps=200)
    camera.start(320, 192)
    words = [f"model={weights}", f"source={camera.url}", "imgsz=128", "conf=0.01", "save_json=-", f"project={folder}"]
    with subprocess.Popen([sys.executable, "-m", "marinedet", "predict", *words], stdout=subprocess.PIPE) as run:
        process, frames = psutil.Process(run.pid), (line for line in run.stdout if b"detections" in line)
        for number, _ in enumerate(islice(frames, FRAMES), start=1):
            if number % EVERY == 0:
                print(
                    f"{number} frames: {process.memory_info().rss / 1e6:.0f} MB, "
                    f"{process.num_threads()} threads, {process.num_fds()} files"
                )
            if number in OUTAGES:
                camera.kill()
                camera.start(320 + 160 * OUTAGES.index(number), 192 + 96 * OUTAGES.index(number))
        run.terminate()
        run.stdout.read()
    camera.kill()


def lag(weights: str, folder: str) -> None:
    camera, detector = RtspCamera(shutil.which("mediamtx"), folder, fps=30), Detector(weights, imgsz=1280)
    detector(numbered(0, 1280, 720))
    camera.start(1280, 720)
    results, rows = detector(camera.url), []
    next(results)
    began = time.monotonic()
    while time.monotonic() - began < 30:
        before, result = camera.sent, next(results)
        shown = number_of(result.orig_img)
        rows.append((before - shown, camera.sent - shown, 1000 * result.age, result.dropped))
    camera.kill()
    print(f"{len(rows) / 30:.1f} of the camera's 30 frames a second")
    for name, values in zip(
        ("Frames behind when taken", "Frames behind when done", "Age, ms", "Dropped"), np.array(rows).T, strict=True
    ):
        print(
            f"{name}: median {np.median(values):.0f}, most {values.max():.0f}, "
            f"in the last tenth {values[-len(rows) // 10 :].mean():.1f}"
        )


if __name__ == "__main__":
    for part in sys.argv[2:] or ("soak", "lag"):
        with TemporaryDirectory() as scratch:
            {"soak": soak, "lag": lag}[part](sys.argv[1], scratch)

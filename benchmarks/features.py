"""Whole-process time and peak memory of each feature, on a small and a large input, by the command and by Python.

    python benchmarks/features.py DATA WEIGHTS [WORD ...]

DATA holds the sets boats, lakeshore, outlines, seadronessee, ships5 and shore. WEIGHTS are trained on ships5. With
words, only the rows whose names hold one are run.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from marinedet.media.recording import Recording


def panning_video(path: Path, picture: Path, frames: int) -> Path:
    image = cv2.imread(str(picture))
    recording = Recording(path, image, 0, 30)
    for number in range(frames):
        recording.write(np.roll(image, 3 * number, axis=1), number / 30)
    recording.close()
    return path


def measured(command: list[str], cache: Path) -> str:
    began = time.perf_counter()
    process = subprocess.Popen(
        command, env=os.environ | {"MARINEDET_CACHE": str(cache)}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    return "failed" if status else f"{time.perf_counter() - began:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def rows(data: Path, weights: str, scratch: Path) -> dict[str, tuple[str, dict[str, object]]]:
    drone = sorted((data / "seadronessee").rglob("*.jpg"), key=lambda path: -path.stat().st_size)
    wide = next(path for path in sorted((data / "shore").rglob("*.jpg")) if cv2.imread(str(path)).shape[0] == 1080)
    huge = next(path for path in drone if cv2.imread(str(path)).shape[1] == 3840)
    short, long = (panning_video(scratch / f"{frames}.mp4", wide, frames) for frames in (30, 300))
    seeing = {"model": weights, "imgsz": 640}
    learning = {"imgsz": 256, "epochs": 1, "plots": False}
    teaching = learning | {"teacher": weights, "student": "gddet", "stage": "weather", "data": data / "ships5"}
    adapting = learning | {"model": weights, "weather": "fog", "shots": 30}
    exporting = {"model": weights, "output": scratch / "export"}
    return {
        "predict, one image, cold cache": ("predict", seeing | {"source": wide}),
        "predict, one image": ("predict", seeing | {"source": wide}),
        "predict, 30 frames of 1080p video": ("predict", seeing | {"source": short}),
        "predict, 300 frames": ("predict", seeing | {"source": long}),
        "predict, 300 frames, `save=False`": ("predict", seeing | {"source": long, "save": False}),
        "predict, one 4K image, `tile=640`": ("predict", seeing | {"source": huge, "tile": 640}),
        "predict, 10 frames of 4K video, `tile=640`": (
            "predict",
            seeing | {"source": panning_video(scratch / "4k.mp4", huge, 10), "tile": 640},
        ),
        "predict, 158 photos of mixed sizes": ("predict", seeing | {"source": data / "boats/images/val"}),
        "predict, 953 photos of mixed sizes": ("predict", seeing | {"source": data / "boats/images/train"}),
        "distill, an epoch of 86 images": ("distill", teaching | {"fraction": 0.1}),
        "distill, an epoch of 432 images": ("distill", teaching | {"fraction": 0.5}),
        "adapt, an epoch, 52 images in the sets": ("adapt", adapting | {"source": data / "lakeshore"}),
        "adapt, an epoch, 1,816 images in the sets": ("adapt", adapting | {"source": data / "outlines"}),
        "export, ONNX": ("export", exporting),
        "export, OpenVINO INT8, checked on 198 images": (
            "export",
            exporting | {"format": "openvino", "int8": True, "data": data / "ships5"},
        ),
        "data, 52 images": ("data", {"data": data / "lakeshore"}),
        "data, 1,816 images": ("data", {"data": data / "outlines"}),
    }


if __name__ == "__main__":
    print("| Work | Command | Python |\n|---|---|---|")
    with TemporaryDirectory() as folder:
        for name, (verb, options) in rows(Path(sys.argv[1]), sys.argv[2], Path(folder)).items():
            if sys.argv[3:] and not any(word in name for word in sys.argv[3:]):
                continue
            given = {
                key: str(value) for key, value in (options | ({} if verb == "export" else {"project": folder})).items()
            }
            by_command = [sys.executable, "-m", "marinedet", verb, *map("=".join, given.items())]
            by_python = [
                sys.executable,
                "-c",
                f"import marinedet; marinedet.{verb.replace('data', 'survey')}(**{given!r})",
            ]
            cells = measured(by_command, Path(folder, "cache-1")), measured(by_python, Path(folder, "cache-2"))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)

"""Time and memory of opening a dataset of MOOD's size (25,000 images, 4 objects each), and of ten times that.

    python benchmarks/open_dataset.py [IMAGES ...]

The sets are built in a temporary folder from links to 1080p JPEGs, and each is opened in a process of its own.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from marinedet.data.records import Dataset, Record
from marinedet.data.scenes import render_scene
from marinedet.data.write import WRITERS

LINKS_PER_FILE = 1000
MEASURE = """
import json, sys, time
from pathlib import Path
from marinedet.data.load import open_dataset
def peak():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
before, began = peak(), time.perf_counter()
dataset = open_dataset(sys.argv[1])
print(json.dumps([time.perf_counter() - began, peak() - before, sum(map(len, dataset.splits.values()))]))
"""


def build(folder: Path, images: int, kind: str) -> None:
    rng, picture = np.random.default_rng(0), cv2.imencode(".jpg", render_scene(0, 1920, 1080)[0])[1].tobytes()
    splits: dict[str, list[Record]] = {"train": [], "val": []}
    for split in splits:
        (folder / "images" / split).mkdir(parents=True)
    for index in range(images):
        split = "train" if index % 5 else "val"
        path = folder / "images" / split / f"{index:07}.jpg"
        if index % LINKS_PER_FILE == 0:
            (original := path).write_bytes(picture)
        else:
            os.link(original, path)
        corners = rng.uniform(0, 900, (4, 2))
        boxes = np.float32(np.concatenate([corners, corners + 100], axis=1))
        splits[split].append(Record(path, path.name, 1920, 1080, boxes, rng.integers(15, size=4), np.zeros(4, bool)))
    WRITERS[kind](Dataset("large", tuple(f"class {index}" for index in range(15)), splits), folder)


if __name__ == "__main__":
    print("| Format | Images | Seconds | MB |\n|---|---|---|---|")
    for kind in WRITERS:
        for images in map(int, sys.argv[1:] or (25_000, 250_000)):
            with tempfile.TemporaryDirectory() as folder:
                build(Path(folder), images, kind)
                seconds, megabytes, opened = json.loads(
                    subprocess.check_output([sys.executable, "-c", MEASURE, folder])
                )
            print(f"| {kind} | {opened:,} | {seconds:.1f} | {megabytes:.0f} |", flush=True)

"""`demo`: a small synthetic dataset for tests and first runs."""

from itertools import count
from pathlib import Path

import numpy as np

from marinedet.data.records import Dataset, Record
from marinedet.data.scenes import NAMES, render_scene
from marinedet.data.write import mark_synthetic
from marinedet.data.yolo import write_yolo
from marinedet.files import building, cache_folder
from marinedet.media.images import write_image

EDITION = 1  # raise it when the scenes change, so that cached ones are drawn again


def write_demo(folder: Path, train: int = 256, val: int = 48, width: int = 512, height: int = 320) -> None:
    seeds = count()
    splits: dict[str, list[Record]] = {"train": [], "val": []}
    with building(folder) as draft:
        for split, images in (("val", val), ("train", train)):
            for _, seed in zip(range(images), seeds, strict=False):
                image, boxes, labels = render_scene(seed, width, height)
                path = draft / "images" / split / f"synthetic_{seed:04}.jpg"
                write_image(path, image)
                splits[split].append(Record(path, path.name, width, height, boxes, labels, np.zeros(len(labels), bool)))
        write_yolo(Dataset("demo", NAMES, splits), draft)
        mark_synthetic(draft)


def demo_folder() -> Path:
    folder = cache_folder().resolve() / "datasets" / f"demo-{EDITION}"
    if not folder.exists():
        write_demo(folder)
    return folder


def sample_scenes(count: int, width: int, height: int) -> list[np.ndarray]:
    """The first val scenes, at any size."""
    return [render_scene(seed, width, height)[0] for seed in range(count)]

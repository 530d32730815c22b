"""Adapting gddet from clear images to 60 labelled foggy ones, beside the simpler ways of using them.

    python benchmarks/adapt.py DATASET [SEED ...]

Each seed draws its own 60 training images, puts fixed fog on them, and takes them out of the source. The target is
scored on the val images under `val weather=fog`. Every run resumes, and seeds can run side by side.
"""

import json
import shutil
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from experiment import data_and_parts, run_once, table

import marinedet
from marinedet.backends.loading import StoredModel
from marinedet.data.crops import every_tile
from marinedet.data.load import load_dataset
from marinedet.data.records import Dataset, Record
from marinedet.data.write import write_copy
from marinedet.media.images import read_image
from marinedet.media.resize import Placement
from marinedet.models.alignment import alignment_loss
from marinedet.models.network import to_network_input
from marinedet.training.adaptation import ALIGNED_LEVELS
from marinedet.training.domains import covering_shots
from marinedet.weather.mix import degrade

RUNS = Path("runs/benchmark-adapt")
SHOTS, SOURCE_EPOCHS = 60, 24
# Every method gets 400 steps with 8 target images in each.
PLAIN, JOINT = {"batch": 8, "epochs": 50, "val_period": 50}, {"batch": 16, "epochs": 40, "val_period": 40}


def copied(dataset: Dataset, train: list[Record], folder: Path, weather: str) -> Path:
    if not folder.exists():
        cuts = {"train": every_tile(train, None), "val": every_tile(dataset.split("val"), None)}
        write_copy(dataset, cuts, folder, "yolo", {weather: 1})
    return folder


def scores(data: str, seed: int) -> dict[str, tuple[float, float, float]]:
    """Each method's clear mAP, foggy mAP and feature gap. The last weights are scored, not the best."""
    dataset, folder = load_dataset(data), RUNS / f"seed-{seed}"
    train = dataset.split("train")
    shots = covering_shots(train, SHOTS, seed)
    others = [record for record in train if record.key not in {shot.key for shot in shots}]
    source, target = (
        copied(dataset, others, folder / "source", "clear"),
        copied(dataset, shots, folder / "target", "fog"),
    )

    shared = {"imgsz": 256, "seed": seed, "plots": False}
    first = {"model": "gddet", "epochs": SOURCE_EPOCHS, "val_period": SOURCE_EPOCHS}
    runs = {"source only": run_once(marinedet.train, folder / "source-only", data=source, **first, **shared)}
    tuned = {"model": runs["source only"].last, "data": target, **PLAIN}
    joint = {"model": runs["source only"].last, "source": source, "target": target, **JOINT}
    methods = {
        "target only": (marinedet.train, tuned | {"model": "gddet"}),
        "plain fine-tuning": (marinedet.train, tuned),
        "adapt without MMD": (marinedet.adapt, joint | {"mmd_weight": 0}),
        "adapt": (marinedet.adapt, joint),
        "adapt, target unlabelled": (marinedet.adapt, joint | {"target": unlabelled(target)}),
        "adapt without MMD, target unlabelled": (
            marinedet.adapt,
            joint | {"target": unlabelled(target), "mmd_weight": 0},
        ),
    }
    for name, (verb, options) in methods.items():
        runs[name] = run_once(verb, folder / name.replace(",", "").replace(" ", "-"), **options, **shared)
    return {
        name: (*clear_and_foggy(run.last, data), feature_gap(run.last, dataset.split("val")))
        for name, run in runs.items()
    }


def unlabelled(target: Path) -> Path:
    return shutil.copytree(target / "images/train", target.with_name("unlabelled"), dirs_exist_ok=True)


def clear_and_foggy(weights: Path, data: str) -> tuple[float, float]:
    saved = weights.parent.parent / "val/metrics.json"
    if not saved.exists():
        marinedet.val(model=weights, data=data, weather="fog", plots=False, project=saved.parent.parent, exist_ok=True)
    metrics = json.loads(saved.read_text())
    return 100 * metrics["clear"]["mAP"], 100 * metrics["fog"]["mAP"]


@torch.no_grad()
def feature_gap(weights: Path, records: list[Record]) -> float:
    """The alignment loss between a third of the val images and the same ones in fog."""
    clear = [(read_image(record.path), record.key) for record in records[::3]]
    images = [image for image, _ in clear] + [degrade(image, "fog", key) for image, key in clear]
    inputs = np.stack([Placement.of(*image.shape[1::-1], (192, 256), "fit").apply(image) for image in images])
    maps = StoredModel(str(weights)).network.backbone(to_network_input(torch.from_numpy(inputs)))
    return alignment_loss(maps[-ALIGNED_LEVELS:], len(clear)).item()


def summary(values: list[float]) -> str:
    return f"{fmean(values):.1f} ({', '.join(f'{value:.1f}' for value in values)})"


if __name__ == "__main__":
    dataset_path, numbers = data_and_parts(__doc__, "seeds", [0, 1, 2])
    seeds = [scores(dataset_path, seed) for seed in numbers]
    rows = {
        name: {
            "Clear mAP": summary([seed[name][0] for seed in seeds]),
            "Fog mAP": summary([seed[name][1] for seed in seeds]),
            "Fog, % of own clear": f"{fmean(100 * seed[name][1] / seed[name][0] for seed in seeds):.0f}",
            "Clear, % of source only": f"{fmean(100 * seed[name][0] / seed['source only'][0] for seed in seeds):.0f}",
            "Feature gap": f"{fmean(seed[name][2] for seed in seeds):.2f}",
        }
        for name in seeds[0]
    }
    table("Mean (each seed)", rows)

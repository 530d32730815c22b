"""W-MTD from scratch at 256 px, beside a clear-only student and a student with weather but no teacher.

    python benchmarks/distill.py DATASET [STEP ...]

Every step resumes, and a finished one is skipped. Only w-mtd waits for another (the teacher), so the others can run
side by side.
"""

from pathlib import Path

import numpy as np
from bootstrap import read_results, resampled_map, resamples, with_interval
from experiment import data_and_parts, run_once, table

import marinedet
from marinedet.data.load import load_dataset

RUNS = Path("runs/benchmark-distill")
TRAINED_ON = ("fog", "rain", "lowlight")
WEATHERS = (*TRAINED_ON, "glare", "spray")
STAGES = {"student": "dfine-n", "epochs": 10, "weather_epochs": 65, "val_period": 5}
STEPS = {
    "teacher": (marinedet.train, {"model": "dfine-s", "epochs": 45, "augment": 0.35}),
    "clear-only": (marinedet.train, {"model": "dfine-n", "time": 0.25}),
    "no-teacher": (marinedet.distill, {"teacher": "none", **STAGES}),
    "w-mtd": (marinedet.distill, {"teacher": RUNS / "teacher", **STAGES}),
}


def run(step: str, data: str) -> None:
    verb, options = STEPS[step]
    run_once(verb, RUNS / step, **options, data=data, imgsz=256, pretrained=False)


def resampled(step: str, data: str) -> dict[str, np.ndarray]:
    """By weather. It scores the last weights: the best ones were chosen on these same images."""
    dataset, folder = load_dataset(data), RUNS / step / "val"
    if not (folder / "metrics.json").exists():
        model = RUNS / step / "weights/last.safetensors"
        marinedet.val(model=model, data=data, weather=WEATHERS, save_json=True, project=folder.parent, exist_ok=True)
    records, scores = dataset.split("val"), {}
    for weather in ("clear", *WEATHERS):
        found = read_results(folder / f"predictions{'' if weather == 'clear' else f'_{weather}'}.json", records)
        scores[weather] = 100 * resampled_map(records, found, len(dataset.names), resamples(len(records)))
    return scores | {"mean of the first four": np.mean([scores[name] for name in ("clear", *TRAINED_ON)], axis=0)}


def training_map(step: str, data: str) -> float:
    """Far above the validation mAP, it shows that a model is limited by its data, and not by its size."""
    where = {"project": RUNS / step, "name": "val-train", "exist_ok": True}
    result = marinedet.val(
        model=RUNS / step / "weights/last.safetensors", data=data, split="train", plots=False, **where
    )
    return 100 * result.metrics["clear"]["mAP"]


def report(data: str) -> None:
    scores = {step: resampled(step, data) for step in STEPS}
    table("mAP, %", {step: {key: f"{x[0]:.1f}" for key, x in row.items()} for step, row in scores.items()})
    kept = {
        step: {w: with_interval(100 * row[w] / row["clear"], ".0f") for w in WEATHERS} for step, row in scores.items()
    }
    table("Kept, % of clear", kept)
    pairs = [("w-mtd", "no-teacher"), ("w-mtd", "clear-only"), ("teacher", "clear-only")]
    gains = {
        f"{a} over {b}": {key: with_interval(x - scores[b][key], "+.1f") for key, x in scores[a].items()}
        for a, b in pairs
    }
    table("Gain, points", gains)
    table("Clear mAP, %", {step: {"on the training images": f"{training_map(step, data):.1f}"} for step in STEPS})


if __name__ == "__main__":
    dataset_path, steps = data_and_parts(__doc__, "steps", [*STEPS, "report"])
    for name in steps:
        report(dataset_path) if name == "report" else run(name, dataset_path)

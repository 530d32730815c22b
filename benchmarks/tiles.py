"""gddet from scratch on drone footage: tiles at native scale against whole frames, with the same time for each.

    python benchmarks/tiles.py DATASET [RUN ...]

Every run resumes. It scores the last weights, so the val images choose nothing.
"""

from pathlib import Path

from experiment import data_and_parts, run_once, table

import marinedet

RUNS = Path("runs/benchmark-tiles")
SIZES = {"whole": {"imgsz": 416}, "tiled": {"tile": 416}}


def row(name: str, data: str) -> dict[str, str]:
    result = run_once(marinedet.train, RUNS / name, model="gddet", data=data, time=0.3, **SIZES[name])
    clear = marinedet.val(model=result.last, data=data, project=result.folder, exist_ok=True).metrics["clear"]
    present = {label: scores for label, scores in clear["classes"].items() if scores["instances"]}
    scores = {f"{label} ({own['instances']})": own["mAP50"] for label, own in present.items()} | {"all": clear["mAP50"]}
    return {"Epochs": str(result.history[-1]["epoch"])} | {key: f"{100 * value:.1f}" for key, value in scores.items()}


if __name__ == "__main__":
    dataset_path, runs = data_and_parts(__doc__, "runs", list(SIZES))
    table("mAP50, %", {name: row(name, dataset_path) for name in runs})

"""GD-Det's Table 4: the four reduced models and the whole one, from scratch under the paper's haze mix.

    python benchmarks/ablation.py DATASET [MODEL ...]

A third of the images stay clear, and the others get fixed haze, light or dense in equal shares, in training and in
val alike. Every run resumes, and models can run side by side.
"""

from pathlib import Path

from experiment import data_and_parts, run_once, table

import marinedet
from marinedet.backends.loading import StoredModel

RUNS = Path("runs/benchmark-ablation")
EPOCHS = 20
MODELS = {  # options, and the paper's mAP, parameters and GFLOPs
    "model-1": ({"without": "mcb,neck,decoupled", "guide": False}, "65.0", "0.8", "1.1"),
    "model-2": ({"without": "neck,decoupled", "guide": False}, "70.2", "1.0", "1.3"),
    "model-3": ({"without": "decoupled", "guide": False}, "80.2", "2.9", "3.3"),
    "model-4": ({"guide": False}, "82.5", "3.2", "3.7"),
    "gd-det": ({}, "84.8", "3.2", "3.7"),
    "gd-det-sgd": ({"cfg": "gd-det"}, "84.8", "3.2", "3.7"),
}


def row(name: str, data: Path) -> dict[str, str]:
    options, paper_map, paper_parameters, paper_gflops = MODELS[name]
    shared = {"model": "gddet", "data": data, "imgsz": 256, "epochs": EPOCHS, "val_period": EPOCHS}
    result = run_once(marinedet.train, RUNS / name, **options, **shared)
    parameters, gflops, _ = StoredModel(str(result.last)).cost(416, 416)
    return {
        "mAP": f"{100 * result.history[-1]['mAP']:.1f}",
        "mAP50": f"{100 * result.history[-1]['mAP50']:.1f}",
        "Paper's mAP": paper_map,
        "Parameters, M (paper)": f"{parameters / 1e6:.2f} ({paper_parameters})",
        "GFLOPs at 416 (paper)": f"{gflops:.2f} ({paper_gflops})",
    }


if __name__ == "__main__":
    dataset_path, models = data_and_parts(__doc__, "models", list(MODELS))
    hazy = RUNS / "hazy"
    if not hazy.exists():
        marinedet.survey(data=dataset_path, weather="clear:1,haze:2", format="yolo", output=hazy, project=RUNS)
    table("Model", {name: row(name, hazy) for name in models})

"""GD-Det's Table 4: the four reduced models and the whole one, from scratch under the paper's haze mix.

    python benchmarks/ablation.py DATASET [MODEL ...]

A third of the images stay clear, and the others get fixed haze, light or dense in equal shares, in training and in
val alike. Every run resumes, and models can run side by side.
"""

import argparse
from pathlib import Path

from experiment import run_once, show_progress, table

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
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    arguments = parser.parse_args()
    show_progress()
    hazy = RUNS / "hazy"
    if not hazy.exists():
        marinedet.survey(data=arguments.data, weather="clear:1,haze:2", format="yolo", output=hazy, project=RUNS)
    table("Model", {name: row(name, hazy) for name in arguments.models})

"""gddet from scratch at 256 px in 15 minutes, and its scores under weather.

python benchmarks/train_gddet.py DATASET
"""

import sys
from pathlib import Path

from experiment import run_once, show_progress, table

import marinedet

if __name__ == "__main__":
    show_progress()
    data = sys.argv[1]
    result = run_once(marinedet.train, Path("runs/benchmark-gddet"), model="gddet", data=data, imgsz=256, time=0.25)
    scored = marinedet.val(model=result.last, data=data, weather="all", project=result.folder, exist_ok=True)
    table("Last weights", {"mAP": {weather: f"{row['mAP']:.3f}" for weather, row in scored.metrics.items()}})

"""Check and time every GPU path: training steps, CUDA graphs, and engines against their source.

    python benchmarks/gpu.py [DEVICE]

DEVICE is cuda:0 unless given. With cpu, it only shows that this script runs.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from experiment import show_progress, table

import marinedet
from marinedet.backends.agreement import Agreement
from marinedet.backends.loading import StoredModel
from marinedet.backends.pytorch import TorchBackend, torch_device
from marinedet.data.demo import sample_scenes
from marinedet.evaluation.latency import median_latency

sys.path.append(str(Path(__file__).parent / "peers"))
from ours import training_step

WHERE = {"project": Path("runs/benchmark-gpu"), "exist_ok": True}


def waits_per_step(model: str, device: str) -> float:
    """How often a step makes the host wait for the GPU. It must not grow with the batch or the loss terms."""

    def waits(steps: int) -> int:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            training_step(True, device, model, steps)
        return sum("synchroniz" in str(warning.message) for warning in caught)

    torch.cuda.set_sync_debug_mode("warn")
    try:
        return (waits(6) - waits(2)) / 4
    finally:
        torch.cuda.set_sync_debug_mode("default")


def row(model: str, device: str) -> dict[str, str]:
    on_gpu, cells = device != "cpu", {}
    batch, steps = (16, 20) if on_gpu else (2, 1)
    ways = {"float32": {"bfloat16": False}, "mixed": {"bfloat16": True}}
    for name, way in (ways | {"compiled": {"bfloat16": True, "compile": True}} if on_gpu else ways).items():
        cells[f"{name}, images/s"] = (
            f"{batch / training_step(device=device, model=model, steps=steps, batch=batch, **way):.0f}"
        )
    if on_gpu:
        cells["Waits per step"] = f"{waits_per_step(model, device):.0f}"

    length = {"epochs": 40, "imgsz": 512} if on_gpu else {"epochs": 1, "imgsz": 64}
    run = marinedet.train(model=model, pretrained=False, data="demo", device=device, name=model, **length, **WHERE)
    cells["demo mAP"] = f"{run.metrics['mAP']:.3f}"
    network, scenes = StoredModel(str(run.best)).network, np.stack(sample_scenes(3, 640, 384))[:, None]
    eager, graphed = (TorchBackend(network, torch_device(device), graphs) for graphs in (False, True))
    expected, found = ([next(zip(*backend(scene), strict=True)) for scene in scenes] for backend in (eager, graphed))
    assert Agreement.of(expected, found, 640).fault("fp32") is None, "the CUDA graph gives other answers"
    assert graphed.replays or not on_gpu, "nothing was recorded"
    cells |= {name: f"{median_latency(x, 640, 384):.1f}" for name, x in (("Eager, ms", eager), ("Graph, ms", graphed))}

    engines = marinedet.bench(
        model=run.best, data="demo", format="torch,engine", device=device, name=f"{model}-bench", **WHERE
    )
    for result in engines.rows:
        print(model, result.timing["runtime"], f"{result.timing['ms']['inference']['p50']:.2f} ms", result.scores)
    print(*(f"{what}: {why}" for what, why in engines.skipped.items()), sep="\n")
    return cells


if __name__ == "__main__":
    show_progress()
    chosen = str(torch_device(sys.argv[1] if sys.argv[1:] else "cuda:0"))
    table(chosen, {model: row(model, chosen) for model in ("gddet", "dfine-n")})

"""val of each model in PyTorch, and of its ONNX and OpenVINO exports in float32 and INT8.

python benchmarks/exports.py DATASET WEIGHTS ...
"""

import sys
from itertools import product
from tempfile import TemporaryDirectory

from experiment import table

import marinedet


def clear_map(model: object, data: str, folder: str, **options: str) -> float:
    return 100 * marinedet.val(model=model, data=data, plots=False, project=folder, **options).metrics["clear"]["mAP"]


def row(weights: str, data: str, folder: str) -> dict[str, str]:
    source = clear_map(weights, data, folder, backend="torch")
    cells = {"PyTorch": f"{source:.2f}"}
    for bits, kind in product((32, 8), ("onnx", "openvino")):
        try:
            result = marinedet.export(model=weights, format=kind, quantize=bits, data=data, output=f"{folder}/{kind}")
        except marinedet.MarinedetError as error:
            cells[f"{kind} {bits}"] = str(error)
            continue
        worst = min(score - result.verdict.source_scores[weather] for weather, score in result.verdict.scores.items())
        cells[f"{kind} {bits}"] = f"{clear_map(result.path, data, folder):.2f} ({100 * worst:+.2f})"
    return cells


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        table(
            "Clear mAP, % (worst change in any weather)",
            {name: row(name, sys.argv[1], scratch) for name in sys.argv[2:]},
        )

"""Turns a finished step of train.py into a half-precision weights file, with its thresholds, scores and card."""

import argparse
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from safetensors.torch import load_file
from train import STEPS, last_weights, words_of

import marinedet
from marinedet.card import METADATA_KEY, ModelCard, read_card
from marinedet.data.load import load_dataset
from marinedet.models.weights import save_tensors
from marinedet.text import read_yaml
from marinedet.training.state import read_state

HERE = Path(__file__).parent
IMGSZ = 512
OVERLAPS = (0.5, 0.6, 0.7)


def scores_of(model: Path, data: Path | str, **options: Any) -> dict[str, dict[str, Any]]:
    """Weather -> class -> its figures."""
    with TemporaryDirectory() as scratch:
        metrics = marinedet.val(model=model, data=data, imgsz=IMGSZ, plots=False, project=scratch, **options).metrics
    return {weather: row["classes"] for weather, row in metrics.items()}


def thresholds(model: Path, held_out: Path) -> dict[str, float]:
    trials = {
        iou: [row["vessel"] for row in scores_of(model, held_out, iou=iou, weather="fog,rain,lowlight").values()]
        for iou in OVERLAPS
    }
    iou = max(trials, key=lambda iou: fmean(row["mAP50"] for row in trials[iou]))
    return {"iou": iou, "conf": round(fmean(row["best_conf"] or 0 for row in trials[iou]), 2)}


def exams(model: Path, project: Path) -> dict[str, dict[str, float]]:
    (project / "boats.yaml").write_text('data: data/boats\nrename: {buoy: buoy, "*": vessel}\n')
    boats, shore = scores_of(model, project / "boats.yaml", weather="all"), project / "data/shore"
    results = {
        ("vessel", "`boats` val"): boats,
        ("vessel", "`shore`"): scores_of(model, shore, weather="fog"),
        ("vessel", f"`shore`, `tile={IMGSZ}`"): scores_of(model, shore, weather="fog", tile=IMGSZ),
        ("vessel", "`demo` val, synthetic"): scores_of(model, "demo", weather="all"),
        ("buoy", "`boats` val"): boats,
    }
    return {
        f"`{label}` in {images}": {weather: round(row[label]["mAP50"], 3) for weather, row in rows.items()}
        for (label, images), rows in results.items()
    }


def commands(step: str) -> list[str]:
    """Of a step, after those of the steps that it builds on."""
    earlier = [command for name in STEPS if f"{{{name}}}" in STEPS[step] for command in commands(name)]
    return list(dict.fromkeys([*earlier, f"marinedet {shlex.join(words_of(step, Path('runs/sea')))}"]))


def table(head: list[str], rows: list[list[Any]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (head, ["---"] * len(head), *rows))


def score_table(scores: dict[str, dict[str, float]]) -> str:
    def cell(row: dict[str, float], weather: str) -> str:
        if weather not in row:
            return ""
        kept = f" ({row[weather] / row['clear']:.0%})" if weather != "clear" and row["clear"] else ""
        return f"{row[weather]:.3f}{kept}"

    weathers = list(next(iter(scores.values())))
    return table(["Objects", *weathers], [[exam, *(cell(row, w) for w in weathers)] for exam, row in scores.items()])


def save_in_half(source: Path, target: Path, card: ModelCard) -> None:
    """Vectors stay as they are: they are small, and BatchNorm's variances can pass FP16's range."""
    tensors = {key: tensor.half() if tensor.ndim > 1 else tensor for key, tensor in load_file(source).items()}
    save_tensors(target, tensors, {METADATA_KEY: card.to_json()})


def pack(name: str, project: Path, output: Path) -> None:
    source, target = last_weights(project, name), output / f"{name}.safetensors"
    if not (state := read_state(project / name)) or not state.finished:
        raise SystemExit(f"{project / name} has not finished training.")
    facts, dataset = read_yaml(HERE / "facts.yaml"), load_dataset(str(project / "sea.yaml"))
    card = replace(read_card(source), imgsz=IMGSZ, **thresholds(source, project / "sea.yaml"))
    save_in_half(source, target, card)
    scores = exams(target, project)
    about = {"credits": facts["data"], "licence_note": facts["licence_note"], "not_for": facts["not_for"]}
    save_in_half(source, target, card.noting(**about, commands=commands(name), mAP50=scores))

    images = Counter(key.split("/")[0] for key in {record.key for record in dataset.split("train")})
    credits = [[f"`{key}`", images[key], entry["credit"], entry["licence"]] for key, entry in facts["data"].items()]
    text = (HERE / "card.md").read_text("utf-8")
    text = text.format(
        **vars(card),
        name=name,
        held_out=len(dataset.split("val")),
        scores=score_table(scores),
        not_for="\n".join(f"- {line}" for line in facts["not_for"]),
        data=table(["Set", "Images", "Credit", "Licence"], credits),
        licence_note=facts["licence_note"],
        commands="\n".join(commands(name)),
    )
    target.with_suffix(".md").write_text(text, "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=STEPS)
    parser.add_argument("--project", type=Path, default=Path("runs/sea"))
    parser.add_argument("--output", type=Path, default=HERE.parent)
    arguments = parser.parse_args()
    pack(arguments.step, arguments.project, arguments.output)

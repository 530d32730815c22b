"""The figures of a validation."""

import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from marinedet.evaluation.coco import CocoScores
from marinedet.files import write_atomically

RECALLS = np.linspace(0, 1, 101)
MOST_NAMED = 20  # more classes than this make a legend or a cell's number unreadable


def new_figure(width: float, height: float) -> Figure:
    """Without pyplot, so that it needs no display and leaves the caller's own figures alone."""
    return Figure((width, height), dpi=110, layout="constrained")


def save_figure(figure: Figure, path: Path) -> None:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a class name in a script that the font lacks
        figure.savefig(file, format="png")
    write_atomically(path, file.getvalue(), durable=False)


def _literal(name: str) -> str:
    """Matplotlib reads text between dollar signs as a formula, and hides labels that start with an underscore."""
    return " " + name.replace("$", r"\$")


def draw_pr_curves(path: Path, scores: Mapping[str, CocoScores], names: Sequence[str]) -> None:
    """Each class in clear weather and, if there are more weathers, the mean of each."""
    present = [label for label in range(len(names)) if scores["clear"].curve(label)[0] >= 0]
    panels = {"By class, clear": {names[label]: scores["clear"].curve(label) for label in present}}
    if len(scores) > 1:
        panels["By weather, mean of the classes"] = {
            weather: np.mean([score.curve(label) for label in present], axis=0) for weather, score in scores.items()
        }
    figure = new_figure(7 * len(panels), 4.5)
    for axes, (title, curves) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for index, (name, curve) in enumerate(curves.items()):
            axes.plot(RECALLS, curve, "-" if index < 10 else "--", label=f"{_literal(name)}  {curve.mean():.3f}")
        axes.set(title=title, xlabel="recall", ylabel="precision at IoU 0.5", xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
        if 0 < len(curves) <= MOST_NAMED:
            axes.legend(title="AP50", loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)
    save_figure(figure, path)


def draw_confusion(path: Path, matrix: np.ndarray, names: Sequence[str], title: str) -> None:
    side = min(16, 4 + 0.35 * len(matrix))
    figure = new_figure(side, side)
    axes = figure.subplots()
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    labels = [_literal(name) for name in names]
    axes.set_xticks(range(len(matrix)), [*labels, "missed"], rotation=45, ha="right")
    axes.set_yticks(range(len(matrix)), [*labels, "background"])
    axes.set(title=title, xlabel="predicted", ylabel="true")
    for row, column in np.argwhere(matrix) if len(names) <= MOST_NAMED else ():
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(matrix[row, column]), ha="center", va="center", color=colour)
    save_figure(figure, path)

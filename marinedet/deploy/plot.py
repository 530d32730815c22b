"""The figure of a benchmark."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.lines import Line2D

from marinedet.evaluation.plots import new_figure, save_figure

MARKERS = {"torch": "o", "onnx": "s", "openvino": "^", "engine": "D"}
FILLS: dict[str, Any] = {"fp32": "full", "fp16": "left", "int8": "none"}


def draw_speed_and_accuracy(path: Path, rows: Sequence[Mapping[str, Any]], hardware: str) -> None:
    """Colour is the model, shape the format, and fill the precision."""
    figure = new_figure(12, 4.5)
    colours = {model: f"C{index}" for index, model in enumerate(dict.fromkeys(row["model"] for row in rows))}
    bad = [weather for weather in (rows[0]["scores"] if rows else ()) if weather != "clear"]
    panels = {"Clear": ["clear"]} | ({f"Mean of simulated {', '.join(bad)}": bad} if bad else {})
    for axes, (title, weathers) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for row in rows:
            point = row["timing"]["ms"]["total"]["p50"], fmean(row["scores"][weather] for weather in weathers)
            axes.plot(
                *point, MARKERS[row["format"]], color=colours[row["model"]], fillstyle=FILLS[row["precision"]], ms=9
            )
        axes.set(title=title, xlabel="ms from JPEG to boxes (median)", ylabel="mAP", xlim=(0, None))
        axes.margins(y=0.2)
        axes.grid(alpha=0.3)
    keys = {model.replace("$", r"\$"): Line2D([], [], color=colour, lw=4) for model, colour in colours.items()}
    keys |= {row["format"]: Line2D([], [], color="k", ls="", marker=MARKERS[row["format"]]) for row in rows}
    keys |= {
        name: Line2D([], [], color="grey", ls="", marker="h", ms=9, fillstyle=fill) for name, fill in FILLS.items()
    }
    figure.legend(keys.values(), keys, loc="outside right center")
    figure.suptitle(hardware, fontsize=9)
    save_figure(figure, path)

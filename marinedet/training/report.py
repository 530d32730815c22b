"""The records of a training run: results.csv, its curves, and a picture of a batch."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from marinedet.files import write_atomically
from marinedet.media.draw import contact_sheet, labelled_thumbnail
from marinedet.media.images import write_image
from marinedet.training.loader import Batch

History = Sequence[dict[str, float]]


def _columns(history: History) -> list[str]:
    return list(dict.fromkeys(key for row in history for key in row))


def epoch_line(row: dict[str, float]) -> str:
    loss = sum(value for key, value in row.items() if key.startswith("loss_"))
    scores = "  ".join(f"{key} {value:.3f}" for key, value in row.items() if key.startswith("mAP"))
    return f"epoch {row['epoch']:>3}  {row['seconds'] / 60:6.1f} min  loss {loss:6.2f}  {scores}"


def write_history(folder: Path, history: History) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, _columns(history), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: f"{value:.6g}" for key, value in row.items()} for row in history)
    write_atomically(folder / "results.csv", text.getvalue().encode())


def draw_batch(folder: Path, batch: Batch, names: Sequence[str]) -> None:
    targets = batch.targets
    pictures = [
        labelled_thumbnail(
            view.numpy(), targets.boxes[row, :objects].numpy(), targets.labels[row, :objects].numpy(), names
        )
        for row, (view, objects) in enumerate(zip(batch.views[0, :16], targets.counts, strict=False))
    ]
    write_image(folder / "train_batch.jpg", contact_sheet(pictures))


def draw_curves(folder: Path, history: History) -> None:
    from marinedet.evaluation.plots import new_figure, save_figure

    figure = new_figure(13, 4)
    panels = (("loss_", "Training loss"), ("mAP", "Validation"), ("lr", "Learning rate"))
    for axes, (prefix, title) in zip(figure.subplots(1, 3), panels, strict=True):
        for key in (key for key in _columns(history) if key.startswith(prefix)):
            rows = [row for row in history if key in row]
            axes.plot(
                [row["epoch"] for row in rows], [row[key] for row in rows], ".-", ms=3, label=key.removeprefix("loss_")
            )
        axes.set(title=title, xlabel="epoch", ylim=(0, None))
        axes.grid(alpha=0.3)
        if len(axes.lines) > 1:
            axes.legend()
    save_figure(figure, folder / "results.png")

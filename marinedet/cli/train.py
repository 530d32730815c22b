"""marinedet train"""

from marinedet.cli.console import print_table, say
from marinedet.training.train import TrainResult, train


def print_training(result: TrainResult) -> None:
    best, last = result.metrics, result.history[-1]
    scores = [key for key in last if key.startswith("mAP")]
    rows = [
        [name, row["epoch"], f"{row['seconds'] / 60:.1f}", *(row[key] for key in scores)]
        for name, row in (("best", best), ("last", last))
    ]
    print_table(f"Validation on {result.data}", ["Weights", "Epoch", "Minutes", *scores], rows)
    say(f"Best weights: {result.best}")


def run(values: dict[str, str]) -> None:
    result = train(**values)
    if result.history:  # under torchrun, only the leader has one
        print_training(result)

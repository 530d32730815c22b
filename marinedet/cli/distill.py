"""marinedet distill"""

from marinedet.cli.console import print_table, say
from marinedet.training.distill import distill


def run(values: dict[str, str]) -> None:
    result = distill(**values)
    if not result.comparison:  # under torchrun, only the leader has one
        return
    student = result.comparison["student"]
    print_table(
        f"mAP on {result.data}, in clear and simulated weather. Latency: {student.timed_on}",
        ["Role", "Model", "Params", "GFLOPs", "ms", *student.scores],
        [
            [
                role,
                entry.architecture,
                f"{entry.parameters / 1e6:.1f} M",
                f"{entry.gflops:.2f}",
                f"{entry.latency_ms:.1f}",
                *(scores["mAP"] for scores in entry.scores.values()),
            ]
            for role, entry in result.comparison.items()
        ],
        text_columns=2,
    )
    say(f"Best weights: {result.best}")

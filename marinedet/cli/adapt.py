"""marinedet adapt"""

from marinedet.cli.console import print_table, say
from marinedet.training.adapt import adapt

SCORES = ("mAP", "mAP50")


def run(values: dict[str, str]) -> None:
    result = adapt(**values)
    if not result.comparison:  # under torchrun, only the leader has one
        return
    before, after = result.comparison["before"], result.comparison["after"]
    print_table(
        f"Validation before and after adapting from {result.data} to {result.target}",
        ["Domain", *(f"{key} {when}" for key in SCORES for when in ("before", "after"))],
        [
            [name.replace("_", ", simulated "), *(scores[name][key] for key in SCORES for scores in (before, after))]
            for name in before
        ],
    )
    if len(before) == 1:
        say("The target has no labelled val images, so it has no score. Compare the models with marinedet predict.")
    say(f"Best weights: {result.best}")

"""marinedet val"""

from marinedet.cli.console import print_table, say
from marinedet.evaluation.val import val

SCORES = ("mAP", "mAP50", "mAP75", "mAP90")


def run(values: dict[str, str]) -> None:
    result = val(**values)
    clear = result.metrics["clear"]
    at_conf = f"P and R at conf {clear['conf']:g}, IoU 0.5"

    def columns(metrics: dict[str, float]) -> list[float]:
        return [metrics[key] for key in (*SCORES, "precision", "recall")]

    print_table(
        f"{result.data}, clear: {clear['images']} images, {clear['instances']} objects; {at_conf}",
        ["Class", "Objects", *SCORES, "P", "R", "Best conf"],
        [
            [name, metrics["instances"], *columns(metrics), metrics["best_conf"]]
            for name, metrics in clear["classes"].items()
        ],
    )
    width, height = result.input_size
    print_table(
        f"{result.model}: {result.parameters / 1e6:.2f} M parameters, {result.gflops:.2f} GFLOPs at {width}x{height}",
        ["Weather", *SCORES, "P", "R", "Small", "Medium", "Large", "Kept"],
        [
            [
                weather,
                *columns(metrics),
                *(metrics[f"mAP_{size}"] for size in ("small", "medium", "large")),
                None if metrics["kept"] is None else f"{metrics['kept']:.0%}",
            ]
            for weather, metrics in result.metrics.items()
        ],
    )
    if len(result.metrics) > 1:
        say("The weather is simulated. Kept is the share of the clear mAP.")
    if clear["unreadable"]:
        say(f"{clear['unreadable']} images could not be read, and their objects count as missed.")
    say(f"Saved to {result.folder}")

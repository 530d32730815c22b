"""marinedet bench"""

from collections import defaultdict

from marinedet.cli.console import print_table, say
from marinedet.deploy.bench import Row, bench

STAGES = {"decode": "Decode", "preprocess": "Pre", "inference": "Inference", "postprocess": "Post", "total": "Total"}


def _ms(row: Row, stage: str) -> str:
    return "{p50:.1f}/{p99:.1f}".format(**row.timing["ms"][stage])


def _input(row: Row) -> str:
    return "{}x{}".format(*row.timing["input"]) + f" x{row.timing['views']}" * (row.timing["views"] > 1)


def _print_zoo(rows: list[Row]) -> None:
    print_table(
        f"Untrained, with 6 classes, in {rows[0].timing['runtime']}. Times are ms, p50/p99",
        ["Model", "Input", "Params", "GFLOPs", "MB", "Inference", "Total", "FPS"],
        [
            [
                row.model,
                _input(row),
                f"{row.parameters / 1e6:.2f} M",
                f"{row.gflops:.2f}",
                f"{row.megabytes:.1f}",
                *(_ms(row, stage) for stage in ("inference", "total")),
                f"{row.timing['fps']:.1f}",
            ]
            for row in rows
        ],
    )


def _print_formats(model: str, rows: list[Row]) -> None:
    first = rows[0]
    print_table(
        f"{model}: {first.parameters / 1e6:.2f} M parameters, {first.gflops:.2f} GFLOPs, input {_input(first)}. "
        "Times are ms, p50/p99",
        ["Format", "MB", *STAGES.values(), "FPS", "RAM MB"],
        [
            [
                f"{row.format} {row.precision}",
                f"{row.megabytes:.1f}",
                *(_ms(row, stage) for stage in STAGES),
                f"{row.timing['fps']:.1f}",
                f"{row.timing['memory_mb']:.0f}",
            ]
            for row in rows
        ],
    )
    if first.scores:
        scores = [[f"{row.format} {row.precision}", *row.scores.values()] for row in rows]
        print_table("mAP, in clear and simulated weather", ["Format", *first.scores], scores)


def run(values: dict[str, str]) -> None:
    result = bench(**values)
    say(f"{result.hardware}. Frames are {result.camera[1]}x{result.camera[0]} JPEGs, one at a time.")
    if zoo := [row for row in result.rows if row.format == "default"]:
        _print_zoo(zoo)
    for model in dict.fromkeys(row.model for row in result.rows if row.format != "default"):
        _print_formats(model, [row for row in result.rows if row.model == model])
    by_reason = defaultdict(list)
    for what, reason in result.skipped.items():
        by_reason[reason].append(what)
    for reason, skipped in by_reason.items():
        say(f"Skipped {', '.join(skipped)}: {reason}")
    say(f"Saved to {result.folder}")

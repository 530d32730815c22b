"""What the training benchmarks share: runs that resume, and Markdown tables."""

import argparse
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def show_progress() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("marinedet").setLevel(logging.INFO)


def data_and_parts(description: str, title: str, parts: Sequence[object]) -> tuple[str, list[Any]]:
    """Read `DATASET [PART ...]`, which is every part unless some are named, and turn progress on."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument(title, nargs="*", type=type(parts[0]), default=list(parts), help=", ".join(map(str, parts)))
    arguments = parser.parse_args()
    show_progress()
    return arguments.data, getattr(arguments, title)


def run_once(verb: Callable[..., Any], folder: Path, **options: Any) -> Any:
    """Start a run in `folder`, or continue the one that is there. A finished one only returns its result."""
    if (folder / "args.yaml").exists():
        return verb(resume=folder)
    return verb(**options, project=folder.parent, name=folder.name, exist_ok=True)


def table(title: str, rows: dict[str, dict[str, str]]) -> None:
    columns = list(next(iter(rows.values())))
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(row.values())} |")

"""What the training benchmarks share: runs that resume, and Markdown tables."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any


def show_progress() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("marinedet").setLevel(logging.INFO)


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

"""The `marinedet` command."""

import io
import sys

from marinedet import __version__
from marinedet.cli.verbs import VERBS, run_verb


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe's encoding may lack a letter of a class's name
    first, *rest = sys.argv[1:] or [""]
    if first in VERBS:  # Typer would only pass it on, after taking longer to import than a mistake takes to report
        sys.exit(run_verb(first, rest))
    if first == "--version":
        sys.stdout.write(f"{__version__}\n")
        return
    from marinedet.cli.app import app

    app(prog_name="marinedet")

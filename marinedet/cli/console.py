"""The terminal: tables on standard output, and notices and progress on standard error."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

from marinedet.names import printable
from marinedet.progress import Display, display, log

QUIET_SECONDS = 60  # between progress lines, when there is no terminal to draw a bar on
PIPED_WIDTH = 160


def _console(stderr: bool) -> Console:
    """Markup is off, so that a class or file called `[red]` stays text."""
    file = sys.stderr if stderr else sys.stdout
    return Console(file=file, markup=False, emoji=False, highlight=False, width=None if file.isatty() else PIPED_WIDTH)


def say(text: str) -> None:
    _console(stderr=False).print(printable(text), soft_wrap=True)


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left, and the rest right. Floats get three places, and None a dash."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, column in enumerate(columns):
        table.add_column(printable(column), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*("-" if x is None else f"{x:.3f}" if isinstance(x, float) else printable(x) for x in row))
    console = _console(stderr=False)
    console.print(printable(title), style="bold", soft_wrap=True)
    console.print(table)


class _Terminal(Display, logging.Handler):
    def __init__(self) -> None:
        logging.Handler.__init__(self)
        self._console = _console(stderr=True)
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        self._bars = Progress(
            *columns,
            TimeRemainingColumn(),
            TextColumn("{task.fields[detail]}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=300,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._spoke = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        self._write("Warning: " * warning + record.getMessage(), "yellow" if warning else None)

    def _write(self, text: str, style: str | None = None) -> None:
        self._spoke = time.monotonic()
        self._console.print(printable(text), style=style, soft_wrap=True)

    def start(self, title: str) -> int:
        self._bars.start()
        return self._bars.add_task(title, total=1, detail="")

    def update(self, job: int, done: float | None, detail: str) -> None:
        self._bars.update(TaskID(job), completed=done, detail=detail)
        outermost = self._bars.tasks[0]
        if self._bars.disable and job == outermost.id and time.monotonic() - self._spoke > QUIET_SECONDS:
            self._write(f"{outermost.description}: {'' if done is None else f'{done:.0%} '}{detail}")

    def finish(self, job: int) -> None:
        self._bars.remove_task(TaskID(job))
        if not self._bars.tasks and not self._bars.disable:
            self._bars.stop()


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's notices and progress."""
    terminal = _Terminal()
    token = display.set(terminal)
    log.addHandler(terminal)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(terminal)
        display.reset(token)

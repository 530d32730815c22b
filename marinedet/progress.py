"""How the library tells of its work without printing: notices go to `log`, and long jobs to the current display."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("marinedet")


class Display:
    """Shows nothing. The command line puts one that draws in `display`."""

    def start(self, title: str) -> int:
        return 0

    def update(self, job: int, done: float | None, detail: str) -> None:
        pass

    def finish(self, job: int) -> None:
        pass


display: ContextVar[Display] = ContextVar("display", default=Display())  # noqa: B039 (it holds no state)


class Job:
    def __init__(self, title: str) -> None:
        self._display = display.get()
        self._number = self._display.start(title)

    def report(self, done: float | None, detail: str = "") -> None:
        """`done` runs from 0 to 1, or is None when the total is unknown."""
        self._display.update(self._number, done, detail)

    def finish(self) -> None:
        self._display.finish(self._number)


@contextmanager
def tracked(title: str) -> Iterator[Job]:
    job = Job(title)
    try:
        yield job
    finally:
        job.finish()

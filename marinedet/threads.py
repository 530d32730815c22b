"""Overlapping work with threads. OpenCV and the runtimes release the interpreter lock while they compute."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import count
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_ahead(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Generator[Result, None, None]:
    """Like `map`, in order, but running a bounded distance ahead of the consumer."""
    if not threads:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def read_ahead(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """The same items, each made in another thread while the one before is in use."""
    with closing(items), closing(map_ahead(lambda _: next(items, None), count(), threads=1)) as made:
        yield from iter(partial(next, made), None)


class Behind(Generic[Item]):
    """Calls `work` on each item, a bounded distance behind the caller. Leaving waits for it, and raises its errors."""

    def __init__(self, work: Callable[[Item], object], threads: int) -> None:
        self._work, self._most, self._pool = work, threads + 1, ThreadPoolExecutor(threads)
        self._pending: deque[Future[object]] = deque()

    def __call__(self, item: Item) -> None:
        self._pending.append(self._pool.submit(self._work, item))
        if len(self._pending) > self._most:
            self._pending.popleft().result()

    def __enter__(self) -> "Behind[Item]":
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown()
        for future in self._pending:
            future.result()

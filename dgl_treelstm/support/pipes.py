"""Looking ahead in input that may be a pipe, whose writer waits for our answer."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from itertools import islice
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")

#: Seconds of silence after which the start of a pipe is judged by what has come so far.
_PAUSE = 0.2


def is_pipe(data: Any) -> bool:
    """Whether ``data`` names standard input or a named pipe."""
    if not isinstance(data, str | os.PathLike):
        return False
    return os.fspath(data) == "-" or (os.path.exists(data) and Path(data).is_fifo())


class Arrivals(Iterator[T]):
    """Items that a thread fetches, so that one can ask whether the next has come.

    An exception of the source is raised in its place among the items.
    """

    def __init__(self, items: Iterable[T]) -> None:
        #: Pairs of an item and None; the last has the exception with which the source ended.
        self._queue: Queue[tuple[Any, BaseException | None]] = Queue(2000)
        self._next: tuple[Any, BaseException | None] | None = None
        Thread(target=copy_context().run, args=(self._fetch, items), daemon=True).start()

    def _fetch(self, items: Iterable[T]) -> None:
        try:
            for item in items:
                self._queue.put((item, None))
            raise StopIteration
        except BaseException as end:
            self._queue.put((None, end))

    def __next__(self) -> T:
        item: T
        item, end = self._next = self._next or self._queue.get()
        if end is not None:
            raise end
        self._next = None
        return item

    def pauses(self, seconds: float = _PAUSE) -> bool:
        """True if neither an item nor the end comes within this time."""
        with suppress(Empty):
            self._next = self._next or self._queue.get(timeout=seconds)
        return self._next is None

    def take(self, count: int, seconds: float = _PAUSE) -> list[T]:
        """The next item, and up to ``count`` in all unless the source pauses. Empty at the end."""
        taken = []
        for item in self:
            taken.append(item)
            if len(taken) == count or self.pauses(seconds):
                break
        return taken


def look_ahead(items: Iterable[T], count: int, from_pipe: bool) -> tuple[list[T], Iterator[T]]:
    """The first ``count`` items, and the rest. A pipe gives those that come before it pauses."""
    if from_pipe:
        arrivals = Arrivals(items)
        return arrivals.take(count), arrivals
    rest = iter(items)
    return list(islice(rest, count)), rest

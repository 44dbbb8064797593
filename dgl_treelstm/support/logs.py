"""Notes, warnings and progress bars. All of them go to stderr."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")

log = logging.getLogger("dgl_treelstm")

_advised: ContextVar[set[str]] = ContextVar("advised")


def figure(value: float) -> str:
    """A number for people to read: with four decimals, or else four significant digits."""
    return f"{value:.4f}" if not value or 0.1 <= abs(value) < 1e12 else f"{value:#.4g}"


def advise(message: str, *values: Any) -> None:
    """Log a warning about a kind of data, not about certain rows. A model gives each only once."""
    if message not in (advised := _advised.get(set())):
        advised.add(message)
        log.warning(message, *values)


def advising_once(advised: set[str], items: Iterator[T]) -> Iterator[T]:
    """The same items, made with ``advised`` as the record of what :func:`advise` has said."""
    context = copy_context()
    context.run(_advised.set, advised)
    return iter(lambda: context.run(next, items), object())


@contextmanager
def silence() -> Iterator[None]:
    """Log nothing, for a first look at data that will be read again."""
    refuse: Callable[[logging.LogRecord], bool] = lambda _: False  # noqa: E731
    log.addFilter(refuse)
    try:
        yield
    finally:
        log.removeFilter(refuse)


def _bar(**options: Any) -> tqdm[Any]:
    """A progress bar, shown on a terminal or in a notebook unless only warnings are logged."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    hidden = True if log.level > logging.INFO else False if in_notebook else None
    bar: tqdm[Any] = tqdm(disable=hidden, mininterval=0.5 if in_notebook else 0.1, **options)
    return bar


def progress(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """The same items, with a progress bar once the work has lasted a second."""
    return _bar(iterable=items, desc=what, total=total, leave=False, delay=1)


def run_progress(done: int, epochs: int) -> tqdm[Any]:
    """A bar for a whole training run. It stays, unless each epoch is logged anyway."""
    return _bar(
        initial=done,
        total=epochs,
        miniters=0,
        leave=not log.isEnabledFor(logging.INFO),
        bar_format="{desc} {percentage:3.0f}%|{bar:16}| {elapsed}<{remaining}{postfix}",
    )

"""Places in a source, which ``Tree.spans`` counts in characters."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Span = tuple[int, int]

_BREAK = re.compile(r"\r\n?|\n")


def line_starts(source: str) -> list[int]:
    """The offset at which each line starts. Unlike in ``splitlines``, a form feed starts none."""
    return [0, *(found.end() for found in _BREAK.finditer(source))]


def line_numbers(source: str, offsets: ArrayLike) -> NDArray[np.intp]:
    """The line, counted from 1, of each offset."""
    return np.searchsorted(line_starts(source), np.asarray(offsets), side="right")


def character_offsets(utf8: bytes) -> NDArray[np.int32]:
    """For each offset in bytes, up to the end, how many characters begin before it."""
    begins = (np.frombuffer(utf8, np.uint8) & 0xC0) != 0x80
    return np.concatenate([[0], begins.cumsum()]).astype(np.int32)


def token_spans(source: str, tokens: Iterable[str]) -> list[Span]:
    """The span of each token. They were cut from the source, and are in their order."""
    spans, end = [], 0
    for token in tokens:
        start = source.index(token, end)
        spans.append((start, end := start + len(token)))
    return spans

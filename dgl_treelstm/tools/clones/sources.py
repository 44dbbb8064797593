"""What two alike pieces of code share, line by line."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

import numpy as np

from dgl_treelstm.tasks.retrieval.patterns import Patterns
from dgl_treelstm.trees.spans import line_starts

from .likeness import Place

#: What a piece of text is. The page's styles have these names.
_KINDS = ("", "match", "starter")


class Row(NamedTuple):
    """A line of a source."""

    number: int
    #: Its text in pieces, each with one of ``_KINDS``.
    pieces: list[tuple[str, str]]


def shared_lines(own: Place, other: Place, starter: Patterns) -> set[int]:
    """The lines of ``own`` that mostly match ``other``, and are not starter code."""
    part = own.part
    is_shared = part.words_within(other.part.patterns) & ~part.words_within(starter)
    lines, places, counts = np.unique(part.words[:, 1], return_inverse=True, return_counts=True)
    return set(lines[2 * np.bincount(places, is_shared, len(lines)) >= counts].tolist())


def marked_rows(own: Place, other: Place, starter: Patterns) -> list[Row]:
    """The source of ``own``, marked where ``other`` matches. Of empty lines in a row, one stays."""
    text, part, has_code = own.program.text, own.part, own.part.lines
    kinds, starts, rows = np.zeros(len(text), np.int8), [*line_starts(text), len(text) + 1], []
    for kind, patterns in enumerate((other.part.patterns, starter), 1):
        for start, end in part.spans_of(patterns).tolist():
            kinds[start:end] = kind
    for number in range(part.line, part.end_line + 1):
        start, end = starts[number - 1], starts[number] - 1
        line = text[start:end].rstrip()
        marks = kinds[start : start + len(line)] * (number in has_code)
        marks[: len(line) - len(line.lstrip())] = 0
        runs = groupby(zip(marks.tolist(), line, strict=True), key=lambda pair: pair[0])
        pieces = [("".join(letter for _, letter in run), _KINDS[kind]) for kind, run in runs]
        if pieces or (rows and rows[-1].pieces):
            rows.append(Row(number, pieces))
    return rows

"""What two alike pieces of code share, line by line."""

from __future__ import annotations

import re
from itertools import groupby
from typing import NamedTuple

import numpy as np

from dgl_treelstm.tasks.retrieval.patterns import Patterns
from dgl_treelstm.trees.spans import line_starts

from .likeness import Place

#: What a piece of text is. The page's styles have these names.
_KINDS = ("", "match", "starter")
#: A line of code that may have no word in the tree, such as ``try:``.
_BARE = re.compile(r"\s*[a-z]*[][(){}:;,]*")


class Row(NamedTuple):
    """A line of a source."""

    number: int
    indent: int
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
    kinds, starts, rows = (
        np.zeros(len(text), np.int8),
        [*line_starts(text), len(text) + 1],
        list[Row](),
    )
    others = set(
        map(str.strip, other.program.text.split("\n")[other.part.line - 1 : other.part.end_line])
    )
    for kind, patterns in enumerate((other.part.patterns, starter), 1):
        for start, end in part.spans_of(patterns).tolist():
            kinds[start:end] = kind
    for number in range(part.line, part.end_line + 1):
        start, end = starts[number - 1], starts[number] - 1
        line = text[start:end].rstrip()
        indent, is_code = (
            len(line) - len(line.lstrip()),
            number in has_code or _BARE.fullmatch(line),
        )
        marks = kinds[start : start + len(line)] * bool(is_code)
        if is_code and line.strip() in others:  # It may be too short to be marked as a subtree.
            marks[:] = marks.max(initial=1)
        marks[:indent] = 0
        runs = groupby(zip(marks.tolist(), line, strict=True), key=lambda pair: pair[0])
        pieces = [("".join(letter for _, letter in run), _KINDS[kind]) for kind, run in runs]
        if pieces or (rows and rows[-1].pieces):
            rows.append(Row(number, indent, pieces))
    return rows

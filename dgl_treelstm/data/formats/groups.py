"""Which lines belong to one bracketed tree, so that a broken tree takes no other with it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, chain

from dgl_treelstm.support.lines import Line
from dgl_treelstm.trees.validation import MAX_NODES

Balance = Callable[[str], int]

_OPENING = re.compile(r"\s*(\(\s*\(|\(\s*[^\s()]*)")


def balance(text: str) -> int:
    """How many more brackets open than close."""
    return text.count("(") - text.count(")")


def is_one_bracket(text: str) -> bool:
    """True for ``(a (b) c)``, but not for ``(a) b (c)``."""
    depths = list(accumulate(1 if mark == "(" else -1 for mark in re.findall("[()]", text)))
    return text[:1] + text[-1:] == "()" and depths[-1] == 0 and min(depths[:-1]) > 0


def tree_groups(lines: Iterable[Line], balance: Balance) -> Iterator[list[Line]]:
    """The lines of each tree. Trees that share a line share a group.

    Brackets decide while they balance. From a tree that is never closed on, the layout decides.
    """
    source = iter(lines)
    group: list[Line] = []
    depth = size = margin = 0
    after_blank = wraps = False
    for line in source:
        text = line[1]
        if not (body := text.lstrip()):
            after_blank = True
            continue
        indent, change = len(text) - len(body), balance(text)
        if depth > 0:  # ``wraps`` says that the tree goes on at its own margin.
            wraps = wraps or indent <= margin
        elif group and (indent <= margin or after_blank or (len(group), change) == (1, 0)):
            yield from _unmerged(group) if wraps else [group]
            group = []
        if not group:
            depth, margin, wraps = 0, indent, False
        group.append(line)
        depth, after_blank = depth + change, False
        size = size + text.count("(") if depth > 0 else 0
        if size > MAX_NODES:
            break
    if depth > 0:
        yield from _by_layout(group, source, balance)
    elif group:
        yield from _unmerged(group) if wraps else [group]


def _pieces(lines: Iterable[Line], after_blank: bool = False) -> Iterator[list[Line]]:
    """The lines, cut before each that is indented no more than the first.

    With ``after_blank``, they are cut only where a blank line stands too.
    """
    piece: list[Line] = []
    margin = -1
    for number, text in lines:
        if not (body := text.lstrip()):
            continue
        indent = len(text) - len(body)
        margin = indent if margin < 0 else margin
        apart = piece and (not after_blank or number > piece[-1][0] + 1)
        if apart and indent <= margin and body[0] != ")":
            yield piece
            piece = []
        piece.append((number, text))
    yield piece


def _by_layout(group: list[Line], rest: Iterator[Line], balance: Balance) -> Iterator[list[Line]]:
    """The trees from a ``group`` that is never closed on, by their indentation and blank lines."""
    # Where a tree's later lines are not indented, its last piece closes more than it opens.
    closing = sum(sum(balance(text) for _, text in piece) < 0 for piece in _pieces(group))
    spaced = group[-1][0] - group[0][0] >= len(group)
    return _pieces(chain(group, rest), after_blank=closing > (0 if spaced else 1))


def _unmerged(group: list[Line]) -> list[list[Line]]:
    """A group whose lines are not indented, cut up if its pieces all start as trees of one kind.

    A ``)`` too few in one tree and one too many in a later one would make a tree of them all.
    """
    pieces = list(_pieces(group))
    starts = [_OPENING.match(piece[0][1]) for piece in pieces]
    openings = {re.sub(r"\d+", "0", start[1]) if start else "" for start in starts}
    alike = len(openings) == 1 and (len(pieces) > 2 or openings <= {"(ROOT", "(TOP"})
    return pieces if alike and pieces[0][-1][1].rstrip().endswith(")") else [group]

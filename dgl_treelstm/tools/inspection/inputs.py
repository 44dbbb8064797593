"""An input as a page shows it: its tree, its place, and its text in coloured pieces."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.data.reading.examples import OF_PYTHON
from dgl_treelstm.trees.phrases.sentences import has_only_words
from dgl_treelstm.trees.spans import line_numbers, line_starts, token_spans
from dgl_treelstm.trees.tree import Tree

#: A longer sentence that was given as a tree is shown without a text.
_MOST_WORDS = 100


class Place(NamedTuple):
    """Where an input is. A Python value has no file, and a whole file has no line."""

    file: str | None = None
    line: int | None = None

    @staticmethod
    def of(file: str | None, line: int | None, is_whole: bool = False) -> Place:
        """From the file and the line that reading gave. ``is_whole`` means it fills the file."""
        return Place(None, line) if file == OF_PYTHON else Place(file, None if is_whole else line)

    def __str__(self) -> str:
        if self.file is None:
            return f"example {self.line or ''}".strip()
        return self.file if self.line is None else f"{self.file}, line {self.line}"


class Piece(NamedTuple):
    """A stretch of a text that belongs to one node."""

    text: str
    #: The node with the shortest span that covers it, or -1.
    node: int = -1
    #: It is that node's word or first token, and so takes the colour of the node's own input.
    is_own: bool = False


@dataclass
class Input:
    """One tree as the model read it, with the text that it stands for, if there is any."""

    tree: Tree
    place: Place
    text: str = ""
    #: ``(nodes, 2)``: where each node begins and ends in the text, if that is known.
    spans: NDArray[np.int32] | None = None
    is_code: bool = False

    @cached_property
    def lines(self) -> list[int] | None:
        """The line on which each node of a program begins. Other inputs have None.

        A node that binarising added goes with the child that it adds.
        """
        if self.spans is None or not self.is_code:
            return None
        starts = self.spans[:, 0].copy()
        is_added = [tag[0] == "@" and tag != "@" for tag in self.tree.tags]
        for node, parent in enumerate(self.tree.parents[:-1].tolist()):
            if is_added[parent] and not is_added[node]:
                starts[parent] = starts[node]
        return list(line_numbers(self.text, starts).tolist())

    @property
    def extent(self) -> tuple[int, int]:
        """The offsets of the whole lines that the tree covers, such as one function of a file."""
        if self.spans is None or not self.is_code:
            return 0, len(self.text)
        starts = [*line_starts(self.text), len(self.text)]
        first, last = line_numbers(self.text, [self.spans.min(), max(self.spans.max() - 1, 0)])
        return starts[first - 1], starts[max(first, last)]

    def rows(self) -> dict[int, list[Piece]]:
        """The pieces of each line, by its number."""
        tree, text, (first, last) = self.tree, self.text, self.extent
        spans = [] if self.spans is None else self.spans.tolist()
        owners = np.full(len(text) + 1, -1)
        for node in sorted(range(len(spans)), key=lambda n: (spans[n][0] - spans[n][1], -n)):
            owners[slice(*spans[node])] = node
        starts = {start: number for number, start in enumerate(line_starts(text), 1)}
        cuts = {first, last, *starts, *(np.flatnonzero(np.diff(owners)) + 1).tolist()}
        rows: dict[int, list[Piece]] = {}
        for start, end in pairwise(sorted(cut for cut in cuts if first <= cut <= last)):
            if start in starts:
                rows[starts[start]] = row = list[Piece]()
            node, part = int(owners[start]), text[start:end].rstrip("\r\n")
            is_own = node >= 0 and (
                tree.node_words[node] is not None
                or (start == spans[node][0] and node < len(tree) - 1)
            )
            before, core, after = part.partition(part.strip() or "\n")
            pieces = Piece(before), Piece(core, node, is_own), Piece(after)
            row += [piece for piece in pieces if piece.text]
        return rows


def input_of(given: Any, tree: Tree, place: Place, is_code: bool) -> Input:
    """Find the text of a tree that was made from ``given``, which is a text, tokens or a tree.

    A sentence that was given as a tree has its words for a text. Other trees have none.
    """
    if not isinstance(given, Tree):
        text = given if isinstance(given, str) else " ".join(given)
        fits = tree.spans is not None and tree.spans.max() <= len(text)
        return Input(tree, place, text, tree.spans if fits else None, is_code)
    if not has_only_words(tree) or len(tree.words) > _MOST_WORDS:
        return Input(tree, place)
    text = " ".join(tree.words)
    spans = np.full((len(tree), 2), (len(text), 0), np.int32)
    spans[tree.word_nodes] = token_spans(text, tree.words)
    for node, parent in enumerate(tree.parents[:-1].tolist()):
        if tree.node_words[parent] is None:
            (start, end), (first, last) = spans[node], spans[parent]
            spans[parent] = min(start, first), max(end, last)
    return Input(tree, place, text, spans)

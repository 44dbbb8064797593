"""The text that a tree stands for, cut into the pieces that a page colours."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.trees.phrases.sentences import has_only_words
from dgl_treelstm.trees.spans import line_numbers, line_starts, token_spans
from dgl_treelstm.trees.tree import Tree

_MOST_WORDS = 100


class Piece(NamedTuple):
    text: str
    #: The node with the shortest span that covers it, or -1.
    node: int
    #: It is that node's word or first token, and so takes the colour of the node's own input.
    is_own: bool


@dataclass(frozen=True)
class Text:
    """What was typed, with each node's place in it if the parser gave one."""

    text: str
    spans: NDArray[np.int32] | None
    is_code: bool = False

    def lines(self, tree: Tree) -> list[int] | None:
        """Where each node of a program begins. An added node goes with the child that it adds."""
        if self.spans is None or not self.is_code:
            return None
        starts = self.spans[:, 0].copy()
        is_added = [tag[0] == "@" and tag != "@" for tag in tree.tags]
        for node, parent in enumerate(tree.parents[:-1].tolist()):
            if is_added[parent] and not is_added[node]:
                starts[parent] = starts[node]
        lines: list[int] = line_numbers(self.text, starts).tolist()
        return lines

    @property
    def extent(self) -> tuple[int, int]:
        """The whole lines that the tree covers, which may be one function of a file."""
        if self.spans is None or not self.is_code:
            return 0, len(self.text)
        starts = [*line_starts(self.text), len(self.text)]
        first, last = line_numbers(self.text, [self.spans.min(), max(self.spans.max() - 1, 0)])
        return starts[first - 1], starts[max(first, last)]

    def rows(self, tree: Tree) -> dict[int, list[Piece]]:
        """The pieces of each line, by its number."""
        text, (first, last) = self.text, self.extent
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
            pieces = Piece(before, -1, False), Piece(core, node, is_own), Piece(after, -1, False)
            row += [piece for piece in pieces if piece.text]
        return rows


def text_of(given: Any, tree: Tree, is_code: bool) -> Text | None:
    """A sentence that was given as a tree has its words for a text. Other trees have none."""
    if not isinstance(given, Tree):
        text = given if isinstance(given, str) else " ".join(given)
        fits = tree.spans is not None and tree.spans.max() <= len(text)
        return Text(text, tree.spans if fits else None, is_code)
    if not has_only_words(tree) or len(words := tree.words) > _MOST_WORDS:
        return None
    text = " ".join(words)
    spans = np.full((len(tree), 2), (len(text), 0), np.int32)
    spans[tree.word_nodes] = token_spans(text, words)
    for node, parent in enumerate(tree.parents[:-1].tolist()):
        if tree.node_words[parent] is None:
            (start, end), (first, last) = spans[node], spans[parent]
            spans[parent] = min(start, first), max(end, last)
    return Text(text, spans)

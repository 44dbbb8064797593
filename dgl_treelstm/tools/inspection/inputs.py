"""An input as a page shows it: its tree, its place, and its text in coloured pieces."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.data.parsing.variables import with_written_names
from dgl_treelstm.data.reading.examples import OF_PYTHON
from dgl_treelstm.tasks.retrieval.functions import function_name, function_nodes
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.graph import UNTAGGED
from dgl_treelstm.trees.phrases.sentences import has_only_words
from dgl_treelstm.trees.phrases.transforms import ADDED
from dgl_treelstm.trees.spans import line_numbers, line_starts, token_spans
from dgl_treelstm.trees.tree import Tree, subtree_sizes

#: A longer sentence that was given as a tree is shown without a text.
_MOST_WORDS = 100
_OPENING = ("(", "[", "{")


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
    """One tree or DAG as the model read it, with the text that it stands for, if it has any."""

    tree: Any
    place: Place
    text: str = ""
    #: ``(nodes, 2)``: where each node begins and ends in the text, if that is known.
    spans: NDArray[np.int32] | None = None
    is_code: bool = False

    def name(self, node: int) -> str:
        """A node's tag and word, and in a DAG its id or its number."""
        graph = self.tree
        tag, word = graph.tags[node], graph.node_words[node]
        name = tag if word is None else word if tag == UNTAGGED else f"{tag} {word}"
        if isinstance(graph, Tree):
            return str(name)
        own = graph.node_ids[node] if graph.node_ids else node
        return f"node {own}" if name in (UNTAGGED, str(own)) else f"{own}: {name}"

    @cached_property
    def function(self) -> str | None:
        """The name of the function that the tree is, if it is one."""
        is_function = self.is_code and len(self.tree) - 1 in function_nodes(self.tree)
        return function_name(self.tree.unbinarize()) or "function" if is_function else None

    @property
    def whole(self) -> str:
        """What the nodes without a line stand for."""
        return "the whole function" if self.function else "the whole file"

    @cached_property
    def reading_order(self) -> list[int]:
        """A tree's nodes as its outline lists them, each before its children."""
        sizes = subtree_sizes(self.tree)
        return sorted(range(len(sizes)), key=lambda node: (node - sizes[node], -node))

    @cached_property
    def given_parents(self) -> dict[int, int]:
        """Each node of a tree and its parent, root first, as if it had never been binarised."""
        tree, found = self.tree, dict[int, int]()
        parents = tree.parents.tolist()
        for node in reversed(range(len(tree))):
            if parents[node] >= 0 and parents[node] not in found:
                parents[node] = parents[parents[node]]
            if parents[node] < 0 or tree.node_words[node] or not tree.tags[node].startswith(ADDED):
                found[node] = parents[node]
        return found

    @cached_property
    def lines(self) -> list[int | None] | None:
        """The line for which each node of a program counts. Other inputs have None.

        That is the line on which the node begins, if it has something of its own there. Any other
        node counts for its parent's line: one that the source does not spell, one that binarising
        added, an opening bracket, and one that only groups lines, as a block does. The root, which
        is the whole file, has None.
        """
        if self.spans is None or not self.is_code:
            return None
        tree, spans = self.tree, self.spans.tolist()
        firsts, lasts = line_numbers(self.text, self.spans - (0, 1)).T.tolist()
        spelled = {node for node in self.given_parents if spans[node][0] < spans[node][1]}
        children = defaultdict[int, list[int]](list)
        for node in sorted(spelled, key=spans.__getitem__):
            children[self.given_parents[node]].append(node)

        def groups_lines(node: int) -> bool:
            match children[node]:
                case [first, second, *_] if tree.node_words[first] in (None, *_OPENING):
                    return bool(spans[first][0] == spans[node][0] and lasts[first] < firsts[second])
            return False

        lines: list[int | None] = [None] * len(tree)
        for node, parent in reversed(list(enumerate(tree.parents.tolist()))):
            if word := tree.node_words[node]:
                is_placed = word not in _OPENING
            else:
                is_placed = node in spelled and parent >= 0 and not groups_lines(node)
            lines[node] = firsts[node] if is_placed else lines[parent]
        return lines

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
            # A comment may follow a node's first token, and takes no colour.
            own = core if is_own and tree.node_words[node] else re.split(r"[\s#]", core)[0] * is_own
            pieces = (
                Piece(before),
                Piece(own, node, True),
                Piece(core[len(own) :], node),
                Piece(after),
            )
            row += [piece for piece in pieces if piece.text]
        return rows


def input_of(given: Any, tree: Tree | Dag, place: Place, is_code: bool) -> Input:
    """Find the text of a tree that was made from ``given``, which is a text, tokens or a tree.

    A sentence that was given as a tree has its words for a text. Other trees have none.
    """
    if isinstance(tree, Dag):
        return Input(tree, place)
    if not isinstance(given, Tree):
        text = given if isinstance(given, str) else " ".join(given)
        fits = tree.spans is not None and tree.spans.max() <= len(text)
        tree = with_written_names(tree, text) if fits else tree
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

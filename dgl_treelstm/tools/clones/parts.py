"""What is kept of a file, and of each function in it, to compare them and to mark what matches."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.data.parsing.protocol import Parser
from dgl_treelstm.data.parsing.variables import anonymous
from dgl_treelstm.tasks.retrieval.functions import cut_functions, function_name, function_nodes
from dgl_treelstm.tasks.retrieval.patterns import Patterns, TreePatterns
from dgl_treelstm.trees.spans import line_starts
from dgl_treelstm.trees.tree import Tree

#: Code is trivial with fewer differently shaped statements than this, and fewer shapes in all.
_STATEMENTS, _SHAPES = 3, 15
_BLOCKS = {
    *("block", "compound_statement", "statement_block", "statement_list", "constructor_body"),
    *("body_statement", "module", "program"),
}
#: Smaller subtrees match by chance.
_SMALLEST_MARK = 4


@dataclass(frozen=True, eq=False)
class Part:
    """A whole file, or a function."""

    #: A function's name, which may be empty. A file has None.
    name: str | None
    line: int
    end_line: int
    #: How many of the next parts lie within it.
    inner: int
    #: It is too short or too plain for a likeness to mean anything, as a getter is.
    is_trivial: bool
    #: The pattern that is all of it.
    whole: int
    patterns: Patterns
    #: ``(subtrees, 3)``: the pattern, start and end of each subtree that may be marked.
    subtrees: NDArray[np.uint32]
    #: ``(words, 2)``: the start and the line of each word.
    words: NDArray[np.uint32]

    def packed(self) -> list[Any]:
        """Its fields, with bytes for the arrays."""
        return [x.tobytes() if isinstance(x, np.ndarray) else x for x in vars(self).values()]

    @staticmethod
    def unpacked(fields: list[Any]) -> Part:
        """The reverse of :meth:`packed`."""
        patterns, subtrees, words = (np.frombuffer(data, np.uint32) for data in fields[-3:])
        name, line, end_line, inner, is_trivial, whole = fields[:-3]
        arrays = patterns, subtrees.reshape(-1, 3), words.reshape(-1, 2)
        return Part(name, line, end_line, inner, is_trivial, whole, *arrays)

    @property
    def lines(self) -> set[int]:
        """The lines that have code."""
        return set(self.words[:, 1].tolist())

    def spans_of(self, patterns: Patterns) -> NDArray[np.int64]:
        """The start and end of each largest subtree that is among these patterns, in order."""
        spans = self.subtrees[np.isin(self.subtrees[:, 0], patterns), 1:].astype(np.int64)
        spans = spans[np.lexsort((-spans[:, 1], spans[:, 0]))]
        reach = np.maximum.accumulate(spans[:, 1])
        return spans[spans[:, 1] > np.concatenate([[0], reach])[:-1]]

    def words_within(self, patterns: Patterns) -> NDArray[np.bool_]:
        """For each word, whether it is in a subtree that is among these patterns."""
        spans, starts = self.spans_of(patterns), self.words[:, 0]
        ends = np.concatenate([[0], spans[:, 1]])
        within: NDArray[np.bool_] = starts < ends[np.searchsorted(spans[:, 0], starts, "right")]
        return within


def _is_trivial(tree: Tree, found: TreePatterns) -> bool:
    shapes, tags, parents = found.shapes(), tree.tags, tree.parents.tolist()
    statements = [
        node
        for node, relation in enumerate((tree.relations or ())[:-1])
        if tags[parents[node]] in _BLOCKS
        or (relation in ("body", "orelse") and tags[node][0] < "a")
    ]
    is_inner, is_statement = found.sizes > 1, np.isin(np.arange(len(tree)), statements)
    is_code = is_inner & np.array(["import" not in tag.lower() for tag in tags])
    counts = (len(set(shapes[own].tolist())) for own in (is_code & is_statement, is_code))
    return next(counts) < _STATEMENTS and next(counts) < _SHAPES


def _part(given: Tree, name: str | None, starts: NDArray[np.int64]) -> Part:
    tree = anonymous(given)
    assert tree.spans is not None
    found, spans = TreePatterns(tree), tree.spans.astype(np.uint32)
    words = spans[tree.word_nodes, 0]
    line, end_line = starts.searchsorted([spans[-1, 0], max(spans[-1, 1], 1) - 1], "right").tolist()
    return Part(
        name,
        1 if name is None else line,
        end_line,
        0 if name is None else len(function_nodes(tree)) - 1,
        _is_trivial(tree, found),
        int(found.subtrees[-1]),
        found.distinct()[0],
        np.column_stack([found.subtrees, spans])[found.sizes >= _SMALLEST_MARK],
        np.column_stack([words, starts.searchsorted(words, "right").astype(np.uint32)]),
    )


def parts_of(text: str, parser: Parser) -> list[Part]:
    """A file's part, and then one for each of its functions."""
    with warnings.catch_warnings(action="ignore"):  # Python warns of flaws in what it parses.
        (tree,) = parser([text])
    starts = np.array(line_starts(text))
    functions = [_part(own, function_name(own) or "", starts) for own in cut_functions(tree)]
    return [_part(tree, None, starts), *functions]

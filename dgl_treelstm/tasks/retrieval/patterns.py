"""The small patterns in a program's tree, which give it a vector without any training.

A pattern is a hash of some nodes, so a name that training never saw counts like any other. All
variables look alike in it. The weights were chosen on the copies of ``benchmarks/disguises.py``.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.data.parsing.variables import VARIABLE
from dgl_treelstm.trees.tree import Tree, subtree_sizes

Hashes = NDArray[np.uint64]
Nodes = NDArray[np.int64]
#: The lowest bits of each say which of ``_WEIGHTS`` it has.
Patterns = NDArray[np.uint32]

#: Each kind of pattern, with its weight in general and its weight among answers to one task. Those
#: are alike in form anyway, and a copy shows in the names and literals that it keeps. The outline
#: is the tree without what is easily changed.
_KINDS = {
    "a node of the outline": (2, 8),
    "a node of the outline with its parent and children": (2, 2),
    "a node of the outline with two levels below it": (1, 1),
    "a node with three levels below it": (1, 1),
    "two uses of a variable in a row": (0.25, 0.25),
    "a name or a literal": (1, 32),
    "a whole subtree": (0.25, 0.25),
}
_WEIGHTS, _KIND_BITS = np.array(list(_KINDS.values())), 3
#: The outline lacks brackets, blocks and some keywords. Their children move up.
_LEFT_OUT = {
    *("(", "[", "{", "=", "for", "while", "do", "if", "else", "else_clause", "argument_list"),
    *("block", "compound_statement", "statement_block", "statement_list", "condition_clause"),
    *("parenthesized_expression", "expression_statement", "Expr", "value", "body", "orelse"),
}
#: In the outline, these are the same.
_ALIKE = {
    **{">": "<", ">=": "<=", "Gt": "Lt", "GtE": "LtE", "While": "For", "AnnAssign": "Assign"},
    **dict.fromkeys(("while_statement", "do_statement"), "for_statement"),
    **dict.fromkeys(("init_declarator", "variable_declarator"), "assignment_expression"),
}
_ODD = 0x9E3779B97F4A7C15


@functools.lru_cache(2**16)
def _hash(text: str | None) -> int:
    return zlib.crc32((text or "").encode(errors="replace"))


def hashes(texts: Iterable[str | None]) -> Hashes:
    """A number for each text, which is 0 for none."""
    return np.fromiter(map(_hash, texts), np.uint64)


def mixed(numbers: Hashes) -> Hashes:
    """Scramble the bits, so that sums of different hashes seldom agree."""
    return (numbers ^ (numbers >> np.uint64(29))) * np.uint64(_ODD)


def _levels(own: Hashes, parents: Any, children: Any, depth: int) -> list[tuple[Hashes, Any]]:
    """For each depth from 1: a hash of each node with so many levels below, and which have so many.

    Only the nodes in ``children`` count below another, and their order does not.
    """
    below, is_tall, found = own, np.ones(len(own), bool), []
    for _ in range(depth):
        sums, taller = own.copy(), np.zeros(len(own), bool)
        np.add.at(sums, parents[children], mixed(below[children]))
        taller[parents[children[is_tall[children]]]] = True
        found.append((below := mixed(sums), is_tall := taller))
    return found


def _marked(numbers: Hashes, kind: int) -> Patterns:
    high = (mixed(numbers + np.uint64(kind)) >> np.uint64(32 + _KIND_BITS)).astype(np.uint32)
    return high << np.uint32(_KIND_BITS) | np.uint32(kind)


class TreePatterns:
    """The patterns of one tree, whose variables have been numbered by ``anonymous``.

    Attributes:
        sizes: For each node, how many its subtree has.
        subtrees: For each node, the pattern that is its whole subtree.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree, self._names = tree, hashes(tree.node_words)
        self._is_variable = np.array([(x or "").startswith(VARIABLE) for x in tree.node_words])
        self._tags = hashes(tree.tags)
        # The tag of a keyword or an operator says all.
        self._words = self._names * ~(self._is_variable | (self._names == self._tags))
        self._own = mixed(mixed(self._tags) + self._words)
        self.sizes = np.array(subtree_sizes(tree))
        self.subtrees = _marked(self._whole(self._own), len(_KINDS) - 1)

    def _whole(self, own: Hashes) -> Hashes:
        """A polynomial hash of each subtree, which is a run of nodes that ends at its root."""
        powers, inverses = (
            np.full(len(own), base, np.uint64).cumprod() for base in (_ODD, pow(_ODD, -1, 2**64))
        )
        terms = mixed(own + self.sizes.astype(np.uint64)) * powers
        sums, firsts = terms.cumsum(), np.arange(len(own)) + 1 - self.sizes
        return (sums - (sums - terms)[firsts]) * inverses[firsts]

    def shapes(self) -> Hashes:
        """For each node, a hash of its subtree without the words."""
        return self._whole(mixed(self._tags))

    def _of_outline(self) -> list[tuple[Hashes, Nodes]]:
        """The first three kinds of pattern, each with the nodes at which they are."""
        tags, parents = self._tree.tags, self._tree.parents.tolist()
        is_kept = [tag not in _LEFT_OUT for tag in tags[:-1]] + [True]
        for node in reversed(range(len(tags) - 1)):
            if not is_kept[parents[node]]:
                parents[node] = parents[parents[node]]
        alike = hashes(map(_ALIKE.get, tags, tags))
        own = mixed(mixed(alike) + self._words * (alike == self._tags))
        above, kept = np.array(parents), np.flatnonzero(is_kept[:-1])
        (one, has_one), (two, has_two) = _levels(own, above, kept, 2)
        inner = kept[has_one[kept]]
        with_parent, tall = mixed(one[inner]) + own[above[inner]], np.flatnonzero(has_two)
        return [(own[kept], kept), (with_parent, inner), (two[tall], tall)]

    def distinct(self) -> tuple[Patterns, Nodes]:
        """Each pattern once, in rising order, and the first node that has it."""
        parents, roles = self._tree.parents, self._tree.relations or self._tree.tags
        (one, _), _, (three, is_tall) = _levels(self._own, parents, np.arange(len(parents) - 1), 3)
        uses, tall = np.flatnonzero(self._is_variable), np.flatnonzero(is_tall)
        uses = uses[np.argsort(self._names[uses], kind="stable")]
        places = mixed(one[parents[uses]] + hashes(map(roles.__getitem__, uses.tolist())))
        again = np.flatnonzero(np.diff(self._names[uses]) == 0)
        in_a_row = mixed(places[again]) + places[again + 1], uses[again + 1]
        named = np.flatnonzero(self._words)
        kinds = *self._of_outline(), (three[tall], tall), in_a_row, (self._words[named], named)
        numbers, nodes = zip(*kinds, strict=True)
        inner = np.flatnonzero(self.sizes >= min(2, len(parents)))
        marked = [*map(_marked, numbers, range(len(numbers))), self.subtrees[inner]]
        patterns, firsts = np.unique(np.concatenate(marked), return_index=True)
        return patterns, np.concatenate([*nodes, inner])[firsts]


def weights(patterns: Patterns, of_answers: bool = False) -> NDArray[np.float64]:
    """What each pattern adds to the product of two vectors that both have it."""
    return _WEIGHTS[patterns % 2**_KIND_BITS, int(of_answers)]


def sketch_terms(trees: Sequence[Tree], width: int) -> tuple[Nodes, Nodes, NDArray[np.float32]]:
    """The terms that add up to a vector of length 1 for each tree, made of its patterns.

    Each pattern is added to one of the numbers, or taken from it (Weinberger et al. 2009), which
    about keeps the cosines.

    Returns:
        For each term, its node among those of all the trees, its place in the flattened
        ``(trees, width)`` vectors, and its value.
    """
    found = {tree: TreePatterns(tree).distinct() for tree in dict.fromkeys(trees)}
    terms, first_node = [], 0
    for row, tree in enumerate(trees):
        patterns, nodes = found[tree]
        numbers, signs = np.divmod((patterns >> _KIND_BITS).astype(np.int64), 2)
        places, values = numbers % width, (2 * signs - 1) * np.sqrt(weights(patterns))
        values /= max(float(np.linalg.norm(np.bincount(places, values))), 1e-12)
        terms.append((first_node + nodes, row * width + places, values.astype(np.float32)))
        first_node += len(tree)
    nodes, places, values = map(np.concatenate, zip(*terms, strict=True))
    return nodes, places, values


def blended(learned: Any, sketches: Any, share: float) -> Any:
    """The vectors of ``retrieve``, from two arrays or two tensors. Every row has length 1."""
    both = (1 - share) ** 0.5 * learned + share**0.5 * sketches
    return both / ((both * both).sum(1)[:, None] + 1e-24) ** 0.5


def with_patterns(learned: NDArray[np.float32], trees: Sequence[Tree], share: float) -> Any:
    """The vectors of ``retrieve``, from the learned ones that an exported file gives."""
    _, places, values = sketch_terms(trees, learned.shape[1])
    sketches = np.bincount(places, values, learned.size).astype(np.float32)
    return blended(learned, sketches.reshape(learned.shape), share)

"""The immutable, array-backed tree.

Methods such as ``binarize`` call functions that themselves need `Tree`, so each imports its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .graph import NAMES as ALL_NAMES
from .graph import UNTAGGED as UNTAGGED
from .graph import G, Graph, fill, trusted
from .graph import Target as Target
from .validation import check_names, checked_columns, checked_parents

Side = Literal["head", "left", "right"]

#: These have a value or a row for each node, as ``spans`` has. Pickles depend on the order.
COLUMNS = (
    *("parents", "tags", "node_words", "positions", "targets", "relations", "features"),
    *("bags", "target_values"),
)
#: The attributes that name the columns of a matrix, each with its matrix.
NAMES = {"feature_names": "features", "target_names": "target_values"}


class Tree(Graph):
    """An ordered tree, stored as one column per attribute with the nodes in post-order.

    Children come before their parent and left before right, so the root is the last node. No
    method recurses, whatever the depth.

    Args:
        parents: Each node's parent; -1 for the root.
        tags: Each node's tag. A word and its part-of-speech tag are one node.
        node_words: Each node's word, or None.
        positions: Each word's place in the sentence, None at nodes without a word. Needed only
            where that differs from the order of the nodes, as in a dependency tree.
        targets: A label to predict at each node, or None. Never an input of a model.
        relations: Each node's dependency relation to its parent.
        features: Numbers for each node, of shape ``(nodes, width)``. NaN marks a missing one.
            They are kept in float64.
        feature_names: A name for each column of ``features``.
        bags: Each node's further words, such as those of a query plan's predicates. They are
            inputs that are no nodes, and their order means nothing.
        target_values: Numbers to predict at each node, of shape ``(nodes, count)``, with NaN where
            one is unknown. Never an input of a model.
        target_names: A name for each column of ``target_values``, which needs them.
        spans: Where each node stands in the text that was parsed, of shape ``(nodes, 2)``: the
            node is ``text[start:end]``. Trees that differ only in their spans are equal.

    >>> tree = Tree.from_brackets("(S (NP cats) (VP sleep))")
    >>> tree.words, tree.tags, tree.parents.tolist()
    (['cats', 'sleep'], ('NP', 'VP', 'S'), [2, 2, -1])
    """

    FIELDS = (*COLUMNS, *NAMES, "spans")
    __slots__ = FIELDS

    parents: NDArray[np.int32]

    def __init__(
        self,
        parents: ArrayLike,
        tags: Iterable[str],
        node_words: Iterable[str | None] | None = None,
        *,
        positions: Iterable[int | None] | None = None,
        targets: Iterable[Target] | None = None,
        relations: Iterable[str | None] | None = None,
        features: ArrayLike | None = None,
        feature_names: Iterable[str] | None = None,
        bags: Iterable[Iterable[str] | None] | None = None,
        target_values: ArrayLike | None = None,
        target_names: Iterable[str] | None = None,
        spans: ArrayLike | None = None,
    ) -> None:
        columns = (tags, node_words, positions, targets, relations, features, bags, target_values)
        names = (feature_names, target_names)
        fill(self, checked_columns(checked_parents(parents), *columns, *names, spans))

    @staticmethod
    def from_brackets(text: str, *, format: str | None = None, simplify: bool = True) -> Tree:
        """Read one tree from a string.

        Args:
            text: The tree in Penn brackets or another notation. It may take several lines.
            format: The notation, by the name that ``--format`` has for it. By default it is
                recognised from the text.
            simplify: Drop Penn function tags, co-indices and ``-NONE-`` elements.
        """
        from dgl_treelstm.data.reading.recognition import parse_tree

        return parse_tree(text, format=format, simplify=simplify)

    def to_brackets(self) -> str:
        """The tree as Penn brackets on one line. A word at an inner node is written as a leaf."""
        from .writing import write_brackets

        return write_brackets(self)

    def binarize(self, side: Side = "head") -> Tree:
        """Split nodes with more than two children. The added nodes' tags start with ``@``.

        A dependency tree is first projected to phrases, as by `to_constituents`.

        Args:
            side: The child from which a wide node grows outwards: the ``head`` of its phrase, the
                one at the ``left`` or the one at the ``right``.
        """
        from .phrases.transforms import binarize

        return binarize(self, side)

    def unbinarize(self) -> Tree:
        """Remove the nodes that `binarize` added, and give their children back to their parents."""
        from .phrases.transforms import unbinarize

        return unbinarize(self)

    def collapse_unary(self) -> Tree:
        """Merge each chain of only children into one node with the chain's top tag."""
        from .phrases.transforms import collapse_unary

        return collapse_unary(self)

    def to_constituents(self) -> Tree:
        """Move every word to a leaf. A dependency tree is projected to Penn-style phrases."""
        from .phrases.projection import to_constituents

        return to_constituents(self)

    @property
    def edges(self) -> NDArray[np.int32]:
        """Each child with its parent, of the shape ``(edges, 2)``, in the order of the parents."""
        children = self.parents[:-1].argsort(kind="stable").astype(np.int32)
        return np.stack([children, self.parents[children]], axis=1)

    @property
    def child_counts(self) -> NDArray[np.int64]:
        """How many children each node has."""
        return np.bincount(self.parents[:-1], minlength=len(self))

    @property
    def children(self) -> list[list[int]]:
        """Each node's children, left to right."""
        children: list[list[int]] = [[] for _ in self.tags]
        for node, parent in enumerate(self.parents[:-1].tolist()):
            children[parent].append(node)
        return children

    def __reduce__(self) -> tuple[Any, ...]:
        return trusted_tree, tuple(columns_of(self).values())

    def __repr__(self) -> str:
        return f"Tree({self.to_brackets()!r})"


def columns_of(graph: Graph) -> dict[str, Any]:
    """All of a graph's columns and names, in the order in which they are stored."""
    return {name: getattr(graph, name) for name in graph.FIELDS}


def trusted_tree(*columns: Any) -> Tree:
    """Make a tree, unchecked, from the columns and names of a checked one. The rest are None."""
    return fill(object.__new__(Tree), columns)


def unread_digest(tree: Graph) -> int:
    """A digest of the values that a reader left out of this very tree, or 0 if it left none."""
    return getattr(tree, "_unread", 0)


def with_unread(tree: G, digest: int) -> G:
    """Note on a newly read tree what `unread_digest` is to give. No copy of the tree has it."""
    object.__setattr__(tree, "_unread", digest)
    return tree


def with_column(tree: G, name: str, column: Iterable[Any]) -> G:
    """The same tree with another column, unchecked."""
    column = column if isinstance(column, np.ndarray) else tuple(column)
    return trusted(type(tree), *(columns_of(tree) | {name: column}).values())


def with_names(
    tree: G,
    feature_names: Sequence[str] = (),
    target_names: Sequence[str] = (),
    edge_feature_names: Sequence[str] = (),
) -> G:
    """The same tree with just these named columns, in this order, and NaN in those that it lacks.

    A matrix for which no names are given stays as it is, as do features that have no names.
    """
    fields, all_wanted = columns_of(tree), (feature_names, target_names, edge_feature_names)
    for (names, matrix), wanted in zip(ALL_NAMES.items(), all_wanted, strict=True):
        own, given = fields.get(names) or (), fields.get(matrix)
        if wanted and names in fields and own != tuple(wanted) and (own or given is None):
            rows = len(tree.edges if matrix == "edge_features" else tree)
            values = np.full((rows, len(wanted)), np.nan)
            places = {name: at for at, name in enumerate(own)}
            if shared := [at for at, name in enumerate(wanted) if name in places]:
                values[:, shared] = fields[matrix][:, [places[wanted[at]] for at in shared]]
            fields |= {names: tuple(wanted), matrix: values}
    return trusted(type(tree), *fields.values())


class SharedNames:
    """The names of numbers that any tree of a data set has. `with_names` gives them to each."""

    def __init__(self) -> None:
        self.found: dict[str, dict[str, None]] = {key: {} for key in ALL_NAMES}
        self._widest = 0

    def add(self, tree: Graph, file: str, line: int) -> None:
        """Take in the names of a tree, which stands at this line of this file."""
        for key, found in self.found.items():
            if own := getattr(tree, key):
                found |= dict.fromkeys(own)
                self._widest = max(self._widest, len(own))
                check_names(len(found), self._widest, file, line)


def subtree_sizes(tree: Tree) -> list[int]:
    """How many nodes each node's subtree has, itself included."""
    sizes = [1] * len(tree)
    for node, parent in enumerate(tree.parents[:-1].tolist()):
        sizes[parent] += sizes[node]
    return sizes


def subtree(tree: Tree, node: int, size: int) -> Tree:
    """The subtree of ``size`` nodes under ``node``. Its spans still count in the whole source."""
    own = slice(node + 1 - size, node + 1)
    fields = columns_of(tree)
    for name in (*COLUMNS, "spans"):
        if fields[name] is not None:
            fields[name] = fields[name][own]
    fields["parents"] = fields["parents"] - np.int32(own.start)
    fields["parents"][-1] = -1
    return trusted_tree(*fields.values())


def retagged(tree: Tree, tags: list[str]) -> Tree:
    """The same tree with other tags, unchecked."""
    return with_column(tree, "tags", tags)

"""What a tree and a directed acyclic graph have in common."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import zip_longest
from typing import Any, ClassVar, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

Target = int | float | str | None
G = TypeVar("G", bound="Graph")

#: The tag of a node whose source gave it none.
UNTAGGED = "X"
#: The attributes that name the columns of a matrix, each with its matrix.
NAMES = {
    "feature_names": "features",
    "target_names": "target_values",
    "edge_feature_names": "edge_features",
}


class Graph:
    """The base of :class:`Tree` and :class:`Dag`, and all that a corpus or a batch knows of them.

    It is immutable, and has one column for each attribute, with a value for each node or edge. A
    column that a graph lacks is None.
    """

    __slots__ = ("_unread",)
    #: The columns that are stored, by the names of the constructor's arguments. The last one says
    #: where the nodes came from, and is not compared. Pickles depend on the order.
    FIELDS: ClassVar[tuple[str, ...]]

    tags: tuple[str, ...]
    node_words: tuple[str | None, ...]
    targets: tuple[Target, ...] | None
    features: NDArray[np.float64] | None
    feature_names: tuple[str, ...] | None
    bags: tuple[tuple[str, ...], ...] | None
    target_values: NDArray[np.float64] | None
    target_names: tuple[str, ...] | None
    # Only a tree has these.
    positions: tuple[int | None, ...] | None = None
    relations: tuple[str | None, ...] | None = None
    spans: NDArray[np.int32] | None = None
    # Only a DAG has these.
    edge_relations: tuple[str | None, ...] | None = None
    edge_features: NDArray[np.float64] | None = None
    edge_feature_names: tuple[str, ...] | None = None
    label: Any = None
    node_ids: tuple[Hashable, ...] | None = None

    @property
    def edges(self) -> NDArray[np.int32]:
        """Each edge's source and destination, of the shape ``(edges, 2)``."""
        raise NotImplementedError

    @property
    def child_counts(self) -> NDArray[np.int64]:
        """How many edges lead to each node."""
        return np.bincount(self.edges[:, 1], minlength=len(self))

    @property
    def sinks(self) -> NDArray[np.int64]:
        """The nodes that no edge leaves. A tree's only one is its root."""
        return np.flatnonzero(np.bincount(self.edges[:, 0], minlength=len(self)) == 0)

    @property
    def word_nodes(self) -> list[int]:
        """The nodes that have a word, in the order of the sentence."""
        nodes = [node for node, word in enumerate(self.node_words) if word is not None]
        positions = self.positions
        return nodes if positions is None else sorted(nodes, key=lambda node: positions[node] or 0)

    @property
    def words(self) -> list[str]:
        """The words, in the order of the sentence."""
        return [self.node_words[node] or "" for node in self.word_nodes]

    def replace(self: G, **columns: Any) -> G:
        """A copy with some columns replaced, as in ``tree.replace(features=x)``.

        Args:
            **columns: New columns, by the names of the constructor's arguments. A new matrix keeps
                the names of the old one if it is as wide. New ``parents`` drop the old ``spans``.
        """
        kept = {name: getattr(self, name) for name in self.FIELDS}
        for names, matrix in NAMES.items():
            if kept.get(names) and _width(columns.get(matrix, kept[matrix])) != len(kept[names]):
                kept[names] = None
        if "parents" in columns:
            kept["spans"] = None
        return type(self)(**kept | columns)

    def __len__(self) -> int:
        return len(self.tags)

    def _key(self) -> tuple[Any, ...]:
        columns = (getattr(self, name) for name in self.FIELDS[:-1])
        return tuple(c.tobytes() if isinstance(c, np.ndarray) else c for c in columns)

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Graph) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(
            f"a {type(self).__name__} is immutable; replace() makes a changed copy"
        )

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable")

    def __str__(self) -> str:
        from .drawing import to_text

        return to_text(self)

    def _repr_svg_(self) -> str:
        from .drawing import draw

        return draw(self)


def _width(matrix: Any) -> int | None:
    try:
        return len(matrix[0])
    except (TypeError, LookupError):
        return None


def fill(graph: G, columns: Sequence[Any]) -> G:
    """Set a new graph's columns, in the order of its ``FIELDS``, and make its arrays read-only."""
    for name, column in zip_longest(graph.FIELDS, columns):
        if isinstance(column, np.ndarray):
            column.setflags(write=False)
        object.__setattr__(graph, name, column)
    return graph


def trusted(kind: type[G], *columns: Any) -> G:
    """Make a graph, unchecked, from the columns of a checked one. The rest are None."""
    return fill(object.__new__(kind), columns)

"""The shapes of tree that models take, and where a tree's nodes go on the way there."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.dag import Dag, as_dag
from dgl_treelstm.trees.phrases.sentences import has_only_words
from dgl_treelstm.trees.phrases.transforms import binarize, strictly_binary
from dgl_treelstm.trees.tree import Side, with_column


class Traced(NamedTuple):
    """A shaped tree, with the place to which each node of the given tree has gone."""

    tree: Any
    #: For each node of the tree as given, the node of ``tree`` that stands for it.
    nodes: list[int]
    #: For each, how many of its ancestors were merged into the same node.
    merged: list[int]


@dataclass(frozen=True)
class Shape:
    """The trees that a model takes, and the way in which any other is made into one."""

    #: ``binary`` (two children or none), ``sentences`` (binary if the data are sentences),
    #: ``phrases`` (words only at leaves) or ``any``.
    kind: Literal["binary", "sentences", "phrases", "any"] = "any"
    #: Trees with a wider node are binarised, whatever the kind.
    max_children: int | None = None
    side: Side = "head"
    #: Only ``sentences`` lose their chains of only children; see :func:`strictly_binary`. With
    #: ``dags``, trees become DAGs, and a graph that does not have the shape is refused.
    data_kind: str = "sentences"

    @classmethod
    def taken_by(cls, part: Any) -> Shape:
        """The shape that follows from a cell's or an encoder's limits on children."""
        most = getattr(part, "max_children", None)
        if getattr(part, "min_children", 1) > 1:
            return cls("binary", most)
        return cls("sentences" if most == 2 else "any", most)

    @property
    def takes_any(self) -> bool:
        """Whether every tree stays as it is."""
        return self.kind == "any" and self.max_children is None and self.data_kind != "dags"

    def apply(self, tree: Any) -> Any:
        """The tree or the DAG in this shape."""
        if self.data_kind == "dags" or isinstance(tree, Dag):
            return self._checked(as_dag(tree))
        of_sentence = self.kind == self.data_kind == "sentences" and has_only_words(tree)
        if self.kind == "binary" or of_sentence:
            return strictly_binary(tree, self.side, self.data_kind)
        if self.kind == "phrases":
            tree = tree.to_constituents()
        too_wide = self.max_children is not None and tree.child_counts.max() > self.max_children
        return binarize(tree, self.side, self.data_kind) if too_wide else tree

    def _checked(self, dag: Dag) -> Dag:
        """A DAG is never reshaped, so it must have no node that the model cannot take."""
        if self.max_children is None and self.kind != "binary":
            return dag
        counts, is_binary = dag.child_counts, self.kind == "binary"
        is_wrong = (counts != 0) & (counts != 2) if is_binary else counts > (self.max_children or 0)
        if is_wrong.any():
            node = int(is_wrong.argmax())
            raise InputError(
                f"the node {dag.node_ids[node] if dag.node_ids else node!r} has {counts[node]} "
                "incoming edge(s), but the model takes "
                + ("two or none" if is_binary else f"at most {self.max_children}")
                + ". Only a tree can be binarised: see --cell dagnn"
            )
        return dag

    def trace(self, tree: Any) -> Traced:
        """Shape a tree, and follow its nodes. The result's targets are the given nodes' numbers."""
        numbers = range(len(tree))
        if self.data_kind == "dags" or isinstance(tree, Dag):
            return Traced(self.apply(tree), list(numbers), [0] * len(tree))
        shaped = self.apply(with_column(tree, "targets", numbers))
        found = {given: node for node, given in enumerate(shaped.targets or ())}
        nodes, merged, parents = [0] * len(tree), [0] * len(tree), tree.parents.tolist()
        for given in reversed(numbers):
            if given in found:
                nodes[given] = found[given]
            else:
                nodes[given] = nodes[parents[given]]
                merged[given] = merged[parents[given]] + 1
        return Traced(shaped, nodes, merged)


def given_nodes(shape: Shape, trees: Iterable[Any]) -> NDArray[np.int64]:
    """Where each node of the trees is, once they are shaped and batched.

    That is its row, its place among its siblings, and its place in a unary chain that became one
    node. A DAG's nodes have no such places.
    """
    if shape.data_kind == "dags":
        return np.pad(np.arange(sum(map(len, trees)))[:, None], ((0, 0), (0, 2)))
    start, rows = 0, list[tuple[int, int, int]]()
    for tree in trees:
        trace, places = shape.trace(tree), [0] * len(tree)
        for children in tree.children:
            for place, child in enumerate(children, 1):
                places[child] = place
        rows += zip((start + node for node in trace.nodes), places, trace.merged, strict=True)
        start += len(trace.tree)
    return np.array(rows, np.int64)

"""The directed acyclic graph, in which a node may be shared by several others."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .cycles import check_acyclic
from .graph import UNTAGGED, Graph, Target, fill, trusted
from .validation import checked_edge_columns, checked_edges, checked_ids, checked_node_columns


class Dag(Graph):
    """A directed acyclic graph. Messages follow its edges, from source to destination.

    It may have many sources and sinks, nodes without edges, and several edges between two nodes.
    Nodes and edges keep the order in which you give them, here and in every result. The limits are
    2,000,000 nodes and 10,000,000 edges.

    Args:
        edges: Pairs of node numbers, each a source and a destination. A cell that tells a node's
            children apart gets them in this order.
        tags: Each node's kind. By default all are alike.
        node_words: Each node's word, or None.
        targets: A label or a number to predict at each node; None or NaN where it is unknown.
            Never an input of a model.
        features: Numbers for each node, of shape ``(nodes, width)``. NaN marks a missing one.
        feature_names: A name for each column of ``features``.
        bags: Each node's further words, whose order means nothing.
        target_values: Numbers to predict at each node, of shape ``(nodes, count)``, with NaN where
            one is unknown. Never an input of a model.
        target_names: A name for each column of ``target_values``, which needs them.
        edge_relations: Each edge's kind, as a string, or None.
        edge_features: Numbers for each edge, of shape ``(edges, width)``.
        edge_feature_names: A name for each column of ``edge_features``.
        label: A class or a number, or a list of them, to predict of the whole graph. Never an input
            of a model.
        node_ids: Your own name for each node, which results and messages repeat. Never an input
            of a model, so graphs that differ only in these are equal.

    >>> dag = Dag([(0, 1), (0, 2), (1, 3), (2, 3)], ["input", "conv", "pool", "add"])
    >>> dag, dag.levels.tolist(), dag.sinks.tolist()
    (Dag(nodes=4, edges=4), [0, 1, 1, 2], [3])
    """

    FIELDS = (
        *("edges", "tags", "node_words", "targets", "features", "feature_names", "bags"),
        *("target_values", "target_names", "edge_relations", "edge_features"),
        *("edge_feature_names", "label", "node_ids"),
    )
    __slots__ = FIELDS

    edges: NDArray[np.int32]

    def __init__(
        self,
        edges: ArrayLike,
        tags: Iterable[str] | None = None,
        node_words: Iterable[str | None] | None = None,
        *,
        targets: Iterable[Target] | None = None,
        features: ArrayLike | None = None,
        feature_names: Iterable[str] | None = None,
        bags: Iterable[Iterable[str] | None] | None = None,
        target_values: ArrayLike | None = None,
        target_names: Iterable[str] | None = None,
        edge_relations: Iterable[str | None] | None = None,
        edge_features: ArrayLike | None = None,
        edge_feature_names: Iterable[str] | None = None,
        label: Any = None,
        node_ids: Iterable[Hashable] | None = None,
    ) -> None:
        tags = list(tags) if isinstance(tags, Iterator) else tags
        given = tags, node_words, targets, features, bags, target_values, node_ids
        sizes = [len(column) for column in given if isinstance(column, Sized)]
        pairs, size = checked_edges(edges, sizes[0] if sizes else None)
        columns = checked_node_columns(
            size,
            [UNTAGGED] * size if tags is None else tags,
            node_words,
            targets,
            features,
            bags,
            target_values,
            feature_names,
            target_names,
        )
        if columns["targets"]:  # An array has NaN where a list would have None.
            columns["targets"] = tuple(x if x == x else None for x in columns["targets"])
        columns |= checked_edge_columns(
            len(pairs), edge_relations, edge_features, edge_feature_names
        )
        columns |= {"edges": pairs, "node_ids": checked_ids(node_ids, size)}
        label = label.tolist() if hasattr(label, "tolist") else label
        columns["label"] = tuple(label) if isinstance(label, list) else label
        fill(self, [columns[name] for name in self.FIELDS])
        ids = self.node_ids
        check_acyclic(pairs[:, 0], pairs[:, 1], size, lambda n: repr(ids[n] if ids else n))

    @property
    def levels(self) -> NDArray[np.int64]:
        """For each node, the number of edges on the longest path that ends at it."""
        sources, destinations = self.edges.T
        following = destinations[sources.argsort()].tolist()
        first = [0, *np.bincount(sources, minlength=len(self)).cumsum().tolist()]
        waiting = self.child_counts.tolist()
        levels = [0] * len(self)
        ready = [node for node, count in enumerate(waiting) if not count]
        for node in ready:  # The queue goes level by level, so a node's last child is its highest.
            for later in following[first[node] : first[node + 1]]:
                waiting[later] -= 1
                if not waiting[later]:
                    levels[later] = levels[node] + 1
                    ready.append(later)
        return np.array(levels, np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return trusted, (Dag, *(getattr(self, name) for name in self.FIELDS))

    def __repr__(self) -> str:
        return f"Dag(nodes={len(self)}, edges={len(self.edges)})"


def as_dag(graph: Graph) -> Dag:
    """A DAG itself, or a tree with its edges from child to parent and its relations on them."""
    if isinstance(graph, Dag):
        return graph
    columns = {name: getattr(graph, name) for name in Dag.FIELDS}
    if relations := graph.relations:
        on_edges = tuple(relations[child] for child in columns["edges"][:, 0].tolist())
        columns["edge_relations"] = on_edges if any(on_edges) else None
    return trusted(Dag, *columns.values())

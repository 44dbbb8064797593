"""What can be said of a DAG's nodes without looking at their numbers."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .dag import as_dag
from .graph import Graph


@lru_cache(4096)
def _stable_hash(values: tuple[Any, ...]) -> int:
    """A hash of strings and bytes that, unlike Python's, is the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(values).encode(), digest_size=7).digest(), "big")


def _rows(matrix: Any, names: Sequence[str] | None, count: int) -> Iterable[bytes]:
    """Each row of some features as bytes, with named columns in the order of their names."""
    if matrix is None:
        return [b""] * count
    return map(np.ndarray.tobytes, matrix[:, np.argsort(names)] if names else matrix)


def node_hashes(graph: Graph) -> NDArray[np.int64]:
    """For each node, a hash of all the inputs that lead to it, and of all that it leads to."""
    dag = as_dag(graph)
    size, count = len(dag), len(dag.edges)
    of_nodes = dag.tags, dag.node_words, dag.bags or [()] * size
    features = _rows(dag.features, dag.feature_names, size)
    hashes = list(map(_stable_hash, zip(*of_nodes, features, strict=True)))
    features = _rows(dag.edge_features, dag.edge_feature_names, count)
    kinds = list(
        map(_stable_hash, zip(dag.edge_relations or [None] * count, features, strict=True))
    )
    order = dag.levels.argsort().tolist()
    for edges, nodes in ((dag.edges, order), (dag.edges[:, ::-1], order[::-1])):
        senders = edges[:, 0].tolist()
        incoming = edges[:, 1].argsort().tolist()
        first = [0, *np.bincount(edges[:, 1], minlength=size).cumsum().tolist()]
        for node in nodes:
            own = incoming[first[node] : first[node + 1]]
            hashes[node] = hash(
                (hashes[node], *sorted((hashes[senders[e]], kinds[e]) for e in own))
            )
    return np.array(hashes, np.int64)


def topological_order(graph: Graph) -> NDArray[np.int64]:
    """The nodes level by level, from the sources on.

    Within a level they are sorted by tag and then by hash, so renumbering changes nothing but the
    order of nodes that look alike from every side.
    """
    return np.lexsort((node_hashes(graph), np.array(graph.tags), as_dag(graph).levels))

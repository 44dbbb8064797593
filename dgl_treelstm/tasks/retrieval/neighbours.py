"""Trees that share rare small subtrees, which stand in for alike trees where no label says so."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.support.logs import progress
from dgl_treelstm.trees.dag import as_dag
from dgl_treelstm.trees.graph import Graph

from .cosines import BLOCK, Rows, best
from .patterns import hashes, mixed
from .views import variable_nodes

_DEPTH, _BITS = 2, 22
#: A subtree that more trees have says little, and would make the work grow with their square.
_MOST_TREES = 500


def patterns(tree: Graph) -> NDArray[np.int32]:
    """A number for each distinct node, and for each with its descendants down to some depth.

    Among descendants, all variables are the same.
    """
    tags, words = mixed(hashes(tree.tags)), hashes(tree.node_words)
    dag, found = as_dag(tree), [mixed(tags + words)]
    children, parents = dag.edges.T
    relations = hashes(dag.edge_relations or [None] * len(children))
    words[variable_nodes(tree)] = 0
    below = own = mixed(tags + words)
    for _ in range(_DEPTH):
        sums = own.copy()
        np.add.at(sums, parents, mixed(below[children] + relations))
        below = mixed(sums)
        found.append(below[tree.child_counts > 0])
    return np.unique((np.concatenate(found) >> np.uint64(64 - _BITS)).astype(np.int32))


def _weighted(trees: Sequence[Graph]) -> Any:
    """A sparse row of length 1 for each tree, with its patterns' inverse document frequencies."""
    from scipy.sparse import csr_array
    from sklearn.preprocessing import normalize

    rows = list(map(patterns, progress(trees, "finding neighbours")))
    columns = np.concatenate(rows)
    counts = np.bincount(columns)[columns]
    weights = np.log(len(rows) / counts) * (counts > 1) * (counts <= _MOST_TREES)
    starts = np.cumsum([0, *map(len, rows)])
    table = csr_array((weights.astype(np.float32), columns, starts), (len(rows), 2**_BITS))
    table.eliminate_zeros()
    return normalize(table)


def neighbours(trees: Sequence[Graph], count: int) -> Rows:
    """For each tree, the rows of the others most like it. Where too few are, its own fills up."""
    table = _weighted(trees)
    turned, step, found = table.T.tocsr(), max(BLOCK // len(trees), 1), []
    for start in range(0, len(trees), step):
        cosines = (table[start : start + step] @ turned).toarray()
        own = np.arange(start, start + len(cosines))
        cosines[own - start, own] = 0
        scores, rows = best(cosines, count)
        found.append(np.where(scores > 0, rows, own[:, None]))
    return np.concatenate(found)

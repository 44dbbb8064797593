"""The prediction that a page shows at each node of an example."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.tasks.encoded import GIVEN_NODES
from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.trees.dag import as_dag
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import Tree, subtree, subtree_sizes

from .attribution import NODES_AT_ONCE
from .captions import brief
from .subjects import Subject

#: A tree's subtrees have nodes × depth nodes in all. Beyond this, the weightiest are run.
_MOST_NODES = 100_000


def subtree_sums(graph: Graph, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each node, the sum of its value and those of all nodes that lead to it, each once."""
    sums = values.tolist()
    if isinstance(graph, Tree):
        for node, parent in enumerate(graph.parents[:-1].tolist()):
            sums[parent] += sums[node]
        return np.array(sums)
    # Paths in a DAG meet again, so each node has the set of those that lead to it, as bits.
    reaching = [1 << node for node in range(len(graph))]
    by_level = as_dag(graph).levels[graph.edges[:, 1]].argsort()
    for source, destination in graph.edges[by_level].tolist():
        reaching[destination] |= reaching[source]
    for node, bits in enumerate(reaching):
        packed = np.frombuffer(bits.to_bytes(len(graph) // 8 + 1, "little"), np.uint8)
        sums[node] = values[np.unpackbits(packed, count=len(graph), bitorder="little") > 0].sum()
    return np.array(sums)


def subtree_predictions(
    subject: Subject, example: Example, side: int, attributions: NDArray[np.float64]
) -> list[Row | None]:
    """The answer for each subtree of one input, given alone. The other inputs stay whole."""
    trees, tree = example.inputs, example.inputs[side]
    sizes, beside = subtree_sizes(tree), sum(map(len, trees)) - len(tree)
    batches, spent = defaultdict[int, dict[int, Example]](dict), 0
    for node in subtree_sums(tree, abs(attributions)).argsort(kind="stable")[::-1].tolist():
        cost = sizes[node] + beside
        if spent + cost <= _MOST_NODES or not spent:
            inputs = (*trees[:side], subtree(tree, node, sizes[node]), *trees[side + 1 :])
            batches[spent // NODES_AT_ONCE][node] = Example(
                inputs, None, example.file, example.line
            )
            spent += cost
    rows: list[Row | None] = [None] * len(tree)
    for batch in batches.values():
        for node, row in zip(batch, subject.predict(list(batch.values())), strict=True):
            rows[node] = brief(row)
    return rows


def node_predictions(runner: TaskRunner, example: Example, prediction: Row) -> list[Row | None]:
    """The answer at each node within the whole tree, or an empty list if the model has none.

    A tagger has its labels, where a merged chain has that of its top. A task with
    ``explains_nodes`` has the nodes of its ``predict_nodes``.
    """
    if getattr(runner.network, "explains_nodes", False):
        (row,) = runner.for_nodes().predict([Example(example.inputs)], "predict_nodes")
        return [
            {k: x for k, x in each.items() if k not in ("id", "tag", "word")}
            for each in row["nodes"]
        ]
    if not runner.setup.reader.task.per_node:
        return []
    batch = runner.batch([example])
    rows: list[Row | None] = [None] * batch.num_nodes
    match prediction:
        case {"labels": list(labels), "probabilities": list(chances)}:
            nodes = batch.data[GIVEN_NODES][:, 0].tolist()
            for node, label, own in zip(nodes, labels, chances, strict=False):
                rows[node] = brief({"label": label, "probabilities": own})
    return rows

"""What a model predicts for each subtree, given to it alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.tasks.regression.regress import Regress
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.trees.tree import Tree, subtree, subtree_sizes

from .attribution import NODES_AT_ONCE

#: A tree's subtrees have nodes × depth nodes in all. Beyond this, the weightiest are run.
_MOST_NODES = 100_000


def subtree_sums(tree: Tree, values: NDArray[np.float64]) -> NDArray[np.float64]:
    sums = values.tolist()
    for node, parent in enumerate(tree.parents[:-1].tolist()):
        sums[parent] += sums[node]
    return np.array(sums)


def brief(row: Row) -> Row:
    """A prediction without the probabilities of the classes that it passed over."""
    if "label" in row and isinstance(row.get("probabilities"), dict):
        return {"label": row["label"], "probability": row["probabilities"].get(row["label"])}
    return {key: value for key, value in row.items() if key != "probabilities"}


def subtree_predictions(
    predict: Callable[[list[Example]], list[Row]],
    example: Example,
    side: int,
    attributions: NDArray[np.float64],
) -> list[Row | None]:
    """For each node of one of the example's trees. Of a pair, the other tree stays whole."""
    trees: Sequence[Tree] = example.inputs
    tree = trees[side]
    sizes = subtree_sizes(tree)
    beside = sum(map(len, trees)) - len(tree)
    chunks: list[dict[int, Example]] = [{}]
    spent = 0
    for node in subtree_sums(tree, abs(attributions)).argsort(kind="stable")[::-1].tolist():
        cost = sizes[node] + beside
        if spent + cost > _MOST_NODES and spent:
            continue
        if spent // NODES_AT_ONCE >= len(chunks):
            chunks.append({})
        inputs = (*trees[:side], subtree(tree, node, sizes[node]), *trees[side + 1 :])
        chunks[-1][node] = Example(inputs, None, example.file, example.line)
        spent += cost
    rows: list[Row | None] = [None] * len(tree)
    for chunk in chunks:
        for node, row in zip(chunk, predict(list(chunk.values())), strict=True):
            rows[node] = brief(row)
    return rows


def node_predictions(prediction: Row, batch: Batch) -> list[Row | None]:
    """A tagger's own label for each node. A merged chain has that of its top."""
    rows: list[Row | None] = [None] * batch.num_nodes
    nodes = batch.data["given_nodes"][:, 0].tolist()
    labelled = zip(nodes, prediction["labels"], prediction["probabilities"], strict=True)
    for node, label, probabilities in labelled:
        rows[node] = {"label": label, "probability": probabilities[label]}
    return rows


def node_scores(task: TaskRunner, example: Example) -> list[Row | None]:
    """What a regressor that learned from its nodes says of each. Of any other model, nothing."""
    if not (isinstance(task.network, Regress) and task.learned.get("of_nodes")):
        return []
    (row,) = task.for_nodes().predict([Example(example.inputs)], "predict_nodes")
    return [{k: x for k, x in node.items() if k not in ("tag", "word")} for node in row["nodes"]]

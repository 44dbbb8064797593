"""From a task's ``outputs``, as arrays, to the rows of ``predict``. This imports no torch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, islice
from typing import Any

from numpy.typing import NDArray

from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import Tree, with_column
from dgl_treelstm.trees.writing import to_object

Row = dict[str, Any]


def label_rows(probabilities: NDArray[Any], labels: Sequence[str]) -> list[Row]:
    """Rows with the likeliest label, from ``(rows, labels)``."""
    return [
        {"label": labels[best], "probabilities": dict(zip(labels, row, strict=True))}
        for best, row in zip(probabilities.argmax(1).tolist(), probabilities.tolist(), strict=True)
    ]


def multi_label_rows(probabilities: NDArray[Any], labels: Sequence[str]) -> list[Row]:
    """Rows with every label that is more likely than not, from ``(rows, labels)``."""
    return [
        {
            "labels": list(compress(labels, (chance > 0.5 for chance in row))),
            "probabilities": dict(zip(labels, row, strict=True)),
        }
        for row in probabilities.tolist()
    ]


def tag_rows(
    probabilities: NDArray[Any], labels: Sequence[str], trees: Iterable[Graph]
) -> list[Row]:
    """A row for each tree with its nodes' labels, from ``(nodes, labels)``."""
    nodes, rows = iter(label_rows(probabilities, labels)), []
    for tree in trees:
        own = list(islice(nodes, len(tree)))
        chosen, chances = ([node[key] for node in own] for key in ("label", "probabilities"))
        row: Row = {"labels": chosen, "probabilities": chances}
        if isinstance(tree, Tree):
            rows.append(row | {"tree": to_object(with_column(tree, "targets", chosen))})
        else:
            rows.append(row | {"ids": node_ids(tree)})
    return rows


def node_ids(dag: Graph) -> list[Any]:
    """What the user calls each node: its id, or else its number."""
    return list(dag.node_ids or range(len(dag)))


def with_nodes(row: Row, given: Graph, nodes: Iterable[Row]) -> Row:
    """An example's row with its ``nodes``, each of which also says which node it is."""
    columns = zip(nodes, given.tags, given.node_words, strict=True)
    nodes = [node | {"tag": tag, "word": word} for node, tag, word in columns]
    if isinstance(given, Tree):
        return row | {"tree": given.to_brackets(), "nodes": nodes}
    pairs = zip(node_ids(given), nodes, strict=True)
    return row | {"nodes": [{"id": name} | node for name, node in pairs]}


def with_unknown(rows: Iterable[Row], shares: Iterable[float]) -> list[Row]:
    """Each row with the share of its input that the model does not know, where that is not 0."""
    return [
        row | {"unknown": share} if share else row for row, share in zip(rows, shares, strict=True)
    ]


def score_rows(outputs: Mapping[str, Any]) -> list[Row]:
    """Rows with a value from each output, such as ``score``, ``low`` and ``high``."""
    columns = [values.tolist() for values in outputs.values()]
    return [dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True)]


def node_score_rows(
    outputs: Mapping[str, Any], names: Sequence[str | None], graphs: Iterable[Graph]
) -> list[Row]:
    """The rows of `score_rows` with their ``nodes``, from the outputs that start with ``node_``.

    ``names`` has a name, or None, for each column of ``node_values``.
    """
    of_nodes = {key.removeprefix("node_"): x for key, x in outputs.items() if is_of_nodes(key)}
    nodes = score_rows(of_nodes)
    for node in nodes:
        pairs = zip(names, node.pop("values"), strict=True)
        if named := {name: value for name, value in pairs if name}:
            node["values"] = named
    rows = score_rows({key: x for key, x in outputs.items() if not is_of_nodes(key)})
    remaining = iter(nodes)
    return [
        with_nodes(row, graph, islice(remaining, len(graph)))
        for row, graph in zip(rows, graphs, strict=True)
    ]


def is_of_nodes(output: str) -> bool:
    """Whether the output of ``regress`` with this name has a row for each node."""
    return output.startswith("node_")

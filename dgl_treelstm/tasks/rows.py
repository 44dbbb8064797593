"""From a task's ``outputs``, as arrays, to the rows of ``predict``. This imports no torch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, islice
from typing import Any

from numpy.typing import NDArray

from dgl_treelstm.trees.tree import Tree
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
    probabilities: NDArray[Any], labels: Sequence[str], trees: Iterable[Tree]
) -> list[Row]:
    """A row for each tree with its nodes' labels, from ``(nodes, labels)``."""
    nodes, rows = iter(label_rows(probabilities, labels)), []
    for tree in trees:
        own = list(islice(nodes, len(tree)))
        chosen, chances = ([node[key] for node in own] for key in ("label", "probabilities"))
        written = to_object(tree.replace(targets=chosen))
        rows.append({"labels": chosen, "probabilities": chances, "tree": written})
    return rows


def with_unknown(rows: Iterable[Row], shares: Iterable[float]) -> list[Row]:
    """Each row with the share of its input that the model does not know, where that is not 0."""
    return [
        row | {"unknown": share} if share else row for row, share in zip(rows, shares, strict=True)
    ]


def score_rows(outputs: Mapping[str, Any]) -> list[Row]:
    """Rows with a value from each output, such as ``score``, ``low`` and ``high``."""
    columns = [values.tolist() for values in outputs.values()]
    return [dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True)]

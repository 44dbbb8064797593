"""A tree as Penn brackets, and a tree or a DAG as a JSON object that holds all of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .dependencies import heads_as_leaves
from .escapes import escape_tag, escape_word
from .graph import Graph
from .tree import UNTAGGED, Tree

OPTIONAL_COLUMNS = (
    *("positions", "targets", "relations", "features", "feature_names", "bags"),
    *("target_values", "target_names"),
)


def write_brackets(tree: Tree) -> str:
    """The tree as Penn brackets on one line.

    An untagged tree with a target at every node is written as a sentiment treebank has it.
    """
    tree = heads_as_leaves(tree)
    labels = tree.tags
    if tree.targets and set(labels) == {UNTAGGED} and all(type(t) is int for t in tree.targets):
        labels = tuple(map(str, tree.targets))
    children = tree.children
    parts, stack = [], [len(tree) - 1]
    while stack:
        node = stack.pop()
        if node < 0:
            parts.append(")")
            continue
        word = tree.node_words[node]
        parts.append(f" ({escape_tag(labels[node])}" + (f" {escape_word(word)}" if word else ""))
        stack += [-1, *reversed(children[node])]
    return "".join(parts)[1:]


def to_object(tree: Graph) -> dict[str, Any]:
    """A dict for JSON, in which a missing number is null.

    It has a tree's columns but ``spans``, or a DAG in networkx's node-link form.
    """
    if not isinstance(tree, Tree):
        return _node_link(tree)
    value = {"parents": tree.parents.tolist(), "tags": tree.tags, "words": tree.node_words}
    for name in OPTIONAL_COLUMNS:
        if isinstance(column := getattr(tree, name), np.ndarray):
            value[name] = _rows(column)
        elif column is not None:
            value[name] = column
    return value


def _rows(matrix: Any, names: Sequence[str] | None = None) -> list[Any] | None:
    """A matrix's rows: lists, or dicts if its columns have names."""
    if matrix is None:
        return None
    rows = [[None if x != x else x for x in row] for row in matrix.tolist()]
    return [dict(zip(names, row, strict=True)) for row in rows] if names else rows


def _node_link(dag: Graph) -> dict[str, Any]:
    def records(**columns: Any) -> list[dict[str, Any]]:
        present = {key: column for key, column in columns.items() if column is not None}
        rows = (zip(present, row, strict=True) for row in zip(*present.values(), strict=True))
        return [{key: value for key, value in row if value is not None} for row in rows]

    ids, pairs = dag.node_ids or range(len(dag)), dag.edges.tolist()
    return {
        "directed": True,
        "multigraph": len(set(map(tuple, pairs))) < len(pairs),
        "graph": {} if dag.label is None else {"label": dag.label},
        "nodes": records(
            id=ids,
            tag=dag.tags,
            word=dag.node_words,
            features=_rows(dag.features, dag.feature_names),
            bag=dag.bags,
            target=dag.targets,
            target_values=_rows(dag.target_values, dag.target_names),
        ),
        "edges": records(
            source=[ids[source] for source, _ in pairs],
            target=[ids[destination] for _, destination in pairs],
            relation=dag.edge_relations,
            features=_rows(dag.edge_features, dag.edge_feature_names),
        ),
    }

"""One tree to and from a DGLGraph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.digraphs import from_networkx, listed, warn_of_unread
from dgl_treelstm.trees.tree import UNTAGGED, Tree

from .batching import Batch


def to_dgl(tree: Tree) -> Any:
    """The tree's structure, and its features as ``ndata["features"]``. DGL cannot hold strings."""
    graph = Batch([tree]).graph
    if tree.features is not None:
        graph.ndata["features"] = torch.tensor(tree.features, dtype=torch.float32)
    return graph


def from_dgl(
    graph: Any, tags: Sequence[str] | None = None, words: Sequence[str | None] | None = None
) -> Tree:
    """The tree of a graph whose edges run child to parent; ``tags`` and ``words`` go by node id.

    Siblings are ordered by ``edata["position"]``, or else by edge id, and ``ndata["features"]``
    gives the features. A warning names any other field, since it is not read.
    """
    import networkx

    size = graph.num_nodes()
    for name, column in (("tags", tags), ("words", words)):
        if column is not None and len(column) != size:
            raise InputError(f"{len(column)} {name} for {size} nodes")
    if graph.num_edges() != size - 1 or graph.out_degrees().max() > 1:
        raise InputError(
            "the graph is not one tree with edges from child to parent; "
            "dgl.unbatch or dgl.reverse may help. fit, predict, batch and draw take a DAG as it is"
        )
    # DGL's own fields, such as the ids that a subgraph's nodes had, start with an underscore.
    of_nodes, of_edges = ({key for key in d if key[:1] != "_"} for d in (graph.ndata, graph.edata))
    unread = listed(of_nodes - {"features"}, of_edges - {"position"})
    warn_of_unread(unread, "a node's features and an edge's position")
    features = graph.ndata["features"].tolist() if "features" in graph.ndata else [None] * size
    plain: Any = networkx.DiGraph()
    for node in range(size):
        plain.add_node(
            node,
            tag=tags[node] if tags else UNTAGGED,
            word=words[node] if words else None,
            features=features[node],
        )
    positions = graph.edata["position"].tolist() if "position" in graph.edata else range(size - 1)
    for child, parent, position in zip(
        *(ends.tolist() for ends in graph.edges()), positions, strict=True
    ):
        plain.add_edge(child, parent, position=position)
    return from_networkx(plain)

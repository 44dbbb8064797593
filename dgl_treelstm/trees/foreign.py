"""The graphs of networkx, PyTorch Geometric and DGL, and networkx's node-link JSON.

None of these libraries is imported here. If one is not loaded, no object can be its graph.
"""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dgl_treelstm.support.errors import InputError

from .attributed import OWN_ROLES, AttributedGraph, Records, Roles, names_in
from .dag import Dag
from .digraphs import warn_of_unread

#: The usual names of a whole graph's label.
LABELS = ("label", "y", "target", "score")
_CLASSES = {"networkx": "Graph", "torch_geometric.data.data": "BaseData", "dgl": "DGLGraph"}
_PYG_ROLES: Roles = {
    **{"tag": "node_type", "features": "x", "target": "y"},
    **{"relation": "edge_type", "edge_features": "edge_attr"},
}
#: ``dgl.to_homogeneous`` writes ``_TYPE``, and `to_dgl` writes ``features``.
_DGL_ROLES: Roles = {
    **{"tag": "_TYPE", "features": ("feat", "features"), "target": "label"},
    **{"relation": "_TYPE", "edge_features": ("feat", "features")},
}


def _library_of(value: Any) -> str | None:
    for library, name in _CLASSES.items():
        if isinstance(value, getattr(sys.modules.get(library), name, ())):
            return library.partition(".")[0]
    return None


def is_foreign(value: Any) -> bool:
    """Whether a value is another library's graph, or a dict in the node-link form."""
    return _is_node_link(value) if isinstance(value, dict) else _library_of(value) is not None


def _is_node_link(value: dict[str, Any]) -> bool:
    links = value.get("links", value.get("edges"))
    if not isinstance(value.get("nodes"), list) or not isinstance(links, list):
        return False
    if "directed" in value or not links:
        return "directed" in value or value.keys().isdisjoint(("tag", "type", "children"))
    return isinstance(links[0], dict) and {"source", "target"} <= links[0].keys()


def unbatched(values: Iterable[Any]) -> Iterator[Any]:
    """The same values, with the single graphs in place of each batch of PyG or DGL."""
    for value in values:
        library = _library_of(value)
        if library == "torch_geometric" and hasattr(value, "to_data_list"):
            yield from value.to_data_list()
        elif library == "dgl" and value.batch_size > 1:
            yield from sys.modules["dgl"].unbatch(value)
        else:
            yield value


def targets_are_at_nodes(values: Iterable[Any], roles: Roles, if_in_doubt: bool = False) -> bool:
    """Whether ``y`` has a row for each node in all of a data set's PyG graphs.

    If not, it is each whole graph's label. Graphs that all have one node leave it in doubt.
    """
    graphs = [each for each in values if _library_of(each) == "torch_geometric"]
    sizes = [
        (np.shape(graph[name])[:1], graph.num_nodes)
        for graph in graphs
        for name in _target_names(roles)
        if name in graph
    ]
    fits = all(shape == (size,) for shape, size in sizes)
    return fits and (if_in_doubt or any(size > 1 for _, size in sizes))


def _target_names(roles: Roles) -> Sequence[str]:
    return names_in({"target": "y", **roles}, "target")


def attributed(graph: Any, roles: Roles, targets_at_nodes: bool) -> AttributedGraph:
    """A foreign graph in our terms. The other arguments place the attributes of PyG's ``Data``."""
    library = _library_of(graph)
    if library == "networkx":
        edges = graph.edges(data=True)
        return _of_records(graph.nodes(data=True), edges, graph.graph, graph.is_directed())
    if library is None:
        return _of_node_link(graph)
    if len(list(unbatched([graph]))) > 1:
        raise InputError("this is a batch of several graphs: give each as an example of its own")
    return _of_dgl(graph) if library == "dgl" else _of_pyg(graph, roles, targets_at_nodes)


def from_foreign(values: Iterable[Any]) -> list[Any]:
    """The same values, with a `Dag` for each foreign graph, read by the usual names."""
    values = list(values)
    if not any(map(is_foreign, values)):
        return values
    values, left_out = list(unbatched(values)), set[str]()
    at_nodes = targets_are_at_nodes(values, {})

    def dag_of(graph: Any) -> Dag:
        dag, _, unread = attributed(graph, {}, at_nodes).read({}, LABELS)
        left_out.update(unread)
        return dag

    values = [dag_of(value) if is_foreign(value) else value for value in values]
    warn_of_unread(left_out, "the attributes with the usual names")
    return values


def _of_records(
    nodes: Iterable[tuple[Hashable, Mapping[str, Any]]],
    edges: Iterable[tuple[Hashable, Hashable, Mapping[str, Any]]],
    of_whole: Mapping[str, Any],
    is_directed: bool,
    links: Sequence[Sequence[str]] = ((), ()),
) -> AttributedGraph:
    """From named nodes and edges with a dict each. ``links`` are their keys that are no data."""
    nodes, edges = list(nodes), list(edges)
    if not is_directed:
        which = f", as between {edges[0][0]!r} and {edges[0][1]!r}" if edges else ""
        raise InputError(f"the graph is undirected{which}: messages need a DiGraph's directions")
    ids = [name for name, _ in nodes]
    numbers = {name: number for number, name in enumerate(ids)}
    try:
        pairs = [(numbers[source], numbers[destination]) for source, destination, _ in edges]
    except KeyError as error:
        raise InputError(f"an edge has the end {error.args[0]!r}, which is no node") from None
    of_nodes = Records([data for _, data in nodes], links[0])
    is_bare = set(of_nodes) <= set(OWN_ROLES["target"])
    return AttributedGraph(
        node_ids=ids,
        edges=pairs,
        of_nodes=of_nodes,
        of_edges=Records([data for *_, data in edges], links[1]),
        of_whole=of_whole,
        names_are_tags=is_bare and all(isinstance(name, str) for name in ids),
    )


def _of_node_link(value: dict[str, Any]) -> AttributedGraph:
    """As ``networkx.node_link_data`` writes it. Nodes without ids are numbered from 0."""
    nodes, links = value["nodes"], value["links" if "links" in value else "edges"]
    if not all(isinstance(item, dict) for item in (*nodes, *links)):
        raise InputError("each node and each edge of a node-link graph must be an object")
    if not all("source" in link and "target" in link for link in links):
        raise InputError("each edge of a node-link graph needs its source and its target")
    own = ("nodes", "links", "edges", "directed", "multigraph", "graph")
    of_whole = value["graph"] if isinstance(value.get("graph"), dict) else {}
    return _of_records(
        ((_id(node.get("id", number)), node) for number, node in enumerate(nodes)),
        ((_id(link["source"]), _id(link["target"]), link) for link in links),
        of_whole | {key: value[key] for key in value if key not in own},
        value.get("directed", True),
        (("id",), ("source", "target", "key")),
    )


def _id(name: Any) -> Hashable:
    """JSON writes a tuple as a list."""
    if isinstance(name, dict):
        raise InputError(f"a node's id is a string or a number, not {name!s:.40}")
    return tuple(map(_id, name)) if isinstance(name, list) else name


def _array(value: Any) -> Any:
    """A tensor as an array, with floats in a type that NumPy has. Anything else stays as it is."""
    if not hasattr(value, "detach"):
        return value
    value = value.detach().cpu().to_dense()
    return (value.double() if value.is_floating_point() else value).numpy()


def _of_pyg(graph: Any, roles: Roles, targets_at_nodes: bool) -> AttributedGraph:
    """``Data`` does not say what an attribute describes, so its name and its role do."""
    if hasattr(graph, "to_homogeneous"):
        raise InputError("HeteroData has several sets of nodes: pass its to_homogeneous()")
    given = {name: _array(value) for name, value in graph.to_dict().items() if name != "num_nodes"}
    index = given.pop("edge_index", None)
    if index is None and not given.keys().isdisjoint(("adj", "adj_t")):
        raise InputError("the graph has a sparse adjacency matrix, but its edge_index is needed")
    if index is not None and np.size(index) and np.shape(index)[:-1] != (2,):
        raise InputError(f"edge_index must have the shape (2, edges), not {np.shape(index)}")
    of_edges = names_in(roles, "relation", "edge_features")
    of_nodes = names_in(roles, "tag", "word", "text", "bag", "features")
    of_nodes += ["x", "node_type", *(_target_names(roles) if targets_at_nodes else ())]
    parts: dict[str, Any] = {"of_nodes": {}, "of_edges": {}, "of_whole": {}}
    for name, value in given.items():
        is_column = isinstance(value, list | tuple) or np.ndim(value) > 0
        if is_column and (name in of_edges or name.startswith("edge_")):
            parts["of_edges"][name] = value
        else:
            parts["of_nodes" if is_column and name in of_nodes else "of_whole"][name] = value
    return AttributedGraph(
        node_ids=range(graph.num_nodes or 0),
        edges=[] if index is None else np.transpose(index),
        usual=_PYG_ROLES,
        **parts,
    )


def _of_dgl(graph: Any) -> AttributedGraph:
    if not graph.is_homogeneous:
        raise InputError(
            "the graph has several types of node or edge: pass dgl.to_homogeneous of it"
        )
    of_nodes, of_edges = (
        {name: _array(data[name]) for name in data if name != "_ID"}
        for data in (graph.ndata, graph.edata)
    )
    return AttributedGraph(
        node_ids=range(graph.num_nodes()),
        edges=np.stack([_array(ends) for ends in graph.edges(order="eid")], axis=1),
        of_nodes=of_nodes,
        of_edges=of_edges,
        usual=_DGL_ROLES,
    )

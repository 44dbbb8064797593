"""Trees to and from networkx, which is not imported until it is needed."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log

from .dag import Dag
from .nodes import Node, freeze, mark_missing, thaw, unfold_nodes
from .tree import Tree
from .writing import to_object

_ATTRIBUTES = ("word", "position", "target", "relation", "features", "bag", "target_values")
#: The graphs of a data set are converted one after the other, and have the same attributes.
_warn_once = lru_cache(1)(log.warning)


def to_networkx(tree: Tree | Dag) -> Any:
    """A ``DiGraph`` with edges from child to parent, each carrying the child's ``position``.

    A `Dag` keeps its own edges and ids, in a ``MultiDiGraph`` if two edges have the same ends.

    Args:
        tree: Its nodes keep their numbers, and carry the attributes that `from_networkx` reads.
    """
    import networkx

    if isinstance(tree, Dag):
        return _from_node_link(networkx, to_object(tree))
    graph = networkx.DiGraph()
    for number, node in enumerate(thaw(tree)):
        present = {key: value for key in _ATTRIBUTES if (value := getattr(node, key)) is not None}
        graph.add_node(number, tag=node.tag, **present)
    for parent, children in enumerate(tree.children):
        graph.add_edges_from((child, parent, {"position": k}) for k, child in enumerate(children))
    return graph


def _from_node_link(networkx: Any, value: dict[str, Any]) -> Any:
    graph = (networkx.MultiDiGraph if value["multigraph"] else networkx.DiGraph)(**value["graph"])
    graph.add_nodes_from((node.pop("id"), node) for node in value["nodes"])
    graph.add_edges_from((edge.pop("source"), edge.pop("target"), edge) for edge in value["edges"])
    return graph


def from_networkx(graph: Any, *, root: Any = None) -> Tree:
    """A tree from a graph of networkx.

    Nodes may carry ``tag`` (by default the node's name), ``word``, ``position``, ``target``,
    ``relation``, ``features`` (a list, or a dict by name), ``bag`` and ``target_values`` (a dict).
    Children are ordered by their edges' ``position``, else as added. A warning names any other
    attribute of a node or an edge, since it is not read.

    Args:
        graph: A tree whose edges all point to the root, all point away, or have no direction.
        root: The root's name, which an undirected graph needs. Without it, a path runs from child
            to parent if its edges have positions, and otherwise from parent to child.
    """
    import networkx

    if not len(graph) or not networkx.is_tree(graph):
        raise InputError(f"the graph is not a tree, as {_why_no_tree(graph)}")
    if root is None and graph.is_directed():
        sinks = [node for node, degree in graph.out_degree() if not degree]
        sources = [node for node, degree in graph.in_degree() if not degree]
        ours = any("position" in data for *_, data in graph.edges(data=True))
        ends = [e for e in ((sinks, sources) if ours else (sources, sinks)) if len(e) == 1]
        root = ends[0][0] if ends else None
    if root is None or root not in graph:
        raise InputError("the graph's edges do not show its root: name one of its nodes as root=")

    def expand(item: tuple[Any, Any]) -> tuple[Node, list[tuple[Any, Any]]]:
        name, parent = item
        edges = {**graph.adj[name], **(graph.pred[name] if graph.is_directed() else {})}
        children = sorted(
            (n for n in edges if n != parent), key=lambda n: edges[n].get("position", 0)
        )
        data = graph.nodes[name]
        node = Node(str(data.get("tag", name)), **{key: data.get(key) for key in _ATTRIBUTES})
        return node, [(child, name) for child in children]

    of_nodes = {key for _, data in graph.nodes(data=True) for key in data} - {"tag", *_ATTRIBUTES}
    of_edges = {key for *_, data in graph.edges(data=True) for key in data} - {"position"}
    read = f"a node's tag, {', '.join(_ATTRIBUTES)} and an edge's position"
    warn_of_unread(listed(of_nodes, of_edges), read)
    mark_missing(top := unfold_nodes((root, None), expand))
    return freeze(top)


def _why_no_tree(graph: Any) -> str:
    import networkx

    with suppress(networkx.NetworkXNoCycle):
        nodes = [repr(edge[0]) for edge in networkx.find_cycle(graph)]
        return f"it has a cycle: {' -> '.join([*nodes, nodes[0]]):.300}"
    if len(graph) and graph.is_directed():
        return "it has shared nodes or several parts. fit, predict, batch and draw take it as it is"
    return "it is empty or has several parts"


def listed(of_nodes: Iterable[Any], of_edges: Iterable[Any]) -> list[str]:
    """The names of attributes, as a message has them."""
    return [f"the nodes' {key!r}" for key in of_nodes] + [f"the edges' {k!r}" for k in of_edges]


def warn_of_unread(names: Collection[str], read: str) -> None:
    """Name the attributes of a graph that are not read. ``read`` says which are."""
    if names:
        _warn_once(
            f"left out {', '.join(sorted(names))}. Only {read} are read: "
            "copy what a model should see to one of these"
        )

"""Trees as JSON: flat columns that hold everything at any depth, lists of nodes, or nested."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from dgl_treelstm.data.reading.keys import INPUT_ROLES, Keys
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.foreign import LABELS, attributed, is_foreign
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.nodes import Node, freeze, link, thaw, unfold
from dgl_treelstm.trees.tree import UNTAGGED, Tree, unread_digest, with_unread
from dgl_treelstm.trees.validation import check_size, is_post_order
from dgl_treelstm.trees.writing import OPTIONAL_COLUMNS

from .nested import TYPE_KEYS, from_nested
from .plans import from_plan, plan_in

_FLAT_KEYS = {"parents", "tags", "words", *OPTIONAL_COLUMNS}
#: An object with a key in one of these roles is a node.
NODE_ROLES = ("children", *INPUT_ROLES)


def is_tree_object(value: Any, keys: Keys) -> bool:
    """Whether a JSON value has the shape of a tree, in any of the forms."""
    if plan_in(value) or is_foreign(value):
        return True
    if isinstance(value, list):
        nested = len(value) > 1 and isinstance(value[0], str) and list in map(type, value)
        return nested or is_node_list(value, keys)
    if not isinstance(value, dict):
        return False
    if {"children", "parents", "tag", "ast", *keys.names(NODE_ROLES)} & value.keys():
        return True
    shared = (value.keys() if {"left", "right"} & value.keys() else {*TYPE_KEYS}) & value.keys()
    below = (v for part in value.values() for v in (part if isinstance(part, list) else [part]))
    is_typed = bool(shared) and any(isinstance(v, dict) and shared & v.keys() for v in below)
    return is_typed or _is_of_ids(value)


def _is_of_ids(value: Any) -> bool:
    """Whether ids are keys, each with an object of its children: ``{"1": {"2": [], "3": []}}``."""
    if not isinstance(value, dict) or len(value) != 1 or not re.search(r"\d", str(*value)):
        return False
    parts = [value]
    for part in parts:
        parts += part.values() if isinstance(part, dict) else ()
    return all(isinstance(part, dict) or part == [] for part in parts)


def is_node_list(value: Any, keys: Keys) -> bool:
    """Whether it lists nodes that name their children, as py150's do, or their parents."""
    if not isinstance(value, list) or not value or not isinstance(value[0], dict):
        return False
    nodes = [node for node in value if isinstance(node, dict)]
    id_key, child_key, parent_keys = _links(keys)
    lists = [node[child_key] for node in nodes if isinstance(node.get(child_key), list)]
    if children := [child for own in lists for child in own]:
        names = {str(node.get(id_key)) for node in nodes}
        return all(type(child) is int or str(child) in names for child in children)
    parents = [node.get(key) for node in nodes for key in parent_keys]
    return any(type(parent) in (int, str) for parent in parents)


def _links(keys: Keys) -> tuple[str, str, Sequence[str]]:
    """The key of a node's id, that of its children, and those of its parent."""
    parents = keys["parent"] or ("parent", "parent_id")
    return (*keys["id"], "id")[0], (*keys["children"], "children")[0], parents


def from_object(value: Any, keys: Keys) -> Graph:
    """The tree or the DAG that a JSON value describes, in any of the forms."""
    return from_graph(value, keys) if is_foreign(value) else tree_from_json(value, keys)


def from_graph(graph: Any, keys: Keys, targets_at_nodes: bool = False) -> Dag:
    """The DAG of another library's graph, or of node-link JSON."""
    given = attributed(graph, keys.roles, targets_at_nodes)
    is_named = "label" not in keys.labels  # A label that the user names has no stand-in.
    dag, taken, left_out = given.read(keys.roles, (*keys.labels, *(() if is_named else LABELS)))
    keys.found.update(taken)
    keys.unread_of_graphs.update(left_out)
    return with_unread(dag, int(not taken.issuperset(given.of_nodes)))


def tree_from_json(value: Any, keys: Keys) -> Tree:
    """The tree of a query plan, of flat columns, of a list of nodes, or of nested nodes."""
    if plan := plan_in(value):
        return from_plan(plan, keys)
    if _is_of_ids(value):
        return unfold(
            next(iter(value.items())), lambda item: (Node(str(item[0])), dict(item[1]).items())
        )
    if isinstance(value, dict) and "parents" in value:
        return _labelled(_from_columns(value), value, _FLAT_KEYS, keys)
    if isinstance(value, dict) and "ast" in value:
        return _labelled(tree_from_json(value["ast"], keys), value, {"ast"}, keys)
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = _linked(value, keys)
    return from_nested(value, keys)


def _labelled(tree: Tree, value: dict[str, Any], read: set[str], keys: Keys) -> Tree:
    """The tree, with the label that stands beside it in an object. ``read`` are the tree's keys."""
    rest = value.keys() - read
    for key in filter(rest.__contains__, ("target", "label")):
        *below, own = tree.targets or [None] * len(tree)
        if own is None and type(value[key]) in (str, int, float):
            tree = with_unread(tree.replace(targets=[*below, value[key]]), unread_digest(tree))
            rest.remove(key)
    keys.unread.update(rest)
    return tree


def _from_columns(value: dict[str, Any]) -> Tree:
    """The tree of a flat object, which has a list for each attribute and its nodes in any order."""
    parents, words = value["parents"], value.get("words")
    optional = {name: value.get(name) for name in OPTIONAL_COLUMNS}
    if not isinstance(parents, list) or not parents:
        raise InputError("parents must be a list with one number for each node")
    size = len(parents)
    tags = value.get("tags") or ([UNTAGGED] * size if words else [])
    parents = [-1 if parent is None else parent for parent in parents]
    if not all(type(parent) is int for parent in parents) or is_post_order(parents):
        return Tree(parents, tags, words, **optional)
    if parents.count(-1) != 1 or not all(-1 <= parent < size for parent in parents):
        raise InputError(
            "parents must give each node's parent, counted from 0, and -1 for the one root"
        )
    # As children of the last node, the columns are checked and stay in their order.
    checked = Tree([size - 1] * (size - 1) + [-1], tags, words, **optional)
    nodes = thaw(checked)
    in_sentence_order = checked.positions is None and (optional["positions"] or all(words or [0]))
    for number, node in enumerate(nodes):
        node.children = []
        if in_sentence_order and node.word is not None:
            node.position = number
    (root,) = link(nodes, parents, lambda number, why: InputError(f"node {number} {why}"))
    return freeze(root)


def _linked(items: list[Any], keys: Keys) -> dict[str, Any]:
    """A list of nodes as one nested object. Nodes without ids are numbered from 0."""
    items = items[:-1] if items[-1] == 0 else items  # js150 ends each tree so.
    check_size(len(items))
    if not all(isinstance(item, dict) for item in items):
        raise InputError("a list of nodes holds only objects")
    id_key, child_key, parent_keys = _links(keys)
    keys.found.update(items[-1].keys() & {id_key, *parent_keys})
    has_ids = all(type(item.get(id_key)) in (int, str) for item in items)
    if "id" in keys and not has_ids:
        raise InputError(f"a node has no {id_key!r}, which --keys names as its id")
    by_id = {str(item[id_key] if has_ids else number): item for number, item in enumerate(items)}
    if len(by_id) != len(items):
        raise InputError(
            f"two nodes have the same {id_key!r}: name the key that tells them apart, as in "
            """--keys '{"id": "ref"}'"""
        )
    hidden = {*parent_keys, *[id_key] * has_ids} - set(keys.names(INPUT_ROLES))
    nodes: dict[str, dict[str, Any]] = {
        name: {key: item[key] for key in item if key not in hidden} | {child_key: []}
        for name, item in by_id.items()
    }
    roots = dict(nodes)
    for parent, child in _edges(by_id, child_key, parent_keys):
        if parent not in nodes or child not in nodes:
            raise InputError(
                f"there is no node {child if parent in nodes else parent:.40} in the list"
            )
        if roots.pop(child, None) is None:
            cause = "write a DAG as node-link JSON, as an edge list, or as a table of nodes"
            raise InputError(f"node {child} has two parents: {cause}")
        nodes[parent][child_key].append(nodes[child])
    reached = list(roots.values())
    for node in reached:
        reached += node[child_key]
    if len(roots) != 1 or len(reached) != len(nodes):
        raise InputError(f"the list of nodes has {len(roots)} roots, or a cycle: it is no one tree")
    return reached[0]


def _edges(
    by_id: dict[str, Any], child_key: str, parent_keys: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """The ids of each parent and child: as the nodes name their children, or else their parents."""
    by_children = any(item.get(child_key) for item in by_id.values())
    for name, item in by_id.items():
        if by_children:
            if not isinstance(children := item.get(child_key) or [], list):
                raise InputError(f"{child_key!r} must be a list")
            yield from ((name, str(child)) for child in children)
        else:
            parent = next((item[key] for key in parent_keys if key in item), None)
            if parent not in (None, -1, "") and (parent != 0 or "0" in by_id):
                yield str(parent), name

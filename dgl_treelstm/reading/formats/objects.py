"""Trees as JSON: flat columns that hold everything at any depth, lists of nodes, or nested."""

from __future__ import annotations

from collections import Counter
from typing import Any

from ...support.errors import InputError
from ...trees.nodes import freeze, link, thaw
from ...trees.tree import UNTAGGED, Tree
from ...trees.validation import check_size, is_post_order
from ...trees.writing import OPTIONAL_COLUMNS
from .nested import TYPE_KEYS, from_nested

_FLAT_KEYS = {"parents", "tags", "words", *OPTIONAL_COLUMNS}
_PARENT_KEYS = ("parent", "parent_id")


def is_tree_object(value: Any) -> bool:
    if isinstance(value, list):
        nested = len(value) > 1 and isinstance(value[0], str) and list in map(type, value)
        return nested or is_node_list(value)
    if not isinstance(value, dict):
        return False
    if {"children", "parents", "tag", "ast"} & value.keys():
        return True
    keys = (value.keys() if {"left", "right"} & value.keys() else {*TYPE_KEYS}) & value.keys()
    below = (v for part in value.values() for v in (part if isinstance(part, list) else [part]))
    return bool(keys) and any(isinstance(v, dict) and keys & v.keys() for v in below)


def is_node_list(value: Any) -> bool:
    """Nodes that name their children, as py150's and astminer's do, or their parents."""
    if not isinstance(value, list) or not value or not isinstance(value[0], dict):
        return False
    nodes = [node for node in value if isinstance(node, dict)]
    lists = [node["children"] for node in nodes if isinstance(node.get("children"), list)]
    if children := [child for own in lists for child in own]:
        names = {str(node.get("id")) for node in nodes}
        return all(type(child) is int or str(child) in names for child in children)
    parents = [node.get(key) for node in nodes for key in _PARENT_KEYS]
    return any(type(parent) in (int, str) for parent in parents)


def from_object(value: Any, removed: Counter[str] | None = None) -> Tree:
    """``removed`` counts the keys that mean nothing here."""
    ignored: set[str] = set()
    tree = _tree(value, ignored)
    if removed is not None:
        removed.update(f"trees' key {key!r}" for key in sorted(ignored))
    return tree


def _tree(value: Any, ignored: set[str]) -> Tree:
    if isinstance(value, dict) and ("parents" in value or "ast" in value):
        flat = "parents" in value
        tree = _from_columns(value) if flat else _tree(value["ast"], ignored)
        rest = value.keys() - (_FLAT_KEYS if flat else {"ast"})
        for key in ("target", "label"):
            targets = list(tree.targets or [None] * len(tree)) if key in rest else [0]
            if targets[-1] is None and type(value[key]) in (str, int, float):
                tree = tree.replace(targets=[*targets[:-1], value[key]])
                rest.remove(key)
        ignored.update(rest)
        return tree
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = _linked(value)
    return from_nested(value, ignored)


def _from_columns(value: dict[str, Any]) -> Tree:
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


def _linked(items: list[Any]) -> dict[str, Any]:
    """A list of nodes as one nested object."""
    items = items[:-1] if items[-1] == 0 else items  # js150 ends each tree so.
    check_size(len(items))
    if not all(isinstance(item, dict) for item in items):
        raise InputError("a list of nodes holds only objects")
    named = all(type(item.get("id")) in (int, str) for item in items)
    names = [str(item["id"] if named else number) for number, item in enumerate(items)]
    nodes = {name: {**item, "children": []} for name, item in zip(names, items, strict=True)}
    if len(nodes) != len(items):
        raise InputError("two nodes have the same id")
    edges: list[tuple[str, str]] = []
    by_children = any(item.get("children") for item in items)
    for name, item in zip(names, items, strict=True):
        parent = next((item[key] for key in _PARENT_KEYS if key in item), None)
        if not isinstance(children := item.get("children") or [], list):
            raise InputError("'children' must be a list")
        edges += [(name, str(child)) for child in children]
        if not by_children and parent not in (None, -1, ""):
            edges.append((str(parent), name))
        for key in (*_PARENT_KEYS, *["id"] * named):
            nodes[name].pop(key, None)
    roots = dict(nodes)
    for parent, child in edges:
        if unknown := [name for name in (parent, child) if name not in nodes]:
            raise InputError(f"there is no node {unknown[0][:40]} in the list")
        if roots.pop(child, None) is None:
            raise InputError(f"node {child} has two parents")
        nodes[parent]["children"].append(nodes[child])
    reached = list(roots.values())
    for node in reached:
        reached += node["children"]
    if len(roots) != 1 or len(reached) != len(nodes):
        raise InputError(f"the list of nodes has {len(roots)} roots, or a cycle: it is no one tree")
    return reached[0]

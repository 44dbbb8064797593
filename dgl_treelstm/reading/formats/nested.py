"""Nested JSON, with our own keys or with those of a syntax tree such as ESTree."""

from __future__ import annotations

import json
from typing import Any

from ...support.errors import InputError
from ...trees.nodes import Node, freeze
from ...trees.tree import UNTAGGED, Tree
from ...trees.validation import check_size

TYPE_KEYS = ("typeLabel", "type", "_type", "nodeType", "node_type", "ast_type", "kind")
_TAG_KEYS = ("tag", *TYPE_KEYS[:-1], "label", "kind", "name")
_WORD_KEYS = ("word", "token", "value", "name", "operator", "op", "opcode", "identifier", "lexeme")
#: At an inner node these hold its whole span.
_LEAF_KEYS = ("text", "content", "raw", "tokens", "words")
#: Python's own ``ast``, where the same keys could also number the nodes.
_PYTHON_KEYS = ("id", "attr", "arg", "module")
_CHILD_KEYS = ("children", "inner", "nodes", "kids", "child")
_OWN_KEYS = {"tag", "word", "children", "position", "target", "relation", "features"}
_NODE_KEYS = {*_OWN_KEYS, *_TAG_KEYS, *_WORD_KEYS, *_LEAF_KEYS, "left", "right"}
_NEVER_CHILDREN = ("tokens", "comments", "loc", "position", "features")

#: A child, and the key that holds it.
_Part = tuple[Any, str | None]


def from_nested(value: Any, ignored: set[str]) -> Tree:
    """A node's other objects are its children too, with their key as their relation."""
    top = Node("")
    stack: list[tuple[Any, str | None, Node]] = [(value, None, top)]
    labelled: list[tuple[Node, dict[str, Any]]] = []
    count, labels, has_words = 0, 0, False
    while stack:
        item, role, parent = stack.pop()
        node, parts = _expand(item, ignored)
        node.relation = node.relation or role
        parent.children.append(node)
        stack += [(child, key, node) for child, key in reversed(parts)]
        check_size(count := count + 1)
        if isinstance(item, dict):
            has_words = has_words or "word" in item
            if item.get("label") not in (None, ""):
                labels += 1
                labelled += [(node, item)] * (_tag_key(item) != "label")
    root = top.children[0]
    _place_labels(labelled, root if labels == 1 else None, has_words, ignored)
    return freeze(root)


def _tag_key(item: dict[str, Any]) -> str | None:
    return next((key for key in _TAG_KEYS if type(item.get(key)) in (str, int, float, bool)), None)


def _expand(item: Any, ignored: set[str]) -> tuple[Node, list[_Part]]:
    if type(item) in (str, int, float):
        return Node(UNTAGGED, word=str(item)), []
    if isinstance(item, list) and item and isinstance(item[0], str):
        if len(item) == 2 and not isinstance(item[1], list | dict):
            return Node(item[0], word=_text(item[1])), []
        return Node(item[0]), [(child, None) for child in item[1:]]
    if not isinstance(item, dict) or _NODE_KEYS.isdisjoint(item):
        raise InputError(
            f"a node is a word, or an object with 'tag', 'word' or 'children', not {str(item)[:40]}"
        )
    if not isinstance(item.get("children") or [], list):
        raise InputError("'children' must be a list")
    tag_key = _tag_key(item)
    node = Node(UNTAGGED if tag_key is None else str(item[tag_key]))
    parts: list[_Part] = []
    rest: dict[str, Any] = {}
    for key, value in item.items():
        if key == tag_key or value is None or value == []:
            continue
        if key == "children":
            parts += [(child, None) for child in value or ()]
        elif key not in _NEVER_CHILDREN and (children := _nodes_in(value, item, tag_key)):
            parts += [(child, None if key in _CHILD_KEYS else key) for child in children]
        elif key in _OWN_KEYS and not isinstance(value, dict):
            setattr(node, key, value)
        elif key != "label":
            rest[key] = value
    if rest and node.word is None:
        parts += _take_word(
            node, rest, is_leaf=not parts, is_python=tag_key in ("_type", "ast_type")
        )
    ignored.update(rest)
    return node, parts


def _nodes_in(value: Any, parent: dict[str, Any], tag_key: str | None) -> list[Any]:
    """A node is told from other data by sharing its parent's key for the tag."""
    if not isinstance(value, list | dict):
        return []
    keys = {tag_key} if tag_key else _NODE_KEYS & parent.keys()
    items = [item for item in (value if isinstance(value, list) else [value]) if item is not None]
    if any(isinstance(item, dict) and not keys.isdisjoint(item) for item in items):
        return [item for item in items if item != {}]
    return []


def _text(value: Any) -> str:
    return value if isinstance(value, str) and value else json.dumps(value)


def _take_word(node: Node, rest: dict[str, Any], is_leaf: bool, is_python: bool) -> list[_Part]:
    """Move the node's word out of ``rest``. Several tokens become its children."""
    for key in (*_WORD_KEYS, *_LEAF_KEYS * is_leaf, *_PYTHON_KEYS * is_python):
        value = rest.get(key)
        if isinstance(value, list) and all(isinstance(token, str) for token in value):
            del rest[key]
            if len(value) > 1:
                return [(token, None) for token in value]
            node.word = _text(value[0])
            break
        if type(value) in (str, int, float, bool):
            del rest[key]
            # astminer writes EMPTY for no token.
            if (key, value) != ("token", "EMPTY") and (value != "" or is_leaf):
                node.word = _text(value)
            break
    return []


def _place_labels(
    labelled: list[tuple[Node, dict[str, Any]]],
    root: Node | None,
    has_words: bool,
    ignored: set[str],
) -> None:
    """A ``label`` beside a type is the tree's if only the root has one, and else its node's word.

    A tree's label must never become a word: a model would read the answer.
    """
    for node, item in labelled:
        label, tag_key = item["label"], _tag_key(item)
        if type(label) not in (str, int, float):
            ignored.add("label")
        elif node is root and node.children and node.target is None:
            node.target = label
        elif tag_key != "tag" and has_words:
            node.tag = str(label)
            ignored.add(str(tag_key))
        elif tag_key != "tag" and node.word is None:
            node.word = str(label)
        else:
            ignored.add("label")

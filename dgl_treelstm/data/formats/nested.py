"""Nested JSON. A role that no `Keys` give goes to the first of the usual keys for it."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any

from dgl_treelstm.data.reading.keys import Keys, leave_out
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.nodes import Node
from dgl_treelstm.trees.tree import UNTAGGED, Tree
from dgl_treelstm.trees.validation import check_size

from .estree import is_estree, with_flags

TYPE_KEYS = ("typeLabel", "type", "_type", "nodeType", "node_type", "ast_type", "kind")
TAG_KEYS = ("tag", *TYPE_KEYS[:-1], "label", "kind", "name")
WORD_KEYS = ("word", "token", "value", "name", "operator", "op", "opcode", "identifier", "lexeme")
#: At an inner node these hold its whole span.
_LEAF_KEYS = ("text", "content", "raw", "tokens", "words")
#: The text of a post, which is not that of its replies.
POST_KEYS = ("text", "body", "content")
#: Python's own ``ast``, where the same keys could also number the nodes.
_PYTHON_KEYS = ("id", "attr", "arg", "module")
_CHILD_KEYS = ("children", "inner", "nodes", "kids", "child")
_OWN_KEYS = {"tag", "word", "children", "position", "target", "relation", "features"}
_NODE_KEYS = {*_OWN_KEYS, *TAG_KEYS, *WORD_KEYS, *_LEAF_KEYS, "left", "right"}
_NEVER_CHILDREN = ("tokens", "comments", "loc", "position", "features")

#: A child, and the key that holds it.
_Part = tuple[Any, str | None]


def from_nested(value: Any, keys: Keys) -> Tree:
    """The tree of a nested value. A key that holds nodes gives children, and their relation."""
    top, is_javascript, is_keyed = Node(""), is_estree(value), bool(keys)
    if _are_posts(value, keys):
        keys = keys.over({"text": POST_KEYS})
    claimed, ignored = keys.claimed, set[str]()
    stack: list[tuple[Any, str | None, Node]] = [(value, None, top)]
    labelled: list[tuple[Node, Any, str | None]] = []
    count, labels, has_words = 0, 0, False
    while stack:
        item, role, parent = stack.pop()
        item = with_flags(item) if is_javascript and isinstance(item, dict) else item
        node, parts = _expand(item, keys, ignored)
        node.relation = node.relation or role
        parent.children.append(node)
        stack += [(child, key, node) for child, key in reversed(parts)]
        check_size(count := count + 1)
        if isinstance(item, dict):
            has_words = has_words or "word" in item
            if item.get("label") not in (None, "") and "label" not in claimed:
                labels += 1
                tag_key = "tag" if "tag" in keys else _tag_key(item, claimed)
                labelled += [(node, item["label"], tag_key)] * (tag_key != "label")
    root = top.children[0]
    may_be_labelled = labels == 1 and (root.children or is_keyed)
    _place_labels(labelled, root if may_be_labelled else None, has_words, keys, ignored)
    if is_keyed and isinstance(value, dict) and (name := keys.label_of(value)) in ignored:
        root.target = value[name] if root.target is None else root.target
        ignored.remove(name)
    keys.unread.update(ignored)
    return keys.frozen(root)


def _are_posts(value: Any, keys: Keys) -> bool:
    """Whether nodes have text of their own. In a syntax tree, it holds their children's."""

    def text(item: Any) -> str:
        texts = map(item.get, POST_KEYS) if isinstance(item, dict) else ()
        return next((text.strip() for text in texts if isinstance(text, str)), "")

    items, votes = [value] * bool(text(value)), []
    for item in islice(items, 100):
        below = [v for part in item.values() if isinstance(part, list) for v in part if text(v)]
        votes += [text(child) not in text(item) for child in below]
        items += below
    if not votes and items and not any(isinstance(v, list | dict) and v for v in value.values()):
        return " " in text(value)
    return 2 * sum(votes) > len(votes)


def _tag_key(item: dict[str, Any], claimed: Collection[str]) -> str | None:
    """The first of the usual keys for a tag under which a node has a plain value."""
    for key in TAG_KEYS:
        if type(item.get(key)) in (str, int, float, bool) and key not in claimed:
            return key
    return None


def _expand(item: Any, keys: Keys, ignored: set[str]) -> tuple[Node, list[_Part]]:
    """The node of a word, a list or an object, and the values that hold its children."""
    if type(item) in (str, int, float):
        return Node(UNTAGGED, word=str(item)), []
    if isinstance(item, list) and item and isinstance(item[0], str):
        if len(item) == 2 and not isinstance(item[1], list | dict):
            return Node(item[0], word=_text(item[1])), []
        return Node(item[0]), [(child, None) for child in item[1:]]
    if not isinstance(item, dict) or (_NODE_KEYS.isdisjoint(item) and not keys):
        raise InputError(
            f"a node is a word, or an object with 'tag', 'word' or 'children', not {str(item)[:40]}"
            "; --keys names other keys"
        )
    return node_of(item, keys, ignored)


def node_of(
    item: dict[str, Any], keys: Keys, ignored: set[str], is_text: bool = False
) -> tuple[Node, list[_Part]]:
    """An object's node, and the values that hold its children. Unread keys go to ``ignored``."""
    roles, claimed = keys.roles, keys.claimed
    child_keys = keys["children"] if roles else ()
    tag_key = None if "tag" in roles else _tag_key(item, claimed)
    tag_keys = [tag_key] if tag_key else keys["tag"]
    node = Node(UNTAGGED if tag_key is None else str(item[tag_key]))
    parts: list[_Part] = []
    rest: dict[str, Any] = {}
    for key, value in item.items():
        if key in child_keys:
            keys.found.add(key)
            role = key if len(child_keys) > 1 else None
            listed = value if isinstance(value, list) else [value]
            parts += [(child, role) for child in listed if child not in (None, "", {})]
        elif key == tag_key or key in claimed or value is None or value == []:
            continue
        elif key in roles and key in _OWN_KEYS:
            ignored.add(key)
        elif key == "children":
            if not isinstance(value or [], list):
                raise InputError("'children' must be a list")
            parts += [(child, None) for child in value or ()]
        elif (
            key not in _NEVER_CHILDREN
            and "children" not in roles
            and (children := _nodes_in(value, item, tag_keys))
        ):
            parts += [(child, None if key in _CHILD_KEYS else key) for child in children]
        elif key in _OWN_KEYS and (not isinstance(value, dict) or _are_features(key, value)):
            setattr(node, key, value)
        elif key != "label":
            rest[key] = value
    if roles:
        keys.fill(node, item, is_text)
    if rest and node.word is None and "word" not in roles:
        is_leaf, is_python = not (parts or node.children), tag_key in ("_type", "ast_type")
        if label := keys.label_of(rest):
            ignored.add(label)
            del rest[label]
        parts += _take_word(node, rest, is_leaf, is_python)
    if rest:
        leave_out(node, {key: value for key, value in rest.items() if value != ""}, ignored)
    return node, parts


def _are_features(key: str, value: dict[str, Any]) -> bool:
    """Whether an object holds a node's numbers. A parser's features, such as case, are none."""
    return key == "features" and any(type(part) in (int, float) for part in value.values())


def _nodes_in(value: Any, parent: dict[str, Any], tag_keys: Sequence[str]) -> list[Any]:
    """The nodes in a value. They are told from other data by their parent's key for the tag."""
    if not isinstance(value, list | dict):
        return []
    keys = {*tag_keys} or _NODE_KEYS & parent.keys()
    items = [item for item in (value if isinstance(value, list) else [value]) if item is not None]
    if any(isinstance(item, dict) and not keys.isdisjoint(item) for item in items):
        return [item for item in items if item != {}]
    return []


def _text(value: Any) -> str:
    """A value as a word. What is no string, or an empty one, is written as JSON."""
    return value if isinstance(value, str) and value else json.dumps(value)


def _take_word(node: Node, rest: dict[str, Any], is_leaf: bool, is_python: bool) -> list[_Part]:
    """Move the node's word out of ``rest``. Several tokens become its children."""
    if rest.get("value") == "" and rest.get("text"):  # As in a DOM.
        del rest["value"]
    for key in (*WORD_KEYS, *_LEAF_KEYS * is_leaf, *_PYTHON_KEYS * is_python):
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
    labelled: list[tuple[Node, Any, str | None]],
    root: Node | None,
    has_words: bool,
    keys: Keys,
    ignored: set[str],
) -> None:
    """Give each ``label`` its role: the tree's label if only the root has one, and else a word.

    A tree's label must never become a word, or a model would read the answer. ``labelled`` has
    each such node, its label and the key of its tag. ``root`` is None if it cannot have the label.
    """
    for node, label, tag_key in labelled:
        if type(label) not in (str, int, float):
            ignored.add("label")
        elif node is root and node.target is None:
            node.target = label
        elif keys:
            ignored.add("label")
        elif tag_key != "tag" and has_words:
            node.tag = str(label)
            ignored.add(str(tag_key))
        elif tag_key != "tag" and node.word is None:
            node.word = str(label)
        else:
            ignored.add("label")

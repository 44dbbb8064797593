"""Tables with a row for each node, which names its parent."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from dgl_treelstm.data.reading.data_file import Record
from dgl_treelstm.data.reading.keys import Keys, as_node_target, count_unread
from dgl_treelstm.data.reading.labels import plain
from dgl_treelstm.data.reading.options import Options
from dgl_treelstm.data.reading.tables import column_key
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.trees.nodes import Node, link
from dgl_treelstm.trees.tree import UNTAGGED, Tree

from .nested import POST_KEYS, node_of

PARENTS = ("parent", "parent_id", "parentid", "parent_name", "parent_node")
_CHILDREN = ("child", "child_id", "childid", "child_name", "child_node")
IDS = (*_CHILDREN, "node", "node_id", "id", "name")
TREE_NAMES = re.compile(r"(tree|graph|cascade|thread|sentence|sent|doc|root)_?id|tree|cascade")
NOBODY = {"", "none", "null", "nil", "nan", "na", "n/a", "-1", "\\n"}
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum):?", re.IGNORECASE)


class Links(NamedTuple):
    """The columns that hold the trees together."""

    parent: str
    child: str
    #: Where there is one, ids are local to a tree.
    tree: str | None = None


def links_in(columns: Collection[str], keys: Keys) -> Links | None:
    """``columns`` have been through `column_key`."""

    def first(role: str, usual: Iterable[str]) -> str | None:
        taken = {*map(column_key, keys.claimed)}
        names = (
            map(column_key, keys[role]) if role in keys else (n for n in usual if n not in taken)
        )
        return next((name for name in names if name in columns), None)

    parent, child = first("parent", PARENTS), first("id", IDS)
    tree = first("tree", filter(TREE_NAMES.fullmatch, columns))
    return Links(parent, child, tree) if parent and child else None


def are_nodes(rows: Sequence[Mapping[str, Any]], links: Links, keys: Keys) -> bool:
    """Whether rows with an id and a parent are nodes: by the keys, or as the posts of threads.

    Texts whose parents are mostly elsewhere are examples in their own right.
    """
    cell = rows[0].get("tree") if rows else None
    if isinstance(cell, list | dict | Tree) or str(cell).lstrip().startswith(tuple("([{<")):
        return False
    if keys or not rows or not any(key in rows[0] for key in POST_KEYS):
        return bool(keys)
    ids = {_name(row.get(links.child)) for row in rows}
    parents = [name for row in rows if not _is_nobody(name := _name(row.get(links.parent)), ids)]
    return "text" not in rows[0] or 2 * sum(parent in ids for parent in parents) > len(parents)


def gathered(
    records: Iterable[Record], keys: Keys, settings: Options, name: str, removed: Counter[str]
) -> Iterator[Record]:
    """The trees, if these are rows of nodes whose cells have types. Otherwise the records."""
    source = iter(records)
    start = list(islice(source, 1))

    def row(value: Any) -> Any:
        is_row = isinstance(value, Mapping)
        return {column_key(str(key)): cell for key, cell in value.items()} if is_row else value

    first: Any = row(start[0][1]) if start else None
    is_flat = isinstance(first, dict) and not any(
        isinstance(first.get(column_key(key)), list) for key in (*keys["children"], "children")
    )
    if is_flat and not (settings.text_column or settings.tree_column):
        links = links_in(first, keys)
        start += islice(source, 2000 if links else 0)
        rows = [row(value) for _, value in start if links and isinstance(value, Mapping)]
        if links and are_nodes(rows, links, keys):
            keyed = ((line, row(value)) for line, value in chain(start, source))
            return trees_of_rows(keyed, links, keys, name, removed, is_text=False)
    return chain(start, source)


def trees_of_rows(
    rows: Iterable[Record],
    links: Links,
    keys: Keys,
    name: str,
    removed: Counter[str],
    is_text: bool,
) -> Iterator[Record]:
    """A tree for each root. ``is_text`` says that the cells have no types."""
    spelled = {column_key(key): key for key in keys.claimed}
    keys.found.update(spelled[column] for column in links if column in spelled)
    if "tree" in keys and links.tree is None:
        raise InputError(f"there is no column {keys['tree'][0]!r}, which --keys names", name, 1)
    keys = keys.over({"text": POST_KEYS})
    groups: dict[str, list[tuple[int, str, str, Node | InputError]]] = {}
    ignored: set[str] = set()
    for line, row in rows:
        if not isinstance(row, dict):
            cause = "every row of a table of nodes must be a node"
            raise row if isinstance(row, InputError) else InputError(cause, name, line)
        parent, child, tree = (_name(row.get(column or "\0")) for column in links)
        if not child:
            raise InputError(f"a node needs its {links.child}", name, line)
        item: dict[Any, Any] = {
            spelled.get(key, key): None if (value := plain(cell)) == "" else value
            for key, cell in row.items()
            if key not in links or spelled.get(key) in keys.names(("tag", "word", "target"))
        }
        try:
            node: Node | InputError = _node(item, keys, ignored, is_text)
        except InputError as error:
            node = error.at(name, line)
        groups.setdefault(tree, []).append((line, child, parent, node))
    count_unread(filter(None, ignored), removed)
    ends = [(tree, child, parent) for tree, own in groups.items() for _, child, parent, _ in own]
    check_parents(ends, links, name, refuse=True)
    for own in groups.values():
        try:
            yield from list(_linked(own, name, keys))
        except InputError as error:
            if links.tree is None:
                raise
            yield own[0][0], error


def check_parents(ends: list[tuple[str, str, str]], links: Links, name: str, refuse: bool) -> None:
    """``ends`` has each row's tree, id and parent. Only in a list of edges has a root no row."""
    ids = {child for _, child, _ in ends}
    parents = [(tree, parent) for tree, _, parent in ends if not _is_nobody(parent, ids)]
    absent = set(parents) - {(tree, child) for tree, child, _ in ends}
    are_edges = links.child not in ("id", "node_id") and (links.child in IDS or not refuse)
    if not absent or are_edges:
        return
    example = next(parent for tree, parent in parents if (tree, parent) in absent)
    if refuse and len(absent) == len(set(parents)) > len({tree for tree, _ in absent}):
        raise InputError(
            f"no {links.parent} is any row's {links.child}: if parents such as {example!r} have a "
            "prefix, remove it. To read each row as a text of its own, pass --text-column",
            name,
            1,
        )
    note = "%s: %d parents, such as %r, are no row's %s; each becomes the root of a tree"
    log.warning(note, name, len(absent), example, links.child)


def _name(cell: Any) -> str:
    """In a column with a gap, pandas writes 1 as 1.0."""
    return (
        "" if (cell := plain(cell)) is None else re.sub(r"^(-?\d+)\.0$", r"\1", str(cell).strip())
    )


def _is_nobody(parent: str, ids: Collection[str]) -> bool:
    return parent not in ids and (parent == "0" or parent.casefold() in NOBODY)


def _node(item: dict[str, Any], keys: Keys, ignored: set[str], is_text: bool) -> Node:
    """A column of labels holds targets. It never gives a tag or a word, as a key of JSON may."""
    label = keys.label_of(item) or ("target" if "target" not in keys else "")
    target = None if label in keys.claimed else item.pop(label, None)
    for key in {"label", *("position", "features", "target") * is_text} - keys.claimed:
        if item.pop(key, None) is not None:
            ignored.add(key)
    node, parts = node_of(item, keys, ignored, is_text)
    if parts:
        raise InputError("a row of a table of nodes cannot hold other nodes")
    if target is not None:
        node.target = as_node_target(target, is_text)
    return node


def _linked(
    rows: list[tuple[int, str, str, Node | InputError]], name: str, keys: Keys
) -> Iterator[Record]:
    lines: dict[str, int] = {}
    for line, child, _, _ in rows:
        if lines.setdefault(child, line) != line:
            cause = (
                f"the id {child!r} is on line {lines[child]} too. If trees share ids, name the "
                """column that tells them apart, as in --keys '{"tree": "tree_id"}'"""
            )
            raise InputError(cause, name, line)
    ids, parents = set(lines), [parent for _, _, parent, _ in rows]
    for line, _, parent, _ in rows:
        if not _is_nobody(parent, ids):
            lines.setdefault(parent, line)
    names, added = list(lines), len(lines) - len(rows)
    numbers = {child: number for number, child in enumerate(names)}
    given = [*(node for *_, node in rows), *[None] * added]
    nodes = [node if isinstance(node, Node) else Node(UNTAGGED) for node in given]
    above = [numbers.get(parent, -1) for parent in parents] + [-1] * added
    link(nodes, above, lambda n, why: InputError(f"{names[n]!r} {why}", name, lines[names[n]]))
    errors: dict[int, InputError] = {}
    for number, error in enumerate(given):
        if isinstance(error, InputError):
            while above[number] >= 0:
                number = above[number]
            errors.setdefault(number, error)
    for number in (number for number, parent in enumerate(above) if parent < 0):
        line = lines[names[number]]
        if _TOTAL.fullmatch(names[number]) and number not in above:
            cause = (
                f"the row {names[number]!r} has no parent and no child: delete it if it is a sum"
            )
            errors[number] = InputError(cause, name, line)
        try:
            yield line, errors.get(number) or keys.frozen(nodes[number])
        except InputError as error:
            yield line, error.at(name, line)

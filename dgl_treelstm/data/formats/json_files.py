"""JSON lines or a JSON document, of trees or of rows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from dgl_treelstm.data.reading.context import Reading
from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.tables import column_key, with_column_keys
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.foreign import is_foreign
from dgl_treelstm.trees.graph import Graph

from .brackets import Brackets
from .format import Format
from .json_values import read_json
from .nested import TYPE_KEYS
from .node_rows import gathered, links_in
from .objects import from_object, is_node_list, is_tree_object
from .plans import plan_in

_START = re.compile(r'\{\s*("|$)|\[\s*(\{|$|\[\s*[{"]|"[^"]*"\s*,\s*\[)')


class Json(Format):
    """JSON lines or a document. Each value is a tree, a node, or a row of a table."""

    name, description, hints = "json", "JSON", (".json",)
    suffixes = (".jsonl",)
    aligned_by = "record"

    def recognises(self, file: DataFile) -> bool:
        first = file.sample.filled[0].lstrip()
        is_code = file.needs.raw_text and first[0] == "[" and file.suffix not in Brackets.hints
        return file.suffix in self.hints or (bool(_START.match(first)) and not is_code)

    def read(self, file: DataFile) -> Iterator[Record]:
        reading = file.reading
        among_trees = reading.trees_only

        def is_tree(value: Any) -> bool:
            return is_whole_tree(value, reading, among_trees)

        values = read_json(file.sample.whole(), file.name, is_tree)
        for line, value in gathered(values, reading, file.name):
            try:
                if is_tree(value) or _lists_one_node(value):
                    among_trees, value = True, from_object(value, reading.keys)
                elif not isinstance(value, InputError | Graph):
                    value = _row(value)
            except InputError as error:
                value = error.at(file.name, line)
            yield line, value


def is_whole_tree(value: Any, reading: Reading, among_trees: bool = False) -> bool:
    """Whether a value is a tree, and no row of a table: a row has columns that we know.

    A node without children could be either, so it is a tree only ``among_trees``.
    """
    if plan_in(value) or is_foreign(value):
        return True
    keys, nodes = reading.keys, value if isinstance(value, list) and value else [value]
    if not isinstance(root := nodes[0], dict):
        return is_tree_object(value, keys)
    is_typed = not root.keys().isdisjoint(TYPE_KEYS)
    if not (is_tree_object(value, keys) or (among_trees and is_typed and len(nodes) == 1)):
        return False
    names = with_column_keys(root).keys()
    if nodes is value and "tree" in keys and links_in(names, keys):
        return False  # These are the nodes of several trees.
    # The keys that a node may have too. With --keys, only a column of trees makes a row of it.
    of_nodes = {"text", *map(column_key, (*keys.names(), *keys.labels))} if keys else set()
    if names & (reading.flagged_columns - of_nodes):
        return False
    of_nodes |= {"target", "ast"}
    if not isinstance(root.get("label"), list | bool):
        of_nodes.add("label")
    has_nodes = root.get("children") or is_node_list(value, keys)
    if has_nodes and "label" not in names and (is_typed or "tag" in root):
        of_nodes |= {"text", "source"}
    return not reading.count_known([name for name in names if name not in of_nodes])


def _row(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError("expected a JSON object")
    return with_column_keys(value)


def _lists_one_node(value: Any) -> bool:
    return isinstance(value, list) and list(map(type, value)) == [dict] and "type" in value[0]

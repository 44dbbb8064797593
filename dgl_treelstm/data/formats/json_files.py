"""JSON lines or a JSON document, of trees or of rows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from dgl_treelstm.data.reading.columns import Needs, all_named, count_known
from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.keys import Keys
from dgl_treelstm.data.reading.options import Options
from dgl_treelstm.data.reading.tables import column_key
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.tree import Tree

from .brackets import Brackets
from .format import Format
from .json_values import read_json
from .nested import TYPE_KEYS
from .node_rows import gathered, links_in
from .objects import from_object, is_node_list, is_tree_object
from .plans import plan_in

_START = re.compile(r'\{\s*("|$)|\[\s*(\{|$|\[\s*[{"]|"[^"]*"\s*,\s*\[)')


class Json(Format):
    name, description, hints = "json", "JSON", (".json",)
    suffixes = (".jsonl",)
    aligned_by = "record"

    def recognises(self, file: DataFile) -> bool:
        first = file.sample.filled[0].lstrip()
        is_code = file.needs.raw_text and first[0] == "[" and file.suffix not in Brackets.hints
        return file.suffix in self.hints or (bool(_START.match(first)) and not is_code)

    def read(self, file: DataFile) -> Iterator[Record]:
        among_trees, key_of, keys = file.trees_only, cache(column_key), file.keys

        def is_tree(value: Any) -> bool:
            return is_whole_tree(value, among_trees, keys, file.needs, file.settings)

        values = read_json(file.sample.whole(), file.name, is_tree)
        for line, value in gathered(values, keys, file.settings, file.name, file.removed):
            if isinstance(value, InputError | Tree):
                yield line, value
                continue
            try:
                if is_tree(value) or _is_lone(value):
                    among_trees, value = True, from_object(value, file.removed, keys)
                else:
                    value = {key_of(key): cell for key, cell in _checked_row(value).items()}
            except InputError as error:
                value = error.at(file.name, line)
            yield line, value


def _checked_row(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError("expected a JSON object")
    if {"nodes"} < value.keys() & {"nodes", "links", "edges"}:
        raise InputError(
            "this is a node-link graph: load it with networkx, and use dt.from_networkx"
        )
    return value


def is_whole_tree(
    value: Any, among_trees: bool, keys: Keys, needs: Needs, settings: Options
) -> bool:
    """A row has columns that we know, though a typed node may have a ``text`` too."""
    if plan_in(value):
        return True
    given, is_list = value, isinstance(value, list) and value
    node = value[0] if is_list else value
    # A node alone could be a row, except among trees or where only trees will do.
    may_be_alone = among_trees and (not is_list or len(value) == 1)
    is_typed = isinstance(node, dict) and not node.keys().isdisjoint(TYPE_KEYS)
    if not is_tree_object(value, keys) and not (may_be_alone and is_typed):
        return False
    if not isinstance(value := node, dict):
        return True
    names = [column_key(str(key)) for key in value]
    own = ["label", "target", "ast"]
    if keys:  # Then only a column of trees makes a row of it.
        own += ["text", *map(column_key, (*keys.names(), *keys.labels))]
        if is_list and links_in(names, keys) and "tree" in keys:
            return False
    if set(names) & set(all_named(settings)) - set(own[3:]):
        return False
    if isinstance(value.get("label"), list | bool):
        own.remove("label")
    has_nodes = value.get("children") or (is_list and is_node_list(given, keys))
    if has_nodes and "label" not in names and {"tag", *TYPE_KEYS} & value.keys():
        own += ["text", "source"]
    return not count_known([name for name in names if name not in own], needs, settings)


def _is_lone(line: Any) -> bool:
    """A line of JSON that lists a single node."""
    return isinstance(line, list) and list(map(type, line)) == [dict] and "type" in line[0]

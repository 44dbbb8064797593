"""JSON lines or a JSON document, of trees or of rows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from ...support.errors import InputError
from ..columns import all_named
from ..data_file import DataFile, Record
from ..tables import column_key
from .brackets import Brackets
from .format import Format
from .json_values import read_json
from .nested import TYPE_KEYS
from .objects import from_object, is_tree_object

_START = re.compile(r'\{\s*("|$)|\[\s*(\{|$|\[\s*[{"]|"[^"]*"\s*,\s*\[)')


class Json(Format):
    name, description, suffixes, hints = "json", "JSON", (".jsonl",), (".json",)
    aligned_by = "record"

    def recognises(self, file: DataFile) -> bool:
        first = file.sample.filled[0].lstrip()
        is_code = file.needs.raw_text and first[0] == "[" and file.suffix not in Brackets.hints
        return file.suffix in self.hints or (bool(_START.match(first)) and not is_code)

    def read(self, file: DataFile) -> Iterator[Record]:
        among_trees, key_of = file.trees_only, cache(column_key)

        def is_tree(value: Any) -> bool:
            return _is_tree(value, among_trees, file)

        for line, value in read_json(file.sample.whole(), file.name, is_tree):
            if isinstance(value, InputError):
                yield line, value
                continue
            try:
                if is_tree(value) or _is_lone(value):
                    among_trees, value = True, from_object(value, file.removed)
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


def _is_tree(value: Any, among_trees: bool, file: DataFile) -> bool:
    """A row has columns that we know, though a typed node may have a ``text`` too."""
    is_list = isinstance(value, list) and value
    node = value[0] if is_list else value
    # A node alone could be a row, except among trees or where only trees will do.
    may_be_alone = among_trees and (not is_list or len(value) == 1)
    is_typed = isinstance(node, dict) and not node.keys().isdisjoint(TYPE_KEYS)
    if not is_tree_object(value) and not (may_be_alone and is_typed):
        return False
    if not isinstance(value := node, dict):
        return True
    keys = [column_key(key) for key in value]
    if set(keys) & set(all_named(file.settings)):
        return False
    own = ["label", "target", "ast"]
    if isinstance(value.get("label"), list | bool):
        own.remove("label")
    if value.get("children") and "label" not in keys and {"tag", *TYPE_KEYS} & value.keys():
        own += ["text", "source"]
    return not file.count_known([key for key in keys if key not in own])


def _is_lone(line: Any) -> bool:
    """A line of JSON that lists a single node."""
    return isinstance(line, list) and list(map(type, line)) == [dict] and "type" in line[0]

"""From a file's records, or a list's values, to examples."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.pipes import look_ahead

from .columns import Columns, choose_columns
from .data_file import Record
from .examples import OF_PYTHON, CellReader, Example, Item, NoLabel
from .headers import is_bracketed

_PENN = re.compile(r"\s*\(\s*\(?\s*(?<=\()[A-Z0-9]")


class NoConsensus(InputError):
    """SNLI's label ``-``. Such rows are always skipped, and counted."""


def examples_of(
    records: Iterable[Record],
    reader: CellReader,
    name: str | None,
    columns: Columns | None = None,
    relative_path: str = "",
) -> Iterator[Item]:
    """``name`` is None for Python's values. Rows of JSON may each have other keys."""
    start, source = look_ahead(records, 50, reader.needs.is_live)
    folder = relative_path.partition("/")[0] if "/" in relative_path else None
    shown, chosen = name or OF_PYTHON, dict[tuple[str, ...], Columns]()
    unused: dict[str, None] = {}
    is_first = True
    for line, value in chain(start, source):
        own, parts = columns, None
        try:
            if type(value) is dict:
                if (own := columns or chosen.get(keys := tuple(value))) is None:
                    own = chosen[keys] = choose_columns(keys, reader.needs, reader.settings)
                    unused |= dict.fromkeys(key for key in keys if key not in own.used)
                if is_first:
                    unused |= {
                        k: None for k in value if k not in own.used and (k or value[k] != "")
                    }
                    reader.takes_leaves = _has_leaves(start, own)
                    reader.tree_columns = _of_trees(start, own)
                    reader.settle(_inputs_in(start, own))
                parts = reader.from_row(value, own)
            elif isinstance(value, InputError):
                yield value
                continue
            elif name is None:
                if is_first:
                    reader.settle(_inputs_in(start, None))
                parts = reader.from_values(value)
            elif isinstance(value, str):
                parts = reader.from_text(value, folder)
            else:
                parts = reader.from_tree(value, folder)
        except InputError as error:
            if is_first and isinstance(value, dict) and (not own or isinstance(error, NoLabel)):
                raise error.at(shown, line) from None
            yield error.at(shown, line)
        if is_first and parts and own and own.no_label:
            log.info("%s: no column of labels; taking each tree's own", shown)
        is_first = False
        if parts is None:
            continue
        inputs, label, raw = parts
        if reader.needs.inputs == "either":
            reader.needs = reader.needs.settled(len(inputs))
            chosen.clear()
        if label == "-" and own is not None and own.targets == ["gold_label"]:
            yield NoConsensus("the label is '-': its annotators did not agree", shown, line)
        else:
            yield Example(inputs, label, shown, line, raw, relative_path)
    if unused:
        names = ", ".join(column or "(without a name)" for column in unused)
        log.info("%s: left out the columns %s", shown, names[:500])


def _inputs_in(records: list[Record], columns: Columns | None) -> list[Sequence[Any]]:
    """For each row, its cells that may be text. Without ``columns``, the rows are Python values."""
    rows = [row for _, row in records]
    if columns is None:
        return [row if isinstance(row, list | tuple) else [row] for row in rows]
    return [[row.get(text) for _, text in columns.sides] for row in rows if isinstance(row, dict)]


def _of_trees(records: list[Record], columns: Columns) -> set[str]:
    """Of the columns that may hold text or trees, those whose first cells are mostly trees."""
    rows = [row for _, row in records if isinstance(row, dict)]
    return {
        name
        for name, text in columns.sides
        if name is not None and name == text
        if (cells := [row[name].strip() for row in rows if isinstance(row.get(name), str)])
        if 2 * sum(map(is_bracketed, cells)) > len(cells)
    }


def _has_leaves(records: list[Record], columns: Columns) -> bool:
    """True unless the trees are a treebank's, which never writes a word without brackets."""
    rows = [row for _, row in records if isinstance(row, dict)]
    cells = [row.get(tree) for row in rows for tree, _ in columns.sides if tree]
    return not any(isinstance(cell, str) and _PENN.match(cell) for cell in cells)

"""Sources and targets in two files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from dgl_treelstm.data.formats.groups import balance
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import display_name
from dgl_treelstm.support.logs import log

from .columns import Needs, keys_for
from .data_file import DataFile, Record
from .examples import CellReader, Example, Item
from .recognition import format_of
from .settings import ReadingSettings


def _records(path: PathLike, reader: CellReader, side: int) -> Iterator[Record]:
    """Tree by tree where a tree takes several lines, and otherwise line by line."""
    raw = reader.needs.raw_text and not side
    file = DataFile(path, reader.settings, Needs(raw_text=raw))
    format = format_of(file)
    if format.is_binary:
        raise InputError("a table holds both sides: give it alone", file.name)
    filled = file.sample.filled
    spans_lines = 4 * sum(map(bool, map(balance, filled))) > len(filled)
    if format.aligned_by == "record" or (format.aligned_by == "tree" and spans_lines):
        yield from format.read(file)
        reader.removed += file.removed
    else:
        yield from ((n, line if raw else line.strip()) for n, line in file.sample.whole())


def aligned_items(
    paths: tuple[PathLike, PathLike], needs: Needs, settings: ReadingSettings, removed: Counter[str]
) -> Iterator[Item]:
    names = [display_name(path) for path in paths]
    reader = CellReader(needs, settings, removed, keys=keys_for(needs, settings))
    blanks = trailing = 0
    for records in zip_longest(*(_records(path, reader, n) for n, path in enumerate(paths))):
        source, target = records
        if not (filled := source if source and source[1] else target) or not filled[1]:
            trailing += 1
            continue
        blanks, trailing = blanks + trailing, 0
        if source is None or target is None:
            short = records.index(None)
            cause = f"{names[short]} ends before this line: the two files are not aligned"
            raise InputError(cause, names[1 - short], filled[0])
        yield _pair(records, names, reader)
    if blanks:
        log.info("%s: passed over %d lines that are blank in both files", names[0], blanks)


def _pair(records: tuple[Record, ...], names: list[str], reader: CellReader) -> Item:
    inputs, raw = [], []
    for side, (line, value) in enumerate(records):
        if isinstance(value, InputError):
            return value
        try:
            inputs.append(reader.text_or_tree(value, side))
        except InputError as error:
            return error.at(names[side], line)
        raw.append(value if isinstance(value, str) else None)
    return Example(tuple(inputs), None, names[0], records[0][0], tuple(raw))

"""A translation's sources and targets in two files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from dgl_treelstm.data.formats.groups import balance
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import display_name
from dgl_treelstm.support.logs import log

from .columns import Needs
from .context import Reading
from .data_file import DataFile, Record
from .examples import Example, Item
from .inputs import InputReader
from .recognition import format_of


def aligned_items(paths: Sequence[PathLike], reading: Reading) -> Iterator[Item]:
    """An example for each record of the first file, paired with that of the second."""
    names, reader = list(map(display_name, paths)), InputReader(reading)
    sources = _records(paths[0], reading, reading.needs.raw_text)
    blanks = trailing = 0
    for pair in zip_longest(sources, _records(paths[1], reading, raw_text=False)):
        filled = [record for record in pair if record and record[1]]
        if not filled:
            trailing += 1
            continue
        blanks, trailing = blanks + trailing, 0
        if None in pair:
            short = pair.index(None)
            cause = f"{names[short]} ends before this line: the two files are not aligned"
            raise InputError(cause, names[1 - short], filled[0][0])
        yield _example(pair, names, reader)
    if blanks:
        log.info("%s: passed over %d lines that are blank in both files", names[0], blanks)


def _records(path: PathLike, reading: Reading, raw_text: bool) -> Iterator[Record]:
    """One file's records: tree by tree where a tree takes several lines, and else line by line."""
    file = DataFile(path, replace(reading, needs=Needs(raw_text=raw_text)))
    format = format_of(file)
    if format.is_binary:
        raise InputError("a table holds both sides: give it alone", file.name)
    filled = file.sample.filled
    spans_lines = 4 * sum(map(bool, map(balance, filled))) > len(filled)
    if format.aligned_by == "record" or (format.aligned_by == "tree" and spans_lines):
        return format.read(file)
    return ((number, line if raw_text else line.strip()) for number, line in file.sample.whole())


def _example(pair: tuple[Record, ...], names: list[str], reader: InputReader) -> Item:
    inputs = []
    for side, (line, value) in enumerate(pair):
        if isinstance(value, InputError):
            return value
        try:
            inputs.append(reader.in_text_column(value, side))
        except InputError as error:
            return error.at(names[side], line)
    raw = tuple(value if isinstance(value, str) else None for _, value in pair)
    return Example(tuple(inputs), None, names[0], pair[0][0], raw)

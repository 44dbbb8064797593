"""The preset for SWC, the shapes of neurons: a table of nodes without a header."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.support.errors import InputError

from .format import Format
from .linking import Links
from .node_rows import trees_of_rows

_COLUMNS = ("id", "type", "x", "y", "z", "radius", "parent")
_ROLES = {"tag": "type", "features": ("x", "y", "z", "radius")}
_ROW = re.compile(r"\s*\d+\s+\d+(\s+-?[\d.]+(e[-+]?\d+)?){4}\s+-?\d+\s*")


class Swc(Format):
    """A line has a node's id, type, x, y, z, radius and parent."""

    name, description, suffixes = "swc", "SWC", (".swc",)
    aligned_by = "record"

    def recognises(self, file: DataFile) -> bool:
        lines = file.body.split("\n", 50)[:50]
        is_rooted = lines[0].split()[-1:] == ["-1"] and not file.needs.translates
        return is_rooted and all(map(_ROW.fullmatch, lines))

    def read(self, file: DataFile) -> Iterator[Record]:
        def rows() -> Iterator[Record]:
            for number, line in file.sample.whole():
                if cells := line.partition("#")[0].split():
                    if len(cells) < len(_COLUMNS):
                        cause = f"a line of SWC has {', '.join(_COLUMNS)}, not {line[:60]!r}"
                        raise InputError(cause, file.name, number)
                    more = (f"column_{n + 1}" for n in range(len(_COLUMNS), len(cells)))
                    yield number, dict(zip((*_COLUMNS, *more), cells, strict=True))

        links = Links("parent", "id")
        return trees_of_rows(rows(), links, file.reading, file.name, is_text=True, preset=_ROLES)

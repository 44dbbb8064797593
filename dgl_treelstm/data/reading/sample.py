"""A file's first lines, which decide how all of it is read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.support.pipes import Arrivals

_LINES, _CHARACTERS = 2000, 2_000_000
TABULAR = (".csv", ".tsv")
#: What stands between the trees of a treebank: remarks, and the Chinese Treebank's markup.
COMMENT = re.compile(r"(;|#|%%|\*x\*)(?!\S*\))|</?[A-Za-z][^()]*>\s*$")


def suffix_of(name: str) -> str:
    """A file's suffix in lower case, without a final ``.gz``."""
    return Path(name.lower().removesuffix(".gz")).suffix


class Sample:
    """The first lines of a file, or those that a pipe gives before it pauses, and the rest."""

    def __init__(self, lines: Iterator[Line], name: str, is_sheet: bool = False) -> None:
        self.name, self.suffix, self.rest = name, suffix_of(name), lines
        self.lines: list[Line] = []
        #: The input is a pipe whose writer may be waiting for an answer to these lines.
        self.is_waiting = False
        size = 0
        for line in lines:
            self.lines.append(line)
            size += len(line[1].strip())
            if size > _CHARACTERS or (size and len(self.lines) >= _LINES):
                break
            if size and isinstance(lines, Arrivals) and lines.pauses():
                self.is_waiting = True
                break
        #: The lines that are not blank.
        self.filled = [line for _, line in self.lines if line.strip()]
        if not self.filled:
            raise InputError("the file is empty", name, 1)
        self.first_number = next(number for number, line in self.lines if line.strip())
        #: It is a table, whatever it holds.
        self.is_tabular = is_sheet or self.suffix in TABULAR

    def whole(self) -> Iterator[Line]:
        """All the file's lines, once."""
        return chain(self.lines, self.rest)

"""An open file, as a format is shown it."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import display_name, read_lines
from dgl_treelstm.support.pipes import Arrivals

from .columns import Columns
from .context import Reading
from .headers import is_bracketed, known_header
from .sample import COMMENT, Sample, suffix_of
from .tables import Header, grid

#: A line number, with a tree, a row (a dict), a text, or the InputError of a bad one.
Record = tuple[int, Any]


class DataFile:
    """A file, with its first lines and what they show. It is opened when they are asked for.

    Args:
        path: The file, or ``-`` for standard input.
        reading: The reading that it is part of.
        relative_path: Its path below the folder that was given, if one was.
    """

    def __init__(self, path: PathLike, reading: Reading, relative_path: str = "") -> None:
        self.path, self.name, self.relative_path = path, display_name(path), relative_path
        self.suffix = suffix_of(self.name)
        self.reading, self.needs, self.settings = reading, reading.needs, reading.settings
        #: If it holds text, all of it is one example.
        self.is_whole = bool(relative_path) and not reading.trees_only and 1 in self.needs.counts
        #: A typed table's columns that are in use. Its format sets them when it starts to read.
        self.columns: Columns | None = None

    @cached_property
    def sample(self) -> Sample:
        """The first lines, and the way to the rest."""
        lines = read_lines(self.path, self.settings.encoding)
        return Sample(Arrivals(lines) if self.needs.is_live else lines, self.name)

    @cached_property
    def header(self) -> Header | None:
        """An early line with names of columns that we know."""
        return known_header(self.sample, self.reading)

    @cached_property
    def body(self) -> str:
        """The sample, without blank lines and comments."""
        return "\n".join(line for line in self.sample.filled if not COMMENT.match(line))

    @cached_property
    def first(self) -> str:
        """The body's first line, stripped."""
        return self.body.partition("\n")[0].strip()

    @cached_property
    def is_tabbed(self) -> bool:
        """Whether tabs part the lines into columns, and do not just indent them."""
        filled = self.sample.filled
        if self.needs.translates:
            return all("\t" in line for line in filled)
        _, rows = grid(self.sample, "\t")
        if not rows or not all(row[0] for row in rows[:5]):
            return False
        return len(filled) > 1 or any(map(is_bracketed, rows[0]))

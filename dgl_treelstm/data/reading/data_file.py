"""An open file and what is wanted of it: all that a format is shown."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import display_name, read_lines
from dgl_treelstm.support.pipes import Arrivals

from .columns import Columns, Needs, choose_columns, count_known, keys_for
from .headers import grid, is_bracketed, known_header
from .keys import Keys
from .options import Options
from .sample import COMMENT, Sample, suffix_of
from .tables import Header

#: A line number, with a tree, a row (a dict), a text, or the InputError of a bad one.
Record = tuple[int, Any]


class DataFile:
    """``needs`` is None where only trees will do. ``relative_path`` is below a given folder."""

    def __init__(
        self,
        path: PathLike,
        settings: Options,
        needs: Needs | None,
        relative_path: str = "",
        keys: Keys | None = None,
    ) -> None:
        self.path, self.name, self.relative_path = path, display_name(path), relative_path
        self.suffix, self.settings = suffix_of(self.name), settings
        self.needs, self.trees_only = needs or Needs("either"), needs is None
        self.keys = keys_for(self.needs, settings) if keys is None else keys
        #: If it holds text, all of it is one example.
        self.is_whole = bool(relative_path) and not self.trees_only and 1 in self.needs.counts
        #: A table's columns that are in use, once its records are asked for.
        self.columns: Columns | None = None
        #: What the reader left out, by kind.
        self.removed: Counter[str] = Counter()

    @cached_property
    def sample(self) -> Sample:
        lines = read_lines(self.path, self.settings.encoding or None)
        return Sample(Arrivals(lines) if self.needs.is_live else lines, self.name)

    @cached_property
    def header(self) -> Header | None:
        """An early line with names of columns that we know."""
        return known_header(self.sample, self.needs, self.settings)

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
        """Tabs part the lines into columns."""
        filled = self.sample.filled
        if self.needs.translates:
            return all("\t" in line for line in filled)
        if (found := grid(self.sample, "\t")) is None or not all(row[0] for row in found[1][:5]):
            return False
        return len(filled) > 1 or any(map(is_bracketed, found[1][0]))

    def count_known(self, columns: list[str]) -> int:
        """How many of these names are of columns that we know."""
        return count_known(columns, self.needs, self.settings)

    def choose(self, names: list[str], line: int, are_text: bool) -> Columns:
        """Settle which of a table's columns are read. ``line`` is its header's."""
        try:
            chosen = choose_columns(names, self.needs, self.settings)
        except InputError as error:
            raise error.at(self.name, line or 1) from None
        self.columns = replace(chosen, are_text=are_text)
        return self.columns

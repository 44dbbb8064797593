"""Formats that write a tree as a string, so that it can also stand in a cell of a table."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.keys import Keys
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.trees.nodes import Node, freeze
from dgl_treelstm.trees.tree import Tree

from .format import Format
from .groups import balance

#: The line and the column where a tree starts, and its root.
Root = tuple[int, int, Node]


class Notation(Format):
    """A new one writes `matches` and `roots`. Its files then have a tree on each line."""

    #: With ``--format``, even a column of text holds trees.
    is_never_prose = True
    aligned_by = "record"

    @abstractmethod
    def matches(self, text: str) -> bool:
        """Whether a cell, or a file's first lines, start in this notation and no earlier one."""

    @abstractmethod
    def roots(self, lines: list[Line], removed: Counter[str]) -> Iterator[Root]:
        """The trees in a cell or a group of lines. ``removed`` counts what is left out."""

    def using(self, keys: Keys) -> Notation:
        """The notation that reads attributes in these roles, if its nodes have any."""
        return self

    def is_evident(self, text: str) -> bool:
        """Whether a text that `matches` is a tree even where a word may stand alone."""
        return True

    def groups(self, lines: Iterable[Line], removed: Counter[str]) -> Iterator[list[Line]]:
        """The lines of each tree."""
        return ([line] for line in lines if line[1].strip())

    def finish(self, root: Node, simplify: bool, removed: Counter[str]) -> Node:
        """A last step for each tree. ``simplify`` is false under ``--keep-annotations``."""
        return root

    def recognises(self, file: DataFile) -> bool:
        return self.may_hold(file) and self.matches(file.body)

    def may_hold(self, file: DataFile) -> bool:
        """The file is no table, and no text for a parser of the user's choice."""
        cell, tab, _ = file.first.partition("\t")
        return not (
            file.sample.is_tabular
            or (file.needs.raw_text and file.suffix not in self.hints)
            or (tab and file.is_tabbed and not balance(cell))
        )

    def read(self, file: DataFile) -> Iterator[Record]:
        simplify, own = not file.settings.keep_annotations, self.using(file.keys)
        for group in self._groups_of(file):
            try:
                yield from own._trees(group, file.name, simplify, file.removed)
            except InputError as error:
                yield group[0][0], error

    def _groups_of(self, file: DataFile) -> Iterator[list[Line]]:
        """A pipe that waits after a whole tree on each line is taken to go on so."""
        sample, lines = file.sample, file.sample.whole()
        if sample.is_waiting and len([*self.groups(sample.lines, Counter())]) == len(sample.filled):
            with suppress(InputError):
                self.using(file.keys).parse(sample.filled[0])
                filled = (line for line in lines if line[1].strip())
                return (group for line in filled for group in self.groups([line], file.removed))
        return self.groups(lines, file.removed)

    def parse(self, text: str, simplify: bool = True, removed: Counter[str] | None = None) -> Tree:
        """The one tree in a string."""
        lines, removed = (
            list(enumerate(text.split("\n"), 1)),
            Counter() if removed is None else removed,
        )
        trees = self._trees(lines, "<string>", simplify, removed)
        if len(trees) != 1:
            raise InputError(f"expected one tree, found {len(trees)}")
        return trees[0][1]

    def _trees(
        self, lines: list[Line], name: str, simplify: bool, removed: Counter[str]
    ) -> list[tuple[int, Tree]]:
        trees, place = [], (lines[0][0], 1)
        try:
            for line, column, root in self.roots(lines, removed):
                place = (line, column)
                trees.append((line, freeze(self.finish(root, simplify, removed))))
        except InputError as error:
            at = place if error.line is None else (error.line, error.column)
            raise InputError(error.cause, name, *at) from None
        return trees

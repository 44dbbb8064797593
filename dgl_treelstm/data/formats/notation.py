"""Formats that write a tree as a string, so that it can also stand in a cell of a table."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from dgl_treelstm.data.reading.context import Reading
from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.trees.nodes import Node, freeze
from dgl_treelstm.trees.tree import Tree

from .format import Format
from .groups import balance

#: The line and the column where a tree starts, and its root.
Root = tuple[int, int, Node]


class Notation(Format):
    """A format that writes a tree as a string.

    A new one defines `matches` and `roots`. Its files then have a tree on each line.
    """

    #: With ``--format``, even a column of text holds trees.
    is_never_prose = True
    aligned_by = "record"

    @abstractmethod
    def matches(self, text: str) -> bool:
        """Whether a cell, or a file's first lines, start in this notation and no earlier one."""

    @abstractmethod
    def roots(self, lines: list[Line], reading: Reading) -> Iterator[Root]:
        """The trees in a cell or a group of lines. ``reading.removed`` counts what is left out."""

    def is_evident(self, text: str) -> bool:
        """Whether a text that `matches` is a tree even where a word may stand alone."""
        return True

    def groups(self, lines: Iterable[Line], removed: Counter[str]) -> Iterator[list[Line]]:
        """The lines of each tree."""
        return ([line] for line in lines if line[1].strip())

    def finish(self, root: Node, reading: Reading) -> Node:
        """The root after a last step, whose errors are placed where the tree starts."""
        return root

    def recognises(self, file: DataFile) -> bool:
        return self.may_hold(file) and self.matches(file.body)

    def may_hold(self, file: DataFile) -> bool:
        """Whether the file is no table, and no text for a parser of the user's choice."""
        cell, tab, _ = file.first.partition("\t")
        return not (
            file.sample.is_tabular
            or (file.needs.raw_text and file.suffix not in self.hints)
            or (tab and file.is_tabbed and not balance(cell))
        )

    def read(self, file: DataFile) -> Iterator[Record]:
        for group in self._groups_of(file):
            try:
                yield from self._trees(group, file.name, file.reading)
            except InputError as error:
                yield group[0][0], error

    def parse(self, text: str, reading: Reading) -> Tree:
        """The one tree in a string."""
        trees = self._trees(list(enumerate(text.split("\n"), 1)), "<string>", reading)
        if len(trees) != 1:
            raise InputError(f"expected one tree, found {len(trees)}")
        return trees[0][1]

    def _groups_of(self, file: DataFile) -> Iterator[list[Line]]:
        """A file's `groups`. A pipe that waits after a whole tree on each line will go on so."""
        sample, lines, removed = file.sample, file.sample.whole(), file.reading.removed
        if sample.is_waiting and len([*self.groups(sample.lines, Counter())]) == len(sample.filled):
            with suppress(InputError):
                self.parse(sample.filled[0], replace(file.reading, removed=Counter()))
                filled = (line for line in lines if line[1].strip())
                return (group for line in filled for group in self.groups([line], removed))
        return self.groups(lines, removed)

    def _trees(self, lines: list[Line], name: str, reading: Reading) -> list[tuple[int, Tree]]:
        """The trees of a group, each with its line. An error gets the file's name and its place."""
        trees, line, column = [], lines[0][0], 1
        try:
            for line, column, root in self.roots(lines, reading):  # noqa: B007
                trees.append((line, freeze(self.finish(root, reading))))
        except InputError as error:
            place = (line, column) if error.line is None else (error.line, error.column)
            raise InputError(error.cause, name, *place) from None
        return trees

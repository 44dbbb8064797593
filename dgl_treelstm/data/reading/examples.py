"""What reading gives."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import unread_digest

from .labels import Label

#: Stands for the file of examples that were given in Python.
OF_PYTHON = "<examples>"


@dataclass(frozen=True, slots=True)
class Example:
    """The inputs and the label of one row, file or tree, and where they came from.

    An input may be text until it is prepared, and is a tree afterwards.
    """

    inputs: tuple[Any, ...]
    label: Label = None
    file: str = ""
    line: int = 0
    #: For each input, its cell or line as the file has it, even where that was read as a tree.
    #: None for an input that was no string; empty for a file of trees.
    raw: tuple[str | None, ...] = ()
    #: The file's path below the folder that was given, with ``/``; empty if no folder was.
    relative_path: str = ""
    #: Its row's cell in a table's column ``id``, if there is one.
    row_id: str | float | None = None

    @property
    def is_whole_file(self) -> bool:
        """Whether its text is a whole file and no cell, so that its lines are the file's."""
        return self.line == 1 and self.file != OF_PYTHON and ".json" not in Path(self.file).name

    @property
    def digest(self) -> int:
        """A hash of the inputs as the user gave them, which holds within one process.

        It is for an example as it was read. It covers the values that reading left out of a tree,
        but no label, target or id.
        """
        return hash(tuple(map(_content, self.inputs)))


def _content(given: Graph | Sequence[str]) -> Hashable:
    if not isinstance(given, Graph):
        return tuple(given)
    bare = given.replace(targets=None, target_values=None, target_names=None)
    return bare, unread_digest(given)


#: An example, or the error of a row that was skipped. That keeps output aligned with input.
Item = Example | InputError

"""Finding the format of a file, and the notation of a string."""

from __future__ import annotations

from dgl_treelstm.data.formats.brackets import Brackets
from dgl_treelstm.data.formats.format import Format
from dgl_treelstm.data.formats.notation import Notation
from dgl_treelstm.data.formats.plan_notations import refuse_plans
from dgl_treelstm.data.formats.refused import refuse_brackets, refuse_file
from dgl_treelstm.data.formats.registry import FORMATS, NOTATIONS
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.tree import Tree

from .columns import Needs
from .context import Reading
from .data_file import DataFile
from .settings import ReadingSettings
from .tables import grid

#: For a string that belongs to no file, by whether its annotations are removed.
_SETTINGS = {True: ReadingSettings(), False: ReadingSettings(keep_annotations=True)}


def format_of(file: DataFile) -> Format:
    """A file's format: by ``--format``, or else by its name, or else by its first lines."""
    named = FORMATS.get(file.settings.format)
    claimed = next((entry for entry in FORMATS.values() if entry.claims(file)), None)
    for entry in (named, claimed):
        if entry and entry.is_binary:
            return entry
    refuse_plans(file)
    if named and not (isinstance(named, Notation) and _has_columns(file)):
        return named
    if claimed:
        return claimed
    sample = file.sample
    if not sample.is_tabular and (not file.needs.raw_text or file.suffix in Brackets.hints):
        try:
            refuse_file("\n".join(sample.filled[:50])[:20_000])
            refuse_brackets(file.body)
        except InputError as error:
            raise error.at(file.name, sample.first_number) from None
    return next(entry for entry in FORMATS.values() if entry.recognises(file))


def _has_columns(file: DataFile) -> bool:
    """Whether it is a table or rows of JSON. ``--format`` then names its cells' notation."""
    first = file.first
    if first.startswith(("(", "[")):
        return False
    is_table = (
        file.header or file.sample.is_tabular or ("\t" in first and grid(file.sample, "\t")[1])
    )
    return first.startswith('{"') or bool(is_table)


def notation_of(text: str) -> Notation | None:
    """The first notation that a string matches. It raises for those that have no reader."""
    refuse_brackets(text)
    return next((entry for entry in NOTATIONS.values() if entry.matches(text)), None)


def parse_string(text: str, notation: Notation | None, reading: Reading) -> Tree:
    """The one tree in a string, in the given notation or else in the one that it matches."""
    if (notation := notation or notation_of(text)) is None:
        raise InputError(f"a tree starts with '(', but this is {text[:40]!r}")
    return notation.parse(text, reading)


def parse_tree(text: str, *, format: str | None = None, simplify: bool = True) -> Tree:
    """What `Tree.from_brackets` does: `parse_string`, for a string that belongs to no file."""
    if format and format not in NOTATIONS:
        raise InputError(f"the format of brackets is one of {', '.join(NOTATIONS)}, not {format!r}")
    reading = Reading(_SETTINGS[bool(simplify)], Needs())
    return parse_string(text, NOTATIONS.get(format or ""), reading)

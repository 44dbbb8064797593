"""Asking the table of formats which of its entries a file or a string is in."""

from __future__ import annotations

from collections import Counter

from dgl_treelstm.data.formats.brackets import Brackets
from dgl_treelstm.data.formats.format import Format
from dgl_treelstm.data.formats.notation import Notation
from dgl_treelstm.data.formats.plan_notations import refuse_plans
from dgl_treelstm.data.formats.table import FORMATS, NOTATIONS
from dgl_treelstm.data.formats.unread import refuse_brackets, refuse_file
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.tree import Tree

from .data_file import DataFile
from .headers import grid
from .keys import Keys


def format_of(file: DataFile) -> Format:
    """By ``--format``, or else by the file's name, or else by its first lines."""
    named = FORMATS.get(file.settings.format)
    claimed = next((entry for entry in FORMATS.values() if entry.claims(file)), None)
    if claimed and claimed.is_binary and not (named and named.is_binary):
        return claimed
    if not (named and named.is_binary):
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
    """For a table or rows of JSON, ``--format`` names the notation in the trees' column."""
    first = file.first
    if first.startswith(("(", "[")):
        return False
    is_table = file.header or file.sample.is_tabular or ("\t" in first and grid(file.sample, "\t"))
    return first.startswith('{"') or bool(is_table)


def notation_of(text: str) -> Notation | None:
    refuse_brackets(text)
    return next((entry for entry in NOTATIONS.values() if entry.matches(text)), None)


def parse_tree(
    text: str,
    *,
    format: str | None = None,
    simplify: bool = True,
    removed: Counter[str] | None = None,
    keys: Keys | None = None,
) -> Tree:
    """The one tree in a string. ``removed`` counts what is left out."""
    if format and format not in NOTATIONS:
        raise InputError(f"the format of brackets is one of {', '.join(NOTATIONS)}, not {format!r}")
    if (notation := NOTATIONS[format] if format else notation_of(text)) is None:
        raise InputError(f"a tree starts with '(', but this is {text[:40]!r}")
    return (notation if keys is None else notation.using(keys)).parse(text, simplify, removed)

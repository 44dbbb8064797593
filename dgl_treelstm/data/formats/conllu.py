"""Dependency trees with a word a line: CoNLL-U, CoNLL-U Plus, CoNLL-X and CoNLL-2009."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.dependencies import dependency_tree
from dgl_treelstm.trees.tree import UNTAGGED, Tree
from dgl_treelstm.trees.validation import MAX_NODES

from .format import Format

_HEAD = re.compile(r"-?[0-9]+|_")
_NOT_A_WORD = re.compile(r"[0-9]+([-.])[0-9]+")
_DECLARATION = re.compile(r"#\s*global\.columns\s*=(.*)")


class _Layout(NamedTuple):
    """Where each value stands. Of several columns, the first that is filled counts."""

    number: int
    word: int
    tags: Sequence[int]
    heads: Sequence[int]
    relations: Sequence[int]
    least: int
    usual: int


_STANDARD = _Layout(0, 1, (4, 3), (6,), (7,), 8, 10)
_OF_2009 = _Layout(0, 1, (4, 5), (8, 9), (10, 11), 12, 14)


class Conll(Format):
    name, description = "conllu", "CoNLL (its words, tags, heads and relations)"
    suffixes = (".conllu", ".conllup", ".conll")
    aligned_by = "record"

    def recognises(self, file: DataFile) -> bool:
        sample = file.sample.filled
        if any(_DECLARATION.match(line) for line in sample[:20]):
            return True
        first = next((line for line in sample if line.strip() and not line.startswith("#")), "")
        fields = _fields(first)
        return (
            len(fields) >= 8
            and bool(re.fullmatch(r"1(-[0-9]+)?|0\.1", fields[0]))
            and (len(fields) <= 10 or "_" in fields)
            and (_is_of_2009(fields) or bool(_HEAD.fullmatch(fields[6])))
        )

    def read(self, file: DataFile) -> Iterator[Record]:
        """A sentence is placed at its first word. Tags are XPOS, else UPOS."""
        declared, name = None, file.name
        for blank, block in groupby(file.sample.whole(), key=lambda line: not line[1].strip()):
            rows: list[tuple[int, list[str]]] = []
            for number, line in () if blank else block:
                if match := line[0] == "#" and _DECLARATION.match(line):
                    try:
                        declared = _declared(match[1].upper().split())
                    except InputError as error:
                        raise error.at(name, number) from None
                elif line[0] == "#" and not (declared and declared.number and "\t" in line):
                    continue
                elif len(rows) <= 2 * MAX_NODES:
                    rows.append((number, _fields(line)))
            if rows:
                layout = declared or (_OF_2009 if _is_of_2009(rows[0][1]) else _STANDARD)
                try:
                    words = _words(rows, layout, name, file.removed)
                    yield words[0][0], _sentence(words, layout, name)
                except InputError as error:
                    yield rows[0][0], error


def _is_of_2009(fields: list[str]) -> bool:
    return len(fields) >= 12 and not fields[6].isdigit() and any(map(str.isdigit, fields[8:10]))


def _fields(line: str) -> list[str]:
    if "\t" not in line:
        return line.split()
    fields = line.strip().split("\t")
    return [field.strip(" ") for field in fields] if " " in line else fields


def _declared(names: list[str]) -> _Layout:
    if missing := [name for name in ("ID", "FORM", "HEAD") if name not in names]:
        raise InputError(f"global.columns has no {missing[0]}, which a tree needs")

    def places(*wanted: str) -> list[int]:
        return [names.index(name) for name in wanted if name in names]

    number, word = places("ID", "FORM")
    tags, heads, relations = places("XPOS", "UPOS"), places("HEAD"), places("DEPREL")
    least = max(number, word, *tags, *heads, *relations) + 1
    return _Layout(number, word, tags, heads, relations, least, len(names))


def _words(
    rows: list[tuple[int, list[str]]], layout: _Layout, name: str, removed: Counter[str]
) -> list[tuple[int, list[str]]]:
    words: list[tuple[int, list[str]]] = []
    for row in rows:
        number, fields = row
        if len(fields) < layout.least:
            cause = f"expected {layout.usual} tab-separated columns, found {len(fields)}"
        elif (own := fields[layout.number]) == str(len(words) + 1):
            words.append(row)
            if len(words) <= MAX_NODES:
                continue
            cause = f"the sentence passes the limit of {MAX_NODES:,} words"
        elif match := _NOT_A_WORD.fullmatch(own):
            removed["multiword ranges" if match[1] == "-" else "empty nodes"] += 1
            continue
        else:
            cause = (
                f"expected word number {len(words) + 1}, found {own[:20]!r}; "
                "a blank line ends a sentence"
            )
        raise InputError(cause, name, number)
    if not words:
        raise InputError("the sentence has no words", name, rows[0][0])
    return words


def _column(rows: list[tuple[int, list[str]]], places: Sequence[int], default: str) -> list[str]:
    if not places:
        return [default] * len(rows)
    values = [fields[places[0]] for _, fields in rows]
    if "_" not in values and "" not in values:
        return values
    others = zip(values, _column(rows, places[1:], default), strict=True)
    return [other if value in ("", "_") else value for value, other in others]


def _sentence(rows: list[tuple[int, list[str]]], layout: _Layout, name: str) -> Tree:
    words = [fields[layout.word] for _, fields in rows]
    heads: list[int] = []
    for (number, _), word, head in zip(rows, words, _column(rows, layout.heads, "_"), strict=True):
        if not word:
            cause = "the word is empty"
        elif not head.isdecimal() or len(head) > 9 or int(head) > len(rows):
            cause = f"head {head[:20]} is out of range: the sentence has {len(rows)} words"
        elif not head.strip("0") and -1 in heads:
            cause = f"two roots: words {heads.index(-1) + 1} and {len(heads) + 1} both have head 0"
        else:
            heads.append(int(head) - 1)
            continue
        raise InputError(cause, name, number)
    tags, relations = _column(rows, layout.tags, UNTAGGED), _column(rows, layout.relations, "_")
    try:
        return dependency_tree(words, tags, heads, relations)
    except InputError as error:
        raise InputError(error.cause, name, rows[error.line or 0][0]) from None

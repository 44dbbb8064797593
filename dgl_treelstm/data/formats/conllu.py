"""Dependency trees with a word a line: CoNLL-U, CoNLL-U Plus, CoNLL-X and CoNLL-2009.

A word's tag is its XPOS, or else its UPOS. Multiword ranges and empty nodes are left out.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.dependencies import dependency_tree
from dgl_treelstm.trees.tree import UNTAGGED, Tree
from dgl_treelstm.trees.validation import MAX_NODES

from .format import Format

_HEAD = re.compile(r"-?[0-9]+|_")
_NOT_A_WORD = re.compile(r"[0-9]+([-.])[0-9]+")
_DECLARATION = re.compile(r"#\s*global\.columns\s*=(.*)")
#: The names of the columns, as ``global.columns`` gives them. CoNLL-2009's P is for predicted.
_STANDARD = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC"
_OF_2009 = "ID FORM LEMMA PLEMMA XPOS UPOS FEAT PFEAT HEAD PHEAD DEPREL PDEPREL FILLPRED PRED"
_READ = {"ID", "FORM", "XPOS", "UPOS", "HEAD", "PHEAD", "DEPREL", "PDEPREL"}

#: A line's number and its fields.
_Row = tuple[int, list[str]]


class Conll(Format):
    """A sentence is a block of lines, and is placed at its first word."""

    name, description = "conllu", "CoNLL (its words, tags, heads and relations)"
    suffixes = (".conllu", ".conllup", ".conll")
    aligned_by = "record"

    def recognises(self, file: DataFile) -> bool:
        sample = file.sample.filled
        if any(map(_DECLARATION.match, sample[:20])):
            return True
        fields = _fields(next((line for line in sample if not line.startswith("#")), ""))
        return (
            len(fields) >= 8
            and bool(re.fullmatch(r"1(-[0-9]+)?|0\.1", fields[0]))
            and (len(fields) <= 10 or "_" in fields)
            and (_is_of_2009(fields) or bool(_HEAD.fullmatch(fields[6])))
        )

    def read(self, file: DataFile) -> Iterator[Record]:
        declared: list[str] = []
        for blank, block in groupby(file.sample.whole(), key=lambda line: not line[1].strip()):
            rows: list[_Row] = []
            for number, line in () if blank else block:
                if line[0] == "#" and (match := _DECLARATION.match(line)):
                    declared = match[1].upper().split()
                    if missing := [name for name in ("ID", "FORM", "HEAD") if name not in declared]:
                        cause = f"global.columns has no {missing[0]}, which a tree needs"
                        raise InputError(cause, file.name, number)
                    continue
                # A line may start with the word #, where the first column is not the id.
                is_word = line[0] != "#" or ("ID" in declared[1:] and "\t" in line)
                if is_word and len(rows) <= 2 * MAX_NODES:
                    rows.append((number, _fields(line)))
            if rows:
                names = declared or (_OF_2009 if _is_of_2009(rows[0][1]) else _STANDARD).split()
                try:
                    words = _words(rows, names, file.name, file.reading.removed)
                    yield words[0][0], _sentence(words, names, file.name)
                except InputError as error:
                    yield rows[0][0], error


def _is_of_2009(fields: list[str]) -> bool:
    return len(fields) >= 12 and not fields[6].isdigit() and any(map(str.isdigit, fields[8:10]))


def _fields(line: str) -> list[str]:
    if "\t" not in line:
        return line.split()
    fields = line.strip().split("\t")
    return [field.strip(" ") for field in fields] if " " in line else fields


def _words(rows: list[_Row], names: list[str], file: str, removed: Counter[str]) -> list[_Row]:
    """A sentence's rows without its multiword ranges and empty nodes."""
    least, id_at = max(map(names.index, _READ.intersection(names))) + 1, names.index("ID")
    words: list[_Row] = []
    for row in rows:
        number, fields = row
        if len(fields) < least:
            cause = f"expected {len(names)} tab-separated columns, found {len(fields)}"
            raise InputError(cause, file, number)
        if fields[id_at] == str(len(words) + 1):
            words.append(row)
        elif match := _NOT_A_WORD.fullmatch(fields[id_at]):
            removed["multiword ranges" if match[1] == "-" else "empty nodes"] += 1
        else:
            cause = f"expected word number {len(words) + 1}, found {fields[id_at][:20]!r}"
            raise InputError(f"{cause}; a blank line ends a sentence", file, number)
    if not words:
        raise InputError("the sentence has no words", file, rows[0][0])
    if len(words) > MAX_NODES:
        raise InputError(f"the sentence passes the limit of {MAX_NODES:,} words", file, rows[0][0])
    return words


def _column(rows: list[_Row], names: list[str], wanted: list[str], default: str) -> list[str]:
    """For each word, its first value in the ``wanted`` columns."""
    if not wanted:
        return [default] * len(rows)
    if wanted[0] not in names:
        return _column(rows, names, wanted[1:], default)
    at = names.index(wanted[0])
    values = [fields[at] for _, fields in rows]
    if "_" not in values and "" not in values:
        return values
    others = zip(values, _column(rows, names, wanted[1:], default), strict=True)
    return [other if value in ("", "_") else value for value, other in others]


def _sentence(rows: list[_Row], names: list[str], file: str) -> Tree:
    """The dependency tree of a sentence's words. Its tags are XPOS, or else UPOS."""
    word_at = names.index("FORM")
    words = [fields[word_at] for _, fields in rows]
    given = _column(rows, names, ["HEAD", "PHEAD"], "_")
    heads: list[int] = []
    for (line, _), word, head in zip(rows, words, given, strict=True):
        if not word:
            raise InputError("the word is empty", file, line)
        if not head.isdecimal() or len(head) > 9 or int(head) > len(rows):
            cause = f"head {head[:20]} is out of range: the sentence has {len(rows)} words"
            raise InputError(cause, file, line)
        if not head.strip("0") and -1 in heads:
            cause = f"two roots: words {heads.index(-1) + 1} and {len(heads) + 1} both have head 0"
            raise InputError(cause, file, line)
        heads.append(int(head) - 1)
    tags = _column(rows, names, ["XPOS", "UPOS"], UNTAGGED)
    relations = _column(rows, names, ["DEPREL", "PDEPREL"], "_")
    try:
        return dependency_tree(words, tags, heads, relations)
    except InputError as error:
        raise InputError(error.cause, file, rows[error.line or 0][0]) from None

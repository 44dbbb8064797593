"""Reading a folder's programs. Only those whose text is new to the cache are parsed."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgpack

from dgl_treelstm.data.formats.notebooks import BROKEN_CELLS, Notebook
from dgl_treelstm.data.parsing.named_parsers import find_parser
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.context import Reading
from dgl_treelstm.data.reading.data_file import DataFile
from dgl_treelstm.data.reading.programs import parsers_by_endings
from dgl_treelstm.data.reading.repositories import PassedOver, own_files
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.support.database import remembered, storing
from dgl_treelstm.support.errors import InputError, SetupError
from dgl_treelstm.support.files import cache_folder, digest
from dgl_treelstm.support.hashes import DATA_CODE, code_digest
from dgl_treelstm.support.lines import read_lines
from dgl_treelstm.support.logs import progress, silence
from dgl_treelstm.support.start_up import without_garbage_collection

from .parts import Part, parts_of

#: In characters. A notebook's file may be far larger than its code, since it also has pictures.
LONGEST, _LARGEST_FILE = 1_000_000, 100_000_000
#: Minified code has longer lines, on average.
_WIDEST = 1000
_GENERATED = re.compile(
    r"\s*(#|//|/?\*|\"\"\").*(@generated|\bgenerated\b.*\bdo not (edit|modify))",
    re.IGNORECASE,
)
_FILES_AT_ONCE = 100
_UNREADABLE, _UNPARSED = "unreadable", "with a syntax error"
#: A change to these retires the parts in the cache.
_CODE = DATA_CODE, code_digest("tasks/retrieval/*.py", "tools/clones/parts.py")


@dataclass(frozen=True, eq=False)
class Program:
    """A file of code."""

    #: Its path below the folder.
    name: str
    #: The name of its parser.
    language: str
    text: str
    #: The whole file, and then its functions.
    parts: list[Part]


def _text(path: Path) -> tuple[str, int]:
    """A file's text, or else a notebook's code; and how many cells have a syntax error."""
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"it has more than {_LARGEST_FILE:,} bytes")
    with silence():
        if path.suffix.lower() != ".ipynb":
            return "\n".join(line for _, line in read_lines(path)), 0
        reading = Reading(ReadingSettings(), Needs("one", "", raw_text=True))
        ((_, code),) = Notebook().read(DataFile(path, reading))
    if isinstance(code, InputError):
        raise code
    return code, reading.removed[BROKEN_CELLS]


def _why_not_compared(text: str) -> str:
    if not text.strip():
        return "empty"
    if len(text) > LONGEST:
        return f"longer than {LONGEST:,} characters"
    is_minified = len(text) > max(_WIDEST * (text.count("\n") + 1), 10 * _WIDEST)
    says_so = any(_GENERATED.match(line[:200]) for line in text.split("\n", 5)[:5])
    return "generated" if is_minified or says_so else ""


def _cause(error: InputError | OSError) -> str:
    if isinstance(error, OSError):
        return str(error.strerror)
    cause = error.cause.partition(": name its encoding")[0]
    return f"line {error.line}: {cause}" if error.line else cause


class Programs(list[Program]):
    """The programs of a folder or of one file, in the order of their names.

    Attributes:
        passed_over: All else that the folder holds.
        parsed_count: How many of the files had to be parsed.
    """

    def __init__(self, path: Path) -> None:
        self._folder, self.parsed_count = path.parent if path.is_file() else path, 0
        names, self.passed_over = ([path.name], PassedOver()) if path.is_file() else own_files(path)
        by_parser = defaultdict[str | None, list[str]](list)
        for name, parser in zip(names, parsers_by_endings(names), strict=True):
            by_parser[parser].append(name)
        if others := by_parser.pop(None, []):
            self.passed_over["with no ending of a known language"] = others
        for parser, own in by_parser.items():
            for start in progress(range(0, len(own), _FILES_AT_ONCE), "reading"):
                self._read(own[start : start + _FILES_AT_ONCE], str(parser))
        self.sort(key=lambda program: program.name)

    @property
    def faults(self) -> list[str]:
        """The programs that could not be compared, each with the cause."""
        return [x for why in (_UNREADABLE, _UNPARSED) for x in self.passed_over.get(why, ())]

    def _texts(self, names: list[str]) -> dict[str, str]:
        texts = {}
        for name in names:
            try:
                text, broken = _text(self._folder / name)
            except (InputError, OSError) as error:
                self.passed_over[_UNREADABLE].append(f"{name}: {_cause(error)}")
                continue
            if broken:
                self.passed_over[BROKEN_CELLS] += [name] * broken
            if reason := _why_not_compared(text):
                self.passed_over[reason].append(name)
            else:
                texts[name] = text
        return texts

    def _read(self, names: list[str], parser_name: str) -> None:
        parser: Any = find_parser(parser_name)
        try:
            recipe = digest(os.fspath(self._folder.resolve()), parser_name, parser.version, _CODE)
        except SetupError as error:
            self.passed_over[f"unparsed, as {error}"] += names
            return
        texts = self._texts(names)
        with storing(), without_garbage_collection():
            path = cache_folder("clones") / f"{recipe}.sqlite"
            results = remembered(path, list(texts.values()), partial(self._parsed, parser))
        for (name, text), result in zip(texts.items(), map(msgpack.loads, results), strict=True):
            if isinstance(result, str):
                self.passed_over[_UNPARSED].append(f"{name}: {result}")
            else:
                self.append(Program(name, parser_name, text, list(map(Part.unpacked, result))))

    def _parsed(self, parser: Any, texts: list[str]) -> list[bytes]:
        """For each text, its packed parts, or the reason why it has none."""
        self.parsed_count += len(texts)
        results: list[Any] = []
        for text in texts:
            try:
                results.append([part.packed() for part in parts_of(text, parser)])
            except InputError as error:
                results.append(_cause(error))
        return [msgpack.dumps(result, unicode_errors="replace") for result in results]

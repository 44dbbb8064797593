"""One file's records, in whatever format it has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..support.errors import InputError
from ..support.files import PathLike
from ..support.lines import Line, display_name, read_lines
from ..support.logs import advise
from .columns import Needs, all_named, count_known
from .detection import detect
from .edge_lists import read_edges
from .formats.brackets import COMMENT, read_brackets
from .formats.conllu import read_conllu
from .formats.dialects import DIALECTS, wrapped_words
from .formats.nested import TYPE_KEYS
from .formats.objects import from_object, is_tree_object
from .headers import grid, header_by_position, known_header
from .json_values import read_json
from .sample import Sample, suffix_of
from .settings import ReadingSettings
from .tables import Header, column_key, read_delimited
from .workbooks import parquet_rows, sheet_lines

#: A line number, with a tree, a row (a dict), a text, or the InputError of a bad one.
Record = tuple[int, Any]

_BINARY = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx"}


class DataFile:
    """One open file. ``needs`` is None where only trees will do."""

    def __init__(
        self,
        path: PathLike,
        settings: ReadingSettings,
        needs: Needs | None,
        in_folder: bool = False,
    ) -> None:
        self.name, self._path = display_name(path), path
        self._settings, self._needs = settings, needs
        #: A table's, once its records are asked for.
        self.header: Header | None = None
        #: What the reader left out, by kind.
        self.removed: Counter[str] = Counter()
        self._among_trees = needs is None
        self.format = settings.format
        if self.format in ("auto", "table", *DIALECTS):
            self.format = _BINARY.get(suffix_of(self.name), self.format)
        if self.format == "parquet":
            return
        if self.format == "xlsx":
            lines = sheet_lines(path, lambda columns: count_known(columns, settings))
            self.sample = Sample(lines, self.name)
            self.sample.is_tabular = True
        else:
            self.sample = Sample(read_lines(path, settings.encoding or None), self.name)
        if self.format == "auto" or (
            self.format == settings.format != "xlsx" and self._has_column()
        ):
            self.format = detect(self.sample, settings, needs, in_folder)
        elif self.format == "xlsx" and settings.format == "auto":
            self.format = (
                "edges" if detect(self.sample, settings, needs, False) == "edges" else "xlsx"
            )

    def _has_column(self) -> bool:
        """For a table or rows of JSON, ``--format`` names the notation in the trees' column."""
        first = next((line for line in self.sample.filled if not COMMENT.match(line)), "").lstrip()
        return self.format in DIALECTS and bool(
            first.startswith('{"')
            or (not first.startswith(("(", "[")) and known_header(self.sample, self._settings))
            or ("\t" in first.strip() and grid(self.sample, "\t") and first[0] not in "([")
            or (self.sample.is_tabular and not first.startswith(("(", "[")))
        )

    def records(self) -> Iterator[Record]:
        settings, needs = self._settings, self._needs or Needs("either")
        if self.format == "parquet":
            columns, rows = parquet_rows(self._path)
            self.header = Header(0, "", columns)
            return rows
        sample, lines = self.sample, self.sample.whole()
        if self.format in DIALECTS:
            if settings.format == "auto" and wrapped_words("\n".join(sample.filled[:200])):
                self._tell_other_reading()
            simplify = not settings.keep_annotations
            return read_brackets(lines, self.name, self.format, simplify, self.removed)
        if self.format == "conllu":
            return read_conllu(lines, self.name, self.removed)
        if self.format == "json":
            return self._json(lines)
        if self.format in ("edges", "genealogy"):
            return read_edges(sample, self.format, forced=settings.format == self.format)
        if self.format in ("table", "xlsx"):
            self.header = known_header(sample, settings) or header_by_position(
                sample, needs, settings
            )
            return read_delimited(sample, self.header, strip=not needs.raw_text)
        if self.format == "document":
            text = "\n".join(line for _, line in lines)
            return iter([(1, text if needs.raw_text else text.strip())])
        return _without_trailing_blanks(lines, strip=not needs.raw_text)

    def _tell_other_reading(self) -> None:
        other = (
            "labels, pass --format penn"
            if self.format == "wrapped"
            else "words, pass --format wrapped"
        )
        taken = "words" if self.format == "wrapped" else "a tree of labels, without words"
        advise("%s: taking (NN (x)) as %s; if the innermost are %s", self.name, taken, other)

    def _is_tree(self, value: Any) -> bool:
        """A row has columns that we know, though a typed node may have a ``text`` too."""
        is_list = isinstance(value, list) and value
        node = value[0] if is_list else value
        # A node alone could be a row, except among trees or where only trees will do.
        may_be_alone = self._among_trees and (not is_list or len(value) == 1)
        is_typed = isinstance(node, dict) and not node.keys().isdisjoint(TYPE_KEYS)
        if not is_tree_object(value) and not (may_be_alone and is_typed):
            return False
        if not isinstance(value := node, dict):
            return True
        keys = [column_key(key) for key in value]
        if set(keys) & set(all_named(self._settings)):
            return False
        own = ["label", "target", "ast"]
        if isinstance(value.get("label"), list | bool):
            own.remove("label")
        if value.get("children") and "label" not in keys and {"tag", *TYPE_KEYS} & value.keys():
            own += ["text", "source"]
        return not count_known([key for key in keys if key not in own], self._settings)

    def _json(self, lines: Iterator[Line]) -> Iterator[Record]:
        names: dict[str, str] = {}
        for line, value in read_json(lines, self.name, self._is_tree):
            if self._is_tree(value) or _is_lone(value):
                self._among_trees = True
                ignored: set[str] = set()
                try:
                    yield line, from_object(value, ignored)
                except InputError as error:
                    yield line, error.at(self.name, line)
                self.removed.update(f"trees' key {key!r}" for key in sorted(ignored))
            elif isinstance(value, dict) and {"nodes"} < value.keys() & {"nodes", "links", "edges"}:
                cause = "this is a node-link graph: load it with networkx, and use dt.from_networkx"
                yield line, InputError(cause, self.name, line)
            elif isinstance(value, dict):
                for key in value.keys() - names.keys():
                    names[key] = column_key(key)
                yield line, {names[key]: cell for key, cell in value.items()}
            elif isinstance(value, InputError):
                yield line, value
            else:
                yield line, InputError("expected a JSON object", self.name, line)


def _is_lone(line: Any) -> bool:
    """A line of JSON that lists a single node."""
    return isinstance(line, list) and list(map(type, line)) == [dict] and "type" in line[0]


def _without_trailing_blanks(lines: Iterator[Line], strip: bool) -> Iterator[Record]:
    expected = 1
    for number, line in lines:
        if text := line.strip():
            if number > expected:
                yield from ((blank, "") for blank in range(expected, number))
            yield number, text if strip else line
            expected = number + 1

"""JSON plans among other text: in psql's output, in a server's log, or in pgAdmin's quotes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.support.logs import log
from dgl_treelstm.trees.tree import Tree

from .format import Format
from .json_values import decode
from .objects import tree_from_json
from .plan_notations import LOGGED

_OF_JSON = re.compile(r'[][{}"]|(-?\d[-+.\de]*|true|false|null),?$')
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_LEFT_MARGIN = re.compile(r'^[^"]*[|│]')
_PLAN = '"Plan": {'


class Psql(Format):
    """Indented JSON plans, which are found among whatever else a file has."""

    name, description = "psql", "query plans, as psql prints them or auto_explain logs them"
    aligned_by = "record"

    def recognises(self, file: DataFile) -> bool:
        lines = file.sample.filled
        if file.needs.raw_text or not any('"Node Type' in line for line in lines):
            return False
        if any(re.search(LOGGED, line) for line in lines):
            return not file.header
        is_csv = _is_csv(file)
        bare = [_bare(line, is_csv) for line in lines]
        is_plain = bare == [line.strip() for line in lines] and all(map(_OF_JSON.match, bare))
        return _PLAN in bare and not (is_plain or file.sample.is_tabular or file.header)

    def read(self, file: DataFile) -> Iterator[Record]:
        for lines, duration in _objects(file):
            first, text = lines[0][0], "\n".join(line for _, line in lines).removesuffix(",")
            if '"Plan":' not in text and '"Node Type":' not in text:
                if re.match(r"(psql:\S* )?(ERROR|FATAL):", text):
                    log.warning("%s:%d: passed over %s", file.name, first, text[:200])
                if text.strip('[]"'):
                    file.reading.removed["lines around the plans"] += len(lines)
                continue
            try:
                yield first, _tree(text, duration, file)
            except InputError as error:
                yield first, InputError(error.cause, file.name, first)


def _tree(text: str, duration: float | None, file: DataFile) -> Tree:
    """The tree of one plan's text. The ``duration`` that was logged stands in for its time."""
    if isinstance(plan := decode(text, file.name, 1), InputError) or '"Plan":' not in text:
        raise InputError("this plan is cut short, or has other text among its lines")
    if duration is not None and isinstance(plan, dict) and file.settings.reading_version > 1:
        plan.setdefault("Execution Time", duration)
    return tree_from_json(plan, file.reading.keys)


def _objects(file: DataFile) -> Iterator[tuple[list[Line], float | None]]:
    """The lines of each indented JSON object, with the time that was logged before it.

    A line outside of any object comes alone.
    """
    lines: list[Line] = []
    depth, duration = 0, None
    for number, line in _unwrapped(file):
        logged = re.search(f"{LOGGED}$", line)
        if lines and (logged or (line == _PLAN and depth > 1)):  # The last plan has not ended.
            yield lines, None
            lines, depth = ([], 0) if logged else ([(number, "{")], 1)
        if logged:
            duration = float(logged[1])
        elif lines or line == "{":
            lines.append((number, line))
            depth += line.endswith("{") - line.startswith("}")
            if not depth:
                yield lines, duration
                lines, duration = [], None
        else:
            yield [(number, line)], None
    if lines:
        yield lines, None


def _unwrapped(file: DataFile) -> Iterator[Line]:
    """The file's bare lines. A line of a log in JSON gives the lines of its strings."""
    is_csv = _is_csv(file)
    for number, line in file.sample.whole():
        if line.startswith("{") and r"\"Node Type\"" in line:
            with suppress(ValueError):
                line = "\n".join(map(json.loads, _STRING.findall(line)))
        yield from ((number, _bare(part, is_csv)) for part in line.split("\n"))


def _is_csv(file: DataFile) -> bool:
    """Whether the plans are quoted as cells of CSV are."""
    return any('""Node Type""' in line for line in file.sample.filled)


def _bare(line: str, is_csv: bool) -> str:
    """Without psql's margins, CSV's doubled quotes, and the cells that follow a plan."""
    line = _LEFT_MARGIN.sub("", line.rstrip(" \t|│+↵")).strip()
    return "}" if line.startswith('}"') else line.replace('""', '"') if is_csv else line

"""Query plans that are not plain JSON. Read as trees or as text, their times would be inputs."""

from __future__ import annotations

import re
from itertools import chain

from dgl_treelstm.data.reading.data_file import DataFile
from dgl_treelstm.data.reading.keys import READING_VERSION
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.tree import Tree

#: What auto_explain logs before a plan. Its group is the query's time in milliseconds.
LOGGED = r"duration: (\d+(?:\.\d+)?) ms  plan:"
#: What psql or pgAdmin put before a plan.
_HEADER = r'(?:[-+\s"|│─]|QUERY PLAN){0,5000}+'
_EXPLAIN = "collect plans with EXPLAIN (FORMAT JSON)"
_TEXT, _WRAPPED = "as text", "in JSON, but as text or among other text"
#: For each notation, the pattern of a plan's start, and the way to get plain JSON in its place.
_NOTATIONS = {
    "that auto_explain did not log as JSON": (
        rf".{{0,500}}?{LOGGED}(\s|\\n)*(Query Text|<explain)",
        "set auto_explain.log_format to json",
    ),
    _TEXT: (
        r"(> .{0,300}|[A-Z][^\n(:,?]{0,200})(  \(cost=| \(actual (time|rows)=)\d",
        _EXPLAIN,
    ),
    "in XML": (r"<(?s:.{0,2000}?)<Node-Type>", _EXPLAIN),
    "in YAML": (r'Plan:[\s+↵|│"]*Node Type: ', _EXPLAIN),
    "in Python's notation": (
        r"""\w*[\[({][^"]{0,200}?'(Plan': \{'|Node Type': ')""",
        "save plans with json.dumps(), not with str()",
    ),
    _WRAPPED: (
        rf'.{{0,500}}?{LOGGED}\s*\{{|[\[{{](?s:.{{0,5000}}?)"Node Type\\?"+:',
        "keep only the JSON, in a column that --tree-column names, or give the log as a file",
    ),
}
_PATTERNS = {
    name: re.compile(f"{_HEADER}(?P<plan>{pattern})") for name, (pattern, _) in _NOTATIONS.items()
}


def refuse_plan(text: str, version: int, is_tree: bool) -> None:
    """Raise if a cell is such a plan. Plain JSON passes where the cell is to be read as a tree.

    A model of the first reading rules may have been trained on such cells, and keeps taking them.
    """
    if version == 1 or (is_tree and re.match(r'[\[{\s]+"[^"]', text)):
        return
    for notation, pattern in _PATTERNS.items():
        if found := pattern.match(text):
            raise _refusal(notation, found)


def refuse_measured_words(given: object, parsed: Tree) -> None:
    """Raise if a parser of the user's choice has kept a plan's measurements in its tree."""
    names = chain(parsed.words, parsed.tags)
    if isinstance(given, str) and any("actual" in name.lower() for name in names):
        refuse_plan(given, READING_VERSION, is_tree=False)


def refuse_plans(file: DataFile) -> None:
    """Raise if a file holds such plans. Those in a table's cells are left to `refuse_plan`."""
    if file.needs.raw_text:
        return
    text = "\n".join(line for _, line in file.sample.lines)
    # In a folder, a file may be a document that quotes a plan, so only its start counts.
    start = r"\A" if file.relative_path else r"(?m)^(?=.)"
    for notation, pattern in _PATTERNS.items():
        if notation == _WRAPPED or (file.settings.reading_version == 1 and notation != _TEXT):
            continue
        if (found := re.search(start + pattern.pattern, text)) and not _has_cells(file):
            line, _ = file.sample.lines[text.count("\n", 0, found.start("plan"))]
            raise _refusal(notation, found).at(file.name, line)


def _has_cells(file: DataFile) -> bool:
    """Whether the file is a table of plans. pgAdmin's ``QUERY PLAN`` may have a row a line."""
    if file.header:
        return file.header.columns != ["query_plan"]
    return file.sample.is_tabular and bool(file.settings.text_column)


def _refusal(notation: str, found: re.Match[str]) -> InputError:
    example = " ".join(found.string[found.start("plan") :][:300].split())[:70]
    _, way_on = _NOTATIONS[notation]
    return InputError(f"this is a query plan {notation}, which is not read ({example!r}): {way_on}")

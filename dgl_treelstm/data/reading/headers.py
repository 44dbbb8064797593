"""A table's header, or what stands in for it where the table has none."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import advise, log

from .columns import PLAN_COLUMNS, Needs, all_named, count_known, named_columns
from .options import Options
from .sample import Sample
from .tables import Header, cells_of, column_key, find_header

_NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]+)?")
_NAME = re.compile(r"[^\W\d]\w{0,30}([ .-]\w{1,30}){0,2}|")
_NOT_PROSE = re.compile(rf"[()\[\]{{}}=+*^|<>_\\]|^{_NUMBER.pattern}$|^[-/] |(?i:^select .* from )")
#: The words in the names that tables of pairs give their columns.
_OF_SOURCES = re.compile(
    "id|src|source|inputs?|question|utterance|prompt|intent|nl|problem|original"
)
_OF_TARGETS = re.compile(
    "id|tgt|trg|target|outputs?|answer|completion|response|translation|reference|mr|lf|parse|form"
    "|sql|code|snippet|program|equation"
)
_OF_PAIRS = re.compile(
    f"{_OF_SOURCES.pattern}|{_OF_TARGETS.pattern}|query|sentence|text|command|expression|formula"
    "|latex|logical|natural|language|semantic|english|chinese|french|german|spanish|japanese"
    "|russian|en|zh|fr|de|es|ja|ru"
)

Rows = list[list[str]]


def known_header(sample: Sample, needs: Needs, settings: Options) -> Header | None:
    """A line with the names of columns that we know, unless it is more likely to be data."""
    header = find_header(sample, lambda columns: count_known(columns, needs, settings))
    if header is None:
        has_plans = sample.is_tabular and any("Node Type" in line for line in sample.filled[:20])
        return find_header(sample, lambda c: len({*c} & {*PLAN_COLUMNS})) if has_plans else None
    known, width = count_known(header.columns, needs, settings), len(header.columns)
    is_first = header.line == sample.first_number
    if known > 1 and (is_first or sample.is_tabular):
        return header

    def widths(before: bool) -> list[int]:
        lines = [line for n, line in sample.lines[:200] if n != header.line and line.strip()]
        cut = sum(n < header.line and bool(line.strip()) for n, line in sample.lines[:200])
        rows = [
            cells_of(line, header.delimiter) for line in (lines[:cut] if before else lines[cut:])
        ]
        return [sum(map(bool, row)) if before else len(row) for row in rows]

    if sample.is_tabular:  # A title is narrower than the table.
        above = widths(before=True)
        return header if max(above, default=0) < width or (width == 1 and len(above) < 3) else None
    below = widths(before=False)
    fits = 2 * below.count(width) >= len(below) or width == 1
    if known > 1:
        return header if fits else None
    # In plain text, one familiar word on a later line, or between commas, is no header.
    wordy = any(
        column.count("_") > 1 and column not in all_named(settings) for column in header.columns
    )
    spaced = f"{header.delimiter} " in sample.filled[0] and header.delimiter != "\t"
    return header if is_first and fits and not wordy and not spaced else None


def grid(sample: Sample, delimiters: str) -> tuple[str, Rows] | None:
    """The delimiter that gives nearly all early lines the same number of cells, and those rows."""
    for delimiter in delimiters:
        rows = [cells_of(line.strip(" ").rstrip("\t"), delimiter) for line in sample.filled[:200]]
        rows = [row for row in rows if any(row)] or [[]]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        if width > 1 and count > 0.7 * len(rows):
            return delimiter, [row for row in rows if len(row) == width]
    return None


def is_bracketed(cell: str) -> bool:
    if cell[:1] == "(":
        return cell[-1] in ");" and bool(re.search(r"[();\s]", cell[1:-1]))
    return cell[:1] + cell[-1:] == "[]" and bool("[" in cell[1:] or re.match(r"\[[A-Z]+ ", cell))


def header_by_position(sample: Sample, needs: Needs, settings: Options) -> Header:
    """Names for the columns, from the flags' numbers or from a shape that leaves no doubt."""
    found = grid(sample, "\t;," if sample.is_tabular or settings.format == "table" else "\t")
    if found and not needs.target and needs.counts == (1,) and not all_named(settings):
        # In sentences, a space follows the comma.
        found = None if found[0] != "\t" and f"{found[0]} " in sample.filled[0] else found
    delimiter, rows = found or (",", [[line.strip().strip('"')] for line in sample.filled[:200]])
    first = [column_key(cell)[:40] for cell in rows[0]]
    numbers = _numbered(len(first), needs, settings)
    if not numbers and (needs.inputs == "several" or needs.target == "values"):
        numbers = None  # A task's own columns are never guessed.
    if numbers is None:
        return Header(sample.first_number, delimiter, first)
    if needs.translates and not numbers and (found or needs.inputs == "translation"):
        return _two_languages(sample)
    if needs.translates and _are_usual_names(rows[0]):
        log.info("%s: taking %r as the header", sample.name, ", ".join(first))
        return Header(sample.first_number, delimiter, first)
    if not numbers and not any(cell for row in rows for cell in row[1:]) and _is_headed(rows):
        log.info("%s: taking %r as the header of the only column", sample.name, rows[0][0])
        only = _names([row[:1] for row in rows[1:]], {}, needs, is_sure=True) or first[:1]
        return Header(sample.first_number, delimiter, only + first[1:])
    names = _names(rows, numbers, needs, is_sure=bool(numbers))
    if names is None:
        raise InputError(
            "found no header, or none with names such as label, text and tree, in "
            f"{', '.join(repr(cell[:30]) for cell in rows[0][:20])}. "
            "Name the columns with --label-column, and --text-column or --tree-column; without a "
            "header give their numbers, from 1"
            + ". See also --format text and --format edges"
            * (not needs.target),
            sample.name,
            sample.first_number,
        )
    roles = ", ".join(numbers.get(at, name) for at, name in enumerate(names))
    log.info("%s: no header; taking the columns as %s", sample.name, roles)
    return Header(0, delimiter, names)


def _numbered(width: int, needs: Needs, settings: Options) -> dict[int, str] | None:
    """The roles that flags give by number; None if they give names, which need a header."""
    roles = {"tree": settings.tree_column, "text": settings.text_column}
    roles |= {"label": settings.label_column} if needs.target else {}
    named = {name: role for role, setting in roles.items() for name in named_columns(setting)}
    if all(name.isdecimal() and 0 < int(name[:9]) <= width for name in named):
        return {int(name) - 1: role for name, role in named.items()}
    return {} if needs.lenient else None


def _are_usual_names(cells: list[str]) -> bool:
    """Such as ``Logical Form`` and ``gold_sql``, but not ``the question``."""
    usual = {
        cell.lower()
        for cell in cells
        if all(any(map(_OF_PAIRS.fullmatch, word.split("_"))) for word in cell.lower().split())
    }
    return len(usual - {""}) > 1 and all(map(_NAME.fullmatch, cells))


def _are_in_order(names: list[str]) -> bool:
    """Two names, of which neither is usual on the other's side."""
    return len(names) == 2 and not any(
        other.fullmatch(word)
        for name, other in zip(names, (_OF_TARGETS, _OF_SOURCES), strict=True)
        for word in column_key(name).split("_")
    )


def _columns_unlike(first: list[str], rows: Rows) -> list[list[str]]:
    """Where the first row has only single names, the columns that hardly have another."""
    if len(rows) < 3 or not all(_NAME.fullmatch(cell) and " " not in cell for cell in first):
        return []
    columns = ([row[at] for row in rows if at < len(row)] for at in range(len(first)))
    return [cells for cells in columns if 10 * sum(map(str.isidentifier, cells)) < len(cells)]


def _two_languages(sample: Sample) -> Header:
    """The first two columns, unless a header with names of its own leaves that in doubt."""
    delimiter = next((m for m in "\t;," if all(m in line for line in sample.filled[:20])), "\t")
    first, *rows = (cells_of(line.rstrip(delimiter), delimiter) for line in sample.filled[:200])
    name, line, shown = sample.name, sample.first_number, ", ".join(first)[:200]
    if _are_usual_names(first) and _are_in_order(first):
        log.info("%s: taking the columns %s as source and target", name, shown)
        return Header(line, delimiter, ["source", "target"])
    unlike = _columns_unlike(first, rows)
    is_formal = any(2 * sum(map(bool, map(_NOT_PROSE.search, c))) > len(c) for c in unlike)
    if _are_usual_names(first) or (len(unlike) > 1 and is_formal):
        raise InputError(
            f"no columns 'source' and 'target'; the columns are {shown}. Name yours with "
            "--text-column SOURCE,TARGET, or if this row is no header, with --text-column 1,2",
            name,
            line,
        )
    if len(unlike) > 1:
        advise("%s: if %r is a header, name its columns with --text-column", name, shown)
    log.info("%s: no header; taking the first two columns as source and target", name)
    width = max(len(cells_of(line, "\t")) for line in sample.filled) if delimiter == "\t" else 2
    return Header(0, delimiter, ["source", "target", *(f"column {n + 1}" for n in range(2, width))])


def _is_headed(rows: Rows) -> bool:
    """One word above sentences or trees."""
    later = [row[0] for row in rows[1:] if row[0]]
    return (
        bool(re.fullmatch(r"[^\W\d][\w.-]{0,30}", rows[0][0]) and later) and _kind(later) != "short"
    )


def _kind(cells: Sequence[str]) -> str:
    """``tree``, ``text``, or ``short`` for what may be labels or identifiers."""
    bracketed = sum(map(is_bracketed, cells))
    single = sum(" " not in cell and not is_bracketed(cell) for cell in cells)
    if bracketed and bracketed + single >= 0.7 * len(cells):
        return "tree"
    unspaced = sum(len(cell) > (30 if cell.isascii() else 12) for cell in cells)
    few_kinds = 2 * len(set(cells)) <= len(cells) and all(cell.count(" ") < 2 for cell in cells)
    return "short" if not unspaced and (few_kinds or 2 * single > len(cells)) else "text"


def _names(rows: Rows, numbers: dict[int, str], needs: Needs, is_sure: bool) -> list[str] | None:
    """``is_sure`` says that the first row is data. None where the shape leaves doubt."""
    columns = list(zip(*rows, strict=True))
    kinds = {at: _kind(cells) for at, cells in enumerate(columns) if at not in numbers}
    names = [str(at + 1) if at in numbers else f"column {at + 1}" for at in range(len(columns))]
    wants_label = bool(needs.target) and "label" not in numbers.values()
    inputs: list[int] = []
    if not {"tree", "text"} & set(numbers.values()):
        inputs = [at for at, kind in kinds.items() if kind != "short"]
        # The other of two formulas may be a lone variable in every row.
        if needs.counts == (2,) and len(kinds) == 2 + wants_label and len(inputs) == 1:
            inputs = list(kinds)[wants_label:] if kinds[inputs[0]] == "tree" else inputs
        if len(inputs) not in needs.counts:
            return None
    is_text = needs.raw_text or any(kinds[at] == "text" for at in inputs)
    for at, ending in zip(inputs, ("_a", "_b") if len(inputs) == 2 else ("",), strict=False):
        names[at] = ("text" if is_text else "tree") + ending
    others = [at for at in kinds if at not in inputs]
    if wants_label:
        if len(others) != 1 or _counts_rows(columns[others[0]]):
            return None
        names[others[0]] = "label"
    first = rows[0]
    is_data = any(is_bracketed(first[at]) or len(first[at].split()) > 3 for at in inputs) or any(
        _NUMBER.fullmatch(first[at]) or (first[at] and first[at] in columns[at][1:])
        for at in others
    )
    return names if is_sure or is_data else None


def _counts_rows(cells: Sequence[str]) -> bool:
    start = int(cells[0][:18]) if cells[0].isdecimal() else -9
    return len(cells) > 3 and list(cells) == [str(start + n) for n in range(len(cells))]

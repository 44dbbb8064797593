"""A table's header, or what stands in for it where the table has none."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import zip_longest

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import advise, log

from .columns import PLAN_COLUMNS, Needs, named_columns
from .context import Reading
from .sample import Sample
from .tables import Header, Rows, cells_of, column_key, find_header, grid

_NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]+)?")
_NAME = re.compile(r"[^\W\d]\w{0,30}([ .-]\w{1,30}){0,2}|")
_NOT_PROSE = re.compile(rf"[()\[\]{{}}=+*^|<>_\\]|^{_NUMBER.pattern}$|^[-/] |(?i:^select .* from )")
#: The words in the usual names of a translation's columns: of the first, the second, or either.
_OF_SOURCES = "id|src|source|inputs?|question|utterance|prompt|intent|nl|problem|original"
_OF_TARGETS = (
    "id|tgt|trg|target|outputs?|answer|completion|response|translation|reference|mr|lf|parse|form"
    "|sql|code|snippet|program|equation"
)
_OF_PAIRS = (
    f"{_OF_SOURCES}|{_OF_TARGETS}|query|sentence|text|command|expression|formula|latex|logical"
    "|natural|language|semantic|english|chinese|french|german|spanish|japanese|russian"
    "|en|zh|fr|de|es|ja|ru"
)


def known_header(sample: Sample, reading: Reading) -> Header | None:
    """An early line with the names of columns that we know, unless it is more likely data."""
    header = find_header(sample, reading.count_known)
    if header is None:
        has_plans = sample.is_tabular and any("Node Type" in line for line in sample.filled[:20])
        return find_header(sample, lambda row: len({*row} & {*PLAN_COLUMNS})) if has_plans else None
    has_several = reading.count_known(header.columns) > 1
    width, is_first = len(header.columns), header.line == sample.first_number
    if has_several and (is_first or sample.is_tabular):
        return header
    if sample.is_tabular:  # Only a title may stand above it, and that is narrower than the table.
        above = [line for number, line in sample.lines if number < header.line and line.strip()]
        is_title = all(sum(map(bool, cells_of(line, header.delimiter))) < width for line in above)
        return header if is_title or (width == 1 and len(above) < 3) else None
    # In plain text, one familiar word on a later line, or between commas, is no header.
    unknown = set(header.columns) - reading.flagged_columns
    is_prose = any(name.count("_") > 1 for name in unknown) or _is_prose(sample, header.delimiter)
    below = header.rows_below(sample, 200)
    fits = width == 1 or 2 * sum(len(row) == width for row in below) >= len(below)
    return header if fits and (has_several or (is_first and not is_prose)) else None


def header_by_position(sample: Sample, reading: Reading) -> Header:
    """The header of a table without a `known_header`. Where its shape leaves doubt, it raises.

    Its first row is the header if the flags or the task give names. Otherwise the columns get
    the usual names, by the flags' numbers or by what their cells hold.
    """
    needs = reading.needs
    is_table = sample.is_tabular or reading.settings.format == "table"
    delimiter, rows = grid(sample, "\t;," if is_table else "\t")
    needs_one_column = not needs.target and needs.counts == (1,) and not reading.flagged_columns
    if not rows or (needs_one_column and _is_prose(sample, delimiter)):
        delimiter, rows = ",", [[line.strip().strip('"')] for line in sample.filled[:200]]
    first_row = Header(sample.first_number, delimiter, [column_key(c)[:40] for c in rows[0]])
    numbered = _numbered_roles(len(rows[0]), reading)
    has_own_names = needs.inputs == "several" or needs.target == "values"
    if numbered is None or (has_own_names and not numbered):
        return first_row
    if needs.translates and not numbered and (len(rows[0]) > 1 or needs.inputs == "translation"):
        return _header_of_pairs(sample)
    if needs.translates and _are_names_of_pairs(rows[0]):
        log.info("%s: taking %r as the header", sample.name, ", ".join(rows[0]))
        return first_row
    if (names := _names_by_content(rows, numbered, needs)) is None:
        cause = (
            "found no header, or none with names such as label, text and tree, in "
            f"{', '.join(repr(cell[:30]) for cell in rows[0][:20])}. "
            "Name the columns with --label-column, and --text-column or --tree-column; without a "
            "header give their numbers, from 1"
        )
        hint = "" if needs.target else ". See also --format text and --format edges"
        raise InputError(cause + hint, sample.name, sample.first_number)
    roles = ", ".join(numbered.get(at, name) for at, name in enumerate(names))
    log.info("%s: no header; taking the columns as %s", sample.name, roles)
    return Header(0, delimiter, names)


def is_bracketed(cell: str) -> bool:
    """Whether a cell looks like a whole tree in round or square brackets."""
    if cell[:1] == "(":
        return cell[-1] in ");" and bool(re.search(r"[();\s]", cell[1:-1]))
    return cell[:1] + cell[-1:] == "[]" and bool("[" in cell[1:] or re.match(r"\[[A-Z]+ ", cell))


def _is_prose(sample: Sample, delimiter: str) -> bool:
    """Whether a space follows the first line's commas or semicolons, as in a sentence."""
    return delimiter != "\t" and f"{delimiter} " in sample.filled[0]


def _numbered_roles(width: int, reading: Reading) -> dict[int, str] | None:
    """The role of each column that the flags give by number; None if they give names."""
    settings = reading.settings
    roles = {"tree": settings.tree_column, "text": settings.text_column}
    if reading.needs.target:
        roles["label"] = settings.label_column
    named = {name: role for role, setting in roles.items() for name in named_columns(setting)}
    if all(name.isdecimal() and 0 < int(name[:9]) <= width for name in named):
        return {int(name) - 1: role for name, role in named.items()}
    return {} if reading.needs.lenient else None


def _header_of_pairs(sample: Sample) -> Header:
    """The first two columns as source and target, unless the first row leaves that in doubt."""
    delimiter = next((m for m in "\t;," if all(m in line for line in sample.filled[:20])), "\t")
    first, *rows = (cells_of(line.rstrip(delimiter), delimiter) for line in sample.filled[:200])
    name, line, shown = sample.name, sample.first_number, ", ".join(first)[:200]
    is_header = _are_names_of_pairs(first)
    if is_header and len(first) == 2 and not any(map(_has_word, first, (_OF_TARGETS, _OF_SOURCES))):
        log.info("%s: taking the columns %s as source and target", name, shown)
        return Header(line, delimiter, ["source", "target"])
    # Other single words may be a header too, above two columns that hardly have a single word.
    columns = zip_longest(*rows, fillvalue="")
    unlike = [cells for cells in columns if 10 * sum(map(str.isidentifier, cells)) < len(cells)]
    are_words = all(_NAME.fullmatch(cell) and " " not in cell for cell in first)
    stands_out = are_words and len(rows) > 2 and len(unlike) > 1
    is_formal = any(2 * len([*filter(_NOT_PROSE.search, cells)]) > len(rows) for cells in unlike)
    if is_header or (stands_out and is_formal):
        cause = (
            f"no columns 'source' and 'target'; the columns are {shown}. Name yours with "
            "--text-column SOURCE,TARGET, or if this row is no header, with --text-column 1,2"
        )
        raise InputError(cause, name, line)
    if stands_out:
        advise("%s: if %r is a header, name its columns with --text-column", name, shown)
    log.info("%s: no header; taking the first two columns as source and target", name)
    width = max(len(cells_of(line, "\t")) for line in sample.filled) if delimiter == "\t" else 2
    return Header(0, delimiter, ["source", "target", *(f"column {n + 1}" for n in range(2, width))])


def _has_word(name: str, words: str) -> bool:
    """Whether a column's name has one of these words, as ``gold_sql`` has ``sql``."""
    return bool(re.search(f"(^|_)({words})(_|$)", column_key(name)))


def _are_names_of_pairs(cells: list[str]) -> bool:
    """Whether two cells are such as ``Logical Form`` and ``gold_sql``; ``the question`` is not."""
    usual = {c.lower() for c in cells if c and all(_has_word(w, _OF_PAIRS) for w in c.split())}
    return len(usual) > 1 and all(map(_NAME.fullmatch, cells))


def _names_by_content(rows: Rows, numbered: dict[int, str], needs: Needs) -> list[str] | None:
    """A name for each column, such as ``label`` or ``text_a``; None where the shape leaves doubt.

    The columns of trees or texts are the inputs, and the one other column is the label.
    """
    columns = list(zip(*rows, strict=True))
    kinds = {at: _kind(cells) for at, cells in enumerate(columns) if at not in numbered}
    names = [str(at + 1) if at in numbered else f"column {at + 1}" for at in range(len(columns))]
    wants_label = bool(needs.target) and "label" not in numbered.values()
    inputs: list[int] = []
    if {"tree", "text"}.isdisjoint(numbered.values()):
        inputs = [at for at, kind in kinds.items() if kind != "short"]
        is_pair = needs.counts == (2,) and len(kinds) == 2 + wants_label
        if is_pair and [kinds[at] for at in inputs] == ["tree"]:
            inputs = list(kinds)[wants_label:]  # The other formula is a lone variable in every row.
        if len(inputs) not in needs.counts:
            return None
    kind = "text" if needs.raw_text or "text" in map(kinds.get, inputs) else "tree"
    for at, ending in zip(inputs, ("_a", "_b") if len(inputs) == 2 else ("",), strict=False):
        names[at] = kind + ending
    others = [at for at in kinds if at not in inputs]
    if wants_label:
        if len(others) != 1 or _counts_rows(columns[others[0]]):
            return None
        names[others[0]] = "label"
    # The first row may be a header with names of its own, unless a cell shows that it is data.
    first = rows[0]
    has_input = any(is_bracketed(first[at]) or len(first[at].split()) > 3 for at in inputs)
    has_label = any(_is_value(*columns[at]) for at in others)
    return names if numbered or has_input or has_label else None


def _kind(cells: Sequence[str]) -> str:
    """What a column holds: ``tree``, ``text``, or ``short`` for labels and identifiers."""
    bracketed = sum(map(is_bracketed, cells))
    single = sum(" " not in cell and not is_bracketed(cell) for cell in cells)
    if bracketed and bracketed + single >= 0.7 * len(cells):
        return "tree"
    is_long = any(len(cell) > (30 if cell.isascii() else 12) for cell in cells)
    few_kinds = 2 * len(set(cells)) <= len(cells) and all(cell.count(" ") < 2 for cell in cells)
    return "short" if not is_long and (few_kinds or 2 * single > len(cells)) else "text"


def _is_value(first: str, *below: str) -> bool:
    """Whether a column's first cell is a number or comes again, as no column's name would."""
    return bool(_NUMBER.fullmatch(first) or (first and first in below))


def _counts_rows(cells: Sequence[str]) -> bool:
    """Whether a column only numbers the rows."""
    start = int(cells[0][:18]) if cells[0].isdecimal() else -9
    return len(cells) > 3 and list(cells) == [str(start + n) for n in range(len(cells))]

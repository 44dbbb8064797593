"""What an example is to be given: one label, several labels, or a score."""

from __future__ import annotations

import ast
import json
import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

from dgl_treelstm.support.errors import InputError

Label = str | tuple[str, ...] | float | tuple[float, ...] | None

MULTI_HOT = (
    "the labels look like a multi-hot vector: list each example's own labels instead, "
    "by name or by number, as numpy.flatnonzero does"
)
#: What a spreadsheet or a data frame leaves where it has no value.
NO_VALUE = re.compile(r"#(N/A|NAME\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!)|NaN|<NA>")
_BITS = {"0", "1", "0.", "1.", "0.0", "1.0"}


def as_target(value: Any, kind: str) -> Label:
    """A cell's value as a ``label``, a tuple of ``labels`` or a ``score``, as ``kind`` says."""
    if kind == "labels":
        return _labels(plain(value))
    text = _single(value, kind)
    return text if kind == "label" else as_number(text, "the score")


def label_key(label: object) -> str:
    """What the typed spellings of one label share: case and spacing go, and ``1.0`` is ``1``."""
    text = " ".join(unicodedata.normalize("NFKC", str(label)).split()).casefold()
    return re.sub(r"^(-?[0-9]+)[.,](?!000$)0+$", r"\1", text)


def as_scores(cells: Sequence[Any]) -> tuple[float, ...]:
    """An example's numbers: one from each cell, or those of a list in the only cell."""
    if len(cells) == 1 and isinstance(listed := plain(cells[0]), list | tuple) and listed:
        cells = listed
    return tuple(as_number(_single(cell, "score"), "the score") for cell in cells)


def as_values(cells: Sequence[Any], names: Sequence[tuple[str, str]], from_text: bool) -> str:
    """The targets of a user's task as one JSON list. ``from_text``: the cells have no types."""
    if len(cells) != len(names):
        raise InputError(f"this task needs {', '.join(dict(names))} for each example: give a table")
    values = []
    for cell, (name, kind) in zip(cells, names, strict=True):
        try:
            values.append(_value(cell, from_text) if kind == "value" else as_target(cell, kind))
        except InputError as error:
            raise InputError(f"{name}: {error.cause}") from None
    return json.dumps(values)


def _value(cell: Any, from_text: bool) -> Any:
    """A target of any type. Text that spells JSON, ``True`` or ``False`` becomes that value."""
    if (cell := plain(cell)) is None or (isinstance(cell, str) and not cell.strip()):
        raise InputError("the value is empty")
    if from_text and isinstance(cell, str):
        cell = cell.strip()
        with suppress(ValueError, RecursionError):
            value = json.loads(cell.lower() if cell.lower() in ("true", "false") else cell)
            cell = cell if value is None or isinstance(value, str) else value
    try:
        return json.loads(json.dumps(cell, allow_nan=False, default=lambda part: part.tolist()))
    except (TypeError, ValueError, AttributeError):
        cause = f"expected text, a finite number, or a list or dict of them, not {str(cell)[:40]}"
        raise InputError(cause) from None


def plain(value: Any) -> Any:
    """NumPy's, torch's and pandas' values as Python's, with None for one that is missing."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float) and math.isnan(value):
        return None
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def _single(value: Any, kind: str) -> str:
    """The text of one label or score. It raises if there is none, or more than one."""
    if not isinstance(value, str):
        value = plain(value)
        if isinstance(value, Collection) and not isinstance(value, str | bytes):
            way = "; for several, set multi_label (--multi-label)" if kind == "label" else ""
            raise InputError(f"an example has one {kind}, not {str(value)[:40]}{way}")
    text = "" if value is None else str(value).strip()
    if not text:
        raise InputError(f"the {kind} is empty")
    if NO_VALUE.fullmatch(text):
        raise InputError(f"the {kind} is missing: {text} marks a cell without a value")
    return text


def _labels(value: Any) -> tuple[str, ...]:
    """An example's labels, from a collection or from a cell that lists them."""
    if value is None:
        raise InputError("the labels are missing; an example that has none takes an empty list")
    if isinstance(value, str):
        value = _split(value.strip())
    elif not isinstance(value, Collection):
        value = [value]
    parts = [plain(part) for part in value]
    if isinstance(value, Mapping) or any(isinstance(p, list | tuple | dict | Set) for p in parts):
        raise InputError(f"expected a flat list of labels, not {str(value)[:40]}")
    names = [_single(part, "label") for part in parts]
    if len(names) > 1 and _is_multi_hot(names):
        raise InputError(MULTI_HOT)
    return tuple(sorted(set(names)) if isinstance(value, Set) else dict.fromkeys(names))


def _is_multi_hot(names: list[str]) -> bool:
    """Whether these are flags for each class. Classes' numbers are whole, and do not repeat."""
    if set(names) <= {"True", "False"}:
        return True
    return set(names) <= _BITS and sorted(names) != ["0", "1"]


def _split(cell: str) -> Collection[Any]:
    """The labels in ``a;b``, ``a|b``, ``a,b``, or a list as JSON, Python or NumPy prints it."""
    if cell[:1] + cell[-1:] in ("[]", "()", "{}"):
        cell = cell[1:-1].strip()
        quoted = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
        if re.fullmatch(rf"(?:(?:{quoted})[\s,]*)+", cell):
            try:
                return [ast.literal_eval(part) for part in re.findall(quoted, cell)]
            except (SyntaxError, ValueError):
                raise InputError(f"cannot read the labels {cell[:40]}") from None
    if re.fullmatch(r"[0-9.\s]+", cell):
        return cell.split()
    mark = next((mark for mark in ";|" if mark in cell), ",")
    return [part for part in cell.split(mark) if part.strip()]


def as_number(text: str, what: str) -> float:
    """A finite number, with a decimal point or comma. ``what`` names it in an error."""
    if re.fullmatch(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}", text):
        raise InputError(
            f"the comma in {text} may mark decimals or thousands: write it with a point"
        )
    try:
        score = float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        kind = "finite " * math.isinf(score)
        raise InputError(f"{what} {text[:40]!r} is not a {kind}number")
    return score

"""The values of a file of JSON, with their lines."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"\s*")
_SEPARATOR = re.compile(r"\s*[\[,]\s*")


def decode(text: str, name: str, line: int) -> Any:
    """The value of a text that starts on this line of a file, or else an InputError."""
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        return InputError(f"not JSON: {error.msg}", name, line + error.lineno - 1, error.colno)
    except RecursionError:
        cause = "the JSON is nested too deeply: write the tree as flat 'parents' and 'tags' lists"
        return InputError(cause, name, line)
    except ValueError as error:
        return InputError(f"not usable JSON: {error}", name, line)
    return value


def read_json(
    lines: Iterable[Line], name: str, is_one: Callable[[Any], bool]
) -> Iterator[tuple[int, Any]]:
    """The values of JSON lines, or the items of a document; an InputError for a bad one.

    ``is_one`` tells a list that is a single value from a list of values.
    """
    start: list[Line] = []
    rest = iter(lines)
    filled: list[str] = []
    is_lines = False
    for number, line in rest:
        start.append((number, line))
        if line.strip():
            filled.append(line.strip())
            # The first line may settle it, and a pipe may be waiting for the answer to that line.
            is_lines = _are_lines(*filled) if len(filled) > 1 else _is_single(filled[0], is_one)
            if is_lines or len(filled) > 1:
                break
    lines = chain(start, rest)
    if is_lines:
        return ((number, decode(line, name, number)) for number, line in lines if line.strip())
    return _documents("\n".join(line for _, line in lines), name, is_one)


def _are_lines(first: str, second: str) -> bool:
    """Whether a file's first two lines are values of their own. The first may be cut short."""
    is_cut = re.fullmatch(r'\{\s*".*(?<![\[:])', first) and second[0] + second[-1] in ("{}", "[]")
    return first[0] + first[-1] == "[]" or bool(is_cut)


def _is_single(line: str, is_one: Callable[[Any], bool]) -> bool:
    """Whether the line holds one whole value, and not a list of values."""
    ends = line[0] + line[-1]
    if ends == "[]":
        return isinstance(value := decode(line, "", 1), list) and is_one(value)
    return ends == "{}"


def _documents(text: str, name: str, is_one: Callable[[Any], bool]) -> Iterator[tuple[int, Any]]:
    """The items of JSON documents, which may follow one another as ``jq`` prints them."""
    number, counted, end = 1, 0, 0

    def start_after(gap: re.Pattern[str], place: int) -> int:
        """Where the next value starts. It also brings ``number`` up to that value's line."""
        nonlocal number, counted
        place = match.end() if (match := gap.match(text, place)) else place
        number, counted = number + text.count("\n", counted, place), place
        return place

    while (start := start_after(_GAP, end)) < len(text):
        try:
            end = _DECODER.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            end = len(text)
        if isinstance(document := decode(text[start:end], name, number), InputError):
            raise document
        if not isinstance(document, list) or is_one(document):
            yield number, document
            continue
        for item in document:
            start = _DECODER.raw_decode(text, start_after(_SEPARATOR, start))[1]
            yield number, item

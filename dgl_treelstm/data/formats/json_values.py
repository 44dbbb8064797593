"""The values of a file of JSON, with their lines."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"\s*")
_SEPARATOR = re.compile(r"\s*[\[,]\s*")


def decode(text: str, name: str, line: int) -> Any:
    """The value, or an InputError."""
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
    source = iter(lines)
    start: list[Line] = []
    filled: list[str] = []
    is_single = False
    while len(filled) < 2 and (more := list(islice(source, 1))):
        start += more
        filled += filter(None, [more[0][1].strip()])
        # A pipe may be waiting for the answer to its first line.
        if is_single := len(filled) == 1 and _is_single(filled[0], is_one):
            break
    whole = [line[0] + line[-1] in ("{}", "[]") for line in filled]
    # A first line that was cut short does not make a document of the rest.
    cut = whole == [False, True] and re.match(r'\{\s*"', filled[0]) and filled[0][-1] not in "[:"
    if cut or is_single or (whole[:1] == [True] and len(filled) > 1):
        for number, line in chain(start, source):
            if line.strip():
                yield number, decode(line, name, number)
    else:
        yield from _documents("\n".join(line for _, line in chain(start, source)), name, is_one)


def _is_single(line: str, is_one: Callable[[Any], bool]) -> bool:
    """Whether the line holds one whole value, and not a list of values."""
    ends = line[0] + line[-1]
    if ends == "[]":
        return isinstance(value := decode(line, "", 1), list) and is_one(value)
    return ends == "{}"


def _documents(text: str, name: str, is_one: Callable[[Any], bool]) -> Iterator[tuple[int, Any]]:
    """Documents may follow one another, as ``jq`` prints them."""
    number, counted, end = 1, 0, 0

    def line_at(place: int) -> int:
        nonlocal number, counted
        number, counted = number + text.count("\n", counted, place), place
        return number

    while (start := _after(_GAP, text, end)) < len(text):
        try:
            end = _DECODER.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            end = len(text)
        document = decode(text[start:end], name, line_at(start))
        if isinstance(document, InputError):
            raise document
        if not isinstance(document, list) or is_one(document):
            yield number, document
            continue
        for item in document:
            start = _after(_SEPARATOR, text, start)
            yield line_at(start), item
            start = _DECODER.raw_decode(text, start)[1]


def _after(pattern: re.Pattern[str], text: str, place: int) -> int:
    match = pattern.match(text, place)
    return match.end() if match else place

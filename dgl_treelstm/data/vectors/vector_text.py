"""Word vectors as text: a word and its numbers on each line, perhaps below a line of two counts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.support.logs import log


def text_vectors(source: Iterable[Line], path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield each word with its vector as float32 bytes. A word may hold spaces."""
    trimmed = ((number, line.replace("\t", " ").rstrip(" \n")) for number, line in source)
    lines = ((number, line) for number, line in trimmed if line)
    sample = list(islice(lines, 100))
    if not sample:
        raise InputError("the file is empty", path, 1)
    first, promised = sample[0][1].split(), None
    if len(first) == 2 and all(field.isdecimal() for field in first) and len(sample) > 1:
        promised, width = map(int, first)
        del sample[0]
    else:
        widths = [_trailing_numbers(line) for _, line in sample]
        width = max(dict.fromkeys(widths), key=widths.count)
    if not width:
        raise InputError(
            "expected a word and its numbers, with spaces between them", path, sample[0][0]
        )
    rows, count = chain(sample, lines), 0
    while chunk := list(islice(rows, 2000)):
        words, numbers = zip(*(_split(line, width, path) for line in chunk), strict=True)
        matrix = _matrix(numbers, width)
        if matrix is None:
            bad = (n for n, row in enumerate(numbers) if _matrix([row], width) is None)
            raise InputError(
                f"expected a word and {width} finite numbers", path, chunk[next(bad)][0]
            )
        count += len(chunk)
        yield from zip(words, (row.tobytes() for row in matrix), strict=True)
    if promised not in (None, count):
        log.warning("%s: the header promises %d words, but the file has %d", path, promised, count)


def _trailing_numbers(line: str) -> int:
    """How many numbers a line ends in, not counting its first field."""
    fields = line.split(" ")[1:]
    for count, field in enumerate(reversed(fields)):
        try:
            float(field)
        except ValueError:
            return count
    return len(fields)


def _split(line: Line, width: int, path: Path) -> tuple[str, str]:
    """A line's word, and the text of its last ``width`` fields."""
    number, text = line
    spaces = text.count(" ") - width
    if spaces < 0:
        raise InputError(
            f"expected a word and {width} numbers, found {spaces + width}", path, number
        )
    *parts, numbers = text.split(" ", spaces + 1)
    return " ".join(parts).strip(" ") or " ", numbers


def _matrix(rows: Iterable[str], width: int) -> NDArray[np.float32] | None:
    """The rows' numbers, or None unless each row has ``width`` finite ones."""
    try:
        matrix = np.loadtxt(rows, np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
    return matrix if matrix.shape[1] == width and np.isfinite(matrix).all() else None

"""Jupyter notebooks, each of which is one program: its code cells.

IPython's commands are left out, as are cells in another language and cells with a syntax error.
Line numbers are those of the file.
"""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.support.errors import InputError

from .format import Format

_SOURCE_KEY = re.compile(r'\s*"source": \[')
#: IPython's own lines, such as ``%matplotlib inline``, ``files = !ls`` and ``len?``.
_COMMAND = re.compile(
    r"^([ \t]*)((\w+ ?= ?)?(%%?[A-Za-z]|!(?!=)).*|\?\??[\w.]+|[\w.]+\?\??)$", re.MULTILINE
)
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun)")
#: What ``Reading.removed`` calls the cells that Python cannot parse.
BROKEN_CELLS = "cells with a syntax error"


class Notebook(Format):
    """A notebook as one text, for a parser of Python."""

    name, description, suffixes = "notebook", "a notebook's code cells", (".ipynb",)

    def open(self, file: DataFile) -> Format:
        if not file.needs.raw_text:
            raise InputError("a notebook holds code: read it with --parser python", file.name)
        return super().open(file)

    def read(self, file: DataFile) -> Iterator[Record]:
        """Blank lines between the cells put each line of code where the file has it."""
        lines = [line for _, line in file.sample.whole()]
        try:
            cells = json.loads("\n".join(lines))["cells"]
            codes = [_code(cell, file.reading.removed) for cell in cells]
        except (ValueError, LookupError, TypeError, RecursionError):
            yield 1, InputError("this is not a Jupyter notebook of format 4", file.name, 1)
            return
        # Such a cell spoils no other when the notebook runs. If all are so, the parser says why.
        if any(working := [code if _is_python(code) else "" for code in codes]):
            file.reading.removed.update([BROKEN_CELLS] * (working.count("") - codes.count("")))
            codes = working
        starts = [number for number, line in enumerate(lines, 1) if _SOURCE_KEY.match(line)]
        if len(starts) != len(cells):  # It was not saved by Jupyter, with a line for each line.
            starts = [0] * len(cells)
        program: list[str] = []
        for start, code in zip(starts, codes, strict=True):
            if code:
                program += [""] * (start - len(program)) + code.split("\n")
        yield 1, "\n".join(program)


def _is_python(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _code(cell: dict[str, str], removed: Counter[str]) -> str:
    """A cell's code, without IPython's commands. It is empty for a cell of another kind."""
    source = "".join(cell["source"])
    if cell["cell_type"] != "code" or _OTHER_LANGUAGE.match(source):
        removed["cells without code"] += 1
        return ""
    # An indented command may be all that a block holds.
    code, count = _COMMAND.subn(lambda match: match[1] and f"{match[1]}pass", source)
    removed.update(["commands for IPython"] * count)
    return code

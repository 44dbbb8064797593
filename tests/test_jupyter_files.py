"""A notebook is read as the program in its code cells."""

import json

import pytest

from dgl_treelstm import InputError
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source

CELLS = [
    ("markdown", "# Means"),
    ("code", "%matplotlib inline\ndef mean(xs):\n    return sum(xs) / len(xs)"),
    ("code", "%%bash\nls -l"),
    ("code", "if slow:\n    !sleep 1\nprint(mean([1]))"),
]


def notebook(indent):
    cells = [{"cell_type": kind, "source": text.splitlines(True)} for kind, text in CELLS]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=indent)


def program(path, raw_text=True):
    (example,) = open_source(path, Needs(raw_text=raw_text), ReadingSettings()).read()
    return example.inputs[0].split("\n")


@pytest.mark.parametrize("indent", [1, None])
def test_only_python_is_kept(write, indent):
    path = write("sheets/a.ipynb", notebook(indent))
    expected = "def mean(xs):|    return sum(xs) / len(xs)|if slow:|    pass|print(mean([1]))"
    for given in (path, path.parent):
        assert [line for line in program(given) if line] == expected.split("|")


def test_code_keeps_its_line_in_the_file(write):
    lines, code = notebook(1).split("\n"), program(write("a.ipynb", notebook(1)))
    for line in ("def mean(xs):", "print(mean([1]))"):
        assert line in lines[code.index(line)]


def test_what_is_no_program_is_refused(write):
    with pytest.raises(InputError, match="notebook holds code"):
        program(write("a.ipynb", notebook(1)), raw_text=False)
    with pytest.raises(InputError, match="not a Jupyter notebook"):
        program(write("b.ipynb", "[1]"))

"""A pipe that is left open gives each example as soon as its line has come."""

import os
import sys

import pytest

from dgl_treelstm import InputError
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source
from dgl_treelstm.support.pipes import Arrivals

from .helpers import T

TREES = [T("(A (B b) (C c))"), T("(D (E e))")]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["good film", "café in Łódź"], ["good film", "café in Łódź"]),
        (["id,text\n1,good film", '2,"so, so"'], ["good film", "so, so"]),
        (['{"text": "good film"}', '{"text": "bad"}'], ["good film", "bad"]),
        (['["A", ["B", "b"], ["C", "c"]]', '["D", ["E", "e"]]'], TREES),
        (["(A (B b) (C c))", "(D (E e))"], TREES),
        (["<a><b>b</b></a>", "<d>d</d>"], [T("(a (b b))"), T("(d d)")]),
    ],
)
def test_each_line_is_read_before_the_next_is_sent(monkeypatch, lines, expected):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", 0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)

        def read():
            yield from open_source("-", Needs(is_live=True), ReadingSettings()).read()

        examples = Arrivals(read())
        for line, right in zip(lines, expected, strict=True):
            pipe.write(f"{line}\n".encode())
            assert not examples.pauses(30)
            assert next(examples).inputs == (right,)
        pipe.close()
        assert list(examples) == []


def test_an_error_arrives_in_its_place():
    def items():
        yield 1
        raise InputError("broken")

    arrivals = Arrivals(items())
    assert next(arrivals) == 1
    with pytest.raises(InputError, match="broken"):
        next(arrivals)

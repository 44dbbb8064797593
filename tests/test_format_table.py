"""The table of formats is the one place that names them."""

import re
import shutil

import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.formats.registry import FORMATS
from dgl_treelstm.data.parsing.named_parsers import PARSER_NAMES

from .helpers import ROOT, python

TOY = """
import re

from ...support.errors import InputError
from ...trees.nodes import Node
from .notation import Notation


class Chain(Notation):
    name, description, suffixes = "chain", "chains of tags", (".chain",)

    def matches(self, text):
        return bool(re.match(r"\\w+>\\w", text))

    def roots(self, lines, reading):
        for number, line in lines:
            *above, last = line.strip().split(">")
            if not last:
                raise InputError("the chain has no end")
            node = Node(last)
            for tag in reversed(above):
                node = Node(tag, [node])
            yield number, 1, node
"""
USE = """
import dgl_treelstm as dt
from dgl_treelstm.tools.cli.main import main

for arguments in ("suffix.chain", "content", "cells.csv", "flag --format chain"):
    main(["convert", *arguments.split(), "--skip-invalid"])
print(dt.Tree.from_brackets("i>j").to_brackets())
main(["convert", "--help"])
"""


@pytest.mark.slow
def test_a_new_notation_is_one_file_and_one_entry(tmp_path, write):
    ignored = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(ROOT / "dgl_treelstm", tmp_path / "dgl_treelstm", ignore=ignored)
    (copy / "data/formats/chain.py").write_text(TOY)
    table = copy / "data/formats/registry.py"
    table.write_text(
        table.read_text().replace("_ENTRIES = (", "from .chain import Chain\n_ENTRIES = (Chain(),")
    )
    write("suffix.chain", "a\nb>\n")
    write("content", "c>d>e\n")
    write("cells.csv", "label,tree\nx,f>g\ny,(NP we)\n")
    write("flag", "h\n")

    ended = python("-c", USE, cwd=tmp_path)
    trees, _, usage = ended.stdout.partition("usage:")
    expected = ["(a)", "", "(c (d (e)))", "(f (g))", "(NP we)", "(h)", "(i (j))"]
    assert trees.splitlines() == expected, ended.stderr
    assert "content: reading chains of tags" in ended.stderr
    assert "suffix.chain:2:1: the chain has no end" in ended.stderr
    assert "chain" in usage


def test_the_manual_lists_the_table_and_the_parsers():
    page = (ROOT / "docs" / "formats.md").read_text("utf-8")
    rows = re.findall(r"^\| \[`([\w-]+)`\]\(#[\w-]+\) \|[^|]+\|(.*)\|$", page, re.MULTILINE)
    listed = {name: tuple(re.findall(r"`(\.\w+)`", suffixes)) for name, suffixes in rows}
    assert listed == {name: entry.suffixes for name, entry in FORMATS.items()}
    page = (ROOT / "docs" / "code.md").read_text("utf-8")
    assert [name for name in re.split(", | or ", PARSER_NAMES) if f"`{name}`" not in page] == []


def test_a_cell_without_spaces_is_a_leaf_only_if_it_is_no_tree(write):
    path = write("a.tsv", "label\ttree\nx\t[S[NP][VP]]\ny\t[UNK]\n")
    assert [tree.to_brackets() for tree in dt.read_trees(path)] == ["(S (NP) (VP))", "(X [UNK])"]


@pytest.mark.parametrize(
    ("rows", "format", "expected"),
    [
        ([("parent", "child"), ("a", "b"), ("a", "c")], "auto", "(a (b) (c))"),
        ([("advisor", "student"), ("a", "b")], "auto", "(a (b))"),
        ([("a", "b")], "edges", "(a (b))"),
        ([("label", "tree"), ("x", "[S we]")], "square", "(S we)"),
    ],
)
def test_a_workbook_holds_edges_or_any_notation(tmp_path, rows, format, expected):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert [tree.to_brackets() for tree in dt.read_trees(path, format=format)] == [expected]

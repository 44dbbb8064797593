"""Folders of programs, which need no flag."""

import ast
import logging
import random
import sys

import pytest

import dgl_treelstm as dt
from benchmarks.one_line import DECIDING_LINES, program, write_programs
from dgl_treelstm.data.parsing.tree_sitter_parser import load_grammar
from dgl_treelstm.data.reading.programs import parser_by_endings
from dgl_treelstm.support.errors import InputError, SetupError

TINY = {"epochs": 1, "hidden_width": 8, "word_width": 8}
SOURCES = {
    ".py": "def f(a):\n    return a + {}\n",
    ".c": "int f(int a) {{ return a + {}; }}\n",
    ".java": "class A {{ int f(int a) {{ return a + {}; }} }}\n",
    ".ipynb": '{{"cells": [{{"cell_type": "code", "source": ["a = {}"]}}]}}',
}


def folder_of(root, *endings):
    """A file for each ending, in the subfolders 0 and 1 by turns."""
    for number, ending in enumerate(endings):
        file = root / str(number % 2) / f"{number}{ending}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(SOURCES.get(ending.lower(), "Some words, {}.").format(number))
    return root


@pytest.mark.parametrize(
    ("endings", "parser"),
    [
        ([".py"], "python"),
        ([".PY", ".ipynb", ".py.gz"], "python"),
        ([".c", ".h"], "tree-sitter:c"),
        ([".c", ".c", ".h", ".cpp"], "tree-sitter:cpp"),
        ([".java"] * 4 + [".py", ".class", ".xml"], "tree-sitter:java"),
        ([".txt"] * 3, None),
        ([".txt"] * 3 + [".py"], None),
        ([".txt"] * 38 + [".py"] * 2, None),
    ],
)
def test_the_endings_name_the_parser(tmp_path, endings, parser):
    assert parser_by_endings(folder_of(tmp_path, *endings)) == parser


@pytest.mark.parametrize(
    ("task", "ending", "parser"),
    [
        ("classify", ".py", "python"),
        ("classify", ".ipynb", "python"),
        ("classify", ".java", "tree-sitter:java"),
        ("regress", ".c", "tree-sitter:c"),
        ("retrieve", ".py", "python"),
        ("reconstruct", ".py", "python"),
    ],
)
def test_a_model_keeps_the_parser_and_passes_over_strays(tmp_path, caplog, task, ending, parser):
    data = folder_of(tmp_path / "data", *[ending] * 8)
    (data / "README.md").write_text("# Programs")
    (data / "0" / "__init__.py").touch()
    (data / "marks.csv").write_text("name,mark\nAda,1\n")
    (data / "0" / "a.out").write_bytes(b"\x7fELF\0\0\0")
    with caplog.at_level(logging.INFO, "dgl_treelstm"):
        dt.fit(task, data, out=tmp_path / "run", **TINY)
    assert f"by their endings: --parser {parser}" in caplog.text
    assert "passed over 2 files" in caplog.text
    assert caplog.text.count("README.md: passed over") == 1
    model = dt.load(tmp_path / "run")
    assert model.settings["parser"] == parser
    assert len(model.embed(data)) == 8


def test_mixed_languages_are_refused_until_one_is_named(tmp_path):
    data = folder_of(tmp_path, *[".py"] * 4, *[".java"] * 6)
    with pytest.raises(InputError, match=r"mixes languages: 6 of its 10 .*0\.py.*--parser tree-s"):
        dt.fit("classify", data, **TINY)
    assert (
        dt.fit("classify", data, parser="python", dev_share=0, **TINY).metrics["train_examples"]
        == 4
    )


def test_programs_among_as_many_other_files_are_in_doubt(tmp_path):
    with pytest.raises(InputError, match=r"only 4 of .* 8 files .*--parser python.*--parser spacy"):
        dt.fit("classify", folder_of(tmp_path, *[".py", ".txt"] * 4), **TINY)


def test_a_named_parser_stands_and_a_script_does_not_displace_the_data(tmp_path):
    data = folder_of(tmp_path / "a", *[".py"] * 4)
    assert dt.fit("classify", data, parser="brackets", **TINY).settings["parser"] == "brackets"
    for file in list(data.rglob("*.py"))[1:]:
        file.rename(file.with_suffix(".txt"))
    model = dt.fit("classify", data, parser="python", dev_share=0, **TINY)
    assert model.metrics["train_examples"] == 4


def test_a_missing_grammar_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tree_sitter_go", None)
    load_grammar.cache_clear()
    with pytest.raises(SetupError, match=r"go programs.*pip install .*tree-sitter-go.*--parser"):
        dt.fit("classify", folder_of(tmp_path, ".go", ".go"))


@pytest.mark.parametrize("label", DECIDING_LINES)
def test_one_line_of_a_generated_program_has_its_label(label):
    calls = {"eval": "eval(", "shell": "os.system(", "json": "json.loads("}
    for seed in range(50):
        source = program(random.Random(seed), label)
        ast.parse(source)
        assert source == program(random.Random(seed), label) and source.count("\n") == 20
        assert {name: source.count(x) for name, x in calls.items() if x in source} == {label: 1}


def test_with_no_flags_a_model_sees_one_line_among_twenty(tmp_path):
    model = dt.fit("classify", write_programs(tmp_path / "train", 330, seed=5))
    assert model.settings["readout"] == "max"
    assert model.evaluate(write_programs(tmp_path / "dev", 90, seed=6))["accuracy"] >= 0.97


def nested_calls(depth):
    return f"max({nested_calls(depth - 1)}, {nested_calls(depth - 1)})" if depth else "1"


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        (program(random.Random(0), "eval", lines=4), {}),
        (program(random.Random(0), "eval"), {"readout": "root"}),
        (nested_calls(6), {}),
    ],
    ids=["small", "asked", "formula"],
)
def test_small_programs_and_large_formulas_keep_the_root(source, settings):
    rows = [(f"{source}\nx = {number}", number % 2) for number in range(4)]
    model = dt.fit("classify", rows, parser="python", **TINY | settings)
    assert model.settings["readout"] == "root"

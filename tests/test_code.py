"""Source code as input, the formal languages, and the baselines over tokens."""

import statistics
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.data.parsing.named_parsers import find_parser
from dgl_treelstm.trees.phrases.transforms import strictly_binary

from .helpers import TINY, T, flags, json_lines
from .test_training import LEARN

PYTHON = [
    *("a + b", "a - b", "b - a", "x[1:]", "x[:1]", "x[::1]", "f(x)", "f([x])", "f({x})", "-x"),
    *("y = 'a\\nb'", "y = 'a\\nc'", "y = 1", "y = 2", "y += 1", "not x", "x is y", "x is not y"),
]
C = [
    *("a + b;", "a - b;", "i++;", "++i;", "for (i;;) x;", "for (;i;) x;", "for (;;i) x;"),
    *('p("a");', 'p("b");', "p('a');", "x[i];", "x(i);", "a.b;", "int a;", "int a[2];", "long a;"),
]


def unordered(tree):
    """All that a child-sum cell can see."""
    seen = []
    for node, children in enumerate(tree.children):
        below = frozenset(Counter(seen[child] for child in children).items())
        seen.append((tree.tags[node], tree.node_words[node], tree.relations[node], below))
    return seen[-1]


@pytest.mark.parametrize(
    ("parser", "texts"),
    [
        ("python", PYTHON),
        ("tree-sitter:python", PYTHON),
        *(
            (f"tree-sitter:{name}", [f"void f() {{ {text} }}" for text in C])
            for name in ("c", "cpp")
        ),
        ("tree-sitter:java", [f"class A {{ void f() {{ {text} }} }}" for text in C[:4] + C[7:14]]),
    ],
)
def test_different_programs_have_different_trees(parser, texts):
    trees = find_parser(parser)(texts)
    assert len(set(map(unordered, trees))) == len(texts)
    in_order = [text for text in texts if "for" not in text]  # A binary model reads no roles.
    binary = {strictly_binary(tree).to_brackets() for tree in find_parser(parser)(in_order)}
    assert len(binary) == len(in_order)


def test_layout_and_comments_make_no_difference():
    plain, odd = find_parser("tree-sitter:C++")(["int a=1;", "// é\r\nint  a /* b */ =\\\n 1 ;\n"])
    assert plain == odd
    assert plain.words == ["int", "a", "=", "1"]


@pytest.mark.parametrize("parser", ["python", "tree-sitter:python"])
def test_a_folder_of_programs(parser, write, cli, tmp_path):
    for n in range(24):
        write(
            f"code/{('sum', 'gap')[n % 2]}/{n}.py",
            f"def f(a):\n\n    return a {'+-'[n % 2]} {n % 3}\n",
        )
    write("new/deep/b.py", "def f(a):\n    return a - 1\n")
    one = write("new/a.py", "def f(a):\n    return a + 1\n")
    write("new/c.py", "x = 1\n\ndef f(:\n")
    settings = flags(**LEARN | {"parser": parser, "cell": "child-sum", "readout": "max"})
    cli("train", "classify", "--train", tmp_path / "code", "--out", tmp_path / "run", *settings)
    printed = cli("predict", tmp_path / "run", tmp_path / "new", "--skip-invalid")
    rows = {row["file"]: row for row in json_lines(printed.out)}
    assert list(rows) == ["a.py", "c.py", "deep/b.py"]
    assert (rows["a.py"]["label"], rows["deep/b.py"]["label"]) == ("sum", "gap")
    assert ("error" in rows["c.py"]) == (parser == "python")
    assert f": 1; the first is {tmp_path}/new/c.py:3" in printed.err
    assert [row["label"] for row in json_lines(cli("predict", tmp_path / "run", one).out)] == [
        "sum"
    ]
    (line,) = cli("parse", one, "--parser", parser, "--no-binarize").out.splitlines()
    assert "+" in T(line).words


def test_a_missing_grammar_is_named():
    with pytest.raises(dt.SetupError, match="pip install tree-sitter tree-sitter-no-such"):
        dt.fit("classify", [("a", "x"), ("b", "y")], parser="tree-sitter:no-such")


@pytest.mark.parametrize(
    "error", [ValueError("Incompatible Language version 99"), TypeError("int")]
)
def test_a_grammar_that_does_not_fit_is_a_fault_of_the_setup(monkeypatch, error):
    def refuse(grammar):
        raise error

    monkeypatch.setitem(sys.modules, "tree_sitter_new", SimpleNamespace(language=object))
    monkeypatch.setattr("tree_sitter.Language", refuse)
    message = f"does not fit .*{error}.* --upgrade tree-sitter tree-sitter-new"
    with pytest.raises(dt.SetupError, match=message):
        dt.parse(["a"], parser="tree-sitter:new")
    with pytest.raises(dt.SetupError, match=message):
        dt.fit("classify", [("a", "x"), ("b", "y")], parser="tree-sitter:new", skip_invalid=True)


@pytest.mark.parametrize("parser", ["python", "brackets", "tree-sitter:cpp"])
@pytest.mark.parametrize(
    ("options", "given"),
    [
        ({}, []),
        ({"binarize": False}, ["--no-binarize"]),
        ({"binarization": "right"}, ["--binarization=right"]),
    ],
)
def test_parse_gives_what_the_command_gives(parser, options, given, write, cli):
    sources = ["f(a, b, c + 1);\n", "x = g(y)[2];\ny = 1;\n"]
    write("code/a.cpp", sources[0])
    folder = write("code/b.cpp", sources[1]).parent
    trees = dt.parse(sources, parser=parser, **options)
    printed = cli("parse", folder, "--parser", parser, *given).out
    assert [tree.to_brackets() for tree in trees] == printed.splitlines()
    assert [{"a", "1"} <= set(trees[0].words), "g" in trees[1].words] == [True, True]


def test_parse_takes_a_function_and_places_what_does_not_parse(caplog):
    assert dt.parse(["a"], parser=lambda texts: [T(f"(W {t})") for t in texts]) == [T("(W a)")]
    assert dt.parse([], parser="python") == []
    with pytest.raises(dt.InputError, match=r"<examples>:2: .* \(line 3 of the text\)"):
        dt.parse(["a", "b\n\n1 +"], parser="python")
    assert len(dt.parse(["int a;", "int b;\nint f( {"], parser="tree-sitter:c")) == 2
    assert "the first is <examples>:2: a syntax error (line 2" in caplog.text
    dt.parse(["a"], parser="python", language="zh")
    assert "apply only to spaCy" in caplog.text


def test_large_programs_are_batched_by_their_nodes():
    rows, sizes = [(f"x = [{'1, ' * 5000}{n % 2}]", n % 2) for n in range(8)], []

    def loss(logits, targets):
        sizes.append(len(targets))
        return torch.nn.functional.cross_entropy(logits, targets)

    settings = TINY | {"epochs": 1, "parser": "python", "cell": "child-sum", "loss": loss}
    dt.fit("classify", rows, rows[:1], **settings)
    assert sizes == [5, 3]


def test_generated_listops_are_right_distinct_and_no_test_rows(write, tmp_path):
    write("test_d20s.tsv", "".join(f"{digit}\t{digit}\n" for digit in range(9)))
    splits = dt.datasets.listops(tmp_path, count=300)
    rows = [(e.inputs[0].words, e.label) for part in ("train", "dev") for e in splits[part].read()]
    assert len({tuple(words) for words, _ in rows}) == len(rows) == 311
    assert [words for words, _ in rows if len(words) == 1] == [["9"]]
    functions = {"[MIN": min, "[MAX": max, "[MED": statistics.median, "[SM": sum}

    def value(words):
        word = next(words)
        if word not in functions:
            return None if word == "]" else int(word)
        arguments = list(iter(lambda: value(words), None))
        assert 2 <= len(arguments) <= 5
        return int(functions[word](arguments)) % 10

    assert [str(value(iter(words))) for words, _ in rows] == [label for _, label in rows]

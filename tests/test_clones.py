"""The command clones on folders as they come, and retrieve on the same folders."""

import ast
import json
import os
import re
import runpy
import subprocess
import sys
import tracemalloc
from itertools import combinations

import networkx
import numpy as np
import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.parsing.variables import anonymous
from dgl_treelstm.data.reading.repositories import own_files
from dgl_treelstm.tasks.retrieval.patterns import TreePatterns, weights, with_patterns
from dgl_treelstm.tools.clones import likeness, programs
from dgl_treelstm.tools.clones.report import Clones

from .browsers import browser, show  # noqa: F401
from .helpers import ROOT

BODIES = [
    "v = 0\nfor w in u:\n    v += w\nreturn v / len(u)",
    "v = ''\nfor w in u:\n    if len(w) > len(v):\n        v = w\nreturn v",
    "v = {}\nfor w in u.split():\n    v[w] = v.get(w, 0) + 1\nreturn v",
    "v, w = 0, 1\nwhile u:\n    v, w, u = w, v + w, u - 1\nreturn v",
    "if not u:\n    raise ValueError('empty')\nv = sorted(u)\nreturn v[len(v) // 2]",
    "try:\n    v = int(u, 16)\nexcept TypeError as w:\n    log.warning(w)\n    v = None\nreturn v",
    "v = [w.strip() for w in u if w]\nv.reverse()\nassert v, 'none'\nreturn ', '.join(v)",
    "v = set()\nwhile u.parent is not None:\n    v.add(u.name)\n    u = u.parent\nyield from v",
]
GIVEN = """import sys

def read(path):
    with open(path) as file:
        rows = [int(word) for line in file for word in line.split()]
    sys.stderr.write('read %d' % len(rows))
    return rows
"""
JAVA = """class A { int sum(int[] u) {
  int v = 0;
  for (int w : u) if (w > 0) v += w;
  System.out.println("sum " + v);
  return v; } }"""
SMALL = {"hidden_width": 16, "detectors": 64, "epochs": 2, "engine": "planned"}


def function(number, names="uvw"):
    """One of eight functions, with these names for its variables."""
    text = f"def f{number}(u):\n    " + BODIES[number].replace("\n", "\n    ") + "\n"
    return re.sub(r"\b[uvw]\b", lambda found: names["uvw".index(found[0])], text)


def copy(number):
    return "# My own work.\n\n" + function(number, ["items", "result", "each"])


@pytest.fixture
def folder(write, tmp_path):
    def make(files):
        for name, content in files.items():
            write(f"work/{name}", content)
        return tmp_path / "work"

    return make


def homework(count=8, inline=False):
    """The last student has copied from the first."""
    answers = [*map(function, range(count - 1)), copy(0)]
    if inline:
        return {f"s{n}/answer.py": GIVEN + own for n, own in enumerate(answers)}
    return {f"s{n}/answer.py": own for n, own in enumerate(answers)} | {
        f"s{n}/given.py": GIVEN for n in range(count)
    }


def files_of(rows):
    return [{place["file"] for place in row["pair"]} for row in rows]


@pytest.fixture
def pairs(cli):
    return lambda *given: list(map(json.loads, cli("clones", *given, "--pairs").out.splitlines()))


def members(found):
    return [{place.program.name for place in group.members} for group in found.groups]


@pytest.mark.parametrize("unit", [(), ("--unit", "file"), ("--unit", "function")])
def test_renamed_copies_come_first_and_minus_one_lets_all_through(folder, pairs, unit):
    path = folder(
        {f"{n}.py": function(n) for n in range(8)} | {f"c{n}.py": copy(n) for n in (0, 2)}
    )
    rows = pairs(path, *unit, "--threshold", -1)
    assert len(rows) == 45
    assert sorted(files_of(rows[:2]), key=min) == [{"0.py", "c0.py"}, {"2.py", "c2.py"}]
    scores = [row["score"] for row in rows]
    assert (scores[:2], scores) == ([1, 1], sorted(scores, reverse=True))
    assert pairs(path, *unit) == rows[:2]
    assert pairs(path, *unit, "--threshold", scores[9]) == [
        x for x in rows if x["score"] >= scores[9]
    ]


def test_a_functions_score_is_the_cosine_of_its_weighted_patterns(folder, pairs, monkeypatch):
    monkeypatch.setattr(likeness, "BLOCK_SIDE", 3)
    texts = {f"f{n}": function(n) for n in range(8)}
    trees = {name: dt.from_ast(ast.parse(text).body[0]) for name, text in texts.items()}
    own = {name: set(TreePatterns(anonymous(x)).distinct()[0]) for name, x in trees.items()}

    def weight(patterns):
        counts = (sum(x in each for each in own.values()) for x in patterns)
        return sum(weights(x) * np.log(1 + 8 / n) for x, n in zip(patterns, counts, strict=True))

    rows = pairs(folder({"all.py": "".join(texts.values())}), "--threshold", -1)
    found = {tuple(place["name"] for place in row["pair"]): row["score"] for row in rows}
    assert found == pytest.approx(
        {
            (a, b): weight(own[a] & own[b]) / (weight(own[a]) * weight(own[b])) ** 0.5
            for a, b in combinations(own, 2)
        },
        abs=1e-6,
    )
    assert {"file": "all.py", "line": 1, "end_line": 5, "name": "f0"} in [
        x["pair"][0] for x in rows
    ]


CALLS = "def f(a):\n    {}(a)\n"


@pytest.mark.parametrize("other", ["mailer.welcome", "shutil.move", "mailer.rmtree"])
def test_calls_to_different_things_differ(folder, pairs, other):
    path = folder({"a.py": CALLS.format("shutil.rmtree"), "b.py": CALLS.format(other)})
    (row,) = pairs(path, "--threshold", -1)
    assert row["score"] < 0.8


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("count", [3, 8])
def test_what_every_student_has_does_not_count_and_hides_no_copy(folder, pairs, count, inline):
    path, copied = folder(homework(count, inline)), {"s0/answer.py", f"s{count - 1}/answer.py"}
    assert files_of(pairs(path)) == members(Clones(path)) == [copied]


@pytest.mark.parametrize("count", [2, 3, 6])
def test_a_folder_of_nothing_but_copies_is_one_group(folder, count):
    files = {f"s{n}/answer.py": copy(0) if n else function(0) for n in range(count)}
    assert members(Clones(folder(files))) == [set(files)]


UNRELATED = {
    "sum.c": """#include <stdio.h>
int main() { int n, i, s = 0;
  scanf("%d", &n);
  for (i = 0; i < n; i++) s += i;
  printf("%d\\n", s);
  return 0; }""",
    "gcd.c": """#include <stdio.h>
int main() { int a, b;
  scanf("%d %d", &a, &b);
  while (b) { int t = a % b; a = b; b = t; }
  printf("%d\\n", a);
  return 0; }""",
}


@pytest.mark.parametrize("others", [0, 8])
def test_a_few_unrelated_programs_are_no_copies_whatever_other_languages_hold(folder, others):
    files = UNRELATED | {f"{n}.py": function(n) for n in range(others)}
    assert members(Clones(folder(files))) == []
    files["copy.c"] = re.sub(r"\bs\b", "total", files["sum.c"])
    assert members(Clones(folder(files))) == [{"sum.c", "copy.c"}]


def test_other_languages_leave_a_score_as_it_is(folder, pairs):
    (alone,) = pairs(folder(UNRELATED), "--unit", "file", "--threshold", 0.5)
    path = folder({f"{n}.py": function(n) for n in range(8)})
    rows = pairs(path, "--unit", "file", "--threshold", 0.5)
    (mixed,) = (row for row in rows if row["pair"] == alone["pair"])
    assert mixed["score"] == pytest.approx(alone["score"], abs=0.02)


def test_named_starter_code_does_not_count_even_for_two(folder, write, pairs):
    path = folder({"a.py": GIVEN + function(0), "b.py": GIVEN + function(3)})
    assert pairs(path)[0]["score"] == 1
    assert pairs(path, "--starter", write("given/x.py", GIVEN).parent) == []


def test_groups_are_ordered_by_shared_lines_and_trivial_functions_are_left_out(folder, cli):
    getter = "def get(self):\n    return self.size\n"
    files = {
        "a.py": function(0) + function(4) + function(5),
        "b.py": copy(1) + getter + function(6),
    }
    files |= {"c.py": copy(0) + function(1) + function(2) + getter, "d.py": copy(0) + function(3)}
    found = Clones(path := folder(files), "function")
    assert members(found) == [{"a.py", "c.py", "d.py"}, {"b.py", "c.py"}]
    assert [group.repeated_lines for group in found.groups] == [10, 6]
    lines = len(re.findall(r"^ *(?!try:)[^#\s]", "".join(files.values()), re.MULTILINE))
    printed = cli("clones", path, "--unit", "function").out
    assert f"{27 / lines:.1%} of the {lines} lines" in printed
    assert "not proof" in printed


def test_a_copied_file_is_one_group_with_its_functions_and_their_parts(folder):
    text = "def outer(a):\n    " + function(0).replace("\n", "\n    ") + "return a\n" + function(1)
    path = folder({"a.py": text, "b.py": text, "c.py": function(2)})
    assert [len(Clones(path, unit).groups) for unit in (None, "function")] == [1, 2]


def test_a_files_name_cannot_steer_the_terminal(folder):
    summary = Clones(folder({"\x1b[2Ja.py": function(0), "b.py": copy(0)})).summary()
    assert "\ufffd[2Ja.py:1-5 f0" in summary


def test_groups_are_what_the_pairs_connect_in_any_blocks(folder, monkeypatch):
    monkeypatch.setattr(likeness, "BLOCK_SIDE", 2)
    texts = [function(n % 8) + f"    print({n % 3})\n" for n in range(20)]
    found = Clones(folder({f"{n}.py": text for n, text in enumerate(texts)}), "function", 0.5)
    graph = networkx.Graph((a.program.name, b.program.name) for _, a, b in found.pairs())
    assert len(found.groups) > 3
    assert sorted(members(found), key=min) == sorted(networkx.connected_components(graph), key=min)


def test_memory_does_not_grow_with_the_square_of_the_copies(folder, monkeypatch):
    monkeypatch.setattr(likeness, "BLOCK_SIDE", 100)
    found = Clones(folder({"a.py": function(0) * 600}), "function")
    tracemalloc.start()
    (group,) = found.groups
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(group.members), len(group.links)) == (600, 599)
    assert peak < 600 * 600 * 8


def test_a_real_folder_is_read_once_and_all_else_is_counted(folder, write, cli, tmp_path):
    pytest.importorskip("tree_sitter_java")
    cells = [{"cell_type": "markdown", "source": ["# Title"]}]
    cells += [{"cell_type": "code", "source": ["%matplotlib inline\n", copy(0)]}]
    path = folder(
        {
            **{"a.py": function(0), "book.ipynb": json.dumps({"cells": cells}, indent=1)},
            "A.java": JAVA.encode("utf-16"),
            "deep/B.JAVA": ("// Grüße für die Prüfung\r\n" + JAVA.replace(" v", " z")).encode(
                "cp1252"
            ),
            os.fsdecode(b"\xff <b>.py"): b"# coding: latin-1\n# \xe9\n" + function(1).encode(),
            **{"broken.py": "def (", "nul.py": b"\0\1", "bad.ipynb": "{", "empty.py": ""},
            **{"deep.py": "x = " + "-" * 10**4 + "1\n" * 99, "comment.py": "# Nothing.\n"},
            **{"huge.py": "x = 1\n" * 200_000, "notes.txt": "text", "comment.java": "// None."},
            "pb.py": "# Generated by protoc.  DO NOT EDIT!\n" + function(0),
            **{"env/pyvenv.cfg": "", "env/lib/a.py": function(0), "build/a.py": function(0)},
            **{".gitignore": "build/\n!\n[\n", "deep/a.tmp.py": function(0)},
        }
    )
    write(".git/HEAD", "")
    write(".gitignore", "*.tmp.py")
    for name, target in {
        "0.py": "a.py",
        "deep/up": "../..",
        "gone.py": "no",
        "o.py": "o.py",
    }.items():
        (path / name).symlink_to(target)
    os.link(path / "a.py", path / "hard.py")
    os.mkfifo(path / "pipe.py")
    before, found = sorted(os.walk(path)), Clones(path)
    assert sorted(members(found), key=min) == [{"A.java", "deep/B.JAVA"}, {"a.py", "book.ipynb"}]
    assert len(found.programs) == 7
    assert {why: len(names) for why, names in found.programs.passed_over.items()} == {
        **{"hidden": 1, "ignored by git": 2, "linked a second time": 3, "unreadable": 5},
        **{"empty": 1, "generated": 1, "with a syntax error": 2},
        "with installed packages (a virtual environment)": 1,
        "with no ending of a known language": 1,
        "longer than 1,000,000 characters": 1,
    }
    printed = cli("clones", path, "--threshold", -1, "--out", tmp_path / "page.html")
    assert "2 ignored by git" in printed.err
    assert sorted(os.walk(path)) == before


def test_a_broken_cell_hides_no_copy_and_a_broken_file_is_named(folder, cli):
    codes = ["def (", f"files = !ls\nlen?\n{copy(0)}??len"]
    book = json.dumps({"cells": [{"cell_type": "code", "source": code} for code in codes]})
    path = folder({"a.py": function(0), "book.ipynb": book, "old.py": "print 'x'"})
    assert members(Clones(path)) == [{"a.py", "book.ipynb"}]
    printed = cli("clones", path).err
    assert "1 cells with a syntax error" in printed
    assert re.search("not compared: .old.py: line 1", printed)


def test_a_folder_that_git_ignores_is_read_when_it_is_named(folder, write):
    path = folder({"a.py": "", "b.py": "", "sub/b.py": "", "sub/.gitignore": "!b.py"})
    write(".gitignore", "b.py")
    assert own_files(path)[0] == ["a.py", "b.py", "sub/b.py"]  # There is no repository.
    write(".git/HEAD", "")
    assert own_files(path)[0] == ["a.py", "sub/b.py"]
    write(".gitignore", "*")
    assert own_files(path)[0] == ["a.py", "b.py", "sub/b.py"]


def test_a_second_run_encodes_what_has_changed_and_equals_a_fresh_one(
    folder, cli, monkeypatch, tmp_path
):
    monkeypatch.setenv("DGL_TREELSTM_CACHE", str(tmp_path / "cache"))
    Clones(path := folder(homework()))
    (path / "s2/answer.py").unlink()
    folder({"s1/answer.py": copy(3)})
    parsed, parts_of = [], programs.parts_of
    monkeypatch.setattr(programs, "parts_of", lambda *x: parsed.append(x[0]) or parts_of(*x))
    second = Clones(path, threshold=-1).to_html()
    assert parsed == [copy(3).rstrip()]
    assert "\nclones " in cli("cache").out
    cli("cache", "--clear")
    assert (Clones(path, threshold=-1).to_html(), len(parsed)) == (second, 9)


def test_bad_input_is_refused_with_its_cause(folder, cli, write, tmp_path):
    assert "No such file" in cli("clones", tmp_path / "none", code=2).err
    assert "1 with a syntax error" in cli("clones", path := folder({"a.py": "def ("}), code=2).err
    assert "from -1 to 1" in cli("clones", path, "--threshold", 80, code=2).err
    assert "never replaced" in cli("clones", path, "--out", write("my.html", "mine"), code=2).err
    assert cli("clones", folder({"a.py": "x = 1"})).out.startswith("0 groups")


def test_it_needs_no_torch(folder):
    code = "from dgl_treelstm.tools.cli.main import main; import sys; main(sys.argv[1:]); "
    command = [sys.executable, "-c", code + "assert 'torch' not in sys.modules"]
    subprocess.run([*command, "clones", folder(homework(3))], check=True, cwd=ROOT)


@pytest.mark.slow
@pytest.mark.parametrize("width", [360, 1280])
def test_a_group_opens_as_marked_sources_in_which_text_stays_text(folder, show, width):  # noqa: F811
    attack = (
        "    print('</code></details><script>document.title = 1</script>', '" + "x" * 200 + "')\n"
    )
    first, second = function(0) + attack, copy(0) + attack + "    del items\n"
    page = show(Clones(folder({"<img src=x>.py": first, "b.py": second})), width)
    assert "not proof of copying" in page.inner_text("body")
    assert not page.locator(".code").first.is_visible()
    page.click(".group > summary")
    sides = page.locator(".side").all()
    assert "<img src=x>.py" in sides[0].inner_text()
    assert sides[0].locator("code").all_text_contents() == first.splitlines()
    marked = "".join(sides[1].locator("mark.match").all_text_contents())
    assert ("result += each" in marked, "del items" in marked) == (True, False)
    left, right = (side.bounding_box() for side in sides)
    assert (left["y"] == right["y"]) == (width == 1280)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert (page.locator("img, script").count(), page.title()) == (0, "Alike code in work")


def test_the_pipeline_scores_copies_against_honest_answers(folder, monkeypatch, tmp_path):
    pytest.importorskip("tree_sitter_java")
    files = {"original/T.java": JAVA, "plagiarized/L1/01/A.java": JAVA.replace(" v", " z")}
    files |= {"non-plagiarized/01/A.java": JAVA.replace("+=", "*=")}
    files |= {"plagiarized/L2/01/A.java": "class B { void f() { g(1); } }"}
    path = folder({f"case-01/{name}": text for name, text in files.items()})
    monkeypatch.setattr(sys, "argv", ["", "--data-dir", str(path), "--out", str(tmp_path / "run")])
    runpy.run_module("pipelines.irplag", run_name="__main__")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert (metrics["auc"], metrics["by_depth"]) == (0.5, {"L1": 1, "L2": 0})


# The same folders through retrieve and an index.


def test_a_sketch_about_keeps_the_cosines_of_the_patterns():
    trees = [anonymous(dt.from_ast(function(0) + function(n))) for n in range(4)]
    own = [TreePatterns(tree).distinct()[0] for tree in trees]
    products = np.array([[weights(np.intersect1d(a, b)).sum() for a in own] for b in own])
    lengths, vectors = products.diagonal() ** 0.5, with_patterns(np.zeros((4, 4096)), trees, 1)
    np.testing.assert_allclose(
        vectors @ vectors.T, products / np.outer(lengths, lengths), atol=0.04
    )


@pytest.mark.parametrize("unit", ["example", "function"])
def test_retrieve_finds_the_copy_in_homework_with_links_and_an_environment(
    folder, tmp_path, said, unit
):
    path = folder(homework() | {"env/pyvenv.cfg": "", "env/a.py": function(1)})
    (path / "s2/link.py").symlink_to("answer.py")
    model = dt.fit("retrieve", path, parser="python", unit=unit, **SMALL)
    assert model.settings["neighbours"] == 0
    rows = dt.Index.build(model, path, tmp_path / "index").duplicates(100)
    assert (len(rows), files_of(rows)[0]) == (28, {"s0/answer.py", "s7/answer.py"})
    assert rows[0]["score"] > 0.9999 > 0.8 > rows[1]["score"]
    assert any("1 linked a second time" in note for note in said())
    a, b = model.embed([CALLS.format("shutil.rmtree"), CALLS.format("mailer.welcome")])
    assert a @ b < 0.9


def test_retrieve_says_when_subfolders_become_labels(folder, said):
    path = folder({f"s{n // 2}/{n}.py": function(n) for n in range(8)})
    dt.fit("retrieve", path, **SMALL)
    dt.fit("retrieve", path, learn_from="groups", **SMALL)
    assert sum("taking each subfolder as a label" in note for note in said()) == 1


def test_an_exported_model_reads_programs_as_the_saved_one_does(tmp_path):
    pytest.importorskip("onnxruntime")
    model = dt.fit("retrieve", list(map(function, range(8))), parser="python", **SMALL)
    model.export(tmp_path / "model.onnx")
    texts = [copy(0), CALLS.format("never.seen")]
    expected = model.embed([function(0), texts[1]])
    np.testing.assert_allclose(dt.load(tmp_path / "model.onnx").embed(texts), expected, atol=1e-4)


def test_only_many_labelled_programs_keep_their_names(monkeypatch):
    monkeypatch.setattr("dgl_treelstm.tasks.retrieval.reader.SAMPLE", 8)
    rows = [(function(n), str(n // 2)) for n in range(8)]
    for data, settings, keeps in [
        *((rows, {}, True), (rows, {"anonymize": True}, False)),
        *((rows[:6], {}, False), (rows, {"learn_from": "trees"}, False)),
    ]:
        model = dt.fit("retrieve", data, parser="python", **SMALL | settings)
        assert np.allclose(*model.embed([function(0), copy(0)]), atol=1e-5) != keeps

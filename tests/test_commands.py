import re
import subprocess
import sys

import pytest

import dgl_treelstm as dt

from .helpers import process_options, python

WITHOUT_TORCH = (
    "import sys; sys.modules.update(torch=None, dgl=None, spacy=None); "
    "from dgl_treelstm.tools.cli.main import main; main()"
)


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["--help"], "convert"),
        (["train", "--help"], "--vectors"),
        (["convert", "-", "--binarize"], "(@S"),
    ],
)
def test_help_and_convert_need_no_torch(arguments, shown):
    done = python("-c", WITHOUT_TORCH, *arguments, input="(S (A a) (B b) (C c))")
    assert shown in done.stdout, done.stderr


def test_a_closed_pipe_ends_quietly(write):
    command = [
        sys.executable,
        "-m",
        "dgl_treelstm",
        "convert",
        write("a", "(S (A a) (B b))\n" * 50_000),
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **process_options()
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read().endswith("reading Penn brackets\n")
    assert process.returncode == 0


@pytest.mark.slow
def test_the_demo_learns_and_keeps_a_model_for_the_commands_that_it_prints(cli, write, monkeypatch):
    own = write("runs/demo/config.json", "mine")
    monkeypatch.chdir(own.parents[2])
    printed = cli("demo").out
    assert float(re.search(r"accuracy: ([\d.]+)%", printed)[1]) > 65
    assert printed.count("predicted") == 3
    predict, explain = re.findall(r"  \S+ ((?:predict|explain) runs/demo-2 .*)", printed)
    assert cli(*predict.split()).out.count('"label"') >= 10
    cli(*explain.split(), "--limit=1")
    assert "questions.txt, line 1" in (own.parents[1] / "demo-2" / "explained.html").read_text()
    assert own.read_text() == "mine"


@pytest.mark.slow
def test_doctor_tries_every_engine(cli):
    assert len(re.findall(r"ok +\w+ on cpu: works", cli("doctor").out)) == 3


def test_draw_says_what_it_left_out(cli, write, tmp_path):
    printed = cli(
        "draw", write("a", "(A a)\n(B b)\n(C c)"), "--out", tmp_path / "a.svg", "--limit=2"
    )
    assert (tmp_path / "a.svg").read_text().count("data-tree") == 2
    assert "the file has more" in printed.err


@pytest.mark.parametrize(
    ("graphbolt", "guarded"),
    [("raise FileNotFoundError('no library')", True), ("value = 1", False)],
)
def test_the_guard_acts_only_if_graphbolt_cannot_load(write, tmp_path, graphbolt, guarded):
    write("dgl/__init__.py", "from . import graphbolt")
    write("dgl/graphbolt/__init__.py", graphbolt)
    code = (
        "import dgl_treelstm as dt, dgl; print(dt._dgl_guard.failure is not None, "
        "hasattr(dgl.graphbolt, 'value'))"
    )
    assert python("-c", code, cwd=tmp_path).stdout.split() == [str(guarded), str(not guarded)]


def test_every_public_name_exists():
    assert all(getattr(dt, name).__doc__ for name in dt.__all__)
    assert not hasattr(dt, "absent")

"""The code in the docs runs."""

import json
import re
import shlex
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location

import pytest
import torch

import dgl_treelstm as dt

from .helpers import ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
LAST_RELEASE = "0c774d0"


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    [page for page in PAGES if re.search("```(python|console)", page.read_text())],
    ids=lambda path: path.name,
)
def test_code_in_the_docs(path, tmp_path, monkeypatch, cli):
    """A block with a title is a file. A console block shows a command and all that it prints."""
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "docs"}
    for language, title, code in BLOCK.findall(path.read_text()):
        if title:
            (tmp_path / title).write_text(code)
        if language == "python" and title:  # Later blocks may import it.
            spec = spec_from_file_location(title.removesuffix(".py"), tmp_path / title)
            monkeypatch.setitem(sys.modules, spec.name, module_from_spec(spec))
            spec.loader.exec_module(sys.modules[spec.name])
        elif language == "python":
            exec(compile(code, path.name, "exec"), names)
        elif language == "console":
            for command, printed in re.findall(r"^\$ \./run (.*)\n([^$]*)", code, re.MULTILINE):
                assert cli(*shlex.split(command)).out == printed


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8")


def released_pages():
    """The last release's pages that have Python. A clone without that commit has none."""
    return git("grep", "-l", "```python", LAST_RELEASE, "--", "README.md", "docs").stdout.split()


@pytest.mark.slow
@pytest.mark.parametrize("page", released_pages())
def test_the_python_in_the_last_releases_manual_still_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "docs"}
    for language, title, code in BLOCK.findall(git("show", page).stdout):
        if title:
            (tmp_path / title).write_text(code)
        if language == "python":
            exec(compile(code, page, "exec"), names)


@pytest.mark.slow
def test_a_model_from_the_tours_own_loop_predicts_the_same_in_a_fresh_process(
    tmp_path, monkeypatch
):
    blocks = BLOCK.findall((ROOT / "docs" / "tour.md").read_text())
    saving, loading = (
        next(code for _, _, code in blocks if call in code)
        for call in ("save_model(", "load_model(")
    )
    training = next(code for _, _, code in blocks if "optimizer.step()" in code)
    monkeypatch.chdir(tmp_path)
    names = {"torch": torch, "dt": dt, "questions": dt.datasets.questions()}
    exec(training + saving, names)
    done = python("-c", loading + "print(logits.tolist())")
    assert done.returncode == 0, done.stderr
    tree = dt.Tree.from_brackets(re.search(r'from_brackets\("(.*)"\)', loading)[1])
    expected = names["network"].eval()(names["collate"]([tree]))
    torch.testing.assert_close(torch.tensor(json.loads(done.stdout.splitlines()[-1])), expected)

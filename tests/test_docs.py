"""The notebooks and the code in the docs run."""

import json
import re
import shlex
import subprocess

import pytest
import torch

import dgl_treelstm as dt

from .helpers import ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
LAST_RELEASE = "0c774d0"
NOTEBOOKS = sorted((ROOT / "examples").glob("*.ipynb"))


def outputs_of(cells):
    return [output for cell in cells for output in cell.get("outputs", [])]


def verdicts(cells):
    printed = "".join("".join(output.get("text", "")) for output in outputs_of(cells))
    return re.findall(r"^(?:Not written yet|Right)\.$", printed, re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_its_solutions_pass_its_checks(path, monkeypatch):
    pytest.importorskip("nbclient")
    from scripts import notebooks

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    lesson, solutions = notebooks.run(path)
    assert verdicts(lesson.cells) == ["Not written yet."] * 3
    assert verdicts(solutions.cells) == ["Right."] * 3
    errors = [each.text for each in outputs_of(lesson.cells) if each.get("name") == "stderr"]
    shown = [line for text in errors for line in text.splitlines() if line.strip()]
    shown = [line for line in shown if "tags that training never saw" not in line]
    trainings = sum(cell.source.count("dt.fit(") for cell in lesson.cells[:-7])
    assert [bool(re.match(r"epoch .*100%.* loss ", line)) for line in shown] == [True] * trainings


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_with_its_outputs_and_nothing_of_the_machine(path):
    texts = [each.read_text("utf-8") for each in (path, path.parent / "solutions" / path.name)]
    lesson, solutions = (json.loads(text)["cells"] for text in texts)
    assert "install-dgl" in "".join(lesson[1]["source"])
    assert (len(verdicts(lesson)), verdicts(solutions)) == (3, ["Right."] * 3)
    assert any("image/svg+xml" in output.get("data", {}) for output in outputs_of(lesson))
    assert not re.search(r"site-packages|ipykernel_|Warning", "".join(texts))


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
        if language == "python":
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

"""The course's lessons run, what they conclude holds, and their checks can fail."""

import importlib.util
import json
import re
import tomllib
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from .helpers import ROOT

LESSONS = sorted((ROOT / "examples").glob("*.ipynb"))
EXPECTED = tomllib.loads((ROOT / "tests" / "course.toml").read_text("utf-8"))
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)

HELPERS = """
import pytest

def means(comparison):
    return {row["model"]: row["mean"] for row in comparison}
"""


def cells_of(path):
    return json.loads(path.read_text("utf-8"))["cells"]


def outputs_of(cells):
    return [output for cell in cells for output in cell.get("outputs", [])]


def printed(cells, stream):
    streams = [output for output in outputs_of(cells) if output.get("name") == stream]
    return [line for each in streams for line in "".join(each["text"]).splitlines() if line.strip()]


def assert_solved_without_warnings(lesson, solutions):
    for cells, verdict in [(lesson, "Not written yet."), (solutions, "Right.")]:
        assert printed(cells, "stdout").count(verdict) == 3
        others = [line for line in printed(cells, "stderr") if not re.match("epoch .*100%", line)]
        assert [line for line in others if "tags that training never saw" not in line] == []


def further_cells(path):
    """Code that fails unless the lesson's conclusions hold, and each wrong answer is rejected."""
    expected = EXPECTED[path.stem]
    cells = [HELPERS, expected.get("conclusions", "")]
    for exercise in ("exercise_1", "exercise_2", "exercise_3"):
        for kind in ("plausible", "lazy"):
            answer = expected[exercise][kind]
            cells.append(f"{answer}\nwith pytest.raises(AssertionError):\n    {exercise}()")
    return cells


@pytest.mark.slow
@each_lesson
def test_a_lesson_runs_and_its_checks_pass_only_the_solutions(path, monkeypatch):
    pytest.importorskip("nbclient")
    from scripts import notebooks

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    lesson, solutions = notebooks.run(path, further_cells(path))
    assert_solved_without_warnings(lesson.cells, solutions.cells)


@each_lesson
def test_a_lesson_is_stored_with_its_outputs_and_nothing_of_the_machine(path):
    lesson, solutions = cells_of(path), cells_of(path.parent / "solutions" / path.name)
    assert_solved_without_warnings(lesson, solutions)
    assert any("image/svg+xml" in output.get("data", {}) for output in outputs_of(lesson))
    assert not re.search(r"site-packages|ipykernel_|Warning", json.dumps([lesson, solutions]))


@each_lesson
def test_the_manual_links_to_a_lesson(path):
    assert f"(../examples/{path.name})" in (ROOT / "docs" / "course.md").read_text("utf-8")


@each_lesson
def test_the_first_cell_installs_what_is_missing_and_nothing_else(path, monkeypatch):
    transformers = pytest.importorskip("IPython.core.inputtransformer2")
    code = transformers.TransformerManager().transform_cell("".join(cells_of(path)[1]["source"]))

    def commands_without(missing):
        shell, found = Mock(), SimpleNamespace(origin="somewhere")
        with monkeypatch.context() as patch:
            patch.setattr(importlib.util, "find_spec", lambda x: None if x == missing else found)
            exec(code, {"get_ipython": lambda: shell})
        return [call.args[-1] for call in shell.mock_calls]

    assert commands_without(None) == []
    needs = {"dgl_treelstm": '"{SOURCE}"', "dgl": "install-dgl"}
    for module, argument in (needs | EXPECTED[path.stem].get("installs", {})).items():
        (command,) = commands_without(module)
        assert argument in command.split()

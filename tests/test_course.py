"""The course's notebooks run."""

import json
import re

import pytest

from .helpers import ROOT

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

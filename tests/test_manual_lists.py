"""The manual's lists are complete, and its first guide can be followed."""

import argparse
import io
import json
import re
import shlex

import pytest

from dgl_treelstm.tasks import TASKS
from dgl_treelstm.tools.cli.main import parser

from .helpers import ROOT


def section(page, heading):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return text.split(f"# {heading}\n")[1].split("\n## ")[0]


def names_in_column(text, column):
    rows = [line.split("|")[1:] for line in text.splitlines() if line.startswith("| ")]
    return sorted(name for row in rows for name in re.findall(r"`([\w-]+)`", row[column]))


def test_every_task_is_listed():
    assert names_in_column(section("runs.md", "Choosing a task"), 0) == sorted(TASKS)


def test_every_pipeline_is_listed():
    scripts = (ROOT / "pipelines").glob("*.py")
    runnable = [path.stem for path in scripts if "__main__" in path.read_text("utf-8")]
    assert names_in_column(section("runs.md", "Pipelines"), 1) == sorted(runnable)


def test_every_command_is_listed():
    (commands,) = (x for x in parser()._actions if isinstance(x, argparse._SubParsersAction))
    assert names_in_column(section("commands.md", "Commands"), 0) == sorted(commands.choices)


@pytest.mark.slow
def test_the_first_guide_goes_from_a_table_to_a_prediction(tmp_path, monkeypatch, cli):
    pytest.importorskip("en_core_web_lg")
    guide = section("runs.md", "From a table to predictions")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], {})
    train, evaluate, predict = re.findall(r"```sh\n(.*)\n```\n```text\n([^`]*)```", guide)

    def without_numbers(text):
        return re.sub(r"\d\.\d+", "", text)

    def run(command):
        return cli(*shlex.split(command.partition("./run ")[2])).out

    assert without_numbers(train[1]).endswith(without_numbers(run(train[0])))
    assert without_numbers(run(evaluate[0])) == without_numbers(evaluate[1])
    question = shlex.split(predict[0])[1]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(question.encode())))
    assert predict[1].startswith(f'{{"label": "{json.loads(run(predict[0]))["label"]}"')

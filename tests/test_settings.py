"""A setting is declared once, and all else follows from that."""

import json
import shutil

import pytest

import dgl_treelstm as dt
from dgl_treelstm.support.settings import Settings
from dgl_treelstm.training.flat_settings import SPECS
from dgl_treelstm.training.reference import settings_reference

from .helpers import ROOT, as_jsonl, examples, python

NEW = '    sharpness: float = setting(1.0, "how sharp it is", least=1, commands=("predict",))\n'
SCRIPT = """
import json
import dgl_treelstm as dt
from dgl_treelstm.training.reference import settings_reference
from dgl_treelstm.tools.cli.main import main

def run(command):
    try:
        main(command.split())
    except SystemExit as stop:
        return stop.code

run("train match --help")
codes = [
    run("train match --train a.jsonl --out run --epochs 1 --sharpness 2"),
    run("predict run a.jsonl --sharpness 3"),
    run("train match --train a.jsonl --out low --sharpness 0"),
    run("train regress --train a.jsonl --out other --sharpness 2"),
]
(entry,) = (each for each in settings_reference() if each.name == "sharpness")
values = [dt.load(folder).settings["sharpness"] for folder in ("run", OLD)]
print(json.dumps([codes, values, sorted({task for task, _ in entry.defaults})]))
"""


@pytest.mark.slow
def test_one_line_gives_a_setting_its_flag_help_checks_and_reference(tmp_path, write):
    package = shutil.copytree(ROOT / "dgl_treelstm", tmp_path / "dgl_treelstm")
    source, owner = package / "tasks" / "settings.py", "class MatchSettings(LabelSettings):\n"
    source.write_text(source.read_text("utf-8").replace(owner, owner + NEW), "utf-8")
    write("a.jsonl", as_jsonl("match", examples("match", 8)))
    old = f"OLD = {str(ROOT / 'tests/saved_models/v1/match')!r}"
    done = python("-c", old + SCRIPT, cwd=tmp_path)
    assert "--sharpness X how sharp it is (default: 1.0)" in " ".join(done.stdout.split())
    assert "sharpness must be at least 1" in done.stderr
    assert "sharpness does not apply to the task regress" in done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    assert found == [[None, None, 2, 2], [2.0, 1.0], ["classify", "match"]]


@pytest.mark.parametrize(("task", "recipe"), [("tag", "tuned"), ("classify", "paper")])
def test_the_reference_has_the_defaults_that_a_run_gets(task, recipe):
    listed = {each.name: each.defaults.get((task, recipe)) for each in settings_reference()}
    used = dt.fit(task, examples(task, 4), recipe=recipe).settings
    assert listed["beam"] is None
    assert [name for name in used if listed[name] not in (None, used[name])] == ["kind"]
    assert listed["learning_rate"] == {"tuned": 0.006, "paper": 1.0}[recipe]


def test_no_owner_declares_a_setting_where_the_flags_would_miss_it():
    assert [each.name for each in settings_reference()] == list(SPECS)  # That imports all owners.
    owners = Settings.__subclasses__()
    for owner in owners:
        owners += owner.__subclasses__()
        assert [name for name, spec in owner.declared.items() if SPECS.get(name) != spec] == []

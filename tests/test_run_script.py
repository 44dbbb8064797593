"""What ./run installs and when, with stand-ins for micromamba and Python."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

RUN = Path(__file__).parents[1] / "run"
PYTHON = """#!/bin/sh
echo "$*" >>"$CALLS"
case "$*" in *pip*) sleep 0.2; exit "${PIP_STATUS:-0}" ;; esac
"""
MICROMAMBA = """#!/bin/sh
mkdir -p "$DGL_TREELSTM_ENV/bin" "$DGL_TREELSTM_ENV/conda-meta"
for name in python ruff mypy; do cp "$(dirname "$0")/stand-in" "$DGL_TREELSTM_ENV/bin/$name"; done
"""

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="it needs flock")


@pytest.fixture
def start(tmp_path):
    for name, text in {"stand-in": PYTHON, "micromamba": MICROMAMBA}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    env = os.environ | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "DGL_TREELSTM_ENV": str(tmp_path / "env"),
        "CALLS": str(tmp_path / "calls"),
    }
    return lambda command, **more: subprocess.Popen([RUN, command], env=env | more)


def installed(tmp_path):
    return re.findall(r"pip install .*\[(\w+)\]", (tmp_path / "calls").read_text())


def test_the_tools_wait_until_they_are_needed_and_come_once(start, tmp_path):
    assert start("demo").wait() == 0
    assert installed(tmp_path) == ["all"]
    assert [run.wait() for run in [start("lint"), start("docs"), start("test")]] == [0, 0, 0]
    assert start("demo").wait() == 0
    assert installed(tmp_path) == ["all", "dev"]


def test_two_runs_on_a_bare_machine_build_once(start, tmp_path):
    assert [run.wait() for run in [start("lint"), start("docs")]] == [0, 0]
    assert installed(tmp_path) == ["all", "dev"]


def test_a_failed_install_stops_the_run_and_is_tried_again(start, tmp_path):
    assert start("demo").wait() == 0
    assert start("lint", PIP_STATUS="1").wait() == 1
    assert start("lint").wait() == 0
    assert installed(tmp_path) == ["all", "dev", "dev"]

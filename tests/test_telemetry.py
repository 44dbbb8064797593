"""Libraries are told not to report their use. Stand-ins play them, so no telemetry can run."""

import shutil
import subprocess

import pytest

from .helpers import ROOT, process_options, python

VARIABLES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")
CHOICES = pytest.mark.parametrize(("chosen", "seen"), [(None, "1"), ("0", "0")])


def environment(chosen):
    others = {key: x for key, x in process_options()["env"].items() if key not in VARIABLES}
    return others | dict.fromkeys(VARIABLES if chosen else (), chosen)


@CHOICES
def test_python_sets_the_variables_before_the_import(chosen, seen, write, tmp_path):
    write("onnxruntime.py", f"import os; print(*map(os.environ.get, {VARIABLES})); exit()")
    code = (
        "import sys; sys.path.insert(0, sys.argv[1]); "
        "import dgl_treelstm as dt; dt.load(sys.argv[2])"
    )
    done = python("-c", code, tmp_path, write("x.onnx", "x"), env=environment(chosen))
    assert done.stdout.split() == [seen, seen], done.stderr


@CHOICES
@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is absent")
def test_javascript_sets_the_variable_before_the_import(chosen, seen, write, tmp_path):
    stand_in = "console.log(process.env.ORT_DISABLE_TELEMETRY); process.exit();"
    write("node_modules/onnxruntime-node/index.js", stand_in)
    script = shutil.copy(ROOT / "examples" / "javascript" / "predict.js", tmp_path)
    done = subprocess.run(["node", script], env=environment(chosen), capture_output=True, text=True)
    assert done.stdout.split() == [seen], done.stderr

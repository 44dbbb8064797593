import json

import pytest
import torch

import dgl_treelstm as dt
from benchmarks.gpu_check import cells
from dgl_treelstm.engines.names import ENGINES

from .helpers import python

WITHOUT_SPACY = "import sys; sys.modules['spacy'] = None"
BROKEN = """
import os
import dgl_treelstm as dt

sound = dt.propagate

def propagate(batch, cell, *arguments, engine, **options):
    states = sound(batch, cell, *arguments, engine=engine, **options)
    name, h = type(cell).__name__, states["h"]
    if engine != "prop_nodes":
        return states
    if name == "HypernetworkCell":
        os._exit(9)
    if name == "LeafLSTMCell":
        raise dt.CellError("no")
    damaged = {
        "ChildSumTreeLSTMCell": h * 1.01,
        "NaryTreeLSTMCell": (h + h.detach()) / 2,
        "RecursiveCell": h / 0 * 0,
    }
    return {"h": damaged.get(name, h)}

dt.propagate = propagate
"""


@pytest.fixture
def gpu_check(write, tmp_path):
    def run(preamble, *arguments, code):
        main = "runpy.run_module('benchmarks.gpu_check', run_name='__main__')"
        script = write("a.py", f"{preamble}\nimport runpy\nif __name__ == '__main__': {main}")
        done = python(script, "--small", "--out", "a.json", *arguments, cwd=tmp_path)
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        report = json.loads((tmp_path / "a.json").read_text())
        assert report["passed"] == (code == 0)
        return {check["name"]: check for check in report["checks"]}

    return run


@pytest.mark.slow
def test_the_cpu_passes_on_every_engine(gpu_check):
    checks = gpu_check(WITHOUT_SPACY, "--device=cpu", code=0)
    assert {f"{cell} on {engine}" for cell in dt.cells.__all__ for engine in ENGINES} < set(checks)
    for name in ("ChildSumTreeLSTMCell on fused", "train translate on prop_nodes", "resume"):
        assert checks[name]["status"] == "passed"
    assert min(checks["epoch on fused"]["result"].values()) > 0


@pytest.mark.slow
def test_a_broken_engine_is_caught_and_the_rest_goes_on(gpu_check):
    checks = gpu_check(BROKEN, "--device=cpu", "--only=Cell on prop_nodes", code=1)
    causes = {name.split()[0]: check["cause"] for name, check in checks.items() if "cause" in check}
    assert causes.pop("NaryTreeLSTMCell").startswith("AssertionError: the gradient of x is off")
    assert causes == {
        "ChildSumTreeLSTMCell": "AssertionError: the result without gradients is off by 0.01, "
        "and may be by 0.001",
        "HypernetworkCell": "its process ended with the code 9",
        "LeafLSTMCell": "CellError: no",
        "RecursiveCell": "AssertionError: the result without gradients is off by nan, "
        "and may be by 0.001",
    }
    assert checks["UnfoldingCell on prop_nodes"]["status"] == "passed"


@pytest.mark.slow
def test_a_check_that_hangs_is_ended(gpu_check):
    hangs = (
        "import time, dgl_treelstm as dt, benchmarks.gpu_check.catalogue\n"
        "dt.fit = lambda *_, **__: time.sleep(600)"
    )
    checks = gpu_check(hangs, "--device=cpu", "--only=resume", "--seconds=6", code=1)
    assert "did not end" in checks["resume"]["cause"]


@pytest.mark.slow
def test_a_missing_device_is_no_pass(gpu_check):
    assert gpu_check("", "--device=cuda:99", code=2)["machine"]["status"] == "failed"


@pytest.mark.parametrize("name", cells.CELLS)
def test_the_checks_themselves_run_off_the_cpu(name):
    results = cells._run(name, cells._make(name), "prop_nodes", "meta", torch.float32)
    assert all(tensor.is_meta for tensor in results.values())

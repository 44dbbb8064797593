"""The data sets of DAGs and their pipelines, on tiny files."""

import itertools
import json
import random
import runpy
import sys

import numpy as np
import pytest

import dgl_treelstm as dt
from dgl_treelstm.datasets.aiger import Circuit, read_aiger
from dgl_treelstm.datasets.architectures import read_architectures
from dgl_treelstm.datasets.circuits import SPLITS
from pipelines.circuits import random_cone

from .helpers import ROOT

#: Inputs 1 and 2, and their XOR as node 5: not (1 and 2) and not (not 1 and not 2).
XOR = b"aig 5 2 0 1 3\n10\n\x02\x02\x03\x02\x01\x02i0 a\nc\nremark\n"


def test_aiger_gives_the_gates_and_simulation_their_probabilities(tmp_path):
    (path := tmp_path / "xor.aig").write_bytes(XOR)
    circuit = read_aiger(path)
    assert circuit == Circuit(2, [(4, 2), (5, 3), (9, 7)])
    sources, gates, inverted = circuit.edges()
    assert (sources.tolist(), gates.tolist()) == ([2, 1, 2, 1, 4, 3], [3, 3, 4, 4, 5, 5])
    assert inverted.tolist() == [False, False, True, True, True, True]
    np.testing.assert_allclose(circuit.simulate(50_000), [0, 0.5, 0.5, 0.25, 0.25, 0.5], atol=0.01)
    assert circuit.product_rule().tolist() == [0, 0.5, 0.5, 0.25, 0.25, 0.5625]


def test_aiger_numbers_take_several_bytes_and_may_look_like_line_ends(tmp_path):
    (path := tmp_path / "wide.aig").write_bytes(b"aig 101 100 0 1 1\n202\n\x0a\xbe\x01")
    assert read_aiger(path).gates == [(192, 2)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"aag 3 2 0 1 1\n", "starts with 'aig'"),
        (b"aig 2 1 1 0 0\n2\n", "latches"),
        (b"aig 9 2 0 1 3\n", "are not 9"),
        (XOR[:20], "ends after 1 of 3 gates"),
        (b"aig 3 2 0 1 1\n6\n\x02\x07", "does not read earlier nodes"),
        (b"aig 9999999999 9999999999 0 0 0\n", "nodes"),
    ],
)
def test_bad_aiger_is_refused(tmp_path, content, cause):
    (path := tmp_path / "bad.aig").write_bytes(content)
    with pytest.raises(dt.InputError, match=f"bad.aig.*{cause}"):
        read_aiger(path)


def test_a_line_of_enas_is_a_chain_with_skips(tmp_path):
    (path := tmp_path / "nets.txt").write_text("[[1], [4, 0], [5, 1, 0]], 0.73\n\n")
    edges = [(0, 1), (1, 2), (0, 3), (2, 3), (3, 4)]
    tags = ["input", "sep3", "avg3", "max3", "output"]
    assert read_architectures(path) == [(dt.Dag(edges, tags), 0.73)]
    for line in ("print(1)", "[[6]], 0.5", "[[1], [1]], 0.5", "[[1], [1, 2]], 0.5", "[[1]]"):
        path.write_text(f"[[1]], 0.5\n{line}\n")
        with pytest.raises(dt.InputError, match=r"nets\.txt:2: expected layers"):
            read_architectures(path)


@pytest.fixture
def data(tmp_path):
    layers = itertools.product(range(6), range(6), range(2))
    lines = [f"[[{a}], [{b}, {skip}]], 0.7{a}{skip}\n" for a, b, skip in layers]
    (tmp_path / "final_structures6.txt").write_text("".join(lines))
    for name in (*SPLITS["train"], *SPLITS["test"]):
        (tmp_path / f"{name}.aig").write_bytes(XOR)
    return tmp_path


def test_the_splits(data):
    enas = dt.datasets.enas(data)
    assert {name: len(rows) for name, rows in enas.items()} == {"train": 58, "dev": 6, "test": 8}
    assert len({row for rows in enas.values() for row in rows}) == 72
    epfl = dt.datasets.epfl(data)
    assert (len(epfl["train"]), len(epfl["test"])) == (9, 10)
    xor = epfl["test"][0]
    assert xor.tags == ("zero", "input", "input", "and", "and", "and")
    assert xor.edge_relations == ("wire", "wire", "not", "not", "not", "not")
    assert xor.targets == pytest.approx((None, None, None, 0.25, 0.25, 0.5), abs=0.01)


def test_a_cone_keeps_its_gates_functions():
    xor = Circuit(2, [(4, 2), (5, 3), (9, 7)])
    cones = [random_cone(xor, random.Random(seed)) for seed in range(20)]
    assert {tuple(cone.gates) for cone in cones} == {((4, 2),), ((5, 3),), tuple(xor.gates)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "metric", "baseline"),
    [
        ("enas", "rmse", "boosting on one-hot columns: rmse "),
        ("circuits", "gate_error", "product rule: gate error 0.02"),
    ],
)
def test_a_pipeline_reports_its_baseline(data, monkeypatch, capsys, name, metric, baseline):
    flags = ["--data-dir", data, "--out", data / "run", "--epochs=1", "--engine=planned"]
    monkeypatch.setattr(sys, "argv", [name, *map(str, flags)])
    runpy.run_path(str(ROOT / "pipelines" / f"{name}.py"), run_name="__main__")
    figure = json.loads((data / "run" / "metrics.json").read_text())[metric]
    assert f"{metric.replace('_', ' ')}: {figure:.3f}\n{baseline}" in capsys.readouterr().out

"""The kernels for CUDA, without a GPU: under Triton's interpreter, and through its compiler."""

import importlib.util
import logging
from types import SimpleNamespace

import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.compiler import engine, in_torch
from dgl_treelstm.compiler.gpu import backend as gpu
from dgl_treelstm.compiler.gpu import choosing
from dgl_treelstm.compiler.gpu.source import Source
from dgl_treelstm.engines import dispatch, planned

from .fused_helpers import forget_checks
from .helpers import ROOT, T, parses, process_options, python
from .own_cells import MeanCell

needs_triton = pytest.mark.skipif(
    not importlib.util.find_spec("triton"), reason="the extra triton is not installed"
)


def trials(variables, *arguments):
    env = process_options()["env"] | variables
    done = python("-m", "tests.triton_trials", *arguments, env=env, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.slow
@needs_triton
def test_interpreted_kernels_equal_prop_nodes():
    cells = "attention", "gated max", "normed GRU", "NaryTreeLSTMCell", "0", "1", "down"
    assert trials({"TRITON_INTERPRET": "1"}, "interpret", *cells) == list(cells)


@pytest.mark.slow
@needs_triton
def test_kernels_compile_for_sm_80_and_sm_90(tmp_path):
    assert len(trials({"TRITON_CACHE_DIR": str(tmp_path)}, "compile", "gated max")) == 4


@pytest.mark.slow
@needs_triton
def test_the_kernels_of_tag_hyper_compile_for_sm_80(tmp_path):
    compiled = trials({"TRITON_CACHE_DIR": str(tmp_path)}, "train", "tag-hyper")
    # The LSTM under the leaves, the hypernetwork and the encoder.
    assert sorted(compiled) == ["tag-hyper backward 80"] * 3 + ["tag-hyper forward 80"] * 3


@pytest.mark.slow
@needs_triton
def test_interpreted_arithmetic_equals_torchs():
    env = process_options()["env"] | {"TRITON_INTERPRET": "1"}
    done = python(
        "-m", "pytest", "tests/test_fused_arithmetic.py", "-k", "unary", env=env, cwd=ROOT
    )
    assert "1 passed" in done.stdout, done.stdout


def fails(*_):
    raise RuntimeError("Failed to find C compiler")


def adds_one(job, passes, backward):
    in_torch.run(job, passes, backward)
    for array, tensor in job.arrays.items():
        if array.kind == "state":
            tensor += 1


@pytest.mark.parametrize(
    ("name", "fault", "reason"),
    [("launch_of", fails, "Failed to find C compiler"), ("run", adds_one, "on the first batch")],
)
def test_auto_takes_a_kernel_only_if_it_passes(name, fault, reason, monkeypatch, caplog):
    monkeypatch.setattr(engine, "backend_for", lambda *_: gpu)
    forget_checks()
    monkeypatch.setattr(gpu, name, fault)
    dispatch.report_once.cache_clear()
    batch, cell = dt.batch(parses()), MeanCell(input_width=2, hidden_width=3)
    fields = cell.initial_state(torch.randn(batch.num_nodes, 2))
    with caplog.at_level(logging.WARNING):
        found, expected = (dt.propagate(batch, cell, fields, engine=e) for e in ("auto", "planned"))
    assert torch.equal(found["h"], expected["h"])
    assert reason in caplog.text


@pytest.fixture
def card(monkeypatch):
    """A stand-in for a GPU. It has a clock that only launches and planned sweeps advance."""
    card = SimpleNamespace(now=0, launch_time=1, planned_time=10, kernels=[])
    plain = planned.run

    def launch(job, passes, backward):
        card.now += card.launch_time
        card.kernels.append(Source(passes, backward, frozenset(job.rows)).text)
        in_torch.run(job, passes, backward)

    def run_planned(*given):
        card.now += card.planned_time
        return plain(*given)

    monkeypatch.setattr(engine, "backend_for", lambda *_: gpu)
    monkeypatch.setattr(gpu, "run", launch)
    monkeypatch.setattr(planned, "run", run_planned)
    monkeypatch.setattr(choosing, "time", SimpleNamespace(perf_counter=lambda: card.now))
    forget_checks()
    choosing._COMPILED.clear()
    return card


class Scaled(torch.nn.Module):
    def __init__(self, scale=lambda children: 1, dropout=0.0):
        super().__init__()
        self.scale, self.u, self.drop = scale, torch.nn.Linear(3, 3), torch.nn.Dropout(dropout)

    def message_func(self, edges):
        return {"h": edges.src["h"]}

    def reduce_func(self, nodes):
        mail = nodes.mailbox["h"]
        return {"h": self.drop(self.u(mail.sum(1)) * self.scale(mail)).tanh()}


def states(cell, batch, name="auto"):
    h = torch.arange(batch.num_nodes * 3.0).view(-1, 3).sin()
    return dt.propagate(batch, cell, {"h": h}, engine=name)["h"]


def star(children):
    return T("(S" + " (A)" * children + ")")


def time_of_a_later_call(card, cell, batch, name="auto"):
    states(cell, batch, name)
    before = card.now
    found = states(cell, batch, name)
    spent = card.now - before
    torch.testing.assert_close(found, states(cell, batch, "prop_nodes"))
    return spent


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_auto_takes_the_faster_engine_for_each_size_of_batch(card, mode):
    cell, small, large = Scaled(), dt.batch([star(2)]), dt.batch([star(2)] * 20)
    with mode():
        assert time_of_a_later_call(card, cell, small) == card.launch_time
        card.launch_time = 11
        assert time_of_a_later_call(card, cell, large) == card.planned_time
        assert time_of_a_later_call(card, cell, large, "fused") == card.launch_time


def test_the_timing_includes_the_backward_pass(card):
    cell, batch, card.launch_time = Scaled(), dt.batch([star(2)]), 6
    assert time_of_a_later_call(card, cell, batch) == card.planned_time
    with torch.no_grad():
        assert time_of_a_later_call(card, cell, batch) == card.launch_time


def test_the_timing_leaves_random_numbers_and_gradients_alone(card):
    cell, batch, found = Scaled(dropout=0.5), dt.batch([star(2)] * 9), []
    for _ in range(2):
        torch.manual_seed(1)
        found.append(states(cell, batch))
    assert torch.equal(*found)
    assert cell.u.weight.grad is None


def test_auto_compiles_a_bounded_number_of_kernels(card):
    cell = Scaled(lambda mail: mail.shape[1] ** -0.5)
    states(cell, dt.batch(map(star, range(1, 9))))
    assert not card.kernels, "a kernel with a branch for each of eight numbers of children"
    for children in range(2, 14):
        batch = dt.batch([star(children)])
        torch.testing.assert_close(states(cell, batch), states(cell, batch, "prop_nodes"))
    assert len(set(card.kernels)) == 2 * choosing.MOST_SWEEPS  # Forward and backward.


@pytest.mark.slow
@needs_triton
def test_the_device_check_times_the_kernel():
    (keys,) = trials({"TRITON_INTERPRET": "1"}, "time", "mean")
    assert {"triton_milliseconds", "planned_milliseconds"} < set(keys.split())

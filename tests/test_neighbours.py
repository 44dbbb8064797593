"""The engines beside other software: without LLVM, on a changed torch, and under its compiler."""

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad

import dgl_treelstm as dt
from dgl_treelstm.compiler import engine
from dgl_treelstm.compiler.expressions import Unsuited
from dgl_treelstm.compiler.tracing.tape import Form

from .helpers import ROOT, parses, python
from .own_cells import MeanCell

WITHOUT_LLVM = """
import sys
if sys.argv[1] == "absent":
    sys.modules["llvmlite"] = None
else:
    import llvmlite.binding
    del llvmlite.binding.create_pass_builder  # It came with 0.44.
import logging, torch, dgl_treelstm as dt
logging.basicConfig(level="INFO")
batch = dt.batch([dt.Tree.from_brackets("(S (A a) (P (B b) (C c)))")])
cell = dt.cells.ChildSumTreeLSTMCell(input_width=2, hidden_width=3)
fields = cell.initial_state(torch.randn(5, 2))
engines = "prop_nodes", "planned", "auto", "auto"
first, *rest = (dt.propagate(batch, cell, fields, engine=e)["h"] for e in engines)
assert all(torch.allclose(first, h) for h in rest)
"""


@pytest.mark.slow
@pytest.mark.parametrize("llvmlite", ["absent", "old"])
def test_without_a_recent_llvmlite_cells_run_on_planned(llvmlite):
    done = python("-c", WITHOUT_LLVM, llvmlite, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("needs llvmlite 0.44 or later") == 1


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (torch._C, "_is_any_autocast_enabled"),
        (torch._C, "_are_functorch_transforms_active"),
        (torch._C, "_has_storage"),
        (forward_ad, "_current_level"),
        (nn.modules.module, "_global_forward_hooks"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_private_name_that_torch_has_lost_means_planned(owner, name, monkeypatch, said):
    batch, cell = dt.batch(parses()), dt.cells.RecursiveCell(input_width=2, hidden_width=3)
    for layer in cell.children():  # Torch's own way of calling a layer reads the global hooks.
        monkeypatch.setattr(type(layer), "__call__", type(layer).forward)
    fields = cell.initial_state(torch.randn(batch.num_nodes, 2))
    expected = dt.propagate(batch, cell, fields, engine="planned")["h"]
    monkeypatch.delattr(owner, name)
    for _ in range(2):
        assert torch.equal(dt.propagate(batch, cell, fields)["h"], expected)
    (line,) = said()
    assert f"has no {name}" in line


@pytest.mark.parametrize(("capability", "is_taken"), [((7, 5), False), ((8, 0), True)])
def test_triton_is_left_alone_on_cards_that_it_does_not_support(capability, is_taken, monkeypatch):
    monkeypatch.setattr(engine, "_has_triton", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    given = Form((), (), torch.float32, torch.device("cuda")), []
    if is_taken:
        assert engine.backend_for(*given) is engine.gpu
    else:
        with pytest.raises(Unsuited, match="compute capability 8"):
            engine.backend_for(*given)


@pytest.mark.slow
def test_torchs_compiler_leaves_propagate_opaque(said):
    cell, head, graphs = MeanCell(input_width=2, hidden_width=3), nn.Linear(3, 1), []

    def network(batch, x):
        return head(dt.propagate(batch, cell, cell.initial_state(x))["h"]).sum()

    compiled = torch.compile(
        network, backend=lambda graph, _: graphs.append(graph) or graph, dynamic=True
    )
    for seed in range(2):
        batch = dt.batch(parses(seed=seed))
        x = torch.randn(batch.num_nodes, 2)
        found, expected = (
            torch.autograd.grad(f(batch, x), cell.u.weight) for f in (compiled, network)
        )
        torch.testing.assert_close(found, expected)
    assert len(graphs) == 2, "one before the sweep, and one after it"
    assert not [line for line in said() if "planned" in line]

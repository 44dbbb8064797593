import pickle
from functools import partial
from types import SimpleNamespace

import dgl
import pytest
import torch
from hypothesis import given, strategies

import dgl_treelstm as dt
from dgl_treelstm import cells
from dgl_treelstm.compiler import engine, in_torch
from dgl_treelstm.compiler.cpu import backend as cpu
from dgl_treelstm.compiler.cpu import threads
from dgl_treelstm.compiler.cpu.machine_code import FEATURES
from dgl_treelstm.compiler.cpu.product import compiled_matmul
from dgl_treelstm.compiler.linear import linear
from dgl_treelstm.engines import products

from .helpers import ROOT, T, parses, python
from .references import assert_same_with_gradients

CHAINS = [T("(A (B (C (D))))"), T("(A)"), T("(A (B))")]
FUSED = {
    "lstm": (cells.LeafLSTMCell, lambda count: CHAINS * (count // 3)),
    "hypernetwork": (cells.HypernetworkCell, parses),
    "row-scaled": (cells.RowScaledCell, parses),
    "as printed": (partial(cells.RowScaledCell, candidate="sigmoid"), parses),
    "binary": (cells.NaryTreeLSTMCell, partial(parses, least=1)),
    "ternary": (partial(cells.NaryTreeLSTMCell, max_children=3), partial(parses, most=3, least=1)),
    "child-sum": (cells.ChildSumTreeLSTMCell, partial(parses, most=5, least=1)),
    "recursive": (cells.RecursiveCell, partial(parses, least=1)),
    "gru": (cells.TreeGRUCell, partial(parses, most=5, least=1)),
    "tree-memory": (partial(cells.TreeMemoryCell, memory_maps=True), partial(parses, least=1)),
    "top-down": (cells.TopDownLSTMCell, lambda count: CHAINS * (count // 3)),
}
every_kernel = pytest.mark.parametrize("name", FUSED)


@pytest.fixture(params=["compiled", "torch only"])
def backend(request, monkeypatch):
    if request.param == "torch only":
        monkeypatch.setattr(engine, "backend_for", lambda *_: in_torch)


def random_fields(cell, size, width, dtype):
    narrower = "" if isinstance(cell, cells.TreeMemoryCell) else "x"
    return {
        key: torch.randn(size, width - (key == narrower), dtype=dtype, requires_grad=True)
        for key in "xhc"
    }


def compare(graph, size, cell, width, dtype, tolerance):
    fields = random_fields(cell, size, width, dtype)
    found, expected = (
        torch.cat([(s := dt.propagate(graph, cell, fields, engine=name))["h"], s["c"]])
        for name in ("fused", "prop_nodes")
    )
    assert_same_with_gradients(found, expected, [*fields.values(), *cell.parameters()], tolerance)
    with torch.no_grad():
        inferred = dt.propagate(graph, cell, fields, engine="fused")["h"]
    # On some processors, MKL rounds a product by how its operands lie in memory.
    rounding = 16 * torch.finfo(dtype).eps
    torch.testing.assert_close(inferred, found[:size], rtol=rounding, atol=rounding)


@every_kernel
@pytest.mark.parametrize(
    ("width", "dtype", "count", "tolerance"),
    [(3, torch.float64, 1, 1e-10), (37, torch.float32, 2, 2e-4)],
)
@pytest.mark.usefixtures("backend")
def test_fused_matches_prop_nodes(name, width, dtype, count, tolerance, monkeypatch):
    monkeypatch.setattr(cpu, "lane_count", lambda wanted: max(1, min(count, wanted)))
    make, trees = FUSED[name]
    for batch in (dt.batch(trees(90)), dt.batch([T("(UH Wow)")] * 2)):
        compare(
            batch,
            batch.num_nodes,
            make(input_width=width - 1, hidden_width=width).to(dtype),
            width,
            dtype,
            tolerance,
        )


@pytest.mark.usefixtures("backend")
def test_fused_on_a_dag():
    graph = dgl.graph(([0, 0, 1, 1, 2, 3, 0], [2, 3, 2, 3, 4, 4, 4]))
    compare(
        graph,
        5,
        cells.ChildSumTreeLSTMCell(input_width=3, hidden_width=4).double(),
        4,
        torch.float64,
        1e-10,
    )


@pytest.mark.slow
@every_kernel
def test_gradcheck(name):
    make, trees = FUSED[name]
    batch, cell = dt.batch(trees(3)), make(input_width=1, hidden_width=2).double()
    fields = random_fields(cell, batch.num_nodes, 2, torch.float64)

    def run(*_):  # gradcheck perturbs the fields and the parameters in place.
        states = dt.propagate(batch, cell, fields, engine="fused")
        return states["h"], states["c"]

    assert torch.autograd.gradcheck(run, (*fields.values(), *cell.parameters()), fast_mode=True)


def test_threads_give_the_same_bits_each_time():
    batch, cell = dt.batch(parses(90)), cells.RowScaledCell(input_width=7, hidden_width=8)
    fields, runs = random_fields(cell, batch.num_nodes, 8, torch.float32), []
    for count in (1, 2, 2):
        torch.set_num_threads(count)
        h = dt.propagate(batch, cell, fields, engine="fused")["h"]
        runs.append([h, *torch.autograd.grad(h.sum(), [*fields.values(), *cell.parameters()])])
    torch.testing.assert_close(runs[0], runs[1], atol=1e-4, rtol=1e-4)
    assert all(map(torch.equal, runs[1], runs[2]))


def test_a_used_batch_can_be_pickled():
    batch, cell = dt.batch(parses()), cells.RecursiveCell(input_width=3, hidden_width=4)
    fields = random_fields(cell, batch.num_nodes, 4, torch.float32)
    expected = dt.propagate(batch, cell, fields, engine="fused")["h"]
    batch = pickle.loads(pickle.dumps(batch))
    assert not batch._schedule("up")._plans
    assert torch.equal(dt.propagate(batch, cell, fields, engine="fused")["h"], expected)


def test_wide_cells_and_levels_of_many_blocks():
    batch = dt.batch(parses(120, 5, most=4, least=1))
    cell = cells.ChildSumTreeLSTMCell(input_width=129, hidden_width=130)
    compare(batch, batch.num_nodes, cell.double(), 130, torch.float64, 1e-9)


@pytest.mark.parametrize("function", [torch.tanh, torch.sigmoid, torch.exp, torch.erf])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-6), (torch.float64, 1e-14)])
def test_functions_are_exact_over_their_range(function, dtype, tolerance):
    sizes = torch.cat(
        [torch.logspace(-20, 1.9, 2000), torch.tensor([0, 1e4, torch.inf, torch.nan])]
    )
    x = torch.stack([sizes, -sizes]).to(dtype)
    cell = SimpleNamespace(
        message_func=lambda edges: {},
        reduce_func=lambda nodes: {},
        apply_node_func=lambda nodes: {"y": function(nodes.data["x"])},
    )
    found = dt.propagate(dt.batch([T("(A (B))")]), cell, {"x": x}, engine="fused")["y"]
    margin = tolerance if function is torch.erf else 0
    torch.testing.assert_close(found, function(x), rtol=tolerance, atol=margin, equal_nan=True)


NARROW = """
import sys, pytest
from dgl_treelstm.compiler.cpu import machine_code
machine_code.PROCESSOR, machine_code.FEATURES = sys.argv[1:]
raise SystemExit(pytest.main(["-q", "tests/test_fused.py", "-k", "child-sum and compiled and 37"]))
"""


@pytest.mark.slow
@pytest.mark.skipif("+avx512f" not in FEATURES, reason="the other tests cover narrow registers")
@pytest.mark.parametrize("processor", [("haswell", "+avx2,+fma"), ("x86-64", "")])
def test_processors_with_narrower_registers(processor):
    done = python("-c", NARROW, *processor, cwd=ROOT)
    assert "1 passed" in done.stdout, done.stdout


def test_threads_without_openmp(monkeypatch):
    monkeypatch.setattr(threads, "parallel_entry", lambda: None)
    torch.set_num_threads(2)
    a, b = torch.randn(200, 100), torch.randn(100, 90)
    torch.testing.assert_close(compiled_matmul(a, b), a @ b, atol=1e-4, rtol=1e-4)


@given(
    *[strategies.sampled_from([1, 3, 8, 15, 33, 130, 330])] * 3,
    strategies.booleans(),
    strategies.booleans(),
    strategies.integers(1, 2),
)
def test_the_compiled_product(rows, depth, columns, turn_a, turn_b, count):
    torch.set_num_threads(count)
    a = torch.randn(depth, rows).T if turn_a else torch.randn(rows, depth)
    b = torch.randn(columns, depth).T if turn_b else torch.randn(depth, columns)
    torch.testing.assert_close(
        compiled_matmul(a, b), (a.double() @ b.double()).float(), atol=2e-4, rtol=1e-5
    )


def test_extreme_and_missing_values_pass_through():
    batch, cell = (
        dt.batch([T("(S (A) (B))")] * 3),
        cells.NaryTreeLSTMCell(input_width=1, hidden_width=2),
    )
    fields = {
        "x": torch.tensor([1e6, -1e6, torch.nan]).repeat_interleave(3)[:, None],
        "h": torch.ones(9, 2),
        "c": torch.ones(9, 2),
    }
    torch.testing.assert_close(
        *(dt.propagate(batch, cell, fields, engine=name)["h"] for name in ("fused", "planned")),
        equal_nan=True,
    )


def test_a_linear_layer_through_the_compiled_product_passes_gradcheck(monkeypatch):
    monkeypatch.setattr(cpu, "matmul", compiled_matmul)
    x, weight, bias = (
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in ((33, 2), (3, 2), (3,))
    )
    result = linear(x, weight, bias)
    assert type(result.grad_fn).__name__ == "_LinearBackward"
    torch.testing.assert_close(result, x @ weight.T + bias)
    assert torch.autograd.gradcheck(linear, (x, weight, bias))
    assert torch.autograd.gradgradcheck(linear, (x, weight, bias))


def test_the_decoders_linear_layer_is_torchs_also_under_transforms_and_autocast():
    ours, x = products.Linear(90, 70), torch.randn(400, 90, requires_grad=True)
    theirs = partial(torch.nn.functional.linear, weight=ours.weight, bias=ours.bias)

    def results(layer):
        gradients = torch.autograd.grad(layer(x).sin().mean(), [x, *ours.parameters()])
        with torch.autocast("cpu"):
            short = layer(x)
        return layer(x), gradients, short, torch.vmap(layer)(x[None])

    torch.testing.assert_close(results(ours), results(theirs))

"""Run as a program, since Triton decides at import whether it interprets or compiles."""

import sys

import torch

import dgl_treelstm as dt
from benchmarks.gpu_check import kernel as timing
from benchmarks.own_cells import CELLS
from dgl_treelstm.compiler import engine, in_torch
from dgl_treelstm.compiler.gpu import backend as gpu
from dgl_treelstm.compiler.gpu import choosing
from dgl_treelstm.engines.fields import Lookup
from dgl_treelstm.engines.initial_state import run_cell

from .dags import random_dag
from .helpers import T, parses
from .random_cells import RandomCell
from .references import assert_same_with_gradients


def trial(name, width):
    """A function from an engine to a result, and the variables that the result depends on."""
    torch.manual_seed(0)
    # The last tree has more leaves and edges than fit into one tile.
    trees = [*parses(2, 5, most=3, least=1), T("(S " + "(A (B)) " * 17 + ")")]
    if name in ("up", "down"):
        # A node with more readers than a tile has rows, and one with that many edges.
        fan = dt.Dag([(18, n) for n in range(18)] + [(n // 2, 19) for n in range(20)])
        batch = dt.batch([random_dag(3), fan, random_dag(4)])
        cell = dt.cells.DAGNNCell(input_width=7, hidden_width=width, edge_width=2)
        x = Lookup(torch.randn(4, 7, requires_grad=True), torch.randint(4, (batch.num_nodes,)))
        edata = {"edge": torch.randn(len(batch.edges), 2, requires_grad=True)}
        return (
            lambda way: run_cell(cell, batch, x, way, name, edata)["h"],
            [x.table, edata["edge"], *cell.parameters()],
        )
    if name.isdigit():
        batch, cell = dt.batch(parses(3, 4, int(name), most=2)), RandomCell(int(name), width)
        fields = {key: torch.randn(batch.num_nodes, width, requires_grad=True) for key in "xhc"}
        edata = {"w": torch.randn(batch.num_nodes - len(batch), width)}
        return (
            lambda name: dt.propagate(batch, cell, fields, edata=edata, engine=name)["h"],
            [*fields.values(), *cell.parameters()],
        )
    cell = (CELLS.get(name) or getattr(dt.cells, name))(input_width=7, hidden_width=width).eval()
    batch = dt.batch(parses(3, 5) if cell.max_children else trees)
    x = Lookup(torch.randn(4, 7, requires_grad=True), torch.randint(4, (batch.num_nodes,)))
    return lambda name: run_cell(cell, batch, x, name)["h"], [x.table, *cell.parameters()]


def interpret(name):
    launches, launch = [], gpu.run
    gpu.run = lambda *given: launches.append(launch(*given))
    run, variables = trial(name, 70 if name == "attention" else 5)
    assert_same_with_gradients(run("fused"), run("prop_nodes"), variables, 1e-4)
    gpu.run = launch
    assert len(launches) == 2, "one launch forward, and one backward"
    print(name)


def time_as_on_a_gpu(name):
    choosing._ROUNDS = 1
    print(*timing.measure(name, "cpu", 1, 1))


def compile_at_each_launch(name, capabilities):
    """Torch's operations then do the kernel's work."""
    import triton
    from triton.backends.compiler import GPUTarget

    kinds, seen = {torch.float32: "*fp32", torch.int64: "*i64"}, []

    def compile_instead(job, passes, backward):
        kernel, arguments = gpu.launch_of(job, passes, backward)
        signature = {
            key: kinds[value.dtype] if isinstance(value, torch.Tensor) else "i32"
            for key, value in zip(kernel.arg_names, arguments, strict=True)
        }
        seen.append(kernel)
        for capability in capabilities if seen.count(kernel) == 1 else ():
            source = triton.compiler.ASTSource(kernel, signature)
            compiled = triton.compile(source, GPUTarget("cuda", capability, 32), gpu.OPTIONS)
            assert f".target sm_{capability}" in compiled.asm["ptx"]
            assert compiled.asm["cubin"]
            assert compiled.metadata.shared <= 48 * 1024
            print(name, "backward" if backward else "forward", capability)
        in_torch.run(job, passes, backward)

    gpu.run = compile_instead


def compile_for_two_cards(name):
    compile_at_each_launch(name, (80, 90))
    trial(name, 100)[0]("fused").sum().backward()


def compile_a_training_run(name):
    """All kernels of a model at its default widths, over several batches and an evaluation."""
    compile_at_each_launch(name, [80])
    rows = [(tree, "ab"[n % 2]) for n, (tree, _) in enumerate(dt.datasets.questions()[:6])]
    dt.fit("classify", rows, rows, model=name, engine="fused", epochs=1, batch_size=2, device="cpu")


WAYS = {
    "interpret": interpret,
    "compile": compile_for_two_cards,
    "train": compile_a_training_run,
    "time": time_as_on_a_gpu,
}

if __name__ == "__main__":
    engine.backend_for = lambda *_: gpu
    engine.disagreement = lambda *_: ""
    for name in sys.argv[2:]:
        WAYS[sys.argv[1]](name)

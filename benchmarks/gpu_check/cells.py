"""One cell on one engine and device in float32, against ``planned`` on the CPU in float64."""

from __future__ import annotations

import copy
import inspect
import random
from typing import Any

import torch
from torch import Tensor, nn

import dgl_treelstm as dt
from dgl_treelstm.engines.dgl_backend import load_dgl

from .comparing import Skipped, largest_error, random_parse

WIDTH = 24
BUILT_IN = "DGL's built-in functions"
CELLS = (*dt.cells.__all__, BUILT_IN)
DOWNWARD = ("SplitGatedCell", "TopDownLSTMCell", "UnfoldingCell")
#: The engines that take any cell.
GENERAL = ("auto", "prop_nodes", "planned")


class _BuiltIn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        fn = load_dgl().function
        self.message_func, self.reduce_func = fn.u_mul_v("h", "x", "m"), fn.sum("m", "sum")
        self.layer = nn.Linear(WIDTH, WIDTH)

    def apply_node_func(self, nodes: Any) -> dict[str, Tensor]:
        return {"h": self.layer(nodes.data["sum"] + nodes.data["h"]).tanh()}


def _make(name: str) -> Any:
    if name == BUILT_IN:
        return _BuiltIn()
    if name == "Bidirectional":
        return dt.cells.Bidirectional(_make("ChildSumTreeLSTMCell"), _make("TopDownLSTMCell"))
    kind = getattr(dt.cells, name)
    widths = {"input_width", "hidden_width", "tag_width"} & set(inspect.signature(kind).parameters)
    return kind(**dict.fromkeys(widths, WIDTH))


def _trees(name: str, cell: Any) -> list[dt.Tree]:
    most = 2 if name in DOWNWARD else getattr(cell, "max_children", None) or 5
    if most == 1:
        return [dt.Tree.from_brackets("(A " * depth + "a" + ")" * depth) for depth in range(1, 13)]
    least, rng = getattr(cell, "min_children", 1), random.Random(0)
    return [random_parse(["a"] * words, rng, least, most) for words in range(1, 25, 2)]


def _run(name: str, cell: Any, engine: str, device: str, dtype: torch.dtype) -> dict[str, Tensor]:
    cell = copy.deepcopy(cell).to(device, dtype)
    batch = dt.batch(_trees(name, cell)).to(device)
    noise = torch.randn(5, batch.num_nodes, WIDTH, generator=torch.Generator().manual_seed(0))
    weights, *inputs = noise.to(device, dtype)
    given = dict(zip(("x", "h", "c", "tag"), inputs, strict=True))
    given = {key: tensor.clone().requires_grad_() for key, tensor in given.items()}

    def states() -> Tensor:
        if name == "Bidirectional":
            both: Tensor = cell(batch, cell.up.initial_state(given["x"]), engine=engine)
            return both
        memory = [given["c"]] if name == "SplitGatedCell" else []
        start = cell.initial_state(given["x"], *memory) if hasattr(cell, "initial_state") else {}
        way: Any = "down" if name in DOWNWARD else "up"
        found = dt.propagate(batch, cell, given | start, direction=way, engine=engine)
        return found[getattr(cell, "output_field", "h")]

    with torch.no_grad():
        results = {"the result without gradients": states()}
    results["the result"] = h = states()
    if h.device != weights.device:
        raise AssertionError(f"the result is on {h.device}")
    (h.view(len(h), -1, WIDTH) * weights[:, None]).sum().backward()
    for key, tensor in (given | dict(cell.named_parameters())).items():
        results[f"the gradient of {key}"] = 0 * tensor if tensor.grad is None else tensor.grad
    return results


def _refusal(name: str, cell: Any, engine: str) -> str | None:
    """Why an engine does not take a cell on the CPU either, if it need not."""
    if engine in GENERAL or name == "ChildSumTreeLSTMCell":
        return None
    try:
        _run(name, cell, engine, "cpu", torch.float32)
    except dt.CellError as error:
        return str(error)
    return None


def compare(name: str, engine: str, device: str) -> dict[str, Any]:
    torch.manual_seed(0)
    cell = _make(name).eval()
    try:
        found = _run(name, cell, engine, device, torch.float32)
    except dt.CellError:
        if refusal := _refusal(name, cell, engine):
            raise Skipped(refusal) from None
        raise
    expected = _run(name, cell, "planned", "cpu", torch.float64)
    return {"largest_error": largest_error(found, expected, 1e-3)}

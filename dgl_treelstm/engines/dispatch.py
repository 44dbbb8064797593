"""``propagate``: one entry to all the engines."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from functools import cache
from typing import Any

import torch
from torch import Tensor

from dgl_treelstm.compiler.expressions import Faulty, Unfusable, Unsuited
from dgl_treelstm.support.errors import CellError, InputError
from dgl_treelstm.support.logs import log

from . import fused, planned, prop_nodes
from .batching import Batch, Chain, Direction, to_device
from .checks import check_cell_fits, check_rows
from .fields import Field, Fields, Tensors, dense, table_of
from .graph_adapters import adapted
from .names import ENGINES
from .openmp import share_cores
from .schedule import Schedule, uncompiled


@uncompiled
def propagate(
    graph: Batch | Chain | Any,
    cell: Any,
    ndata: Mapping[str, Field] | None = None,
    *,
    edata: Mapping[str, Tensor] | None = None,
    direction: Direction = "up",
    engine: str = "auto",
) -> dict[str, Tensor]:
    """Run a cell over a graph in topological order, and return every node field.

    The cell's functions mean what they do in DGL. Each gets its own copies of the fields, with
    ``dgl.NID`` and ``dgl.EID`` among them, and may change them in place. DGL's built-in functions,
    such as ``fn.copy_u`` and ``fn.sum``, work on every engine, and a built-in reduce function gives
    zeros at leaves. ``edges.edges()`` gives the whole graph's ends and ids. The order of the nodes
    and edges within a call is not DGL's. It is an error to return a result that its field would
    round, such as floats for a field of integers.

    All engines give the same values and gradients up to rounding, with these exceptions. Each
    draws other random numbers for dropout. Where torch gives a NaN gradient because an unused value
    has an infinite slope, ``fused`` may give the finite one. Under autocast, ``fused`` keeps the
    weights' precision. It also ignores a ``TorchDispatchMode``, and a patch of anything that a
    torch function calls inside, so use ``planned`` for those.

    Args:
        graph: A :class:`Batch`, a chain of one, any acyclic ``DGLGraph``, or an acyclic ``Data`` or
            ``Batch`` of PyTorch Geometric, whose tensors with a row for each node or edge are its
            fields. It is left as it was. Mailboxes follow the edge field ``position``, or the
            order of the edges where there is none.
        cell: Any object with DGL's ``message_func``, ``reduce_func`` and, optionally,
            ``apply_node_func``. Without the last, leaves keep the values that they were given.
        ndata, edata: Fields with a row for each node or edge, laid over the graph's own. A node
            field may be a :class:`Lookup`; it is then returned only if the cell writes it. A
            batch's edges are in the order of ``batch.graph``'s.
        direction: ``up`` follows the edges, child to parent; ``down`` runs against them.
        engine: ``prop_nodes``, ``planned``, ``fused``, or ``auto`` for the fastest that applies.
            An engine asked for by name runs or raises. A chain leaves DGL nothing to schedule, so
            there ``prop_nodes`` calls the cell's functions as ``planned`` does. Its backward pass
            takes time in proportion to levels times nodes, so it is slow on deep trees.
    """
    if record := getattr(graph, "record_sweep", None):  # An export's stand-in.
        return record(cell, ndata or {}, edata or {}, direction, starts=False)
    if engine not in ENGINES:
        raise InputError(f"the engine is one of {', '.join(ENGINES)}, not {engine!r}")
    if engine == "prop_nodes" and isinstance(graph, Chain):
        engine = "planned"
    schedule, ndata, edata = prepared(graph, ndata, edata, direction)
    check_cell_fits(cell, schedule, ndata)
    given = {key: field for key, field in ndata.items() if isinstance(field, Tensor)}
    return given | _sweep(schedule, cell, ndata, edata, engine)


def prepared(
    graph: Any, ndata: Fields | None, edata: Mapping[str, Tensor] | None, direction: Direction
) -> tuple[Schedule, Fields, Tensors]:
    """A graph's schedule and all its node and edge fields, the latter in the schedule's order."""
    share_cores()
    if direction not in ("up", "down"):
        raise InputError(f"the direction is 'up' or 'down', not {direction!r}")
    if isinstance(graph, Chain):
        if edata or direction == "down":
            raise InputError("a chain runs in its own order, and has no edge fields")
        return graph.schedule, ndata or {}, {}
    ndata, edata = dict(ndata or {}), dict(edata or {})
    own: Any = vars(graph).get("graph") if isinstance(graph, Batch) else adapted(graph, ndata)
    home = graph.device if isinstance(graph, Batch) else own.device
    device = next((t.device for t in map(table_of, ndata.values()) if isinstance(t, Tensor)), home)
    if own is not None:  # The given fields stay first, since a sweep takes its type from them.
        ndata |= {key: own.ndata[key].to(device) for key in own.ndata if key not in ndata}
        edata |= {key: own.edata[key].to(device) for key in own.edata if key not in edata}
    if isinstance(graph, Batch):
        schedule = graph._schedule(direction)
        edata.setdefault("position", to_device(graph._positions(), device))
    else:
        schedule = own.schedule(direction, edata.get("position"))
    check_rows("edge", edata, len(schedule.sources))
    if not schedule.keeps_edge_order:
        ids = to_device(schedule.edge_ids, device)
        edata = {key: tensor.index_select(0, ids) for key, tensor in edata.items()}
    return schedule, ndata, edata


def _sweep(schedule: Schedule, cell: Any, ndata: Fields, edata: Tensors, engine: str) -> Tensors:
    """Choose the engine and run it. The result has at least the fields that the cell writes."""

    def run_plainly() -> Tensors:
        device = next((table_of(field).device for field in ndata.values()), torch.device("cpu"))
        run = prop_nodes.run if engine == "prop_nodes" else planned.run
        return run(schedule, cell, {key: dense(f) for key, f in ndata.items()}, edata, device)

    if engine in ("prop_nodes", "planned") or not len(
        schedule.sources
    ):  # No edge, nothing to fuse.
        return run_plainly()
    try:
        return fused.run(schedule, cell, ndata, edata, by_name=engine == "fused", starts=False)
    except Unfusable as error:
        refusal = error.with_traceback(None)
    name = type(cell).__name__
    if engine == "fused":
        if isinstance(refusal, Faulty):
            run_plainly()  # It raises the cell's own mistake, with the tree and the node.
        raise CellError(f"{name} cannot be fused, because {refusal}: use the engine 'planned'")
    states = run_plainly()
    level = logging.INFO if isinstance(refusal, Unsuited) else logging.WARNING
    report_once(level, f"{name} runs on the slower engine 'planned', because {refusal}")
    return states


@cache
def report_once(level: int, line: str) -> None:
    """Log a line, unless this process has logged it before."""
    log.log(level, "%s", line)

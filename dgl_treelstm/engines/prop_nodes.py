"""The reference engine: DGL's own ``prop_nodes``."""

from __future__ import annotations

from typing import Any

import torch

from ..errors import CellError
from ..graphs.backend import graph_on, load_dgl
from ..graphs.schedule import Schedule
from .checks import CheckedCell, is_builtin
from .fields import Tensors


def run(
    schedule: Schedule, cell: Any, ndata: Tensors, edata: Tensors, device: torch.device
) -> Tensors:
    # DGL fills mailboxes in storage order, so the graph is built anew from edges in child order.
    edges = torch.from_numpy(schedule.sources), torch.from_numpy(schedule.destinations)
    graph = graph_on(load_dgl().graph(edges, num_nodes=schedule.num_nodes), device)
    graph.ndata.update(ndata)
    graph.edata.update(edata)
    checked = CheckedCell(cell, schedule, ndata)
    frontiers = [frontier.to(device) for frontier in schedule.frontiers()]
    if not is_builtin(checked.reduce):
        # No message reaches a leaf, and DGL would warn about that.
        leaves = frontiers.pop(0)
        if checked.apply is not None:
            graph.apply_nodes(checked.apply, leaves)
    try:
        graph.prop_nodes(frontiers, checked.message, checked.reduce, checked.apply)
    except KeyError as error:
        raise CellError(
            f"a built-in function of {type(cell).__name__} needs the field {error}, which is missing"
        ) from error
    return dict(graph.ndata)

"""Two cells up the same trees, of which the upper reads the lower's states."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from . import prop_nodes
from .batching import Batch, to_device
from .checks import check_cell_fits, check_rows
from .dispatch import propagate
from .fields import Fields, dense, table_of


def propagate_stacked(
    batch: Batch, lower: tuple[Any, Fields], upper: tuple[Any, Fields], engine: str
) -> Tensor:
    """The upper cell's ``h``, with the lower's ``h`` as its ``x``. Each comes with its fields.

    DGL takes longer over a frontier than a cell does, so under ``prop_nodes`` both cells share one
    traversal.
    """
    if engine != "prop_nodes":
        x = propagate(batch, *lower, engine=engine)["h"]
        return propagate(batch, upper[0], {"x": x, **upper[1]}, engine=engine)["h"]
    schedule, device = batch._schedule("up"), table_of(lower[1]["h"]).device
    edata = {"position": to_device(batch._positions(), device)}

    def state_of(cell: Any, fields: Fields, **more: Tensor) -> prop_nodes.State:
        check_rows("node", fields, schedule.num_nodes)
        check_cell_fits(cell, schedule)
        ndata = more | {key: dense(field) for key, field in fields.items()}
        return prop_nodes.State(schedule, cell, ndata, edata)

    below = state_of(*lower)
    above = state_of(*upper, x=below.ndata["h"])

    def step(frontier: prop_nodes.Frontier) -> None:
        if "h" in (written := below.step(frontier)):
            above.write(frontier.nodes, {"x": written["h"]})
        above.step(frontier)

    prop_nodes.traverse(schedule, device, step)
    return above.ndata["h"]

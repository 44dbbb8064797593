"""Running a cell from each node's input: its initial state, then the sweep."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from torch import Tensor

from dgl_treelstm.compiler.expressions import Unfusable
from dgl_treelstm.compiler.tracing.traces import starts_row_by_row
from dgl_treelstm.support.errors import CellError

from . import fused
from .batching import Batch, Direction
from .checks import check_cell_fits
from .dispatch import prepared, propagate
from .fields import Field, Lookup, Tensors, dense
from .schedule import uncompiled


@uncompiled
def run_cell(
    cell: Any,
    batch: Batch,
    x: Field,
    engine: str,
    direction: Direction = "up",
    edata: Tensors | None = None,
    **more: Tensor,
) -> Tensors:
    """Run a cell that has ``initial_state`` and ``output_field``; ``more`` are further node fields.

    Returns at least the fields that the cell wrote, and its output.
    """
    if record := getattr(batch, "record_sweep", None):  # An export's stand-in.
        return record(cell, {"x": x, **more}, edata or {}, direction, starts=True)
    name = type(cell).__name__
    if isinstance(x, Lookup) and engine in ("auto", "fused"):
        schedule, given, in_order = prepared(batch, {"x": x, **more}, edata, direction)
        check_cell_fits(cell, schedule, given)
        with suppress(Unfusable):  # Then the way below runs, and says what is wrong.
            states = fused.run(schedule, cell, given, in_order, engine == "fused", starts=True)
            if cell.output_field in states:
                return states
    if isinstance(x, Lookup) and starts_row_by_row(cell, x.table, batch.num_nodes):
        state = {key: Lookup(table, x.rows) for key, table in cell.initial_state(x.table).items()}
    else:
        state = cell.initial_state(x := dense(x))
    if not isinstance(state, Mapping):
        raise CellError(
            f"{name}.initial_state must return a dict of tensors, not {type(state).__name__}"
        )
    fields = {"x": x, **more, **state}
    states = propagate(batch, cell, fields, edata=edata, direction=direction, engine=engine)
    if cell.output_field in fields.keys() - states.keys():
        states[cell.output_field] = dense(fields[cell.output_field])
    if cell.output_field not in states:
        raise CellError(
            f"{name} names {cell.output_field!r} as its output_field, "
            f"but has only the fields {', '.join({**fields, **states})}"
        )
    return states

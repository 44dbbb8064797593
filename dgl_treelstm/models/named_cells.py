"""Making the cell that ``--cell`` names, with its options."""

from __future__ import annotations

from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import torch

from dgl_treelstm.support.errors import CellError
from dgl_treelstm.support.user_code import construct

from .architecture import Architecture
from .settings import CELLS, CellSettings

_MEMBERS = {
    "initial_state": "from (nodes, input_width) to a dict of (nodes, …) tensors",
    "output_field": "the name of a field of the shape (nodes, hidden_width)",
    "max_children": "a number, or None for any",
    "message_func": "from edges to a dict of (edges, …) tensors",
    "reduce_func": "from nodes to a dict of (nodes, …) tensors",
}


class WithCell(CellSettings, Architecture):
    """An architecture that can run the cell of the user's choice."""

    def make_cell(self, input_width: int, tag_width: int, edge_width: int = 0) -> Any:
        """Construct the cell, and check that it has all that training by name needs."""
        kind = self.code.cell or resolve_name(CELLS[self.cell])
        widths = {"input_width": input_width, "hidden_width": self.hidden_width}
        offered = {"tag_width": tag_width, "edge_width": edge_width}
        cell = construct(kind, widths, offered, self.cell_options, CellError)
        missing = [f"{key} ({what})" for key, what in _MEMBERS.items() if not hasattr(cell, key)]
        if missing:
            raise CellError(
                f"to be trained by name, {kind.__name__} also needs {', '.join(missing)}"
            )
        return cell

    @cached_property
    def sample_cell(self) -> Any:
        """A cell to ask which trees it takes, before the width of its input is known."""
        with torch.random.fork_rng(devices=[]):
            return self.make_cell(self.hidden_width, self.hidden_width, self.hidden_width)

    def idle(self) -> dict[str, str]:
        return super().idle() | ({} if self.cell else {"cell_options": "a model without --cell"})

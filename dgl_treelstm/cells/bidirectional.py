"""Up, then down, so that every node's state has seen the whole tree."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from dgl_treelstm.engines.dispatch import propagate


def with_top_down(
    graph: Any, down: Any, above: Tensor, engine: str, edata: Mapping[str, Tensor] | None = None
) -> Tensor:
    """The upward states, beside those of ``down`` run over them from the root."""
    start = down.initial_state(above)
    below = propagate(graph, down, start, edata=edata, direction="down", engine=engine)
    return torch.cat([above, below[down.output_field]], dim=1)


class Bidirectional(nn.Module):
    """Runs ``up`` from the leaves, then ``down`` from the root over the upward states."""

    def __init__(self, up: Any, down: Any) -> None:
        super().__init__()
        self.up, self.down = up, down

    def forward(
        self,
        graph: Any,
        ndata: Mapping[str, Tensor],
        *,
        edata: Mapping[str, Tensor] | None = None,
        engine: str = "auto",
    ) -> Tensor:
        """``ndata`` is the upward cell's initial state. Returns both outputs side by side."""
        above = propagate(graph, self.up, ndata, edata=edata, engine=engine)[self.up.output_field]
        return with_top_down(graph, self.down, above, engine, edata)

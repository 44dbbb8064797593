"""Running an LSTM along a chain of a batch's nodes."""

from __future__ import annotations

from typing import Any

import torch

from dgl_treelstm.engines.batching import Chain
from dgl_treelstm.engines.dispatch import propagate
from dgl_treelstm.engines.fields import Lookup, Tensors


def run_lstm(cell: Any, chain: Chain, x: Lookup, engine: str) -> Tensors:
    """A leaf LSTM's ``h`` and ``c`` along a chain, from ``x`` at each node of its batch."""
    zeros = Lookup(
        x.table.new_zeros(1, cell.from_children.in_features), torch.zeros_like(chain.nodes)
    )
    fields = {"x": Lookup(x.table, x.rows.index_select(0, chain.nodes)), "h": zeros, "c": zeros}
    return propagate(chain, cell, fields, engine=engine)

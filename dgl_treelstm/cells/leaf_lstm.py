"""The LSTM under TagHyperTreeLSTM's leaves (Xu et al., equation 11)."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from .mailbox import State


class LeafLSTMCell(nn.Module):
    """An LSTM, as a cell on a chain. Unlike ``nn.LSTM`` it gives ``c`` at every word::

        i, o, f = σ(W x + U h_before + b)
        g = tanh(W_g x + U_g h_before + b_g)
        c = f ⊙ c_before + i ⊙ g
        h = o ⊙ tanh(c)

    A chain starts with a node that holds no word and keeps the initial state.

    Fields: ``x`` is ``(nodes, input_width)``; ``h`` and ``c`` are ``(nodes, hidden_width)``.
    """

    output_field = "h"
    max_children = 1

    def __init__(self, *, input_width: int, hidden_width: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(input_width, 4 * hidden_width)
        self.from_children = nn.Linear(hidden_width, 4 * hidden_width, bias=False)

    def initial_state(self, x: Tensor) -> State:
        zeros = x.new_zeros(x.shape[0], self.from_children.in_features)
        return {"x": x, "h": zeros, "c": zeros}

    def message_func(self, edges: Any) -> State:
        return {"h": edges.src["h"], "c": edges.src["c"]}

    def reduce_func(self, nodes: Any) -> State:
        h_before, c_before = nodes.mailbox["h"].squeeze(1), nodes.mailbox["c"].squeeze(1)
        gates = self.from_input(nodes.data["x"]) + self.from_children(h_before)
        i, o, g, f = gates.chunk(4, dim=1)
        c = f.sigmoid() * c_before + i.sigmoid() * g.tanh()
        return {"h": o.sigmoid() * c.tanh(), "c": c}

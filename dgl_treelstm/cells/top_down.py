"""An LSTM along each path from the root."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from .mailbox import State


class TopDownLSTMCell(nn.Module):
    """Run with ``direction="down"``. The root starts from zeros::

        [h; c] = LSTM(x, h_parent, c_parent)

    Fields: ``x`` is ``(nodes, input_width)``; ``h`` and ``c`` are ``(nodes, hidden_width)``.
    """

    output_field = "h"
    max_children = 1

    def __init__(self, *, input_width: int, hidden_width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTMCell(input_width, hidden_width)

    def initial_state(self, x: Tensor) -> State:
        zeros = x.new_zeros(x.shape[0], self.lstm.hidden_size)
        return {"x": x, "h": zeros, "c": zeros}

    def message_func(self, edges: Any) -> State:
        return {"h": edges.src["h"], "c": edges.src["c"]}

    def reduce_func(self, nodes: Any) -> State:
        return {"h": nodes.mailbox["h"].squeeze(1), "c": nodes.mailbox["c"].squeeze(1)}

    def apply_node_func(self, nodes: Any) -> State:
        h, c = self.lstm(nodes.data["x"], (nodes.data["h"], nodes.data["c"]))
        return {"h": h, "c": c}

"""A layer of the directed acyclic graph neural network, DAGNN (Thost and Chen 2021)."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .mailbox import State


class DAGNNCell(nn.Module):
    """A GRU whose last state is an attention-weighted mean over the edges into a node::

        z_u = tanh((1 + S e_u) ⊙ h_u + B e_u)
        α_u = softmax_u(wᵀ z_u)
        m = Σ_u α_u z_u
        h = GRU([x; log(1 + d)], m)

    A node has ``d`` incoming edges, and the one from ``u`` has the numbers ``e_u``. Without any,
    ``m`` is zero. It runs in either direction, on trees too.

    It departs from the paper in three ways. There an edge changes only its weight ``α``, so a node
    with one input cannot tell whether that input is inverted; here it also changes the message
    ``z``. A mean cannot tell two equal inputs from three, so the GRU is told their number. And the
    paper's score has a term for the node's own ``x``, which cancels in the softmax and is left out.

    Fields: ``x`` is ``(nodes, input_width)``; ``h`` is ``(nodes, hidden_width)``. The edge field
    ``edge`` is ``(edges, edge_width)``, such as an edge's kind, one-hot, beside its features.
    If ``edge_width`` is 0, edges need no field and ``z_u = h_u``.
    """

    output_field = "h"
    max_children = None

    def __init__(self, *, input_width: int, hidden_width: int, edge_width: int = 0) -> None:
        super().__init__()
        self.edge_width = edge_width
        self.from_edge = nn.Linear(edge_width, 2 * hidden_width, bias=False) if edge_width else None
        self.score = nn.Linear(hidden_width, 1, bias=False)
        self.gru = nn.GRUCell(input_width + 1, hidden_width)

    def initial_state(self, x: Tensor) -> State:
        """``m`` and ``d`` without incoming edges. ``h`` holds ``m`` until the GRU has run."""
        zeros = x.new_zeros(1, self.gru.hidden_size).expand(x.shape[0], -1)
        return {"x": x, "h": zeros, "inputs": zeros[:, :1]}

    def message_func(self, edges: Any) -> State:
        if self.from_edge is None:
            return {"z": edges.src["h"]}
        scale, shift = self.from_edge(edges.data["edge"]).chunk(2, dim=1)
        return {"z": torch.tanh((1 + scale) * edges.src["h"] + shift)}

    def reduce_func(self, nodes: Any) -> State:
        z = nodes.mailbox["z"]
        weights = self.score(z).softmax(1)
        return {"h": (weights * z).sum(1), "inputs": torch.ones_like(weights).sum(1)}

    def apply_node_func(self, nodes: Any) -> State:
        x = torch.cat([nodes.data["x"], nodes.data["inputs"].log1p()], dim=1)
        return {"h": self.gru(x, nodes.data["h"])}

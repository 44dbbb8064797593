"""The protocol of a cell that is trained by name."""

from __future__ import annotations

from typing import Any, Protocol

from torch import Tensor


class Cell(Protocol):
    """DGL's message and reduce functions, and the state that each node starts from.

    Its constructor takes the keywords ``input_width`` and ``hidden_width``, then ``cell_options``.
    It may also have ``apply_node_func``, ``min_children``, ``tag_width`` and ``edge_width``. With
    ``tag_width`` it gets the node field ``tag``, and with ``edge_width`` the edge field ``edge``.

    >>> import torch, dgl_treelstm as dt
    >>> class MaxCell(torch.nn.Module):
    ...     output_field, max_children = "h", None
    ...     def __init__(self, *, input_width, hidden_width, gain=1.0):
    ...         super().__init__()
    ...         self.w, self.gain = torch.nn.Linear(input_width, hidden_width), gain
    ...     def initial_state(self, x):
    ...         return {"h": self.w(x).tanh()}
    ...     def message_func(self, edges):
    ...         return {"m": edges.src["h"]}
    ...     def reduce_func(self, nodes):
    ...         return {"h": self.gain * nodes.mailbox["m"].amax(1)}
    >>> rows = dt.datasets.questions()[::9]
    >>> model = dt.fit("classify", rows, cell=MaxCell, cell_options={"gain": 0.5}, epochs=1)
    >>> model.network.encoder.cell.gain
    0.5
    """

    @property
    def output_field(self) -> str:
        """The field, of shape ``(nodes, hidden_width)``, that is the cell's result."""

    @property
    def max_children(self) -> int | None:
        """Trees with a wider node are binarised. None for any number."""

    def initial_state(self, x: Tensor) -> dict[str, Tensor]:
        """From ``(nodes, input_width)`` to fields with a row for each node."""

    def message_func(self, edges: Any) -> dict[str, Tensor]: ...

    def reduce_func(self, nodes: Any) -> dict[str, Tensor]: ...

"""The protocol of a decoder's cell."""

from __future__ import annotations

from typing import Any, Protocol

from torch import Tensor


class DecoderCell(Protocol):
    """A cell that runs from parent to child, while ``reconstruct`` or ``translate`` grows a tree.

    Its constructor takes the keywords ``hidden_width`` and ``max_children``, then
    ``decoder_cell_options``. It may also have ``apply_node_func``. If it takes ``label_width`` and
    keeps it as an attribute, ``edges.src["label"]`` is the vector of the parent's label.

    >>> import torch, dgl_treelstm as dt
    >>> class Down(torch.nn.Module):
    ...     output_field = "h"
    ...     def __init__(self, *, hidden_width, max_children):
    ...         super().__init__()
    ...         self.place = torch.nn.Embedding(max_children, hidden_width)
    ...         self.w = torch.nn.Linear(hidden_width, hidden_width)
    ...     def initial_state(self, vectors):
    ...         return {"h": vectors}
    ...     def message_func(self, edges):
    ...         return {"m": edges.src["h"] + self.place(edges.data["position"])}
    ...     def reduce_func(self, nodes):
    ...         return {"h": self.w(nodes.mailbox["m"][:, 0]).tanh()}
    >>> trees = [tree for tree, _ in dt.datasets.questions()[::30]]
    >>> model = dt.fit("reconstruct", trees, decoder_cell=Down, hidden_width=8, epochs=1)
    >>> len(model.decode(model.embed(trees[:2])))
    2
    """

    @property
    def output_field(self) -> str:
        """The field, of shape ``(nodes, hidden_width)``, from which a node's label is chosen."""

    def initial_state(self, vectors: Tensor) -> dict[str, Tensor]:
        """From the encoder's ``(trees, hidden_width)`` to fields with a row for each tree.

        The root has these. Every other node has them too, until the cell writes its own.
        """

    def message_func(self, edges: Any) -> dict[str, Tensor]:
        """From parent to child. ``edges.data["position"]`` is the child's place, from 0."""

    def reduce_func(self, nodes: Any) -> dict[str, Tensor]:
        """A node's fields, from a mailbox that holds its parent's one message."""

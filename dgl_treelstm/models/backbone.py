"""Everything below a head: inputs, an encoder and a read-out."""

from __future__ import annotations

from torch import Tensor, nn

from dgl_treelstm.engines.batching import Batch

from .readout import Readout


class Backbone(nn.Module):
    """The base of an encoder that looks up its own inputs, as TagHyperTreeLSTM does.

    A subclass writes ``node_states``.

    Args:
        width: The width of the states and of the vectors.
        readout: How node states become one vector; see :class:`Readout`.
        engine: What runs the cells; see :func:`propagate`. It may be changed at any time.
    """

    def __init__(self, width: int, readout: str = "root", engine: str = "auto") -> None:
        super().__init__()
        self.width, self.engine = width, engine
        self.readout = Readout(readout, width=width)

    def node_states(self, batch: Batch) -> Tensor:
        """A state for each row of a collated batch, of the shape ``(nodes, width)``."""
        raise NotImplementedError

    def forward(self, batch: Batch, states: Tensor | None = None) -> Tensor:
        """A vector for each tree, of the shape ``(trees, width)``.

        Args:
            batch: From a :class:`Collator`.
            states: The batch's ``node_states``, if you have them already.
        """
        vectors: Tensor = self.readout(batch, self.node_states(batch) if states is None else states)
        return vectors

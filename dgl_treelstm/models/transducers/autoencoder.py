"""The unfolding recursive auto-encoder (Socher et al. 2011): no gates and no memory."""

from __future__ import annotations

from typing import Any

from torch import nn

from dgl_treelstm.cells import RecursiveCell, UnfoldingCell

from .architecture import TransducerArchitecture


class Autoencoder(TransducerArchitecture):
    """A plain recursive cell up the source, and its mirror image down the target."""

    def cells(self, children: int) -> tuple[Any, Any]:
        width = self.hidden_width
        up = RecursiveCell(input_width=width, hidden_width=width, max_children=children)
        down = self.make_down(UnfoldingCell, children)
        nn.init.orthogonal_(up.from_children.weight)
        if not self.decoder_cell:
            nn.init.orthogonal_(down.unfold.weight)
        if self.inverse_start:
            down.unfold.weight.data.copy_(up.from_children.weight.T)
        return up, down

"""What an encoder reads at each edge of a DAG."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.support.settings import Values

from .features import ScaledFeatures

#: The width of the learned vector of an edge's kind.
_KIND_WIDTH = 8


class EdgeInput(nn.Module):
    """Makes the edge field ``edge``: an embedding of each edge's kind beside its scaled features.

    Args:
        kinds: The size of the vocabulary of edges' kinds, or 0 if they have none.
        scales: How each feature of an edge is scaled, as for :class:`ScaledFeatures`.

    Attributes:
        width: The width of the field. If it is 0, there is no field.
    """

    def __init__(self, kinds: int = 0, scales: Sequence[Values] = ()) -> None:
        super().__init__()
        # An edge of no kind, or of one that training never saw, gets zeros.
        self.kinds = nn.Embedding(kinds, _KIND_WIDTH, padding_idx=0) if kinds else None
        self.features = ScaledFeatures(scales) if scales else None
        self.width = _KIND_WIDTH * bool(kinds) + (self.features.width if self.features else 0)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The ``edata`` of a collated batch, with a row for each of its ``edges``."""
        parts = []
        if self.kinds is not None:
            parts.append(self.kinds(batch.data["edge_relation_ids"]))
        if self.features is not None:
            parts.append(self.features.with_waves(self.features(batch.data["edge_features"])))
        return {"edge": torch.cat(parts, dim=1)} if parts else {}

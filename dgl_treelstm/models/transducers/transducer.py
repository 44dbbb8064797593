"""An encoder and a decoder together."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.decoders.decoder import Criterion, Decoder
from dgl_treelstm.models.search.generation import generate
from dgl_treelstm.models.search.hypotheses import Generated, Search

from .source import SourceEncoder


class Transducer(nn.Module):
    """``engine`` may be changed at any time."""

    def __init__(self, encoder: SourceEncoder, decoder: Decoder, engine: str) -> None:
        super().__init__()
        self.encoder, self.decoder, self.engine = encoder, decoder, engine

    def forward(
        self,
        source: Batch,
        target: Batch,
        smoothing: float = 0.0,
        criterion: Criterion | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Each target node's structure loss and content loss."""
        losses: tuple[Tensor, Tensor] = self.decoder(
            self.encoder(source, self.engine), target, self.engine, smoothing, criterion
        )
        return losses

    def score(self, source: Batch, target: Batch) -> Tensor:
        """Each target tree's log-probability (equation 6, with its shape)."""
        structure, content = self(source, target)
        scores: Tensor = structure.new_zeros(len(target)).index_add(
            0, target.tree_ids, -structure - content
        )
        return scores

    @torch.no_grad()
    def generate(
        self, source: Batch, search: Search, sampler: torch.Generator | None = None
    ) -> list[list[Generated]]:
        """For each source, the best trees first."""
        return generate(self.decoder, self.encoder(source, self.engine), search, sampler)

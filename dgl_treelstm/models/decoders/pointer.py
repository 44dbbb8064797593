"""Copying: choosing a word by pointing at it in the source (after Gu et al. 2016)."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from dgl_treelstm.engines.products import Linear

from .attention import Memory, Owners

#: The chance given to a word that cannot be written, so that its logarithm is finite.
_FLOOR = 1e-30


class Pointer(nn.Module):
    """Scores the nodes of the source as places to copy a word from.

    One softmax covers the vocabulary and the source's words. A word's chance is the sum over all
    its places in both, so training need not say whether it is copied.
    """

    def __init__(self, feature_width: int, width: int) -> None:
        super().__init__()
        self.query = Linear(feature_width, width)
        self.from_source = Linear(width, width, bias=False)

    def read(self, labels: Tensor, memory: Memory, owners: Owners) -> Tensor:
        """The source's state where each label stands in it, which tells unknown words apart."""
        places = owners.spread(labels.unsqueeze(1)) == memory.copy_labels.unsqueeze(1)
        shares = places.to(memory.states.dtype) / places.sum(2, keepdim=True).clamp(min=1)
        read: Tensor = self.from_source(owners.collect(shares @ memory.states))
        return read

    def logits(self, features: Tensor, memory: Memory, owners: Owners) -> Tensor:
        """The logit of copying each node of the source: ``(nodes, most source nodes)``."""
        scores = owners.spread(self.query(features)) @ memory.states.mT
        return owners.collect(scores.masked_fill(memory.copy_labels.unsqueeze(1) < 0, -1e4))


def mixed(vocabulary: Tensor, source: Tensor, columns: Tensor) -> Tensor:
    """Log-probabilities of the known words, then of each source's unknown ones.

    ``columns`` says which of them each of ``source``'s logits stands for.
    """
    both = torch.cat([vocabulary, source], dim=1)
    chances = both.to(torch.promote_types(both.dtype, torch.float32)).softmax(1)
    known, pointed = chances.split([vocabulary.shape[1], source.shape[1]], dim=1)
    total = nn.functional.pad(known, (0, source.shape[1])).scatter_add(1, columns, pointed)
    return (total + _FLOOR).log()

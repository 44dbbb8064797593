"""The classifier and the sentence-pair head (Xu et al., section 4)."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from dgl_treelstm.data.vectors.words import dropped
from dgl_treelstm.engines.batching import Batch

from .backbone import Backbone


class _Dropout(nn.Dropout):
    """Dropout by the library's own :func:`dropped`."""

    def forward(self, input: Tensor) -> Tensor:
        return dropped(input, self.p, self.training)


def feed_forward(width: int, hidden_width: int, classes: int, dropout: float) -> nn.Sequential:
    """A head with one hidden layer, or a linear one if ``hidden_width`` is 0."""
    hidden = [nn.Linear(width, hidden_width), nn.ReLU(), _Dropout(dropout)] if hidden_width else []
    return nn.Sequential(_Dropout(dropout), *hidden, nn.Linear(hidden_width or width, classes))


def pair_features(a: Tensor, b: Tensor) -> Tensor:
    """``[a; b; a ⊙ b; |a - b|]`` for the vectors of each pair."""
    return torch.cat([a, b, a * b, (a - b).abs()], dim=1)


class Classifier(nn.Module):
    """An encoder under a head that classifies a tree (Xu et al., equations 21 and 22)::

        logits = W_c ReLU(W_s h + b_s) + b_c

    The attribute ``head`` also applies to ``encoder.node_states``.

    Args:
        encoder: Gives h, a vector for each tree.
        classes: How many logits an example gets.
        hidden_width: The width of the head's hidden layer, or 0 for a linear head.
        dropout: The rate of dropout before each layer of the head.
    """

    def __init__(
        self, encoder: Backbone, *, classes: int, hidden_width: int = 100, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = feed_forward(encoder.width, hidden_width, classes, dropout)

    def forward(self, batch: Batch) -> Tensor:
        """The logits for a collated batch, of the shape ``(trees, classes)``."""
        logits: Tensor = self.head(self.encoder(batch))
        return logits


class Matcher(nn.Module):
    """An encoder under a head that classifies a pair (Xu et al., equations 23 to 25)::

        logits = W_l ReLU(W_m [a; b; a ⊙ b; |a - b|] + b_m) + b_l

    Args:
        encoder: Gives both a and b, the vectors of a pair.
        classes: How many logits an example gets.
        hidden_width: The width of the head's hidden layer, or 0 for a linear head.
        dropout: The rate of dropout before each layer of the head.
    """

    def __init__(
        self, encoder: Backbone, *, classes: int, hidden_width: int = 100, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = feed_forward(4 * encoder.width, hidden_width, classes, dropout)

    def forward(self, batch: Batch) -> Tensor:
        """The logits for a collated batch, of the shape ``(pairs, classes)``.

        The batch holds each pair's two trees one after the other.
        """
        a, b = self.encoder(batch).unflatten(0, (-1, 2)).unbind(1)
        logits: Tensor = self.head(pair_features(a, b))
        return logits

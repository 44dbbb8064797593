"""Baselines that read a tree as the sequence of its tokens."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.trees.tree import Tree

_OPEN, _CLOSE = -2, -1


def _tokens(tree: Tree, start: int, brackets: bool) -> list[int]:
    """The leaves' rows in order, and perhaps a pair of brackets for each inner node."""
    counts, parents = tree.child_counts.tolist(), tree.parents.tolist()
    if not brackets:
        return [start + node for node, count in enumerate(counts) if not count]
    first, opened = list(range(len(tree))), [0] * len(tree)
    for node, parent in enumerate(parents):
        opened[first[node]] += counts[node] > 0
        if parent >= 0:
            first[parent] = min(first[parent], first[node])
    tokens: list[int] = []
    for node, count in enumerate(counts):
        tokens += [_CLOSE] if count else [*[_OPEN] * opened[node], start + node]
    return tokens


class _TokenModel(nn.Module):
    """The base of an encoder that reads tokens, and gives every node the maximum over their
    states.

    Sequences of like length run together, so that little is padding.
    """

    labels_nodes = False
    output_width: int

    def __init__(self, input_width: int, brackets: bool) -> None:
        super().__init__()
        self.brackets = nn.Parameter(torch.randn(2, input_width) * 0.1) if brackets else None

    def read(self, x: Tensor, padding: Tensor) -> Tensor:
        """From ``(trees, tokens, input_width)`` to ``(trees, tokens, output_width)``."""
        raise NotImplementedError

    def forward(self, batch: Batch, x: Tensor) -> Tensor:
        table = x if self.brackets is None else torch.cat([x, self.brackets.to(x.dtype)])
        starts = np.cumsum([0, *map(len, batch.trees)]).tolist()
        rows = [
            torch.tensor(_tokens(tree, start, self.brackets is not None)) % len(table)
            for tree, start in zip(batch.trees, starts, strict=False)
        ]
        groups: dict[int, list[int]] = {}
        for number, own in enumerate(rows):
            groups.setdefault(max(len(own), 16).bit_length(), []).append(number)
        vectors = x.new_zeros(len(batch), self.output_width)
        for members in groups.values():
            padded = nn.utils.rnn.pad_sequence([rows[n] for n in members], True, -1).to(x.device)
            padding = padded < 0
            states = self.read(nn.functional.embedding(padded.clamp(min=0), table), padding)
            vectors[members] = states.masked_fill(padding.unsqueeze(2), -torch.inf).amax(1).to(x)
        return vectors.index_select(0, batch.tree_ids)


class TokenBiLSTM(_TokenModel):
    """A bidirectional LSTM over the tokens.

    With ``brackets``, the tokens include the tree's brackets, as a formula's text does.
    """

    defaults: ClassVar[dict[str, Any]] = {"clip": 5.0}

    def __init__(self, *, input_width: int, hidden_width: int, brackets: bool = False) -> None:
        super().__init__(input_width, brackets)
        self.output_width = 2 * hidden_width
        self.lstms = nn.ModuleList(
            nn.LSTM(input_width, hidden_width, batch_first=True) for _ in range(2)
        )

    def read(self, x: Tensor, padding: Tensor) -> Tensor:
        """Each sequence is turned round within its length: packing is far slower on a CPU."""
        places = torch.arange(x.shape[1], device=x.device)
        turned = (((~padding).sum(1, keepdim=True) - 1 - places) % x.shape[1]).unsqueeze(2)
        backwards = self.lstms[1](x.take_along_dim(turned, 1))[0].take_along_dim(turned, 1)
        return torch.cat([self.lstms[0](x)[0], backwards], dim=2)


class TokenTransformer(_TokenModel):
    """A Transformer encoder (Vaswani et al. 2017), with the norm first and sinusoidal positions."""

    defaults: ClassVar[dict[str, Any]] = {"clip": 1.0, "learning_rate": 2e-3}

    def __init__(
        self,
        *,
        input_width: int,
        hidden_width: int,
        brackets: bool = False,
        layers: int = 2,
        heads: int = 4,
    ) -> None:
        super().__init__(input_width, brackets)
        self.output_width = width = hidden_width
        self.project = nn.Sequential(nn.Linear(input_width, width), nn.LayerNorm(width))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, 2 * width, 0, batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)

    def read(self, x: Tensor, padding: Tensor) -> Tensor:
        places, columns = (
            torch.arange(n, device=x.device) for n in (x.shape[1], self.output_width)
        )
        angles = places.unsqueeze(1) / 10_000 ** (columns // 2 * 2 / self.output_width)
        states = self.project(x) + torch.where(columns % 2 == 0, angles.sin(), angles.cos())
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=padding)
        result: Tensor = self.norm(states)
        return result

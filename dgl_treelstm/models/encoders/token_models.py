"""Baselines that read a tree as a sequence of tokens."""

from __future__ import annotations

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.backbone import Backbone
from dgl_treelstm.models.settings import TokenSettings
from dgl_treelstm.support.settings import Values
from dgl_treelstm.trees.tree import Tree

from .architecture import OwnEncoder

#: What a token is to its node. An inner node has two tokens, around those of its descendants.
OPEN, CLOSE, PLAIN = range(3)


def tokens_of(tree: Tree) -> list[tuple[int, int]]:
    """Each token's node and kind, in the order in which brackets write the tree."""
    tokens: list[tuple[int, int]] = []
    children, waiting = tree.children, [(len(tree) - 1, OPEN)]
    while waiting:
        node, kind = waiting.pop()
        tokens.append((node, kind if children[node] else PLAIN))
        if kind == OPEN and children[node]:
            waiting += [(node, CLOSE), *((child, OPEN) for child in reversed(children[node]))]
    return tokens


def _batch_tokens(batch: Batch) -> tuple[Tensor, Tensor]:
    """The rows and kinds of all tokens. A DAG has no brackets, and is in topological order."""
    start, tokens = 0, list[tuple[int, int]]()
    for tree in batch.trees:
        if not isinstance(tree, Tree):
            rows = batch.chain("pre-order").rows.argsort()
            return rows, torch.full_like(rows, PLAIN)
        tokens += [(start + node, kind) for node, kind in tokens_of(tree)]
        start += len(tree)
    rows, kinds = torch.tensor(tokens, device=batch.device).T
    return rows, kinds


class _TokenModel(nn.Module):
    """The base of an encoder that reads tokens. A node's state is the maximum over its tokens.

    Args:
        inner_nodes: An inner node's input is added to both of its brackets. Otherwise only the
            leaves' inputs are read, and each node gets the maximum over all of its tree's tokens.
        brackets: Keep the brackets even without ``inner_nodes``, as a formula's text has them.
    """

    output_width: int

    def __init__(self, input_width: int, inner_nodes: bool, brackets: bool) -> None:
        super().__init__()
        self.inner_nodes, self.brackets = inner_nodes, None
        if inner_nodes or brackets:
            self.brackets = nn.Parameter(torch.randn(2, input_width) * 0.1)

    def read(self, x: Tensor, padding: Tensor) -> Tensor:
        """From ``(trees, tokens, input_width)`` to ``(trees, tokens, output_width)``."""
        raise NotImplementedError

    def forward(self, batch: Batch, x: Tensor) -> Tensor:
        nodes, kinds = _batch_tokens(batch)
        if self.brackets is None:
            nodes = nodes[kinds == PLAIN]
        inputs, trees = x.index_select(0, nodes), batch.tree_ids[nodes]
        if self.brackets is not None:
            inputs = inputs if self.inner_nodes else inputs * (kinds == PLAIN).unsqueeze(1)
            marks = nn.functional.pad(self.brackets, (0, 0, 0, 1))
            inputs = inputs + marks.index_select(0, kinds).to(x.dtype)
        states = self._read_each(inputs, trees.bincount().tolist()).to(x.dtype)
        if self.inner_nodes:
            return _maxima(states, nodes, len(x))
        return _maxima(states, trees, len(batch)).index_select(0, batch.tree_ids)

    def _read_each(self, inputs: Tensor, lengths: list[int]) -> Tensor:
        """Each token's state. Sequences of like length run together, so little is padding."""
        groups: dict[int, list[Tensor]] = {}
        for rows in torch.arange(len(inputs), device=inputs.device).split(lengths):
            groups.setdefault(max(len(rows), 16).bit_length(), []).append(rows)
        places, states = [], []
        for members in groups.values():
            padded = nn.utils.rnn.pad_sequence(members, batch_first=True, padding_value=-1)
            x, padding = nn.functional.embedding(padded.clamp(min=0), inputs), padded < 0
            states.append(self.read(x, padding)[~padding])
            places += members
        return torch.cat(states).index_select(0, torch.cat(places).argsort())


def _maxima(states: Tensor, owners: Tensor, count: int) -> Tensor:
    """For each of ``count`` owners, the maximum over the states that it owns."""
    index, empty = owners.unsqueeze(1).expand_as(states), states.new_zeros(count, states.shape[1])
    return empty.scatter_reduce(0, index, states, "amax", include_self=False)


class TokenBiLSTM(_TokenModel):
    """A bidirectional LSTM over the tokens."""

    defaults: ClassVar[Values] = {"clip": 5.0, "readout": "max"}

    def __init__(
        self,
        *,
        input_width: int,
        hidden_width: int,
        inner_nodes: bool = True,
        brackets: bool = False,
    ) -> None:
        super().__init__(input_width, inner_nodes, brackets)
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

    defaults: ClassVar[Values] = {"clip": 1.0, "learning_rate": 2e-3, "readout": "max"}

    def __init__(
        self,
        *,
        input_width: int,
        hidden_width: int,
        inner_nodes: bool = True,
        brackets: bool = False,
        layers: int = 2,
        heads: int = 4,
    ) -> None:
        super().__init__(input_width, inner_nodes, brackets)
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
        # Written out, with a mask of floats, so that torch never takes its path for inference.
        # That holds a weight for each pair of tokens, for which a large program has no room.
        mask = torch.zeros_like(padding, dtype=states.dtype).masked_fill(padding, -torch.inf)
        for layer in list[Any](self.layers):
            normed = layer.norm1(states)
            states = states + layer.self_attn(normed, normed, normed, mask, need_weights=False)[0]
            states = states + layer.linear2(layer.linear1(layer.norm2(states)).relu())
        result: Tensor = self.norm(states)
        return result


class _TokenArchitecture(TokenSettings, OwnEncoder):
    """Gives a model of tokens the trees and the inputs that a tree model gets."""

    inner_nodes: bool = True

    @property
    def encoder_type(self) -> Any:
        return type(self).builds

    @property
    def shape(self) -> Shape:
        """A sentence becomes phrases, so that its words are read in their order."""
        return Shape("sentences" if self.inner_nodes else "any")

    @property
    def defaults(self) -> Values:
        return dict(self.encoder_type.defaults)

    @property
    def labels_nodes(self) -> bool:
        return self.inner_nodes

    @property
    def wants_tags(self) -> bool:
        return super().wants_tags or (self.inner_nodes and self.inputs == "auto")

    def choose_inputs(self, present: list[str], usual: list[str]) -> list[str]:
        with_tags = [kind for kind in present if kind in (*usual, "tags")]
        return super().choose_inputs(present, with_tags if self.inner_nodes else usual)

    def options(self) -> Values:
        return self.model_options | {"inner_nodes": self.inner_nodes}

    def build(self, inputs: Any, *more: Any, **named: Any) -> Backbone:
        """Beside words, tags start small. Most tokens are brackets, which would drown the words."""
        if self.inner_nodes and hasattr(inputs, "words") and hasattr(inputs, "tags"):
            inputs.tags.weight.data *= 0.1
        return super().build(inputs, *more, **named)


class BiLSTMArchitecture(_TokenArchitecture):
    """``bilstm``: the architecture of :class:`TokenBiLSTM`."""

    builds = TokenBiLSTM


class TransformerArchitecture(_TokenArchitecture):
    """``transformer``: the architecture of :class:`TokenTransformer`."""

    builds = TokenTransformer

"""What an encoder reads at each node: words, tags, relations, features and bags."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from dgl_treelstm.data.vectors.presence import PRESENCE, faded_if_explaining
from dgl_treelstm.data.vectors.words import dropped
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.engines.fields import Field, Lookup, dense
from dgl_treelstm.support.errors import InputError

from .settings import INPUT_KINDS


class NodeInput(Protocol):
    """A layer that gives each node of a batch a vector of this ``width``."""

    @property
    def width(self) -> int: ...

    def lookup(self, batch: Batch) -> Lookup:
        """A vector for each node, with each distinct one stored once."""


def input_kinds(inputs: str) -> list[str]:
    """The parts of ``words+tags``, in a fixed order."""
    named = [part.strip().lower() for part in inputs.split("+")]
    if not set(named) <= set(INPUT_KINDS):
        raise InputError(
            f"inputs is auto, or any of {', '.join(INPUT_KINDS)} joined by +, not {inputs!r}"
        )
    return [kind for kind in INPUT_KINDS if kind in named]


def _at_each_node(vectors: Tensor) -> Lookup:
    return Lookup(vectors, torch.arange(vectors.shape[0], device=vectors.device))


class _OwnVectors(nn.Module):
    """An input of which each node has its own vector, so that no table would be any smaller."""

    def at_nodes(self, batch: Batch) -> Tensor:
        """``(nodes, width)``"""
        raise NotImplementedError

    def lookup(self, batch: Batch) -> Lookup:
        return _at_each_node(self.at_nodes(batch))


class SymbolInput(nn.Embedding):
    """A learned vector for each id in ``batch.data[key]``."""

    def __init__(self, key: str, count: int, width: int) -> None:
        super().__init__(count, width)
        self.key, self.width = key, width
        if key == "tag_ids":  # No training example has the unknown tag, so chance would decide it.
            nn.init.zeros_(self.weight[0])

    def lookup(self, batch: Batch) -> Lookup:
        return faded_if_explaining(Lookup(self.weight, batch.data[self.key]), batch)


class BagInput(_OwnVectors):
    """The sum of a learned vector for each word in a node's bag.

    ``batch.data`` has the words as ``bag_ids``, and each one's node as ``bag_nodes``. A word that
    training never saw has the id 0, and adds nothing.
    """

    def __init__(self, count: int, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.width, self.dropout = width, dropout
        self.weight = nn.Parameter(torch.randn(count, width) * 0.1)

    def forward(self, ids: Tensor, nodes: Tensor, count: int) -> Tensor:
        """``(count, width)``, a row for each node."""
        kept = dropped((ids > 0).to(self.weight.dtype), self.dropout, self.training)
        vectors = self.weight.index_select(0, ids) * kept.unsqueeze(1)
        return vectors.new_zeros(count, self.width).index_add(0, nodes, vectors)

    def at_nodes(self, batch: Batch) -> Tensor:
        data = batch.data
        sums: Tensor = self(data["bag_ids"], data["bag_nodes"], batch.num_nodes)
        return sums * data[PRESENCE].unsqueeze(1) if PRESENCE in data else sums


class FeatureInput(_OwnVectors):
    """The trees' own numbers as they stand, and 0 for a missing one."""

    def __init__(self, width: int = 0) -> None:
        super().__init__()
        self.width = width

    def forward(self, features: Tensor) -> Tensor:
        return features.masked_fill(features.isnan(), 0)

    def at_nodes(self, batch: Batch) -> Tensor:
        if "features" not in batch.data:
            raise InputError("this model reads node features, but not every tree has them")
        values: Tensor = self(batch.data["features"])
        return values


def _repeats_rows(field: Field) -> bool:
    return isinstance(field, Lookup) and field.table.shape[0] < field.rows.shape[0]


class JoinedInputs(nn.Module):
    """Several inputs side by side."""

    def __init__(self, parts: dict[str, NodeInput]) -> None:
        super().__init__()
        self._kinds, self.width = list(parts), sum(part.width for part in parts.values())
        for kind, part in parts.items():
            setattr(self, kind, part)

    def lookup(self, batch: Batch) -> Lookup:
        layers = [getattr(self, kind) for kind in self._kinds]
        parts: list[Any] = [
            layer.at_nodes(batch) if isinstance(layer, _OwnVectors) else layer.lookup(batch)
            for layer in layers
        ]
        # Elsewhere than on the CPU, finding the distinct rows would wait for the device.
        # An export has a stand-in for the batch.
        is_plain = not isinstance(batch, Batch) or batch.device.type != "cpu"
        if is_plain or not all(map(_repeats_rows, parts)):
            return _at_each_node(torch.cat(list(map(dense, parts)), dim=1))
        sizes = [len(x.table) for x in parts]
        keys = np.ravel_multi_index([x.rows.numpy() for x in parts], sizes)
        first, rows = map(torch.from_numpy, np.unique(keys, True, True)[1:])
        return Lookup(torch.cat([dense(Lookup(x.table, x.rows[first])) for x in parts], 1), rows)

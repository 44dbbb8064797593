"""The target side: node states, and the heads that choose each node's shape and label."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dgl_treelstm.cells import LeafLSTMCell, SplitGatedCell
from dgl_treelstm.data.vectors.words import dropped
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.engines.dispatch import propagate
from dgl_treelstm.engines.fields import Lookup, Tensors
from dgl_treelstm.engines.products import Linear, linear
from dgl_treelstm.models.chains import run_lstm

from .attention import Attention, EncodedSource, Memory, Owners
from .node_labels import NodeLabels
from .pointer import Pointer, mixed

#: From logits and the right choices to each row's loss.
Criterion = Callable[[Tensor, Tensor], Tensor]


class Decoder(nn.Module):
    """With no option set, the heads read ``[c; h]`` from the cell alone, as equation 2 has it.

    Args:
        cell: Runs down the tree. With None, every node gets the root's state: a sequence model.
        left_context: An LSTM runs over the nodes in pre-order. It reads a node's state, the shape
            and label of the node before, and the latest word.
        attention_heads: With any, each node attends to the source; with left context, a second
            LSTM follows.
    """

    fitting_tags: Tensor

    def __init__(
        self,
        cell: Any,
        labels: NodeLabels,
        *,
        width: int,
        left_context: bool,
        attention_heads: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.cell, self.labels, self.width, self.dropout = cell, labels, width, dropout
        self.left_context, attention = left_context, attention_heads > 0
        self.feeds_labels = getattr(cell, "from_label", None) is not None
        self.embedding = nn.Parameter(torch.randn(len(labels), width) / width**0.5)
        features = len(self.fields) * width
        self.lstms = nn.ModuleList()
        if left_context:
            self.shapes = nn.Embedding(labels.shape_count + 1, width)
            nn.init.normal_(self.shapes.weight, std=0.3)
            self._reads_last_word = cell is not None and bool(labels.words.items)
            self.lstms.append(
                LeafLSTMCell(input_width=(2 + self._reads_last_word) * width, hidden_width=width)
            )
            if attention:
                self.lstms.append(LeafLSTMCell(input_width=2 * width, hidden_width=width))
        self.attention = (
            Attention(width if left_context else features, width, attention_heads)
            if attention
            else None
        )
        features += width * (len(self.lstms) + attention)
        self.shape_head = Linear(features, labels.shape_count)
        self.tag_head = Linear(features, len(labels.tags))
        if labels.words.items:
            self.word_head = Linear(features, width)
            self.word_bias = nn.Parameter(torch.zeros(len(labels.words)))
        if labels.nested:
            fitting = torch.zeros(3, len(labels.tags), dtype=torch.bool)
            for children, tags in enumerate(labels.fitting_tags):
                fitting[children, [0, *tags]] = True
            self.register_buffer("fitting_tags", fitting, persistent=False)
        self.pointer = Pointer(features, width) if labels.can_copy else None

    @property
    def fields(self) -> str:
        """Those of a node's state."""
        return "ch" if isinstance(self.cell, SplitGatedCell) else "h"

    def embed(self, labels: Tensor) -> Tensor:
        if self.pointer is not None:
            labels = labels.masked_fill(labels >= len(self.labels), len(self.labels.tags))
        return dropped(
            functional.embedding(labels, self.embedding) * (self.width**0.5 / 2),
            self.dropout,
            self.training,
        )

    def features(
        self,
        tree: Tensors,
        before: Tensor,
        run: Callable[[int, Tensor], Tensor],
        memory: Memory | None,
        owners: Owners,
    ) -> Tensor:
        """What the heads read.

        ``run(n, x)`` is the n-th LSTM's output, for all nodes or for one step.
        """
        parts = [tree[field] for field in self.fields]
        if self.left_context:
            given = self.embed(before[:, [0, 2]] if self._reads_last_word else before[:, :1])
            label, *last_word = given.unbind(1)
            label = label + self.shapes(before[:, 1])
            if self.pointer is not None and memory is not None:
                label = label + self.pointer.read(before[:, 0], memory, owners)
            inputs = [dropped(tree["h"], self.dropout, self.training), label, *last_word]
            parts.append(run(0, torch.cat(inputs, dim=1)))
        if self.attention is not None:
            parts.append(
                self.attention(
                    parts[-1] if self.left_context else torch.cat(parts, dim=1), memory, owners
                )
            )
            if self.left_context:
                parts.append(
                    run(1, dropped(torch.cat(parts[-2:], dim=1), self.dropout, self.training))
                )
        return dropped(torch.cat(parts, dim=1), self.dropout, self.training)

    def tag_logits(self, features: Tensor, children: Tensor) -> Tensor:
        """``children`` has each node's number of them."""
        logits: Tensor = self.tag_head(features)
        if not self.labels.nested:
            return logits
        return logits.masked_fill(~self.fitting_tags[children], -1e4)

    def word_logits(self, features: Tensor, memory: Memory | None, owners: Owners) -> Tensor:
        """The output layer shares the words' embedding."""
        first = len(self.labels.tags)
        logits = linear(self.word_head(features), self.embedding[first:], self.word_bias)
        return self.with_copies(logits, features, memory, owners)

    def with_copies(
        self, logits: Tensor, features: Tensor, memory: Memory | None, owners: Owners
    ) -> Tensor:
        """Copying adds columns for unknown words."""
        if self.pointer is None or memory is None:
            return logits
        first = len(self.labels.tags)
        columns = memory.copy_labels.index_select(0, owners.cells // owners.most) - first
        return mixed(logits, self.pointer.logits(features, memory, owners), columns.clamp(min=0))

    def copied_shares(self, features: Tensor, source: EncodedSource, target: Batch) -> Tensor:
        """For one tree: how much of each node's word's chance each node of the source gave."""
        assert self.pointer is not None
        memory, first = Memory.of(source), len(self.labels.tags)
        known = linear(self.word_head(features), self.embedding[first:], self.word_bias)
        pointed = self.pointer.logits(features, memory, Owners.of([len(features)], target.device))
        words = torch.arange(first, len(self.labels), device=features.device)
        right = torch.cat([words, memory.copy_labels[0]]) == target.data["labels"].unsqueeze(1)
        shares = torch.cat([known, pointed], dim=1).masked_fill(~right, -1e9).softmax(1) * right
        return shares[:, len(words) :]

    def memory(self, source: EncodedSource) -> Memory | None:
        return None if self.attention is None and self.pointer is None else Memory.of(source)

    def start(self, source: EncodedSource, target: Batch) -> Tensors:
        """The fields that the cell starts from when it follows ``target``."""
        tree = {
            field: getattr(source, field).index_select(0, target.tree_ids) for field in self.fields
        }
        return tree | {"label": self.embed(target.data["labels"])} if self.feeds_labels else tree

    def forward(
        self,
        source: EncodedSource,
        target: Batch,
        engine: str,
        smoothing: float = 0.0,
        criterion: Criterion | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Each node's structure and content loss (equations 4 and 5), following the target."""
        data, tree = target.data, self.start(source, target)
        if self.cell is not None:
            tree = propagate(target, self.cell, tree, direction="down", engine=engine)
        chain = target.chain("pre-order") if self.left_context else None

        def run(number: int, x: Tensor) -> Tensor:
            assert chain is not None
            inputs = Lookup(x.to(self.embedding.dtype), torch.arange(x.shape[0], device=x.device))
            return run_lstm(self.lstms[number], chain, inputs, engine)["h"].index_select(
                0, chain.rows
            )

        memory = self.memory(source)
        owners = Owners.of([len(each) for each in target.trees], target.device)
        features = self.features(tree, data["before"], run, memory, owners)

        def losses(logits: Tensor, right: Tensor) -> Tensor:
            if criterion is not None:
                return criterion(logits, right)
            return functional.cross_entropy(logits, right, reduction="none")

        structure = losses(self.shape_head(features), data["shapes"])
        content = torch.zeros_like(structure)
        if len(nodes := data["tag_nodes"]):
            logits = self.tag_logits(features.index_select(0, nodes), data["shapes"][nodes])
            content = content.index_copy(0, nodes, losses(logits, data["labels"][nodes]))
        if len(nodes := data["word_nodes"]):
            owners = owners._replace(cells=owners.cells[nodes])
            logits = self.word_logits(features.index_select(0, nodes), memory, owners)
            right = data["labels"][nodes] - len(self.labels.tags)
            if criterion is not None or not smoothing:
                loss = losses(logits, right)
            elif self.pointer is None:
                loss = functional.cross_entropy(
                    logits, right, reduction="none", label_smoothing=smoothing
                )
            else:  # These are log-probabilities already, and only known words share the smoothing.
                spread = logits[:, : len(self.labels.words)].mean(1)
                loss = -torch.lerp(logits.gather(1, right.unsqueeze(1))[:, 0], spread, smoothing)
            content = content.index_copy(0, nodes, loss)
        return structure, content

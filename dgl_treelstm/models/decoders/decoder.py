"""The target side: node states, and the heads that choose each node's shape and label."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dgl_treelstm.cells import LeafLSTMCell
from dgl_treelstm.data.vectors.words import dropped
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.engines.dispatch import propagate
from dgl_treelstm.engines.fields import Lookup, Tensors
from dgl_treelstm.engines.products import Linear, linear
from dgl_treelstm.models.chains import run_lstm

from .attention import Attention, EncodedSource, Memory, Owners
from .cells import head_fields, initial_fields
from .node_labels import NodeLabels
from .pointer import Pointer, mixed

#: From logits and the right choices to each row's loss.
Criterion = Callable[[Tensor, Tensor], Tensor]


class Decoder(nn.Module):
    """Gives each node of a target a state from its parent's, and from that a shape and a label.

    With no option set, this is the decoder of Tree2Tree: the cell splits a parent's memory among
    its children, and the heads read ``[c; h]`` (equation 2). :meth:`forward` follows a known
    target, for training. To find the best one, see :mod:`dgl_treelstm.models.search`.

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
        self.feeds_labels = bool(getattr(cell, "label_width", 0))
        #: The fields of a node's state that the heads read. The last is the cell's output.
        self.fields = ("h",) if cell is None else head_fields(cell)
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
        #: The width of what the heads read.
        self.feature_width = features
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

    def embed(self, labels: Tensor) -> Tensor:
        """The vectors of some labels. A word that was only copied gets the unknown word's."""
        if self.pointer is not None:
            labels = labels.masked_fill(labels >= len(self.labels), len(self.labels.tags))
        return self._dropped(functional.embedding(labels, self.embedding) * (self.width**0.5 / 2))

    def _dropped(self, x: Tensor) -> Tensor:
        return dropped(x, self.dropout, self.training)

    def features(
        self,
        tree: Tensors,
        before: Tensor,
        run: Callable[[int, Tensor], Tensor],
        memory: Memory | None,
        owners: Owners,
    ) -> Tensor:
        """What the heads read at some nodes: ``(nodes, feature_width)``.

        Training passes all the nodes of its targets, and a search those of one step.

        Args:
            tree: The nodes' states from the cell.
            before: For each node, the label and 1 + the shape of the node before it in pre-order,
                and the latest word. A root has zeros.
            run: ``run(n, x)`` is the output of the n-th LSTM for the input ``x``.
            memory: The sources.
            owners: Which source each node belongs to.
        """
        parts = [tree[field] for field in self.fields]
        if self.left_context:
            given = self.embed(before[:, [0, 2]] if self._reads_last_word else before[:, :1])
            label, *last_word = given.unbind(1)
            label = label + self.shapes(before[:, 1])
            if self.pointer is not None and memory is not None:
                label = label + self.pointer.read(before[:, 0], memory, owners)
            inputs = [self._dropped(parts[-1]), label, *last_word]
            parts.append(run(0, torch.cat(inputs, dim=1)))
        if self.attention is not None:
            query = parts[-1] if self.left_context else torch.cat(parts, dim=1)
            parts.append(self.attention(query, memory, owners))
            if self.left_context:
                parts.append(run(1, self._dropped(torch.cat(parts[-2:], dim=1))))
        return self._dropped(torch.cat(parts, dim=1))

    def tag_logits(self, features: Tensor, children: Tensor) -> Tensor:
        """The logits over the tags. In a nested tree, only those count that fit a node's
        ``children``.
        """
        logits: Tensor = self.tag_head(features)
        if not self.labels.nested:
            return logits
        return logits.masked_fill(~self.fitting_tags[children], -1e4)

    def word_logits(self, features: Tensor, memory: Memory | None, owners: Owners) -> Tensor:
        """The logits over the known words, and then over those that can only be copied."""
        return self.with_copies(self._known_word_logits(features), features, memory, owners)

    def _known_word_logits(self, features: Tensor) -> Tensor:
        """The logits over the vocabulary. Their layer shares the words' embedding."""
        words = self.embedding[len(self.labels.tags) :]
        return linear(self.word_head(features), words, self.word_bias)

    def with_copies(
        self, logits: Tensor, features: Tensor, memory: Memory | None, owners: Owners
    ) -> Tensor:
        """The known words' logits, with the chances of copying mixed in if the decoder copies."""
        if self.pointer is None or memory is None:
            return logits
        first = len(self.labels.tags)
        columns = memory.copy_labels.index_select(0, owners.cells // owners.most) - first
        return mixed(logits, self.pointer.logits(features, memory, owners), columns.clamp(min=0))

    def copied_shares(self, features: Tensor, source: EncodedSource, target: Batch) -> Tensor:
        """For one tree: how much of each node's word's chance each node of the source gave."""
        assert self.pointer is not None
        memory, first = Memory.of(source), len(self.labels.tags)
        known = self._known_word_logits(features)
        pointed = self.pointer.logits(features, memory, Owners.of([len(features)], target.device))
        words = torch.arange(first, len(self.labels), device=features.device)
        right = torch.cat([words, memory.copy_labels[0]]) == target.data["labels"].unsqueeze(1)
        shares = torch.cat([known, pointed], dim=1).masked_fill(~right, -1e9).softmax(1) * right
        return shares[:, len(words) :]

    def memory(self, source: EncodedSource) -> Memory | None:
        """The sources as attention and the pointer read them, or None if there is neither."""
        return None if self.attention is None and self.pointer is None else Memory.of(source)

    def initial(self, source: EncodedSource) -> Tensors:
        """The fields that each source's target starts from, with a row for each source."""
        if self.cell is None:
            return {"h": source.h}
        return initial_fields(self.cell, source.h, source.c)

    def start(self, source: EncodedSource, target: Batch) -> Tensors:
        """The fields that the cell starts from when it follows ``target``."""
        tree = {key: x.index_select(0, target.tree_ids) for key, x in self.initial(source).items()}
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

        def run(number: int, x: Tensor) -> Tensor:
            chain = target.chain("pre-order")
            inputs = Lookup(x.to(self.embedding.dtype), torch.arange(x.shape[0], device=x.device))
            h = run_lstm(self.lstms[number], chain, inputs, engine)["h"]
            return h.index_select(0, chain.rows)

        memory = self.memory(source)
        owners = Owners.of([len(each) for each in target.trees], target.device)
        features = self.features(tree, data["before"], run, memory, owners)

        losses = criterion or partial(functional.cross_entropy, reduction="none")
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

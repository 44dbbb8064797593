"""The Gumbel Tree-LSTM (Choi, Yoo and Lee 2018), which builds its own tree over the words."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from dgl_treelstm.engines.batching import Batch


class GumbelTreeLSTM(nn.Module):
    """At each step all neighbours are composed, and the pair that scores best is merged::

        [i; f_l; f_r; o; g] = W [h_l; h_r] + b
        c = σ(f_l + 1) ⊙ c_l + σ(f_r + 1) ⊙ c_r + σ(i) ⊙ tanh(g)
        h = σ(o) ⊙ tanh(c)
        score = q · h / √width

    Training draws the pair by the straight-through Gumbel softmax. The given tree only supplies
    the leaves: its k-th inner row gets the state of the k-th merge, so its root gets the last.

    Args:
        leaf_lstm: Leaves start from an LSTM over the words, and not from a linear map of each.
    """

    min_children = max_children = 2
    labels_nodes = False
    defaults: ClassVar[dict[str, Any]] = {"clip": 5.0}

    def __init__(
        self,
        *,
        input_width: int,
        hidden_width: int,
        leaf_lstm: bool = True,
        temperature: float = 1.0,
    ) -> None:
        super().__init__()
        self.output_width, self.temperature = hidden_width, temperature
        self.leaves = (
            nn.LSTMCell(input_width, hidden_width)
            if leaf_lstm
            else nn.Linear(input_width, 2 * hidden_width)
        )
        self.gates = nn.Linear(2 * hidden_width, 5 * hidden_width)
        self.query = nn.Parameter(torch.randn(hidden_width) * 0.01)

    def _leaf_states(self, words: Tensor) -> Tensor:
        """``(trees, leaves, input_width)`` to ``[h; c]`` at each."""
        if isinstance(self.leaves, nn.Linear):
            states: Tensor = self.leaves(words)
            return states
        state, steps = None, []
        for word in words.unbind(1):
            state = self.leaves(word, state)
            steps.append(torch.cat(state, dim=1))
        return torch.stack(steps, dim=1)

    def _compose(self, left: Tensor, right: Tensor) -> Tensor:
        """The ``[h; c]`` of the parent of each pair of neighbours."""
        (h_l, c_l), (h_r, c_r) = left.chunk(2, -1), right.chunk(2, -1)
        i, f_l, f_r, o, g = self.gates(torch.cat([h_l, h_r], dim=-1)).chunk(5, -1)
        c = (f_l + 1).sigmoid() * c_l + (f_r + 1).sigmoid() * c_r + i.sigmoid() * g.tanh()
        return torch.cat([o.sigmoid() * c.tanh(), c], dim=-1)

    def _choose(self, h: Tensor, pairs: Tensor) -> Tensor:
        """A one-hot choice of the pair to merge, among each tree's first ``pairs`` candidates."""
        scores = (h @ self.query.to(h.dtype)).float() / math.sqrt(self.output_width)
        padding = torch.arange(h.shape[1], device=h.device) >= pairs.unsqueeze(1)
        scores = scores.masked_fill(padding, -math.inf)
        if self.training:
            return functional.gumbel_softmax(scores, self.temperature, hard=True).to(h.dtype)
        return functional.one_hot(scores.argmax(1), h.shape[1]).to(h.dtype)

    def forward(self, batch: Batch, x: Tensor) -> Tensor:
        width, counts = self.output_width, [(len(tree) + 1) // 2 for tree in batch.trees]
        lengths = torch.tensor(counts, device=x.device)
        words = nn.utils.rnn.pad_sequence(list(x[batch.leaves].split(counts)), batch_first=True)
        leaves = self._leaf_states(words)
        states, trees, merges = leaves, torch.arange(len(batch), device=x.device), []
        for step in range(1, max(counts)):
            unfinished = lengths[trees] > step
            states, trees = states[unfinished], trees[unfinished]
            left, right = states[:, :-1], states[:, 1:]
            parents = self._compose(left, right)
            chosen = self._choose(parents[..., :width], lengths[trees] - step).unsqueeze(2)
            passed = chosen.cumsum(1)
            states = (1 - passed) * left + chosen * parents + (passed - chosen) * right
            merged = (chosen * parents[..., :width]).sum(1)
            merges.append(merged.new_zeros(len(batch), width).index_copy(0, trees, merged))

        places = torch.arange(max(counts), device=x.device)
        is_leaf = torch.zeros_like(batch.tree_ids, dtype=torch.bool).index_fill(
            0, batch.leaves, True
        )
        result = x.new_zeros(batch.num_nodes, width)
        result[is_leaf] = leaves[places < lengths.unsqueeze(1)][:, :width].to(x.dtype)
        if merges:
            result[~is_leaf] = torch.stack(merges, 1)[places[1:] < lengths.unsqueeze(1)].to(x.dtype)
        return result

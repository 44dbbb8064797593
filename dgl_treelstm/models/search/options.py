"""From the decoder's logits to the best shapes and labels that may fill each slot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.models.grammar.automaton import FORBIDDEN, Numbers
from dgl_treelstm.support.errors import InputError

from .columns import Columns
from .forbidding import Forbidding
from .hypotheses import Mask, Scores, Search, Slots


class Options(NamedTuple):
    """The best choices that are allowed at each slot of a step."""

    #: ``(slots + 1, groups, width)``: the log-probabilities of the best columns in each group of
    #: :class:`Columns`, the best first. The last row has one certain choice, which passes a turn.
    scores: Scores
    columns: Numbers
    #: For each slot, whether a limit on size or depth ruled out the model's first choice.
    cut: Mask
    #: For each slot, the share of the model's probability that the grammar forbids. Where that is
    #: plainly less than half, it is given as 0.
    forbidden: Scores


class Chooser:
    """Applies the grammar, the limits, the user's test and sampling to the logits of a step.

    Nothing is normalised again after a choice is ruled out, so a tree's score is the model's own.

    Args:
        unknown: Each source's words that can only be copied.
        rank: Compiled code that finds the best columns faster than torch, if there is any.
    """

    def __init__(
        self,
        search: Search,
        labels: NodeLabels,
        columns: Columns,
        unknown: Sequence[Sequence[str]],
        forbidding: Forbidding | None,
        rank: Callable[..., None] | None,
    ) -> None:
        self._search, self._labels, self._columns = search, labels, columns
        self._forbidding = forbidding
        self._rank = rank if forbidding is None and search.sampler is None else None
        self._width = max(min(search.width, np.diff(columns.bounds).max()), len(labels.allowed))
        is_word, self._children = np.divmod(np.arange(labels.shape_count), labels.max_children + 1)
        #: For each shape.
        self.is_word_or_leaf = (is_word > 0) | (self._children == 0)
        #: For each source, the columns that it never has.
        self._absent = columns.values >= len(labels) + np.array(list(map(len, unknown)))[:, None]
        self._absent[:, : labels.shape_count] = False
        self._absent[:, columns.unwritten] = True
        if search.grammar is not None:
            #: For each of these columns, the grammar's. Its last one is always allowed.
            self._in_grammar = search.grammar.columns(columns.values)
            self._in_grammar[: labels.shape_count] = -1

    def __call__(self, logits: Tensor, slots: Slots) -> Options:
        """The options at some slots, given a row of logits for each."""
        noise, barred = self._noise(logits), self._absent[slots.source]
        if (grammar := self._search.grammar) is not None:
            ungrammatical = grammar.added_nodes(slots.grammar_state) == FORBIDDEN
            ungrammatical = ungrammatical.take(self._in_grammar, axis=1)
            barred |= ungrammatical
        scores, columns = self._best(logits, barred, noise, slots)
        if np.isnan(scores[:, :, 0]).any():
            raise InputError("the model's outputs are not numbers, so it cannot generate")

        # The shapes come in the model's order of preference. It wants those that have a label.
        rows, shapes = np.arange(len(logits))[:, None], columns[:-1, 0]
        groups, children = self._columns.label_groups[shapes], self._children[shapes]
        best_nodes = scores[:-1, 0] + scores[rows, groups, 0]
        wanted, preferred = best_nodes > -np.inf, columns
        forbidden = np.zeros(len(logits))
        if grammar is not None:
            allowed = np.exp(scores[:-1, 0]) * np.exp(scores).sum(2)[rows, groups]
            if len(unsure := np.flatnonzero(allowed.sum(1) < 0.5)):
                forbidden[unsure] = self._share_of(ungrammatical[unsure], logits[unsure])

        # Of these, the limits may leave only some.
        fitting = wanted
        if (too_large := self._too_large(slots)) is not None:
            scores, columns = self._best(logits, barred | too_large, noise, slots)
            fitting = wanted & (scores[rows, groups, 0] > -np.inf)
        if (most := self._most_children(slots)) is not None:
            fitting = fitting & (children <= most[:, None])
        if self._labels.nested and slots.are_roots:  # A target is empty only as a last resort.
            wanted = wanted & (children > 0)
            fitting = fitting & ((children > 0) | ~(fitting & wanted).any(1, keepdims=True))
        cut = np.zeros(len(logits), bool)
        if fitting is not wanted:
            first = rows[:, 0], groups[rows[:, 0], fitting.argmax(1)], 0
            cut = (fitting.argmax(1) != wanted.argmax(1)) | (columns[first] != preferred[first])

        if noise is not None:  # The first shape that fits and its first label are the draw.
            fitting = fitting & (fitting.cumsum(1) == 1)
            scores[:, 1:, 1:] = -np.inf
        scores[:-1, 0][~fitting] = -np.inf
        scores[-1, :, 0] = 0
        return Options(scores, columns, cut, forbidden)

    def _best(
        self, logits: Tensor, barred: Mask, noise: Tensor | None, slots: Slots
    ) -> tuple[Scores, Numbers]:
        """The best columns of each group that are not barred, as :class:`Options` has them."""
        bounds = self._columns.bounds
        scores = np.full((len(barred) + 1, len(bounds) - 1, self._width), -np.inf)
        columns = np.full(scores.shape, -1)
        if self._rank is not None:
            self._rank(logits, barred, bounds, scores, columns)
            return scores, columns
        masks = torch.from_numpy(barred).to(logits.device)
        for group, (start, stop) in enumerate(pairwise(bounds.tolist())):
            own = logits[:, start:stop].log_softmax(1)
            keys = own if noise is None else own + noise[:, start:stop]
            keys = keys.masked_fill(masks[:, start:stop], -torch.inf)
            if self._forbidding is not None and group:
                keys = self._forbidding(keys, self._columns.values[start:stop], slots)
            found, picked = keys.topk(min(self._width, stop - start), dim=1)
            if noise is not None:
                found = own.gather(1, picked).masked_fill(found.isinf(), -torch.inf)
            scores[:-1, group, : found.shape[1]] = found.double().numpy(force=True)
            columns[:-1, group, : found.shape[1]] = picked.numpy(force=True) + start
        return scores, columns

    def _too_large(self, slots: Slots) -> Mask | None:
        """The labels after which the grammar cannot finish the tree within the limits.

        It is None while no hypothesis is near a limit.
        """
        search, grammar, state = self._search, self._search.grammar, slots.grammar_state
        if grammar is None:
            return None
        nodes_left = search.max_nodes - slots.latest.least_size
        depth_left = search.max_depth - slots.depth
        most_nodes, most_depth = grammar.most_added
        if most_nodes <= nodes_left.min() and most_depth <= depth_left.min():
            return None
        too_large = grammar.added_nodes(state) > nodes_left[:, None]
        too_large |= grammar.added_depth(state) > depth_left[:, None]
        return too_large.take(self._in_grammar, axis=1)

    def _most_children(self, slots: Slots) -> Numbers | None:
        """How many children the limits leave each slot's node; None while none is near them."""
        nodes_left = self._search.max_nodes - slots.latest.size
        may_deepen = slots.depth < self._search.max_depth
        if self._labels.max_children <= nodes_left.min() and may_deepen.all():
            return None
        # In a nested tree, an only child is no deeper than its parent.
        return np.where(may_deepen, nodes_left, np.minimum(nodes_left, self._labels.nested))

    def _share_of(self, marked: Mask, logits: Tensor) -> Scores:
        """For each row, the probability that its node gets one of the marked labels."""
        values, starts = logits.double().numpy(force=True), self._columns.bounds[:-1]
        sizes = np.diff(self._columns.bounds)
        weights = np.exp(values - np.maximum.reduceat(values, starts, axis=1).repeat(sizes, axis=1))
        chances = weights / np.add.reduceat(weights, starts, axis=1).repeat(sizes, axis=1)
        by_shape = np.add.reduceat(chances * marked, starts, axis=1)[:, self._columns.label_groups]
        shares: Scores = (chances[:, : sizes[0]] * by_shape).sum(1)
        return shares

    def _noise(self, logits: Tensor) -> Tensor | None:
        """For sampling, Gumbel noise: with it added, the greatest log-probability is a draw."""
        if (sampler := self._search.sampler) is None:
            return None
        noise = torch.zeros(logits.shape)
        for start, stop in pairwise(self._columns.bounds):
            own = list(range(start + 1, stop)) if start else self._labels.allowed
            noise[:, own] = -torch.empty(len(noise), len(own)).exponential_(generator=sampler).log()
        # Scaling the noise picks the same as dividing the log-probabilities would.
        return (noise * self._search.temperature).to(logits.device)

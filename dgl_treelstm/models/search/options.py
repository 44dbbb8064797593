"""What may be chosen at some slots, and at what chance."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dgl_treelstm.models.grammar.automaton import FORBIDDEN, Numbers
from dgl_treelstm.support.errors import InputError

from .columns import Columns
from .forbidding import Forbidding
from .hypotheses import Search, Slots

Chances = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Options(NamedTuple):
    """Log-probabilities, with -inf for what is not allowed.

    There is a row for each slot. A last one, with a single certain choice, passes a turn.
    """

    #: ``(rows, groups, width)``: the best of each group of columns, the best first.
    chances: Chances
    columns: Numbers
    #: For each slot, whether a limit ruled out the model's first choice.
    cut: Any
    #: For each slot, the share of the model's probability that the grammar forbids.
    forbidden: Chances


class Chooser:
    """Masks leave the chances as they are, so a tree's score is the model's own.

    Args:
        unknown: Each source's words that can only be copied.
        sampler: Leaves only a choice that it draws by those chances.
        rank: Compiled code to find the best columns, unless there is a draw or a callable.
    """

    def __init__(
        self,
        search: Search,
        columns: Columns,
        unknown: Sequence[Sequence[str]],
        forbidding: Forbidding | None,
        sampler: torch.Generator | None,
        rank: Callable[..., None] | None,
    ) -> None:
        self._search, self._columns, labels = search, columns, search.labels
        self._forbidding, self._sampler = forbidding, sampler
        self._compiled = rank if forbidding is None and sampler is None else None
        worded, self._children = np.divmod(np.arange(labels.shape_count), labels.max_children + 1)
        #: For each shape, the group of its labels, and whether its node is a word or a leaf.
        self.groups = np.where(worded, len(columns.bounds) - 2, 1 + self._children * labels.nested)
        self.settles = (worded > 0) | (self._children == 0)
        self._width = max(min(search.width, np.diff(columns.bounds).max()), len(labels.allowed))
        #: The columns that each source never has.
        counts = len(labels) + np.array(list(map(len, unknown)))
        self._absent = columns.values >= counts[:, None]
        self._absent[:, : labels.shape_count] = False
        self._absent[:, columns.unwritten] = True
        if search.grammar is not None:
            self._kinds = search.grammar.columns(columns.values)
            self._kinds[: labels.shape_count] = -1

    def __call__(self, logits: Tensor, slots: Slots) -> Options:
        count, noise = len(slots.cells), self._noise(logits)
        barred, too_large = self._barred(slots)
        chances, columns = self._best(logits, barred, noise, slots)
        if np.isnan(chances[:, :, 0]).any():
            raise InputError("the model's outputs are not numbers, so it cannot generate")
        # The shapes come in the order of preference. Those for which a label is left are wanted.
        rows, shapes = np.arange(count)[:, None], columns[:count, 0]
        groups, is_listed = self.groups[shapes], chances[:count, 0] > -np.inf
        fitting = wanted = is_listed & (chances[rows, groups, 0] > -np.inf)
        preferred = columns
        if too_large is not None:
            chances, columns = self._best(logits, too_large, noise, slots)
            fitting = is_listed & (chances[rows, groups, 0] > -np.inf)
        if (most := self._most_children(slots)) is not None:
            fitting = fitting & (self._children[shapes] <= most[:, None])
        if self._search.labels.nested and not slots.hypothesis[0]:  # It would end as it began.
            is_empty = self._children[shapes] == 0
            wanted = wanted & ~is_empty
            fitting = fitting & ~(is_empty & (fitting & ~is_empty).any(1, keepdims=True))
        cut: Any = 0
        if fitting is not wanted:
            first = rows[:, 0], groups[rows[:, 0], fitting.argmax(1)], 0
            cut = (fitting.argmax(1) != wanted.argmax(1)) | (columns[first] != preferred[first])
        if noise is not None:
            fitting = fitting & (fitting.cumsum(1) == 1)
            chances[:, 1:, 1:] = -np.inf
        chances[:count, 0][~fitting] = -np.inf
        chances[count, :, 0] = 0
        return Options(chances, columns, cut, self._forbidden_share(logits, slots))

    def _forbidden_share(self, logits: Tensor, slots: Slots) -> Chances:
        """The chance of each shape, times the chance of its labels that the grammar forbids."""
        if (grammar := self._search.grammar) is None:
            return np.zeros(len(logits))
        forbidden = (grammar.added_nodes(slots.state) == FORBIDDEN).take(self._kinds, axis=1)
        values, starts = logits.double().numpy(force=True), self._columns.bounds[:-1]
        sizes = np.diff(self._columns.bounds)
        weights = np.exp(values - np.maximum.reduceat(values, starts, axis=1).repeat(sizes, axis=1))
        totals = np.add.reduceat(weights, starts, axis=1)
        by_group = np.add.reduceat(weights * forbidden, starts, axis=1) / totals
        shares: Chances = (weights[:, : sizes[0]] * by_group[:, self.groups]).sum(1) / totals[:, 0]
        return shares

    def _barred(self, slots: Slots) -> tuple[Mask, Mask | None]:
        """The columns that cannot be chosen; then also those that the limits leave no room to
        finish, if there are any."""
        search, grammar, absent = self._search, self._search.grammar, self._absent[slots.sources]
        if grammar is None:
            return absent, None
        added = grammar.added_nodes(slots.state)
        barred = absent | (added == FORBIDDEN).take(self._kinds, axis=1)
        nodes, depth = grammar.most_added
        is_small = slots.latest.least.max() + nodes <= search.max_nodes
        if is_small and slots.depth.max() + depth <= search.max_depth:
            return barred, None
        too_large = added > (search.max_nodes - slots.latest.least)[:, None]
        too_large |= grammar.added_depth(slots.state) > (search.max_depth - slots.depth)[:, None]
        return barred, barred | too_large.take(self._kinds, axis=1)

    def _most_children(self, slots: Slots) -> Numbers | None:
        """None while no hypothesis is near a limit."""
        search, labels = self._search, self._search.labels
        is_small = slots.latest.size.max() + labels.max_children <= search.max_nodes
        if is_small and slots.depth.max() < search.max_depth:
            return None
        most = search.max_nodes - slots.latest.size
        return np.where(slots.depth < search.max_depth, most, np.minimum(most, labels.nested))

    def _noise(self, logits: Tensor) -> Tensor | None:
        """With it, the greatest chance is a draw (the Gumbel trick)."""
        if self._sampler is None:
            return None
        noise = torch.zeros(logits.shape)
        for start, stop in pairwise(self._columns.bounds):
            own = list(range(start + 1, stop)) if start else self._search.labels.allowed
            draws = torch.empty(len(noise), len(own)).exponential_(generator=self._sampler)
            noise[:, own] = -draws.log()
        return noise.to(logits.device)

    def _best(
        self, logits: Tensor, barred: Mask, noise: Tensor | None, slots: Slots
    ) -> tuple[Chances, Numbers]:
        bounds = self._columns.bounds
        chances = np.full((len(barred) + 1, len(bounds) - 1, self._width), -np.inf)
        columns = np.full(chances.shape, -1)
        if self._compiled is not None:
            self._compiled(logits, barred, bounds, chances, columns)
            return chances, columns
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
            chances[:-1, group, : found.shape[1]] = found.double().numpy(force=True)
            columns[:-1, group, : found.shape[1]] = picked.numpy(force=True) + start
        return chances, columns

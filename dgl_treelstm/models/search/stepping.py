"""Running a decoder for the next node of each hypothesis."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dgl_treelstm.engines.batching import to_device
from dgl_treelstm.engines.single_step import advance
from dgl_treelstm.models.decoders.attention import EncodedSource, Memory, Owners
from dgl_treelstm.models.decoders.decoder import Decoder
from dgl_treelstm.models.grammar.automaton import Numbers

from .columns import Columns
from .hypotheses import Slots

#: The first store of states has room for so many steps, up to so many nodes.
_STEPS, _NODES = 32, 2**15


class Stepper(ABC):
    """Keeps every node's state in the tree, and its context for as long as a hypothesis ends in it.

    A context is that state, and then the states of the LSTMs.

    Args:
        most: The most hypotheses that one step has.
    """

    def __init__(
        self, decoder: Decoder, source: EncodedSource, columns: Columns, most: int, fields: int
    ) -> None:
        self._decoder, self._columns = decoder, columns
        self._memory: Memory | None = None
        roots = torch.cat([getattr(source, field) for field in decoder.fields], dim=1)
        self._states = roots.new_empty(min(most * _STEPS, _NODES) + most, roots.shape[1])
        self._count = 0
        #: Those of the hypotheses that go on, of those that wait, and of the new nodes.
        self._contexts = roots.new_empty(3 * most, fields * decoder.width)
        self._contexts[: len(roots)] = 0
        self._contexts[: len(roots), : roots.shape[1]] = roots

    def keep(self, sources: NDArray[np.bool_]) -> None:
        if self._memory is not None:
            self._memory = self._memory.select(to_device(sources.nonzero()[0], self._states.device))

    def __call__(
        self, slots: Slots, grid: tuple[int, ...], waiting: Numbers
    ) -> tuple[Tensor, tuple[Numbers, Numbers]]:
        """The logits, and the rows in which each slot's state and context are kept.

        Args:
            grid: The shape of the beams, in which the slots have their ``cells``.
            waiting: The contexts of other hypotheses.
        """
        start, count = self._count, len(slots.cells)
        before = slots.latest.context if start else slots.sources
        is_free = np.ones(self._contexts.shape[0], bool)
        is_free[waiting] = is_free[before] = False
        rows = np.arange(start, start + count), is_free.nonzero()[0][:count]
        self._count += count
        if self._count > self._states.shape[0]:
            self._states = torch.cat([self._states, torch.empty_like(self._states)])
        return self._step(slots, grid, before, *rows, is_first=not start), rows

    @abstractmethod
    def _step(self, slots: Slots, grid: tuple[int, ...], *rows: Numbers, is_first: bool) -> Tensor:
        """``rows`` are those of the latest nodes' contexts, the new states and the new contexts."""


class PlainStepper(Stepper):
    """Calls the decoder's own cells and layers."""

    def __init__(
        self, decoder: Decoder, source: EncodedSource, columns: Columns, most: int
    ) -> None:
        fields = len(decoder.fields) + 2 * len(decoder.lstms)
        super().__init__(decoder, source, columns, most, fields)
        self._memory = decoder.memory(source)
        self._tags = to_device(columns.values[columns.tags], source.h.device)

    def _step(self, slots: Slots, grid: tuple[int, ...], *rows: Numbers, is_first: bool) -> Tensor:
        decoder, memory, latest, parent = self._decoder, self._memory, slots.latest, slots.parent
        numbers = *rows, slots.cells, parent.row, parent.label, slots.position
        facts = np.array([*numbers, latest.label, latest.shape + 1, latest.word])
        given = to_device(facts, self._states.device)
        before, states, after, cells, parents, labels, positions = given[:7].unbind()
        context, owners = self._contexts.index_select(0, before), Owners(grid[0], grid[1], cells)
        parts = context.split(decoder.width, dim=1)
        state = dict(zip(decoder.fields, parts, strict=False))
        if decoder.cell is not None and not is_first:
            stored = self._states.index_select(0, parents).split(decoder.width, dim=1)
            above = dict(zip(decoder.fields, stored, strict=True))
            above |= {"label": decoder.embed(labels)} if decoder.feeds_labels else {}
            written = advance(decoder.cell, above, {}, {"position": positions})
            for field, part in state.items():
                part.copy_(written[field])

        def run(number: int, x: Tensor) -> Tensor:
            h, c = parts[len(state) + 2 * number :][:2]
            written = advance(decoder.lstms[number], {"h": h, "c": c}, {"x": x}, {})
            c.copy_(written["c"])
            return h.copy_(written["h"])

        features = decoder.features(state, given[7:].T, run, memory, owners)
        self._states.index_copy_(0, states, context[:, : self._states.shape[1]])
        self._contexts.index_copy_(0, after, context)
        logits = [decoder.shape_head(features), decoder.tag_head(features)[:, self._tags]]
        if decoder.labels.words.items:
            logits.append(decoder.word_logits(features, memory, owners))
        return torch.cat(logits, dim=1)

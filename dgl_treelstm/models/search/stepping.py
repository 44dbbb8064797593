"""Running a decoder for the next node of each hypothesis."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.engines.batching import to_device
from dgl_treelstm.engines.single_step import advance
from dgl_treelstm.models.decoders.attention import EncodedSource, Owners
from dgl_treelstm.models.decoders.decoder import Decoder
from dgl_treelstm.models.grammar.automaton import Numbers

from .columns import Columns
from .hypotheses import Mask, Rows, Slots

#: The first store of states has room for so many steps, up to so many nodes.
_STEPS, _NODES = 32, 2**15


class Stepper:
    """Runs the decoder's own cells and layers for one step, and keeps what later steps read.

    A node's *state* is what the tree's cell gave it. It is kept to the end, for the node's
    children. Its *context* is all that the heads read, which starts with the state, and then the
    LSTMs' ``c``. That is kept only while a hypothesis ends in the node.

    Args:
        most: The most hypotheses that one step has.
    """

    def __init__(
        self, decoder: Decoder, source: EncodedSource, columns: Columns, most: int
    ) -> None:
        self._decoder, self._columns, self._memory = decoder, columns, decoder.memory(source)
        self._tags = to_device(columns.values[columns.tags], source.h.device)
        roots = torch.cat([getattr(source, field) for field in decoder.fields], dim=1)
        self._states = roots.new_empty(min(most * _STEPS, _NODES) + most, roots.shape[1])
        self._state_count = 0
        # There is room for the hypotheses that move, for those that wait, and for the new nodes.
        width = decoder.feature_width + len(decoder.lstms) * decoder.width
        self._contexts = roots.new_empty(3 * most, width)
        self._contexts[: len(roots)] = 0
        self._contexts[: len(roots), : roots.shape[1]] = roots

    def keep(self, beams: Mask) -> None:
        """Forget the sources of all other beams."""
        if self._memory is not None:
            self._memory = self._memory.select(to_device(beams.nonzero()[0], self._states.device))

    def __call__(self, slots: Slots, owners: Owners, in_use: Numbers) -> tuple[Tensor, Rows]:
        """The logits at each slot, laid out as :class:`Columns`, and where its results are kept.

        Args:
            slots: Those to fill.
            owners: Their places in the beams.
            in_use: The rows of other contexts that must not be overwritten.
        """
        start, count = self._state_count, len(slots.number)
        self._state_count += count
        if self._state_count > len(self._states):
            self._states = torch.cat([self._states, torch.empty_like(self._states)])
        before = slots.source if slots.are_roots else slots.latest.context_row
        is_free = np.ones(len(self._contexts), bool)
        is_free[in_use] = is_free[before] = False
        rows = Rows(np.arange(start, start + count), is_free.nonzero()[0][:count])
        return self._step(slots, owners, before, rows), rows

    def _step(self, slots: Slots, owners: Owners, before: Numbers, rows: Rows) -> Tensor:
        """Read the contexts in the rows ``before``, write ``rows``, and return the logits."""
        decoder, latest, parent = self._decoder, slots.latest, slots.parent
        # One copy takes all the numbers to the device.
        numbers = [before, *rows, owners.cells.numpy(), parent.state_row, parent.label]
        numbers += [slots.position, latest.label, latest.shape + 1, latest.latest_word]
        given = to_device(np.array(numbers), self._states.device)
        read, state_rows, context_rows, cells, parent_rows, parent_labels, positions = given[:7]
        owners = owners._replace(cells=cells)

        parts = self._contexts.index_select(0, read).split(decoder.width, dim=1)
        state = dict(zip(decoder.fields, parts, strict=False))
        if decoder.cell is not None and not slots.are_roots:
            stored = self._states.index_select(0, parent_rows).split(decoder.width, dim=1)
            above = dict(zip(decoder.fields, stored, strict=True))
            above |= {"label": decoder.embed(parent_labels)} if decoder.feeds_labels else {}
            state = advance(decoder.cell, above, {}, {"position": positions})

        memories = []

        def run_lstm(number: int, x: Tensor) -> Tensor:
            h, c = parts[len(decoder.fields) + 2 * number], parts[number - len(decoder.lstms)]
            written = advance(decoder.lstms[number], {"h": h, "c": c}, {"x": x}, {})
            memories.append(written["c"])
            return written["h"]

        features = decoder.features(state, given[7:].T, run_lstm, self._memory, owners)
        context = torch.cat([features, *memories], dim=1).to(self._contexts.dtype)
        self._states.index_copy_(0, state_rows, context[:, : self._states.shape[1]])
        self._contexts.index_copy_(0, context_rows, context)
        logits = [decoder.shape_head(features), decoder.tag_head(features)[:, self._tags]]
        if decoder.labels.words.items:
            logits.append(decoder.word_logits(features, self._memory, owners))
        return torch.cat(logits, dim=1)

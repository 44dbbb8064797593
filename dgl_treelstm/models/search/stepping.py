"""Running a decoder for the next node of each hypothesis."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.engines.batching import to_device
from dgl_treelstm.engines.fields import Tensors
from dgl_treelstm.engines.single_step import advance, applied
from dgl_treelstm.models.decoders.attention import EncodedSource, Owners
from dgl_treelstm.models.decoders.cells import grow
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
        self._initial = decoder.initial(source)
        roots = torch.cat([self._initial[field] for field in decoder.fields], dim=1)
        self._states = roots.new_empty(min(most * _STEPS, _NODES) + most, roots.shape[1])
        self._state_count = 0
        #: The cell's fields that the heads do not read, with the rows of the states.
        self._others: Tensors = {}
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
            self._others = {k: torch.cat([x, torch.zeros_like(x)]) for k, x in self._others.items()}
        before = slots.source if slots.are_roots else slots.latest.context_row
        is_free = np.ones(len(self._contexts), bool)
        is_free[in_use] = is_free[before] = False
        rows = Rows(np.arange(start, start + count), is_free.nonzero()[0][:count])
        return self._step(slots, owners, before, rows), rows

    def _step(self, slots: Slots, owners: Owners, before: Numbers, rows: Rows) -> Tensor:
        """Read the contexts in the rows ``before``, write ``rows``, and return the logits."""
        decoder, latest, parent = self._decoder, slots.latest, slots.parent
        # One copy takes all the numbers to the device.
        numbers = [before, *rows, owners.cells.numpy(), slots.source, parent.state_row]
        numbers += [parent.label, slots.position]
        numbers += [latest.label, latest.shape + 1, latest.latest_word]
        given = to_device(np.array(numbers), self._states.device)
        read, state_rows, context_rows, cells, sources = given[:5]
        owners = owners._replace(cells=cells)

        parts = self._contexts.index_select(0, read).split(decoder.width, dim=1)
        state = {key: x.index_select(0, sources) for key, x in self._initial.items()}
        if decoder.cell is None or slots.are_roots:
            state |= applied(decoder.cell, state)
        else:
            state |= self._from_parents(state, *given[5:8])
        self._keep_others(state, state_rows)

        memories = []

        def run_lstm(number: int, x: Tensor) -> Tensor:
            h, c = parts[len(decoder.fields) + 2 * number], parts[number - len(decoder.lstms)]
            written = advance(decoder.lstms[number], {"h": h, "c": c}, {"x": x}, {})
            memories.append(written["c"])
            return written["h"]

        features = decoder.features(state, given[8:].T, run_lstm, self._memory, owners)
        context = torch.cat([features, *memories], dim=1).to(self._contexts.dtype)
        self._states.index_copy_(0, state_rows, context[:, : self._states.shape[1]])
        self._contexts.index_copy_(0, context_rows, context)
        logits = [decoder.shape_head(features), decoder.tag_head(features)[:, self._tags]]
        if decoder.labels.words.items:
            logits.append(decoder.word_logits(features, self._memory, owners))
        return torch.cat(logits, dim=1)

    def _from_parents(
        self, initial: Tensors, rows: Tensor, labels: Tensor, positions: Tensor
    ) -> Tensors:
        """What the cell writes at children of the nodes with these rows and labels."""
        decoder = self._decoder
        stored = self._states.index_select(0, rows).split(decoder.width, dim=1)
        above = dict(zip(decoder.fields, stored, strict=True))
        above |= {key: x.index_select(0, rows) for key, x in self._others.items()}
        above |= {"label": decoder.embed(labels)} if decoder.feeds_labels else {}
        return grow(decoder.cell, above, initial, positions)

    def _keep_others(self, state: Tensors, rows: Tensor) -> None:
        """Store the fields that only the cell reads. One that it makes later is 0 until then."""
        for key in state.keys() - self._decoder.fields:
            if key not in self._others:
                self._others[key] = state[key].new_zeros(len(self._states), *state[key].shape[1:])
            self._others[key][rows] = state[key].to(self._others[key].dtype)

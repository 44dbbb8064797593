"""A decoder's step as one call of compiled code, which more than halves the time of a search.

It computes what :class:`Stepper` does. Products that stay the same throughout a search are
*folded*: they are computed once, and then looked up.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dgl_treelstm.cells import LeafLSTMCell, SplitGatedCell
from dgl_treelstm.compiler.cpu.rows import RowProgram
from dgl_treelstm.compiler.cpu.rows import Rows as Operand
from dgl_treelstm.compiler.expressions import Unsuited
from dgl_treelstm.compiler.torch_internals import has_hooks
from dgl_treelstm.engines.products import Linear, linear
from dgl_treelstm.models.decoders.attention import Attention, EncodedSource, Owners
from dgl_treelstm.models.decoders.decoder import Decoder
from dgl_treelstm.models.decoders.pointer import Pointer
from dgl_treelstm.models.grammar.automaton import Numbers

from .columns import Columns
from .hypotheses import Rows, Slots
from .stepping import Stepper

_KNOWN = (
    *(Decoder, SplitGatedCell, LeafLSTMCell, Attention, Pointer),
    *(Linear, nn.Linear, nn.Embedding, nn.ModuleList),
)
#: So many labels' rows are computed at the start, and the others when they are first chosen.
_FIRST_LABELS = 128
#: The numbers that the program gets for each slot: the rows of the context that it reads, and of
#: the state, context and logits that it writes; its source; its parent's row of the states; its
#: position; the latest shape; and the parent's label, the latest label and the latest word.
BEFORE, STATE, AFTER, ROW, SOURCE, PARENT, POSITION, SHAPE, PARENT_LABEL, LABEL, WORD = range(11)


class FoldedStepper(Stepper):
    """A stepper for a decoder with left context, which runs a :class:`RowProgram`.

    What depends on a label or a shape alone is in a table. A context has the tree's state, the
    first LSTM's ``h``, what was attended to, the second's ``h``, and both their ``c``. So the
    inputs of each product stand side by side, and are never joined.
    """

    def __init__(
        self, decoder: Decoder, source: EncodedSource, columns: Columns, most: int
    ) -> None:
        for module in decoder.modules():
            if type(module) not in _KNOWN or has_hooks(module) or "forward" in vars(module):
                raise Unsuited(f"it has a {type(module).__name__} that is not as it was built")
        super().__init__(decoder, source, columns, most)
        self._source, self._facts = source, np.zeros((WORD + 1, most), np.int64)
        if decoder.pointer is None:  # The program attends by itself.
            self._memory = None
        #: For each slot, what the pointer adds to the first LSTM's gates, and the logits.
        self._pointed = self._states.new_empty(most, 4 * decoder.width)
        words = len(decoder.labels.words) if decoder.labels.words.items else 0
        self._logits = self._states.new_empty(most, columns.tags.stop + words)
        self._write_program()

    def _write_program(self) -> None:
        """Write the operations of one step, in the order of :meth:`Decoder.features`."""
        decoder, width = self._decoder, self._decoder.width
        self._program = program = RowProgram(self._states.dtype, self._facts)
        self._programmed_states = self._states
        self._tables: list[tuple[Tensor, Tensor, Tensor | None]] = []
        context = program.scratch(self._contexts.shape[1])
        program.apply("copy", program.rows(self._contexts, BEFORE), context)
        self._not_for_roots = range(0)
        if decoder.cell is not None:
            state = context.columns(0, self._states.shape[1])
            self._write_cell(state)
            self._not_for_roots = range(1, len(program))
            program.apply("copy", state, program.rows(self._states, STATE))
        # The rest starts at the state's h.
        start = self._states.shape[1] - width
        self._write_lstms(context.columns(start, context.width - start))
        program.apply("copy", context, program.rows(self._contexts, AFTER))
        self._write_heads(context.columns(0, decoder.feature_width))
        self._has_row = np.zeros(len(decoder.labels), bool)
        self._add_rows(np.arange(min(len(decoder.labels), _FIRST_LABELS)))

    def _by_label(self, fact: int, weight: Tensor, bias: Tensor | None = None) -> Operand:
        """A linear map of the vector of the label that ``fact`` names, looked up in a table."""
        table = weight.new_empty(len(self._decoder.labels), len(weight))
        self._tables.append((table, weight, bias))
        return self._program.rows(table, fact)

    def _add_rows(self, labels: Numbers) -> None:
        """Compute these labels' rows of the tables."""
        self._has_row[labels], numbers = True, torch.from_numpy(labels)
        vectors = self._decoder.embed(numbers)
        for table, weight, bias in self._tables:
            table.index_copy_(0, numbers, linear(vectors, weight, bias))

    def _write_cell(self, state: Operand) -> None:
        """Write :class:`SplitGatedCell`, which computes ``state`` from the parent's."""
        program, cell, width = self._program, self._decoder.cell, self._decoder.width
        program.apply("copy", program.rows(self._states, PARENT), state)
        (c, h), weight = state.split(width), cell.split_gates.weight
        gates = program.linear(state, weight[:, : 2 * width])
        if cell.from_label is not None:
            program.apply("add", gates, self._by_label(PARENT_LABEL, weight[:, 2 * width :]), gates)
            program.apply("add", c, self._by_label(PARENT_LABEL, cell.from_label.weight), c)
        memory = c
        if cell.memory_maps:
            maps = torch.cat([layer.weight for layer in cell.memory_maps])
            memory = program.linear(c, maps).part(POSITION, width)
        bias = program.rows(cell.split_gates.bias).part(POSITION, width)
        program.apply("gate", gates.part(POSITION, width), bias, memory, c)
        gate = program.linear(c, cell.output_gate.weight)
        program.apply("gate", gate, program.rows(cell.output_gate.bias), c, h)

    def _write_lstms(self, context: Operand) -> None:
        """Write the LSTMs and the attention between them, on a context from its ``h`` on."""
        program, decoder, width = self._program, self._decoder, self._decoder.width
        (first, *second), parts = list[Any](decoder.lstms), context.split(width)
        from_tree, self._from_label, *from_word = first.from_input.weight.split(width, dim=1)
        weight = torch.cat([from_tree, first.from_children.weight], dim=1)
        gates = program.linear(context.columns(0, 2 * width), weight)
        by_shape = linear(decoder.shapes.weight, self._from_label, first.from_input.bias)
        terms = [program.rows(by_shape, SHAPE), self._by_label(LABEL, self._from_label)]
        terms += [self._by_label(WORD, weight) for weight in from_word]
        if decoder.pointer is not None:
            terms.append(program.rows(self._pointed, ROW))
        for term in terms:
            program.apply("add", gates, term, gates)
        h, c = parts[1], parts[-len(decoder.lstms)]
        program.apply("lstm", *gates.split(width), c, h, c)

        for lstm in second:
            attended, second_h, _, second_c = parts[2:]
            program.attend(h, self._keys_and_values(), SOURCE, attended)
            weight = torch.cat([lstm.from_input.weight, lstm.from_children.weight], dim=1)
            gates = program.linear(context.columns(width, 3 * width), weight)
            program.apply("add", gates, program.rows(lstm.from_input.bias), gates)
            program.apply("lstm", *gates.split(width), second_c, second_h, second_c)

    def _keys_and_values(self) -> list[tuple[Tensor, Tensor, Tensor]]:
        """For each source: its nodes' keys, the penalties that hide some from a head, and its
        values.

        Each head's map of the query is folded into the keys.
        """
        source, width, attention = self._source, self._decoder.width, self._decoder.attention
        assert attention is not None
        weight = attention.query.weight.view(-1, width, width).mT.flatten(0, 1)
        hidden = ~source.visible
        keys = linear(source.nodes, weight).view(*hidden.shape, width)
        keys.masked_fill_(hidden[..., None], 0)
        sizes = [len(tree) for tree in source.batch.trees]
        parts = keys, hidden.to(keys.dtype) * -1e4, source.nodes
        return [
            (own.transpose(0, 1).flatten(0, 1), penalties.T.flatten().contiguous(), values)
            for own, penalties, values in zip(*(part.split(sizes) for part in parts), strict=True)
        ]

    def _write_heads(self, features: Operand) -> None:
        """Write the heads as one product, and then the words' logits."""
        program, decoder, end = self._program, self._decoder, self._columns.tags.stop
        has_words = bool(decoder.labels.words.items)
        heads: list[Any] = [(decoder.shape_head, ...), (decoder.tag_head, self._tags)]
        heads += [(decoder.word_head, ...)] if has_words else []
        found = program.linear(features, torch.cat([head.weight[rows] for head, rows in heads]))
        bias = program.rows(torch.cat([head.bias[rows] for head, rows in heads]))
        program.apply("add", found, bias, found)
        logits = program.rows(self._logits, ROW)
        program.apply("copy", found.columns(0, end), logits.columns(0, end))
        if has_words:
            embedding = decoder.embedding[len(decoder.labels.tags) :]
            words = program.linear(found.columns(end, decoder.width), embedding)
            program.apply(
                "add", words, program.rows(decoder.word_bias), logits.columns(end, words.width)
            )

    def _step(self, slots: Slots, owners: Owners, before: Numbers, rows: Rows) -> Tensor:
        decoder, memory, latest, count = self._decoder, self._memory, slots.latest, len(before)
        if self._programmed_states is not self._states:  # The store has grown, and so moved.
            self._write_program()
        self._facts[:, :count] = (
            *(before, *rows, np.arange(count), slots.source, slots.parent.state_row),
            *(slots.position, latest.shape + 1, slots.parent.label, latest.label),
            latest.latest_word,
        )
        labels = self._facts[PARENT_LABEL:, :count]
        if decoder.pointer is not None and memory is not None:
            labels[labels >= len(decoder.labels)] = len(decoder.labels.tags)
            read = decoder.pointer.read(torch.from_numpy(latest.label), memory, owners)
            self._pointed[:count] = linear(read, self._from_label)
        if len(self._has_row) > _FIRST_LABELS and not (has_row := self._has_row[labels]).all():
            self._add_rows(np.unique(labels[~has_row]))
        self._program.run(count, self._not_for_roots if slots.are_roots else range(0))
        logits, end = self._logits[:count], self._columns.tags.stop
        if memory is None:
            return logits
        features = self._contexts[torch.from_numpy(rows.context), : decoder.feature_width]
        words = decoder.with_copies(logits[:, end:], features, memory, owners)
        return torch.cat([logits[:, :end], words], dim=1)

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
from dgl_treelstm.compiler.linear import linear
from dgl_treelstm.compiler.torch_internals import has_hooks
from dgl_treelstm.engines.products import Linear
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


def _split_weights(cell: SplitGatedCell) -> tuple[Tensor, Tensor, Tensor]:
    """A split-gated cell as one affine map: its weights on the parent's ``[c; h]`` and on the
    parent's label, and its bias.

    For each child position, the map gives the gate's input and the memory that it gates.
    """
    gates, width = cell.split_gates, cell.output_gate.in_features
    maps: list[Any] = [layer.weight for layer in cell.memory_maps]
    memory = torch.stack(maps or [torch.eye(width).to(gates.weight)] * cell.positions)
    weight = memory.new_zeros(cell.positions, 2, width, 3 * width)
    weight[:, 0, :, : gates.in_features] = gates.weight.view(cell.positions, width, -1)
    weight[:, 1, :, :width] = memory
    if cell.from_label is not None:
        weight[:, 1, :, 2 * width :] = linear(
            memory.flatten(0, 1), cell.from_label.weight.T
        ).view_as(memory)
    bias = nn.functional.pad(gates.bias.view(cell.positions, width), (0, width))
    from_state, from_label = weight.flatten(0, 2).split(2 * width, dim=1)
    return from_state, from_label, bias.flatten()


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
        width, labels, cell = decoder.width, decoder.labels, decoder.cell
        super().__init__(decoder, source, columns, most)
        self._source, self._facts = source, np.zeros((WORD + 1, most), np.int64)
        if decoder.pointer is None:  # The program attends by itself.
            self._memory = None

        from_input: Any = decoder.lstms[0].from_input
        self._from_tree, *from_labels = from_input.weight.split(width, dim=1)
        self._from_label, self._reads_word = from_labels[0], len(from_labels) > 1
        self._by_shape = linear(decoder.shapes.weight, self._from_label, from_input.bias)
        bias = from_input.bias.new_zeros(4 * width * len(from_labels))
        if cell is not None:
            self._from_parent, from_label, split_bias = _split_weights(cell)
            from_labels, bias = [*from_labels, from_label], torch.cat([bias, split_bias])
        #: A label's row has its part as the latest node's, as the latest word, and as a parent's.
        self._tabulating = torch.cat(from_labels), bias
        self._by_label = bias.new_empty(len(labels), len(bias))
        self._has_row = np.zeros(len(labels), bool)
        self._add_rows(np.arange(min(len(labels), _FIRST_LABELS)))

        self._read = bias.new_empty(most if decoder.pointer is not None else 0, 4 * width)
        words = len(labels.words) if labels.words.items else 0
        self._logits = bias.new_empty(most, columns.tags.stop + words)
        self._program, self._programmed = self._write_program(), self._states

    def _add_rows(self, labels: Numbers) -> None:
        """Compute these labels' rows of the table."""
        self._has_row[labels], numbers = True, torch.from_numpy(labels)
        rows = linear(self._decoder.embed(numbers), *self._tabulating)
        self._by_label.index_copy_(0, numbers, rows)

    def _write_program(self) -> RowProgram:
        """The operations of one step, in the order of :meth:`Decoder.features`."""
        decoder, width = self._decoder, self._decoder.width
        program = RowProgram(self._states.dtype, self._facts)
        context = program.scratch(self._contexts.shape[1])
        parts, at = context.split(width), len(decoder.fields)
        state = context.columns(0, at * width)
        program.apply("copy", program.rows(self._contexts, BEFORE), context)
        self._skipped = range(0)
        if decoder.cell is not None:
            self._write_cell(program, state)
            self._skipped = range(1, len(program))  # A root has no parent.
            program.apply("copy", state, program.rows(self._states, STATE))

        first, *second = list[Any](decoder.lstms)
        weight = torch.cat([self._from_tree, first.from_children.weight], dim=1)
        gates = program.linear(context.columns((at - 1) * width, 2 * width), weight)
        terms = [program.rows(self._by_shape, SHAPE)]
        for number, fact in enumerate((LABEL, WORD)[: 1 + self._reads_word]):
            terms.append(
                program.rows(self._by_label, fact).columns(number * gates.width, gates.width)
            )
        for term in terms + [program.rows(self._read, ROW)] * (decoder.pointer is not None):
            program.apply("add", gates, term, gates)
        c = parts[-len(decoder.lstms)]
        program.apply("lstm", *gates.split(width), c, parts[at], c)

        for lstm in second:
            program.attend(parts[at], self._keys_and_values(), SOURCE, parts[at + 1])
            weight = torch.cat([lstm.from_input.weight, lstm.from_children.weight], dim=1)
            gates = program.linear(context.columns(at * width, 3 * width), weight)
            program.apply("add", gates, program.rows(lstm.from_input.bias), gates)
            program.apply("lstm", *gates.split(width), parts[-1], parts[at + 2], parts[-1])
        program.apply("copy", context, program.rows(self._contexts, AFTER))
        self._write_heads(program, context.columns(0, decoder.feature_width))
        return program

    def _write_cell(self, program: RowProgram, state: Operand) -> None:
        """Add the operations that compute ``state`` from the parent's."""
        width, output_gate = self._decoder.width, self._decoder.cell.output_gate
        program.apply("copy", program.rows(self._states, PARENT), state)
        split, (c, h) = program.linear(state, self._from_parent), state.split(width)
        by_label = program.rows(self._by_label, PARENT_LABEL)
        program.apply(
            "add", split, by_label.columns(by_label.width - split.width, split.width), split
        )
        gate, memory = split.part(POSITION, 2 * width).split(width)
        program.apply("gate", gate, program.rows(self._by_shape.new_zeros(width)), memory, c)
        gate = program.linear(c, output_gate.weight)
        program.apply("gate", gate, program.rows(output_gate.bias), c, h)

    def _keys_and_values(self) -> list[tuple[Tensor, Tensor, Tensor]]:
        """For each source: its nodes' keys, the penalties that hide some from a head, and its
        values.

        Each head's map of the query is folded into the keys.
        """
        source, width, attention = self._source, self._decoder.width, self._decoder.attention
        assert attention is not None
        weight = attention.query.weight.view(-1, width, width).mT.flatten(0, 1)
        hidden = ~source.visible
        keys = (
            linear(source.nodes, weight)
            .view(*hidden.shape, width)
            .masked_fill_(hidden[..., None], 0)
        )
        sizes = [len(tree) for tree in source.batch.trees]
        parts = keys.transpose(0, 1), (hidden.T.to(keys.dtype) * -1e4)
        return [
            (own.flatten(0, 1), added.flatten().contiguous(), values)
            for own, added, values in zip(
                *(part.split(sizes, 1) for part in parts), source.nodes.split(sizes), strict=True
            )
        ]

    def _write_heads(self, program: RowProgram, features: Operand) -> None:
        """Add the operations that compute the logits."""
        decoder, (shapes, end) = self._decoder, (self._columns.tags.start, self._columns.tags.stop)
        tags, has_words = self._columns.values[shapes:end], bool(decoder.labels.words.items)
        heads: list[Any] = [(decoder.shape_head, ...), (decoder.tag_head, torch.from_numpy(tags))]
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
        self._facts[:, :count] = (
            *(
                before,
                *rows,
                np.arange(count),
                slots.source,
                slots.parent.state_row,
                slots.position,
            ),
            *(latest.shape + 1, slots.parent.label, latest.label, latest.latest_word),
        )
        labels = self._facts[PARENT_LABEL:, :count]
        if decoder.pointer is not None and memory is not None:
            labels[labels >= len(self._has_row)] = len(decoder.labels.tags)
            read = decoder.pointer.read(torch.from_numpy(latest.label), memory, owners)
            self._read[:count] = linear(read, self._from_label)
        if len(self._has_row) > _FIRST_LABELS and not (has_row := self._has_row[labels]).all():
            self._add_rows(np.unique(labels[~has_row]))
        if self._programmed is not self._states:  # The store has grown, and so moved.
            self._program, self._programmed = self._write_program(), self._states
        self._program.run(count, self._skipped if slots.are_roots else range(0))
        logits, end = self._logits[:count], self._columns.tags.stop
        if memory is None:
            return logits
        features = self._contexts[torch.from_numpy(rows.context), : decoder.feature_width]
        words = decoder.with_copies(logits[:, end:], features, memory, owners)
        return torch.cat([logits[:, :end], words], dim=1)

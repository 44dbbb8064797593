"""The encoder of a tree-to-tree model."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from dgl_treelstm.cells import LeafLSTMCell
from dgl_treelstm.data.vectors.words import WordInput, dropped
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.engines.fields import Lookup, dense
from dgl_treelstm.engines.initial_state import run_cell
from dgl_treelstm.models.chains import run_lstm
from dgl_treelstm.models.decoders.attention import EncodedSource
from dgl_treelstm.models.encoders.protocol import checked_states, output_width

#: Unknown words beyond so many share their marks.
_MARKS = 16
#: A source's last words, which is where a question stands.
_END = 12


def repeat_marks(batch: Batch) -> Tensor:
    """A number for each node that says where else its word stands in the source.

    It is 1 if the word comes again near the end, 2 if it comes again only before that, 3 if it
    stood only earlier, and otherwise 0.
    """
    marks = []
    for tree in batch.trees:
        words, own = tree.words, [0] * len(tree)
        last, seen = {word: place for place, word in enumerate(words)}, set()
        for place, (node, word) in enumerate(zip(tree.word_nodes, words, strict=True)):
            if last[word] > place:
                own[node] = 1 if len(words) - last[word] < _END else 2
                seen.add(word)
            elif word in seen:
                own[node] = 3
        marks += own
    return torch.tensor(marks, device=batch.device)


def _marks(count: int, width: int) -> nn.Embedding:
    """Small vectors to add to words. The first, for no mark, stays zero."""
    marks = nn.Embedding(count, width, padding_idx=0)
    marks.weight.data *= 0.1
    return marks


class SourceEncoder(nn.Module):
    """Gives each node of a source a state. A node reads its word, or else its tag.

    Args:
        cell: Runs up the tree.
        module: Follows the protocol of an encoder, and runs in place of a cell. With neither, the
            words' bidirectional LSTM is the whole encoder.
        context: Words first pass through a bidirectional LSTM.
        repeats: Words get the marks of :func:`repeat_marks`.
        copies: Each of a source's unknown words gets a mark of its own, to tell them apart.
    """

    def __init__(
        self,
        cell: Any,
        *,
        module: Any = None,
        words: WordInput | None,
        tags: int,
        width: int,
        context: bool,
        repeats: bool = False,
        copies: bool = False,
        dropout: float,
    ) -> None:
        super().__init__()
        self.cell, self.words, self.dropout = cell, words, dropout
        reads_tree = cell is not None or module is not None
        self.tags = nn.Embedding(tags, width) if reads_tree else None
        self.module = module
        if module is not None:
            own = output_width(module)
            self.to_width = nn.Identity() if own == width else nn.Linear(own, width)
        self.lstms = nn.ModuleList()
        if words is not None and (context or not reads_tree):
            self.lstms.extend(
                LeafLSTMCell(input_width=words.width, hidden_width=half)
                for half in (width // 2, width - width // 2)
            )
        elif words is not None:
            self.resize = nn.Linear(words.width, width)
        self.marks = _marks(1 + _MARKS, words.width) if copies and words is not None else None
        self.repeats = _marks(4, words.width) if repeats and words is not None else None

    @property
    def heads(self) -> int:
        """The columns of ``EncodedSource.visible``: the leaves and, in a tree, all nodes."""
        return 1 if self.tags is None else 2

    @property
    @torch.no_grad()
    def has_memory(self) -> bool:
        """Whether its cell has a field ``c`` beside its output."""
        if self.cell is None or self.tags is None:
            return False
        return "c" in self.cell.initial_state(self.tags.weight) and self.cell.output_field != "c"

    def _read_words(self, batch: Batch, words: Lookup, engine: str) -> tuple[Tensor, Tensor]:
        """Both LSTMs' states at each leaf, and after each whole sentence."""
        at_nodes, at_ends = [], []
        chains = batch.chain("leaves"), batch.chain("reversed leaves")
        for lstm, chain in zip(self.lstms, chains, strict=True):
            h = run_lstm(lstm, chain, words, engine)["h"]
            at_nodes.append(h.index_select(0, chain.rows))
            at_ends.append(h.index_select(0, chain.ends))
        return torch.cat(at_nodes, dim=1), torch.cat(at_ends, dim=1)

    def _marked(self, batch: Batch, words: Lookup) -> Lookup:
        """The words' vectors, plus the marks of unknown and of repeated words."""
        marks = []
        if self.marks is not None:
            numbers = batch.data["unknown_numbers"]
            marks.append(self.marks(torch.where(numbers < 0, 0, 1 + numbers % _MARKS)))
        if self.repeats is not None:
            marks.append(self.repeats(repeat_marks(batch)))
        if not marks:
            return words
        table = sum((each.to(words.table.dtype) for each in marks), dense(words))
        return Lookup(table, torch.arange(len(table), device=table.device))

    def forward(self, batch: Batch, engine: str) -> EncodedSource:
        worded = batch.data["word_rows"] > 0
        x = None
        if self.words is not None:
            words = self._marked(batch, self.words.lookup(batch))
            if self.lstms:
                x, sentence = self._read_words(batch, words, engine)
                x = dropped(x, self.dropout, self.training)
            else:
                x = dense(Lookup(self.resize(words.table).to(words.table.dtype), words.rows))
        if self.tags is None:
            assert x is not None
            return EncodedSource(sentence, sentence, x, worded.unsqueeze(1), batch)
        tags = self.tags(batch.data["tag_ids"])
        inputs = tags if x is None else torch.where(worded.unsqueeze(1), x, tags)
        if self.module is not None:
            h = c = self.to_width(checked_states(self.module, batch, inputs)).to(tags.dtype)
        else:
            more = {"tag": tags} if hasattr(self.cell, "tag_width") else {}
            states = run_cell(self.cell, batch, inputs, engine, "up", **more)
            h = states[self.cell.output_field].to(tags.dtype)
            c = states.get("c", h).to(tags.dtype)
        leaf = torch.zeros_like(worded).index_fill(0, batch.leaves, True)
        return EncodedSource(
            h.index_select(0, batch.roots),
            c.index_select(0, batch.roots),
            h if x is None else torch.where((leaf & worded).unsqueeze(1), x, h),
            torch.stack([leaf, torch.ones_like(leaf)], dim=1),
            batch,
        )

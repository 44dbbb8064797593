"""What the architectures from a tree to a tree have in common."""

from __future__ import annotations

from typing import Any

from torch import nn

from dgl_treelstm.data.vectors.words import WordInput
from dgl_treelstm.models.decoders.cells import make_decoder_cell
from dgl_treelstm.models.decoders.decoder import Decoder
from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.models.named_cells import WithCell
from dgl_treelstm.models.settings import TransducerSettings
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.tree import Tree

from .source import SourceEncoder


class TransducerArchitecture(TransducerSettings, WithCell):
    """Builds an encoder and a decoder. A subclass chooses their cells."""

    @property
    def reads_tree(self) -> bool:
        """Whether the encoder follows the source's tree, and does not just read its words."""
        return True

    @property
    def reads_tags(self) -> bool:
        return self.reads_tree

    def choose_inputs(self, present: list[str], usual: list[str]) -> list[str]:
        if "words" not in present and not self.reads_tree:
            raise InputError("a sequence model needs words, and these trees have none")
        return [kind for kind in ("words", "tags") if kind in present]

    def cells(self, children: int) -> tuple[Any, Any]:
        """The cell that runs up the source, and the one that runs down the target."""
        raise NotImplementedError

    def make_down(self, usual: type, children: int, **offered: Any) -> Any:
        """The user's decoder cell, or else the usual one."""
        kind, options = self.code.decoder_cell or usual, self.decoder_cell_options
        return make_decoder_cell(kind, self.hidden_width, children, offered, options)

    def own_encoder(self, tags: int, engine: str) -> Any:
        """An encoder to run in place of the upward cell."""
        return None

    @property
    def chosen_encoder(self) -> Any:
        """The user's choice of a cell or an encoder, which may limit a node's children; or None."""
        return self.sample_cell if self.cell else None

    def idle(self) -> dict[str, str]:
        idle = super().idle() | ({"inverse_start": "the paper's start"} if self.paper_init else {})
        if self.decoder_cell:
            return idle | {"inverse_start": "a model with --decoder-cell"}
        return idle | {"decoder_cell_options": "a model without --decoder-cell"}

    @staticmethod
    def to_decoded(target: Tree) -> Tree:
        """A target in the form that the decoder grows."""
        return target

    def from_decoded(self, grown: Tree) -> Tree:
        """The inverse of :meth:`to_decoded`."""
        return grown

    def build(
        self, labels: NodeLabels, words: WordInput | None, tags: int, dropout: float, engine: str
    ) -> tuple[SourceEncoder, Decoder]:
        """The encoder and the decoder, which may start as each other's inverse."""
        width = self.hidden_width
        up, down = self.cells(labels.max_children)
        own = self.own_encoder(tags, engine)
        if self.cell:
            up = self.make_cell(width, width)
        encoder = SourceEncoder(
            up if own is None else None,
            module=own,
            words=words,
            tags=tags,
            width=width,
            context=self.source_context,
            repeats=self.mark_repeats,
            copies=labels.can_copy is not None,
            dropout=dropout,
        )
        decoder = Decoder(
            down,
            labels,
            width=width,
            left_context=self.left_context,
            attention_heads=encoder.heads if self.attention else 0,
            dropout=dropout,
        )
        if self.paper_init:
            for parameter in (*encoder.parameters(), *decoder.parameters()):
                nn.init.uniform_(parameter, -0.01, 0.01)
        return encoder, decoder

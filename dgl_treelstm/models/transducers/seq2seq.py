"""Baselines that translate a sequence to a sequence.

Forms and whole trees they write token by token, until the brackets balance.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dgl_treelstm.models.encoders.token_models import TokenBiLSTM
from dgl_treelstm.models.settings import TokenSettings
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.tree import UNTAGGED, Tree, trusted_tree

from .architecture import TransducerArchitecture

END = "END"


class Seq2Seq(TransducerArchitecture, TokenSettings):
    """A bidirectional LSTM over the source's words, and an LSTM that writes the target's.

    With ``inner_nodes``, the source's tokens are its words and its inner nodes' tagged brackets.
    """

    left_context: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.left_context:
            raise InputError("a sequence model needs left_context")

    @property
    def reads_tree(self) -> bool:
        return self.inner_nodes

    def cells(self, children: int) -> tuple[Any, Any]:
        return None, None

    def own_encoder(self, tags: int, engine: str) -> Any:
        if not self.inner_nodes:
            return None
        return TokenBiLSTM(input_width=self.hidden_width, hidden_width=(self.hidden_width + 1) // 2)

    @staticmethod
    def to_decoded(target: Tree) -> Tree:
        """The target's words as a path: each is the parent of the next, and END is the last."""
        words = target.words
        size = len(words)
        parents = np.array([*range(1, size + 1), -1], np.int32)
        return trusted_tree(parents, (END, *[UNTAGGED] * size), (None, *words[::-1]), *[None] * 4)

    def from_decoded(self, grown: Tree) -> Tree:
        """The words of a path, flat under one root."""
        words = grown.words[::-1]
        return Tree([*[len(words)] * len(words), -1], [UNTAGGED] * (len(words) + 1), [*words, None])

    def idle(self) -> dict[str, str]:
        names = "cell cell_options decoder_cell decoder_cell_options source_context inverse_start"
        return dict.fromkeys(names.split(), "a sequence model")


class AttentiveSeq2Seq(Seq2Seq):
    """The same, with attention over the source's words."""

    attention: bool = True

"""Asking the user's ``forbid`` function about the choices of a search."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.data.parsing.spacing import bare
from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.models.grammar.automaton import Numbers
from dgl_treelstm.models.grammar.syntax import TOP, Place
from dgl_treelstm.trees.nesting import Piece
from dgl_treelstm.trees.tree import Tree

from .hypotheses import Forest, Search, Slots


class Choice(NamedTuple):
    """A label that the decoder may write next."""

    label: str
    #: The label above it, which is empty at the top, and its place among that one's children.
    parent: str
    position: int
    #: The labels that were chosen before it.
    before: tuple[str, ...]
    #: The input, as the model reads it.
    source: Tree


class Forbidding:
    """Rules out the labels that the user's function forbids.

    It asks about the likeliest labels first, and stops when enough are allowed to fill the beam.
    """

    def __init__(
        self, search: Search, labels: NodeLabels, forest: Forest, sources: Sequence[Tree]
    ) -> None:
        self._search, self._labels, self._forest, self._sources = search, labels, forest, sources
        self._unknown = list(map(labels.unknown_words, sources))
        self._piece = cache(self._piece_of)
        #: The labels that each hypothesis has written, and the place of each slot.
        self._written: dict[int, tuple[str, ...]] = {0: ()}
        self._places = {0: Place() if search.syntax is None else search.syntax.start}

    def _piece_of(self, source: int, label: int) -> tuple[Piece, str | None]:
        """What a label writes, and its text for the user, which is None for punctuation."""
        piece, syntax = self._labels.piece(label, self._unknown[source]), self._search.syntax
        return piece, bare(piece.text) if syntax is None else syntax.label(piece)

    def _record(self, hypothesis: int, source: int) -> None:
        """Note what a new hypothesis has written, and the places of its latest node's children."""
        node, syntax = self._forest[np.array(hypothesis)], self._search.syntax
        piece, label = self._piece(source, int(node.label))
        earlier = self._written[int(node.previous)]
        self._written[hypothesis] = earlier if label is None else (*earlier, label)
        places: Sequence[Place] = [Place(label or TOP, at) for at in range(node.children)]
        if syntax is not None:
            reading = syntax.read(self._places[int(node.slot)], piece)
            places = reading[1] if reading else ()
        self._places.update(enumerate(places, hypothesis * self._labels.max_children))

    def __call__(self, keys: Tensor, labels: Numbers, slots: Slots) -> Tensor:
        """``keys``, which has a row for each slot and a column for each label, with -inf for all
        but the best that are allowed."""
        forbid, rows = self._search.forbid, keys.double().numpy(force=True).copy()
        assert forbid is not None
        numbers = (each.tolist() for each in (slots.hypothesis, slots.number, slots.source))
        for row, hypothesis, slot, source in zip(rows, *numbers, strict=True):
            if hypothesis not in self._written:
                self._record(hypothesis, source)
            parent, count, opened, *_ = self._places[slot]
            around = (
                parent,
                max(count - opened, 0),
                self._written[hypothesis],
                self._sources[source],
            )
            order, allowed = np.argsort(-row)[: np.count_nonzero(row > -np.inf)], list[int]()
            for column in order.tolist():
                label = self._piece(source, int(labels[column]))[1]
                if label is None or not forbid(Choice(label, *around)):
                    allowed.append(column)
                    if len(allowed) == self._search.width:
                        break
            row[np.setdiff1d(order, allowed)] = -np.inf
        return torch.from_numpy(rows).to(keys)

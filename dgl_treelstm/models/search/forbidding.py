"""Asking a callable of the user's about the choices of a search."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.data.parsing.spacing import bare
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
    """It asks about the likeliest labels first, and stops when the beam has enough."""

    def __init__(
        self,
        search: Search,
        forest: Forest,
        sources: Sequence[Tree],
        unknown: Sequence[Sequence[str]],
    ) -> None:
        self._search, self._forest, self._sources, self._unknown = search, forest, sources, unknown
        self._piece = cache(self._piece_of)
        self._before: dict[int, tuple[str, ...]] = {0: ()}
        self._places = {0: Place() if search.syntax is None else search.syntax.start}

    def _piece_of(self, source: int, label: int) -> tuple[Piece, str | None]:
        piece, syntax = self._search.labels.piece(label, self._unknown[source]), self._search.syntax
        return piece, bare(piece.text) if syntax is None else syntax.label(piece)

    def _note(self, node: int, source: int) -> None:
        """What a hypothesis has written, and the places of its latest node's children."""
        if node in self._before:
            return
        own, syntax = self._forest[np.array([node])], self._search.syntax
        piece, label = self._piece(source, int(own.label[0]))
        self._before[node] = self._before[int(own.previous[0])] + (
            () if label is None else (label,)
        )
        places: Sequence[Place] = [Place(label or TOP, at) for at in range(int(own.children[0]))]
        if syntax is not None:
            reading = syntax.read(self._places[int(own.slot[0])], piece)
            places = reading[1] if reading else ()
        self._places.update(enumerate(places, node * self._forest.room))

    def __call__(self, keys: Tensor, labels: Numbers, slots: Slots) -> Tensor:
        """``keys`` has a row for each slot, and a column for each of these labels."""
        forbid, left = self._search.forbid, keys.double().numpy(force=True).copy()
        assert forbid is not None
        numbers = (each.tolist() for each in (slots.hypothesis, slots.number, slots.sources))
        for row, node, slot, source in zip(left, *numbers, strict=True):
            self._note(node, source)
            parent, count, opened, *_ = self._places[slot]
            around = parent, max(count - opened, 0), self._before[node], self._sources[source]
            order, allowed = np.argsort(-row)[: np.count_nonzero(row > -np.inf)], list[int]()
            for column in order.tolist():
                label = self._piece(source, int(labels[column]))[1]
                if label is None or not forbid(Choice(label, *around)):
                    allowed.append(column)
                    if len(allowed) == self._search.width:
                        break
            row[np.setdiff1d(order, allowed)] = -np.inf
        return torch.from_numpy(left).to(keys)

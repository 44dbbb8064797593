"""A grammar as tables, for a search to look up all its hypotheses at once."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.data.parsing.forms import is_name
from dgl_treelstm.trees.nesting import Piece

from .completion import Completion
from .rules import Grammar
from .syntax import Place

Numbers = NDArray[np.int64]
#: The cost of a choice that is not allowed. No limit on nodes reaches it.
FORBIDDEN = 2**31


class Automaton:
    """Tables that say which labels a grammar allows at each place of a target, and at what cost.

    A state stands for a place, and 0 is the start. States are made as the search meets them. Labels
    that the grammar does not tell apart share a column.

    Args:
        pieces: What each of the decoder's labels writes; None if it is never written. One more
            label stands for all copied words that the decoder does not know.
    """

    def __init__(self, grammar: Grammar, pieces: Sequence[Piece | None]) -> None:
        self._grammar, self._completion = grammar, cache(Completion(grammar))
        mentioned, unknown = grammar.mentioned, "_"
        while unknown in mentioned:
            unknown += "_"

        def kind(piece: Piece) -> tuple[object, ...]:
            label, sort = grammar.syntax.label(piece), piece.is_word or piece.text[0]
            if label is None:
                return sort, None, piece.text.strip() == ","
            return sort, label if label in mentioned else is_name(label)

        everything = [*pieces, Piece(unknown, True)]
        kinds = [piece and kind(piece) for piece in everything]
        examples = dict(zip(kinds, everything, strict=True))
        numbers = {each: column for column, each in enumerate(examples)}
        self._pieces = list(examples.values())
        self._columns = np.array([numbers[each] for each in kinds])
        self._places: list[Place] = []
        self._numbers: dict[Place, int] = {}
        self._lock = threading.Lock()
        #: By state and column: the nodes that a choice adds to the smallest completion, the depth
        #: that this needs, and the states of its two children (-1 until they are asked for).
        #: One more column is for choices that cost nothing.
        self._tables = np.empty((4, 0, len(examples) + 1), np.int64)
        #: The most nodes, and the most depth, that any choice so far adds.
        self.most_added = [0, 0]
        self._state(grammar.syntax.start)
        #: Whether the grammar allows no target at all.
        self.is_empty = bool(self._tables[0, 0, :-1].min() == FORBIDDEN)

    def _after(self, place: Place, piece: Piece | None) -> tuple[Place, ...] | None:
        """The places of a piece's children, or None if it is not allowed at this place."""
        reading = piece and self._grammar.syntax.read(place, piece)
        return reading[1] if reading and all(map(self._grammar.allows, reading[0])) else None

    def _state(self, place: Place) -> int:
        """The number of a place's state. A new one gets its row in the tables."""
        count = 1 if place.opened else self._grammar.capped(place.parent, place.count)
        place = place._replace(count=min(count, place.count))
        number = len(self._places)
        if number and place in self._numbers:
            return self._numbers[place]
        owed = self._completion(place)[0] if number else 0
        row = np.full((4, len(self._pieces) + 1), -1)
        row[0, :-1] = FORBIDDEN
        for column, piece in enumerate(self._pieces):
            if (places := self._after(place, piece)) is not None:
                costs = list(map(self._completion, places))
                depths = [depth + (at + 1 < len(costs)) for at, (_, depth) in enumerate(costs)]
                added = 1 + sum(size for size, _ in costs) - owed
                row[:2, column] = min(added, FORBIDDEN), max(depths, default=0)
        if number == self._tables.shape[1]:
            self._tables = np.pad(self._tables, ((0, 0), (0, number + 16), (0, 0)))
        self._tables[:, number] = row
        most = row[:2, row[0] < FORBIDDEN].max(1)
        self.most_added = np.maximum(self.most_added, most).tolist()
        self._places.append(place)
        if number:  # Nothing is owed at the start, so a place like it is another state.
            self._numbers[place] = number
        return number

    def columns(self, labels: Numbers) -> Numbers:
        """The column of each of the decoder's labels."""
        return self._columns.take(labels, mode="clip")

    def added_nodes(self, states: Numbers) -> Numbers:
        """For each state and column, the nodes that the choice adds to the smallest completion."""
        return self._tables[0].take(states, axis=0)

    def added_depth(self, states: Numbers) -> Numbers:
        """For each state and column, how much deeper the smallest completion then goes."""
        return self._tables[1].take(states, axis=0)

    def follow(self, states: Numbers, labels: Numbers) -> Numbers:
        """For some allowed choices: the added nodes and depth, and the two children's states."""
        columns = self.columns(labels)
        entries: Numbers = self._tables[:, states, columns]
        if entries[2:].min(initial=0) >= 0:
            return entries
        new = entries[2:].min(0) < 0
        with self._lock:
            for state, column in set(zip(states[new].tolist(), columns[new].tolist(), strict=True)):
                places = self._after(self._places[state], self._pieces[column]) or ()
                children = [*map(self._state, places), 0, 0][:2]
                self._tables[2:, state, column] = children
        return self._tables[:, states, columns]

"""How alike a folder's files are, or its functions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

from dgl_treelstm.tasks.retrieval.patterns import Patterns, weights
from dgl_treelstm.tools.indexing.blocks import Array, pair_blocks

from .parts import Part
from .programs import Program
from .starter import FEWEST_OWN

#: Shared weight is divided by a geometric mean of the two totals, in which the smaller has this
#: share. A half gives the cosine. With more, padding a copied file hides less.
_OF_SMALLER = {"file": 0.85, "function": 0.5}
#: The default threshold lies so far on the way from a language's usual score to 1.
_ABOVE_USUAL = 0.58
#: The usual score is the median among so many parts at most. With few, it would be a copy's.
_SAMPLE, _FEWEST_FOR_USUAL, _HIGHEST_USUAL = 300, 5, 0.8
#: Among fewer files it is taken to be that of unrelated programs, which is higher for short ones:
#: imports and the frame of ``main`` are worth about so many lines.
_USUAL_OF_FILES, _FRAME_LINES = 0.4, 1.5
BLOCK_SIDE = 1024


class Place(NamedTuple):
    """A part with its file."""

    program: Program
    part: Part

    def __str__(self) -> str:
        """Its file, lines and name, without any character that a terminal would obey."""
        part = self.part
        within = "" if part.name is None else f":{part.line}-{part.end_line} {part.name}".rstrip()
        return "".join(x if x.isprintable() else "\ufffd" for x in self.program.name + within)

    def row(self) -> dict[str, Any]:
        """The place as an index gives it."""
        part = self.part
        named = {"name": part.name} if part.name else {}
        return {"file": self.program.name, "line": part.line, "end_line": part.end_line} | named


class Pair(NamedTuple):
    """Two places with their score, which is 1 if they have the same patterns."""

    score: float
    first: Place
    second: Place


class Likeness:
    """The scores among some places. A pattern weighs more the fewer in its language have it.

    Args:
        unit: ``file`` or ``function``.
        places: Files, or functions in the order in which they begin.
        starter: The patterns that do not count.
        threshold: The lowest score that is of interest. By default each language gets one that
            suits its places. At -1, trivial parts are compared too.

    Attributes:
        thresholds: The threshold that holds for each place.
        starter_only: The places that have nothing but starter code.
    """

    def __init__(
        self, unit: str, places: Sequence[Place], starter: Patterns, threshold: float | None
    ) -> None:
        self._unit, self._places, parts = unit, places, [place.part for place in places]
        patterns = np.concatenate([starter[:0], *(part.patterns for part in parts)])
        owners = np.repeat(np.arange(len(parts)), [len(part.patterns) for part in parts])
        distinct, columns, counts = np.unique(patterns, return_inverse=True, return_counts=True)
        _, languages, sizes = np.unique(
            [place.program.language for place in places], return_inverse=True, return_counts=True
        )
        could_have = counts.copy()
        np.maximum.at(could_have, columns, sizes[languages][owners])
        each = (
            weights(distinct, of_answers=unit == "file")
            * np.log1p(could_have / counts)
            * ~np.isin(distinct, starter)
        )
        self._totals = np.bincount(owners, each[columns], len(parts))
        shared = (each * (counts > 1))[columns]
        self._vectors = csr_array(
            (np.sqrt(shared), (owners, columns)), (len(parts), len(distinct) or 1)
        )
        self._vectors.eliminate_zeros()
        self._inner = np.array([part.inner for part in parts], np.int64)

        has_own = np.bincount(owners, each[columns] > 0, len(parts)) >= FEWEST_OWN
        is_trivial = np.array([part.is_trivial for part in parts], bool)
        self.starter_only = [places[row] for row in np.flatnonzero(~has_own & ~is_trivial).tolist()]
        takes_all = threshold is not None and threshold <= -1
        self._rows = np.flatnonzero(self._totals > 0 if takes_all else has_own & ~is_trivial)
        defaults = (
            self._default_threshold(self._rows[languages[self._rows] == x])
            for x in range(len(sizes))
        )
        self.thresholds = np.array([*defaults] if threshold is None else [threshold] * len(sizes))
        self.thresholds = self.thresholds[languages]

    def _scores(self, first: Array, second: Array) -> Array:
        shared = (self._vectors[first] @ self._vectors[second].T).toarray()
        a, b, share = self._totals[first], self._totals[second], _OF_SMALLER[self._unit]
        means = np.outer(a**share, b ** (1 - share)), np.outer(a ** (1 - share), b**share)
        scores: Array = shared / np.minimum(*means)
        return scores.round(6)

    def _default_threshold(self, rows: Array) -> float:
        """The default threshold for the rows of one language.

        Answers to one exercise are all somewhat alike, and a repository's functions are not.
        """
        rows, usual = rows[:: len(rows) // _SAMPLE + 1], 0.0
        if len(rows) >= _FEWEST_FOR_USUAL:
            usual = float(np.median(self._scores(rows, rows)[np.triu_indices(len(rows), 1)]))
        elif len(rows) and self._unit == "file":
            lines = np.median([len(self._places[row].part.lines) for row in rows])
            usual = _USUAL_OF_FILES + _FRAME_LINES / max(float(lines), 1)
        usual = min(usual, _HIGHEST_USUAL)
        return round(usual + _ABOVE_USUAL * (1 - usual), 2)

    def _alike(self) -> Iterator[tuple[Array, Array, Array]]:
        """The scores that reach the threshold with their two rows, a block at a time."""
        for first, second, block in pair_blocks(self._scores, self._rows, self._inner, BLOCK_SIDE):
            least = np.maximum.outer(self.thresholds[first], self.thresholds[second])
            down, across = np.nonzero(block >= least)
            yield block[down, across], first[down], second[across]

    def _best_first(self, scores: Array, first: Array, second: Array) -> Iterator[Pair]:
        """Of pairs with equal scores, the larger comes first."""
        for at in np.lexsort((second, first, -self._totals[first], -scores)):
            yield Pair(float(scores[at]), self._places[first[at]], self._places[second[at]])

    def pairs(self) -> Iterator[Pair]:
        """All pairs that reach the threshold, best first."""
        blocks = list(self._alike())
        return (
            self._best_first(*map(np.concatenate, zip(*blocks, strict=True)))
            if blocks
            else iter(())
        )

    def links(self) -> Iterator[Pair]:
        """The best pairs that still join all that is alike, best first.

        They are a spanning forest, so a thousand copies need a thousand pairs, and not a million.
        """
        shape = (len(self._places) or 1,) * 2
        forest = coo_array(shape)
        for scores, first, second in self._alike():
            if len(scores):  # A distance must not be 0, which stands for no edge.
                distances = coo_array((2 - scores, (first, second)), shape)
                forest = minimum_spanning_tree(forest + distances).tocoo()
        ends = np.sort([forest.row, forest.col], axis=0)
        return self._best_first((2 - forest.data).round(6), ends[0], ends[1])

"""Growing all the trees of a batch together, with all their hypotheses in arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from dgl_treelstm.models.decoders.attention import EncodedSource
from dgl_treelstm.models.decoders.decoder import Decoder
from dgl_treelstm.models.grammar.automaton import Numbers

from .columns import Columns
from .compiled import parts
from .forbidding import Forbidding
from .hypotheses import Forest, Generated, Search, Slots
from .options import Chances, Chooser, Mask, Options

_NONE = -np.inf


class _Moves(NamedTuple):
    """The likeliest shapes in each beam, ``(beams, shapes)``, and their labels."""

    slots: Slots
    rows: tuple[Numbers, Numbers]
    options: Options
    #: Which hypothesis of the beam each extends, its row of the options, and the shape.
    bases: Numbers
    at: Numbers
    shapes: Numbers
    #: ``(beams, shapes, labels)``
    scores: Chances


def _best(scores: Chances, room: Numbers) -> tuple[Chances, Numbers]:
    """The ``room`` greatest of each row, in order, and their columns. Of equals the first wins."""
    columns = np.argsort(-scores, axis=1, kind="stable")[:, : room.max()]
    best = scores[np.arange(len(scores))[:, None], columns]
    best[np.arange(best.shape[1]) >= room[:, None]] = _NONE
    width = max(np.count_nonzero(best.max(0) > _NONE), 1)
    return best[:, :width], columns[:, :width]


class _Beams:
    """A row of hypotheses for each source that is unfinished; one with the score -inf is absent.

    A step chooses a node's shape, prunes, chooses its label, and prunes. With width 1 that is
    greedy. A finished tree keeps its place, so the others have less ``room``.
    """

    def __init__(
        self,
        decoder: Decoder,
        source: EncodedSource,
        search: Search,
        sampler: torch.Generator | None,
    ) -> None:
        labels, trees = search.labels, source.batch.trees
        self._search, self._forest = search, Forest(search)
        self._unknown = [
            [word for word, label in labels.copies(tree).items() if label >= len(labels)]
            for tree in trees
        ]
        forbidding = search.forbid and Forbidding(search, self._forest, trees, self._unknown)
        self._columns = columns = Columns.of(labels, max(map(len, trees)))
        self._stepper, rank = parts(decoder, source, columns, search)
        self._chooser = Chooser(search, columns, self._unknown, forbidding, sampler, rank)
        self._sources, self._shape_count = np.arange(len(trees)), len(labels.allowed)
        self._scores, self._nodes = np.zeros((len(trees), 1)), np.zeros((len(trees), 1), np.int64)
        self._room, self._floors = np.full(len(trees), search.width), np.full(len(trees), _NONE)
        #: For each source, the merit, the score and the last node of each finished tree.
        self._finished: list[list[tuple[float, float, int]]] = [[] for _ in trees]
        #: For each source, the best score of a hypothesis whose likely next steps were forbidden.
        self._overruled = np.full(len(trees), _NONE)

    def _moves(self, ready: Mask, slot_numbers: Numbers | None, others: Numbers) -> _Moves:
        """Hypotheses that are not ``ready`` pass their turn. ``others`` are needed again later."""
        (beams, width), cells = ready.shape, np.flatnonzero(ready)
        numbers = None if slot_numbers is None else slot_numbers.take(cells)
        slots = self._forest.slots(
            self._nodes.take(cells), numbers, cells, self._sources[cells // width]
        )
        logits, rows = self._stepper(slots, ready.shape, others)
        options = self._chooser(logits, slots)
        if (overruled := options.forbidden > 0.5).any():
            lost = self._scores.take(cells[overruled]) + np.log(options.forbidden[overruled])
            np.maximum.at(self._overruled, slots.sources[overruled], lost)
        at = np.full((beams, width), -1)
        at.put(cells, np.arange(len(cells)))
        shaped = self._scores[:, :, None] + options.chances[at, 0, : self._shape_count]
        scores, picked = _best(shaped.reshape(beams, -1), self._room)
        bases, ranks = np.divmod(picked, shaped.shape[2])
        at = at[np.arange(beams)[:, None], bases]
        shapes = options.columns[at, 0, ranks]
        scores = scores[:, :, None] + options.chances[at, self._chooser.groups[shapes]]
        return _Moves(slots, rows, options, bases, at, shapes, scores)

    def _grow(self, moves: _Moves, beams: Numbers, picked: Numbers) -> Numbers:
        """The nodes for some of the moves' scores, which are counted through within a beam."""
        move, rank = np.divmod(picked, moves.scores.shape[2])
        at, shapes = moves.at[beams, move], moves.shapes[beams, move]
        labels = self._columns.values[moves.options.columns[at, self._chooser.groups[shapes], rank]]
        return self._forest.grow(moves.slots, moves.rows, moves.options.cut, (at, shapes, labels))

    def _retire(self, whole: Mask, level: Mask) -> Mask:
        """Set finished trees aside, and give the beams that go on. Only those at a ``level``, with
        hypotheses that can be compared, are pruned."""
        search, scores = self._search, self._scores
        whole = whole & (scores > _NONE)
        if whole.any():
            nodes = self._nodes[whole]
            merits = scores[whole] / self._forest.column("size", nodes) ** float(
                search.length_penalty
            )
            found = zip(merits.tolist(), scores[whole].tolist(), nodes.tolist(), strict=True)
            for beam, tree in zip(whole.nonzero()[0].tolist(), found, strict=True):
                finished = self._finished[self._sources[beam]]
                finished.append(tree)
                self._room[beam] -= 1
                if len(finished) >= search.results:
                    # Scores only fall, so below this nothing can catch up, even at the limit.
                    last = sorted(finished)[-search.results][0]
                    self._floors[beam] = last * search.max_nodes**search.length_penalty
        scores[whole | (level[:, None] & (scores <= self._floors[:, None]))] = _NONE
        going: Mask = scores.max(1) > _NONE
        if not going.all():
            self._sources, self._room = self._sources[going], self._room[going]
            self._scores, self._nodes = scores[going], self._nodes[going]
            self._floors = self._floors[going]
            self._stepper.keep(going)
        return going

    def depth_first(self) -> None:
        """A word costs far more than a phrase tag, so a plain beam would fill with trees that put
        off their words. Hypotheses therefore wait at each word until the others have one too."""
        waiting, waiters = np.full_like(self._scores, _NONE), self._nodes
        while count := len(self._sources):
            contexts = self._forest.column("context", waiters)
            moves = self._moves(self._scores > _NONE, None, contexts)
            # The beams' rows of those that go on, then their rows of those that wait.
            kept, waits = waiting.shape[1], self._chooser.settles[moves.shapes][:, :, None]
            pools = np.full((2 * count, kept + moves.scores[0].size), _NONE)
            pools[:count, kept:] = np.where(waits, _NONE, moves.scores).reshape(count, -1)
            pools[count:, kept:] = np.where(waits, moves.scores, _NONE).reshape(count, -1)
            pools[count:, :kept] = waiting
            scores, picked = _best(pools, np.concatenate([self._room, self._room]))
            going, waiting, beams = scores[:count], scores[count:], np.arange(count)
            last = waiting[beams, np.minimum(self._room, waiting.shape[1]) - 1]
            last[self._room > waiting.shape[1]] = _NONE
            going[going <= last[:, None]] = _NONE

            nodes = np.zeros_like(picked)
            nodes[count:] = waiters[beams[:, None], np.minimum(picked[count:], kept - 1)]
            is_new = (picked >= kept) & (scores > _NONE)
            nodes[is_new] = self._grow(moves, is_new.nonzero()[0] % count, picked[is_new] - kept)
            level, waiters = going[:, :1] == _NONE, nodes[count:]
            self._scores = np.where(level, waiting, going)
            self._nodes = np.where(level, waiters, nodes[:count])
            left = self._retire(self._forest.column("upcoming", self._nodes) < 0, level[:, 0])
            waiting, waiters = np.where(level, _NONE, waiting)[left], waiters[left]

    def breadth_first(self) -> None:
        """Level by level. A hypothesis that has filled its level passes until the others have."""
        forest, frontier = self._forest, self._nodes[:, :, None]
        while count := len(self._sources):
            beams, filled = np.arange(count)[:, None], frontier[:, :, :0]
            for step in range(frontier.shape[2]):
                ready = (frontier[:, :, step] >= 0) & (self._scores > _NONE)
                if not ready.any():
                    break
                moves = self._moves(ready, frontier[:, :, step], self._nodes[:0])
                self._scores, picked = _best(moves.scores.reshape(count, -1), self._room)
                bases = moves.bases[beams, picked // moves.scores.shape[2]]
                is_new = ready[beams, bases] & (self._scores > _NONE)
                self._nodes = self._nodes[beams, bases]
                self._nodes[is_new] = self._grow(moves, is_new.nonzero()[0], picked[is_new])
                frontier = frontier[beams, bases]
                filled = np.dstack([filled[beams, bases], np.where(is_new, self._nodes, -1)])
            positions = np.arange(forest.room)
            counts = np.where(filled < 0, 0, forest.column("children", filled))
            slots = filled[..., None] * forest.room + positions
            slots = np.where(positions < counts[..., None], slots, -1).reshape(
                *counts.shape[:2], -1
            )
            order = np.argsort(slots < 0, axis=2, kind="stable")[:, :, : counts.sum(2).max()]
            left = self._retire(counts.sum(2) == 0, np.ones(count, bool))
            frontier = np.take_along_axis(slots, order, axis=2)[left]

    def results(self) -> Iterator[list[Generated]]:
        search, forest = self._search, self._forest
        ranked = [
            sorted(finished, key=lambda tree: -tree[0])[: search.results]
            for finished in self._finished
        ]
        lineages = forest.lineages(np.array([tree[2] for own in ranked for tree in own], np.int64))
        nodes = forest[lineages]
        rows = zip(
            *(column.tolist() for column in (lineages, nodes.slot // forest.room, nodes.label)),
            nodes.truncated[:, 0].tolist(),
            strict=True,
        )
        for own, unknown, lost in zip(ranked, self._unknown, self._overruled.tolist(), strict=True):
            results = []
            for (_, score, _), (numbers, parents, labels, cut) in zip(own, rows, strict=False):
                grown = zip(numbers[: numbers.index(0)], parents, labels, strict=False)
                tree = search.labels.tree(grown, unknown)
                results.append(Generated(tree, score, bool(cut), overruled=lost > score))
            yield results


@torch.inference_mode()
def generate(
    decoder: Decoder, source: EncodedSource, search: Search, sampler: torch.Generator | None = None
) -> list[list[Generated]]:
    """For each source the best trees first; none if a grammar or the user allows none."""
    beams = _Beams(decoder, source, search, sampler)
    (beams.depth_first if search.depth_first else beams.breadth_first)()
    return list(beams.results())

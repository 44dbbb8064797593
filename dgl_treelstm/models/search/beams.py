"""The beams of a batch of sources, and the two orders in which their trees grow."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from dgl_treelstm.models.decoders.attention import EncodedSource, Owners
from dgl_treelstm.models.decoders.decoder import Decoder
from dgl_treelstm.models.grammar.automaton import Numbers

from .columns import Columns
from .compiled import fastest_parts
from .forbidding import Forbidding
from .hypotheses import Forest, Generated, Mask, Rows, Scores, Search, Slots
from .options import Chooser, Options

#: The score at a place of a beam that holds no hypothesis.
_ABSENT = -np.inf


@torch.inference_mode()
def generate(decoder: Decoder, source: EncodedSource, search: Search) -> list[list[Generated]]:
    """The best trees for each source, the best first; none if a grammar or the user allows none."""
    beams = Beams(decoder, source, search)
    if decoder.left_context:
        beams.grow_depth_first()
    else:
        beams.grow_breadth_first()
    return list(beams.results())


class _Candidates(NamedTuple):
    """The ways to extend each beam by a node: its best shapes, each with its best labels."""

    #: ``(beams, shapes, labels)``: the score of the extended hypothesis.
    scores: Scores
    #: ``(beams, shapes)``: the shape, the place of its hypothesis in the beam, and which slot of
    #: the step it fills.
    shapes: Numbers
    places: Numbers
    at: Numbers
    #: What the step found for each of its slots.
    slots: Slots
    rows: Rows
    options: Options


class _Finished(NamedTuple):
    """A hypothesis without an open slot."""

    #: The score under the length penalty, by which finished trees are ranked.
    merit: float
    score: float
    hypothesis: int


def _best(scores: Scores, counts: Numbers) -> tuple[Scores, Numbers]:
    """So many of each row's greatest scores, in order, and their columns. The first wins a tie."""
    columns = np.argsort(-scores, axis=1, kind="stable")[:, : counts.max()]
    best = scores[np.arange(len(scores))[:, None], columns]
    best[np.arange(best.shape[1]) >= counts[:, None]] = _ABSENT
    width = max(np.count_nonzero(best.max(0) > _ABSENT), 1)
    return best[:, :width], columns[:, :width]


class Beams:
    """A beam, which is a row of hypotheses, for each source whose search has not ended.

    A step chooses a node's shape and prunes, then chooses its label and prunes again. With a width
    of 1, that is greedy search. Each tree that is finished makes its beam narrower by one.
    """

    def __init__(self, decoder: Decoder, source: EncodedSource, search: Search) -> None:
        labels, trees = decoder.labels, source.batch.trees
        self._search, self._labels, self._forest = search, labels, Forest(labels, search.grammar)
        self._unknown = list(map(labels.unknown_words, trees))
        self._columns = columns = Columns.of(labels, max(map(len, trees)))
        self._stepper, rank = fastest_parts(decoder, source, columns, search)
        forbidding = search.forbid and Forbidding(search, labels, self._forest, trees)
        self._chooser = Chooser(search, labels, columns, self._unknown, forbidding, rank)

        # For each beam: its source, its hypotheses with their scores, how many it may hold, and
        # the score below which a hypothesis cannot become one of the results.
        self._sources = np.arange(len(trees))
        self._hypotheses = np.zeros((len(trees), 1), np.int64)
        self._scores = np.zeros((len(trees), 1))
        self._widths = np.full(len(trees), search.width)
        self._floors = np.full(len(trees), _ABSENT)
        # For each source: its finished trees, and the best score that the grammar took away.
        self._finished: list[list[_Finished]] = [[] for _ in trees]
        self._overruled = np.full(len(trees), _ABSENT)

    def grow_breadth_first(self) -> None:
        """Fill the trees level by level, for a decoder whose nodes see only their ancestors.

        A hypothesis that has filled its level passes its turn until the others have filled theirs.
        """
        level = self._hypotheses[:, :, None]  # (beams, hypotheses, slots), filled up with -1
        while count := len(self._sources):
            beams, filled = np.arange(count)[:, None], level[:, :, :0]
            for step in range(level.shape[2]):
                moving = (level[:, :, step] >= 0) & (self._scores > _ABSENT)
                if not moving.any():
                    break
                candidates = self._candidates(moving, level[:, :, step], self._sources[:0])
                self._scores, picked = _best(candidates.scores.reshape(count, -1), self._widths)
                # Each survivor takes over the slots and nodes of the hypothesis that it extends.
                origin = beams, candidates.places[beams, picked // candidates.scores.shape[2]]
                is_new = moving[origin] & (self._scores > _ABSENT)
                self._hypotheses, level = self._hypotheses[origin], level[origin]
                self._hypotheses[is_new] = self._grow(
                    candidates, is_new.nonzero()[0], picked[is_new]
                )
                filled = np.dstack([filled[origin], np.where(is_new, self._hypotheses, -1)])
            level = self._forest.child_slots(filled)
            level = level[self._retire((level >= 0).sum(2) == 0, np.ones(count, bool))]

    def grow_depth_first(self) -> None:
        """Fill the trees in pre-order, for a decoder whose nodes see all that came before them.

        A word costs far more than a phrase tag, so a plain beam would fill with trees that put off
        their words. A hypothesis therefore *waits* at each word or leaf, in a second beam. When no
        other is left *moving*, the waiting ones are level with each other, and move again.
        """
        waiting_scores, waiting = np.full_like(self._scores, _ABSENT), self._hypotheses
        while count := len(self._sources):
            next_slots = self._forest.fact("next_slot", self._hypotheses)
            candidates = self._candidates(self._scores > _ABSENT, next_slots, waiting)

            # Both beams are pruned in one call: the first rows are the moving ones. The first
            # columns are the hypotheses that wait already, and the others the candidates.
            old, waits = waiting.shape[1], self._chooser.is_word_or_leaf[candidates.shapes, None]
            pools = np.full((2 * count, old + candidates.scores[0].size), _ABSENT)
            pools[:count, old:] = np.where(waits, _ABSENT, candidates.scores).reshape(count, -1)
            pools[count:, old:] = np.where(waits, candidates.scores, _ABSENT).reshape(count, -1)
            pools[count:, :old] = waiting_scores
            scores, picked = _best(pools, np.concatenate([self._widths, self._widths]))
            moving_scores, waiting_scores, beams = scores[:count], scores[count:], np.arange(count)

            # Scores only fall, so it is of no use to move on below the worst of a full second beam.
            worst = waiting_scores[beams, np.minimum(self._widths, scores.shape[1]) - 1]
            worst[self._widths > scores.shape[1]] = _ABSENT
            moving_scores[moving_scores <= worst[:, None]] = _ABSENT

            kept = np.zeros_like(picked)
            kept[count:] = waiting[beams[:, None], np.minimum(picked[count:], old - 1)]
            is_new = (picked >= old) & (scores > _ABSENT)
            kept[is_new] = self._grow(candidates, is_new.nonzero()[0] % count, picked[is_new] - old)
            moving, waiting = kept[:count], kept[count:]

            is_level = moving_scores[:, :1] == _ABSENT
            self._scores = np.where(is_level, waiting_scores, moving_scores)
            self._hypotheses = np.where(is_level, waiting, moving)
            is_whole = self._forest.fact("next_slot", self._hypotheses) < 0
            going = self._retire(is_whole, is_level[:, 0])
            waiting_scores = np.where(is_level, _ABSENT, waiting_scores)[going]
            waiting = waiting[going]

    def _candidates(self, moving: Mask, slot_numbers: Numbers, waiting: Numbers) -> _Candidates:
        """Run the decoder for one step, and prune each beam to its best shapes.

        Args:
            moving: ``(beams, hypotheses)``. The others pass their turn, and keep their score.
            slot_numbers: The slot that each hypothesis fills.
            waiting: Hypotheses outside the beams, whose contexts are needed again later.
        """
        (count, width), cells = moving.shape, np.flatnonzero(moving)
        slots = self._forest.slots(
            slot_numbers.take(cells), self._hypotheses.take(cells), self._sources[cells // width]
        )
        owners = Owners(count, width, torch.from_numpy(cells))
        logits, rows = self._stepper(slots, owners, self._forest.fact("context_row", waiting))
        options = self._chooser(logits, slots)
        if (overruled := options.forbidden > 0.5).any():
            lost = self._scores.take(cells[overruled]) + np.log(options.forbidden[overruled])
            np.maximum.at(self._overruled, slots.source[overruled], lost)

        at = np.full(moving.shape, -1)  # The options' last row is the one that passes a turn.
        at.put(cells, np.arange(len(cells)))
        shaped = self._scores[:, :, None] + options.scores[at, 0, : len(self._labels.allowed)]
        scores, picked = _best(shaped.reshape(count, -1), self._widths)
        places, ranks = np.divmod(picked, shaped.shape[2])
        at = at[np.arange(count)[:, None], places]
        shapes = options.columns[at, 0, ranks]
        labelled = scores[:, :, None] + options.scores[at, self._columns.label_groups[shapes]]
        return _Candidates(labelled, shapes, places, at, slots, rows, options)

    def _grow(self, candidates: _Candidates, beams: Numbers, picked: Numbers) -> Numbers:
        """Make hypotheses of some candidates. ``picked`` counts through a beam's scores."""
        scores, shapes, _, at, slots, rows, options = candidates
        shape_rank, label_rank = np.divmod(picked, scores.shape[2])
        at, shapes = at[beams, shape_rank], shapes[beams, shape_rank]
        columns = options.columns[at, self._columns.label_groups[shapes], label_rank]
        return self._forest.grow(
            slots, rows, options.cut, at, shapes, self._columns.values[columns]
        )

    def _retire(self, is_whole: Mask, is_level: Mask) -> Mask:
        """Set finished trees aside and drop hopeless ones. Return which beams go on.

        Args:
            is_whole: For each hypothesis, whether it has no open slot.
            is_level: For each beam, whether its hypotheses are equally far, and so comparable.
        """
        search, scores = self._search, self._scores
        for beam, place in np.argwhere(is_whole & (scores > _ABSENT)).tolist():
            hypothesis, score = self._hypotheses[beam, place], scores.item(beam, place)
            merit = score / self._forest.fact("size", hypothesis).item() ** search.length_penalty
            finished = self._finished[self._sources[beam]]
            finished.append(_Finished(merit, score, hypothesis))
            finished.sort(key=lambda tree: -tree.merit)
            self._widths[beam] -= 1
            if len(finished) >= search.results:
                # Scores only fall, so below this nothing can catch up, even at the largest size.
                least_merit = finished[search.results - 1].merit
                self._floors[beam] = least_merit * search.max_nodes**search.length_penalty
        scores[is_whole | (is_level[:, None] & (scores <= self._floors[:, None]))] = _ABSENT
        going: Mask = scores.max(1) > _ABSENT
        if not going.all():
            self._sources, self._widths = self._sources[going], self._widths[going]
            self._scores, self._hypotheses = scores[going], self._hypotheses[going]
            self._floors = self._floors[going]
            self._stepper.keep(going)
        return going

    def results(self) -> Iterator[list[Generated]]:
        """For each source, its best finished trees."""
        best = [finished[: self._search.results] for finished in self._finished]
        hypotheses = np.array([tree.hypothesis for own in best for tree in own], np.int64)
        lineages = self._forest.lineages(hypotheses)
        nodes = self._forest[lineages]
        facts = lineages, nodes.slot // self._labels.max_children, nodes.label, nodes.truncated
        rows = zip(*(fact.tolist() for fact in facts), strict=True)
        for own, unknown, lost in zip(best, self._unknown, self._overruled.tolist(), strict=True):
            results = []
            for (_, score, _), (numbers, parents, labels, cut) in zip(own, rows, strict=False):
                grown = zip(numbers[: numbers.index(0)], parents, labels, strict=False)
                tree = self._labels.tree(grown, unknown)
                results.append(Generated(tree, score, bool(cut[0]), overruled=lost > score))
            yield results

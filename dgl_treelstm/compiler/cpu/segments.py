"""Cutting a large sweep into segments, so that its backward pass needs little memory.

A backward pass reads several times as many numbers as the states hold. For a large graph they are
not kept, but computed again from the states, a segment at a time. Since all states are known by
then, that needs no order, and all threads share it even within one graph.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dgl_treelstm.compiler.layout import Layout
from dgl_treelstm.engines.schedule import Indices, Schedule, running_total


class Segment(NamedTuple):
    """Some consecutive steps of a sweep, as two layouts of the same nodes."""

    #: One lane, level by level.
    in_order: Layout
    #: Equal shares for all the threads, without regard to levels.
    in_any_order: Layout


def _shortened(steps: Indices, most: int) -> Indices:
    """The same steps, where one with more than ``most`` nodes has become several."""
    counts = -((steps[:, 2] - steps[:, 1]) // -most)
    short = steps.repeat(counts, axis=0)
    short[:, 1] += most * (np.arange(len(short)) - running_total(counts)[:-1].repeat(counts))
    short[:, 2] = np.minimum(short[:, 2], short[:, 1] + most)
    return short


def _segment(layout: Layout, steps: Indices, lanes: int) -> Segment:
    """The segment of these steps. Each kernel's nodes in it are one stretch of the layout's."""
    own = (steps[steps[:, 0] == kernel] for kernel in range(len(layout.counts)))
    spans = np.array([(x[0, 1], x[-1, 2]) if len(x) else (0, 0) for x in own])
    cuts = [spans[:, 0] + np.diff(spans)[:, 0] * lane // lanes for lane in range(lanes + 1)]
    shares = [np.stack([np.arange(len(spans)), *ends], axis=1) for ends in pairwise(cuts)]
    return Segment(layout.part(spans, [steps]), layout.part(spans, shares))


def segments_of(_: Schedule, layout: Layout, size: int, lanes: int) -> list[Segment]:
    """A layout's steps, lane after lane, in segments of about ``size`` nodes and edges."""
    steps = _shortened(layout.steps(), size)
    ends = steps[:, 1:] + layout["edge_rows"][steps[:, 1:]]
    numbers = running_total(np.diff(ends)[:, 0])[:-1] // size
    pieces = np.split(steps, np.diff(numbers).nonzero()[0] + 1)
    return [_segment(layout, piece, lanes) for piece in pieces]

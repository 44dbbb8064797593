"""Where the nodes and edges of a tree or a DAG stand in a picture. Row 0 is at the top."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .dag import Dag
from .tree import Tree

_GAP = 12


class Layout(NamedTuple):
    """The places of a graph's nodes, in pixels from the left and in rows from the top."""

    centres: Sequence[float]
    rows: Sequence[int]
    width: float
    #: For each edge of a DAG, where it crosses each half row on the way from its source.
    bends: Sequence[Sequence[float]] = ()


def tree_layout(tree: Tree, widths: Sequence[float]) -> Layout:
    """Place a tree whose nodes have these widths.

    Every subtree gets a vertical strip that is wide enough for all of it. A node stands midway
    between its first child and its last, as far as its strip allows.
    """
    children = tree.children
    strips, below = [0.0] * len(tree), [0.0] * len(tree)
    for node, width in enumerate(widths):
        below[node] = sum(strips[child] for child in children[node])
        strips[node] = max(below[node], width + _GAP)
    lefts, depths = [0.0] * len(tree), [0] * len(tree)
    for node in reversed(range(len(tree))):
        left = lefts[node] + (strips[node] - below[node]) / 2
        for child in children[node]:
            lefts[child], depths[child] = left, depths[node] + 1
            left += strips[child]
    centres = [left + strip / 2 for left, strip in zip(lefts, strips, strict=True)]
    for node, below_it in enumerate(children):
        if below_it:
            half = widths[node] / 2
            middle = (centres[below_it[0]] + centres[below_it[-1]]) / 2
            centres[node] = min(max(middle, lefts[node] + half), lefts[node] + strips[node] - half)
    return Layout(centres, depths, strips[-1])


def _rows(dag: Dag) -> list[int]:
    """A sink stands as low as it can, and any other node just below the lowest that it feeds."""
    levels = dag.levels
    rows = (levels.max() - levels).tolist()
    lowest: dict[int, int] = {}
    for source, destination in dag.edges[np.argsort(-levels[dag.edges[:, 0]])].tolist():
        rows[source] = lowest[source] = max(lowest.get(source, 0), rows[destination] + 1)
    return list(rows)


def dag_layout(dag: Dag, widths: Sequence[float], edge_widths: Sequence[float]) -> Layout:
    """Place a DAG in layers, after Sugiyama, Tagawa and Toda (1981).

    An edge has a point of its own in each layer that it crosses, so it passes through no node.
    Between two rows of nodes is a layer of such points alone, with room for the edges' labels.
    """
    rows, sizes = _rows(dag), list(widths)
    layer_of, paths = [2 * row for row in rows], []
    for (source, destination), width in zip(dag.edges.tolist(), edge_widths, strict=True):
        crossed = range(layer_of[source] - 1, layer_of[destination], -1)
        paths.append([source, *range(len(sizes), len(sizes) + len(crossed)), destination])
        sizes += [0.0] * (len(crossed) - 1) + [width]
        layer_of += crossed
    layers: list[list[int]] = [[] for _ in range(max(layer_of) + 1)]
    above: list[list[int]] = [[] for _ in sizes]
    below: list[list[int]] = [[] for _ in sizes]
    for point, layer in enumerate(layer_of):
        layers[layer].append(point)
    for lower, upper in (pair for path in paths for pair in pairwise(path)):
        above[lower].append(upper)
        below[upper].append(lower)

    # Each point moves towards the mean of its neighbours, which also untangles the edges.
    centres = [0.0] * len(sizes)
    around = [a + b for a, b in zip(above, below, strict=True)]
    sweeps = [(layers, above), (layers[::-1], below)] * 3 + [(layers, around)] * 12
    for order, neighbours in sweeps:
        for points in filter(None, order):
            wanted = {
                point: sum(centres[other] for other in near) / len(near)
                for point in points
                for near in [neighbours[point] or [point]]
            }
            points.sort(key=wanted.__getitem__)
            placed = _side_by_side([wanted[at] for at in points], [sizes[at] for at in points])
            for point, centre in zip(points, placed, strict=True):
                centres[point] = centre
    halves = (np.array(sizes) + _GAP) / 2
    moved = np.array(centres) - (centres - halves).min()
    bends = [moved[path[1:-1]].tolist() for path in paths]
    return Layout(moved[: len(dag)].tolist(), rows, (moved + halves).max(), bends)


def _side_by_side(wanted: list[float], widths: list[float]) -> list[float]:
    """Centres near those wanted, in the same order, at which nothing overlaps."""
    room = np.array(widths) + _GAP
    packed = room.cumsum() - room / 2
    shifts = wanted - packed
    pushed_right = np.maximum.accumulate(shifts)
    pushed_left = np.minimum.accumulate(shifts[::-1])[::-1]
    return list((packed + (pushed_right + pushed_left) / 2).tolist())

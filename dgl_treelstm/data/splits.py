"""Seeded, stratified splits that keep each group of rows, such as equal inputs, on one side."""

from __future__ import annotations

import hashlib
import random
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from dgl_treelstm.trees.canonical import node_hashes
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import Tree

#: A value for each row, such as its class or the digest of its input.
Keys = Sequence[Hashable]
#: The row numbers to train on, and those to hold out.
Parts = tuple[list[int], list[int]]


@dataclass
class RunSplit:
    """How a run divided its rows, as its checkpoint stores it. None is not yet chosen."""

    #: The rows of the training data that are held out for development.
    held_out: list[int] | None = None
    #: The development rows that only calibrate, while the others pick the epoch.
    calibrating: list[int] | None = None
    #: Every row counts as an input of its own, as in the runs of formats 1 to 3.
    by_row: bool = False


def input_digest(trees: Iterable[Graph]) -> bytes:
    """A hash of one example's input trees. Their targets and spans are no input, and left out.

    A DAG's hash does not depend on the order of its nodes and edges.
    """
    digest = hashlib.blake2b(digest_size=16)
    for tree in trees:
        if not isinstance(tree, Tree):
            digest.update(np.sort(node_hashes(tree)).tobytes())
            continue
        names, features = tree.feature_names, tree.features
        columns = tree.tags, tree.node_words, tree.positions, tree.relations, tree.bags
        digest.update(repr((columns, sorted(names or ()))).encode() + tree.parents.tobytes())
        if features is not None:
            digest.update((features[:, np.argsort(names)] if names else features).tobytes())
    return digest.digest()


def rows_by_key(keys: Iterable[Hashable]) -> list[list[int]]:
    """The row numbers of each distinct key, in the order of their first rows."""
    found: dict[Hashable, list[int]] = {}
    for row, key in enumerate(keys):
        found.setdefault(key, []).append(row)
    return list(found.values())


def parts(count: int, held_out: Iterable[int]) -> Parts:
    """The rows from 0 to ``count`` that are not held out, and those that are."""
    is_held = np.isin(np.arange(count), list(held_out))
    return np.flatnonzero(~is_held).tolist(), np.flatnonzero(is_held).tolist()


def _shuffled_groups(classes: Keys, groups: Keys, seed: int) -> list[list[list[int]]]:
    """For each class, its groups of rows in a random order. A group's first row gives its class."""
    found, rng = rows_by_key(groups), random.Random(seed)
    by_class = [[found[n] for n in own] for own in rows_by_key(classes[rows[0]] for rows in found)]
    for own in by_class:
        rng.shuffle(own)
    return by_class


def hold_out(classes: Keys, groups: Keys, share: float, seed: int) -> Parts:
    """Hold out a share of each class's groups. Every class keeps a training example."""
    by_class = _shuffled_groups(classes, groups, seed)
    held = [rows for own in by_class for rows in own[: min(round(share * len(own)), len(own) - 1)]]
    largest = max(by_class, key=len)
    # Where the share rounds to nothing, a single row can be spared, but not a repeated input.
    if share and not held and len(largest) > 1 and len(largest[0]) == 1:
        held = largest[:1]
    trained = {classes[row] for row in parts(len(classes), chain(*held))[0]}
    held = [rows for rows in held if all(classes[row] in trained for row in rows)]
    return parts(len(classes), chain(*held))


def hold_out_labels(labels: Keys, groups: Keys, share: float, seed: int) -> Parts:
    """Hold out a share of the groups, each of which has all the rows of its labels.

    Each side gets two groups in which a label repeats, or nothing is held out.
    """
    found = rows_by_key(groups)
    random.Random(seed).shuffle(found)
    several, single = list[list[int]](), list[list[int]]()
    for rows in found:
        (several if len({labels[row] for row in rows}) < len(rows) else single).append(rows)
    count = min(max(round(share * len(several)), 2), len(several) - 2)
    held = several[:count] + single[: round(share * len(single))] if share and count > 1 else []
    return parts(len(labels), chain(*held))


def joined(first: Keys, second: Keys) -> list[Hashable]:
    """A group for each row, such that rows which share either key are in one."""
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(range(len(first)))
    for rows in rows_by_key(first) + rows_by_key(second):
        for row in rows[1:]:
            groups.merge(rows[0], row)
    return [groups[row] for row in range(len(first))]


def folds(classes: Keys, groups: Keys, count: int, seed: int) -> list[list[int]]:
    """The rows of each of ``count`` folds. Groups are dealt to the folds class by class."""
    order = list(chain(*_shuffled_groups(classes, groups, seed)))
    return [sorted(chain(*order[fold::count])) for fold in range(count)]

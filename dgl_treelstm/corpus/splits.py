"""Seeded, stratified splits."""

from __future__ import annotations

import hashlib
import random
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from ..trees.tree import Tree


def input_digest(trees: Iterable[Tree]) -> bytes:
    """A hash of one example's input trees. Their targets and spans are no input, and left out."""
    digest = hashlib.blake2b(digest_size=16)
    for tree in trees:
        names, features = tree.feature_names, tree.features
        columns = tree.tags, tree.node_words, tree.positions, tree.relations, tree.bags
        digest.update(repr((columns, sorted(names or ()))).encode() + tree.parents.tobytes())
        if features is not None:
            digest.update((features[:, np.argsort(names)] if names else features).tobytes())
    return digest.digest()


def _dealt(classes: Sequence[Hashable], seed: int) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for index, group in enumerate(classes):
        groups.setdefault(group, []).append(index)
    rng = random.Random(seed)
    for members in groups.values():
        rng.shuffle(members)
    return list(groups.values())


def hold_out(classes: Sequence[Hashable], share: float, seed: int) -> tuple[list[int], list[int]]:
    """Indices to train on and to hold out. Every class keeps a training example."""
    groups = _dealt(classes, seed)
    held = {
        index
        for members in groups
        for index in members[: min(round(share * len(members)), len(members) - 1)]
    }
    largest = max(groups, key=len)
    if share and not held and len(largest) > 1:
        held = {largest[0]}
    return [index for index in range(len(classes)) if index not in held], sorted(held)


def hold_out_groups(
    groups: Sequence[Hashable], share: float, seed: int
) -> tuple[list[int], list[int]]:
    """As ``hold_out``, but by whole groups.

    Each side gets two groups of several examples, or none is held out.
    """
    found = _dealt(groups, seed)
    random.Random(seed).shuffle(found)
    several, single = ([g for g in found if (len(g) > 1) == wanted] for wanted in (True, False))
    count = min(max(round(share * len(several)), 2), len(several) - 2)
    chosen = several[:count] + single[: round(share * len(single))] if share and count > 1 else []
    held = {index for members in chosen for index in members}
    return [index for index in range(len(groups)) if index not in held], sorted(held)


def folds(classes: Sequence[Hashable], count: int, seed: int) -> list[list[int]]:
    """Each fold's indices. Every index is in exactly one."""
    order = [index for members in _dealt(classes, seed) for index in members]
    return [sorted(order[fold::count]) for fold in range(count)]

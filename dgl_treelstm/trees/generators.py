"""Seeded random trees, for the reconstruction task, tests and benchmarks."""

from __future__ import annotations

import random

from .nodes import Node, freeze, unfold
from .tree import Tree


def random_trees(count: int, *, depth: int = 4, labels: int = 32, seed: int = 0) -> list[Tree]:
    """Trees of uniform integer labels, without words.

    A node has 0, 1 or 2 children with chances 0.35, 0.25 and 0.40 (the root: 0, 0.3 and 0.7).

    Args:
        count: How many trees are made.
        depth: Nodes this far below the root have no children.
        labels: How many different labels there are. Each is a node's tag.
        seed: The same seed gives the same trees.
    """
    rng = random.Random(seed)

    def expand(level: int) -> tuple[Node, list[int]]:
        chances = (0.35, 0.25, 0.4) if level else (0, 0.3, 0.7)
        children = rng.choices(range(3), chances)[0] if level < depth else 0
        return Node(str(rng.randrange(labels))), [level + 1] * children

    return [unfold(0, expand) for _ in range(count)]


def random_parse(
    words: int, rng: random.Random, max_children: int = 2, min_children: int = 2
) -> Tree:
    """A tagged tree over made-up words, built by joining neighbours at random."""
    row = [
        Node(f"T{rng.randrange(30)}", word=f"w{int(rng.paretovariate(0.3)) % 5000}")
        for _ in range(words)
    ]
    while len(row) > 1:
        width = min(rng.randint(min_children, max_children), len(row))
        at = rng.randrange(len(row) - width + 1)
        row[at : at + width] = [Node(f"P{rng.randrange(20)}", row[at : at + width])]
    return freeze(row[0])

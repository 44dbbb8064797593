"""Accuracy by how large or deep the test examples are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.tasks.runner import Outcome
from dgl_treelstm.trees.tree import Tree


class Breakdown(NamedTuple):
    #: What is counted, for the plot's axis.
    name: str
    #: Of an example's trees.
    size: Callable[..., int]

    def measure(self, examples: Iterable[Example], outcomes: Iterable[Outcome]) -> Metrics:
        seen, right = Counter[int](), Counter[int]()
        for example, outcome in zip(examples, outcomes, strict=True):
            trees: tuple[Tree, ...] = example.inputs
            seen[size := self.size(*trees)] += 1
            right[size] += outcome.gold == outcome.predicted
        sizes = sorted(seen)
        return {
            "by": self.name,
            "sizes": sizes,
            "examples": [seen[size] for size in sizes],
            "accuracy": [right[size] / seen[size] for size in sizes],
        }

"""Accuracy by how large or deep the test examples are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import fmean
from typing import NamedTuple

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.tasks.runner import Outcome


class Breakdown(NamedTuple):
    """A way to size the test examples, for an accuracy at each size."""

    #: What is counted, for the plot's axis.
    name: str
    #: From an example's trees to its size.
    size: Callable[..., int]

    def measure(self, examples: Iterable[Example], outcomes: Iterable[Outcome]) -> Metrics:
        right = defaultdict(list)
        for example, outcome in zip(examples, outcomes, strict=True):
            right[self.size(*example.inputs)].append(outcome.gold == outcome.predicted)
        sizes = sorted(right)
        return {
            "by": self.name,
            "sizes": sizes,
            "examples": [len(right[size]) for size in sizes],
            "accuracy": [fmean(right[size]) for size in sizes],
        }

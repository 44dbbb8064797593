"""One explained example: its prediction, and the share of each node and line in it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.trees.drawing import Marks, to_svg
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.spans import line_starts
from dgl_treelstm.trees.tree import Tree

from .captions import brief, caption_parts, percent
from .inputs import Input
from .pages import colour
from .plans import unit_of
from .subjects import LOG_ODDS
from .subtrees import subtree_sums

#: A DAG that is too large for a picture is drawn around so many of its weightiest nodes.
_CENTRES = 10


class Cause(NamedTuple):
    """A node, with the share of its own input in the decision."""

    tree: int
    node: int
    tag: str
    word: str | None
    share: float


class Line(NamedTuple):
    """A line of a program, with the summed shares of the nodes that count for it."""

    tree: int
    line: int
    text: str
    share: float


@dataclass
class Explained:
    """A tree, a DAG or a pair as the model reads it, and its prediction.

    The lists have an entry for each input, with a row for each node: in post-order for a tree, and
    in the given order for a DAG.

    Attributes:
        inputs: Each tree with its text and its place.
        scaling: A hypernetwork's ``(nodes, width)`` scaling vectors, or an empty list.
        attributions: What each node's own input adds to the log-odds of the predicted label, or
            to the score.
        subtrees: The prediction for each subtree alone; or each node's own, if the model labels
            or scores nodes. Subtrees are run up to 100,000 nodes in all, the weightiest first, and
            the rest have None.
        method: What found the attributions.
        effect: What all inputs add together, which the attributions sum to if the method is exact.
        baseline: What the bare shape gives, to which the effect is added.
        quantity: What the baseline and the effect measure, such as ``log-odds``.
        target: The name of the target that a predicted score stands for, if the model knows it.
        feature_attributions: The part of the attributions that is each named feature's, of the
            shape ``(nodes, features)``, or an empty list.
        is_faint: The effect is too small to matter, so nothing is coloured.
        is_at_nodes: ``subtrees`` has what the model says of each node within the whole tree.
        is_match: The two trees are a result of a search, and each has a place of its own.
    """

    inputs: list[Input]
    prediction: Row
    scaling: list[NDArray[np.float32]] = field(default_factory=list)
    attributions: list[NDArray[np.float64]] = field(default_factory=list)
    subtrees: list[list[Row | None]] = field(default_factory=list)
    method: str = ""
    effect: float = 0.0
    quantity: str = LOG_ODDS
    feature_attributions: list[NDArray[np.float64]] = field(default_factory=list)
    is_faint: bool = False
    is_at_nodes: bool = False
    is_match: bool = False
    baseline: float = 0.0
    target: str | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.headline!r})"

    @property
    def trees(self) -> list[Any]:
        """The inputs as the model reads them."""
        return [each.tree for each in self.inputs]

    @property
    def file(self) -> str | None:
        """The input's file, below the folder if one was given. None for a Python value."""
        return self.inputs[0].place.file

    @property
    def line(self) -> int | None:
        """The input's line in that file, or its place in a list. None if it is the whole file."""
        return self.inputs[0].place.line

    @property
    def headline(self) -> str:
        """The prediction in a few words."""
        labels, rest = caption_parts(brief(self.prediction), self.unit)
        return (f"{self.target} " if self.target else "") + ", ".join(labels) + rest

    @property
    def unit(self) -> str:
        """What follows a predicted score, if its unit is known."""
        return unit_of(self.trees[0], self.target)

    @cached_property
    def magnitude(self) -> float:
        """The summed sizes of all attributions, which a share is a part of."""
        return float(sum(abs(self._parts(n)).sum() for n in range(len(self.attributions)))) or 1.0

    def _parts(self, side: int) -> NDArray[np.float64]:
        """Each node's attribution, divided among its named features and the rest of its input."""
        whole = self.attributions[side][:, None]
        features = self.feature_attributions[side] if self.feature_attributions else whole[:, :0]
        return np.hstack([features, whole - features.sum(1, keepdims=True)])

    @property
    def unexplained(self) -> float:
        """The share of the effect that the attributions miss."""
        missing = abs(self.effect - sum(map(np.sum, self.attributions)))
        return float(missing / max(self.magnitude, abs(self.effect), 1e-3))

    @property
    def own_shares(self) -> list[NDArray[np.float64]]:
        """The share of each node's own input."""
        return [values / self.magnitude for values in self.attributions]

    @cached_property
    def shares(self) -> list[NDArray[np.float64]]:
        """Each subtree's attributions over the sum of all their sizes: from -1 to 1.

        In a DAG, that is a node with all that leads to it, and a shared node counts once.
        """
        return list(map(subtree_sums, self.trees, self.own_shares))

    @property
    def causes(self) -> list[Cause]:
        """The nodes, first those whose own input speaks most for the prediction."""
        causes = [
            Cause(side, node, tree.tags[node], tree.node_words[node], share)
            for side, (tree, shares) in enumerate(zip(self.trees, self.own_shares, strict=False))
            for node, share in enumerate(shares.tolist())
        ]
        return sorted(causes, key=lambda cause: -cause.share)

    def _by_line(self, side: int) -> dict[int | None, float]:
        sums, shares = defaultdict[int | None, float](float), self.own_shares[side].tolist()
        for number, share in zip(self.inputs[side].lines or (), shares, strict=False):
            sums[number] += share
        return sums

    @property
    def lines(self) -> list[Line]:
        """A program's lines, first those that speak most for the prediction. Otherwise empty."""
        lines = []
        for side, program in enumerate(self.inputs[: len(self.attributions)]):
            starts = [*line_starts(program.text), None]
            for number, share in self._by_line(side).items():
                if number is not None:
                    quoted = program.text[starts[number - 1] : starts[number]].strip()
                    lines.append(Line(side, number, quoted, share))
        return sorted(lines, key=lambda line: -line.share)

    @property
    def whole_file_shares(self) -> list[float]:
        """For each program, the share that belongs to no line, which is its root's own."""
        return [self._by_line(side).get(None, 0.0) for side in range(len(self.attributions))]

    def features(self, side: int) -> list[dict[str, Row]] | None:
        """For each node of one tree, its named features that are not missing, with their shares."""
        tree = self.trees[side]
        if not self.feature_attributions or tree.features is None or not tree.feature_names:
            return None
        return [
            {
                name: {"value": value, "attribution": part, "share": part / self.magnitude}
                for name, value, part in zip(tree.feature_names, values, parts, strict=True)
                if value == value
            }
            for values, parts in zip(
                tree.features.tolist(), self.feature_attributions[side].tolist(), strict=True
            )
        ]

    def rounded_scaling(self, side: int) -> list[list[float] | None] | None:
        """One tree's scaling vectors for JSON. Leaves, which are not scaled, have None."""
        if not self.scaling:
            return None
        rows, counts = self.scaling[side].astype(float), self.trees[side].child_counts
        largest = abs(rows[counts > 0]).max(initial=0) or 1
        rows = rows.round(max(3, 2 - int(np.floor(np.log10(largest)))))
        return [row if count else None for row, count in zip(rows.tolist(), counts, strict=True)]

    def _described(self, side: int, **columns: Any) -> Row:
        """One tree for JSON, with some more values at its nodes."""
        given = self.inputs[side]
        spans = None if given.spans is None else given.spans.tolist()
        graph = given.tree
        if isinstance(graph, Tree):
            shape = {"tree": graph.to_brackets()}
        else:
            shape = {"edges": graph.edges.tolist(), "edge_relations": graph.edge_relations}
        return (
            given.place._asdict()
            | shape
            | {
                "text": given.text or None,
                "scaling": self.rounded_scaling(side),
                "nodes": node_table(graph, line=given.lines, span=spans, **columns),
            }
        )

    def to_dict(self) -> Row:
        """For JSON, without the file and the line."""
        trees = [
            self._described(
                side,
                attribution=self.attributions[side].tolist(),
                share=shares.tolist(),
                prediction=self.subtrees[side],
                features=self.features(side),
                true=true_values(self.trees[side]),
            )
            for side, shares in enumerate(self.shares)
        ]
        return {
            "prediction": self.prediction,
            "method": self.method,
            "effect": self.effect,
            "baseline": self.baseline,
            "quantity": self.quantity,
            "lines": [line._asdict() for line in self.lines],
            "whole_file_shares": self.whole_file_shares,
            "trees": trees,
        }

    def marks(self, side: int) -> Marks:
        """The colours of one input's picture.

        The parts of a DAG overlap, so its nodes show their own shares, which add up.
        """
        own, is_tree = self.own_shares[side], isinstance(self.trees[side], Tree)
        shares = self.shares[side] if is_tree else own
        fills = [colour(0 if self.is_faint else share) for share in shares]
        if is_tree:
            return Marks(fills)
        weights = abs(self._parts(side)).max(1)
        return Marks(fills, list(map(percent, own)), np.argsort(-weights)[:_CENTRES].tolist())

    def _repr_svg_(self) -> str:
        """A still picture, coloured by the shares."""
        captions = [self.headline] + [""] * (len(self.trees) - 1)
        return to_svg(self.trees, captions, marks=list(map(self.marks, range(len(captions)))))


def true_values(graph: Graph) -> list[Row] | None:
    """Each node's target and named target values, or None if the graph has neither."""
    columns: dict[str, Any] = {"target": graph.targets} if graph.targets else {}
    if graph.target_names and graph.target_values is not None:
        columns |= dict(zip(graph.target_names, graph.target_values.T.tolist(), strict=True))
    rows = (zip(columns, row, strict=True) for row in zip(*columns.values(), strict=True))
    return [{key: x for key, x in row if x is not None and x == x} for row in rows] or None


def node_table(graph: Graph, **more: Any) -> list[Row]:
    """A row for each node, with its tag, word, parent or id, and the further columns that exist."""
    parents = graph.parents.tolist() if isinstance(graph, Tree) else None
    columns = {"id": graph.node_ids, "tag": graph.tags, "word": graph.node_words}
    columns |= {"parent": parents, **more}
    columns = {name: column for name, column in columns.items() if column is not None}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

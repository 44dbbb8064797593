"""From explained examples to the values that a page's template and its script take."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.drawing import shown_part, to_svg, with_ids
from dgl_treelstm.trees.tree import Tree

from .captions import brief, caption_parts, number, shortened
from .causes import Button, causes, slowest, told_apart
from .explained import Explained, true_values
from .growth import Growth, Weights
from .inputs import Input
from .plans import is_plan, unit_of

#: What a page's script reads, as JSON.
Data = dict[str, Any]


@dataclass
class SideView:
    """One input's text on a page, with the shares that colour its words and its lines."""

    input: Input
    own: Sequence[float] = ()
    line_shares: dict[int, float] = field(default_factory=dict)
    #: The factors from those shares to the strengths of their colours.
    word_scale: float = 0.0
    line_scale: float = 0.0
    #: A DAG as SVG. The page's script draws trees, which fold.
    picture: str = ""

    @property
    def excerpt(self) -> str:
        """The first line of the text, or else the root and the size of the tree."""
        graph = self.input.tree
        if isinstance(graph, Dag):
            return f"{len(graph):,} nodes, {len(graph.edges):,} edges"
        lines = self.input.text[slice(*self.input.extent)].strip().splitlines()
        return lines[0] if lines else f"{self.input.name(-1)}, {len(graph)} nodes"


class View(NamedTuple):
    """One example on a page."""

    sides: list[SideView]
    data: Data
    causes: Sequence[Button] = ()
    #: The right answer, if the tree has it at its root.
    true: Any = None
    #: Of a query plan: the operators that take most time, and whether that was measured.
    slowest: Sequence[Button] = ()
    is_measured: bool = False


def _tree_data(tree: Tree) -> Data:
    """What ``tree.js`` draws."""
    return {
        "parents": tree.parents.tolist(),
        "tags": tree.tags,
        "words": tree.node_words,
        "positions": tree.positions,
        "relations": tree.relations,
        "bags": tree.bags,
    }


def _input_data(given: Input) -> Data:
    """A tree for ``tree.js``, linked with the part of the text that is shown."""
    data = _tree_data(given.tree) | {"lines": given.lines, "whole": given.whole}
    if given.spans is not None:
        first, last = given.extent
        data |= {"text": given.text[first:last], "spans": (given.spans - first).tolist()}
    return data


def _dag_data(given: Input, nodes: list[int]) -> Data:
    """What ``graph.js`` tells of the nodes that are drawn: their names, and the edges at each."""
    dag = given.tree
    edges: dict[str, dict[int, list[str]]] = {key: {n: [] for n in nodes} for key in ("from", "to")}
    for edge in np.flatnonzero(np.isin(dag.edges, nodes).any(1)).tolist():
        about = [dag.edge_relations and dag.edge_relations[edge]]
        if dag.edge_features is not None:
            values = zip(
                dag.edge_feature_names or repeat(""), dag.edge_features[edge], strict=False
            )
            about += [f"{name} {number(x)}".strip() for name, x in values if x == x]
        suffix = f" ({', '.join(filter(None, about))})" if any(about) else ""
        source, destination = dag.edges[edge].tolist()
        edges["from"].get(destination, []).append(given.name(source) + suffix)
        edges["to"].get(source, []).append(given.name(destination) + suffix)
    return edges | {"names": {node: given.name(node) for node in nodes}}


def _thousandths(weights: Weights | None) -> list[tuple[int, int]]:
    """The nodes with their weights in thousandths, largest first. Rounding the sums loses none."""
    if weights is None:
        return []
    nodes = np.argsort(-weights, kind="stable")
    parts = np.diff((1000 * weights[nodes].cumsum()).round().astype(int), prepend=0)
    return list(zip(nodes[parts > 0].tolist(), parts[parts > 0].tolist(), strict=True))


def _growth_view(example: Any) -> View:
    steps = [
        (node, round(probability, 3), _thousandths(attention), _thousandths(copying))
        for node, probability, attention, copying in example.steps
    ]
    (source,) = example.inputs
    trees = [_input_data(source), _tree_data(example.grown)]
    return View([SideView(source)], {"trees": trees, "steps": steps})


def _answers(example: Explained, side: int) -> list[dict[str, tuple[Row, Any]]]:
    """For each node, by the name of each of its targets: the predicted row and the true value.

    A target has one prediction. So a tree's root has the example's own score, which stands in for
    the node's target of the same name.
    """
    graph, answers = example.trees[side], []
    for row, true in zip(example.subtrees[side], true_values(graph) or repeat({}), strict=False):
        predicted: Row = {}
        match row:
            case {"values": dict(values), "score": score}:  # Its interval is that of the score.
                predicted = {
                    name: row if x == score else {"score": x} for name, x in values.items()
                }
        answers.append(
            {name: (predicted.get(name, {}), true.get(name)) for name in predicted | true}
        )
    score = example.prediction.get("score")
    if isinstance(graph, Tree) and len(example.trees) == 1 and isinstance(score, float):
        name, root = example.target or "score", answers[-1]
        _, right = root.pop("target", None) or root.get(name) or ({}, None)
        rest = {key: pair for key, pair in root.items() if key not in (name, f"{name}_per_loop")}
        answers[-1] = {name: (brief(example.prediction), right), **rest}
    return answers


def _in_words(row: Row, true: Any, unit: str) -> tuple[str, str]:
    """A predicted and a true value, each empty if there is none."""
    return caption_parts(row, unit)[1], "" if true is None else number(true) + unit


def _side(example: Explained, side: int) -> tuple[SideView, Data]:
    """One input's text or picture, and what the script shows at its nodes."""

    def scale(shares: Iterable[float]) -> float:
        """The colours in a text are relative, since a long one has no large share."""
        return 0 if example.is_faint else 0.8 / max(0.02, 0, *map(abs, shares))

    given, own = example.inputs[side], example.own_shares[side]
    lines = {line.line: line.share for line in example.lines if line.tree == side}
    view = SideView(given, own.tolist(), lines, scale(own), scale(lines.values()))
    features = [
        [(name, number(x["value"]), round(x["share"], 4)) for name, x in node.items()]
        for node in example.features(side) or ()
    ]
    at_nodes: Data = {
        "own": own.round(5).tolist(),
        "shares": example.shares[side].round(4).tolist(),
        "predictions": [row and caption_parts(row) for row in example.subtrees[side]],
        "scaling": example.rounded_scaling(side),
        "values": [
            [(name, *_in_words(*pair, unit_of(given.tree, name))) for name, pair in node.items()]
            for node in _answers(example, side)
        ],
        "features": features or None,
    }
    if isinstance(given.tree, Tree):
        return view, _input_data(given) | at_nodes
    marks = example.marks(side)
    view.picture = to_svg([with_ids(given.tree)], marks=[marks])
    nodes, _ = shown_part(given.tree, marks)
    drawn = {key: {node: own[node] for node in nodes} for key, own in at_nodes.items() if own}
    return view, _dag_data(given, nodes) | drawn


def _decision_view(example: Explained) -> View:
    sides, trees = zip(*(_side(example, side) for side in range(len(example.trees))), strict=True)
    graph, *others = example.trees
    true, times, is_measured = None, [], False
    if isinstance(graph, Tree) and not others and "tree" not in example.prediction:
        true = graph.targets and graph.targets[-1]
        if is_plan(graph):
            rows = true_values(graph) or ()
            is_measured = any("time" in row for row in rows)
            predicted = (node.get("time", [{}])[0].get("score") for node in _answers(example, 0))
            times = slowest(example, [r.get("time") for r in rows] if is_measured else [*predicted])
    listed = causes(example)
    data = {"trees": trees, "faint": example.is_faint}
    listed, times = told_apart(example, listed, times), told_apart(example, times, listed)
    return View(list(sides), data, listed, true, times, is_measured)


def page_values(examples: list[Explained]) -> dict[str, Any]:
    """The template for some examples, and what it is filled with."""
    grows = isinstance(examples[0], Growth)
    views = list(map(_growth_view if grows else _decision_view, examples))
    trees = [tree for view in views for tree in view.data["trees"] if "parents" in tree]
    labels = (x for tree in trees for row in tree.get("predictions", ()) if row for x in row[0])
    names = chain(labels, *(tree[key] for tree in trees for key in ("tags", "words")))
    data: Data = {
        "examples": [view.data for view in views],
        "short": list(shortened(filter(None, names)).items()),
    }
    inner = [
        scaling[tree.child_counts > 0]
        for example in examples
        for tree, scaling in zip(example.trees, example.scaling, strict=False)
    ]
    if inner:  # The page starts with the neuron that varies most.
        rows = np.concatenate(inner)
        data |= {"width": rows.shape[1], "neuron": int(rows.std(0).argmax()) if len(rows) else 0}
    return {
        "template": "growth.html" if grows else "decisions.html",
        "title": "How the answers grew" if grows else "What the model looked at",
        "data": data,
        "has_trees": bool(trees),
        "has_plans": is_plan(examples[0].trees[0]),
        "examples": list(zip(examples, views, strict=True)),
    }

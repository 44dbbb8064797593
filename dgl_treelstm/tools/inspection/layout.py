"""From explained examples to the values that a page's template and its script take."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.trees.tree import UNTAGGED, Tree

from .captions import caption_parts, number, shortened
from .explained import Explained, true_values
from .growth import Growth, Weights
from .inputs import Input

#: How many causes are listed for a prediction and against it, and the least share that counts.
_FOR, _AGAINST, _LEAST = 4, 2, 0.005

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

    @property
    def excerpt(self) -> str:
        """The first line of the text, or else the root and the size of the tree."""
        lines = self.input.text[slice(*self.input.extent)].strip().splitlines()
        return lines[0] if lines else f"{_name(self.input.tree, -1)}, {len(self.input.tree)} nodes"


class Button(NamedTuple):
    """A cause that is quoted above an example, and that selects its node."""

    side: int
    node: int
    text: str
    share: float
    line: int | None = None


class View(NamedTuple):
    """One example on a page."""

    sides: list[SideView]
    data: Data
    causes: Sequence[Button] = ()
    #: The right answer, if the tree has it at its root.
    true: Any = None


def _name(tree: Tree, node: int) -> str:
    tag, word = tree.tags[node], tree.node_words[node]
    return tag if word is None else word if tag == UNTAGGED else f"{tag} {word}"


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
    data = _tree_data(given.tree) | {"lines": given.lines}
    if given.spans is not None:
        first, last = given.extent
        data |= {"text": given.text[first:last], "spans": (given.spans - first).tolist()}
    return data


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


def _values(prediction: Row | None, true: Row) -> list[tuple[str, str, str]]:
    """The name, and the predicted and true value, of each of a node's targets."""
    predicted: Row = {}
    match prediction:
        case {"values": dict(values)}:
            predicted = values
    return [
        (name, number(predicted.get(name, "")), number(true.get(name, "")))
        for name in predicted | true
    ]


def _decision_view(example: Explained) -> View:
    def scale(shares: Iterable[float]) -> float:
        """The colours in a text are relative, since a long one has no large share."""
        return 0 if example.is_faint else 0.8 / max(0.02, 0, *map(abs, shares))

    sides, trees = [], []
    for side, given in enumerate(example.inputs):
        own, rows = example.own_shares[side], example.subtrees[side]
        lines = {line.line: line.share for line in example.lines if line.tree == side}
        sides.append(SideView(given, own.tolist(), lines, scale(own), scale(lines.values())))
        truths = true_values(given.tree) or [{}] * len(own)
        features = [
            [(name, number(x["value"]), round(x["share"], 4)) for name, x in node.items()]
            for node in example.features(side) or ()
        ]
        found = {
            "own": own.round(5).tolist(),
            "shares": example.shares[side].round(4).tolist(),
            "predictions": [row and caption_parts(row) for row in rows],
            "scaling": example.rounded_scaling(side),
            "values": list(map(_values, rows, truths)),
            "features": features or None,
        }
        trees.append(_input_data(given) | found)
    causes = _line_causes(example) if len(example.lines) > len(sides) else _causes(example, trees)
    shown = [cause for cause in causes[:_FOR] if cause.share > _LEAST]
    shown += [cause for cause in causes[::-1][:_AGAINST] if cause.share < -_LEAST]
    true = None if len(sides) > 1 or "tree" in example.prediction else truths[-1].get("target")
    return View(sides, {"trees": trees, "faint": example.is_faint}, shown, true)


def _line_causes(example: Explained) -> list[Button]:
    """The weightiest lines of a program, each with the node that counts most on it."""
    lines, causes = example.lines, []
    for side, line, text, share in lines[:_FOR] + lines[_FOR:][-_AGAINST:]:
        is_on_it = np.equal(example.inputs[side].lines or (), line)
        node = np.where(is_on_it, example.attributions[side] * np.sign(share), -np.inf).argmax()
        causes.append(Button(side, int(node), text, share, line))
    return causes


def _causes(example: Explained, trees: list[Data]) -> list[Button]:
    """The nodes and their named features, by their shares."""
    causes = []
    for side, node, tag, word, share in example.causes:
        given, text = example.inputs[side], word or tag
        if features := trees[side]["features"]:
            text = _name(given.tree, node)
            for feature, value, part in features[node]:
                causes.append(Button(side, node, f"{text}: {feature} {value}", part))
                share -= part
        elif word is None and given.spans is not None:
            text = f"{tag}: {given.text[slice(*given.spans[node])]}"
        causes.append(Button(side, node, text, share))
    return sorted(causes, key=lambda cause: -cause.share)


def page_values(examples: list[Explained]) -> dict[str, Any]:
    """The template for some examples, and what it is filled with."""
    grows = isinstance(examples[0], Growth)
    views = list(map(_growth_view if grows else _decision_view, examples))
    trees = [tree for view in views for tree in view.data["trees"]]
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
        "examples": list(zip(examples, views, strict=True)),
    }

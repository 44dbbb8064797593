"""The buttons above an example, which quote what counted most and select its node."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from dgl_treelstm.trees.tree import Tree

from .captions import number
from .explained import Explained
from .plans import own_times

#: How many causes are listed, and the least share that counts.
_MOST, _LEAST = 6, 0.005


class Button(NamedTuple):
    """A node or a line, with its share."""

    side: int
    node: int
    #: What the node is. Several may be called the same, and then ``which`` tells them apart.
    name: str
    share: float
    detail: str = ""
    line: int | None = None
    which: str = ""


def _largest(buttons: list[Button]) -> list[Button]:
    """The largest shares, whether they speak for the prediction or against it."""
    ranked = sorted(buttons, key=lambda button: -abs(button.share))
    return [button for button in ranked[:_MOST] if abs(button.share) > _LEAST]


def told_apart(example: Explained, buttons: list[Button], others: list[Button]) -> list[Button]:
    """Where listed nodes have one name, number its bearers in the order of the page."""
    listed = defaultdict[str, set[tuple[int, int]]](set)
    for button in buttons + others:
        listed[button.name].add((button.side, button.node))

    def numbered(button: Button) -> Button:
        given = example.inputs[button.side]
        if button.line or len(listed[button.name]) == 1 or not isinstance(given.tree, Tree):
            return button
        words = given.tree.node_words
        name_of = words.__getitem__ if button.name == words[button.node] else given.name
        name = name_of(button.node)
        alike = [node for node in given.reading_order if name_of(node) == name]
        which = f"({alike.index(button.node) + 1} of {len(alike)})"
        return button._replace(which=which) if len(alike) > 1 else button

    return list(map(numbered, buttons))


def _line_causes(example: Explained) -> list[Button]:
    """The weightiest lines, each with the node that counts most on it, and then the whole file."""
    lines = [Button(side, -1, text, share, line=line) for side, line, text, share in example.lines]
    buttons = []
    for button in _largest(lines):
        is_on_it = [line == button.line for line in example.inputs[button.side].lines or ()]
        weights = example.attributions[button.side] * np.sign(button.share)
        buttons.append(button._replace(node=int(np.where(is_on_it, weights, -np.inf).argmax())))
    wholes = zip(example.inputs, example.whole_file_shares, strict=True)
    return buttons + _largest(
        [
            Button(side, len(given.tree) - 1, given.whole, share)
            for side, (given, share) in enumerate(wholes)
        ]
    )


def _node_causes(example: Explained) -> list[Button]:
    """The weightiest nodes and named features."""
    buttons, features = [], list(map(example.features, range(len(example.inputs))))
    for side, node, tag, word, share in example.causes:
        given, named = example.inputs[side], features[side]
        name = given.name(node)
        for feature, each in named[node].items() if named else ():
            detail = f"{feature} {number(each['value'])}"
            buttons.append(Button(side, node, name, each["share"], detail))
            share -= each["share"]
        if given.lines and given.lines[node] is None:
            name = given.whole
        elif given.spans is not None and not named:
            name = word or f"{tag}: {given.text[slice(*given.spans[node])]}"
        buttons.append(Button(side, node, name, share))
    return _largest(buttons)


def causes(example: Explained) -> list[Button]:
    """What counted most: the lines of a program that has several, and otherwise nodes."""
    has_lines = any(max(filter(None, given.lines or ()), default=0) > 1 for given in example.inputs)
    return _line_causes(example) if has_lines else _node_causes(example)


def slowest(example: Explained, times: list[float | None]) -> list[Button]:
    """The operators of a plan that take most of these times, each with its part of the whole."""
    (plan,) = example.inputs
    own = own_times(plan, times)
    total = sum(own.values())
    return _largest(
        [
            Button(0, node, plan.name(node), time / total, f"{number(time)} ms")
            for node, time in own.items()
        ]
    )

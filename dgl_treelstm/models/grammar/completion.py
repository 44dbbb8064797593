"""The smallest way to finish a target from a place within it."""

from __future__ import annotations

import math
from collections.abc import Iterator

from dgl_treelstm.trees.tree import UNTAGGED

from .rules import Grammar
from .syntax import TOP, Place, Use

#: A number of pieces, and how many more brackets they have open at once.
Cost = tuple[float, int]
NEVER: Cost = (math.inf, 0)


def _both(a: Cost, b: Cost) -> Cost:
    """The cost of writing one thing after another."""
    return a[0] + b[0], max(a[1], b[1])


def _in_bracket(content: Cost) -> Cost:
    """The cost of something together with the bracket that opens before it."""
    return content[0] + 1, content[1] + 1


class Completion:
    """Gives the cost of the smallest way to finish a bracket that a grammar allows.

    Labels may contain each other, so their costs are lowered in turns until none changes.
    """

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._has_leaves = {label: self._allows_leaf(label) for label in grammar.rules}
        #: For each label, the smallest content of a bracket under it, with that content's label.
        self._inside = dict.fromkeys(grammar.rules, NEVER)
        while True:
            sizes = {label: self._content(label) for label in grammar.rules if label != TOP}
            anything = min([*sizes.values(), NEVER if grammar.closed else self._content(None)])
            inside = {label: min(self._nodes(label, sizes, anything)) for label in grammar.rules}
            if inside == self._inside:
                break
            self._inside = inside
        self._anything = anything

    def _allows_leaf(self, label: str) -> bool:
        """Whether any leaf may stand under this label."""
        leaves = self._grammar.children("leaves", label)
        return leaves is None or any(self._grammar.allows(Use("leaves", label, x)) for x in leaves)

    def _nodes(self, label: str, sizes: dict[str, Cost], anything: Cost) -> Iterator[Cost]:
        """The cost of each node in brackets that may stand under this label."""
        nodes = self._grammar.children("nodes", label)
        yield anything if nodes is None else NEVER
        for node in nodes or ():
            if self._grammar.allows(Use("nodes", label, node)):
                yield sizes.get(node) or self._content(None)

    def _content(self, label: str | None) -> Cost:
        """The cost of a node after its opening bracket. None stands for a label without a rule."""
        labels = self._grammar.syntax.labels
        own = (int(labels != "tags" and label != UNTAGGED), 0)
        if label is None:
            return _both(own, (1, 0))
        if labels == "first" and label == UNTAGGED and self._grammar.missing(label, 0):
            # A word at its start would be its label.
            return _both(_in_bracket(self._inside[label]), self._rest(Place(label, 1)))
        return _both(own, self._rest(Place(label)))

    def _rest(self, place: Place) -> Cost:
        """The cost of the children that are missing at a place, their commas, and the end."""
        parent, count, due = place.parent, place.count, place.after_comma
        missing = due + self._grammar.missing(parent, count + due)
        if not missing:
            return 1, 0
        size, depth = (1.0, 0)
        if not self._has_leaves.get(parent, True):
            size, depth = _in_bracket(self._inside[parent])
        commas = missing - (due or not count) if self._grammar.syntax.commas else 0
        return missing * size + commas + 1, depth

    def __call__(self, place: Place) -> Cost:
        """The cost of what is written at ``place`` and after it, up to the end of its bracket."""
        if place.opened:
            return self._inside.get(place.parent, self._anything)
        if place.name is None:
            return self._rest(place)
        allows, own = self._grammar.allows, NEVER
        if allows(Use("leaves", place.parent, place.name)):
            own = (0, 0)
        elif allows(Use("nodes", place.parent, place.name)):
            own = _in_bracket(self._rest(Place(place.name)))
        return _both(own, self._rest(place))

"""Which children each label may have, and how many."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.tree import Tree

from .syntax import Syntax, Use

#: For each label, lists under the ``KINDS``. One that is None or absent allows anything.
#: A count is a number, text such as ``2+``, or ``BARE``.
Rules = dict[str, dict[str, Any]]
KINDS = ("counts", "nodes", "leaves")
#: Among the gathered counts of a form's function: its name may also stand alone, as a leaf.
BARE = "bare"
#: The gathered rules that hold at each level, from the strictest.
LEVELS = {"full": KINDS, "counts": KINDS[:1], "none": ()}


def check_rules(rules: Mapping[Any, Any]) -> None:
    """Raise an ``InputError`` unless a user's rules have the form of :data:`Rules`."""

    def fits(kind: str, value: Any) -> bool:
        if kind != "counts":
            return isinstance(value, str)
        return type(value) in (int, str) and bool(re.fullmatch(r"[0-9]{1,9}\+?", str(value)))

    for label, rule in rules.items():
        if not isinstance(rule, Mapping) or rule.keys() - KINDS:
            raise InputError(f"the rule for {label!r} may have {', '.join(KINDS)}, not {rule!r}")
        for kind, values in rule.items():
            is_list = isinstance(values, list) and all(fits(kind, value) for value in values)
            if values is not None and not is_list:
                items = 'numbers, or such as "2+"' if kind == "counts" else "labels"
                raise InputError(
                    f"the {kind} of {label!r} are null or a list of {items}, not {values!r}"
                )


def overlaid(rules: Rules, above: Rules) -> Rules:
    """The rules, with each list that ``above`` has in place of their own."""
    return rules | {label: rules.get(label, {}) | rule for label, rule in above.items()}


class Grammar:
    """Says whether a label may have a child, or a number of children.

    In a ``closed`` grammar, a label without a rule must be a leaf.
    """

    def __init__(self, syntax: Syntax, rules: Rules, closed: bool) -> None:
        self.syntax, self.rules, self.closed = syntax, rules, closed
        self._children: dict[tuple[str, str], set[str]] = {}
        #: The counts that are listed, and the one from which all are allowed.
        self._counts: dict[str, tuple[list[int], float]] = {}
        self._bare = {label for label, rule in rules.items() if BARE in (rule.get("counts") or ())}
        for label, rule in rules.items():
            for kind, values in rule.items():
                if values is not None and kind != "counts":
                    self._children[kind, label] = set(values)
                elif values is not None:
                    counts = [str(value) for value in values if value != BARE]
                    onward = [int(count[:-1]) for count in counts if count.endswith("+")]
                    listed = sorted(int(count.rstrip("+")) for count in counts)
                    self._counts[label] = listed, min(onward, default=math.inf)

    @property
    def mentioned(self) -> set[str]:
        """The labels that it tells from all others."""
        return set(self.rules).union(*self._children.values())

    def children(self, kind: str, label: str) -> set[str] | None:
        """The labels of the ``nodes`` or ``leaves`` allowed under a label, or None for any."""
        return self._children.get((kind, label))

    def missing(self, label: str, count: int) -> float:
        """The fewest children that must follow so many; infinite if they are too many already."""
        listed, onward = self._counts.get(label, ((), 0))
        if count >= onward:
            return 0
        return next((each - count for each in listed if each >= count), math.inf)

    def capped(self, label: str, count: int) -> int:
        """A count of children, lowered to the least one that the rules treat the same way."""
        listed = self._counts[label][0] if label in self._counts else []
        return min(count, max(listed, default=0) + 1)

    def allows(self, use: Use | None) -> bool:
        """Whether one step of reading a target keeps to the rules."""
        if use is None:
            return False
        kind, label, value = use
        if isinstance(value, int):
            return not self.missing(label, value)
        if value not in self._children.get((kind, label), (value,)):
            return False
        if kind == "nodes":
            return value in self.rules or not self.closed
        # In a form, a function's name is a word like any other.
        return self.syntax.labels == "tags" or value in self._bare or not self.missing(value, 0)

    def accepts(self, nested: Tree) -> bool:
        """Whether a whole target keeps to the rules."""
        return all(map(self.allows, self.syntax.uses(nested)))

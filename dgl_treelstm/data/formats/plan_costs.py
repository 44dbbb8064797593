"""What follows from a plan's estimates. PostgreSQL gives them for one loop, children included."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Mapping
from typing import Any

from dgl_treelstm.support.logs import advise

Item = Mapping[str, Any]

_SIDE = "Parent Relationship"
_DISABLED = 1e10
#: A product of estimates stays within what a feature can hold.
_LARGEST = 1e30


def _estimate(item: Item, key: str) -> float:
    """One of a node's estimates, or NaN if it has none."""
    value = item.get(key)
    return min(value, _LARGEST) if isinstance(value, int | float) else math.nan


def loops_below(
    item: Item, loops: float, correlated: Callable[[], Container[int]], version: int
) -> list[float]:
    """How often each child is expected to run, if the node runs so often.

    A nested loop runs its inner child for each row of the outer one, and a SubPlan runs for each
    row that needs it. A result that is kept is computed once, unless it uses a column from outside:
    ``correlated`` gives the ``id`` of each such node.
    """
    children, kind = item.get("Plans") or (), item["Node Type"]
    outer: Item = next((child for child in children if child.get(_SIDE) == "Outer"), {})

    def runs(child: Item) -> float:
        if kind == "Nested Loop" and child.get(_SIDE) == "Inner":
            return loops * _estimate(outer, "Plan Rows")
        if version == 1:
            return 1.0 if kind == "Materialize" else loops
        if _is_kept(child, item):
            return loops if id(child) in correlated() else 1.0
        return loops * _calls(child, item) if child.get(_SIDE) == "SubPlan" else loops

    return [min(runs(child), _LARGEST) for child in children]


def _mentions(item: Item, name: str) -> bool:
    """Whether one of a node's conditions has this name in it."""
    conditions = (str(item[key]) for key in item if key.endswith(("Filter", "Cond")))
    return any(f"{name})" in condition for condition in conditions)


def _is_kept(child: Item, item: Item) -> bool:
    """Whether a child's result is stored, so that it need not be computed for each loop."""
    if child.get(_SIDE) == "SubPlan":
        return _mentions(item, f"hashed {child.get('Subplan Name')}")
    is_stored = item["Node Type"] == "Materialize" or child["Node Type"] == "Hash"
    return is_stored or child.get(_SIDE) == "InitPlan"


def _calls(subplan: Item, item: Item) -> float:
    """How often one run of a node calls its SubPlan.

    That is once for each row that it gives. But a condition or an aggregate sees more rows than
    that, and their number shows only in the node's cost, which includes that of all the calls.
    """
    rows = _estimate(item, "Plan Rows")
    if item["Node Type"] != "Aggregate" and not _mentions(item, str(subplan.get("Subplan Name"))):
        return rows
    left, of_one_call = _estimate(item, "Total Cost"), 0.0
    for child in item["Plans"]:
        if child.get(_SIDE) == "SubPlan" and not _is_kept(child, item):
            of_one_call += _estimate(child, "Total Cost")
        else:
            left -= _estimate(child, "Total Cost")
    return max(rows, left / of_one_call // 1) if of_one_call > 0 else rows


def derived_estimates(item: Item, loops: float, of_each_child: list[float]) -> dict[str, float]:
    """The features that a node's estimates allow, given its expected loops and its children's."""
    cost = _estimate(item, "Total Cost")
    if cost >= _DISABLED:
        advise(
            "a plan costs 1e10 or more. If that is PostgreSQL's penalty for a method that enable_* "
            "has switched off, the cost says nothing of the time: leave such plans out"
        )
    below = zip(item.get("Plans") or (), of_each_child, strict=True)
    of_children = sum(_estimate(child, "Total Cost") * times for child, times in below)
    found = {
        "Expected Loops": math.nan if math.isnan(cost) else loops,
        "Cost of All Loops": cost * loops,
        "Rows of All Loops": _estimate(item, "Plan Rows") * loops,
        "Own Cost": cost * loops - of_children,
        "Run Cost": cost - _estimate(item, "Startup Cost"),
    }
    # Costs have two decimals, so what a difference has beyond them is rounding.
    return {
        name: round(min(max(value, 0), _LARGEST), 2)
        for name, value in found.items()
        if not math.isnan(value)
    }

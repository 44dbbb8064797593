"""What follows from a plan's estimates. PostgreSQL gives them for one loop, children included."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ...support.logs import advise

Item = Mapping[str, Any]

_DISABLED = 1e10
#: A product of estimates stays within what a feature can hold.
_LARGEST = 1e30


def _estimate(item: Item, key: str) -> float:
    value = item.get(key)
    return min(value, _LARGEST) if isinstance(value, int | float) else math.nan


def loops_below(item: Item, loops: float) -> list[float]:
    """How often each child is expected to run, if the node runs so often.

    A nested loop runs its inner child for each row of the outer one.
    """
    children = item.get("Plans") or ()
    if item["Node Type"] != "Nested Loop":
        return [1.0 if item["Node Type"] == "Materialize" else loops] * len(children)
    sides = [child.get("Parent Relationship") for child in children]
    rows = _estimate(children[sides.index("Outer")], "Plan Rows") if "Outer" in sides else math.nan
    return [min(loops * rows, _LARGEST) if side == "Inner" else loops for side in sides]


def derived_estimates(item: Item, loops: float) -> dict[str, float]:
    """Those that the node's own estimates allow."""
    cost = _estimate(item, "Total Cost")
    if cost >= _DISABLED:
        advise(
            "a plan costs 1e10 or more. If that is PostgreSQL's penalty for a method that enable_* "
            "has switched off, the cost says nothing of the time: leave such plans out"
        )
    below = zip(item.get("Plans") or (), loops_below(item, loops), strict=True)
    of_children = sum(_estimate(child, "Total Cost") * times for child, times in below)
    found = {
        "Expected Loops": math.nan if math.isnan(cost) else loops,
        "Cost of All Loops": cost * loops,
        "Rows of All Loops": _estimate(item, "Plan Rows") * loops,
        "Own Cost": cost * loops - of_children,
        "Run Cost": cost - _estimate(item, "Startup Cost"),
    }
    # Costs have two decimals, so what a difference has beyond them is rounding.
    known = ((name, value) for name, value in found.items() if not math.isnan(value))
    return {name: round(min(max(value, 0), _LARGEST), 2) for name, value in known}

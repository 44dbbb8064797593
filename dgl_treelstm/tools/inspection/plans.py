"""What a page adds for a query plan: units, and where the time goes."""

from __future__ import annotations

from collections.abc import Sequence

from dgl_treelstm.trees.graph import Graph

from .inputs import Input


def is_plan(graph: Graph) -> bool:
    """Whether a tree has the estimates or the measurements of a query plan."""
    return "Plan Rows" in (graph.feature_names or ()) or "time_per_loop" in (
        graph.target_names or ()
    )


def unit_of(graph: Graph, target: str | None) -> str:
    """What follows a value of the target with this name, if its unit is known."""
    return " ms" if target in ("time", "time_per_loop") and is_plan(graph) else ""


def own_times(plan: Input, times: Sequence[float | None]) -> dict[int, float]:
    """Each operator's time without that of its children, which PostgreSQL's times include."""
    whole = {node: times[node] or 0.0 for node in plan.given_parents}
    own = whole.copy()
    for node, parent in plan.given_parents.items():
        if parent >= 0:
            own[parent] -= whole[node]
    return {node: time for node, time in own.items() if time > 0}

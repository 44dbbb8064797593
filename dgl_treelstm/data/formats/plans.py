"""The preset for PostgreSQL's ``EXPLAIN (FORMAT JSON)``.

Inputs come only from the keys listed here, which are all known before a query runs.

A node's target values are ``time_per_loop`` and ``rows_per_loop``, as PostgreSQL reports them, and
``time`` and ``rows`` over all loops. The time is divided among the processes of a parallel plan.
All four are unknown at a node that never ran. The plan's label is its ``Execution Time`` in
milliseconds, or else the duration that ``auto_explain`` logged, or else its root's time.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from dgl_treelstm.data.reading.keys import INPUT_ROLES, Keys
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import advise
from dgl_treelstm.trees.nodes import Node, unfold
from dgl_treelstm.trees.tree import UNTAGGED, Tree

from .plan_costs import derived_estimates, loops_below
from .predicates import aliases_in, read_predicate

_ESTIMATES = (
    *("Startup Cost", "Total Cost", "Plan Rows", "Plan Width"),
    *("Workers Planned", "Planned Partitions"),
)
_CHOICES = (
    *("Join Type", "Strategy", "Partial Mode", "Operation", "Command", "Scan Direction"),
    *("Index Name", "Parallel Aware", "Inner Unique", "Single Copy", "Async Capable"),
)
_PREDICATES = (
    *("Filter", "Index Cond", "Recheck Cond", "Hash Cond", "Merge Cond", "Join Filter"),
    *("TID Cond", "One-Time Filter", "Run Condition", "Order By"),
    *("Sort Key", "Presorted Key", "Group Key", "Cache Key"),
)
_ROLES = {
    "tag": "Node Type",
    "word": ("Relation Name", "CTE Name", "Function Name"),
    "relation": "Parent Relationship",
}
#: What names the rows that a node scans. A subquery or a list of values has only its alias.
_SOURCES = (*_ROLES["word"], "Alias")
_PLANNED = {*Keys(_ROLES).names(), *_ESTIMATES, *_CHOICES, *_PREDICATES, "Alias", "Schema"}
_MEASURED = ("Actual Total Time", "Actual Rows", "Actual Loops", "Workers Launched")
_READ = {*_PLANNED, *_MEASURED, "Plans"} - {"Schema"}
_LABELS = ("Execution Time", "Total Runtime")

#: A node, the table that it or the scan above it reads, how many processes run it, and how often
#: it is expected to run.
_Step = tuple[Any, str | None, float, float]


def plan_in(value: Any) -> dict[str, Any] | None:
    """The object with ``Plan``, which EXPLAIN and database drivers wrap in lists of one."""
    while isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    if not isinstance(value, dict):
        return None
    value = {"Plan": value} if "Node Type" in value else value
    return value if isinstance(value.get("Plan"), dict) and "Node Type" in value["Plan"] else None


def from_plan(plan: dict[str, Any], keys: Keys) -> Tree:
    """A plan's tree. The root's target is the query's time, and each node has target values."""
    if unknown := [name for name in keys.names(INPUT_ROLES) if name not in _PLANNED]:
        raise InputError(
            f"a plan's inputs are known before its query runs, and {unknown[0]!r} is not among "
            f"them: {', '.join(sorted(_PLANNED))}"
        )
    items = list(_nodes(plan["Plan"]))
    sources = _SOURCES if keys.version > 1 else _SOURCES[:1]
    tables = {str(i.get("Alias", n)): n for i in items if (n := _scanned(i, sources))}
    correlated = cache(partial(_correlated, items))  # Few plans need to know.
    only = next(iter(tables.values())) if len(tables) == 1 else None
    read = _READ | keys.claimed
    keys = keys.over(_ROLES)

    def expand(step: _Step) -> tuple[Node, list[_Step]]:
        item, table, processes, loops = step
        table = _scanned(item, sources) or (table if "Bitmap" in str(item["Node Type"]) else only)
        of_children = loops_below(item, loops, correlated, keys.version)
        estimates = {key: item[key] for key in _ESTIMATES if key in item}
        node = Node(UNTAGGED, features=estimates | derived_estimates(item, loops, of_children))
        bag = [f"{key}: {item[key]}" for key in _CHOICES if item.get(key)]
        for key in filter(item.get, _PREDICATES):
            words, constants = read_predicate(item[key], table, tables, keys.version)
            bag += [key, *words]
            node.features |= constants
        node.bag = sorted(set(bag))
        if "target" not in keys:
            node.target_values = _measured(item, processes, keys.version)
        keys.fill(node, item)
        if item is plan["Plan"] and "target" not in keys:
            node.target = _label(plan, keys)
        if "Workers Launched" in item and not item.get("Single Copy"):
            processes = _amount(item, "Workers Launched") + 1
        keys.unread.update(item.keys() - read)
        below = zip(item.get("Plans") or (), of_children, strict=True)
        return node, [(child, table, processes, times) for child, times in below]

    keys.unread.update(plan.keys() - {"Plan", *_LABELS, *keys.labels})
    root: _Step = (plan["Plan"], None, 1.0, 1.0)
    return unfold(root, expand)


def _nodes(root: Any) -> Iterator[dict[str, Any]]:
    """All the nodes of a plan, each before its children."""
    stack = [root]
    while stack:
        item = stack.pop()
        is_node = isinstance(item, dict) and "Node Type" in item
        if not is_node or not isinstance(item.get("Plans") or [], list):
            raise InputError(
                f"a plan's node has a 'Node Type', and a list of 'Plans': {item!s:.40}"
            )
        yield item
        stack += item.get("Plans") or ()


def _scanned(item: dict[str, Any], sources: tuple[str, ...]) -> str | None:
    """The name of the table or other source that a node reads, if it reads one."""
    return next((str(item[key]) for key in sources if item.get(key)), None)


def _correlated(items: list[dict[str, Any]]) -> set[int]:
    """The ``id`` of each node whose subtree uses a column that is scanned outside of it."""
    aliases = {str(item.get("Alias")) for item in items}
    # Older servers print some outer columns as parameters. A statement's own begin at $1.
    if not any("$0" in str(item.get("Subplan Name")) for item in items):
        aliases.add("$0")
    scanned: dict[int, set[str]] = {}
    outside: dict[int, set[str]] = {}
    for item in reversed(items):  # Children come first.
        own = {str(item.get("Alias"))}
        used = aliases & {
            name for key in _PREDICATES if key in item for name in aliases_in(item[key])
        }
        for child in item.get("Plans") or ():
            smaller, own = sorted((own, scanned.pop(id(child), set())), key=len)
            own |= smaller
            used |= outside[id(child)]
        scanned[id(item)], outside[id(item)] = own, used - own
    return {node for node, used in outside.items() if used}


def _amount(item: dict[str, Any], key: str) -> float:
    """A measured time or count."""
    if type(item[key]) not in (int, float) or not 0 <= item[key] < 1e300:
        raise InputError(f"{key!r} must be a finite number from 0, not {item[key]!r:.40}")
    return item[key]


def _measured(
    item: dict[str, Any], processes: float, version: int
) -> dict[str, float | None] | None:
    """A node's time and rows. PostgreSQL averages them over loops, and parallel loops overlap."""
    if "Actual Loops" not in item or not (loops := _amount(item, "Actual Loops")):
        return None
    values: dict[str, float | None] = {}
    for name, key, times in (
        ("time", "Actual Total Time", loops / min(loops, processes)),
        ("rows", "Actual Rows", loops),
    ):
        if key in item:
            values |= {name: _amount(item, key) * times, f"{name}_per_loop": item[key]}
    # The average is rounded to whole rows, or from PostgreSQL 18 to hundredths. So 0 may hide some.
    rows = item.get("Actual Rows")
    if rows == 0 and loops >= (200 if isinstance(rows, float) else 2) and version > 1:
        values |= {"rows": None, "rows_per_loop": None}
    return values


def _label(plan: dict[str, Any], keys: Keys) -> Any:
    """The label that a user gave a plan, or else its time in milliseconds."""
    if name := keys.label_of(plan):
        return plan[name]
    for key in _LABELS:
        if key in plan:
            return _amount(plan, key)
    if "Actual Total Time" not in plan["Plan"]:
        return None
    advise("where a plan has no 'Execution Time', its label is the time of its root")
    return _amount(plan["Plan"], "Actual Total Time")

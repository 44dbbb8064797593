"""The total runtime of the unseen queries under each way of choosing their plans."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .collecting import HINTS

Query = dict[str, Any]  # A line of choices.jsonl.
Times = NDArray[np.float64]  # A row for each query, and a column for each of the two rounds.


def runtimes(queries: Sequence[Query], chosen: Sequence[int]) -> Times:
    return np.array([q["plans"][n]["runs"] for q, n in zip(queries, chosen, strict=True)], float)


def with_hint(queries: Sequence[Query], hint: str) -> Times:
    return np.array([p["runs"] for q in queries for p in q["plans"] if hint in p["hints"]], float)


def fastest(queries: Sequence[Query], judged_by: Sequence[int]) -> Times:
    """In each round, the time of the plan that was fastest in the round ``judged_by`` names."""
    tables = [np.array([plan["runs"] for plan in query["plans"]], float) for query in queries]
    return np.array([table[table.argmin(0)[list(judged_by)], [0, 1]] for table in tables])


def table(queries: Sequence[Query], models: Mapping[str, Sequence[int]]) -> str:
    """``models`` has, for each model, the number of the plan that it chose for each query."""
    planner = with_hint(queries, "")
    hint = min(HINTS[1:], key=lambda hint: with_hint(queries, hint).sum())
    rows = {
        "the planner": planner,
        f"the best single hint, no {hint.replace(' ', ' or ')}": with_hint(queries, hint),
        **{name: runtimes(queries, chosen) for name, chosen in models.items()},
        # The least of several noisy times is too low, and a noisy time picks some wrong plans.
        "the fastest plan of the other round": fastest(queries, [1, 0]),
        "the fastest plan of the same round": fastest(queries, [0, 1]),
    }
    timeouts = np.array([[query["timeout"]] for query in queries])
    resamples = np.random.default_rng(0).integers(len(queries), size=(2000, len(queries)))
    lines = [
        "| chosen by | total, s | against the planner (95% interval) "
        "| twice as fast | twice as slow | timed out |",
        "|---|---|---|---|---|---|",
    ]
    for name, rounds in rows.items():
        own, usual = rounds.mean(1), planner.mean(1)
        low, high = np.percentile(own[resamples].sum(1) / usual[resamples].sum(1), [2.5, 97.5])
        cancelled = (rounds >= timeouts).any(1).sum()
        lines.append(
            f"| {name} | {'at least ' if cancelled else ''}{own.sum() / 1000:.2f} "
            f"| {own.sum() / usual.sum():.2f} ({low:.2f} to {high:.2f}) "
            f"| {(2 * own <= usual).sum()} | {(own >= 2 * usual).sum()} | {cancelled} |"
        )
    return "\n".join(lines)


def noise(queries: Sequence[Query]) -> str:
    runs = np.array([plan["runs"] for query in queries for plan in query["plans"]])
    median, high = np.percentile(runs.max(1) / runs.min(1), [50, 90])
    first, second = with_hint(queries, "").sum(0) / 1000
    return (
        f"{len(queries)} queries have {len(runs)} plans. Two runs of a plan differ by a factor of "
        f"{median:.2f} at the median, and {high:.2f} at the 90th percentile. "
        f"The planner's total was {first:.2f} s in one round and {second:.2f} s in the other."
    )

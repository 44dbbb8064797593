"""How well runtimes are predicted, and how long the chosen plans take."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .collecting import HINTS

Q_ERRORS = ("q_error_median", "q_error_mean", "q_error_90")

Query = dict[str, Any]  # A line of choices.jsonl.
Times = NDArray[np.float64]  # A row for each query, and a column for each of the two rounds.


def cost_line(plans: Path) -> dict[str, float]:
    """The Q-errors of a straight line from the logarithm of the cost to that of the time."""

    def points(folder: Path) -> NDArray[np.float64]:
        found = [json.loads(path.read_text())[0] for path in folder.iterdir()]
        pairs = [(plan["Plan"]["Total Cost"], plan["Execution Time"]) for plan in found]
        return np.log(np.maximum(pairs, 0.001)).T

    costs, times = points(plans / "train")
    line = np.polynomial.Polynomial.fit(costs, times, deg=1)
    costs, times = points(plans / "test")
    ratios = np.exp(np.abs(line(costs) - times))
    values = np.median(ratios), ratios.mean(), np.percentile(ratios, 90)
    return dict(zip(Q_ERRORS, values, strict=True))


def errors(metrics: Mapping[str, Mapping[str, float]]) -> str:
    lines = ["| Q-error | median | mean | 90th percentile |", "|---|---|---|---|"]
    for name, own in metrics.items():
        lines.append(f"| {name} | {' | '.join(f'{own[key]:.2f}' for key in Q_ERRORS)} |")
    return "\n".join(lines)


def runtimes(queries: Sequence[Query], chosen: Sequence[int]) -> Times:
    return np.array([q["plans"][n]["runs"] for q, n in zip(queries, chosen, strict=True)], float)


def with_hint(queries: Sequence[Query], hint: str) -> Times:
    return np.array([p["runs"] for q in queries for p in q["plans"] if hint in p["hints"]], float)


def fastest(queries: Sequence[Query], judged_by: Sequence[int]) -> Times:
    """In each round, the time of the plan that was fastest in the round ``judged_by`` names."""
    tables = [np.array([plan["runs"] for plan in query["plans"]], float) for query in queries]
    return np.array([table[table.argmin(0)[list(judged_by)], [0, 1]] for table in tables])


def totals(queries: Sequence[Query], models: Mapping[str, Sequence[int]]) -> str:
    """``models`` has, for each model, the number of the plan that it chose for each query."""
    planner = with_hint(queries, "")
    hint = min(HINTS[1:], key=lambda hint: with_hint(queries, hint).sum())
    rows = {
        "the planner": planner,
        f"the best single hint, no {hint.replace(' ', ' or ')}": with_hint(queries, hint),
        "chance": np.array([np.mean([p["runs"] for p in q["plans"]], 0) for q in queries]),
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
            f"| {name} | {'at least ' if cancelled else ''}{own.sum() / 1000:.3f} "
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

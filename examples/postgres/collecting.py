"""Run queries, and keep their plans and runtimes in a folder.

train/N.json       EXPLAIN ANALYZE of one plan of each training query
test/N-M.json      the same for every plan of each unseen query
choices.jsonl      for each unseen query, its plans from plain EXPLAIN and their runtimes
"""

from __future__ import annotations

import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg.types.string import TextLoader
from tqdm import tqdm

#: The sets of methods to switch off. The first leaves the choice to the planner.
HINTS = ("", "hashjoin", "mergejoin", "nestloop", "hashjoin mergejoin", "seqscan", "indexscan")
DISABLE_COST = 1e10


@dataclass
class Explainer:
    connection: psycopg.Connection[Any]
    timeout: int  # In milliseconds.

    def __post_init__(self) -> None:
        self.connection.adapters.register_loader("json", TextLoader)  # Keep the server's own text.

    def explain(self, query: str, hint: str, options: str = "", timeout: int = 0) -> str:
        switches = [f"SET LOCAL enable_{method} = off;" for method in hint.split()]
        with self.connection.transaction():
            self.connection.execute(f"{' '.join(switches)} SET LOCAL statement_timeout = {timeout}")
            return next(self.connection.execute(f"EXPLAIN ({options} FORMAT JSON) {query}"))[0]

    def candidates(self, query: str) -> dict[str, list[str]]:
        """Each distinct plan, with the hints that give it. The planner's own comes first."""
        plans: dict[str, list[str]] = {}
        for hint in HINTS:
            plan = self.explain(query, hint)
            if hint and needs_disabled_method(json.loads(plan)[0]["Plan"]):
                plan = next(iter(plans))
            plans.setdefault(plan, []).append(hint)
        return plans

    def run(self, query: str, hint: str, timing: bool = True) -> str:
        """A plan that is cancelled gets the timeout as its time, lest slow plans go unseen."""
        try:
            return self.explain(query, hint, f"ANALYZE, TIMING {timing},", self.timeout)
        except psycopg.errors.QueryCanceled:
            (plan,) = json.loads(self.explain(query, hint))
            return json.dumps([plan | {"Execution Time": self.timeout, "Timed Out": True}])


def needs_disabled_method(node: dict[str, Any]) -> bool:
    """Up to version 17, such a node's cost has a penalty that says nothing of its runtime."""
    is_disabled = node.get("Disabled") or node["Total Cost"] >= DISABLE_COST
    return is_disabled or any(map(needs_disabled_method, node.get("Plans", [])))


def collect_training(
    explainer: Explainer, queries: list[str], folder: Path, rng: random.Random
) -> None:
    (folder / "train").mkdir(parents=True)
    for number, query in enumerate(tqdm(queries, "training queries", disable=None)):
        hint, *_ = rng.choice(list(explainer.candidates(query).values()))
        (folder / "train" / f"{number:05}.json").write_text(explainer.run(query, hint))


def collect_choices(
    explainer: Explainer, queries: list[str], folder: Path, rng: random.Random
) -> None:
    """Run each query's plans in three shuffled rounds, close together in time.

    The last two rounds time no single node, since that slows some plans more than others.
    """
    (folder / "test").mkdir(parents=True)
    lines = []
    for number, query in enumerate(tqdm(queries, "unseen queries", disable=None)):
        plans: list[dict[str, Any]] = [
            {"hints": hints, "plan": json.loads(plan), "runs": []}
            for plan, hints in explainer.candidates(query).items()
        ]
        for timing in (True, False, False):
            for n, plan in rng.sample(list(enumerate(plans)), len(plans)):
                text = explainer.run(query, plan["hints"][0], timing)
                if timing:
                    (folder / "test" / f"{number:05}-{n}.json").write_text(text)
                else:
                    plan["runs"].append(json.loads(text)[0]["Execution Time"])
        lines.append(json.dumps({"query": query, "timeout": explainer.timeout, "plans": plans}))
    (folder / "choices.jsonl").write_text("\n".join(lines) + "\n")

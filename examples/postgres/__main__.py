"""Train on one set of queries, and choose among the plans of another.

    python -m examples.postgres --out runs/postgres

``shop.sql`` makes skewed tables. The planner has indexes and exact statistics, but cannot know the
correlations across tables, which are strong on purpose. Each training query runs once, with one of
its distinct plans drawn at random, so that the model also sees bad plans. For each test query the
model chooses from plain ``EXPLAIN``, and ``report`` adds up the runtimes of its choices. Those
totals leave out the time spent on choosing. docs/plans.md says what the example needs.
"""

from __future__ import annotations

import argparse
import json
import random
from pathlib import Path

import numpy as np

import dgl_treelstm as dt

from . import __doc__ as summary
from . import report
from .collecting import Explainer, collect_choices, collect_training
from .server import scratch_server
from .workload import distinct_queries, load_tables

MARGIN = 1.2


def collect(folder: Path, options: argparse.Namespace) -> None:
    rng = random.Random(options.workload)
    queries = distinct_queries(options.queries + options.unseen, rng)
    with scratch_server() as connection:
        load_tables(connection, options.orders, options.workload)
        explainer = Explainer(connection, options.timeout)
        collect_training(explainer, queries[: options.queries], folder, rng)
        collect_choices(explainer, queries[options.queries :], folder, rng)


def choose(predicted: list[float], margin: float) -> int:
    """Keep the planner's plan, which is first, unless another seems ``margin`` times as fast."""
    return int(np.argmin([predicted[0] / margin, *predicted[1:]]))


def train_and_choose(plans: Path, options: argparse.Namespace) -> str:
    queries = [json.loads(line) for line in (plans / "choices.jsonl").read_text().splitlines()]
    plain = [[candidate["plan"] for candidate in query["plans"]] for query in queries]
    choices, metrics = {}, {"a line through the planner's cost": report.cost_line(plans)}
    for seed in options.seeds:
        name, out = f"the model, seed {seed}", options.out / f"model-{seed}"
        model = dt.fit("regress", plans / "train", out=out, seed=seed, **options.settings)
        metrics[name] = model.evaluate(plans / "test")
        predicted = [[row["score"] for row in model.predict(own)] for own in plain]
        choices[name] = [choose(times, 1) for times in predicted]
        choices[f"{name}, margin {MARGIN}"] = [choose(times, MARGIN) for times in predicted]
    parts = [report.errors(metrics), report.totals(queries, choices), report.noise(queries)]
    return "\n\n".join(parts)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m examples.postgres",
        description=summary,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--out", type=Path, required=True, help="a new folder for plans, models and the report")
    add("--plans", type=Path, help="the folder `plans` of an earlier run; no server is started")
    add("--seeds", type=int, nargs="+", default=[1], help="a model is trained for each")
    add("--settings", type=json.loads, default={}, help="settings of fit, as a JSON object")
    add = parser.add_argument_group("collecting").add_argument
    add("--workload", type=int, default=1, help="the seed of the tables and the queries")
    add("--orders", type=positive, default=40_000, help="rows of orders; other tables follow")
    add("--queries", type=positive, default=2000, help="queries to train on")
    add("--unseen", type=positive, default=300, help="queries to choose plans for")
    add("--timeout", type=positive, default=1000, help="milliseconds before a query is cancelled")
    options = parser.parse_args(arguments)
    if options.out.exists():
        parser.error(f"{options.out} exists: name a new folder, and keep its plans with --plans")
    if options.plans and not (options.plans / "choices.jsonl").is_file():
        parser.error(f"{options.plans} has no choices.jsonl, so it is no finished collection")
    if options.orders < 200:
        parser.error("--orders must be 200 or more, or there is no seller")
    if not options.plans:
        collect(options.out / "plans", options)
    text = train_and_choose(options.plans or options.out / "plans", options)
    (options.out / "report.md").write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None

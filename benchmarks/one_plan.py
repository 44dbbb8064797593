"""Plain ``model.predict([plan])`` on one small query plan, in turns with another checkout.

The other checkout trains a model with the defaults of ``regress``, and both load it. Each runs in a
process of its own on one thread, and is measured by processor time.
"""

from __future__ import annotations

import argparse
import csv
import gzip
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import dgl_treelstm as dt

HERE = Path(__file__).resolve().parents[1]
_FORMS = ("a Tree", "decoded JSON", "JSON text")
_TRAINING_PLANS, _TIMED_PLANS, _NODES = 350, 20, 5


def _plans(path: Path) -> list[tuple[dt.Tree, str]]:
    """The first plans of the file, each as a tree and as its JSON text."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        texts = [row["json"] for row in islice(csv.DictReader(file), _TRAINING_PLANS)]
    return list(zip(dt.read_trees(path, tree_column="json"), texts, strict=False))


def _contestant(job: str, folder: str, data: Path) -> None:
    """Train, or answer each form named on standard input with its mean seconds and mean score."""
    plans = _plans(data)
    if job == "train":
        examples = [(tree, (tree.targets or ())[-1]) for tree, _ in plans]
        dt.fit("regress", examples, out=folder, epochs=1)
        return
    small = [plan for plan in plans if len(plan[0]) == _NODES][:_TIMED_PLANS]
    trees, texts = zip(*small, strict=True)
    inputs = dict(zip(_FORMS, (trees, list(map(json.loads, texts)), texts), strict=True))
    model = dt.load(folder)
    for form in sys.stdin:
        start = time.process_time()
        scores = [model.predict([plan])[0]["score"] for plan in inputs[form.strip()]]
        print((time.process_time() - start) / len(scores), statistics.mean(scores), flush=True)


def _started(checkout: Path, job: str, folder: str, data: Path) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, __file__, checkout, "--data", data, "--contestant", job, folder],
        env=os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _turn(contestants: list[Any], form: str) -> list[float]:
    """Each contestant's milliseconds a plan. They must give the same scores."""
    answers = []
    for contestant in contestants:
        print(form, file=contestant.stdin, flush=True)
        answers.append([float(number) for number in contestant.stdout.readline().split()])
    if not math.isclose(answers[0][1], answers[1][1], rel_tol=1e-4):
        raise SystemExit(f"the checkouts disagree on {form}")
    return [1000 * seconds for seconds, _ in answers]


def compare(other: Path, data: Path, rounds: int) -> None:
    """Print the medians of the rounds, after one that warms up."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        with _started(other, "train", folder, data) as trainer:
            if trainer.wait():
                raise SystemExit("training failed")
        both = [stack.enter_context(_started(x, "predict", folder, data)) for x in (other, HERE)]
        print(f"| a plan of {_NODES} nodes as | ms there | ms here | faster |")
        print("|---|---:|---:|---:|")
        for form in _FORMS:
            turns = [_turn(both, form) for _ in range(rounds + 1)][1:]
            there, here = map(statistics.median, zip(*turns, strict=True))
            ratio = statistics.median(a / b for a, b in turns)  # The machine's speed may drift.
            print(f"| {form} | {there:.2f} | {here:.2f} | {ratio:.2f}× |", flush=True)


def main() -> None:
    plans = HERE.parent / "shared" / "data" / "plans" / "synthetic.csv.gz"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout to compare with, such as a release")
    parser.add_argument("--data", type=Path, default=plans, help="plans, in the column json")
    parser.add_argument("--rounds", type=int, default=41, help="how many turns each one takes")
    parser.add_argument("--contestant", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contestant:
        job, folder = arguments.contestant
        _contestant(job, folder, arguments.data)
    else:
        compare(arguments.other.resolve(), arguments.data, arguments.rounds)


if __name__ == "__main__":
    main()

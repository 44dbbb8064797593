"""One tree at a time, on one thread: an exported model, beside ``predict`` now and in a release.

The release trains each model that it can, so that all three have the same weights. It needs Linux.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import dgl_treelstm as dt

HERE = Path(__file__).resolve().parents[1]
_ESTIMATES = ("Startup Cost", "Total Cost", "Plan Rows", "Plan Width")
_COLUMNS = ("parents", "tags", "node_words", "relations", "features", "feature_names", "bags")
Rows = list[tuple[dt.Tree, Any]]


class Case(NamedTuple):
    name: str
    train: Rows
    timed: Rows
    settings: dict[str, Any]
    is_in_release: bool = True


def _plans(data: Path) -> Iterator[Case]:
    path = data / "plans" / "synthetic.csv.gz"
    rows = [(tree, tree.targets[-1]) for tree in dt.read_trees(path, tree_column="json")]

    def plain(tree: dt.Tree, time: Any) -> tuple[dt.Tree, float]:
        columns = [(tree.feature_names or ()).index(name) for name in _ESTIMATES]
        features = np.log1p(np.asarray(tree.features)[:, columns])
        return dt.Tree(tree.parents, tree.tags, tree.node_words, features=features), math.log(time)

    def of_five(rows: Rows) -> Rows:
        return [row for row in rows if len(row[0]) == 5][:41]

    few = [plain(*row) for row in rows]
    settings = {"task": "regress", "cell": "child-sum", "inputs": "words+tags+features"}
    yield Case("a plan of 5 nodes, child-sum", few[:350], of_five(few), settings)
    name = "the same with predicates, as `train regress` chooses"
    yield Case(name, rows[:350], of_five(rows), {"task": "regress"}, False)


def _sentences(data: Path) -> Case:
    """The model has a vector for each of SST's training words."""
    lines = (data / "sst_tagged" / "dev.jsonl").read_text(encoding="utf-8").splitlines()
    rows: Rows = [
        (dt.Tree.from_brackets(row["tagged_parse"]).collapse_unary(), row["label"])
        for row in map(json.loads, lines[:301])
    ]
    words = iter(
        {word: 0 for tree in dt.read_trees(data / "sst" / "train.txt") for word in tree.words}
    )
    while some := list(islice(words, 100)):
        count = len(some)
        rows.append((dt.Tree([count] * count + [-1], ["X"] * count + ["S"], [*some, None]), "2"))
    settings = {"task": "classify", "add_tags": False}
    return Case("an SST sentence, TagHyperTreeLSTM", rows[41:], rows[:41], settings)


def _written(path: Path, rows: Iterable[tuple[dt.Tree, Any]]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        for tree, label in rows:
            columns = {name: getattr(tree, name) for name in _COLUMNS}
            columns = {name: x for name, x in columns.items() if x is not None}
            print(json.dumps([columns, label], default=np.ndarray.tolist), file=file)
    return path


def _worker(checkout: Path, *arguments: Any) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, HERE / "benchmarks" / "exported_worker.py", *arguments],
        env=os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _answer(worker: Any, asks: bool = True) -> float:
    if asks:
        print(file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def measure(case: Case, release: Path, folder: Path, rounds: int) -> dict[str, Sequence[float]]:
    """For each contestant: ms a tree, seconds to the first prediction, and MB at that time."""
    run, file = folder / "run", folder / "model.onnx"
    given = run, _written(folder / "train", case.train), json.dumps(case.settings)
    with _worker(release if case.is_in_release else HERE, "train", *given) as trainer:
        if trainer.wait():
            raise SystemExit("training failed")
    model = dt.load(run)
    model.predict([case.timed[0][0]])  # Its compiled code is then in the cache.
    model.export(file)
    timed = _written(folder / "timed", case.timed)
    models = {"release": (release, run)} if case.is_in_release else {}
    models |= {"now": (HERE, run), "exported": (HERE, file)}
    with ExitStack() as stack:
        workers, starts = {}, {}
        for name, (checkout, path) in models.items():
            start = time.perf_counter()
            workers[name] = stack.enter_context(_worker(checkout, "predict", path, timed))
            peak = _answer(workers[name], asks=False)
            starts[name] = time.perf_counter() - start, peak / 1e6
        times = [{name: _answer(workers[name]) for name in workers} for _ in range(rounds + 1)]
    return {
        name: (1000 * statistics.median(each[name] for each in times[1:]), *starts[name])
        for name in models
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="a checkout of the release")
    parser.add_argument("--data-dir", type=Path, default=HERE.parent / "shared" / "data")
    parser.add_argument("--rounds", type=int, default=11, help="how many turns each one takes")
    arguments = parser.parse_args()
    print("| | model | ms a tree | faster | s to the first | faster | peak MB |")
    print("|---|---|---:|---:|---:|---:|---:|")
    for case in (*_plans(arguments.data_dir), _sentences(arguments.data_dir)):
        with tempfile.TemporaryDirectory() as folder:
            found = measure(case, arguments.release.resolve(), Path(folder), arguments.rounds)
        slowest = next(iter(found.values()))
        for name, (each, start, peak) in found.items():
            print(
                f"| {case.name} | {name} | {each:.2f} | {slowest[0] / each:.1f}× | {start:.2f} | "
                f"{slowest[1] / start:.1f}× | {peak:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

"""Print what ``fit`` gets with no setting but a seed, in Markdown. The machine should be quiet.

Each run starts with an empty cache, so its time includes reading and parsing the training data.
"""

from __future__ import annotations

import argparse
import csv
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple
from unittest import mock

import dgl_treelstm as dt
from dgl_treelstm import datasets
from pipelines.equations import value
from pipelines.word_problem_files import Problem, read_folds
from pipelines.word_problem_scores import is_right

from .contestants import DATA
from .one_line import write_programs
from .tables import markdown

#: How many sentences are trained on, and how many of MR's are kept for the test.
TRAINING_ROWS, MR_TEST_ROWS = 1000, 2000
Scores = dict[str, float]


class Job(NamedTuple):
    """One call of ``fit``, and the test of its model."""

    task: str
    train: Path
    test: Callable[[Any], Scores]


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def _classified(test: Any, model: Any) -> Scores:
    found = model.evaluate(test)
    return {name: found[name] for name in ("accuracy", "calibration_error")}


def _as_text(source: Any) -> list[tuple[str, str]]:
    return [(" ".join(example.inputs[0]), example.label) for example in source.read()]


def _sentences(pool: list[Any], test: list[Any], seed: int, folder: Path) -> Job:
    """The seed also draws the training rows."""
    rows = random.Random(seed).sample(pool, TRAINING_ROWS)
    train = _write_table(folder / "train.csv", ("text", "label"), rows)
    return Job("classify", train, partial(_classified, test))


def mr(data_dir: Path, seed: int, folder: Path) -> Iterator[Job]:
    """It has no official split, so the test has the same random rows for every seed."""
    rows = _as_text(datasets.mr(data_dir)["all"])
    random.Random(0).shuffle(rows)
    yield _sentences(rows[MR_TEST_ROWS:], rows[:MR_TEST_ROWS], seed, folder)


def trec(data_dir: Path, seed: int, folder: Path) -> Iterator[Job]:
    splits = datasets.trec(data_dir)
    yield _sentences(_as_text(splits["train"]), _as_text(splits["test"]), seed, folder)


def programs(data_dir: Path, seed: int, folder: Path) -> Iterator[Job]:
    train = write_programs(folder / "train", 330, seed)
    test = write_programs(folder / "test", 300, seed + 1000)
    yield Job("classify", train, partial(_classified, test))


def _matched(test: Path, model: Any) -> Scores:
    return {"accuracy": model.evaluate(test, unordered="and,or")["exact_match"]}


def geo(data_dir: Path, seed: int, folder: Path) -> Iterator[Job]:
    """By exact match after sorting the arguments of ``and`` and ``or``, as published scores are."""
    splits = datasets.geo(data_dir)
    yield Job("translate", splits["train"], partial(_matched, splits["test"]))


def _answered(problems: Sequence[Problem], model: Any) -> Scores:
    rows = model.predict([problem.question for problem in problems])
    right = (
        is_right(value(row["text"], problem.numbers), problem.answer)
        for problem, row in zip(problems, rows, strict=True)
    )
    return {"accuracy": fmean(right)}


def asdiv(data_dir: Path, seed: int, folder: Path) -> Iterator[Job]:
    """Its five folds, with questions and equations as the files have them, by the right answers."""
    for train, test in read_folds("asdiv-a", data_dir):
        pairs = [(problem.question, problem.equation) for problem in train]
        table = _write_table(folder / "train.csv", ("source", "target"), pairs)
        yield Job("translate", table, partial(_answered, test))


#: For each row of the table, its title and its jobs.
ROWS = {
    "mr": ("1,000 rows of MR, as raw text", mr),
    "trec": ("1,000 rows of TREC, as raw text", trec),
    "programs": ("330 programs, whose label is one line among twenty", programs),
    "geo": ("Geo", geo),
    "asdiv-a": ("ASDiv-A, five folds", asdiv),
}


def run(job: Job, seed: int) -> Scores:
    """The job's scores, and the seconds that its training took."""
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, DGL_TREELSTM_CACHE=cache),
    ):
        start = time.perf_counter()
        model = dt.fit(job.task, job.train, seed=seed)
        seconds = time.perf_counter() - start
        return job.test(model) | {"seconds": seconds}


def measure(name: str, data_dir: Path, seed: int) -> Scores:
    """A row's scores for one seed. Of several folds, they are the means."""
    with tempfile.TemporaryDirectory() as folder:
        runs = [run(job, seed) for job in ROWS[name][1](data_dir, seed, Path(folder))]
    scores = {key: fmean(each[key] for each in runs) for key in runs[0]}
    print(name, "seed", seed, scores, file=sys.stderr)
    return scores


def _mean(values: Sequence[float], digits: int) -> str:
    spread = f" ± {stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{fmean(values):.{digits}f}{spread}" if values else ""


def cells(seeds: Sequence[Scores]) -> list[str]:
    """A row's means and deviations over the seeds, and then each seed's time."""
    return [
        _mean([100 * each["accuracy"] for each in seeds], 1),
        _mean([each["calibration_error"] for each in seeds if "calibration_error" in each], 3),
        ", ".join(f"{each['seconds']:.0f}" for each in seeds),
    ]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103])
    parser.add_argument("--data-dir", type=Path, default=DATA)
    options = parser.parse_args(arguments)
    lines = [
        [ROWS[name][0], *cells([measure(name, options.data_dir, seed) for seed in options.seeds])]
        for name in options.rows
    ]
    print(markdown(["data", "accuracy", "calibration error", "seconds to train"], lines))


if __name__ == "__main__":
    main()

"""Print what training gets with no setting but a seed, beside the pipelines, in Markdown.

Each finished run is kept in ``--out``, so the same command goes on where it was stopped. The table
has all that is kept there. The machine should be quiet. A model of a user's file starts with an
empty cache, so its time includes parsing; a pipeline's time is that of its epochs.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import random
import subprocess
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
from dgl_treelstm.support.files import write_json
from dgl_treelstm.training.experiments.reports import shown
from pipelines.equations import value
from pipelines.word_problem_files import Problem, read_folds
from pipelines.word_problem_scores import is_right

from .contestants import DATA
from .one_line import write_programs
from .tables import markdown

#: How many sentences are trained on, and how many of MR's are kept for the test.
TRAINING_ROWS, MR_TEST_ROWS = 1000, 2000
#: A row gets no second seed if its first took more seconds than this.
LONG = 300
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
    return {"exact_match": model.evaluate(test, unordered="and,or")["exact_match"]}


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


def word_problems(dataset: str, data_dir: Path, seed: int, folder: Path) -> Iterator[Job]:
    """Each fold, with questions and equations as the files have them, by the right answers."""
    for train, test in read_folds(dataset, data_dir):
        pairs = [(problem.question, problem.equation) for problem in train]
        table = _write_table(folder / "train.csv", ("source", "target"), pairs)
        yield Job("translate", table, partial(_answered, test))


#: How a figure is got: by jobs on files such as a user has, or by a pipeline's name and flags.
Way = Callable[[Path, int, Path], Iterator[Job]] | str


class Row(NamedTuple):
    """A dataset in the table."""

    title: str
    default: Way
    #: The pipeline, if it has settings or training data beyond the default's.
    pipeline: str = ""
    metric: str = "accuracy"


def _tuned(title: str, pipeline: str, metric: str) -> Row:
    return Row(title, f"{pipeline} --defaults", pipeline, metric)


def _of_word_problems(title: str) -> Row:
    name = title.lower()
    return Row(title, partial(word_problems, name), f"word_problems --dataset {name}")


ROWS = {
    "mr-1000": Row("1,000 rows of MR, as raw text", mr),
    "trec-1000": Row("1,000 rows of TREC, as raw text", trec),
    "one-line": Row("330 programs, whose label is one line among twenty", programs),
    "geo": Row("Geo", geo, metric="exact_match"),
    "asdiv-a": _of_word_problems("ASDiv-A"),
    "mawps": _of_word_problems("MAWPS"),
    "svamp": _of_word_problems("SVAMP"),
    "atis": Row("ATIS", "atis", metric="exact_match"),
    "sst": Row("SST-2", "sst"),
    "trec": Row("TREC", "trec"),
    "mr": Row("MR", "mr"),
    "subj": Row("SUBJ", "subj"),
    "sick": Row("SICK, entailment", "sick"),
    "relatedness": Row(
        "SICK, relatedness", "sick --relatedness --scale auto", "sick --relatedness", "pearson"
    ),
    "snli": Row("SNLI", "snli"),
    "listops": Row("ListOps", "listops"),
    "logic": Row("logic, 7 to 12 operators", "logic"),
    "poj104": Row("POJ-104", "poj104"),
    "poj104-search": _tuned("POJ-104, search", "poj104_search", "map_at_r"),
    "plans": Row("query plans", "plans", metric="q_error_median"),
    "programs": _tuned("generated programs, translated", "programs", "exact_match"),
    "reconstruction": Row("random trees, reconstructed", "reconstruction", metric="label_accuracy"),
    "enas": Row("ENAS", "enas", metric="rmse"),
    "circuits": _tuned("EPFL's circuits", "circuits", "gate_error"),
    "tatoeba": Row("Tatoeba", "translation", metric="bleu"),
}


def run_job(job: Job, seed: int) -> Scores:
    """The job's scores, and the seconds that its training took."""
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, DGL_TREELSTM_CACHE=cache),
    ):
        start = time.perf_counter()
        model = dt.fit(job.task, job.train, seed=seed)
        seconds = time.perf_counter() - start
        return job.test(model) | {"seconds": seconds}


def run_pipeline(command: str, data_dir: Path, seed: int, folder: Path) -> list[Scores]:
    """The scores of each of its folds. An interrupted run goes on from its checkpoint."""
    flags = "--data-dir", data_dir, "--out", folder, "--seed", str(seed), "--resume"
    module, *own = f"pipelines.{command}".split()
    subprocess.run([sys.executable, "-m", module, *own, *flags], check=True, stdout=sys.stderr)
    metrics = _read(folder / "metrics.json")
    runs = metrics.get("runs", [metrics])
    return [{key: x for key, x in run.items() if isinstance(x, float)} for run in runs]


def _read(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def measure(way: Way, data_dir: Path, seed: int, folder: Path) -> list[Scores]:
    """The scores of each fold for one seed. What is already in the folder is not run again."""
    if not (kept := folder / "scores.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(way, str):
            folds = run_pipeline(way, data_dir, seed, folder / "run")
        else:
            folds = list(_run_jobs(way(data_dir, seed, folder), seed, folder))
        write_json(kept, folds)
    return list(_read(kept))


def _run_jobs(jobs: Iterable[Job], seed: int, folder: Path) -> Iterator[Scores]:
    for number, job in enumerate(jobs):
        if not (kept := folder / f"fold-{number}.json").exists():
            write_json(kept, run_job(job, seed))
        yield _read(kept)


def _mean(metric: str, seeds: Sequence[Sequence[Scores]]) -> str:
    """The mean and the deviation over the seeds, each of which counts with its folds' mean."""
    values = [fmean(fold[metric] for fold in folds) for folds in seeds if metric in folds[0]]
    if not values:
        return ""
    figures = [fmean(values), *([stdev(values)] if len(values) > 1 else [])]
    return " ± ".join(shown(metric, figure) for figure in figures)


def _times(seeds: Sequence[Sequence[Scores]]) -> str:
    """For each seed, the mean seconds of a fold."""
    return ", ".join(f"{fmean(fold['seconds'] for fold in folds):.0f}" for folds in seeds)


def cells(row: Row, folder: Path, seeds: Sequence[int]) -> list[str]:
    """A line of the table, from what is kept in the row's folder."""
    default, pipeline = (
        [_read(path) for n in seeds if (path := folder / f"{kind}-{n}" / "scores.json").exists()]
        for kind in ("default", "pipeline")
    )
    without_own = "the same" if isinstance(row.default, str) else ""
    return [
        row.title,
        row.metric.replace("_", " "),
        _mean(row.metric, default) or "not run",
        _mean("calibration_error", default),
        _times(default),
        (_mean(row.metric, pipeline) or "not run") if row.pipeline else without_own,
        _times(pipeline),
    ]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=list(ROWS), help="to be run")
    parser.add_argument("--only", choices=("default", "pipeline"), help="run only this column")
    parser.add_argument("--seeds", nargs="+", type=int, default=[201, 202, 203])
    parser.add_argument("--data-dir", type=Path, default=DATA)
    parser.add_argument("--out", type=Path, default=Path("runs/defaults"))
    options = parser.parse_args(arguments)
    for name in options.rows:
        ways = {"default": ROWS[name].default, "pipeline": ROWS[name].pipeline}
        for kind, way in ways.items():
            for seed in options.seeds if way and options.only in (None, kind) else ():
                folds = measure(way, options.data_dir, seed, options.out / name / f"{kind}-{seed}")
                print(name, kind, seed, _mean(ROWS[name].metric, [folds]), file=sys.stderr)
                if sum(fold["seconds"] for fold in folds) > LONG:
                    break
    head = ["data", "score", "default", "calibration error", "seconds", "pipeline", "seconds"]
    lines = (cells(row, options.out / name, options.seeds) for name, row in ROWS.items())
    print(markdown(head, lines))


if __name__ == "__main__":
    main()

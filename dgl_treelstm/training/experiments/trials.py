"""One model trained and tested on one fold, and many such runs on the free cores."""

from __future__ import annotations

import json
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from dgl_treelstm.data.cache import shaped_corpus
from dgl_treelstm.data.splits import folds, parts
from dgl_treelstm.engines.openmp import free_cores
from dgl_treelstm.support.files import write_json, write_text
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.tasks.runner import Outcome
from dgl_treelstm.tasks.splitting import Splitter
from dgl_treelstm.training.devices import choose_device
from dgl_treelstm.training.epochs.team import is_leader, join_team
from dgl_treelstm.training.fitting import train_model
from dgl_treelstm.training.inference.calls import inference
from dgl_treelstm.training.inference.trained import TrainedModel
from dgl_treelstm.training.request import Request
from dgl_treelstm.training.saving.ownership import METRICS
from dgl_treelstm.training.saving.run_folder import RunFolder, locked

from . import extras
from .baselines import fit_baseline
from .breakdown import Breakdown
from .contestants import Contestant
from .folds import Fold

PREDICTIONS = "predictions.jsonl"
Rows = list[dict[str, Any]]
#: From a model and a test set to its scores, and a row for each example.
Tester = Callable[[TrainedModel, Any], tuple[Metrics, Rows]]

#: For its uncertainty, a given test set is scored again without each of so many blocks.
_BLOCKS = 20
#: With fewer training examples in all runs together, starting processes would take the longest.
_WORTH_PROCESSES = 1500
_BYTES_A_PROCESS = 2 * 10**9


class Result(NamedTuple):
    """What a trial measured."""

    metrics: Metrics
    #: A prediction for each test example, if the trial has a folder.
    rows: Rows
    #: What a quiet trial would have warned of.
    warnings: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One model, seed and fold. It holds settings as they were given, so a process can get it."""

    task: Any
    contestant: Contestant
    #: By recipe, the defaults that suit the dataset.
    recipes: dict[str, Values]
    fold: Fold
    dev: Any
    #: Says in the signature what was trained and tested on.
    split: str
    #: Gets the model, its checkpoint, its scores and its predictions.
    folder: RunFolder | None
    breakdown: Breakdown | None
    tester: Tester | None

    @property
    def request(self) -> Request:
        """What ``fit`` would be asked for."""
        return Request.of(self.task, self.contestant.settings, self.recipes)

    def run(self) -> Result:
        """Train and test. Under torchrun, only the first process tests."""
        clocks = time.monotonic(), time.process_time()
        if learner := self.contestant.learner:
            model = fit_baseline(learner, self.request, self.fold.train)
        else:
            model = train_model(self.request, self.fold.train, self.dev, self.folder)
        # The lesser of the two leaves out both other programs' time and the sum over threads.
        seconds = min(time.monotonic() - clocks[0], time.process_time() - clocks[1])
        if not is_leader():
            return Result({}, [])
        signature = model.metrics["signature"] | {"split": self.split}
        trained = {"seconds": seconds} | model.metrics | {"signature": signature}
        if self.folder is None:
            scores, outcomes = inference(model, 128).evaluate(self._test_set(model))
            more = self._for_comparing(model, scores, outcomes) | {"seconds": seconds}
            return Result(trained | scores | more, [])
        with locked(self.folder.path):
            scores, rows = self._test_and_predict(model, self.folder.path)
            write_result(self.folder.path, result := Result(trained | scores, rows))
        return result

    def _test_set(self, model: TrainedModel) -> Any:
        if self.fold.written is not None or self.fold.test is None:
            return self.fold.written
        reader = inference(model).runner.setup.reader
        return shaped_corpus(self.fold.test, reader.preparations()[0], reader.encoded_count)

    def _test_and_predict(self, model: TrainedModel, folder: Path) -> tuple[Metrics, Rows]:
        """The model's scores on the test set, and its prediction for each example."""
        test = self._test_set(model)
        if self.tester:
            return self.tester(model, test)
        scores, outcomes = inference(model, 128).evaluate(test)
        if self.breakdown:
            scores["breakdown"] = self.breakdown.measure(test, outcomes)
        rows = [outcome.prediction for outcome in outcomes if outcome.prediction]
        if len(rows) < len(outcomes) + scores.get("skipped", 0):
            rows = model.predict(test, batch_size=128)
        return scores | extras.extra_scores(model, test, scores, outcomes, folder), rows

    def _for_comparing(
        self, model: TrainedModel, scores: Metrics, outcomes: list[Outcome]
    ) -> Metrics:
        """Which scores are costs and, on a given test set, the scores without each block of it."""
        runner, fold = inference(model).runner, self.fold
        costs = list(getattr(runner.network, "lower_is_better", ("loss",)))
        if runner.compares:
            costs += [name for name in runner.own_metrics if runner.is_cost(name, outcomes)]
        left_out = []
        if fold.places is None and fold.test is not None:
            groups = Splitter(fold.test, fold.train.reader).groups()
            count = min(_BLOCKS, len(set(groups)))
            for block in folds([0] * len(groups), groups, count, 0) if count > 1 else ():
                kept = parts(len(groups), block)[0]
                left_out.append(scores_only(runner.measure([outcomes[row] for row in kept])))
        return {"lower_is_better": costs, "left_out": left_out}


def scores_only(metrics: Metrics) -> dict[str, float]:
    """Those of the metrics that are a single number, and no count."""
    return {name: float(value) for name, value in metrics.items() if isinstance(value, float)}


def write_result(folder: Path, result: Result) -> None:
    """Write ``predictions.jsonl`` and ``metrics.json``."""
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in result.rows)
    write_text(folder / PREDICTIONS, "".join(lines))
    write_json(folder / METRICS, result.metrics)


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Show neither the log nor progress bars, and collect the warnings."""
    found, level = list[str](), log.level

    def hold(record: logging.LogRecord) -> bool:
        found.append(record.getMessage())
        return False

    log.setLevel(logging.WARNING)
    log.addFilter(hold)
    try:
        yield found
    finally:
        log.removeFilter(hold)
        log.setLevel(level)


def run_quietly(trial: Trial) -> Result:
    """Run a trial, and return its warnings with it. A baseline's repeat those of the tree model."""
    with held_warnings() as warnings:
        result = trial.run()
    return result._replace(warnings=() if trial.contestant.learner else warnings)


def _processes(trials: Sequence[Trial], jobs: int | None) -> int:
    """How many trials run at once: ``jobs``, or else as many as cores and memory are free."""
    import joblib
    import psutil

    device = choose_device(trials[0].request.so_far()["device"])
    if join_team(device).size > 1:
        return 1
    if jobs is None:
        examples = sum(len(trial.fold.train.corpus) for trial in trials)
        if device.type != "cpu" or examples < _WORTH_PROCESSES:
            return 1
        limits = [joblib.cpu_count(), psutil.virtual_memory().available // _BYTES_A_PROCESS]
        jobs = min(*limits, round(free_cores()) if sys.platform == "linux" else limits[0])
    return max(min(jobs, len(trials)), 1)


def _start_worker() -> None:
    """Let a worker import the user's code from the current folder, and keep its memory."""
    from joblib.externals.loky import process_executor

    sys.path.append(os.getcwd())
    # It would take word vectors for a leak of memory, and start the worker again.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize


def run_trials(
    trials: Sequence[Trial], jobs: int | None, run: Callable[[Trial], Result] = run_quietly
) -> Iterator[tuple[int, Result]]:
    """Each trial's number and result, as it finishes.

    Processes are started as joblib's are, so they can be sent classes from a script or a notebook.
    """
    if not trials or (count := _processes(trials, jobs)) == 1:
        yield from enumerate(map(run, trials))
        return
    import joblib
    from joblib.externals.loky import ProcessPoolExecutor

    threads = "1" if jobs is None else str(max(joblib.cpu_count() // count, 1))
    limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
    # With a timeout, a worker ends by itself if this process is killed.
    pool = ProcessPoolExecutor(count, timeout=30, initializer=_start_worker, env=limits)
    numbers = {pool.submit(run, trial): number for number, trial in enumerate(trials)}
    try:
        for future in as_completed(numbers):
            yield numbers[future], future.result()
    finally:
        pool.shutdown(kill_workers=not all(future.done() for future in numbers))

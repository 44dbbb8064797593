"""Training and testing on a dataset's splits, over seeds or folds, with the results on disk."""

from __future__ import annotations

import json
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dgl_treelstm.data.cache import shaped_corpus
from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.splits import folds, parts
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import write_json, write_text
from dgl_treelstm.support.logs import log
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.tasks.splitting import Splitter, log_overlap
from dgl_treelstm.training.devices import choose_device
from dgl_treelstm.training.epochs.team import join_team
from dgl_treelstm.training.fitting import train_model
from dgl_treelstm.training.inference.calls import inference
from dgl_treelstm.training.inference.trained import TrainedModel
from dgl_treelstm.training.reading import TrainingData, read_training_data
from dgl_treelstm.training.request import Request
from dgl_treelstm.training.resuming import RunRecord
from dgl_treelstm.training.saving.ownership import METRICS, check_ours
from dgl_treelstm.training.saving.run_folder import ALREADY_A_RUN, RunFolder, locked

from . import extras
from .breakdown import Breakdown
from .plots import BREAKDOWN, PLOTS, plot_breakdown, plot_run
from .reports import headline

PREDICTIONS = "predictions.jsonl"
_FILES = (METRICS, PREDICTIONS, BREAKDOWN, *PLOTS, *extras.FILES)
Rows = list[dict[str, Any]]
#: From a model and a test set to its scores, and a row for each example.
Tester = Callable[[TrainedModel, Any], tuple[Metrics, Rows]]


class Fold(NamedTuple):
    """The data of one run. A dataset with a single test set is one fold without a name."""

    name: str
    train: TrainingData
    test: Any
    #: Where its test examples stand among those of all folds, if they were drawn at random.
    places: list[int] | None = None


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A task trained and tested on a dataset, once for each seed and fold."""

    task: str
    #: ``train``, ``test`` and perhaps ``dev``; or ``all``, to be cross-validated; or ``folds``,
    #: a dataset's own pairs of a training and a test set.
    splits: Mapping[str, Any]
    settings: dict[str, Any]
    #: By recipe, the defaults that suit this dataset.
    recipes: dict[str, dict[str, Any]]
    #: Says in the signature what was trained and tested on.
    split: str
    seeds: Sequence[int] = (0,)
    folds: int = 10
    #: Train on only so many examples; 0 for all.
    size: int = 0
    breakdown: Breakdown | None = None
    #: Stands in for the task's own metrics.
    tester: Tester | None = None
    resume: bool = False
    overwrite: bool = False

    def run(self, out: Path, published: Mapping[str, Any] | None = None) -> Metrics:
        """Train and test, write the metrics, predictions and plots, and return the metrics.

        Under torchrun, only the first process returns any.
        """
        runs: list[Metrics] = []
        predictions: dict[int, dict[str, Any]] = {}
        several = len(self.seeds) > 1 or "train" not in self.splits
        requests = [
            Request.of(self.task, self.settings | {"seed": n}, self.recipes) for n in self.seeds
        ]
        leads = join_team(choose_device(requests[0].so_far()["device"])).leads
        if leads and check_ours(out, _FILES) and several and not (self.resume or self.overwrite):
            raise InputError(ALREADY_A_RUN, out)
        for seed, request in zip(self.seeds, requests, strict=True):
            of_seed = out / f"seed-{seed}" if len(self.seeds) > 1 else out
            for fold in self._folds(request, seed, self._begun(of_seed)):
                folder = of_seed / fold.name
                check_ours(folder, _FILES)
                run_folder = RunFolder(folder, resume=self.resume, overwrite=self.overwrite)
                model = train_model(request, fold.train, self.splits.get("dev"), run_folder)
                if leads:
                    with locked(folder):
                        scores, rows = self._test(model, fold, folder)
                        runs.append(model.metrics | scores)
                        _write(folder, runs[-1], rows)
                    log.info("%s: %s", folder, headline(scores))
                    if seed == self.seeds[0]:
                        predictions.update(
                            zip(fold.places or count(len(predictions)), rows, strict=False)
                        )
        if not leads:
            return {}
        result = _combined(runs, list(self.seeds)) if several else runs[0]
        result["published"] = published or {}
        _write(out, result, [predictions[place] for place in sorted(predictions)])
        plot_run(out, [run["history"] for run in runs], model.metrics["select"], result)
        if "breakdown" in result:
            plot_breakdown(out, result["breakdown"])
        return result

    def _test(self, model: TrainedModel, fold: Fold, folder: Path) -> tuple[Metrics, Rows]:
        """The model's scores on the fold's test set, and its prediction for each example."""
        signature = {"signature": model.metrics["signature"] | {"split": self.split}}
        if self.tester:
            scores, rows = self.tester(model, fold.test)
            return scores | signature, rows
        test = self._prepared(model, fold.train, fold.test)
        scores, outcomes = inference(model, 128).evaluate(test)
        if self.breakdown:
            scores["breakdown"] = self.breakdown.measure(test, outcomes)
        rows = [outcome.prediction for outcome in outcomes if outcome.prediction]
        if len(rows) < len(outcomes) + scores.get("skipped", 0):
            rows = model.predict(test, batch_size=128)
        return scores | extras.extra_scores(model, test, scores, outcomes, folder) | signature, rows

    def _prepared(self, model: TrainedModel, train: TrainingData, test: Any) -> Any:
        """Say how much of a test set training has seen, and return it ready to be scored."""
        reader = inference(model).runner.setup.reader
        parsed = (
            test
            if isinstance(test, Corpus)
            else replace(train.reader, facts=reader.facts).corpus(test)
        )
        log_overlap(train.corpus, parsed, reader, "test")
        if parsed is not test and self.breakdown is None:
            return test  # A corpus would not have the targets as they were written.
        return shaped_corpus(parsed, reader.preparations()[0], reader.encoded_count)

    def _begun(self, folder: Path) -> RunRecord | None:
        """The record of the first run in this folder, if the experiment is resumed."""
        first = folder if "train" in self.splits else folder / "fold-0"
        checkpoint = RunFolder(first, resume=self.resume, overwrite=False).read_checkpoint()
        return checkpoint.begun if checkpoint else None

    def _folds(self, request: Request, seed: int, begun: RunRecord | None) -> Iterator[Fold]:
        """A resumed experiment reads and cuts its data as it did when it began."""
        request = request.resuming(begun.settings) if begun else request
        if "folds" in self.splits:
            for number, (train, test) in enumerate(self.splits["folds"]):
                yield Fold(f"fold-{number}", read_training_data(request, train), test)
        elif "all" in self.splits:
            yield from _random_folds(
                read_training_data(request, self.splits["all"]),
                self.folds,
                seed,
                bool(begun and begun.split.by_row),
            )
        else:
            train = read_training_data(request, self.splits["train"])
            if self.size > len(train.corpus):
                raise InputError(
                    f"there are only {len(train.corpus)} training examples, not {self.size}",
                    train.corpus.info.name,
                )
            yield Fold("", train.subset(range(self.size or len(train.corpus))), self.splits["test"])


def _random_folds(whole: TrainingData, wanted: int, seed: int, by_row: bool) -> Iterator[Fold]:
    """The folds of a cross-validation. Examples with equal inputs are tested in the same one."""
    splitter = Splitter(whole.corpus, whole.reader, by_row)
    groups = splitter.groups()
    if not 2 <= wanted <= (distinct := len(set(groups))) // 2:
        raise InputError(
            f"{distinct} distinct examples cannot be cut into {wanted} folds",
            whole.corpus.info.name,
        )
    for number, tested in enumerate(folds(splitter.strata(), groups, wanted, seed)):
        train, test = map(whole.subset, parts(len(groups), tested))
        yield Fold(f"fold-{number}", train, test.corpus, tested)


def _write(folder: Path, metrics: Metrics, rows: Rows) -> None:
    write_text(
        folder / PREDICTIONS, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    )
    write_json(folder / METRICS, metrics)


def _combined(runs: list[Metrics], seeds: list[int]) -> Metrics:
    """The mean of each score, with its standard deviation over the runs."""
    keys = [key for key in runs[0] if all(isinstance(run.get(key), float) for run in runs)]
    result: Metrics = {key: statistics.fmean(run[key] for run in runs) for key in keys}
    result["deviation"] = {key: statistics.stdev(run[key] for run in runs) for key in keys}
    result |= {
        "examples": sum(run["examples"] for run in runs) // len(seeds),
        "parameters": runs[0]["parameters"],
    }
    if "points" in runs[0]:
        first_seed = runs[: len(runs) // len(seeds)]
        result["points"] = [point for run in first_seed for point in run["points"]]
    if "breakdown" in runs[0]:
        means = np.mean([run["breakdown"]["accuracy"] for run in runs], axis=0).tolist()
        result["breakdown"] = runs[0]["breakdown"] | {"accuracy": means}
    if all("confusion" in run and run["labels"] == runs[0]["labels"] for run in runs):
        result |= {
            "labels": runs[0]["labels"],
            "confusion": np.sum([run["confusion"] for run in runs], axis=0).tolist(),
        }
    return result | {
        "signature": runs[0]["signature"] | {"seed": seeds},
        "runs": [{key: run[key] for key in (*keys, "best_epoch")} for run in runs],
    }

"""A task on a dataset's splits: the trials of any model, and the results of one model on disk."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.splits import Parts
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.pipes import is_pipe
from dgl_treelstm.support.settings import READING, Values
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.training.devices import choose_device
from dgl_treelstm.training.epochs.team import join_team
from dgl_treelstm.training.flat_settings import in_groups
from dgl_treelstm.training.reading import TrainingData, read_training_data
from dgl_treelstm.training.request import Request
from dgl_treelstm.training.resuming import RunRecord
from dgl_treelstm.training.saving.ownership import CONFIG, METRICS, check_ours
from dgl_treelstm.training.saving.run_folder import ALREADY_A_RUN, RunFolder

from . import extras
from .breakdown import Breakdown
from .contestants import Contestant, baseline
from .folds import Fold, random_parts, scored_corpus
from .plots import BREAKDOWN, PLOTS, plot_breakdown, plot_run
from .reports import headline
from .trials import PREDICTIONS, Result, Tester, Trial, run_trials, write_result

_FILES = (METRICS, PREDICTIONS, BREAKDOWN, *PLOTS, *extras.FILES)
#: A model with another value for one of these reads the data for itself.
_OF_READING = in_groups(READING) | ParsingSettings.specs.keys()
_OF_READING |= {"targets", "target_lang", "target_tokenizer", "multi_label", "learn_from"}


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A task trained and tested on a dataset, once for each seed and fold."""

    task: Any
    #: ``train``, ``test`` and perhaps ``dev``; or ``all``, to be cross-validated; or ``folds``,
    #: a dataset's own pairs of a training and a test set.
    splits: Mapping[str, Any]
    #: Those of the tree model.
    settings: Values
    #: By recipe, the defaults that suit this dataset.
    recipes: dict[str, Values] = field(default_factory=dict)
    #: Says in the signature what was trained and tested on.
    split: str = ""
    seeds: Sequence[int] = (0,)
    #: With None, five, or fewer if the data are too few.
    folds: int | None = None
    #: Train on only so many examples; 0 for all.
    size: int = 0
    breakdown: Breakdown | None = None
    #: Stands in for the task's own metrics.
    tester: Tester | None = None
    #: How many runs go at once. With None, as many as cores are free.
    jobs: int | None = 1
    resume: bool = False
    overwrite: bool = False
    #: What has been read and cut, so that all models share it.
    _made: dict[Any, Any] = field(default_factory=dict)

    # The trials of a model.

    def trials(
        self, model: Contestant, out: Path | None = None, cross_validated: bool = False
    ) -> list[Trial]:
        """One for each seed and fold. With ``out``, each has a folder there.

        ``cross_validated`` asks for folds of the training data, even if there is a test set.
        """
        found = []
        for seed in self.seeds:
            of_seed = out / f"seed-{seed}" if out and len(self.seeds) > 1 else out
            begun = self._begun(of_seed) if of_seed else None
            own = model._replace(settings=model.settings | {"seed": seed + model.seed})
            for fold in self._folds(model.settings, seed, begun, cross_validated, bool(out)):
                options = {"resume": self.resume, "overwrite": self.overwrite}
                trial = Trial(
                    task=self.task,
                    contestant=own,
                    recipes=self.recipes,
                    fold=fold,
                    dev=self.splits.get("dev"),
                    split=self.split,
                    folder=RunFolder(of_seed / fold.name, **options) if of_seed else None,
                    breakdown=self.breakdown,
                    tester=self.tester,
                )
                found.append(trial)
        return found

    def _once(self, key: Any, make: Any, *arguments: Any) -> Any:
        if key not in self._made:
            self._made[key] = make(*arguments)
        return self._made[key]

    def _begun(self, folder: Path) -> RunRecord | None:
        """The record of the first run in this folder, if the experiment is resumed."""
        first = folder if "train" in self.splits else folder / "fold-0"
        checkpoint = RunFolder(first, resume=self.resume, overwrite=False).read_checkpoint()
        return checkpoint.begun if checkpoint else None

    def _folds(
        self,
        settings: Values,
        seed: int,
        begun: RunRecord | None,
        cross_validated: bool,
        predicts: bool,
    ) -> list[Fold]:
        """A resumed experiment reads and cuts its data as it did when it began."""
        own = {k: x for k, x in settings.items() if k in _OF_READING and x != self.settings.get(k)}

        def read(name: str, data: Any, own: Values = own) -> TrainingData:
            request = Request.of(self.task, self.settings | own, self.recipes)
            request = request.resuming(begun.settings) if begun else request
            found: TrainingData = self._once((name, repr(own)), read_training_data, request, data)
            return found

        def tested(name: str, train: TrainingData, test: Any) -> Fold:
            if self.tester:
                return Fold(name, train, None, test)
            corpus = self._once((name, repr(own), "test"), scored_corpus, train, test)
            # A corpus has neither the rows that were skipped nor the targets as they were written.
            as_written = (predicts and not self.breakdown) or self.task == "translate"
            return Fold(name, train, corpus, test if as_written and not is_pipe(test) else None)

        if "folds" in self.splits:
            named = ((f"fold-{n}", *pair) for n, pair in enumerate(self.splits["folds"]))
            return [tested(name, read(name, train), test) for name, train, test in named]
        given = self.splits["all" if "all" in self.splits else "train"]
        usual, whole = read("", given, {}), read("", given)
        if (available := len(usual.corpus)) != len(whole.corpus):
            raise InputError(f"with {own}, {len(whole.corpus)} examples are read, not {available}")
        if self.size > available:
            cause = f"there are only {available} training examples, not {self.size}"
            raise InputError(cause, whole.corpus.info.name)
        if "test" in self.splits and not cross_validated:
            return [tested("", whole.subset(range(self.size or available)), self.splits["test"])]
        by_row = bool(begun and begun.split.by_row)
        cut: list[Parts] = self._once(seed, random_parts, usual, self.folds, seed, by_row)
        return [
            Fold(f"fold-{number}", whole.subset(train), whole.corpus.subset(test), None, test)
            for number, (train, test) in enumerate(cut)
        ]

    # The results of one model.

    def run(
        self, out: Path, published: Mapping[str, Any] | None = None, baseline_name: str = ""
    ) -> Metrics:
        """Train and test, write the metrics, predictions and plots, and return the metrics.

        ``baseline_name`` names a model to take the place of the tree model. Under torchrun, only
        the first process returns any metrics.
        """
        model = Contestant(self.settings)
        if baseline_name:
            model = baseline(baseline_name, self.task, self.settings) or model
        several = len(self.seeds) > 1 or "train" not in self.splits
        device = Request.of(self.task, self.settings, self.recipes).so_far()["device"]
        leads = join_team(choose_device(device)).leads
        is_taken = leads and check_ours(out, _FILES) and not (self.resume or self.overwrite)
        if is_taken and (several or model.learner):
            raise InputError(ALREADY_A_RUN, out)
        trials = self.trials(model, out)
        for folder in (trial.folder.path for trial in trials if trial.folder):
            check_ours(folder, _FILES)
            if model.learner and (folder / CONFIG).exists():
                raise InputError("the folder holds a trained model: name another", folder)

        results: dict[int, Result] = {}
        for number, results[number] in run_trials(trials, self.jobs, Trial.run):
            if leads and (own := trials[number].folder):
                log.info("%s: %s", own.path, headline(results[number].metrics))
        if not leads:
            return {}
        runs, predictions = [results[n].metrics for n in range(len(trials))], dict[int, Any]()
        for number, trial in enumerate(trials[: len(trials) // len(self.seeds)]):
            places = trial.fold.places or count(len(predictions))
            predictions.update(zip(places, results[number].rows, strict=False))
        result = _combined(runs, list(self.seeds)) if several else runs[0]
        result["published"] = published or {}
        write_result(out, Result(result, [predictions[place] for place in sorted(predictions)]))
        histories = [run["history"] for run in runs if "history" in run]
        plot_run(out, histories, runs[0]["select"], result)
        if "breakdown" in result:
            plot_breakdown(out, result["breakdown"])
        return result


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
        "runs": [{key: run.get(key) for key in (*keys, "best_epoch")} for run in runs],
    }

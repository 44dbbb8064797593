"""``compare``: a tree model beside baselines and candidates, on the same folds."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from numbers import Integral
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from dgl_treelstm.support.errors import InputError, TrainingError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.outputs import check_output
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.training.epochs.team import is_leader
from dgl_treelstm.training.flat_settings import checked
from dgl_treelstm.training.request import Request
from dgl_treelstm.training.saving.ownership import check_ours
from dgl_treelstm.training.saving.run_folder import locked

from .comparison import FILES, Comparison, Row
from .contestants import Contestant, baseline, candidate
from .experiment import Experiment
from .kept_runs import finished_runs
from .names import BASELINES, TREE
from .reports import factor_of
from .significance import Scores, holm

#: By model, the metrics of each of its runs.
Runs = dict[str, list[Metrics]]

#: These pick an epoch, but are on another scale for each model. The second takes their place.
_INCOMPARABLE = {("translate", "perplexity"): "bleu", ("regress", "loss"): "pearson"}


def compare(
    task: str | type,
    train: Any,
    test: Any = None,
    *,
    dev: Any = None,
    candidates: Mapping[str, Mapping[str, Any]] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    baselines: Iterable[str] = BASELINES,
    metric: str = "",
    folds: int | None = None,
    seeds: int | Sequence[int] | None = None,
    jobs: int | None = None,
    out: PathLike | None = None,
    resume: bool = True,
    **settings: Any,
) -> Comparison:
    """Find out whether a tree model beats simple baselines on your data, and which settings help.

    Args:
        task: A task, as for :func:`fit`.
        train: Labelled examples, as for :func:`fit`. Without ``test`` they are cross-validated.
        test: Score the models on these. The best candidate is still chosen on folds of ``train``.
        dev: Chooses each run's epoch. By default a share of its training examples does.
        candidates: Further models by name, each as the settings in which it differs from the tree
            model: ``{"mine": {"cell": MyCell}}``. Its ``seed`` is added to each run's.
        vary: Settings with their values. Each combination becomes a candidate.
        baselines: Which of ``constant``, ``flat`` and ``sequence`` to run.
        metric: The score to compare. By default it is the one that chooses the epoch.
        folds: How many folds; by default five.
        seeds: How many seeds to run from ``seed`` on, or a list of them. Each draws new folds.
            The default is one, or three with ``test``.
        jobs: How many runs go at once. By default, as many as there are free cores.
        out: A folder for the table, the plot and the finished runs.
        resume: Take from ``out`` the runs whose data, settings and code have not changed.
        settings: Any setting of :func:`fit`. It applies to every model that reads it.

    Returns:
        A row for each model, with its ``mean`` score and the ``p`` of its difference from ``tree``.
    """
    for name, value in {"folds": folds, "jobs": jobs}.items():
        if value is not None and (not isinstance(value, Integral) or value < 1 + (name == "folds")):
            raise InputError(
                f"{name} is a whole number from {1 + (name == 'folds')}, not {value!r}"
            )
    splits = {"train": train, "dev": dev, "test": test}
    first = checked({"seed": settings.pop("seed", 0)})["seed"]
    experiment = Experiment(
        task=task,
        # Several runs may read them.
        splits={
            k: list(x) if isinstance(x, Iterator) else x for k, x in splits.items() if x is not None
        },
        settings=settings,
        seeds=seed_list((1 if test is None else 3) if seeds is None else seeds, first),
        folds=folds,
        jobs=jobs,
        resume=resume,
    )
    if not isinstance(candidates := candidates or {}, Mapping):
        raise InputError('candidates is a dict from names to settings, as {"gru": {"cell": "gru"}}')
    named = {**candidates, **combinations(vary or {})}
    return compare_models(experiment, named, baselines, metric, None if out is None else Path(out))


def seed_list(seeds: int | Sequence[int], first: int) -> list[int]:
    """The seeds that were listed, or so many from ``first`` on."""
    found = list(
        range(first, first + int(seeds)) if isinstance(seeds, Integral) else np.ravel(seeds)
    )
    if not found or len(set(found)) < len(found):
        raise InputError(
            "--seeds is how many seeds to run, or a list of different ones such as 0,1,2"
        )
    return [checked({"seed": seed})["seed"] for seed in found]


def combinations(vary: Mapping[str, Sequence[Any]]) -> dict[str, Values]:
    """A candidate for each combination of the values, named as ``cell=gru epochs=5``."""
    for name, values in vary.items():
        if isinstance(values, str | Mapping) or not np.iterable(values) or not len(values):
            raise InputError(f"vary needs a list of values for {name}, not {values!r}")
    found = (dict(zip(vary, values, strict=True)) for values in product(*vary.values()))
    return {
        " ".join(f"{name}={getattr(x, '__name__', x)}" for name, x in own.items()): own
        for own in found
        if own
    }


def _contestants(
    experiment: Experiment, candidates: Mapping[str, Mapping[str, Any]], baselines: Iterable[str]
) -> dict[str, Contestant]:
    """All models by name, in the order of the table."""
    task, shared, found = experiment.task, experiment.settings, {}
    wanted = {baselines} if isinstance(baselines, str) else set(baselines)
    if unknown := wanted - {*BASELINES}:
        raise InputError(f"the baselines are {', '.join(BASELINES)}, not {min(unknown)!r}")
    for name in filter(wanted.__contains__, BASELINES):
        if model := baseline(name, task, shared):
            found[name] = model
        else:
            log.info("the baseline %s does not apply to a task of your own", name)
    found[TREE] = Contestant(shared)
    for name, own in candidates.items():
        if name in (TREE, *BASELINES) or not isinstance(name, str):
            raise InputError(
                f"a candidate needs a name of its own, which is a string, not {name!r}"
            )
        if not isinstance(own, Mapping):
            raise InputError(f"the candidate {name} must be a dict of settings, not {own!r}")
        model = candidate(task, shared, own)
        found[name] = model._replace(seed=model.settings.get("seed", 0) * ("seed" in own))
    return found


def compare_models(
    experiment: Experiment,
    candidates: Mapping[str, Mapping[str, Any]],
    baselines: Iterable[str],
    metric: str,
    out: Path | None,
    picks: bool = True,
) -> Comparison:
    """Run all models' trials, and test their differences. Without ``picks`` none is the winner.

    Under torchrun, only the first process gets any rows.
    """
    models, has_test = _contestants(experiment, candidates, baselines), "test" in experiment.splits
    rivals = [TREE, *candidates] if candidates and picks else []
    if out and is_leader():
        check_ours(out, ())
        for name, kind in FILES.items():
            check_output(out / name, kind)

    with locked(out) if out and is_leader() else nullcontext():
        runs = _runs(experiment, models, metric, out)
        on_folds = runs
        if rivals and has_test:
            log.info("choosing among the candidates on folds of the training data")
            once = replace(experiment, seeds=experiment.seeds[:1])
            on_folds = _runs(once, {name: models[name] for name in rivals}, metric, out, True)
        if not is_leader():
            return Comparison()
        task = Request.of(experiment.task, experiment.settings).task
        comparison = _tested(runs, _metric(task, runs, metric or experiment.settings.get("select")))
        comparison.design = _design(runs[TREE], len(experiment.seeds), has_test)
        if rivals:
            _pick(comparison, {name: on_folds[name] for name in rivals if name in on_folds})
            for row in comparison:
                row["optimistic"] = row["picked"] and not has_test
        if out:
            comparison.save(out)
    return comparison


def _runs(
    experiment: Experiment,
    models: dict[str, Contestant],
    metric: str,
    out: Path | None,
    cross_validated: bool = False,
) -> Runs:
    """Each model's runs. One that diverged in any of them has none."""
    trials = [
        (name, trial)
        for name, model in models.items()
        for trial in experiment.trials(model, None, cross_validated)
    ]
    found = finished_runs(trials, out and out / "runs", experiment.resume, experiment.jobs, metric)
    runs: Runs = {name: [] for name in models}
    for (name, _), run in zip(trials, found, strict=True):
        runs[name].append(run)
    for name, own in runs.items():
        if error := next((run["error"] for run in own if "error" in run), None):
            if name == TREE:
                raise TrainingError(f"{name}: {error}")
            log.warning("%s: %s", name, error)
            own.clear()
    return runs


def _metric(task: str, runs: Runs, asked: str | None) -> str:
    """The metric that was asked for, or else the tree model's own. Every run must have it."""
    every = [run["scores"] for own in runs.values() for run in own]
    shared = [key for key in every[0] if all(math.isfinite(x.get(key, math.nan)) for x in every)]
    usual = [_INCOMPARABLE.get((task, run["select"]), run["select"]) for run in runs[TREE]]
    wanted = [asked] if asked else [*usual, "mean_squared_error"]
    if name := next(filter(shared.__contains__, wanted), None):
        return name
    raise InputError(
        f"not every run has a value for {wanted[0]}; --metric is one of {', '.join(shared)}"
    )


def _scores(runs: list[Metrics], metric: str) -> Scores:
    left_out = np.array([[own.get(metric, np.nan) for own in run["left_out"]] for run in runs])
    if not np.isfinite(left_out).all() or (len(runs) == 1 and not left_out.size):
        raise InputError(f"the test set is too small to tell how sure its {metric} is")
    tested: list[int] = [run.get("nodes") or run["examples"] for run in runs]
    trained = [n * run["trained"] / run["examples"] for n, run in zip(tested, runs, strict=True)]
    return Scores(
        np.array([run["scores"][metric] for run in runs]),
        fmean(tested),
        fmean(trained),
        left_out if left_out.size else None,
        factor_of(metric) == 100,
    )


def _tested(runs: Runs, metric: str) -> Comparison:
    """A row for each model, with its interval and its test against the tree model."""
    comparison, tree = Comparison(), _scores(runs[TREE], metric)
    is_cost = any(metric in run["lower_is_better"] for own in runs.values() for run in own)
    for name, own in runs.items():
        row: Row = {"model": name, "metric": metric}
        row |= dict.fromkeys(("mean", "low", "high", "seconds", "p", "p_adjusted"))
        comparison.append(row := row | {"picked": False, "optimistic": False, "scores": None})
        if own:
            scores = _scores(own, metric)
            low, mean, high = scores.interval()
            least, most = _limits(metric, is_cost)
            row |= {
                "mean": mean,
                "low": max(low, min(least, mean)),
                "high": min(high, max(most, mean)),
            }
            row |= {"seconds": round(median(run["seconds"] for run in own), 2)}
            row |= dict.fromkeys(("p", "p_adjusted"), scores.p_value(tree))
            row["scores"] = scores.values.tolist()
    tested = [row for row in comparison if row["scores"] and row["model"] != TREE]
    for are_baselines in (True, False):
        family = [row for row in tested if (row["model"] in BASELINES) == are_baselines]
        for row, adjusted in zip(family, holm([row["p"] for row in family]), strict=True):
            row["p_adjusted"] = adjusted
    comparison.lower_is_better = is_cost
    return comparison


def _limits(metric: str, is_cost: bool) -> tuple[float, float]:
    """The least and the greatest value that a metric can have, as far as that is known."""
    if factor_of(metric) == 100:
        return 0.0, 1.0
    if metric in ("pearson", "spearman"):
        return -1.0, 1.0
    if metric.startswith("q_error"):
        return 1.0, math.inf
    is_positive = metric in ("bleu", "chrf") or (is_cost and "error" in metric)
    return 0.0 if is_positive else -math.inf, math.inf


def _pick(comparison: Comparison, on_folds: Runs) -> None:
    """Mark the row of the model that is best on the folds. Of equal ones, the first wins."""
    rows = [row for row in comparison if row["scores"] and on_folds.get(row["model"])]

    def merit(row: Row) -> float:
        scores = (run["scores"][row["metric"]] for run in on_folds[row["model"]])
        return comparison.merit({"mean": fmean(scores)})

    max(rows, key=merit)["picked"] = True


def _design(runs: list[Metrics], seeds: int, has_test: bool) -> str:
    """What the scores are of, in a few words."""
    examples, repeats = sum(run["examples"] for run in runs) // seeds, f", with {seeds} seeds"
    where = "a test set" if has_test else f"{len(runs) // seeds} folds"
    return f"{where} of {examples:,} examples" + repeats * (seeds > 1)

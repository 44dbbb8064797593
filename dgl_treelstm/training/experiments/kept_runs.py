"""The finished runs of a comparison, kept under a hash of all that decides their scores."""

from __future__ import annotations

import inspect
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from dgl_treelstm import __version__
from dgl_treelstm.support.errors import InputError, TrainingError
from dgl_treelstm.support.files import digest, read_json, write_json
from dgl_treelstm.support.hashes import folder_digest
from dgl_treelstm.support.logs import log, progress
from dgl_treelstm.support.user_code import UserCode, code_name
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.training.devices import choose_device
from dgl_treelstm.training.epochs.team import join_team
from dgl_treelstm.training.saving.code_digests import source_digest
from dgl_treelstm.training.saving.ownership import WEIGHTS
from dgl_treelstm.training.settling import settle

from .folds import scored_corpus
from .trials import Result, Trial, held_warnings, run_quietly, run_trials, scores_only

#: Beside its scores, a run keeps these of its metrics.
_KEPT = ("select", "seconds", "examples", "nodes", "lower_is_better", "left_out")


def _parts(code: UserCode) -> Iterator[Any]:
    """Each class or function that a run's settings name."""
    for value in (getattr(code, role.name) for role in fields(code)):
        if isinstance(value, Mapping | tuple):
            yield from value.values() if isinstance(value, Mapping) else value
        elif value is not None:
            yield value


def _version(part: Any) -> str:
    """A text that changes whenever a class or function does.

    It is random for what its source does not describe: an object, a lambda, or a closure.
    """
    name = code_name(part)
    if name.startswith(("torch.", "dgl_treelstm.")) and not hasattr(part, "_parameters"):
        return name
    is_plain = (isinstance(part, type) or inspect.isfunction(part)) and "<" not in name
    return (is_plain and source_digest(part)) or uuid.uuid4().hex


def _key(trial: Trial, versions: dict[int, str]) -> str:
    """A hash of the trial's data, settings and code. It raises for settings that do not fit."""
    fold, request = trial.fold, trial.request
    with held_warnings():
        config = settle(request, fold.train)
        dev = None if trial.dev is None else scored_corpus(fold.train, trial.dev)
    code = []
    for part in _parts(request.code):
        if id(part) not in versions:
            versions[id(part)] = _version(part)
        code.append(versions[id(part)])
    earlier = config["init_from"] and folder_digest(Path(config["init_from"]), WEIGHTS)
    data = [part and part.fingerprint for part in (fold.train.corpus, dev, fold.test)]
    model = trial.contestant.learner, config.settings, config.word_source().signature, earlier
    return digest(__version__, config.task, model, code, data, fold.places is None)


def _run(trial: Trial) -> Result:
    """Run a trial, and keep what a comparison needs. One that diverges has only an ``error``."""
    try:
        result = run_quietly(trial)
    except TrainingError as error:
        return Result({"error": str(error)}, [])
    found = result.metrics
    kept = {name: found[name] for name in _KEPT if name in found}
    scores = {
        k: x for k, x in scores_only(found).items() if k not in ("seconds", "vector_coverage")
    }
    return result._replace(
        metrics=kept | {"scores": scores, "trained": len(trial.fold.train.corpus)}
    )


def finished_runs(
    trials: Sequence[tuple[str, Trial]],
    folder: Path | None,
    reuse: bool,
    jobs: int | None,
    metric: str,
) -> list[Metrics]:
    """The metrics of each named trial: from the folder if it has them, and otherwise by running it.

    Trials that are the same in all but their names are run once. If a run lacks the ``metric``
    that was asked for, no more are started.
    """
    versions: dict[int, str] = {}
    team = join_team(choose_device(trials[0][1].request.so_far()["device"]))
    keys, runs = team.leaders([_key(trial, versions) for _, trial in trials]), dict[str, Metrics]()
    for key in keys if folder and reuse else ():
        with suppress(InputError):  # It is missing, or damaged.
            runs[key] = read_json(Path(folder or "", f"{key}.json"))
    runs = team.leaders(runs)
    waiting = [(key, *pair) for key, pair in dict(zip(keys, trials, strict=True)).items()]
    waiting = [each for each in waiting if each[0] not in runs]
    log.info("%d runs to do%s", len(waiting), f"; {len(runs)} are done already" * bool(runs))

    warned: set[str] = set()
    results = run_trials([trial for _, _, trial in waiting], jobs, _run)
    for done, (number, result) in enumerate(progress(results, "comparing", len(waiting)), 1):
        key, name, _ = waiting[number]
        runs[key] = result.metrics
        if folder and team.leads and "error" not in runs[key]:
            write_json(folder / f"{key}.json", runs[key])
        if metric and metric not in (known := runs[key].get("scores", [metric])):
            raise InputError(f"{name} has no metric {metric}; it has {', '.join(known)}")
        for warning in result.warnings:
            if warning not in warned:
                warned.add(warning)
                log.warning("%s: %s", name, warning)
        log.info("run %d of %d done: %s", done, len(waiting), name)
    return [runs[key] for key in keys]

"""``init_from``: starting from what an earlier model has learned."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import GENERATION, MODEL, Values
from dgl_treelstm.tasks import TASKS
from dgl_treelstm.tasks.driver import Driver
from dgl_treelstm.tasks.module_driver import ModuleDriver

from .configuration import Configuration, TaskKind, task_kind
from .flat_settings import in_groups
from .inference.trained import inference
from .naming import is_own_code, unnamed_code
from .saving.code_digests import warn_of_changed_code
from .saving.loading import load
from .saving.model_files import read_config, read_model

_INHERITED = in_groups(MODEL, GENERATION) | ParsingSettings.specs.keys() | {"reading_version"}


class Earlier(NamedTuple):
    facts: Values
    vocabularies: dict[str, list[str]]
    weights: dict[str, Tensor]
    row_names: dict[str, list[Hashable]]


def inherited_settings(task: str, kind: TaskKind, given: Values) -> Values:
    """The settings that shaped the earlier model. Its own code must be named again."""
    folder = Path(given["init_from"])
    config = read_config(folder)
    driver = task_kind(config["task"]).driver if config["task"] in TASKS else ModuleDriver
    if driver.own_architecture is not kind.driver.own_architecture:
        raise InputError(f"a model for {config['task']} cannot start one for {task}", folder)
    values = {name: value for name, value in config["settings"].items() if name in _INHERITED}
    for setting in ("model", "cell"):
        if is_own_code(setting, values[setting]) and setting not in given:
            raise unnamed_code(setting, values[setting], folder)
    return values


def earlier_model(config: Configuration) -> Earlier:
    """Of a user's task other than the present one, only the encoder counts, so it needs no code."""
    folder, code = Path(config["init_from"]), config.code
    saved = read_model(folder)
    name, settings, facts = (saved.config[key] for key in ("task", "settings", "facts"))
    if name not in TASKS and name.rpartition(":")[2] != config.task.rpartition(":")[2]:
        warn_of_changed_code(saved.config.get("code", {}), replace(code, task=None), folder)
        encoder = {key: x for key, x in saved.weights.items() if key.startswith("encoder.")}
        return Earlier(facts, saved.vocabularies, encoder, {})
    named = {
        key: getattr(code, key) for key in ("model", "cell") if is_own_code(key, settings[key])
    }
    model = load(folder, device="cpu", task=None if name in TASKS else code.task, **named)
    task = inference(model).task
    return Earlier(task.facts, task.vocabularies, task.network.state_dict(), task.row_names())


def _copy_rows(new: Tensor, old: Tensor, names: list[Hashable], earlier: list[Hashable]) -> None:
    places = {name: place for place, name in enumerate(earlier)}
    rows = [row for row, name in enumerate(names) if name in places]
    new[rows] = old[[places[names[row]] for row in rows]].to(new)


@torch.no_grad()
def take_over_weights(task: Driver, earlier: Earlier, folder: str) -> None:
    """The encoder must fit. Of the rest, what does not fit or means something else starts anew.

    A vocabulary has only grown, so a table that is longer now keeps its first rows.
    """
    weights, fresh = earlier.weights, []
    names, earlier_names = task.row_names(), earlier.row_names
    for name, new in task.network.state_dict().items():
        old = weights.get(name)
        fits = old is not None and old.shape[1:] == new.shape[1:] and old.dim() == new.dim()
        if old is None or not fits or (name in names) != (name in earlier_names):
            fresh.append(name)
        elif name in names:
            _copy_rows(new, old, names[name], earlier_names[name])
        elif old.shape == new.shape:
            new.copy_(old)
        elif new.dim() > 1 and len(old) < len(new):
            new[: len(old)] = old
        else:
            fresh.append(name)
    if misfit := next((name for name in fresh if name.startswith("encoder.")), None):
        raise InputError(
            f"its weights do not fit this model, the first being {misfit}: leave out the settings "
            "that change the encoder",
            folder,
        )
    log.info("starting from %s%s", folder, f", but for {', '.join(fresh)}" if fresh else "")

"""``init_from``: starting from what an earlier model has learned."""

from __future__ import annotations

from collections.abc import Hashable
from pathlib import Path

import torch
from torch import Tensor

from ..parsing.settings import ParsingSettings
from ..support.errors import InputError
from ..support.logs import log
from ..support.settings import GENERATION, MODEL, Values
from ..tasks.task import Task
from .configuration import Configuration, task_type
from .flat_settings import in_groups
from .loading import load
from .model_files import read_config
from .naming import is_own_code

_INHERITED = in_groups(MODEL, GENERATION) | ParsingSettings.specs.keys()


def inherited_settings(task: str, given: Values) -> Values:
    """The settings that shaped the earlier model. Its own code must be named again."""
    folder = Path(given["init_from"])
    config = read_config(folder)
    if task_type(config["task"]).own_architecture is not task_type(task).own_architecture:
        raise InputError(f"a model for {config['task']} cannot start one for {task}", folder)
    values = {name: value for name, value in config["settings"].items() if name in _INHERITED}
    for setting in ("model", "cell"):
        if is_own_code(setting, values[setting]) and setting not in given:
            raise InputError(
                f"the model needs the code of {values[setting]}. If you trust it, name it again "
                f"with --{setting}",
                folder,
            )
    return values


def earlier_task(config: Configuration) -> Task:
    folder = Path(config["init_from"])
    settings = read_config(folder)["settings"]
    named = {
        setting: getattr(config.code, setting)
        for setting in ("model", "cell")
        if is_own_code(setting, settings[setting])
    }
    return load(folder, device="cpu", **named)._task


def _copy_rows(new: Tensor, old: Tensor, names: list[Hashable], earlier: list[Hashable]) -> None:
    places = {name: place for place, name in enumerate(earlier)}
    rows = [row for row, name in enumerate(names) if name in places]
    new[rows] = old[[places[names[row]] for row in rows]].to(new)


@torch.no_grad()
def take_over_weights(task: Task, earlier: Task, folder: str) -> None:
    """The encoder must fit. Of the rest, what does not fit or means something else starts anew.

    A vocabulary has only grown, so a table that is longer now keeps its first rows.
    """
    weights, fresh = earlier.network.state_dict(), []
    names, earlier_names = task.row_names(), earlier.row_names()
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

"""``init_from``: starting from what an earlier model has learned."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.models.catalog import ENCODER_FAMILY
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import GENERATION, MODEL, Values
from dgl_treelstm.tasks import TASKS
from dgl_treelstm.tasks.facts import Findings

from .configuration import Configuration, TaskKind, find_task
from .flat_settings import in_groups
from .naming import is_own_code, unnamed_code
from .saving.code_digests import warn_of_changed_code
from .saving.loading import load
from .saving.model_files import read_config, read_model

_INHERITED = in_groups(MODEL, GENERATION) | ParsingSettings.specs.keys() | {"reading_version"}
#: The settings that may name a part of the network which is the user's code.
_OWN_PARTS = ("model", "cell", "decoder_cell")


class Earlier(NamedTuple):
    """What a new run takes over from the model in ``init_from``."""

    found: Findings
    weights: dict[str, Tensor]
    #: For a weight whose rows stand for classes or scores, what each row stands for.
    row_names: dict[str, list[Hashable]]


def inherited_settings(task: str, kind: TaskKind, given: Values) -> Values:
    """The settings that shaped the earlier model. Its own code must be named again."""
    folder = Path(given["init_from"])
    config = read_config(folder)
    models = find_task(config["task"]).models if config["task"] in TASKS else ENCODER_FAMILY
    if models.own != kind.models.own:
        raise InputError(f"a model for {config['task']} cannot start one for {task}", folder)
    values = {name: value for name, value in config["settings"].items() if name in _INHERITED}
    for setting in _OWN_PARTS:
        if is_own_code(setting, values.get(setting, "")) and setting not in given:
            raise unnamed_code(setting, values[setting], folder)
    targets = values.get("targets", "auto")
    if targets not in ("auto", given.get("targets", targets)):
        raise InputError(f"the earlier run's targets are {targets}, not {given['targets']}")
    return values


def earlier_model(config: Configuration) -> Earlier:
    """Read the model in ``init_from``.

    Of a user's task other than the present one only the encoder counts, so its code is not needed.
    """
    folder, code = Path(config["init_from"]), config.code
    saved = read_model(folder)
    name, settings, found = saved.task, saved.settings, saved.found
    if name not in TASKS and name.rpartition(":")[2] != config.task.rpartition(":")[2]:
        warn_of_changed_code(saved.code, replace(code, task=None), folder)
        encoder = {key: x for key, x in saved.weights.items() if key.startswith("encoder.")}
        return Earlier(replace(found, learned={}), encoder, {})
    named = {
        key: getattr(code, key) for key in _OWN_PARTS if is_own_code(key, settings.get(key, ""))
    }
    model = load(folder, device="cpu", task=None if name in TASKS else code.task, **named)
    return Earlier(found, model.network.state_dict(), _row_names(model.network))


def _row_names(network: nn.Module) -> dict[str, list[Hashable]]:
    return dict(getattr(network, "row_names", dict)())


def _copy_rows(new: Tensor, old: Tensor, names: list[Hashable], earlier: list[Hashable]) -> None:
    """Copy each row of ``old`` to the row of ``new`` that stands for the same thing."""
    places = {name: place for place, name in enumerate(earlier)}
    rows = [row for row, name in enumerate(names) if name in places]
    new[rows] = old[[places[names[row]] for row in rows]].to(new)


@torch.no_grad()
def take_over_weights(network: nn.Module, earlier: Earlier, folder: str) -> None:
    """Copy the earlier model's weights into a new network.

    The encoder must fit. Of the rest, what does not fit or means something else starts anew. A
    vocabulary has only grown, so a table that is longer now keeps its first rows.
    """
    names, fresh = _row_names(network), []
    for name, new in network.state_dict().items():
        if name in getattr(network, "not_inherited", ()):
            continue
        old = earlier.weights.get(name)
        if old is None or old.dim() != new.dim() or old.shape[1:] != new.shape[1:]:
            fresh.append(name)
        elif name in names and name in earlier.row_names:
            _copy_rows(new, old, names[name], earlier.row_names[name])
        elif name in names or name in earlier.row_names:
            fresh.append(name)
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

"""What a caller asked ``fit`` for, checked before any data is read."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from dgl_treelstm.data.vectors.settings import WordSettings
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import UserCode

from .configuration import Configuration, TaskKind, find_task
from .epochs.callbacks import check_callback
from .flat_settings import CODE, NEUTRAL, check_names, checked
from .naming import is_own_code, named_class, separate_code
from .transfer import inherited_settings

#: Left at ``auto``, these are settled by the data, and a model records what they became.
_SETTLED_BY_DATA = ("kind", "targets")
#: One set of widths may be given to any model, so a model that lacks the part only says so.
WIDTHS = ("hidden_width", "tag_width", "word_width", "head_width")


@dataclass(frozen=True, kw_only=True)
class Request:
    """A task and the layers of settings that are known before the data. Later layers win."""

    #: The task's name, and its class with what follows from it.
    task: str
    task_kind: TaskKind
    #: The classes and functions that the settings name.
    code: UserCode
    #: The defaults of the recipe, which the data may still change.
    recipe: Values
    #: The task's own ``defaults``, and those of a pipeline for its dataset.
    preset: Values
    #: What the model in ``init_from`` and the run that is resumed had.
    inherited: Values
    given: Values

    @staticmethod
    def of(
        task: Any, settings: Mapping[str, Any], presets: Mapping[str, Values] | None = None
    ) -> Request:
        """From ``fit``'s arguments. ``presets`` has a dataset's defaults, by recipe."""
        check_names(settings)
        name, own_task = named_class(task, "task")
        given, code = separate_code(settings, UserCode(task=own_task))
        given = _plain(given)
        kind = find_task(name, own_task, given.get("multi_label", False))
        inherited = inherited_settings(name, kind, given) if given.get("init_from") else {}
        recipe, preset = _recipe(name, kind, inherited | given, presets or {})
        # An earlier model's own code is imported only if the caller names it again.
        preset = {key: x for key, x in preset.items() if key not in inherited | given}
        preset, code = separate_code(preset, code)
        for callback in code.callbacks:
            check_callback(callback)
        request = Request(
            task=name,
            task_kind=kind,
            code=code,
            recipe=_plain(recipe),
            preset=_plain(preset),
            inherited=inherited,
            given=given,
        )
        read = request.so_far().of_the_task
        if unread := kind.defaults.keys() - read:
            raise InputError(f"{name} has a default for {min(unread)}, which does not apply to it")
        if unread := {key for key, x in given.items() if x != NEUTRAL[key]} - read - {*WIDTHS}:
            raise InputError(f"{min(unread)} does not apply to the task {name}")
        return request

    @property
    def fixed(self) -> Values:
        """The settings that the data may not change."""
        return self.preset | self.inherited | self.given

    def so_far(self, more: Values | None = None) -> Configuration:
        """The settings as far as they are known, with ``more`` of the data's choosing."""
        return Configuration(self.task, self.recipe | (more or {}) | self.fixed, self.code)

    def resuming(self, begun: Values) -> Request:
        """With the settings that a run began with in place of all defaults.

        What stands for the user's code, or for another task, must be given again.
        """
        again = {"loss", "metrics", "callbacks", "multi_label"}
        again |= {
            name for name in CODE if name not in again and is_own_code(name, begun.get(name, ""))
        }
        again |= {"cell"} if "model" in self.given else set()
        kept = {name: value for name, value in begun.items() if name not in again}
        return replace(self, inherited=self.inherited | kept)


def _plain(given: Mapping[str, Any]) -> Values:
    """As a saved model records them. Files are then found from any folder."""
    values = {key: x for key, x in given.items() if key not in _SETTLED_BY_DATA or x != "auto"}
    if isinstance(weights := values.pop("class_weights", None), Mapping):
        weights = json.dumps({str(label): weight for label, weight in weights.items()}, default=str)
    values = checked(values | ({} if weights is None else {"class_weights": weights}))
    for keyword, name in (("lr", "learning_rate"), ("weight_decay", "weight_decay")):
        if keyword in (options := values.get("optimizer_options", {})):
            if name in values:
                raise InputError(f"give {name}, or {keyword} in optimizer_options, but not both")
            values |= checked({name: options.pop(keyword)})
    vectors = values.get("vectors", "none")
    if vectors != "none" and not vectors.startswith(("spacy:", "hf:")):
        values["vectors"] = os.path.abspath(vectors)
    if values.get("init_from"):
        values["init_from"] = os.path.abspath(values["init_from"])
    return values


def _recipe(
    task: str, kind: TaskKind, given: Values, presets: Mapping[str, Values]
) -> tuple[Values, Values]:
    """The chosen recipe's values, and the task's and the dataset's for that recipe."""
    is_contextual = WordSettings.pick(given).is_contextual
    usual = "contextual" if is_contextual and "contextual" in kind.recipes else "tuned"
    name = given.get("recipe", usual)
    if name not in kind.recipes:
        raise InputError(f"the {name} recipe does not apply to {task}")
    recipe = {"model": kind.models.default, "recipe": name} | kind.recipes[name]
    preset = kind.defaults | presets.get(name, {})
    if is_contextual:
        preset["train_vectors"] = False
    if preset.get("dev_share") == 0 and (given.get("patience") or given.get("select")):
        del preset["dev_share"]  # Both need held-out examples.
    if "model" in given:
        for layer in (recipe, preset):
            layer.pop("cell", None)
    return recipe, preset

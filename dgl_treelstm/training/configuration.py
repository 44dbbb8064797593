"""Routing flat settings to the task, the architecture and the other parts that read them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, NamedTuple

import torch

from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.vectors.settings import WordSettings
from dgl_treelstm.data.vectors.sources import word_source
from dgl_treelstm.models.architecture import Architecture
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Settings, Values
from dgl_treelstm.support.user_code import UserCode
from dgl_treelstm.tasks import MULTI_LABEL_TASKS, TASKS
from dgl_treelstm.tasks.driver import Driver, Setup
from dgl_treelstm.tasks.module_driver import ModuleDriver
from dgl_treelstm.tasks.recipes import LIGHTLY_REGULARISED, recipes_from
from dgl_treelstm.tasks.settings import OwnTaskSettings

from .flat_settings import NEUTRAL
from .settings import MachineSettings, TrainingSettings


class TaskKind(NamedTuple):
    """A task's class, and what follows from it."""

    definition: Any
    driver: type[Driver]
    settings_type: type[Settings]
    #: The defaults of all owners' settings, by recipe.
    recipes: dict[str, Values]


def task_kind(name: str, own: Any = None, multi_label: bool = False) -> TaskKind:
    """``own`` is the class of a user's task."""
    if own is None and name not in TASKS:
        raise InputError(f"the task is one of {', '.join(TASKS)} or MODULE:CLASS, not {name!r}")
    kind = own or resolve_name((TASKS | MULTI_LABEL_TASKS if multi_label else TASKS)[name])
    defaults = getattr(kind, "defaults", {})
    if not isinstance(defaults, Mapping):
        raise InputError(f"{kind.__name__}.defaults must be a dict of settings, not {defaults!r}")
    recipes = getattr(kind, "recipes", None) or recipes_from(LIGHTLY_REGULARISED)
    return TaskKind(
        kind,
        kind if issubclass(kind, Driver) else getattr(kind, "driver_type", ModuleDriver),
        getattr(kind, "settings_type", OwnTaskSettings),
        {recipe: {**values, **defaults} for recipe, values in recipes.items()},
    )


def _of_any_model(task: type[Driver]) -> set[str]:
    kinds = [task.own_architecture, task.cell_architecture]
    kinds += map(resolve_name, task.architectures.values())
    return {
        name for kind in kinds if kind and issubclass(kind, Architecture) for name in kind.specs
    }


@dataclass(frozen=True)
class Configuration:
    """A task with a value for each setting, and the code that some of them name."""

    task: str
    values: Values
    code: UserCode

    def __getitem__(self, name: str) -> Any:
        return self.values.get(name, NEUTRAL[name])

    def changed(self, values: Values) -> Configuration:
        return replace(self, values=self.values | values)

    @cached_property
    def kind(self) -> TaskKind:
        return task_kind(self.task, self.code.task, self["multi_label"])

    @cached_property
    def architecture(self) -> Architecture:
        task, model, code = self.kind.driver, self["model"], self.code
        if code.model is None and model not in task.architectures:
            raise InputError(
                f"the model for {self.task} is one of {', '.join(task.architectures)} or "
                f"MODULE:CLASS, not {model!r}"
            )
        kind = code.model or resolve_name(task.architectures[model])
        if not issubclass(kind, Architecture):
            kind, code = task.own_architecture, replace(code, model=kind)
        elif self["cell"] and task.cell_architecture and model == task.default_model():
            kind = task.cell_architecture
        architecture: Architecture = kind.pick(self.values | {"code": code})
        return architecture

    @cached_property
    def task_settings(self) -> Settings:
        return self.kind.settings_type.pick(self.values)

    @cached_property
    def reading(self) -> ReadingSettings:
        return ReadingSettings.pick(self.values)

    @cached_property
    def parsing(self) -> ParsingSettings:
        return ParsingSettings.pick(self.values)

    @property
    def words(self) -> WordSettings:
        return WordSettings.pick(self.values)

    @property
    def training(self) -> TrainingSettings:
        return TrainingSettings.pick(self.values)

    @property
    def machine(self) -> MachineSettings:
        return MachineSettings.pick(self.values)

    @property
    def owners(self) -> list[Settings]:
        common = [self.reading, self.parsing, self.words, self.training, self.machine]
        return [*common, self.architecture, self.task_settings]

    @cached_property
    def unread(self) -> dict[str, str]:
        """The settings that nothing reads, each with what it does not apply to."""
        owners, task = self.owners, self.kind.driver
        read = {name for owner in owners for name in owner.specs}
        of_other_models = _of_any_model(task)
        model = f"the model {self['model']}"
        if type(self.architecture) is task.cell_architecture:
            model = "a model with --cell"
        unread = {
            name: model if name in of_other_models else f"the task {self.task}"
            for name in NEUTRAL
            if name not in read
        }
        if not self.architecture.labels_nodes:
            unread.setdefault("node_loss", model)
        if self["parser"] != "prefix" and "targets" not in read:
            unread["arities"] = "a parser other than prefix"
        for owner in owners:
            unread |= owner.idle()
        return unread

    @cached_property
    def of_the_task(self) -> set[str]:
        """The settings that the task reads with one model or another."""
        read = {name for owner in self.owners for name in owner.specs}
        return read | _of_any_model(self.kind.driver)

    @property
    def settings(self) -> Values:
        """What a saved model records."""
        machine = MachineSettings.specs
        return {name: self[name] for name in NEUTRAL if name not in machine}

    def make_task(
        self, device: torch.device, vocabularies: dict[str, list[str]], facts: Values
    ) -> Driver:
        setup = Setup(
            definition=self.kind.definition,
            settings=self.task_settings,
            architecture=self.architecture,
            parsing=self.parsing,
            words=word_source(self.words, device),
            code=self.code,
            device=device,
            engine=self["engine"],
            workers=self["workers"],
        )
        return self.kind.driver(setup, vocabularies, facts)

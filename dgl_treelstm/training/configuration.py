"""A value for every setting, and the parts of a run that each read some of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, NamedTuple

import torch

from dgl_treelstm.data.parsing.named_parsers import find_parser, is_built_in
from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.vectors.settings import WordSettings
from dgl_treelstm.data.vectors.sources import WordSource, word_source
from dgl_treelstm.models.architecture import Architecture
from dgl_treelstm.models.catalog import ENCODER_FAMILY, ModelFamily
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Settings, Values
from dgl_treelstm.support.user_code import UserCode
from dgl_treelstm.tasks import MULTI_LABEL_TASKS, TASKS
from dgl_treelstm.tasks.declaration import Declaration, declaration
from dgl_treelstm.tasks.reader import Reader
from dgl_treelstm.tasks.recipes import LIGHTLY_REGULARISED, recipes_from
from dgl_treelstm.tasks.settings import OwnTaskSettings
from dgl_treelstm.tasks.summary import Default, Summary, usual_defaults

from .flat_settings import NEUTRAL
from .settings import MachineSettings, TrainingSettings


class TaskKind(NamedTuple):
    """A task's class, and those of its optional members that are needed before it is made."""

    module_type: Any
    declared: Declaration
    settings_type: type[Settings]
    reader_type: type[Reader]
    models: ModelFamily
    recipes: dict[str, Values]
    defaults: Values
    defaults_for: Callable[[Summary, Any], list[Default]]


def find_task(name: str, own: Any = None, multi_label: bool = False) -> TaskKind:
    """Look up the task of this name, or take ``own``, the class of a user's task."""
    if own is None and name not in TASKS:
        raise InputError(f"the task is one of {', '.join(TASKS)} or MODULE:CLASS, not {name!r}")
    task = own or resolve_name((TASKS | MULTI_LABEL_TASKS if multi_label else TASKS)[name])
    if not isinstance(defaults := getattr(task, "defaults", {}), Mapping):
        raise InputError(f"{task.__name__}.defaults must be a dict of settings, not {defaults!r}")
    return TaskKind(
        task,
        declaration(task),
        getattr(task, "settings_type", OwnTaskSettings),
        getattr(task, "reader_type", Reader),
        getattr(task, "model_family", ENCODER_FAMILY),
        getattr(task, "recipes", None) or recipes_from(LIGHTLY_REGULARISED),
        dict(defaults),
        getattr(task, "defaults_for", usual_defaults),
    )


@dataclass(frozen=True)
class Configuration:
    """A task with a value for each setting, and the code that some of them name.

    A setting without a value has its neutral one, which is that of a model that never read it.
    """

    task: str
    values: Values
    code: UserCode
    #: The settings that the caller chose to be other than they would have been.
    chosen: frozenset[str] = frozenset()

    def __getitem__(self, name: str) -> Any:
        return self.values.get(name, NEUTRAL[name])

    def changed(self, values: Values) -> Configuration:
        """A copy with other values for some settings."""
        return replace(self, values=self.values | values)

    @property
    def settings(self) -> Values:
        """What a saved model records: all but the machine's settings."""
        return {name: self[name] for name in NEUTRAL if name not in MachineSettings.specs}

    # The parts, each of which is given only its own settings.

    @cached_property
    def task_kind(self) -> TaskKind:
        return find_task(self.task, self.code.task, self["multi_label"])

    @cached_property
    def architecture(self) -> Architecture:
        """The model's settings, with the methods that build it."""
        models, model, code = self.task_kind.models, self["model"], self.code
        if code.model is None and model not in models.named:
            raise InputError(
                f"the model for {self.task} is one of {', '.join(models.named)} or "
                f"MODULE:CLASS, not {model!r}"
            )
        kind = code.model or resolve_name(models.named[model])
        if not issubclass(kind, Architecture):
            kind, code = resolve_name(models.own), replace(code, model=kind)
        elif self["cell"] and models.with_cell and model == models.default:
            kind = resolve_name(models.with_cell)
        architecture: Architecture = kind.pick(self.values | {"code": code})
        return architecture

    @cached_property
    def task_settings(self) -> Settings:
        return self.task_kind.settings_type.pick(self.values)

    @property
    def training(self) -> TrainingSettings:
        return TrainingSettings.pick(self.values)

    @property
    def machine(self) -> MachineSettings:
        return MachineSettings.pick(self.values)

    def word_source(self, device: torch.device | None = None) -> WordSource:
        """Where the word vectors come from. A pretrained encoder runs on the device."""
        return word_source(WordSettings.pick(self.values), device or torch.device("cpu"))

    def reader(self) -> Reader:
        """The task's reader, which does not yet shape trees for the model."""
        parser = self["parser"]
        return self.task_kind.reader_type(
            task=self.task_kind.declared,
            settings=self.task_settings,
            reading=ReadingSettings.pick(self.values),
            parsing=ParsingSettings.pick(self.values),
            parser=find_parser(parser) if is_built_in(parser) else self.code.parser,
            workers=self["workers"],
        )

    # Which settings are read.

    @cached_property
    def _owners(self) -> list[Settings]:
        common = ReadingSettings, ParsingSettings, WordSettings, TrainingSettings, MachineSettings
        return [*(kind.pick(self.values) for kind in common), self.architecture, self.task_settings]

    @cached_property
    def of_the_task(self) -> set[str]:
        """The settings that the task reads with one model or another."""
        models = self.task_kind.models
        kinds = map(
            resolve_name, filter(None, (models.own, models.with_cell, *models.named.values()))
        )
        return {name for each in (*kinds, *self._owners) for name in getattr(each, "specs", ())}

    @cached_property
    def unread(self) -> dict[str, str]:
        """The settings that nothing reads, each with what it does not apply to."""
        read = {name for owner in self._owners for name in owner.specs}
        has_cell = self["cell"] and self.task_kind.models.with_cell and "cell" in read
        model = "a model with --cell" if has_cell else f"the model {self['model']}"
        unread = {
            name: model if name in self.of_the_task else f"the task {self.task}"
            for name in NEUTRAL
            if name not in read
        }
        if not self.architecture.labels_nodes:
            unread.setdefault("node_loss", model)
        if self["parser"] != "prefix" and "targets" not in read:
            unread["arities"] = "a parser other than prefix"
        for owner in self._owners:
            unread |= owner.idle()
        return unread

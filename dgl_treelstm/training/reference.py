"""Every setting with its default for each task and recipe, for help and the manual."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from dgl_treelstm.tasks import TASKS

from .configuration import find_task
from .flat_settings import SPECS, flag
from .request import Request
from .settling import settle


class Entry(NamedTuple):
    """What the manual says of one setting."""

    name: str
    flag: str
    group: str
    sentence: str
    choices: tuple[str, ...]
    #: By task and recipe, with that recipe's model. A task that never reads the setting is absent.
    defaults: dict[tuple[str, str], Any]


def settings_reference() -> Iterator[Entry]:
    """An entry for each setting, group by group."""
    configs = {
        (task, recipe): settle(Request.of(task, {"recipe": recipe}))
        for task in TASKS
        for recipe in find_task(task).recipes
    }
    for name, spec in SPECS.items():
        defaults = {key: each[name] for key, each in configs.items() if name in each.of_the_task}
        yield Entry(name, flag(name), spec.group, spec.help, spec.choices, defaults)

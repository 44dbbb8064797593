"""Every setting, with its default for each task and recipe."""

from __future__ import annotations

import json
from itertools import groupby
from typing import Any

from dgl_treelstm.tasks import TASKS
from dgl_treelstm.training.reference import Entry, settings_reference

from .markdown import escaped


def _shown(value: Any) -> str:
    if value in ("", {}, [], None):
        return "none"
    return f"`{value if isinstance(value, str | bool) else json.dumps(value)}`"


def _by_value(defaults: dict[str, Any]) -> str:
    tasks: dict[str, list[str]] = {}
    for task, value in defaults.items():
        tasks.setdefault(_shown(value), []).append(task)
    return "; ".join(
        f"{value} for {'every task' if len(names) == len(TASKS) else ', '.join(names)}"
        for value, names in tasks.items()
    )


def _entry(entry: Entry) -> str:
    """The first recipe is the default one. Of the others, only what differs is given."""
    recipes: dict[str, dict[str, Any]] = {}
    for (task, recipe), value in entry.defaults.items():
        recipes.setdefault(recipe, {})[task] = value
    (_, usual), *others = recipes.items() or [("", {})]
    fields = {"Flag": f"`{entry.flag}`"}
    if entry.choices:
        fields["Choices"] = ", ".join(map(_shown, entry.choices))
    fields["Default"] = _by_value(usual) or "none; no built-in task reads it"
    for recipe, defaults in others:
        if changed := {task: value for task, value in defaults.items() if value != usual[task]}:
            fields[f"Recipe {recipe}"] = _by_value(changed)
    listed = "\n".join(f"- **{name}:** {text}" for name, text in fields.items())
    return f"```{{confval}} {entry.name}\n\n{escaped(entry.sentence)}\n\n{listed}\n```"


def entries() -> str:
    return "\n\n".join(
        "\n\n".join([f"## {group[0].upper()}{group[1:]}", *map(_entry, own)])
        for group, own in groupby(settings_reference(), lambda entry: entry.group)
    )

"""``train TASK --help``. Only with a task does it import torch, as the defaults are the task's."""

from __future__ import annotations

import json
from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from typing import Any

from dgl_treelstm.training.flat_settings import SPECS


class TaskHelp(Action):
    """The flag ``--help`` of ``train``, which after a task lists only that task's settings."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, option_string: Any = None
    ) -> None:
        if namespace.task:
            _narrow(parser, namespace)
        parser.print_help()
        parser.exit()


def _narrow(parser: ArgumentParser, given: Namespace) -> None:
    """Hide the settings that the task does not read, and give the others their defaults."""
    from dgl_treelstm.training.request import Request
    from dgl_treelstm.training.settling import settle

    # These decide other defaults. Of the user's code, help imports only a task.
    chosen = {
        name: value
        for name, value in vars(given).items()
        if name in ("recipe", "model", "cell", "multi_label", "optimizer") and ":" not in str(value)
    }
    config = settle(Request.of(given.task, chosen))
    kind, read = config.task_kind, config.of_the_task
    parser.usage = str(parser.usage).replace("TASK", given.task)
    parser.description = (
        f"{parser.description} The defaults are those of the recipe {config['recipe']} and the "
        f"model {config['cell'] or config['model']}; name others before --help to see theirs."
    )
    parser.description += " Training adapts some defaults to the data, and logs which."
    for action in parser._actions:
        name = action.dest
        if name == "task" or (name in SPECS and name not in read):
            action.help = SUPPRESS
        elif name in SPECS:
            if name == "model":
                action.help = f"the architecture: {', '.join(kind.models.named)} or MODULE:CLASS"
            if name == "recipe":
                action.choices = list(kind.recipes)
            action.help = f"{action.help} (default: {_shown(config[name])})"


def _shown(value: Any) -> str:
    """A default as the help prints it."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if value in ("", {}, []):
        return "none"
    return (value if isinstance(value, str) else json.dumps(value)).replace("%", "%%")

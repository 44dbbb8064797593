"""The public names, their signatures and the flags, as data.

With a release first on the import path, ``python tests/releases/surface.py FOLDER`` prints its
record. The folder has the models that ``runs.py`` stored with that release.
"""

import argparse
import importlib
import inspect
import json
import re
import runpy
import sys
from pathlib import Path
from unittest import mock

import dgl_treelstm as dt

PACKAGES = ["", ".cells", ".models", ".datasets", ".testing", ".protocols", ".sklearn"]
ROOT = Path(dt.__file__).parents[1]


def signature(function):
    """Each parameter as ``[name, kind, default]``; the default is None if there is none."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in parameters
    ]


def members(kind):
    """The public attributes that our own classes define, with the signatures of the methods."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("dgl_treelstm")]
    names = {name for base in ours for name in vars(base) if not name.startswith("_")}
    return {
        name: signature(getattr(kind, name)) if inspect.isroutine(getattr(kind, name)) else None
        for name in sorted(names)
    }


def describe(value):
    return {
        "signature": signature(value) if callable(value) else None,
        "members": members(value) if isinstance(value, type) else {},
    }


class _Built(BaseException):
    pass


def _parser_of(start):
    def stop(parser, *_, **__):
        raise _Built(parser)

    with mock.patch.object(argparse.ArgumentParser, "parse_args", stop):
        try:
            start()
        except _Built as built:
            return built.args[0]


def commands():
    top = _parser_of(importlib.import_module("dgl_treelstm.tools.cli.main").main)
    return top._subparsers._group_actions[0].choices


def pipelines():
    scripts = sorted((ROOT / "pipelines").glob("*.py"))
    return [path.stem for path in scripts if "__main__" in path.read_text("utf-8")]


def flags(command):
    """Each flag or positional argument, with its choices and whether it is required."""
    if command in pipelines():
        sys.modules.pop(f"pipelines.{command}", None)  # Another pipeline may have imported it.
        parser = _parser_of(lambda: runpy.run_module(f"pipelines.{command}", run_name="__main__"))
    else:
        parser = commands()[command]
    return {
        name: {"choices": list(action.choices or ()), "required": action.required}
        for action in parser._actions
        for name in action.option_strings or [action.metavar or action.dest]
    }


def shown_imports():
    """What the docs, the examples and the pipelines import. People copy them."""
    found = {"dgl_treelstm.tools.cli.main": {"main"}}
    for pattern in ("README.md", "docs/*.md", "examples/**/*.ipynb", "pipelines/*.py"):
        for text in (path.read_text("utf-8") for path in ROOT.glob(pattern)):
            for module, names in re.findall(r"from (dgl_treelstm\.\S+) import ([\w, ]+)", text):
                found.setdefault(module, set()).update(names.split(", "))
    return {module: sorted(found[module]) for module in sorted(found)}


def record(models):
    """``models`` has a trained model for each task."""
    exported = {
        f"dgl_treelstm{package}": importlib.import_module(f"dgl_treelstm{package}").__all__
        for package in PACKAGES
    }
    names = {}
    for module, own in [*exported.items(), *shown_imports().items()]:
        for name in own:
            value = getattr(importlib.import_module(module), name)
            names[f"{module}:{name}"] = describe(value)
            if getattr(value, "__module__", "").startswith("dgl_treelstm"):
                names.setdefault(f"{value.__module__}:{name}", None)  # Pickles use this path.
    return {
        "names": names,
        "models": {task: members(type(model)) for task, model in models.items()},
        "settings": sorted(models["classify"].settings),
        "flags": {command: flags(command) for command in [*commands(), *pipelines()]},
    }


if __name__ == "__main__":
    from dgl_treelstm.tasks import TASKS

    found = record({task: dt.load(f"{sys.argv[1]}/{task}") for task in TASKS})
    lines = [
        f'"{part}": '
        + (
            "{\n" + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in rows.items()) + "}"
            if isinstance(rows, dict)
            else json.dumps(rows)
        )
        for part, rows in found.items()
    ]
    print("{" + ",\n".join(lines) + "}")

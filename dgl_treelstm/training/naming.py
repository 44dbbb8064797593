"""Settings that stand for code: from objects to the names that are saved, and back.

Each ``named_`` function takes what a caller gave, as a name or as the code itself, and returns
both: the name that a model saves, and the code, which is None for a built-in class.
An exported model uses this module too, so it imports torch only where training needs it.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from dgl_treelstm.data.parsing.named_parsers import find_parser, is_built_in
from dgl_treelstm.models.settings import CELLS
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import UserCode, code_name, import_code, import_function

from .flat_settings import CODE, flag


def _name(given: Any) -> str:
    return given if isinstance(given, str) else code_name(given)


def _class(given: Any, role: str) -> tuple[str, type]:
    kind = import_code(given, role) if isinstance(given, str) else given
    if not isinstance(kind, type):
        raise InputError(
            f"the {role} is given as its class, not as an object of type {type(kind).__name__}: "
            f"its constructor's keywords go in {role}_options"
        )
    return _name(given), kind


def _function(given: Any, role: str) -> tuple[str, Any]:
    return _name(given), import_function(given, role)


def named_class(given: Any, role: str) -> tuple[str, Any]:
    """A built-in task or model is looked up later, so it has no class here."""
    return (given, None) if isinstance(given, str) and ":" not in given else _class(given, role)


def named_cell(given: Any) -> tuple[str, Any]:
    name = next((name for name, kind in CELLS.items() if resolve_name(kind) is given), given)
    if not isinstance(name, str) or ":" in name:
        return _class(given, "cell")
    if name and name not in CELLS:
        raise InputError(f"a cell is MODULE:CLASS or one of {', '.join(CELLS)}, not {name!r}")
    return name, None


def _named_decoder_cell(given: Any) -> tuple[str, Any]:
    return ("", None) if isinstance(given, str) and not given else _class(given, "decoder_cell")


def _known_name(given: Any, known: Mapping[str, Any], role: str) -> str | None:
    """The name of what was given, if it is known: as itself, or by name in any letter case.

    Code that has several names gets the first, so that all of them give the same defaults.
    """
    if not isinstance(given, str) or ":" in given:
        code = import_code(given, role) if isinstance(given, str) else given
    elif matches := [name for name in known if name.lower() == given.lower()]:
        code = known[given if given in matches else matches[0]]
    else:
        raise InputError(f"the {role} is MODULE:NAME or one of {', '.join(known)}, not {given!r}")
    return next((name for name, each in known.items() if each is code), None)


def _named_optimizer(given: Any) -> tuple[str, Any]:
    from .epochs.optimizers import OPTIMIZERS

    name = _known_name(given, OPTIMIZERS, "optimizer")
    return (name, None) if name else _class(given, "optimizer")


def _named_schedule(given: Any) -> tuple[str, Any]:
    from .epochs.schedules import SCHEDULES, takes_optimizer

    if name := _known_name(given, SCHEDULES, "schedule"):
        return name, None
    code = import_code(given, "schedule") if isinstance(given, str) else given
    return _name(given), code if takes_optimizer(code) else import_function(code, "schedule")


def named_parser(given: Any) -> tuple[str, Any]:
    return (given, find_parser(given)) if isinstance(given, str) else _function(given, "parser")


def _named_loss(given: Any) -> tuple[str, Any]:
    return ("", None) if isinstance(given, str) and not given else _function(given, "loss")


def _listed(given: Any, setting: str) -> list[Any]:
    """One value or several as a list. A string may be JSON, or hold several with commas."""
    found: list[Any] = []
    for each in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(each, str):
            found.append(each)
        elif each.lstrip().startswith(("{", "[")):
            try:
                found += _listed(json.loads(each), setting)
            except json.JSONDecodeError as error:
                raise InputError(f"{setting} is not valid JSON: {error}") from None
        else:
            found += filter(None, map(str.strip, each.split(",")))
    return found


def named_metrics(given: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """Both by the metrics' keys. One that was given without a key goes by its function's name."""
    names, functions = {}, {}
    for each in _listed(given, "metrics"):
        if isinstance(each, str) and "=" in each:
            each = dict([each.split("=", 1)])
        if isinstance(each, str) and ":" not in each:
            raise InputError(
                f"a metric of your own is named as MODULE:NAME, not {each!r}. The task's own "
                "metrics are always measured, and --select names one of them"
            )
        for key, metric in each.items() if isinstance(each, Mapping) else [("", each)]:
            name, function = _function(metric, "metric")
            key = str(key) or name.replace(":", ".").rpartition(".")[2]
            if key in names:
                raise InputError(f"two metrics are called {key}: give each a name")
            names[key], functions[key] = name, function
    return names, functions


def _named_callbacks(given: Any) -> tuple[list[str], tuple[Any, ...]]:
    pairs = [_function(each, "callback") for each in _listed(given, "callbacks")]
    return [name for name, _ in pairs], tuple(function for _, function in pairs)


_NAMERS: dict[str, Callable[[Any], tuple[Any, Any]]] = {
    "model": partial(named_class, role="model"),
    "cell": named_cell,
    "decoder_cell": _named_decoder_cell,
    "optimizer": _named_optimizer,
    "schedule": _named_schedule,
    "parser": named_parser,
    "loss": _named_loss,
    "metrics": named_metrics,
    "callbacks": _named_callbacks,
}


def separate_code(given: Mapping[str, Any], known: UserCode) -> tuple[Values, UserCode]:
    """The settings with names in the place of code, and ``known`` with that code added.

    None stands for not given.
    """
    values = {name: value for name, value in given.items() if name not in CODE}
    code = {}
    for name in CODE:
        if given.get(name) is not None:
            values[name], code[name] = _NAMERS[name](given[name])
    return values, replace(known, **code)


def is_own_code(setting: str, name: str) -> bool:
    """Whether a saved model's setting names code that only the caller may have imported."""
    return ":" in name and not (setting == "parser" and is_built_in(name))


def unnamed_code(setting: str, name: str, folder: Path, way: str = "") -> InputError:
    """The error for a saved model whose code the caller has not named. ``way`` ends its advice."""
    return InputError(
        f"the model needs the code of {name}. If you trust it, name it again with {flag(setting)} "
        f"(in Python, {setting}=){way}",
        folder,
    )

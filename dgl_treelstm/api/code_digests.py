"""Telling whether a user's code is still the code that was trained."""

from __future__ import annotations

import ast
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from ..support.logs import log
from ..support.user_code import UserCode, code_name

_ROLES = ("task", "model", "cell", "parser", "loss")


def _package(thing: Any) -> str:
    name = thing.__name__ if inspect.ismodule(thing) else getattr(thing, "__module__", None)
    return str(name).partition(".")[0]


def _is_library(package: str) -> bool:
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    is_installed = "site-packages" in path or "dist-packages" in path
    return is_installed or package in sys.stdlib_module_names or package == _package(UserCode)


def _syntax(thing: Any) -> ast.Module:
    """Without docstrings, comments and layout. Empty where Python has kept no source."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(thing)))
    except (OSError, TypeError, SyntaxError):
        return ast.Module([], [])
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return tree


def _texts(thing: Any, package: str, seen: set[Any]) -> Iterator[str]:
    """A class or function, then the user's own functions, classes and constants that it names."""
    if thing in seen or (_package(thing) != package and _is_library(_package(thing))):
        return
    seen.add(thing)
    named: list[Any] = []
    if isinstance(thing, type):
        members = {
            key: value for key, value in vars(thing).items() if key[0] != "_" or key[-1] != "_"
        }
        named += [*thing.__bases__, vars(thing).get("__init__"), vars(thing).get("__call__")]
        named += [getattr(x, "__func__", getattr(x, "fget", x)) for _, x in sorted(members.items())]
    else:
        tree, scope = _syntax(thing), inspect.unwrap(thing).__globals__
        yield ast.unparse(tree)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                named.append(scope.get(node.id))
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                module = scope.get(node.value.id)
                if inspect.ismodule(module) and not _is_library(_package(module)):
                    named.append(getattr(module, node.attr, None))
    for value in named:
        if isinstance(value, type) or inspect.isfunction(value):
            yield from _texts(value, package, seen)
        elif _is_constant(value):
            yield repr(value)


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | str)


def code_digests(code: UserCode) -> dict[str, str]:
    """For each part that is the user's own."""
    digests = {}
    for role in _ROLES:
        given = getattr(code, role)
        thing = given if isinstance(given, type) or inspect.isfunction(given) else type(given)
        if (package := _package(thing)) not in {
            "torch",
            _package(UserCode),
            *sys.stdlib_module_names,
        }:
            text = "\n".join(_texts(thing, package, set()))
            if "def " in text or "lambda" in text:  # Code typed at a prompt has no source.
                digests[role] = hashlib.sha256(text.encode()).hexdigest()[:16]
    return digests


def warn_of_changed_code(trained: Mapping[str, str], code: UserCode, where: Any) -> None:
    for role, digest in code_digests(code).items():
        if trained.get(role, digest) != digest:
            log.warning(
                "%s: the code of the %s %s differs from the code that was trained, so its results "
                "may differ too",
                where,
                role,
                code_name(getattr(code, role)),
            )

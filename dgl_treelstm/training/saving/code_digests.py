"""Telling whether a user's code is still the code that was trained."""

from __future__ import annotations

import ast
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterator, Mapping
from tokenize import TokenError
from typing import Any

from dgl_treelstm.support.logs import log
from dgl_treelstm.support.user_code import UserCode, code_name

_ROLES = ("task", "model", "cell", "parser", "loss")
_NEVER_OWN = {"torch", __name__.partition(".")[0], *sys.stdlib_module_names}


def _package(thing: Any) -> str:
    name = thing.__name__ if inspect.ismodule(thing) else getattr(thing, "__module__", None)
    return str(name).partition(".")[0]


def _is_library(package: str) -> bool:
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    is_installed = "site-packages" in path or "dist-packages" in path
    return is_installed or package in _NEVER_OWN


def _syntax(thing: Any) -> ast.Module:
    """Without docstrings, comments and layout. Empty where Python has kept no source."""
    try:
        tree = ast.parse("if True:\n" + textwrap.indent(inspect.getsource(thing), " "))
    except (OSError, TypeError, SyntaxError, TokenError):
        return ast.Module([], [])
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return tree


def _globals_in(tree: ast.Module, scope: Mapping[str, Any]) -> Iterator[Any]:
    nodes = list(ast.walk(tree))
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    for node in nodes:
        if isinstance(node, ast.Name) and node.id not in local:
            yield scope.get(node.id)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            module = scope.get(node.value.id)
            if inspect.ismodule(module) and not _is_library(_package(module)):
                yield getattr(module, node.attr, None)


def _texts(thing: Any, package: str, seen: set[Any]) -> Iterator[str]:
    """A class or function, then the user's own functions, classes and constants that it names."""
    if thing in seen or (_package(thing) != package and _is_library(_package(thing))):
        return
    seen.add(thing)
    if isinstance(thing, type):
        members = [x for key, x in sorted(vars(thing).items()) if callable(x) or key[:2] != "__"]
        named = [getattr(x, "__func__", getattr(x, "fget", x)) for x in members]
        named += thing.__bases__
    else:
        yield ast.unparse(tree := _syntax(thing))
        named = list(_globals_in(tree, getattr(inspect.unwrap(thing), "__globals__", {})))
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
        # A lambda's source is the whole line that it stands in.
        if _package(thing) not in _NEVER_OWN and thing.__name__ != "<lambda>":
            text = "\n".join(_texts(thing, _package(thing), set()))
            if "def " in text:  # Code typed at a prompt has no source.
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

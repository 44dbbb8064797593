"""Telling whether a user's code is still the code that was trained.

A digest covers the source of a class or function, and of all the user's own code that it names.
Saved models hold these digests, so a change to what goes into one makes all of them warn.
"""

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

_ROLES = ("task", "model", "cell", "decoder_cell", "parser", "loss", "optimizer", "schedule")
_NEVER_OWN = {"torch", __name__.partition(".")[0], *sys.stdlib_module_names}


def _package(thing: Any) -> str:
    """The top-level package that a module, class or function belongs to."""
    name = thing.__name__ if inspect.ismodule(thing) else getattr(thing, "__module__", None)
    return str(name).partition(".")[0]


def _is_library(package: str) -> bool:
    """Whether a package is installed or Python's own, and so not the user's to edit."""
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    is_installed = "site-packages" in path or "dist-packages" in path
    return is_installed or package in _NEVER_OWN


def _syntax(thing: Any) -> ast.Module:
    """A function's source without docstrings, comments and layout. Empty if none is kept."""
    try:
        tree = ast.parse("if True:\n" + textwrap.indent(inspect.getsource(thing), " "))
    except (OSError, TypeError, SyntaxError, TokenError):
        return ast.Module([], [])
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return tree


def _globals_in(tree: ast.Module, scope: Mapping[str, Any]) -> Iterator[Any]:
    """The values of the global names in a function, also of those in the user's other modules."""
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
    """The source of a class or function, then of the user's code and constants that it names."""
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


def source_digest(given: Any) -> str:
    """The digest of a class, a function or an object's class. Empty if it is not the user's own."""
    thing = given if isinstance(given, type) or inspect.isfunction(given) else type(given)
    # A lambda's source is the whole line that it stands in.
    if _package(thing) in _NEVER_OWN or thing.__name__ == "<lambda>":
        return ""
    text = "\n".join(_texts(thing, _package(thing), set()))
    has_source = "def " in text  # Code typed at a prompt has none.
    return hashlib.sha256(text.encode()).hexdigest()[:16] if has_source else ""


def code_digests(code: UserCode) -> dict[str, str]:
    """A digest for each part of a run, such as its task or its cell, that is the user's own."""
    return {role: found for role in _ROLES if (found := source_digest(getattr(code, role)))}


def warn_of_changed_code(trained: Mapping[str, str], code: UserCode, where: Any) -> None:
    """Warn of each part whose digest is no longer the one in ``trained``."""
    for role, digest in code_digests(code).items():
        if trained.get(role, digest) != digest:
            log.warning(
                "%s: the code of the %s %s differs from the code that was trained, so its results "
                "may differ too",
                where,
                role,
                code_name(getattr(code, role)),
            )

"""A user's own classes and functions, and their ``MODULE:NAME`` form."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .errors import CellError, InputError, SetupError, is_out_of_memory


@dataclass(frozen=True, kw_only=True)
class UserCode:
    """The user's own classes and functions in a run, by the setting that names each."""

    task: Any = None
    model: Any = None
    cell: Any = None
    decoder_cell: Any = None
    optimizer: Any = None
    schedule: Any = None
    parser: Any = None
    loss: Any = None
    metrics: dict[str, Any] = field(default_factory=dict)
    callbacks: tuple[Any, ...] = ()


def code_name(code: Any) -> str:
    """The ``MODULE:NAME`` of a class or a function, or of an object's class."""
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"


def import_code(name: str, role: str) -> Any:
    """Import ``MODULE:NAME`` from the current folder or the path. ``role`` is for messages."""
    module, _, attribute = name.partition(":")
    if not module or not attribute:
        raise InputError(f"a {role} of your own is named as MODULE:NAME, not {name!r}")
    folder = os.getcwd()
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        return functools.reduce(getattr, attribute.split("."), importlib.import_module(module))
    except Exception as error:  # Importing runs the user's code.
        raise InputError(f"cannot load the {role} {name}: {error}") from error
    finally:
        sys.path.remove(folder)


def import_function(given: Any, role: str) -> Any:
    """A callable, given as itself or as ``MODULE:NAME``. A class gives an object of it."""
    function = import_code(given, role) if isinstance(given, str) else given
    if isinstance(function, type):
        function = construct(function, {}, {}, {})
    if not callable(function):
        raise InputError(f"a {role} must be callable, and {given!r} is not")
    return function


@contextmanager
def blaming(contract: str, kind: type[Exception] = InputError) -> Iterator[None]:
    """Report a failure of the user's code with its line, beside what was expected of it."""
    try:
        yield
    except (InputError, CellError, SetupError):
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise
        package = str(Path(__file__).parents[1]) + os.sep
        frames = [
            f" at {frame.filename}:{frame.lineno}"
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith((package, sys.prefix, sys.base_prefix))
        ]
        place = frames[-1] if frames else ""
        raise kind(f"{contract}, but raised {type(error).__name__}{place}: {error}") from error


def named_keywords(function: Any, offered: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the offered values that the function has a parameter for."""
    parameters = inspect.signature(function).parameters
    return {name: value for name, value in offered.items() if name in parameters}


def construct(
    kind: Any,
    required: Mapping[str, Any],
    offered: Mapping[str, Any],
    options: Mapping[str, Any],
    error: type[Exception] = InputError,
) -> Any:
    """Call with ``required``, those of ``offered`` that the constructor names, and ``options``."""
    signature = inspect.signature(kind)
    keywords = {**required, **named_keywords(kind, offered), **options}
    contract = f"{kind.__name__}.__init__ must take the keywords {', '.join(keywords)}"
    try:
        signature.bind(**keywords)
    except TypeError as cause:
        raise error(f"{contract}: {cause}") from None
    with blaming(contract, error):
        return kind(**keywords)


def shape_of(value: Any) -> str:
    """Describe a value by its shape or type, for a message about a result of the wrong form."""
    if hasattr(value, "shape"):
        return f"the shape {tuple(value.shape)}"
    return "None" if value is None else f"a {type(value).__name__}"

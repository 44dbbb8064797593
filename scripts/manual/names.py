"""Every public name, from its docstring."""

from __future__ import annotations

import inspect
from types import ModuleType
from typing import Any

from sphinx.util import logging

import dgl_treelstm as dt
from dgl_treelstm.tools.inspection.explained import Explained
from dgl_treelstm.tools.inspection.explanation import Explanation
from dgl_treelstm.tools.inspection.growth import Growth
from dgl_treelstm.tools.inspection.tracing import Trace
from dgl_treelstm.training.experiments.comparison import Comparison
from dgl_treelstm.training.inference.exported import ExportedModel
from dgl_treelstm.training.inference.trained import TrainedModel
from dgl_treelstm.trees.graph import Graph

#: Users get objects of these classes, but never import them.
RETURNED: tuple[type, ...] = (
    TrainedModel,
    *TrainedModel.__subclasses__(),
    ExportedModel,
    Explanation,
    Explained,
    Growth,
    Trace,
    Comparison,
)


def _directives(module: str, members: dict[str, Any]) -> str:
    lines = [f".. currentmodule:: {module}"]
    for name, member in members.items():
        if inspect.isclass(member):
            called = "\n   :special-members: __call__"
            called += "\n   :inherited-members:" * issubclass(member, Graph)
            lines.append(f".. autoclass:: {name}\n   :members:{called}")
        else:
            lines.append(f".. autofunction:: {name}")
    return "```{eval-rst}\n" + "\n\n".join(lines) + "\n```"


def _public(module: ModuleType) -> dict[str, Any]:
    return {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}


def docstrings() -> str:
    top = _public(dt)
    modules = {name: top.pop(name) for name in list(top) if inspect.ismodule(top[name])}
    classes = {name: top.pop(name) for name in list(top) if inspect.isclass(top[name])}
    parts = ["## Functions", _directives(dt.__name__, top)]
    parts += ["## Classes", _directives(dt.__name__, classes)]
    parts += ["## What the functions return"]
    parts += [_directives(kind.__module__, {f"{kind.__name__}()": kind}) for kind in RETURNED]
    for name, module in modules.items():
        parts += [f"## dt.{name}", f"```{{eval-rst}}\n.. automodule:: {module.__name__}\n```"]
        parts += [_directives(module.__name__, _public(module))]
    return "\n\n".join(parts)


def require_docstring(
    app: Any, kind: str, name: str, member: Any, options: Any, lines: list[str]
) -> None:
    if kind in ("function", "class", "exception") and not any(lines):
        logging.getLogger(__name__).warning("the public name %s has no docstring", name)


def is_foreign(app: Any, kind: str, name: str, member: Any, *_: Any) -> bool | None:
    """scikit-learn adds methods of its own to an estimator's class."""
    return (getattr(member, "__module__", None) or "").startswith("sklearn.") or None


def keep_colon(app: Any, kind: str, name: str, member: Any, options: Any, lines: list[str]) -> None:
    """napoleon takes what stands before an attribute's first colon for its type."""
    if kind in ("attribute", "property") and lines and lines[0]:
        lines[0] = f": {lines[0]}"

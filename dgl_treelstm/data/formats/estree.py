"""The preset for ESTree, the syntax trees of JavaScript. Its other keys are read by default."""

from __future__ import annotations

import re
from typing import Any

_ROOT = re.compile(r"Program|File|\w+(Statement|Expression|Declaration|Literal)")
_FLAGS = ("computed", "optional", "prefix", "async", "generator", "static", "delegate", "await")


def is_estree(value: Any) -> bool:
    """Whether a value is the root of a JavaScript syntax tree."""
    kind = value.get("type") if isinstance(value, dict) else None
    return isinstance(kind, str) and bool(_ROOT.fullmatch(kind))


def with_flags(item: dict[str, Any]) -> dict[str, Any]:
    """A flag that is set, such as ``computed`` in ``a[b]``, and a ``kind`` become leaves."""
    flags = [flag for flag in _FLAGS if isinstance(item.get(flag), bool)]
    leaves = [{"tag": flag} for flag in flags if item[flag]]
    if item.get("type") == "UnaryExpression":  # Its operator always comes first.
        leaves = []
    if "type" in item and item.get("kind") in ("var", "let", "const", "using", "get", "set"):
        leaves.append({"tag": "kind", "word": item["kind"]})
        flags.append("kind")
    item = {key: value for key, value in item.items() if key not in flags}
    if item.get("type") == "TemplateElement" and isinstance(item.get("value"), dict):
        item["value"] = item["value"].get("raw")
    if leaves and isinstance(children := item.get("children") or [], list):
        item["children"] = [*children, *leaves]
    return item

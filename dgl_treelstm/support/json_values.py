"""Values that are saved with a model, and so must be JSON."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any


def _check_keys(value: Any) -> None:
    """Raise a TypeError if a dict anywhere in the value has a key that is no string."""
    if isinstance(value, dict):
        if others := [key for key in value if not isinstance(key, str)]:
            raise TypeError(f"the key {others[0]!r} is not a string, and would come back as one")
        value = list(value.values())
    for item in value if isinstance(value, list | tuple) else ():
        _check_keys(item)


def through_json(value: Any, convert: Callable[[Any], Any]) -> Any:
    """The value as it comes back from JSON. ``convert`` is given what JSON has no type for."""
    _check_keys(value)
    return json.loads(json.dumps(value, default=convert))

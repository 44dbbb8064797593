"""What the readers know of the settings, which themselves list the formats."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

#: Raised when a reader makes another tree of the same input. A saved model keeps its version.
READING_VERSION = 2


@dataclass(frozen=True, match_args=False)
class Options(Protocol):
    format: str
    encoding: str
    label_column: str
    text_column: str
    tree_column: str
    keys: dict[str, Any]
    keep_annotations: bool
    reading_version: int

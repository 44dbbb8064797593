"""What the formats know of the settings, which they cannot import: the settings list them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True, match_args=False)
class Options(Protocol):
    """The fields of `settings.ReadingSettings`, where each is explained."""

    format: str
    encoding: str
    label_column: str
    text_column: str
    tree_column: str
    keys: dict[str, Any]
    skip_invalid: bool
    keep_annotations: bool
    reading_version: int

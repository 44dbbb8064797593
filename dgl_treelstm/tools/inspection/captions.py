"""Predictions, numbers and long names in a few characters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from dgl_treelstm.tasks.protocol import Row

_LONGEST = 24


def number(value: Any) -> str:
    """Any other value is shown as it is, and of a long list only the start."""
    if isinstance(value, list):
        return ", ".join(map(number, value[:6])) + ", …" * (len(value) > 6)
    if not isinstance(value, float):
        return str(value)
    return (f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0:.4g}").replace(
        "-", "−", value < 0
    )


def percent(share: float) -> str:
    return f"{share:+.0%}".replace("-", "−") if abs(share) > 0.005 else "0%"


def caption_parts(row: Row, is_built_in: bool = True) -> tuple[list[str], str]:
    """The labels, which may have to be shortened, and what follows them."""
    if not is_built_in:
        return [], "; ".join(f"{key}: {number(value):.80}" for key, value in row.items())
    if "label" in row:
        return [str(row["label"])], f" ({row['probability']:.0%})"
    if "labels" in row:
        return row["labels"], "" if row["labels"] else "no label"
    if "vector" in row:
        return [], f"a vector of {len(row['vector'])} numbers"
    interval = f" ({number(row['low'])} to {number(row['high'])})" if "low" in row else ""
    return [], number(row["score"]) + interval


def caption(row: Row, is_built_in: bool = True) -> str:
    labels, rest = caption_parts(row, is_built_in)
    return ", ".join(labels) + rest


def shortened(names: Iterable[str]) -> dict[str, str]:
    """The long names without their middles, except for those that would then look alike."""
    half = _LONGEST // 2
    short = {name: f"{name[:half]}…{name[1 - half :]}" for name in names if len(name) > _LONGEST}
    counts = Counter(short.values())
    return {name: text for name, text in short.items() if counts[text] == 1}

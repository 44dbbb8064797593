"""Predictions, numbers and long names in a few characters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from dgl_treelstm.tasks.rows import Row

_LONGEST = 24


def number(value: Any) -> str:
    """A number in about four digits. Of a list only the start is shown, and other values whole."""
    if isinstance(value, list | tuple):
        return ", ".join(map(number, value[:6])) + ", …" * (len(value) > 6)
    if not isinstance(value, float):
        return str(value)
    return (f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0:.4g}").replace(
        "-", "−", int(value < 0)
    )


def percent(share: float) -> str:
    """A share as a whole percentage with its sign."""
    return f"{share:+.0%}".replace("-", "−") if abs(share) > 0.005 else "0%"


def brief(row: Row) -> Row:
    """A prediction without its unknown share, or the probabilities of the other classes."""
    match row:
        case {"label": label, "probabilities": dict(chances)}:
            return {"label": label, "probability": chances.get(label)}
    return {key: value for key, value in row.items() if key not in ("probabilities", "unknown")}


def caption_parts(row: Row, unit: str = "") -> tuple[list[str], str]:
    """A brief prediction in words: its labels, which may have to be shortened, and what follows.

    A row of none of the usual forms has all its keys and values listed.
    """
    match row:
        case {"label": label, "probability": float(chance), **rest} if not rest:
            return [str(label)], f" ({chance:.0%})"
        case {"labels": list(labels), "tree": _} | {"labels": list(labels), "ids": _}:
            return [], f"Labels for {len(labels)} nodes"
        case {"labels": list(labels), **rest} if not rest:
            return list(map(str, labels)), "" if labels else "no label"
        case {"score": score, "nodes": [{"id": _}, *_]}:
            return [], f"{number(score)} on average at the sinks"
        case {"vector": list(vector), **rest} if not rest:
            return [], f"a vector of {len(vector)} numbers"
        case {"score": score, "low": low, "high": high, **rest} if rest.keys() <= {"values"}:
            return [], f"{number(score)}{unit} ({number(low)} to {number(high)})"
        case {"score": score, **rest} if rest.keys() <= {"values"}:
            return [], number(score) + unit
    return [], "; ".join(f"{key}: {number(value):.80}" for key, value in row.items())


def shortened(names: Iterable[str]) -> dict[str, str]:
    """The long names without their middles, except for those that would then look alike."""
    half = _LONGEST // 2
    short = {name: f"{name[:half]}…{name[1 - half :]}" for name in names if len(name) > _LONGEST}
    counts = Counter(short.values())
    return {name: text for name, text in short.items() if counts[text] == 1}

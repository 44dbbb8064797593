"""Checking a tree's columns and bringing them to the one form that is stored."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.errors import InputError

MAX_NODES = 200_000


def check_size(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise InputError(f"the tree has more than {MAX_NODES:,} nodes, which is the limit")


def checked_columns(
    parents: NDArray[np.int32],
    tags: Iterable[Any],
    words: Iterable[Any] | None,
    positions: Iterable[Any] | None,
    targets: Iterable[Any] | None,
    relations: Iterable[Any] | None,
    features: ArrayLike | None,
) -> tuple[Any, ...]:
    """``parents`` has been through :func:`checked_parents`, or is right by construction."""
    size = len(parents)
    tags = _column("tags", tags, size, (str,)) or (None,)
    if not all(tags):
        raise InputError("every node needs a tag that is not empty")
    words = _column("words", words, size, (str,)) or (None,) * size
    if "" in words:
        raise InputError("a word cannot be empty; use None for a node without one")
    return (
        parents,
        tags,
        words,
        _checked_positions(_column("positions", positions, size, (int,)), words),
        _column("targets", targets, size, (int, float, str)),
        _column("relations", relations, size, (str,)),
        None if features is None else _checked_features(features, size),
    )


def is_post_order(parents: Sequence[Any]) -> bool:
    waiting: list[Any] = []
    for node, parent in enumerate(parents):
        while waiting and waiting[-1] == node:
            waiting.pop()
        waiting.append(parent)
    return waiting == [-1] and parents[-1] == -1


def checked_parents(given: ArrayLike) -> NDArray[np.int32]:
    parents = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(parents, list | tuple) or not parents:
        raise InputError("parents must be a list with one number for each node")
    check_size(len(parents))
    if not all(issubclass(kind, int | np.integer) for kind in set(map(type, parents))):
        raise InputError("parents must be whole numbers")
    if not is_post_order(parents):
        raise InputError("parents must list one tree in post-order, ending with -1 for the root")
    return np.array(parents, dtype=np.int32)


def _column(
    name: str, given: Iterable[Any] | None, size: int, types: tuple[type, ...]
) -> tuple[Any, ...] | None:
    """The column as a tuple, or None if it holds no value."""
    if given is None:
        return None
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"{name} must be a list with one value for each node")
    column = tuple(given.tolist() if isinstance(given, np.ndarray) else given)
    if len(column) != size:
        raise InputError(f"{len(column)} {name} for {size} nodes")
    found = set(map(type, column)) - {type(None)}
    for kind in found:
        if not issubclass(kind, types):
            raise InputError(f"{name} cannot hold a {kind.__name__}")
    return column if found else None


def _checked_positions(
    positions: tuple[Any, ...] | None, words: tuple[Any, ...]
) -> tuple[Any, ...] | None:
    if positions is None:
        return None
    if any((p is None) != (word is None) for p, word in zip(positions, words, strict=True)):
        raise InputError("exactly the nodes with a word must have a position")
    given = [position for position in positions if position is not None]
    ranks = {position: rank for rank, position in enumerate(sorted(given))}
    if len(ranks) != len(given):
        raise InputError("two words have the same position")
    return None if given == list(ranks) else tuple(ranks.get(p) for p in positions)


def _checked_features(given: ArrayLike, size: int) -> NDArray[np.float32]:
    try:
        with np.errstate(over="ignore"):
            features = np.array(given, dtype=np.float32)
    except (TypeError, ValueError, OverflowError):
        raise InputError("features must be equally many numbers at every node") from None
    if features.ndim != 2 or len(features) != size or not features.size:
        raise InputError(f"features must have the shape ({size}, width), not {features.shape}")
    if not np.isfinite(features).all():
        raise InputError("features must be finite")
    return features

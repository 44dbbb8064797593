"""Checking the columns of a tree or a DAG, and bringing them to the one form that is stored."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dgl_treelstm.support.errors import InputError

MAX_NODES = 200_000
MAX_DAG_NODES, MAX_DAG_EDGES = 2_000_000, 10_000_000
#: Every node gets a column for each name of a number, so the names that it lacks cost memory too.
MAX_ABSENT_NAMES = 2_000


def check_size(nodes: int) -> None:
    """Raise an InputError if a tree of so many nodes is past the limit."""
    if nodes > MAX_NODES:
        raise InputError(f"the tree has more than {MAX_NODES:,} nodes, which is the limit")


def check_dag_size(nodes: int, edges: int) -> None:
    """Raise an InputError if a DAG of so many nodes and edges is past a limit."""
    for count, most, name in ((nodes, MAX_DAG_NODES, "nodes"), (edges, MAX_DAG_EDGES, "edges")):
        if count > most:
            raise InputError(f"the graph has more than {most:,} {name}, which is the limit")


def check_names(count: int, widest: int, *place: Any) -> None:
    """Raise an InputError if named numbers would make a matrix that is mostly empty.

    ``count`` names are in use, and no one node or tree has more than ``widest`` of them. ``place``
    is the file and line for the message.
    """
    if count - widest > MAX_ABSENT_NAMES:
        raise InputError(
            f"the named numbers have {count:,} different names so far, but at most {widest:,} "
            f"stand together, and the limit is {MAX_ABSENT_NAMES:,} more than that. "
            "If a name holds a value, such as an id, make it a word, or see bag in --keys",
            *place,
        )


def checked_columns(
    parents: NDArray[np.int32],
    tags: Iterable[Any],
    words: Iterable[Any] | None,
    positions: Iterable[Any] | None,
    targets: Iterable[Any] | None,
    relations: Iterable[Any] | None,
    features: ArrayLike | None,
    bags: Iterable[Any] | None,
    target_values: ArrayLike | None,
    feature_names: Iterable[str] | None,
    target_names: Iterable[str] | None,
    spans: ArrayLike | None = None,
) -> tuple[Any, ...]:
    """Check a tree's columns, and return them as `Tree` stores them, in its order.

    ``parents`` has been through :func:`checked_parents`, or is right by construction.
    """
    size, matrices = len(parents), (target_values, feature_names, target_names)
    own = checked_node_columns(size, tags, words, targets, features, bags, *matrices)
    return (
        parents,
        own["tags"],
        own["node_words"],
        _checked_positions(_column("positions", positions, size, (int,)), own["node_words"]),
        own["targets"],
        _column("relations", relations, size, (str,)),
        *(own[key] for key in ("features", "bags", "target_values")),
        own["feature_names"],
        own["target_names"],
        _checked_spans(spans, size),
    )


def checked_node_columns(
    size: int,
    tags: Iterable[Any],
    words: Iterable[Any] | None,
    targets: Iterable[Any] | None,
    features: ArrayLike | None,
    bags: Iterable[Any] | None,
    target_values: ArrayLike | None,
    feature_names: Iterable[str] | None,
    target_names: Iterable[str] | None,
) -> dict[str, Any]:
    """Check the columns that trees and DAGs both have, and return them by name."""
    tags = _column("tags", tags, size, (str,)) or (None,)
    if not all(tags):
        raise InputError("every node needs a tag that is not empty")
    words = _column("words", words, size, (str,)) or (None,) * size
    if "" in words:
        raise InputError("a word cannot be empty; use None for a node without one")
    if target_values is not None and target_names is None:
        raise InputError("target_values needs target_names")
    inputs, feature_names = _matrix("features", features, feature_names, size, np.float32)
    outputs, target_names = _matrix("target_values", target_values, target_names, size, np.float64)
    return {
        "tags": tags,
        "node_words": words,
        "targets": _column("targets", targets, size, (int, float, str)),
        "features": inputs,
        "bags": _checked_bags(_column("bags", bags, size, (list, tuple, set, frozenset))),
        "target_values": outputs,
        "feature_names": feature_names,
        "target_names": target_names,
    }


def checked_edge_columns(
    count: int,
    relations: Iterable[Any] | None,
    features: ArrayLike | None,
    names: Iterable[str] | None,
) -> dict[str, Any]:
    """Check the columns of a DAG's edges, and return them by name. Without edges it has none."""
    if not count and (features is None or not np.size(features)):
        features = names = None
    features, names = _matrix("edge_features", features, names, count, np.float32, "edge")
    relations = _column("edge_relations", relations, count, (str,), "edge")
    if relations and "" in relations:
        raise InputError("a relation cannot be empty; use None for an edge without one")
    return {"edge_relations": relations, "edge_features": features, "edge_feature_names": names}


def checked_edges(given: Any, size: int | None) -> tuple[NDArray[np.int32], int]:
    """A DAG's edges as an array, and its number of nodes. If that is None, the edges tell it."""
    edges: NDArray[Any] = np.empty(1)
    with suppress(ValueError, TypeError):
        edges = np.asarray(given if hasattr(given, "__array__") else list(given))
    if not edges.size:
        edges = np.empty((0, 2), np.int32)
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        hint = ": transpose an edge_index" * (edges.ndim == 2 and len(edges) == 2 != edges.shape[1])
        raise InputError(f"edges must be pairs of node numbers, of the shape (edges, 2){hint}")
    if size is None:
        size = int(edges.max()) + 1 if len(edges) else 0
    if size < 1:
        raise InputError("the graph has no nodes")
    check_dag_size(size, len(edges))
    if (outside := ((edges < 0) | (edges >= size)).any(1)).any():
        edge = tuple(edges[outside.argmax()].tolist())
        raise InputError(f"the edge {edge} is outside the nodes, which are 0 to {size - 1}")
    return np.array(edges, np.int32, order="C"), size


def checked_ids(given: Iterable[Any] | None, size: int) -> tuple[Hashable, ...] | None:
    """The names of a DAG's nodes. One that a file could not hold becomes a string."""

    def plain(name: Any) -> Hashable:
        if type(name) in (str, int, float):
            return name
        if isinstance(name, tuple | list):
            return tuple(map(plain, name))
        return name.item() if isinstance(name, np.number) else str(name)

    names = _column("node_ids", given, size, (object,))
    ids = names and tuple(map(plain, names))
    if ids and len(set(ids)) < size:
        raise InputError(f"two nodes have the id {Counter(ids).most_common(1)[0][0]!r}")
    return ids


def is_post_order(parents: Sequence[Any]) -> bool:
    """Whether these are the parents of one tree whose nodes are in post-order."""
    waiting: list[Any] = []
    for node, parent in enumerate(parents):
        while waiting and waiting[-1] == node:
            waiting.pop()
        waiting.append(parent)
    return waiting == [-1] and parents[-1] == -1


def checked_parents(given: ArrayLike) -> NDArray[np.int32]:
    """Check that these are the parents of one tree in post-order, and make them an array."""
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
    name: str, given: Iterable[Any] | None, size: int, types: tuple[type, ...], of: str = "node"
) -> tuple[Any, ...] | None:
    """The column as a tuple, or None if it holds no value."""
    if given is None:
        return None
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"{name} must be a list with one value for each {of}")
    column = tuple(given.tolist() if hasattr(given, "tolist") else given)
    if len(column) != size:
        raise InputError(f"{len(column)} {name} for {size} {of}s")
    found = set(map(type, column)) - {type(None)}
    for kind in found:
        if not issubclass(kind, types):
            raise InputError(f"{name} cannot hold a {kind.__name__}")
    return column if found else None


def _checked_positions(
    positions: tuple[Any, ...] | None, words: tuple[Any, ...]
) -> tuple[Any, ...] | None:
    """The words' positions as ranks from 0, or None if the nodes are in that order anyway."""
    if positions is None:
        return None
    if any((p is None) != (word is None) for p, word in zip(positions, words, strict=True)):
        raise InputError("exactly the nodes with a word must have a position")
    given = [position for position in positions if position is not None]
    ranks = {position: rank for rank, position in enumerate(sorted(given))}
    if len(ranks) != len(given):
        raise InputError("two words have the same position")
    return None if given == list(ranks) else tuple(ranks.get(p) for p in positions)


def _checked_bags(bags: tuple[Any, ...] | None) -> tuple[tuple[str, ...], ...] | None:
    """Each bag as a sorted tuple, or None if all are empty."""
    if bags is None or not any(bags):
        return None
    if not all(isinstance(word, str) and word for bag in bags for word in bag or ()):
        raise InputError("a bag holds only words that are not empty")
    return tuple(tuple(sorted(bag or ())) for bag in bags)


def _checked_spans(given: ArrayLike | None, size: int) -> NDArray[np.int32] | None:
    if given is None:
        return None
    with suppress(ValueError):
        spans = np.asarray(given)
        if spans.shape == (size, 2) and spans.dtype.kind in "iu":
            starts, ends = spans.T
            if starts.min() >= 0 and (starts <= ends).all() and ends.max() < 2**31:
                return spans.astype(np.int32)
    raise InputError(f"spans must be {size} pairs of whole numbers, with 0 <= start <= end")


def _matrix(
    name: str,
    given: ArrayLike | None,
    names: Iterable[str] | None,
    size: int,
    kind: Any,
    of: str = "node",
) -> tuple[NDArray[Any] | None, tuple[str, ...] | None]:
    """The numbers in float64, with their names. They must lie in the range of ``kind``."""
    if given is None:
        if names is not None:
            raise InputError(f"there are names for {name}, but no {name}")
        return None, None
    try:
        values = np.array(given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        _, is_text, text = str(error).partition("could not convert string to float: ")
        cause = f"numbers, not {text[:40]}" if is_text else f"equally many numbers at every {of}"
        raise InputError(f"{name} must be {cause}") from None
    if values.ndim != 2 or len(values) != size or not values.size:
        raise InputError(f"{name} must have the shape ({size}, width), not {values.shape}")
    if names is not None:
        names = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else ()
        width = values.shape[1]
        if not len(names) == len({each for each in names if isinstance(each, str)}) == width:
            raise InputError(f"{name} needs a different name for each of its {width} columns")
    if (infinite := np.abs(values) > np.finfo(kind).max).any():
        which = repr(names[infinite.any(0).argmax()]) if names else "one"
        raise InputError(f"{name} must be finite or missing, but {which} is infinite or too large")
    values[np.isnan(values)] = np.nan  # Trees are compared by their bytes, and NaN has many.
    return values, names

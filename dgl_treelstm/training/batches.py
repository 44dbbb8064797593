"""Cutting a stream of examples into batches, for training and for prediction alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def cut(
    items: Iterable[T], size_of: Callable[[T], int], most_items: int, most_nodes: int
) -> Iterator[list[T]]:
    """Group the items in their order. One that is larger than ``most_nodes`` is a batch alone.

    Args:
        items: Examples, or their numbers.
        size_of: Gives an item's number of nodes.
        most_items: The limit on a batch's items.
        most_nodes: The limit on its nodes, or 0 for none.
    """
    batch: list[T] = []
    nodes = 0
    for item in items:
        size = size_of(item)
        if batch and 0 < most_nodes < nodes + size:
            yield batch
            batch, nodes = [], 0
        batch.append(item)
        nodes += size
        if len(batch) == most_items:  # It does not wait for the next item.
            yield batch
            batch, nodes = [], 0
    if batch:
        yield batch

"""Refusing a graph that has a cycle, with the nodes on it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.support.errors import InputError

#: A message shows so many of a cycle's nodes.
_MOST_SHOWN = 12


def cycle_path(nodes: list[int], name: Callable[[int], str]) -> str:
    """A cycle for a message, as in ``a -> b -> a``."""
    path = " -> ".join(map(name, [*nodes, nodes[0]][: _MOST_SHOWN + 1]))
    return path + f" -> ... ({len(nodes):,} nodes in all)" * (len(nodes) > _MOST_SHOWN)


class CycleError(InputError):
    """A graph that should be acyclic has a cycle through the ``nodes`` of these numbers."""

    def __init__(self, nodes: list[int], name: Callable[[int], str] = str) -> None:
        super().__init__(f"the graph has a cycle: {cycle_path(nodes, name)}")
        self.nodes = nodes

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, (self.cause,)


def check_acyclic(
    sources: NDArray[Any], destinations: NDArray[Any], size: int, name: Callable[[int], str] = str
) -> None:
    """Raise a ``CycleError`` if the edges among ``size`` nodes close a cycle, or a self-loop."""
    if not np.count_nonzero(sources >= destinations) or (sources > destinations).all():
        return
    from scipy.sparse import csgraph, csr_array

    matrix = csr_array((np.ones(len(sources)), (sources, destinations)), shape=(size, size))
    _, components = csgraph.connected_components(matrix, connection="strong")
    # An edge within a strong component is on a cycle, so following such edges must close one.
    is_on_cycle = components[sources] == components[destinations]
    if not is_on_cycle.any():
        return
    after = dict(np.stack([sources, destinations], 1)[is_on_cycle].tolist())
    node, places = min(after), dict[int, int]()
    while node not in places:
        places[node], node = len(places), after[node]
    cycle = list(places)[places[node] :]
    lowest = cycle.index(min(cycle))
    raise CycleError(cycle[lowest:] + cycle[:lowest], name)

"""What a cell's functions receive from the planned engine: DGL's interface, without a graph."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping

from torch import Tensor


class LazyFields(Mapping[str, Tensor]):
    """Fetches a field only if the cell reads it."""

    def __init__(self, names: Collection[str], fetch: Callable[[str], Tensor]) -> None:
        self._names, self._fetch = names, fetch
        self._fetched: dict[str, Tensor] = {}

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._fetched:
            if name not in self._names:
                raise KeyError(name)
            self._fetched[name] = self._fetch(name)
        return self._fetched[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Nodes:
    """Stands in for ``dgl.udf.NodeBatch``."""

    ntype = "_N"

    def __init__(
        self, ids: Tensor, data: Mapping[str, Tensor], mailbox: Mapping[str, Tensor] | None = None
    ) -> None:
        self._ids, self.data, self.mailbox = ids, data, mailbox

    def nodes(self) -> Tensor:
        return self._ids

    def batch_size(self) -> int:
        return self._ids.shape[0]

    __len__ = batch_size


class Edges:
    """Stands in for ``dgl.udf.EdgeBatch``."""

    canonical_etype = ("_N", "_E", "_N")

    def __init__(
        self,
        size: int,
        ends: Callable[[], tuple[Tensor, Tensor, Tensor]],
        src: Mapping[str, Tensor],
        dst: Mapping[str, Tensor],
        data: Mapping[str, Tensor],
    ) -> None:
        self._size, self.edges = size, ends
        self.src, self.dst, self.data = src, dst, data

    def batch_size(self) -> int:
        return self._size

    __len__ = batch_size

"""What a cell's functions receive from an engine: DGL's interface, without a graph.

As in DGL, all of it is the function's own copy. Changing it changes nothing else.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence

import torch
from torch import Tensor

#: ``dgl.NID`` and ``dgl.EID``: the field in which DGL hands over the ids of nodes and edges.
ID = "_ID"


class LazyFields(MutableMapping[str, Tensor]):
    """A dict of fields that fetches each one only if the cell reads it."""

    def __init__(
        self, names: Iterable[str], fetch: Callable[[str], Tensor], ids: Callable[[], Tensor]
    ) -> None:
        self._fields: dict[str, Tensor | None] = dict.fromkeys((*names, ID))
        self._fetch, self._ids = fetch, ids

    def __getitem__(self, name: str) -> Tensor:
        tensor = self._fields[name]
        if tensor is None:
            tensor = self._fields[name] = self._ids() if name == ID else self._fetch(name)
        return tensor

    def __setitem__(self, name: str, tensor: Tensor) -> None:
        self._fields[name] = tensor

    def __delitem__(self, name: str) -> None:
        del self._fields[name]

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


class Nodes:
    """Stands in for ``dgl.udf.NodeBatch``."""

    ntype = "_N"

    def __init__(
        self, ids: Tensor, data: Mapping[str, Tensor], mailbox: Mapping[str, Tensor] | None = None
    ) -> None:
        self._ids, self.data, self.mailbox = ids, data, mailbox

    def nodes(self) -> Tensor:
        return self._ids.clone()

    def batch_size(self) -> int:
        return self._ids.shape[0]

    __len__ = batch_size


class Edges:
    """Stands in for ``dgl.udf.EdgeBatch``. ``edges()`` gives sources, destinations and ids."""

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


def split(tensor: Tensor, sizes: list[int]) -> Sequence[Tensor]:
    return (tensor,) if len(sizes) == 1 else tensor.split(sizes)


def bucketed(
    shapes: Sequence[tuple[int, int]], ids: Tensor, messages: Mapping[str, Tensor]
) -> Iterator[tuple[Tensor, dict[str, Tensor]]]:
    """Each bucket's nodes and mailbox, given its ``(nodes, children of each)``."""
    sizes = [count * degree for count, degree in shapes]
    mail = {key: split(tensor, sizes) for key, tensor in messages.items()}
    for bucket, rows in enumerate(split(ids, [count for count, _ in shapes])):
        mailbox = {
            key: torch.unflatten(pieces[bucket], 0, shapes[bucket]).clone(
                memory_format=torch.contiguous_format
            )
            for key, pieces in mail.items()
        }
        yield rows, mailbox

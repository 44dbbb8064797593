"""Node fields, as engines take them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor


class Lookup(NamedTuple):
    """The field ``table[rows]``, unexpanded so that a kernel can work once per distinct row."""

    table: Tensor
    rows: Tensor


Field = Tensor | Lookup
Fields = Mapping[str, Field]
Tensors = dict[str, Tensor]


def dense(field: Field) -> Tensor:
    """A field with a row for each node."""
    return field.table.index_select(0, field.rows) if isinstance(field, Lookup) else field


def table_of(field: Field) -> Tensor:
    """The tensor that holds a field's values."""
    return field.table if isinstance(field, Lookup) else field

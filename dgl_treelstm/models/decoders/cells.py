"""Making and calling a decoder's cell, built in or the user's, with checks of its protocol."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from dgl_treelstm.engines.fields import Tensors
from dgl_treelstm.engines.single_step import advance
from dgl_treelstm.support.errors import CellError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import blaming, construct, named_keywords, shape_of

_MEMBERS = ("output_field", "initial_state", "message_func", "reduce_func")


def make_decoder_cell(
    kind: type, width: int, children: int, offered: Values, options: Values
) -> Any:
    """Construct a cell for nodes with up to so many children. It gets the offers that it names."""
    offered = offered | {"max_children": children, "positions": children}
    cell = construct(kind, {"hidden_width": width}, offered, options, CellError)
    if not isinstance(cell, nn.Module):
        raise CellError(f"{kind.__name__} must be a torch.nn.Module, so that it is trained")
    if missing := [name for name in _MEMBERS if not hasattr(cell, name)]:
        raise CellError(f"to be a decoder's cell, {kind.__name__} also needs {', '.join(missing)}")
    return cell


def head_fields(cell: Any) -> tuple[str, ...]:
    """The fields from which a node's shape and label are chosen. The last is the cell's output."""
    return tuple(getattr(cell, "head_fields", [cell.output_field]))


def reads_memory(cell: Any) -> bool:
    """Whether a cell starts from the ``c`` of the encoder's root, as well as from its vector."""
    return cell is not None and "memory" in inspect.signature(cell.initial_state).parameters


def initial_fields(cell: Any, vectors: Tensor, memory: Tensor) -> Tensors:
    """The checked result of a cell's ``initial_state``."""
    name, count = type(cell).__name__, len(vectors)
    contract = f"{name}.initial_state(vectors) must return a dict of tensors with {count} rows"
    with blaming(contract, CellError):
        offered = named_keywords(cell.initial_state, {"memory": memory})
        fields = cell.initial_state(vectors, **offered)
    if not isinstance(fields, Mapping):
        raise CellError(f"{contract}, not {shape_of(fields)}")
    for key, field in fields.items():
        if not isinstance(field, Tensor) or field.shape[:1] != (count,):
            raise CellError(f"{contract}, but {key!r} has {shape_of(field)}")
    for key in head_fields(cell):
        if key not in fields or fields[key].shape != vectors.shape:
            raise CellError(
                f"{contract}, with the output_field {key!r} in the shape (trees, hidden_width), "
                f"here {tuple(vectors.shape)}, not {shape_of(fields.get(key))}"
            )
    return dict(fields)


def grow(cell: Any, parents: Tensors, initial: Tensors, positions: Tensor) -> Tensors:
    """What a cell writes at new children, which have only their ``initial`` fields so far."""
    contract = (
        f"{type(cell).__name__} must compute a child from its parent, its position and the initial "
        "state, since a growing tree has nothing else"
    )
    with blaming(contract, CellError):
        return advance(cell, parents, initial, {"position": positions})

"""A cell's functions, wrapped so that a mistake is reported with its field, tree and node."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from dgl_treelstm.support.errors import CellError

from .dgl_functions import UserFunction, in_torch
from .fields import Fields, Lookup, Tensors
from .schedule import Schedule
from .views import LazyFields, Nodes


def check_rows(kind: str, fields: Fields, count: int) -> None:
    """Raise a ``CellError`` unless every field is a tensor with so many rows."""
    for key, field in fields.items():
        rows = field.rows if isinstance(field, Lookup) else field
        if not isinstance(rows, Tensor) or rows.shape[:1] != (count,):
            found = (
                f"has the shape {tuple(rows.shape)}"
                if isinstance(rows, Tensor)
                else f"is a {type(rows).__name__}"
            )
            raise CellError(
                f"the {kind} field {key!r} {found}, but must be a tensor with a row for each "
                f"of {count} {kind}s"
            )


def check_cell_fits(cell: Any, schedule: Schedule, ndata: Fields) -> None:
    """Raise a ``CellError`` unless the cell, the graph and the node fields fit each other."""
    check_rows("node", ndata, schedule.num_nodes)
    name = type(cell).__name__
    for function in ("message_func", "reduce_func"):
        if getattr(cell, function, None) is None:
            raise CellError(f"{name} has no {function}")
    most, least = getattr(cell, "max_children", None), getattr(cell, "min_children", 1)
    found = schedule.distinct_degrees[1:]
    if not found or (found[0] >= least and (most is None or found[-1] <= most)):
        return
    degrees = schedule.degrees
    wrong = (degrees > 0) & (degrees < least)
    if most is not None:
        wrong |= degrees > most
    node = int(wrong.argmax())
    limit, cure = (
        (f"at least {least}", "collapse_unary")
        if degrees[node] < least
        else (f"at most {most}", "binarize")
    )
    advice = f"see Tree.{cure}()" if schedule.is_forest else "a cell such as dagnn takes any number"
    raise CellError(
        f"{schedule.describe(node)} has {degrees[node]} children, "
        f"but {name} takes {limit}: {advice}"
    )


def _shapes(fields: Tensors) -> dict[str, tuple[int, ...]]:
    return {key: tuple(tensor.shape[1:]) for key, tensor in fields.items()}


def _can_hold(dtype: torch.dtype, value: Tensor) -> bool:
    """Whether a field of this type can store a value without rounding.

    Under autocast any real value will do, since torch chooses each result's precision.
    """
    probe = value.new_zeros(1, 1, dtype=torch.float32)
    if dtype.is_floating_point and (probe @ probe).dtype != probe.dtype:
        return not value.is_complex()
    return torch.promote_types(value.dtype, dtype) == dtype


class CheckedCell:
    """A cell as ``prop_nodes`` and ``planned`` call it, with every result checked."""

    def __init__(self, cell: Any, schedule: Schedule, ndata: Tensors) -> None:
        self._name, cell = type(cell).__name__, in_torch(cell)
        self._schedule = schedule
        self._schemes = {key: (tuple(field.shape[1:]), field.dtype) for key, field in ndata.items()}
        self.reduces_leaves: bool = getattr(cell, "_reduces_leaves", False)
        apply = getattr(cell, "apply_node_func", None)
        self.message = self._checked("message_func", cell.message_func, stored=False)
        self._reduce = self._checked("reduce_func", cell.reduce_func, stored=apply is None)
        self._apply = None if apply is None else self._checked("apply_node_func", apply, True)

    def reduce_all(self, buckets: Iterable[Nodes]) -> Tensors:
        """Call ``reduce_func`` on each bucket of a frontier, and join copies of the results."""
        reduced: list[Tensors] = []
        for nodes in buckets:
            reduced.append(self._reduce(nodes))
            if len(reduced) > 1 and (found := _shapes(reduced[-1])) != _shapes(reduced[0]):
                what = f"returned rows of {found}, but {_shapes(reduced[0])} for fewer children"
                raise self._error("reduce_func", nodes, what)
        return {key: torch.cat([results[key] for results in reduced]) for key in reduced[0]}

    def finish(self, ids: Tensor, data: LazyFields, reduced: Tensors) -> Tensors:
        """What to store at a frontier: the results of ``apply_node_func``, or else ``reduced``."""
        if self._apply is None:
            return reduced
        data.update(reduced)
        return {key: tensor.clone() for key, tensor in self._apply(Nodes(ids, data)).items()}

    def _checked(self, role: str, function: Any, stored: bool) -> UserFunction:
        """Wrap one of the cell's functions. Its results are ``stored`` if they become fields."""

        def call(view: Any) -> Tensors:
            try:
                result = function(view)
            except KeyError as error:
                raise self._error(
                    role, view, f"needs the field {error}, which is missing"
                ) from error
            except torch.cuda.OutOfMemoryError:
                raise
            except (RuntimeError, IndexError) as error:
                raise self._error(role, view, f"failed: {error}") from error
            if not isinstance(result, Mapping):
                raise self._error(
                    role, view, f"must return a dict of tensors, not {type(result).__name__}"
                )
            return {
                key: self._output(role, view, key, value, stored) for key, value in result.items()
            }

        return call

    def _output(self, role: str, view: Any, key: str, value: Any, stored: bool) -> Tensor:
        """Check one returned field's shape and type, and cast it to the type that the field has."""
        if not isinstance(value, Tensor):
            raise self._error(role, view, f"returned a {type(value).__name__} as the field {key!r}")
        found = tuple(value.shape)
        shape, dtype = found[1:], value.dtype
        if stored:
            shape, dtype = self._schemes.setdefault(key, (shape, dtype))
        if found != (len(view), *shape):
            raise self._error(
                role,
                view,
                f"returned the field {key!r} with the shape {found}, not {(len(view), *shape)}",
            )
        if value.dtype == dtype:
            return value
        if not _can_hold(dtype, value):
            raise self._error(
                role, view, f"returned the field {key!r} as {value.dtype}, but it holds {dtype}"
            )
        return value.to(dtype)

    def _error(self, role: str, view: Any, what: str) -> CellError:
        """An error that names the function, the first node, and the fields that it was given."""
        if role == "message_func":
            nodes = view.edges()[1].tolist()
            seen = {"src": view.src, "data": view.data}
        else:
            nodes = view.nodes().tolist()
            seen = {"data": view.data, "mailbox": view.mailbox or {}}
        place = f" at {self._schedule.describe(int(min(nodes)))}" if len(nodes) else ""
        listed = {
            part: ", ".join(
                f"{key} {tuple(fields[key].shape)}" for key in fields if not key.startswith("_")
            )
            for part, fields in seen.items()
        }
        shapes = "; ".join(f"{part}: {text}" for part, text in listed.items() if text)
        return CellError(
            f"{self._name}.{role}{place} {what} (it was given {shapes or 'no fields'})"
        )

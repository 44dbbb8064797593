"""What a network gets in the place of a batch while it is recorded."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from dgl_treelstm.compiler.expressions import Array, Unfusable
from dgl_treelstm.engines.fields import Fields, Lookup, Tensors, dense, table_of

from .dags import Dags
from .forests import Forest, Graphs, Route
from .graph import Body, Unexportable, Value, new_scope, op, parameter, results
from .programs import Programs, programs_of
from .recording import Gaps, Input
from .steps import Field
from .sweeps import sweep

#: How many rows each tree has in the example on which a network is recorded. They only differ.
TREES, LEAVES, NODES, OTHERS, EDGES = 1, 2, 3, 4, 5
_ORDERS = ("leaves", "reversed leaves")
_REDUCTIONS = {"sum": "Sum", "mean": "Mean", "amax": "Max", "amin": "Min"}


def structure_of(forest: Graphs) -> dict[str, Input]:
    """The tensors that describe the shapes of a batch's trees, which :class:`StandIn` needs."""
    inputs = {
        "roots": Input(forest.roots, TREES),
        "leaves": Input(forest.leaves, LEAVES),
        "tree_ids": Input(forest.tree_ids, NODES),
    }
    if isinstance(forest, Dags):
        return inputs | {
            "sinks": Input(forest.sinks, LEAVES),
            "edges": Input(forest.edges, EDGES, (2,)),
            "positions": Input(forest.positions, EDGES),
            "stops": Input(forest.stops, TREES),
        }
    assert isinstance(forest, Forest)
    inputs["positions"] = Input(forest.positions, NODES)
    for order in _ORDERS:
        path = forest.path(order)
        inputs[f"{order} nodes"] = Input(path.nodes, OTHERS)
        inputs[f"{order} rows"] = Input(path.rows, NODES)
        inputs[f"{order} ends"] = Input(path.ends, TREES)
    return inputs


def _traced(cell: Any, ndata: Fields, edata: Tensors, *options: Any) -> Programs:
    """The cell's programs. It is traced in a thread, as torch's exporter watches only its own."""

    def with_data(fields: Fields) -> Tensors:
        tables = {key: table_of(field) for key, field in fields.items()}
        return {key: torch.zeros(1, *x.shape[1:], dtype=x.dtype) for key, x in tables.items()}

    with ThreadPoolExecutor(1) as thread:
        nodes, edges = thread.map(with_data, (ndata, edata))
        return thread.submit(torch.no_grad()(programs_of), cell, nodes, edges, *options).result()


class _Graph:
    """Something to sweep over: ``propagate`` hands its arguments to ``record_sweep``."""

    def __init__(
        self, batch: StandIn, num_nodes: int, route: Callable[[str], Route], edata: Tensors
    ) -> None:
        self._batch, self.num_nodes, self._route, self._edata = batch, num_nodes, route, edata

    def _swept(
        self, cell: Any, ndata: Fields, edata: Tensors, direction: str, starts: bool
    ) -> Tensors:
        """The fields that the cell writes."""
        batch, route = self._batch, self._route(direction)
        takes_many, edata = route.receivers is not None, self._edata | edata
        programs = _traced(cell, ndata, edata, starts, takes_many, batch.max_children)
        if takes_many and not programs.is_open:
            batch.limits.append(max(max(case.degrees) for case in programs.cases))
        given = {Array("field", key): field for key, field in ndata.items()}
        given |= {Array("edge", key): field for key, field in edata.items()}
        tensors, widths = list[Tensor](), {}
        for array, field in given.items():
            table = table_of(field)
            widths[array] = math.prod(table.shape[1:])
            tensors.append(table.reshape(-1, widths[array]).float())
            tensors += [field.rows] if isinstance(field, Lookup) else []

        def fill(*values: Value) -> list[Value]:
            rest = iter(values)
            fields = {
                array: Field(next(rest), widths[array], next(rest) if type(x) is Lookup else None)
                for array, x in given.items()
            }
            return sweep(programs, route, fields, type(cell).__name__)

        shapes = [(self.num_nodes, math.prod(shape)) for shape in programs.shapes.values()]
        states = batch.gaps.leave(fill, tensors, shapes, torch.float32)
        pairs = zip(programs.shapes.items(), states, strict=True)
        return {key: state.view(-1, *shape) for (key, shape), state in pairs}

    def record_sweep(
        self, cell: Any, ndata: Fields, edata: Tensors, direction: str, starts: bool
    ) -> Tensors:
        """Leave a gap for a sweep, and return the node fields after it.

        If the cell ``starts``, its other fields are what ``initial_state`` makes of ``x``.
        """
        if edata and not self._batch.has_dags:
            raise Unexportable("it gives a cell fields of its own at the edges")
        try:
            states = self._swept(cell, ndata, edata, direction, starts)
        except Unfusable as refusal:
            if not starts:
                cause = f"{type(cell).__name__} cannot be traced: {refusal}"
                raise Unexportable(cause) from None
            states = {}
        if not starts:
            return {key: x for key, x in ndata.items() if isinstance(x, Tensor)} | states
        if cell.output_field in states:
            return states
        fields = {**ndata, **cell.initial_state(dense(ndata["x"]))}
        fields = {key: dense(field) for key, field in fields.items()}
        return self.record_sweep(cell, fields, edata, direction, starts=False)


class _Chain(_Graph):
    """Stands in for a :class:`Chain`."""

    def __init__(self, batch: StandIn, order: str, route: Route) -> None:
        self.nodes, self.rows, self.ends = (
            batch.data[f"{order} {name}"] for name in ("nodes", "rows", "ends")
        )
        super().__init__(batch, len(self.nodes), lambda _: route, {})


class StandIn(_Graph):
    """Stands in for a :class:`Batch` of any trees, or of any DAGs.

    Args:
        data: The tensors of ``structure_of(forest)``, and those that a collator would add.
        max_children: How far a cell is traced whose equations change with the number of children.

    Attributes:
        limits: The most children that each sweep so far takes, of those that have a limit.
    """

    device = torch.device("cpu")

    def __init__(self, forest: Graphs, data: Tensors, gaps: Gaps, max_children: int) -> None:
        self.roots, self.leaves, self.tree_ids = data["roots"], data["leaves"], data["tree_ids"]
        super().__init__(self, len(self.tree_ids), forest.route, {"position": data["positions"]})
        self.forest, self.data, self.gaps, self.max_children = forest, data, gaps, max_children
        self.has_dags, self.sinks = isinstance(forest, Dags), data.get("sinks", self.roots)
        self.limits: list[int] = []
        if self.has_dags:
            self.edges = data["edges"]

    def __len__(self) -> int:
        return len(self.data.get("stops", self.roots))

    def __getattr__(self, name: str) -> Any:
        if name in ("trees", "graph", "frontiers", "edges"):
            raise Unexportable(f"its encoder works with the batch's {name} in Python")
        raise AttributeError(name)

    def chain(self, order: str = "leaves") -> _Chain:
        if not isinstance(self.forest, Forest):
            raise Unexportable("its encoder reads a DAG's nodes as a sequence")
        if order not in _ORDERS:
            raise Unexportable(f"its encoder reads the nodes in {order}")
        return _Chain(self, order, self.forest.path(order).route)


def _running_maxima(numbers: Value) -> list[Value]:
    """For each number, the largest one up to it."""
    scope = new_scope()
    given = parameter(np.int64, [], scope), parameter(np.int64, [], scope)
    body = Body(scope, given, (op("Max", *given),) * 2)
    return results("Scan", [numbers[0], numbers], 2, body=body, num_scan_inputs=1)[1:]


def _without_shaping(x: Value) -> Value:
    """The value that was only expanded or reshaped to give this one."""
    return _without_shaping(x.inputs[0]) if x.op in ("Expand", "Reshape", "Unsqueeze") else x


class OwnTranslations(TorchFunctionMode):
    """Within it, two of torch's functions leave gaps, and do not reach its exporter.

    The exporter has no ``cummax``, and it gets a mean by ``scatter_reduce`` wrong.
    """

    def __init__(self, batch: StandIn) -> None:
        super().__init__()
        self._forest, self._gaps = batch.forest, batch.gaps

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), options: Mapping | None = None
    ) -> Any:
        if function in (torch.cummax, Tensor.cummax):
            function = self._cummax
        elif function in (torch.scatter_reduce, Tensor.scatter_reduce, Tensor.scatter_reduce_):
            function = self._scatter_reduce
        return function(*arguments, **options or {})

    def _cummax(self, x: Tensor, dim: int) -> Any:
        if x.dim() > 1 or x.dtype != torch.int64:
            raise Unexportable("it calls torch's cummax on other than a vector of whole numbers")
        (values,) = self._gaps.leave(_running_maxima, [x], [x.shape], x.dtype)
        without_indices: Any = values, None
        return torch.return_types.cummax(without_indices)

    def _scatter_reduce(
        self,
        x: Tensor,
        dim: int,
        index: Tensor,
        src: Tensor,
        reduce: str,
        include_self: bool = True,
    ) -> Tensor:
        """A read-out over each graph's nodes or sinks, by slices, as ONNX's scatter is slow."""

        def fill(ids: Value, values: Value) -> list[Value]:
            ids = _without_shaping(ids)
            of_sinks = ids.op == "Gather" and _without_shaping(ids.inputs[1]) is self._forest.sinks
            ids = _without_shaping(ids.inputs[0]) if of_sinks else ids
            if dim or include_self or reduce not in _REDUCTIONS or ids is not self._forest.tree_ids:
                raise Unexportable("it calls torch's scatter_reduce other than over each tree")
            return [self._forest.per_tree(values, _REDUCTIONS[reduce], of_sinks)]

        return self._gaps.leave(fill, [index, src], [x.shape], x.dtype)[0]

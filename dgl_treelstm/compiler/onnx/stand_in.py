"""What a network gets in the place of a batch while it is recorded."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from dgl_treelstm.compiler.expressions import Array, Unfusable
from dgl_treelstm.engines.fields import Field as GivenField
from dgl_treelstm.engines.fields import Fields, Lookup, Tensors, dense, table_of

from .forests import Route
from .graph import Unexportable, op
from .programs import programs_of
from .recorder import Recorder
from .steps import Field
from .sweeps import sweep


class _Graph:
    """``propagate`` hands its arguments to ``record_sweep``."""

    def __init__(self, recorder: Recorder, num_nodes: int, max_children: int) -> None:
        self._recorder, self.num_nodes, self._max_children = recorder, num_nodes, max_children
        #: The most children that each sweep takes, of those that have a limit.
        self.limits: list[int] = []

    def _route(self, direction: str) -> Route:
        raise NotImplementedError

    def _edge_fields(self) -> Tensors:
        return {}

    def _field(self, given: GivenField) -> Field:
        table, recorder = table_of(given), self._recorder
        value, width = recorder.value(table, torch.float32), math.prod(table.shape[1:])
        value = value if table.dim() == 2 else op("Reshape", value, [-1, width])
        if not isinstance(given, Lookup) or recorder.is_every_row(given.rows, table):
            return Field(value, width)
        return Field(value, width, recorder.value(given.rows))

    def _swept(self, cell: Any, ndata: Fields, direction: str, starts: bool) -> Tensors:
        name, route, edata = type(cell).__name__, self._route(direction), self._edge_fields()
        tables = {key: table_of(field) for key, field in ndata.items()}
        programs = programs_of(cell, tables, edata, starts, route.is_up, self._max_children)
        if route.is_up and not programs.is_open:
            self.limits.append(max(max(case.degrees) for case in programs.cases))
        fields = {Array("field", key): self._field(field) for key, field in ndata.items()}
        fields |= {Array("edge", key): self._field(field) for key, field in edata.items()}
        states = {}
        for key, value in sweep(programs, route, fields, name).items():
            shape = programs.shapes[key]
            value = value if len(shape) == 1 else op("Reshape", value, [-1, *shape])
            states[key] = self._recorder.zeros(value, self.num_nodes, *shape, dtype=torch.float32)
        return states

    def record_sweep(
        self, cell: Any, ndata: Fields, edata: Tensors, direction: str, starts: bool
    ) -> Tensors:
        """If the cell ``starts``, its other fields are what ``initial_state`` makes of ``x``."""
        if edata:
            raise Unexportable("it gives a cell fields of its own at the edges")
        try:
            with self._recorder.paused():
                states = self._swept(cell, ndata, direction, starts)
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
        return self.record_sweep(cell, fields, {}, direction, starts=False)


class _Chain(_Graph):
    def __init__(self, batch: StandIn, is_reversed: bool) -> None:
        recorder, path = batch._recorder, batch._forest.path(is_reversed)
        super().__init__(recorder, batch._chain_size, 1)
        self._own = path.route
        self.nodes = recorder.zeros(path.nodes, self.num_nodes)
        self.rows = recorder.zeros(path.rows, batch.num_nodes)
        self.ends = recorder.zeros(path.ends, len(batch))

    def _route(self, direction: str) -> Route:
        return self._own


class StandIn(_Graph):
    """As :class:`Batch`, for examples of ``arity`` trees each."""

    device = torch.device("cpu")

    def __init__(self, recorder: Recorder, arity: int, max_children: int) -> None:
        forest = recorder.forest
        super().__init__(recorder, recorder.new_size(forest.size), max_children)
        self._forest, self._chain_size = forest, recorder.new_size()
        self.data: Tensors = {}
        self.roots = recorder.zeros(forest.roots, arity * recorder.new_size())
        self.leaves = recorder.zeros(forest.leaves, recorder.new_size())
        self.tree_ids = recorder.zeros(forest.tree_ids, self.num_nodes)

    def __len__(self) -> int:
        return len(self.roots)

    def __getattr__(self, name: str) -> Any:
        if name in ("trees", "graph", "frontiers"):
            raise Unexportable(f"its encoder works with the batch's {name} in Python")
        raise AttributeError(name)

    def _route(self, direction: str) -> Route:
        return self._forest.route(direction)

    def _edge_fields(self) -> Tensors:
        return {"position": self._recorder.zeros(self._forest.positions, self.num_nodes)}

    def chain(self, order: str = "leaves") -> _Chain:
        if order not in ("leaves", "reversed leaves"):
            raise Unexportable(f"its encoder reads the nodes in {order}")
        with self._recorder.paused():
            return _Chain(self, order != "leaves")

"""Turning torch code into ONNX's operators, with torch's own exporter.

Where the exporter has no translation, as for a sweep, the code leaves a *gap*: a custom operator
with a number. When the exporter's graph is read back, the function of that number fills the gap.
"""

from __future__ import annotations

import builtins
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from dgl_treelstm.engines.fields import Tensors

from .graph import ABSENT, OPSETS, Unexportable, Value, constant, counting, op, results

#: The code is recorded for two numbers of trees. Each is a multiple of every usual number of inputs
#: of a task, and the second is more than a batch is likely to have.
_FEW_TREES, _MANY_TREES = 840, 840_000


class Input(NamedTuple):
    """A tensor that the recorded code gets. Its number of rows depends on the trees."""

    value: Value
    #: In the example on which the code runs. Tensors of one length must agree in this.
    rows_per_tree: int
    row_shape: tuple[int, ...] = ()
    dtype: torch.dtype = torch.int64


class Gaps:
    """The parts of a recording that are written in ONNX's operators directly."""

    def __init__(self) -> None:
        self.fillers: list[Callable[..., Sequence[Value]]] = []

    def leave(
        self,
        filler: Callable[..., Sequence[Value]],
        tensors: Sequence[Tensor],
        shapes: Sequence[Sequence[int]],
        dtype: torch.dtype,
    ) -> Sequence[Tensor]:
        """Tensors of these shapes, which stand for what ``filler`` makes of the tensors' values."""
        number, types = len(self.fillers), [dtype] * len(shapes)
        self.fillers.append(filler)
        return torch.onnx.ops.symbolic_multi_out(
            "dgl_treelstm::Gap", tensors, {"number": number}, dtypes=types, shapes=shapes, version=1
        )


#: What is recorded: a function from the inputs' tensors to the outputs.
Code = Callable[[Tensors, Gaps], Tensors]


class Recorded(NamedTuple):
    """An output's value, and a tensor without data that has its type and its symbolic shape."""

    value: Value
    like: Tensor


def _symbolic_len(x: Any, plain_len: Callable[[Any], int] = len) -> int:
    """As ``len``, which would turn a symbolic size into the plain number of the example."""
    return type(x).__len__(x) if hasattr(type(x), "__len__") else plain_len(x)


def _program(
    code: Code, inputs: Mapping[str, Input], trees: int
) -> tuple[ExportedProgram, Gaps, Tensors]:
    """Run the code on tensors without data, as large as those of so many trees."""
    gaps, outputs = Gaps(), Tensors()

    class Module(nn.Module):
        def forward(self, given: Tensors) -> list[Tensor]:
            with patch.object(builtins, "len", _symbolic_len):
                outputs.update(code(given, gaps))
            return list(outputs.values())

    examples = {
        name: torch.empty(trees * x.rows_per_tree, *x.row_shape, dtype=x.dtype)
        for name, x in inputs.items()
    }
    shapes = {name: [Dim.DYNAMIC, *[Dim.STATIC] * len(x.row_shape)] for name, x in inputs.items()}
    program = torch.export.export(Module().eval(), (examples,), dynamic_shapes=(shapes,))
    return program, gaps, outputs


def _scatter_by_element(given: Sequence[Value], reduction: bytes) -> Value:
    """As ``ScatterND``, whose threads in onnxruntime race where a row is named twice."""
    data, indices, updates = given
    shape = op("Shape", data)
    places = op("GatherND", op("Reshape", counting(op("Size", data)), shape), indices)
    flat = (op("Reshape", x, [-1]) for x in (data, places, updates))
    return op("Reshape", op("ScatterElements", *flat, reduction=reduction), shape)


def _read_node(node: Any, given: list[Value], gaps: Gaps) -> Sequence[Value]:
    """The values that one node of the exporter's graph makes of its inputs."""
    kind, options = node.op_type, {x.name: helper.get_attribute_value(x) for x in node.attribute}
    if kind == "Gap":
        return gaps.fillers[options["number"]](*given)
    if all(x.op == "constant" for x in given):  # A sweep is faster if it knows its tables.
        arrays = {name: x.attributes["array"] for name, x in zip(node.input, given, strict=True)}
        computed: Any = ReferenceEvaluator(node).run(None, arrays)
        return [constant(x, x.dtype) for x in computed]
    if kind == "Gather" and not options.get("axis"):
        return [given[0][given[1]]]
    if kind == "ScatterND" and options.get("reduction", b"none") != b"none":
        return [_scatter_by_element(given, options["reduction"])]
    if len(node.output) == 1:
        return [op(kind, *given, **options)]
    return results(kind, given, len(node.output), **options)


def _read_graph(graph: Any, inputs: Sequence[Value], gaps: Gaps) -> list[Value]:
    """The outputs of the exporter's ``GraphProto``, for these inputs."""
    values = {x.name: value for x, value in zip(graph.input, inputs, strict=True)} | {"": ABSENT}
    for weight in graph.initializer:
        array = numpy_helper.to_array(weight)
        values[weight.name] = constant(array, array.dtype)
    for node in graph.node:
        found = _read_node(node, [values[name] for name in node.input], gaps)
        values.update(zip(node.output, found, strict=True))
    return [values[x.name] for x in graph.output]


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the exporter's warnings, which are about itself, such as that torchvision is absent."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if error.__cause__ else error


@_quietly()
def record(code: Code, inputs: Mapping[str, Input]) -> dict[str, Recorded]:
    """The outputs of the code, for any number of rows in each input."""
    try:
        program, gaps, outputs = _program(code, inputs, _FEW_TREES)
        if program.graph_module.code != _program(code, inputs, _MANY_TREES)[0].graph_module.code:
            raise Unexportable(
                "its code takes another path in Python for many nodes or trees than for a few"
            )
        exported: Any = torch.onnx.export(program, opset_version=OPSETS[""], verbose=False)
        graph = exported.model_proto.graph
    except Exception as error:  # The exporter's errors have no base class of their own.
        if isinstance(cause := _first_cause(error), Unexportable):
            raise cause from None
        line = str(cause).partition("\n")[0]
        raise Unexportable(
            "torch's exporter cannot follow its code, which may call an unusual operation, or use "
            f"the trees' values or sizes in Python ({line})"
        ) from None
    values = _read_graph(graph, [x.value for x in inputs.values()], gaps)
    return dict(zip(outputs, map(Recorded, values, outputs.values()), strict=True))

"""ONNX's operators as functions of values.

Equal values are the same object. Each is computed in the outermost graph that has its inputs, and
only if an output needs it.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from onnx import helper, numpy_helper

#: The first versions in which a scatter can take maxima, and strings can be looked up.
OPSETS = {"": 18, "ai.onnx.ml": 2}
#: Where a slice stops that runs to the end.
END = 2**62
#: Protocol buffers hold 2 GB, of which the operators need a little.
_MOST_BYTES = 2**31 - 2**24
_NUMBERS, _LARGE = count(), 1 << 22


class Unexportable(Exception):
    """A model cannot be exported. The message completes "it cannot be exported, because …"."""


class Value:
    """A tensor of the graph: the result of the operator ``op`` on ``inputs``.

    ``scope`` numbers the graph that computes it: 0 for the main one, and higher for the body of a
    loop or a branch.
    """

    __array_ufunc__ = None

    def __init__(
        self, op: str, inputs: Sequence[Value] = (), scope: int = 0, **attributes: Any
    ) -> None:
        self.op, self.inputs, self.attributes = op, tuple(inputs), attributes
        self.scope: int = max([scope, *(value.scope for value in inputs)])
        self.name = f"v{next(_NUMBERS)}"

    def __add__(self, other: Any) -> Value:
        return op("Add", self, other)

    def __sub__(self, other: Any) -> Value:
        return op("Sub", self, other)

    def __mul__(self, other: Any) -> Value:
        return op("Mul", self, other)

    def __gt__(self, other: Any) -> Value:
        return op("Greater", self, other)

    def __lt__(self, other: Any) -> Value:
        return op("Less", self, other)

    def __getitem__(self, rows: Any) -> Value:
        """The rows that have these numbers."""
        table = self.attributes["array"] if self.op == "constant" else None
        if table is None or table.ndim != 2 or table.nbytes <= _LARGE:
            return op("Gather", self, rows)
        # While it loads a weight, onnxruntime holds it twice.
        pieces = np.array_split(table, min(4, table.shape[1]), axis=1)
        return op("Concat", *(op("Gather", piece, rows) for piece in pieces), axis=-1)

    def where(self, mask: Value) -> Value:
        """The rows at which the mask is true."""
        return op("Compress", self, mask, axis=0)

    def to(self, dtype: Any) -> Value:
        return op("Cast", self, to=_element_type(dtype))


class Body(NamedTuple):
    """A loop's or a branch's graph."""

    scope: int
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    #: Of the outputs, if they are floats and the runtime must be told.
    shapes: Sequence[Sequence[int]] = ()


#: In the place of an operator's optional input.
ABSENT = Value("input")
ABSENT.name = ""
_MADE: WeakValueDictionary[Hashable, Value] = WeakValueDictionary()


def _element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def new_scope() -> int:
    """A number for the graph of a new loop or branch, higher than those around it."""
    return next(_NUMBERS) + 1


def constant(given: Any, floats: Any = np.float32) -> Value:
    """An array as a value. Python's whole numbers become int64, and floats become ``floats``."""
    if isinstance(given, Value):
        return given
    array = np.asarray(given)
    array = np.array(array, floats if array.dtype.kind == "f" else None, order="C")
    key = array.dtype, array.shape, hashlib.sha256(array.data).digest()
    return _MADE.setdefault(key, Value("constant", array=array))


def parameter(dtype: Any, shape: Sequence[Any] | None, scope: int = 0, name: str = "") -> Value:
    """An input of a graph."""
    value = Value("input", scope=scope, type=_element_type(dtype), shape=shape)
    value.name = name or value.name
    return value


def loop_inputs(scope: int) -> tuple[Value, Value]:
    """The first two inputs of a loop's body: the number of the pass, and whether to go on."""
    return parameter(np.int64, [], scope), parameter(bool, [], scope)


def op(kind: str, *inputs: Any, scope: int = 0, **attributes: Any) -> Value:
    """The result of an operator. Its inputs are values, or anything that ``constant`` takes."""
    value = Value(kind, list(map(constant, inputs)), scope, **attributes)
    return _MADE.setdefault((kind, value.inputs, value.scope, repr(attributes)), value)


def results(
    kind: str, inputs: Sequence[Any], number: int, scope: int = 0, **attributes: Any
) -> list[Value]:
    """The results of an operator that has ``number`` of them."""
    node = Value(kind, list(map(constant, inputs)), scope, results=number, **attributes)
    return [Value("result", [node], number=place) for place in range(number)]


def either(test: Value, *ways: Callable[[int], Sequence[Value]]) -> list[Value]:
    """The values of the first way if the test holds, or else of the second. Each gets its scope."""
    yes, no = (Body(scope := new_scope(), (), tuple(way(scope))) for way in ways)
    return results("If", [test], len(yes.outputs), then_branch=yes, else_branch=no)


def size(x: Value, axis: int = 0) -> Value:
    """The length of an axis, as a vector of one number."""
    return op("Shape", x, start=axis, end=axis + 1)


def filled(shape: Any, number: Any) -> Value:
    """A number or a tensor, broadcast to a shape."""
    return op("Expand", number, shape)


def counting(length: Value) -> Value:
    """The numbers from 0 to below ``length``."""
    return op("Range", 0, op("Squeeze", length), 1)


def column(x: Value) -> Value:
    """The tensor with a second axis of length 1."""
    return op("Unsqueeze", x, [1])


def part(x: Value, start: int, stop: int, axis: int = 1) -> Value:
    """A slice, by default of columns."""
    return op("Slice", x, [start], [stop], [axis])


def numbered(strings: Value, numbers: Mapping[str, int], unknown: int) -> Value:
    """Each string's number, or ``unknown`` for one that is not listed."""
    if not numbers:
        return filled(op("Shape", strings), unknown)
    keys, values = [key.encode(errors="backslashreplace") for key in numbers], [*numbers.values()]
    options = {"keys_strings": keys, "values_int64s": values, "default_int64": unknown}
    return Value("LabelEncoder", [strings], 0, domain="ai.onnx.ml", **options)


def checked(x: Value, is_wrong: Value, rule: str, zero: float = 0) -> Value:
    """The numbers ``x``. Where one ``is_wrong``, the runtime fails and quotes the rule.

    ONNX has no assertion, so this reads beyond an array's end, in a node named after the rule.
    """
    return x + op("Gather", [zero], is_wrong.to(np.int64), name=rule)


def _name(value: Value) -> str:
    if value.op == "result":
        return f"{value.inputs[0].name}_{value.attributes['number']}"
    return value.name


def _declared(value: Value) -> Any:
    given = value.attributes
    return helper.make_tensor_value_info(value.name, given["type"], given["shape"])


def _floats(name: str, shape: Sequence[Any] | None, dtype: Any = np.float32) -> Any:
    return helper.make_tensor_value_info(name, _element_type(dtype), shape)


def _in_order(outputs: Sequence[Value]) -> list[Value]:
    """All the values that the outputs need, each after its inputs."""
    order: dict[Value, None] = {}
    waiting = [(value, False) for value in reversed(outputs)]
    while waiting:
        value, is_ready = waiting.pop()
        if is_ready:
            order[value] = None
        elif value not in order:
            bodies = [x for x in value.attributes.values() if isinstance(x, Body)]
            needed = [*value.inputs, *(output for body in bodies for output in body.outputs)]
            waiting += [(value, True), *((x, False) for x in reversed(needed))]
    return list(order)


class Output(NamedTuple):
    """An output of the file, with the shape and type that it declares."""

    value: Value
    shape: Sequence[Any] | None = None
    dtype: Any = np.float32


def _bytes_of(value: Value) -> int:
    """About how much of the file a weight or a list of words takes."""
    array, keys = value.attributes.get("array", np.empty(0)), value.attributes.get("keys_strings")
    return int(array.nbytes) + sum(len(key) + 7 for key in keys or ())


def model_of(inputs: Sequence[Value], outputs: Mapping[str, Output]) -> Any:
    """The ``onnx.ModelProto`` of these outputs. Unused inputs are left out."""
    order = _in_order([output.value for output in outputs.values()])
    if (total := sum(map(_bytes_of, order))) > _MOST_BYTES:
        raise Unexportable(
            f"it needs {total / 1e9:.1f} GB, and one ONNX file holds 2.1. "
            "--extra-words N leaves out the rarer pretrained vectors"
        )
    labels: dict[str, int] = {}

    def nodes_in(scope: int) -> list[Any]:
        return [
            node_of(value)
            for value in order
            if value.scope == scope and value.op not in ("input", "constant", "result")
        ]

    def node_of(value: Value) -> Any:
        options = {
            key: graph_of(x) if isinstance(x, Body) else x for key, x in value.attributes.items()
        }
        if label := options.get("name"):  # No two may be the same.
            labels[label] = labels.get(label, -1) + 1
            options["name"] += " " * labels[label]
        names = [f"{value.name}_{n}" for n in range(options.pop("results", 0))] or [value.name]
        return helper.make_node(value.op, list(map(_name, value.inputs)), names, **options)

    def graph_of(body: Body) -> Any:
        nodes, names = nodes_in(body.scope), list[str]()
        for value in body.outputs:
            names.append(_name(value))
            if value.scope != body.scope or names[-1] in names[:-1]:
                names[-1] = f"v{next(_NUMBERS)}"
                nodes.append(helper.make_node("Identity", [_name(value)], names[-1:]))
        found = list(map(_floats, names, body.shapes)) or map(
            helper.make_empty_tensor_value_info, names
        )
        return helper.make_graph(nodes, f"g{body.scope}", [*map(_declared, body.inputs)], [*found])

    used, nodes = [value for value in inputs if value in set(order)], nodes_in(0)
    nodes += [helper.make_node("Identity", [_name(x.value)], [name]) for name, x in outputs.items()]
    declared = [_floats(name, x.shape, x.dtype) for name, x in outputs.items()]
    weights = [
        numpy_helper.from_array(value.attributes["array"], value.name)
        for value in order
        if "array" in value.attributes
    ]
    graph = helper.make_graph(nodes, "trees", list(map(_declared, used)), declared, weights)
    opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)

"""The calls of torch that cells have made, as a tree whose paths are the recordings.

A call is a tuple: the function, its arguments, and its keywords if it has any. Among them, a tensor
is a :class:`Value` or a :class:`SharedTensor`, and what Python would compare loosely or could not
hash is a tuple that starts with its type. Where the function is a string, it is a method of
:class:`Run`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dgl_treelstm.compiler.expressions import Program
from dgl_treelstm.engines.views import ID

from .vocabulary import call_without_noise

Call = tuple[Any, ...]
Schemes = tuple[tuple[str, tuple[int, ...], torch.dtype], ...]


class NodeCount(NamedTuple):
    """So many times the number of nodes, or of edges, that the function was given."""

    times: int


class SharedTensor(NamedTuple):
    """A tensor that is the same for all nodes, such as a weight."""

    number: int
    shape: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device


class Value:
    """A tensor that depends on the nodes. One of its axes, and only one, is :class:`NodeCount`."""

    __slots__ = ("shape", "stand_in")

    def __init__(self, shape: tuple[int | NodeCount, ...], like: Tensor) -> None:
        self.shape = shape
        filler = torch.nan if like.is_floating_point() else 0
        #: What the cell is handed in its place.
        self.stand_in = torch.full((), filler, dtype=like.dtype, device="cpu").expand(like.shape)

    @property
    def node_axis(self) -> int:
        """The axis along which the nodes, or the edges, run."""
        return [isinstance(size, NodeCount) for size in self.shape].index(True)


class Form(NamedTuple):
    """The fields of a sweep, each as its name, the shape of a row and its type."""

    nodes: Schemes
    edges: Schemes
    dtype: torch.dtype
    device: torch.device

    def with_outputs(self, program: Program) -> Form:
        if not program.outputs:
            return self
        schemes = {scheme[0]: scheme for scheme in self.nodes}
        schemes |= {key: (key, shape, self.dtype) for key, shape, _ in program.outputs}
        return Form(tuple(schemes.values()), *self[1:])


class Setting(NamedTuple):
    """All that a call's result depends on, beside the calls before it."""

    form: Form
    degree: int
    default_dtype: torch.dtype


class Step:
    """A call, after all those before it. A whole recording is known by its last step."""

    __slots__ = ("answer", "before", "call", "next", "programs", "result", "values")

    def __init__(self, before: Step | None = None, call: Call = (), result: Any = None) -> None:
        self.before, self.call, self.result = before, call, result
        #: The result with stand-ins, if it can be handed out as it is.
        self.answer: Any = None
        #: All that the path to here has made.
        self.values: tuple[Value, ...] = before.values if before else ()
        self.values += tuple(x for x in parts(result) if isinstance(x, Value))
        self.next: dict[Call, Step] = {}
        #: At a recording's end: what it computes for each number of children.
        self.programs: dict[int, Any] = {}

    def path(self) -> list[Step]:
        """The steps from the start of the recording to this one."""
        steps, step = [], self
        while step.before is not None:
            steps.append(step)
            step = step.before
        return steps[::-1]


def parts(call: Any) -> Iterator[Any]:
    """Everything within nested tuples, lists and dicts, such as a call or a step's result."""
    if isinstance(call, dict):
        yield from parts(list(call.values()))
    elif isinstance(call, tuple | list) and not isinstance(call, NodeCount | SharedTensor):
        for item in call:
            yield from parts(item)
    else:
        yield call


class Run:
    """Carries out calls on real tensors, for a few made-up nodes.

    Args:
        sample: Gives a copy of each tensor that is :class:`SharedTensor`, by its number.
    """

    def __init__(self, nodes: int, setting: Setting, sample: Callable[[int], Tensor]) -> None:
        self.nodes, self.setting, self.sample = nodes, setting, sample
        self.rows = nodes
        self._values: dict[Value, Tensor] = {}

    def thawed(self, x: Any) -> Any:
        """An argument as the tape holds it, turned back into a real one."""
        if isinstance(x, Value):
            return self._values[x]
        if isinstance(x, NodeCount):
            return x.times * self.rows
        if isinstance(x, SharedTensor):
            return self.sample(x.number)
        if not isinstance(x, tuple):
            return x
        kind, *items = x
        if kind in (bool, float):
            return kind(items[0])
        items = list(map(self.thawed, items))
        return slice(*items) if kind is slice else kind(items)

    def arguments_of(self, call: Call) -> tuple[list[Any], dict[str, Any]]:
        arguments = list(map(self.thawed, call[1:]))
        return arguments, arguments.pop() if arguments and type(arguments[-1]) is dict else {}

    def do(self, call: Call) -> Any:
        arguments, keywords = self.arguments_of(call)
        if isinstance(call[0], str):
            return getattr(self, call[0])(*arguments, **keywords)
        return self.call(call[0], arguments, keywords)

    def keep(self, expected: Any, result: Any) -> bool:
        """Name a result's tensors. False if a cell could tell it from what the step expects."""
        wanted, found = list(parts(expected)), list(parts(result))
        for name, x in zip(wanted, found, strict=False):
            if isinstance(name, Value) and x.dim() == len(name.shape):
                self._values[name] = x
            elif isinstance(name, Value) or self.thawed(name) != x:
                return False
        return len(wanted) == len(found)

    def call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        return call_without_noise(function, arguments, keywords)

    def field(self, row: str, key: str, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        """A made-up field of the ``node``, its ``child`` or the ``edge`` between them."""
        return torch.zeros(self.rows, *shape, dtype=dtype, device=self.setting.form.device)

    def deliver(self, message: Tensor) -> Tensor:
        """The mailbox that a message makes: ``(nodes, children, …)``."""
        mailbox = message.reshape(self.nodes, len(message) // self.nodes, *message.shape[1:])
        return mailbox[:, : self.setting.degree].clone(memory_format=torch.contiguous_format)

    def _fields(self, row: str) -> tuple[Tensor, ...]:
        schemes = self.setting.form.edges if row == "edge" else self.setting.form.nodes
        return tuple(self.field(row, *scheme) for scheme in (*schemes, (ID, (), torch.int64)))

    def at_edges(self) -> tuple[Any, ...]:
        """The fields of sources, destinations and edges. Leaves get a message, and drop it."""
        self.rows = self.nodes * max(self.setting.degree, 1)
        return self._fields("child"), self._fields("node"), self._fields("edge")

    def at_nodes(self, delivers: bool, *results: Tensor) -> tuple[Any, ...]:
        """The nodes' fields, and copies of the last results: mailboxes, if it ``delivers``."""
        self.rows = self.nodes
        copy = self.deliver if delivers else lambda x: self.call(torch.clone, [x], {})
        return self._fields("node"), tuple(map(copy, results))

    def finish(self, keys: tuple[str, ...], *results: Tensor) -> None:
        """The last call of a recording, which names the fields that the cell writes."""

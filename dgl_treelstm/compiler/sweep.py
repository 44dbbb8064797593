"""A whole sweep as one autograd function."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor

from dgl_treelstm.engines.fields import Tensors

from . import in_torch
from .cpu import backend as cpu
from .cpu.segments import Segment
from .deriving.kernels import Backward, Given, Kernel, kernel_for
from .expressions import Array, Faulty, Output, Place, Program, Unfusable, constant, read, spread
from .job import Backend, Job
from .torch_internals import is_ordinary, version_of
from .tracing.tape import Form

#: A kernel's number, whose row it reads, and which child.
Reader = tuple[int, str, int]


def _completed(program: Program, shapes: dict[str, tuple[int, ...]], form: Form) -> Program:
    """The program, made to write every field: one that it left out keeps its value, or is zero."""
    given, outputs = {key for key, *_ in form.nodes}, {o.key: o for o in program.outputs}
    for key in shapes.keys() - outputs.keys():
        width = math.prod(shapes[key])
        own = read(Place(Array("field", key), "node"), width)
        part = own if key in given else spread(constant(0), width, False)
        outputs[key] = Output(key, shapes[key], (part,))
    return program._replace(outputs=tuple(outputs[key] for key in shapes))


class Sweep:
    """A cell's whole sweep: a kernel for each kind of node, and the arrays that they read.

    It does not depend on the graph, and serves every batch with these kinds of node.
    """

    def __init__(self, programs: tuple[Program, ...], form: Form, given: Given) -> None:
        #: Of a row of each field that is written.
        self.shapes = {key: shape for program in programs for key, shape, _ in program.outputs}
        schemes = {key: (shape, dtype) for key, shape, dtype in form.nodes}
        for key, shape, _ in (output for program in programs for output in program.outputs):
            if schemes.setdefault(key, (shape, form.dtype)) != (shape, form.dtype):
                raise Faulty(f"it writes the field {key!r} with another shape or type than it has")
        if len({frozenset(o.key for o in p.outputs) for p in programs if p.outputs}) != 1:
            raise Unfusable("the fields that it writes depend on the number of children")
        written, start = frozenset(self.shapes), given.start
        # A field that the cell adds is zero at a node until that node writes it.
        added = {key: self.shapes[key] for key in sorted(written - {key for key, *_ in form.nodes})}
        zeros = _completed(start._replace(outputs=()), added, form).outputs
        given = given._replace(start=start._replace(outputs=start.outputs + zeros))
        self.kernels: list[Kernel] = [
            kernel_for(_completed(program, self.shapes, form), written, given)
            for program in programs
        ]
        self.inputs = list(dict.fromkeys(a for kernel in self.kernels for a in kernel.inputs))
        self.readers: dict[Array, tuple[Reader, ...]] = {
            array: tuple(
                dict.fromkeys(
                    (number, place.row, place.child)
                    for number, kernel in enumerate(self.kernels)
                    for place in kernel.places
                    if place.array == array
                )
            )
            for array in self.inputs
        }
        #: Products that are made beforehand, and that some field does not depend on.
        self.optional = {
            a for kernel in self.kernels for a in kernel.optional if a.kind == "hoisted"
        }
        self.choices = dict.fromkeys(x for p in (*programs, given.start) for x in p.choices)
        self.compared = dict.fromkeys(x for p in (*programs, given.start) for x in p.compared)
        self.draws = any(program.draws for program in programs)
        #: What the check found on each backend, with and without gradients.
        self.verdicts: dict[Any, Unfusable | None] = {}
        #: Whether Triton was faster than the planned engine, for each size of batch.
        self.is_faster: dict[Any, bool] = {}
        self._states = {Array("state", key): math.prod(shape) for key, shape in self.shapes.items()}
        self._backward: dict[Any, list[Backward]] = {}

    def backward_passes(
        self, wanted: tuple[bool, ...], given: tuple[bool, ...] | None = None, depth: int = 0
    ) -> list[Backward]:
        """Each kernel's backward pass.

        From the states that are ``given`` a gradient, by default all, to the wanted inputs.

        Other states get one only if a node's parent uses them, so ``depth`` limits how many do.
        """
        given = None if given is None or all(given) else given
        key = wanted, given, min(depth, len(self._states) + 1) if given else 0
        if key not in self._backward:
            arrays = list(compress(self.inputs, wanted))
            outer = set(compress(self._states, given) if given else self._states)

            def passes(kernels: list[Kernel], live: set[Array]) -> list[Backward]:
                return [kernel.backward(arrays, live, live - outer) for kernel in kernels]

            # What is live at inner nodes, and then at leaves, which lie one level lower.
            above = below = outer
            for _ in range(key[2] - 1):
                above = below
                below = above.union(*(source.reaches for source in passes(self.kernels, above)))
            self._backward[key] = passes(self.kernels[:1], below) + passes(self.kernels[1:], above)
        return self._backward[key]

    def run(self, backend: Backend, job: Job, inputs: Sequence[Tensor]) -> Tensors:
        """Compute the written fields, under autograd if needed. ``job`` has no arrays yet."""
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs):
            states = _Function.apply(self, backend, job, *inputs)
        else:
            states = self.forward(backend, job, inputs)[0]
        return {
            key: state if len(shape) == 1 else state.view(-1, *shape)
            for (key, shape), state in zip(self.shapes.items(), states, strict=True)
        }

    def _filled(self, job: Job, inputs: Sequence[Tensor], states: Sequence[Tensor]) -> Job:
        """The job, with these tensors behind its arrays."""
        arrays = dict(zip((*self.inputs, *self._states), (*inputs, *states), strict=True))
        return job._replace(arrays=arrays, work=[{} for _ in self.kernels])

    def forward(
        self, backend: Backend, job: Job, inputs: Sequence[Tensor], later: Sequence[Backward] = ()
    ) -> tuple[list[Tensor], dict[tuple[int, Array], Tensor]]:
        """The states, and the work arrays that the ``later`` passes read."""
        size = job.schedule.num_nodes
        states = [_empty(job, size, width) for width in self._states.values()]
        job = self._filled(job, inputs, states)
        kept = {key: _work(job, *key) for key in _kept_by(later)}
        backend.run(job, [kernel.forward for kernel in self.kernels], False)
        return states, kept

    def to_keep(self, backend: Backend, job: Job, passes: list[Backward]) -> list[Backward]:
        """The passes for which to keep work arrays: all, unless they compute them again."""
        return [] if self._segments(backend, job, passes) else passes

    def _segments(self, backend: Backend, job: Job, passes: Sequence[Backward]) -> list[Segment]:
        forward = [kernel.forward for kernel in self.kernels]
        return cpu.segments(job, forward, passes) if backend is cpu else []

    def backward(
        self,
        backend: Backend,
        job: Job,
        inputs: Sequence[Tensor],
        results: tuple[Sequence[Tensor], dict[tuple[int, Array], Tensor]],
        given: Sequence[Tensor | None],
        passes: Sequence[Backward],
    ) -> list[Tensor | None]:
        """The inputs' gradients, from those ``given`` for the states and the forward results."""
        states, kept = results
        job = self._filled(job, inputs, states)._replace(rows=dict(job.rows))
        segments = self._segments(backend, job, passes)
        for array, state, d in zip(self._states, states, given, strict=True):
            job.arrays[Array("gradient", array)] = (
                torch.zeros_like(state)
                if d is None
                else d.clone(memory_format=torch.contiguous_format)
            )
        totals: dict[Array, Tensor] = {}
        copies = job.layout.lanes if backend.ADDS_TO_COPIES and not segments else 1
        for array in dict.fromkeys(array for source in passes for array in source.added):
            shape, gradient = job.arrays[array].shape, Array("gradient", array)
            if array in job.rows:
                job.rows[gradient] = job.rows[array]
            if copies > 1 and (array in job.rows or array.kind == "shared"):
                shape = (copies, *shape)  # type: ignore[assignment]
            totals[array] = job.arrays[gradient] = _empty(job, *shape).zero_()
        for in_order, in_any_order in reversed(segments):
            part = job._replace(layout=in_any_order, work=[{} for _ in passes])
            for key in _kept_by(passes):
                _work(part, *key)
            backend.run(part, [kernel.again for kernel in self.kernels], False)
            _run_backward(backend, part._replace(layout=in_order), passes, totals)
        if not segments:
            for number, array in _kept_by(passes):
                job.work[number][array] = kept[number, array].contiguous()
            _run_backward(backend, job, passes, totals)
        gradients = map(totals.get, self.inputs)
        return [d if d is None or d.dim() == 2 else d.sum(0) for d in gradients]


def _run_backward(
    backend: Backend, job: Job, passes: Sequence[Backward], totals: dict[Array, Tensor]
) -> None:
    """Run the passes over the job's nodes, and add the weights' gradients to the totals."""
    for number, source in enumerate(passes):
        for array in source.multiplied:
            _work(job, number, array)
    backend.run(job, passes, True)
    for work, source, (nodes, _) in zip(job.work, passes, job.layout.counts, strict=True):
        for weight, left, right in source.products if nodes else ():
            part = backend.matmul(work[left].T, work[right])
            totals[weight] = totals[weight].add_(part) if weight in totals else part


def _empty(job: Job, *shape: int) -> Tensor:
    return torch.empty(shape, dtype=job.dtype, device=job.device)


def _kept_by(passes: Sequence[Backward]) -> list[tuple[int, Array]]:
    """The forward work arrays that backward passes read, each with its kernel's number."""
    return [(number, array) for number, source in enumerate(passes) for array in source.kept]


def _work(job: Job, kernel: int, array: Array) -> Tensor:
    """Allocate a work array with a row for each of a kernel's nodes or edges."""
    _, width, per_edge = array.name
    job.work[kernel][array] = _empty(job, job.layout.counts[kernel][per_edge], width)
    return job.work[kernel][array]


class _Function(torch.autograd.Function):
    """A sweep as torch's autograd sees it: one node, from all inputs to all states."""

    @staticmethod
    def forward(context: Any, sweep: Sweep, backend: Backend, job: Job, *inputs: Tensor) -> Any:
        wanted = context.needs_input_grad[3:]
        later = sweep.to_keep(backend, job, sweep.backward_passes(wanted))
        states, kept = sweep.forward(backend, job, inputs, later)
        context.given = sweep, backend, job, wanted, list(kept)
        # The caller may change the states in place. They are then computed again.
        context.states = [(state.detach(), version_of(state)) for state in states]
        # The lookups are saved only so that autograd notices a change.
        context.save_for_backward(*inputs, *kept.values(), *job.rows.values())
        context.set_materialize_grads(False)
        return tuple(states)

    @staticmethod
    def backward(context: Any, *given: Tensor | None) -> Any:
        (sweep, backend, job, wanted, names), saved = context.given, context.saved_tensors
        inputs, kept = saved[: len(wanted)], dict(zip(names, saved[len(wanted) :], strict=False))
        if all(d is None for d in given):
            return (None,) * (3 + len(wanted))
        if torch.is_grad_enabled() or not all(d is None or is_ordinary(d) for d in given):
            return None, None, None, *_by_autograd(sweep, job, inputs, given, wanted)
        states = [state for state, version in context.states if version_of(state) == version]
        context.states = []
        inputs = [with_contiguous_rows(tensor) for tensor in inputs]
        passes = sweep.backward_passes(
            wanted, tuple(d is not None for d in given), job.layout.depth
        )
        later = sweep.to_keep(backend, job, passes)
        if len(states) < len(given) or not all(key in kept for key in _kept_by(later)):
            states, kept = sweep.forward(backend, job, inputs, later)
        return (
            None,
            None,
            None,
            *sweep.backward(backend, job, inputs, (states, kept), given, passes),
        )


def with_contiguous_rows(matrix: Tensor) -> Tensor:
    return matrix if matrix.stride(1) == 1 else matrix.clone(memory_format=torch.contiguous_format)


def _by_autograd(
    sweep: Sweep, job: Job, inputs: Sequence[Tensor], given: Sequence[Any], wanted: Sequence[bool]
) -> list[Tensor | None]:
    """Gradients that can be differentiated again, from the forward pass in torch's operations."""
    again = torch.is_grad_enabled()
    with torch.enable_grad():
        # One input may be made from another; each must get only its direct share.
        inputs = [tensor.view_as(tensor) for tensor in inputs]
        states = sweep.forward(in_torch, job, inputs)[0]
    pairs = [
        (s, d) for s, d in zip(states, given, strict=True) if d is not None and s.requires_grad
    ]
    sources = [tensor for tensor, wants in zip(inputs, wanted, strict=True) if wants]
    if not pairs:
        return [None] * len(wanted)
    outputs, seeds = zip(*pairs, strict=True)
    found = iter(
        torch.autograd.grad(outputs, sources, seeds, create_graph=again, allow_unused=True)
    )
    return [next(found) if wants else None for wants in wanted]

"""The fused engine's entry: trace the cell, choose a backend, check what is new, and run."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from dgl_treelstm.engines.fields import Field, Fields, Lookup, Tensors, dense, table_of
from dgl_treelstm.engines.schedule import Schedule
from dgl_treelstm.support.errors import CellError

from . import in_torch
from .checking import disagreement, finite, results
from .cpu import backend as cpu
from .deriving.kernels import Given
from .expressions import Array, Faulty, Program, Unfusable, Unsuited
from .gpu import backend as gpu
from .gpu import choosing
from .inputs import Inputs, checked_rows
from .job import Backend, Job, Uncompiled
from .layout import Layout
from .sample import sample_of
from .sweep import Sweep
from .torch_internals import is_ordinary
from .tracing.interpreter import LARGEST_WHOLE
from .tracing.programs import Trace
from .tracing.tape import Form
from .tracing.traces import hidden_from_hooks, trace, without_autocast

#: The engine that new compiled code is checked against and timed beside, which is ``planned``.
Reference = Callable[[Schedule, Any, Tensors, Tensors, torch.device], Tensors]
_MANY_ROWS = 50_000
#: The kernels that were right, each on a backend, whatever their constants.
_PASSED: set[Any] = set()


@cache
def _has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None


def _without_triton(form: Form) -> str:
    """Why the kernels for CUDA do not apply, if so."""
    if (form.device.type, form.dtype) != ("cuda", torch.float32):
        return f"no compiled code serves {form.dtype} on {form.device.type}"
    if not _has_triton():
        return "Triton is not installed"
    if not torch.version.hip and torch.cuda.get_device_capability(form.device) < (8, 0):
        return "Triton needs a GPU of compute capability 8.0 or more"
    if torch.are_deterministic_algorithms_enabled():
        return "Triton's kernels add in no fixed order"
    return ""


def backend_for(form: Form, tensors: Sequence[Tensor]) -> Backend:
    """The compiled backend. Raises ``Unsuited`` if there is none."""
    if not all(map(is_ordinary, tensors)):
        raise Unsuited("no compiled code serves its kind of tensor")
    if form.device.type == "cpu" and form.dtype in (torch.float32, torch.float64):
        return cpu
    if reason := _without_triton(form):
        raise Unsuited(reason)
    return gpu


@lru_cache(maxsize=256)
def _sweep_for(programs: tuple[Program, ...], form: Form, given: Given) -> Sweep | Unfusable:
    """Derive the sweep for these programs. A refusal is returned, so that it is cached too."""
    try:
        if given.start.choices or any(len(output.parts) > 1 for output in given.start.outputs):
            raise Unfusable("its initial state joins several values")
        return Sweep(programs, form, given)
    except Unfusable as refusal:
        return refusal.copy()
    except RecursionError:
        return Unfusable("it takes too many separate steps at a node")


def _is_worth_a_table(field: Field) -> bool:
    """Whether to multiply a field before the sweep, once for each of its distinct rows.

    A lookup with a row for each node of a large graph would gain nothing by it, and take memory.
    """
    return (
        isinstance(field, Lookup) and not _MANY_ROWS < field.rows.shape[0] == field.table.shape[0]
    )


def run(
    schedule: Schedule,
    cell: Any,
    ndata: Fields,
    edata: Tensors,
    by_name: bool,
    starts: bool,
    reference: Reference,
) -> Tensors:
    """Run a cell as compiled code.

    Returns the fields that the cell writes, or raises ``Unfusable`` with nothing done.

    If it ``starts``, the fields also include what the cell's ``initial_state`` makes of ``x``.
    """
    if not len(schedule.sources):
        raise Unsuited("the graph has no edges")
    call = _Call(schedule, cell, ndata, edata, by_name, starts, reference)
    try:
        backend = backend_for(call.form, call.everything)
        if backend is gpu and not by_name:
            call.require_gain_from_triton()
        return call.run(backend)
    except (Unsuited, Uncompiled):
        if not by_name:  # In torch's operations, a fused sweep is no faster than a planned one.
            raise
    return call.run(in_torch)


class _Call:
    """One call of ``propagate``: its traced cell, its fields, and the sweep derived from them."""

    def __init__(
        self,
        schedule: Schedule,
        cell: Any,
        ndata: Fields,
        edata: Tensors,
        by_name: bool,
        starts: bool,
        reference: Reference,
    ) -> None:
        self._reference, self._by_name = reference, by_name
        self._schedule, self._cell, self._ndata, self._edata = schedule, cell, ndata, edata
        self._starts, self._tables = starts, {key: table_of(x) for key, x in ndata.items()}
        self._given, self.form, start, programs, weights, _ = self._trace()
        self._tensors = weights.tensors
        self.everything = (*self._tables.values(), *edata.values(), *self._tensors)
        if any(t.device != self.form.device for t in self.everything if t.dim()):
            raise Faulty("its tensors are on several devices")
        numbers: dict[Program, int] = {}
        kernels = [0] * (schedule.distinct_degrees[-1] + 1)
        for degree, program in zip(schedule.distinct_degrees, programs, strict=True):
            kernels[degree] = numbers.setdefault(program, len(numbers))
        repeated = frozenset(key for key, field in ndata.items() if _is_worth_a_table(field))
        sweep = _sweep_for(tuple(numbers), self.form, Given(repeated, start))
        if isinstance(sweep, Unfusable):
            raise sweep.copy()
        self._sweep, self._kernels = sweep, tuple(kernels)
        self._check_whole_numbers()

    def _trace(self) -> Trace:
        return trace(
            self._cell, self._schedule, self._tables, self._edata, self._starts, self._by_name
        )

    def _numbers(self, array: Array) -> Tensor:
        """The tensor that an array of whole numbers stands for."""
        if array.kind == "shared":
            return self._tensors[array.name.number]
        return (self._edata if array.kind == "edge" else self._tables)[array.name]

    def _check_whole_numbers(self) -> None:
        """Refuse indices that are out of range, and integers too large to compare as floats."""
        for array, count in self._sweep.choices:
            numbers = self._numbers(array)
            if not numbers.is_cpu or not is_ordinary(numbers):
                # The device reports a number that is out of range, and the host need not wait.
                numbers.new_empty(count).index_select(0, numbers.flatten())
            elif not 0 <= numbers.numpy().min() <= numbers.numpy().max() < count:
                raise Faulty(f"the field {array.name!r} is out of range for {count} options")
        for numbers in map(self._numbers, self._sweep.compared):
            can_be_large = numbers.element_size() > 2 and not numbers.is_meta
            if can_be_large and numbers.double().abs().max() >= LARGEST_WHOLE:
                raise Unfusable(f"it compares whole numbers beyond {LARGEST_WHOLE:,}")

    def run(self, backend: Backend) -> Tensors:
        """Run the sweep on a backend, once that backend has been found to compute it right."""
        self._require_agreement(backend)
        given = self._schedule, self._ndata, self._edata
        with without_autocast(self.form.device):
            return self._fused(backend, *given, self._tensors, steady=False)

    def require_gain_from_triton(self) -> None:
        """Raises ``Unsuited`` unless its kernels are few, and beat ``planned`` on such a batch."""
        choosing.admit(type(self._cell), self.form, self._sweep)
        self._require_agreement(gpu)
        case = torch.is_grad_enabled(), choosing.size_class(self._schedule)
        if case not in self._sweep.is_faster:
            with self._trial_context():
                triton, plain = self._times()
            self._sweep.is_faster[case] = triton < plain
        if not self._sweep.is_faster[case]:
            raise Unsuited("on this GPU, Triton's kernels are no faster for batches of some sizes")

    def _times(self) -> list[float]:
        """The seconds that Triton and the planned engine take on this batch, with any gradients."""
        weights, fields = self._trace().weights, (finite(self._ndata), finite(self._edata))
        engines = (
            partial(self._fused, gpu, self._schedule, tensors=weights.tensors, steady=False),
            partial(self._planned, self._schedule),
        )
        runs = (partial(results, x, *fields, weights.own(), self._sweep.shapes) for x in engines)
        return [choosing.seconds(each, self.form.device) for each in runs]

    @contextmanager
    def _trial_context(self) -> Iterator[None]:
        """A context for trial runs, free of the caller's inference mode, hooks and autocast."""
        with_gradients = torch.is_grad_enabled()
        with (
            torch.inference_mode(False),
            torch.set_grad_enabled(with_gradients),
            hidden_from_hooks(),
            without_autocast(self.form.device),
        ):
            yield

    def _require_agreement(self, backend: Backend) -> None:
        """Raise unless the backend agrees with the planned engine. The answer is remembered."""
        case, verdicts = (backend, torch.is_grad_enabled()), self._sweep.verdicts
        if case not in verdicts and self._has_values():
            verdicts[case] = self._verdict(backend)
        if refusal := verdicts.get(case):
            raise refusal.copy()

    def _has_values(self) -> bool:
        """Whether the tensors hold numbers to compare, unlike meta and fake ones."""
        return self.form.device.type != "meta" and all(map(is_ordinary, self.everything))

    def _fused(
        self,
        backend: Backend,
        schedule: Schedule,
        ndata: Fields,
        edata: Tensors,
        tensors: Sequence[Tensor],
        steady: bool,
    ) -> Tensors:
        """Run the sweep over a graph. If it is ``steady``, fixed numbers stand for random ones."""
        layout = schedule.plan(Layout, self._kernels, backend.lanes_for(schedule))
        job = Job(schedule, layout, self.form.dtype, self.form.device, {}, {}, [])
        return self._sweep.run(
            backend, job, Inputs(job, ndata, edata, tensors, steady).of(self._sweep)
        )

    def _planned(self, schedule: Schedule, ndata: Fields, edata: Tensors) -> Tensors:
        """Run the reference, with fields in the types that the trace saw under any autocast."""
        fields = {key: dense(ndata[key]).to(dtype) for key, _, dtype in self._given.nodes}
        edata = {key: edata[key].to(dtype) for key, _, dtype in self._given.edges}
        if self._starts:
            fields |= self._cell.initial_state(fields["x"])
        return self._reference(schedule, self._cell, fields, edata, self.form.device)

    def _verdict(self, backend: Backend) -> Unfusable | None:
        """Why the sweep's kernels are wrong on a sample of this batch; None if they are right."""
        case = backend, self.form.dtype, self.form.device, torch.is_grad_enabled()
        kernels = {(kernel.outline, case) for kernel in self._sweep.kernels}
        if kernels <= _PASSED:
            return None
        for field in self._ndata.values():
            if isinstance(field, Lookup):
                checked_rows(field)
        try:
            with self._trial_context():
                wrong = self._disagreement(backend)
        except Uncompiled as error:
            return error.copy()
        except RecursionError:
            return Unfusable("it takes too many separate steps at a node")
        except (CellError, RuntimeError, IndexError) as error:  # Its nodes are the sample's.
            raise Faulty(f"it raises {error!r}") from None
        if wrong:
            return Unfusable(f"its trace got {wrong} wrong on the first batch")
        _PASSED.update(kernels)
        return None

    def _disagreement(self, backend: Backend) -> str:
        """Name what the backend gets wrong on a sample of the batch, or give ""."""
        graph, ndata, edata = sample_of(self._schedule, self._kernels, self._ndata, self._edata)
        weights = self._trace().weights  # What the cell makes of them is not in the caller's graph.
        engines = (
            partial(self._fused, backend, graph, tensors=weights.tensors, steady=True),
            partial(self._planned, graph),
        )
        return disagreement(engines, ndata, edata, weights.own(), self._sweep.draws)

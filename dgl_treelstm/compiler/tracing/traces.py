"""Tracing a cell as it is now: the entry to this package."""

from __future__ import annotations

import gc
import operator
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from dgl_treelstm.compiler.expressions import Unfusable, Unsuited
from dgl_treelstm.compiler.torch_internals import has_hooks, is_autocasting, require_plain_torch
from dgl_treelstm.engines.schedule import Schedule

from .effects import Contents, Effect, ids, rehearse
from .programs import Trace, Tracer
from .recorder import Tapes
from .sealed import Code
from .tape import Form, Schemes

_MOST_CELLS, _MOST_CASES = 64, 256
#: A cell whose numbers change at every call would add steps without end.
_MOST_STEPS = 10_000
#: Those that no thread is using.
_IDLE: list[Tapes] = []
_THREAD = threading.local()


class _Snapshot:
    """What is known of a cell for as long as nothing within it is replaced."""

    def __init__(self, cell: Any) -> None:
        contents = Contents(cell)
        tensors = [x for x in contents.others if issubclass(type(x), Tensor)]
        is_plain = len(tensors) == len(contents.others) and not contents.foreign
        code = Code(contents.holders)
        self.is_sealed = is_plain and code.is_sealed
        self._code = code.references if self.is_sealed else list
        self._holders = [x for x in contents.holders if x is not cell]
        self.floats = [x for x in tensors if x.is_floating_point()][:1]
        self.has_hooks = any(isinstance(x, nn.Module) and has_hooks(x) for x in self._holders)
        references = self.references(cell)
        # While they are held, no other objects can get their ids.
        self.ids, self._held = ids(references), references if self.is_sealed else None
        #: The numbers of children and so on that were rehearsed; of a sealed cell, its traces.
        self.cases: dict[Hashable, Any] = {}

    def references(self, cell: Any) -> list[Any]:
        """All that the cell refers to now; of a sealed cell, also what its code looks up."""
        return gc.get_referents(cell, *self._holders) + self._code()

    def holds_for(self, references: list[Any]) -> bool:
        """Whether these are the very objects that it was taken of."""
        if self._held is None:
            return ids(references) == self.ids
        # This is all the work that a sealed cell needs at each call, and it is twice as fast so.
        return len(references) == len(self._held) and all(map(operator.is_, references, self._held))


class _KnownCell:
    """A cell that has been traced. While ``owner`` lives, no other object has its id."""

    def __init__(self, cell: Any) -> None:
        self.state, self.effect, key = _Snapshot(cell), "", id(cell)
        try:
            self.owner = weakref.ref(cell, lambda _: _KNOWN.pop(key, None))
        except TypeError:
            self.owner = cell


_KNOWN: dict[int, _KnownCell] = {}


def _known(cell: Any) -> _KnownCell:
    if (known := _KNOWN.get(id(cell))) is None:
        if len(_KNOWN) >= _MOST_CELLS:
            _KNOWN.pop(next(iter(_KNOWN), 0), None)
        known = _KNOWN[id(cell)] = _KnownCell(cell)
    return known


def hidden_from_hooks() -> Any:
    """A context that is hidden from the caller's hooks on saved tensors, as of checkpointing."""
    return torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved)


def without_autocast(device: torch.device) -> Any:
    return torch.autocast(device.type, enabled=False) if is_autocasting() else nullcontext()


def _form(nodes: Mapping[str, Tensor], edges: Mapping[str, Tensor], own: list[Tensor]) -> Form:
    """The shapes and types of a sweep's fields. ``own`` has one of the cell's weights, if any.

    Under autocast the sweep runs in the weights' precision, which a long recurrence needs.
    """
    fields, autocasts = (*nodes.values(), *edges.values()), is_autocasting()
    everything = (*own, *fields) if autocasts else (*fields, *own)
    dtype = next((t.dtype for t in everything if t.is_floating_point()), None)
    if dtype is None or not fields:
        raise Unfusable("it has no floating-point fields")

    def schemes(given: Mapping[str, Tensor]) -> Schemes:
        return tuple(
            (key, t.shape[1:], dtype if autocasts and t.is_floating_point() else t.dtype)
            for key, t in given.items()
        )

    return Form(schemes(nodes), schemes(edges), dtype, fields[0].device)


@contextmanager
def _recording(known: _KnownCell, device: torch.device) -> Iterator[Tapes]:
    """Lend a set of tapes to this thread, and remember if the cell turns out to have effects."""
    try:
        tapes = _IDLE.pop()
    except IndexError:
        tapes = Tapes()
    _THREAD.is_recording = True
    try:
        with without_autocast(device):
            yield tapes
    except Effect as effect:
        known.effect = str(effect)
        raise
    finally:
        _THREAD.is_recording = False
        if not known.effect and tapes.steps < _MOST_STEPS:  # Else the cell may hold stand-ins.
            _IDLE.append(tapes)


def _traced(
    cell: Any,
    fields: tuple[Mapping[str, Tensor], Mapping[str, Tensor]],
    cases: Sequence[Hashable],
    work: Callable[[Tracer, Form], Trace],
) -> Trace:
    """Do ``work`` with a tracer, unless the cell is sealed and its trace is still valid.

    A cell that meets new ``cases`` (numbers of children, or its start) is first tried on a copy.
    """
    if getattr(_THREAD, "is_recording", False):
        raise Unsuited("it runs within another cell")
    require_plain_torch()
    if (known := _known(cell)).effect:
        raise Effect(known.effect)
    state = known.state
    if not state.holds_for(before := state.references(cell)):
        state = known.state = _Snapshot(cell)
        before = state.references(cell)
    if state.has_hooks:
        raise Unfusable("a layer has hooks")
    if len(state.cases) > _MOST_CASES:
        state.cases = {}
    form = _form(*fields, state.floats)
    key = (form, torch.get_default_dtype(), *cases) if state.is_sealed else None
    found: Trace | None = state.cases.get(key)
    if found and found.weights.are_as_they_were():
        return found
    with _recording(known, form.device) as tapes:
        trials = dict.fromkeys((case, torch.is_grad_enabled()) for case in cases)
        if not state.is_sealed and not trials.keys() <= state.cases.keys():
            with hidden_from_hooks():
                rehearse(cell, lambda twin: work(Tracer(twin, tapes, form.device, True), form))
            state.cases |= trials
        found = work(Tracer(cell, tapes, form.device, False), form)
    if not ids(state.references(cell)) == ids(before) == state.ids:
        raise Unfusable("it changed while it was traced")
    if state.is_sealed and found.weights.can_be_kept:
        found.weights.samples.clear()
        state.cases[key] = found
    return found


def trace(
    cell: Any,
    schedule: Schedule,
    nodes: Mapping[str, Tensor],
    edges: Mapping[str, Tensor],
    starts: bool,
    at_any_cost: bool = True,
) -> Trace:
    """What the cell writes at this graph's nodes; if it ``starts``, from the field ``x``.

    Unless ``at_any_cost``, a trace that would take longer than it saves is refused.
    """
    cases = (*schedule.distinct_degrees, *["start"] * starts)
    return _traced(
        cell,
        (nodes, edges),
        cases,
        lambda tracer, form: tracer.trace(form, schedule, starts, at_any_cost),
    )


def starts_row_by_row(cell: Any, table: Tensor, num_nodes: int) -> bool:
    """Whether ``initial_state`` gives equal results for equal rows, whatever the other rows are."""
    sizes = table.shape[0], num_nodes
    try:
        _traced(cell, ({"x": table}, {}), ["start"], lambda tracer, form: tracer.start(form, sizes))
    except Unfusable:
        return False
    return True

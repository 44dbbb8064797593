"""Calling a cell's functions on stand-ins, to learn what it computes at any node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.compiler.expressions import Faulty, Program, Unfusable, Unsuited
from dgl_treelstm.engines.dgl_functions import in_torch
from dgl_treelstm.engines.schedule import Schedule
from dgl_treelstm.engines.views import ID, Edges, Nodes

from .effects import KEEPS, Effect, withdraw
from .interpreter import program_of
from .recorder import Recorder, Tapes, Verifier
from .tape import Form, NodeCount, Schemes, Setting, Step, parts
from .vocabulary import MOVES, meaning_of
from .weights import Weights

_ALL, _NOTHING = NodeCount(1), Program(())
_YES, _NO = (bool, True), (bool, False)
#: Each number of children up to this one is traced by itself.
_FEW_CHILDREN = 16
#: Tracing takes longer with each child, whereas the planned engine gets whole tensors of them.
_MOST_CHILDREN = 1000


class Trace(NamedTuple):
    """What a cell computes in one call of ``propagate``."""

    given: Form
    #: With the fields that ``initial_state`` makes.
    form: Form
    start: Program
    #: For each number of children.
    programs: tuple[Program, ...]
    weights: Weights
    #: For each number of children above 0, the last step of the recording that served it.
    recordings: tuple[Step, ...] = ()


class _View:
    """The ``nodes`` or ``edges`` that a cell's function is called with during a recording."""

    def __init__(self, recorder: Recorder, **parts: Any) -> None:
        self._recorder = recorder
        vars(self).update(parts)

    def batch_size(self) -> Any:
        return self._recorder.count(_ALL)

    def __len__(self) -> int:
        return self._recorder.length(_ALL)


class _Nodes(_View, Nodes):
    def nodes(self) -> Tensor:
        return self.data[ID]


class _Edges(_View, Edges):
    def edges(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.src[ID], self.dst[ID], self.data[ID]


def _named(schemes: Schemes, tensors: Sequence[Tensor]) -> dict[str, Tensor]:
    return dict(zip([*[scheme[0] for scheme in schemes], ID], tensors, strict=True))


def _call_functions(recorder: Recorder, cell: Any, starts: bool) -> None:
    """Call the cell's functions in an engine's order; if it ``starts``, only ``initial_state``."""
    (nodes, edges, *_), degree, _ = recorder.setting
    do, results = recorder.do, {}
    if starts:
        results = cell.initial_state(_named(nodes, do("at_nodes", _NO)[0])["x"])
    elif degree or getattr(cell, "_reduces_leaves", False):
        src, dst, data = map(_named, (nodes, nodes, edges), do("at_edges"))
        messages = cell.message_func(_Edges(recorder, src=src, dst=dst, data=data))
        own, mail = do("at_nodes", _YES, *recorder.rows_of(messages))
        mailbox = dict(zip(messages, mail, strict=True))
        results = cell.reduce_func(_Nodes(recorder, data=_named(nodes, own), mailbox=mailbox))
    if not starts and (apply := getattr(cell, "apply_node_func", None)) is not None:
        own, reduced = do("at_nodes", _NO, *recorder.rows_of(results))
        data = _named(nodes, own) | dict(zip(results, reduced, strict=True))
        results = apply(_Nodes(recorder, data=data, mailbox=None))
    values = recorder.rows_of(results)
    do("finish", (tuple, *results), *values)


def _record_once(recorder: Recorder, cell: Any, starts: bool) -> Step:
    """Record one pass through the cell's functions, and return its last step."""
    try:
        with recorder:
            _call_functions(recorder, cell, starts)
    except Exception as error:
        recorder.refusal = recorder.refusal or Faulty(f"it raises {error!r}")
    if stand_ins := recorder.escaped():
        withdraw(stand_ins)
        raise Effect(KEEPS)
    if recorder.refusal:
        raise recorder.refusal.copy()
    return recorder.step


def _sizes_of_calls(schedule: Schedule) -> set[int]:
    """Each number of nodes or edges that the other engines hand to a function."""
    levels, degrees = schedule.levels, schedule.degrees
    buckets = np.unique(levels * (degrees.max() + 1) + degrees, return_counts=True)[1]
    edges = np.bincount(levels[schedule.destinations])
    return {*buckets.tolist(), *np.bincount(levels).tolist(), *edges.tolist()} - {0}


def beyond_its_numbers(recording: Step) -> int:
    """A number of children above every bound in a recording, such as that of ``m[:, :256]``."""
    calls = (step.call for step in recording.path() if not isinstance(step.call[0], str))
    moves = (call for call in calls if meaning_of(call[0], {}).name in {*MOVES, "setitem"})
    return 2 + max([_FEW_CHILDREN, *(abs(x) for c in moves for x in parts(c) if type(x) is int)])


class Tracer:
    """Records one cell, for one call of ``propagate``."""

    def __init__(self, cell: Any, tapes: Tapes, device: torch.device, rehearses: bool) -> None:
        self._cell, self._tapes, self._rehearses = cell, tapes, rehearses
        self._weights, self._default = Weights(device), torch.get_default_dtype()

    def _recorded(
        self, cell: Any, setting: Setting, starts: bool, sizes: Callable[[], Iterable[int]]
    ) -> tuple[Step, Program]:
        """Record the cell for one number of children, and return the last step and the program.

        A new recording is made twice, which shows whether the cell repeats itself. A cell that
        asked for ``len`` must also make the same calls with each of the ``sizes``.
        """
        weights = self._weights
        recorder = Recorder(self._tapes, setting, weights)
        end = _record_once(recorder, cell, starts)
        if self._rehearses or not end.programs:
            known = len(weights.tensors)
            again = _record_once(Recorder(self._tapes, setting, weights), cell, starts)
            if len(weights.tensors) > known:
                raise Unfusable("it uses a tensor that is made outside torch's functions")
            if again is not end:
                raise Effect("it does not do the same twice")
        weights.can_be_kept &= not recorder.was_measured
        for size in sizes() if recorder.was_measured else ():
            _record_once(Verifier(recorder, size), cell, starts)
        program = program_of(end, setting, weights.sample)
        if isinstance(program, Unfusable):
            raise program.copy()
        assert program is not None, "a tape fits the number of children that it was made for"
        return end, program

    def start(self, form: Form, sizes: Iterable[int]) -> Trace:
        """What ``initial_state`` makes of the field ``x``, if equal rows give equal rows."""
        _, program = self._recorded(
            self._cell, Setting(form, 0, self._default), True, lambda: sizes
        )
        if program.draws:
            raise Unfusable("its initial state is random")
        return Trace(form, form.with_outputs(program), program, (), self._weights)

    def _for_all_from(self, end: Step, setting: Setting) -> Program | None:
        """The one program for this number of children and all higher ones, if there is one.

        There is if the cell never learns the number, and cuts no child off.
        """
        if setting.degree <= _FEW_CHILDREN or setting.degree < (wide := beyond_its_numbers(end)):
            return None
        first, second = (
            program_of(end, setting._replace(degree=degree), self._weights.sample)
            for degree in (wide, 2 * wide - 1)
        )
        return first if isinstance(first, Program) and first == second else None

    def _inner(
        self, cell: Any, form: Form, schedule: Schedule, at_any_cost: bool
    ) -> list[tuple[Step, Program]]:
        """The recording and the program for each number of children above 0 in the graph."""
        found: list[tuple[Step, Program]] = []
        end, sizes = None, partial(schedule.plan, _sizes_of_calls)
        if (degrees := schedule.distinct_degrees[1:])[0] > _MOST_CHILDREN:
            end, _ = self._recorded(cell, Setting(form, _FEW_CHILDREN, self._default), False, sizes)
        for degree in degrees:
            setting = Setting(form, degree, self._default)
            if end and (for_all := self._for_all_from(end, setting)):
                return found + [(end, for_all)] * (len(degrees) - len(found))
            if degree > _MOST_CHILDREN and not at_any_cost:
                raise Unsuited(
                    f"it asks for the number of children, and a node has over {_MOST_CHILDREN:,}"
                )
            # Functions that were told nothing about the number of children make the same calls.
            program = end and program_of(end, setting, self._weights.sample)
            if end is None or not isinstance(program, Program):
                end, program = self._recorded(cell, setting, False, sizes)
            found.append((end, program))
        return found

    def trace(self, given: Form, schedule: Schedule, starts: bool, at_any_cost: bool) -> Trace:
        """Trace the initial state if the sweep ``starts``, then the leaves and the inner nodes."""
        form, start, cell, leaves = given, _NOTHING, in_torch(self._cell), _NOTHING
        if starts:
            _, form, start, *_ = self.start(given, [schedule.num_nodes])
        if getattr(cell, "apply_node_func", None) is not None or cell is not self._cell:
            sizes = partial(schedule.plan, _sizes_of_calls)
            _, leaves = self._recorded(cell, Setting(form, 0, self._default), False, sizes)
        later = form.with_outputs(leaves)
        ends, inner = zip(*self._inner(cell, later, schedule, at_any_cost), strict=True)
        # Above the first level, the functions can see the fields that they have added.
        latest = later.with_outputs(inner[0])
        if len(latest.nodes) > len(later.nodes):
            again = tuple(
                program for _, program in self._inner(cell, latest, schedule, at_any_cost)
            )
            if again != inner:
                raise Unfusable("it does otherwise once the fields that it adds are there")
        return Trace(given, form, start, (leaves, *inner), self._weights, ends)

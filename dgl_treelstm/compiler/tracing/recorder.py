"""Running a cell's function on stand-ins, and following its calls of torch along a tape.

``make_fx`` and dispatch modes import torch's compiler, which takes longer than a short run; a
function mode imports nothing, and also sees ``tolist`` and ``numpy``.
"""

from __future__ import annotations

import gc
import numbers
import operator
import sys
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from dgl_treelstm.compiler.expressions import Faulty, Unfusable
from dgl_treelstm.compiler.torch_internals import is_autocasting

from .sizes import COUNTS, Sizes
from .tape import Call, NodeCount, Setting, Step, Value, parts
from .vocabulary import meaning_of
from .weights import Weights

#: What ``len`` answers for the number of nodes: a prime that is unlikely to be a width.
_LENGTH = 10_007
_PLAIN = {str, type(None), type(...), torch.dtype, torch.device, torch.memory_format, torch.layout}
_STAND_IN = operator.attrgetter("stand_in")
#: The value, the answer, and the call that counts them.
_HOLDERS = 3
_MOST_VALUES = 2000
_ZERO = torch.zeros((), dtype=torch.int64, device="cpu")


class Tapes:
    """Recordings and their stand-ins, which serve one call of ``propagate`` at a time."""

    def __init__(self) -> None:
        self.starts: dict[Setting, Step] = {}
        #: By their stand-ins' ids.
        self.values: dict[int, Value] = {}
        self.steps = 0

    def add(self, before: Step, call: Call, result: Any) -> Step:
        """Add a call and its result after a step."""
        step = before.next[call] = Step(before, call, result)
        self.values.update((id(x.stand_in), x) for x in step.values[len(before.values) :])
        self.steps += 1
        if step.values != before.values:
            step.answer = _substituted(_STAND_IN, result)
        return step


def _substituted(thaw: Callable[[Any], Any], result: Any) -> Any:
    """A step's result, with a stand-in for each value and each number of nodes in it."""
    if isinstance(result, Value | NodeCount):
        return thaw(result)
    is_nested = isinstance(result, tuple | list)
    return type(result)([_substituted(thaw, item) for item in result]) if is_nested else result


class _Count(Tensor):
    """Stands for a number of nodes. Torch takes it as a size, and shows the mode any other use."""

    def __hash__(self) -> int:
        return int(self)


class Recorder(TorchFunctionMode):
    """The mode under which a cell runs while it is recorded. It sees each call of torch.

    A call that the tape knows is not carried out, but answered with its stand-ins.
    """

    def __init__(self, tapes: Tapes, setting: Setting, weights: Weights) -> None:
        super().__init__()
        self._tapes, self.setting, self._weights = tapes, setting, weights
        self.step = tapes.starts.get(setting) or tapes.starts.setdefault(setting, Step())
        #: The first refusal, even if the cell caught it.
        self.refusal: Unfusable | None = None
        #: Whether ``len`` has given the cell a number of nodes that cannot be followed.
        self.was_measured = False
        self._length, self._with_gradients = _LENGTH, torch.is_grad_enabled()
        self._known = tapes.values.get
        self._counts: list[tuple[Tensor, NodeCount]] = []
        self._sizes: Sizes | None = None
        self._is_busy = False

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        if self._is_busy:
            return function(*arguments, **keywords or {})
        if torch.is_grad_enabled() is not self._with_gradients or is_autocasting():
            if function.__name__ == "_set_grad_enabled":
                return function(*arguments)
            self.refuse("it has an autograd function of its own, or switches gradients or autocast")
        known = self._known
        call = (function, *[known(id(x)) or self._frozen(x) for x in arguments])
        if keywords:
            call += ((dict, *[(tuple, k, self._frozen(x)) for k, x in keywords.items()]),)
        step = self.step.next.get(call)
        if step is None or step.answer is None:
            return self._answer(call, step, arguments, keywords or {})
        self.step = step
        return step.answer

    def do(self, method: str, *arguments: Any) -> Any:
        """Record a call of one of ``Run``'s methods, whose arguments are as a tape holds them."""
        call = (method, *arguments)
        return self._answer(call, self.step.next.get(call), (), {})

    def refuse(self, reason: str, kind: type[Unfusable] = Unfusable) -> NoReturn:
        self.refusal = self.refusal or kind(reason)
        raise kind(reason)

    def rows_of(self, results: Any) -> list[Value]:
        """The values of what a function has returned."""
        if isinstance(results, Mapping):
            values = [self._known(id(x)) for x in results.values()]
            if all(value and value.shape[0] == (1,) for value in values):
                return values  # type: ignore[return-value]
        self.refuse("it does not return a dict of tensors with a row for each node or edge", Faulty)

    def count(self, rows: NodeCount) -> Tensor:
        """The stand-in for a number of nodes."""
        count = _ZERO.as_subclass(_Count)
        self._counts.append((count, rows))
        return count

    def length(self, rows: NodeCount) -> int:
        """A number of nodes for ``len``, which passes on nothing but a plain integer."""
        self.was_measured = True
        return rows.times * self._length

    def escaped(self) -> list[Tensor]:
        """The stand-ins that something holds beside their values and their steps' answers."""
        values = self.step.values
        if max(map(sys.getrefcount, map(_STAND_IN, values)), default=0) <= _HOLDERS:
            return []
        gc.collect(1)
        counts = map(sys.getrefcount, map(_STAND_IN, values))
        return [x.stand_in for x, count in zip(values, counts, strict=True) if count > _HOLDERS]

    def _frozen(self, x: Any) -> Any:
        """An argument as a tape holds it: hashable, and equal only to what torch treats alike."""
        kind = type(x)
        if kind is int:
            is_length = self.was_measured and x > 0 and not x % _LENGTH
            return NodeCount(x // _LENGTH) if is_length else x
        if kind in _PLAIN:
            return x
        if kind is bool or kind is float:
            return kind, x if kind is bool else repr(x)
        if kind is _Count:
            return next((rows for count, rows in self._counts if count is x), NodeCount(0))
        if isinstance(x, Tensor):
            return self._known(id(x)) or self._given(x)
        if isinstance(x, tuple | list):
            return list if kind is list else tuple, *map(self._frozen, x)
        if kind is slice:
            return slice, *map(self._frozen, (x.start, x.stop, x.step))
        if isinstance(x, np.bool_ | numbers.Real):
            plain = x.item() if isinstance(x, np.generic) else x + 0
            if type(plain) in (bool, int, float):
                return self._frozen(plain)
        self.refuse(f"it gives torch a {kind.__name__}")

    def _given(self, x: Tensor) -> Any:
        """The tape's name for a tensor that is not a stand-in, such as a weight."""
        was_busy, self._is_busy = self._is_busy, True
        name = self._weights.name(x)
        self._is_busy = was_busy
        return name

    def _thawed(self, x: Value | NodeCount) -> Tensor:
        return x.stand_in if isinstance(x, Value) else self.count(x)

    def _answer(self, call: Call, step: Step | None, arguments: Any, keywords: Any) -> Any:
        """Answer a call that has no ready answer, and add it to the tape if it is new."""
        if step is None:
            self._is_busy = True
            try:
                if (step := self._expected(call)) is None:
                    if not isinstance(call[0], str) and (
                        result := self._off_the_tape(call, arguments, keywords)
                    ):
                        return result[0]
                    step = self._extended(call)
            except Unfusable as refusal:
                self.refuse(str(refusal), type(refusal))
            finally:
                self._is_busy = False
        if isinstance(step.result, Unfusable):
            self.refuse(str(step.result), type(step.result))
        self._advance(step)
        if type(step.result) is NodeCount and call[0] is Tensor.__len__:
            return self.length(step.result)
        return _substituted(self._thawed, step.result) if step.answer is None else step.answer

    def _off_the_tape(self, call: Call, arguments: Any, keywords: Any) -> tuple[Any] | None:
        """The result of a call that has no place on the tape, because no node's value is in it."""
        function, name = call[0], meaning_of(call[0], keywords).name
        if name in ("mul", "rmul", "eq", "ne") and len(call) == 3 and type(call[1]) is NodeCount:
            if "mul" in name and type(call[2]) is int and call[2] > 0:
                return (self.count(NodeCount(call[1].times * call[2])),)
            if "mul" not in name and call[1] == call[2]:
                return (name == "eq",)
        # Of one argument, these read only the type and the device.
        like = 1 if name.startswith("new_") else 2 if name in ("to", "type_as") else 0
        if 0 < like < len(call) and isinstance(value := call[like], Value):
            empty = self._weights.empty(value.stand_in.dtype, self.setting.form.device)
            call = (*call[:like], self._given(empty), *call[like + 1 :])
            arguments = (*arguments[: like - 1], empty, *arguments[like:])
        if any(isinstance(x, Value | NodeCount) for x in parts(call)):
            return None
        return (self._weights.compute(call, function, arguments, keywords),)

    def _expected(self, call: Call) -> Step | None:
        """The step that a call must be. Only a ``Verifier`` expects one."""
        return None

    def _advance(self, step: Step) -> None:
        self.step = step

    def _extended(self, call: Call) -> Step:
        """A new step for a call, with the shapes of its result or the reason to refuse it."""
        if len(self.step.values) > _MOST_VALUES:
            raise Unfusable("it takes too many separate steps at a node")
        with torch.inference_mode(False), torch.no_grad():
            if self._sizes is None:
                self._sizes = Sizes(self.step, self.setting, self._weights.sample)
            try:
                result = self._sizes.result_of(call)
            except Unfusable as refusal:
                result = refusal.copy()
        return self._tapes.add(self.step, call, result)


class Verifier(Recorder):
    """Requires the calls of an earlier recording, while ``len`` gives a true number of nodes."""

    def __init__(self, earlier: Recorder, length: int) -> None:
        super().__init__(earlier._tapes, earlier.setting, earlier._weights)
        self._length, self._ahead = length, earlier.step.path()[::-1]
        self.step = Step()

    def _matches(self, expected: Any, found: Any) -> bool:
        if type(expected) is NodeCount and type(found) is int:
            return expected.times * self._length == found
        if type(expected) is type(found) is tuple and len(expected) == len(found):
            return all(map(self._matches, expected, found))
        return bool(expected == found)

    def _expected(self, call: Call) -> Step | None:
        return self._ahead[-1] if self._matches(self._ahead[-1].call, call) else None

    def _advance(self, step: Step) -> None:
        self._ahead.pop()

    def _extended(self, call: Call) -> Step:
        raise Unfusable(COUNTS)

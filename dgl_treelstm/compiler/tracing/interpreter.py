"""What a tape computes: each call runs on two made-up nodes, and on their shadows."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.compiler.expressions import (
    EACH,
    Array,
    Expression,
    Output,
    Place,
    Program,
    Unfusable,
    in_order,
    read,
)
from dgl_treelstm.compiler.shared import Shared, mapped
from dgl_treelstm.engines.views import ID

from .operations import Operations
from .pointwise import COMPARISONS, FUNCTIONS, LOGICAL, equal
from .shadows import NODES, Codes, Ordered, Shadows
from .tape import Run, Setting, Step, Value, parts
from .vocabulary import (
    CASTS,
    FACTS,
    FILLS,
    MOVES,
    OPERATIONS,
    call_without_noise,
    dropout_share,
    meaning_of,
    names,
)

#: A cell that tells its children apart needs code for each number of them.
_MOST_ORDERED = 8
#: Sweeps hold whole numbers as floats, and float32 tells them apart up to here.
LARGEST_WHOLE = 1 << 24
#: Parameters of operations whose values become part of the code.
_FIXED = names("dim keepdim p eps training normalized_shape padding_idx")
_UNFOLLOWED = "it calls {} in a way that the tracer does not follow"


def _tensors(value: Any) -> list[Tensor]:
    """The tensors within nested tuples, lists and dicts."""
    return [x for x in parts(value) if isinstance(x, Tensor)]


def program_of(
    end: Step, setting: Setting, sample: Callable[[int], Tensor]
) -> Program | Unfusable | None:
    """The program of the recording that ends at this step, or why there is none.

    The result is None if, with this number of children, the cell might have made other calls.
    """
    degree, known = setting.degree, end.programs
    if degree not in known:
        if None in known.values():
            return None
        try:
            with torch.inference_mode(False), torch.no_grad():
                known[degree] = _interpreted(end.path(), setting, sample)
        except Unfusable as refusal:
            known[degree] = refusal.copy()
        except RecursionError:
            known[degree] = Unfusable("it takes too many separate steps at a node")
    program: Program | Unfusable | None = known[degree]
    return program


def _interpreted(steps: list[Step], setting: Setting, sample: Any) -> Program | None:
    """Interpret a recording with all children alike or, failing that, with each on its own."""
    try:
        return _Interpreter(setting, sample, alike=True).run(steps)
    except Ordered:
        if setting.degree > _MOST_ORDERED:
            raise Unfusable(
                f"it tells children apart, and a node has more than {_MOST_ORDERED}"
            ) from None
        return _Interpreter(setting, sample, alike=False).run(steps)


class _Interpreter(Run):
    """Replays a recording, and keeps a shadow of expressions beside each tensor.

    If children are ``alike``, one expression serves them all, or ``Ordered`` is raised.
    """

    def __init__(self, setting: Setting, sample: Callable[[int], Tensor], alike: bool) -> None:
        super().__init__(NODES, setting, self._weight)
        self.shadows, self._sample, self._alike = Shadows(setting.degree), sample, alike
        self._operations = Operations(self.shadows, self.codes, lambda x: self._shared.get(id(x)))
        self._dtype = setting.form.dtype
        self._alive: dict[int, Tensor] = {}
        self._shadow: dict[int, Tensor] = {}
        self._shared: dict[int, Shared] = {}
        self._compared: dict[Array, None] = {}
        self._program: Program | None = None

    def run(self, steps: list[Step]) -> Program | None:
        for step in steps:
            try:
                result = self.do(step.call)
            except (TypeError, ValueError, IndexError, RuntimeError) as error:
                if isinstance(error, RecursionError):
                    raise
                name = step.call[0] if isinstance(step.call[0], str) else step.call[0].__name__
                raise Unfusable(_UNFOLLOWED.format(name)) from error
            if not self.keep(step.result, result):
                return None
            for value, tensor in zip(parts(step.result), parts(result), strict=True):
                if isinstance(value, Value) and id(tensor) in self._shadow:
                    self._assign_to_nodes(value, self._shadow[id(tensor)], tensor)
        return self._program

    def _assign_to_nodes(self, value: Value, shadow: Tensor, tensor: Tensor) -> None:
        """Mark each row of a tensor made of constants as one node's own.

        Otherwise a sum of ones along the nodes would pass, though it counts them.
        """
        if (owned := self.shadows.owned(shadow.numpy(), value.node_axis)) is not None:
            self._follow(tensor, owned)

    def _weight(self, number: int) -> Tensor:
        tensor = self._sample(number)
        self._alive[id(tensor)], self._shared[id(tensor)] = tensor, Shared(number=number)
        return tensor

    def _follow(self, tensor: Tensor, codes: Codes | Tensor) -> Tensor:
        """Give a tensor its shadow."""
        if tuple(codes.shape) != tensor.shape:
            raise Unfusable(_UNFOLLOWED.format("a function"))
        self._alive[id(tensor)] = tensor
        self._shadow[id(tensor)] = (
            codes if isinstance(codes, Tensor) else torch.from_numpy(np.array(codes, order="C"))
        )
        return tensor

    def codes(self, x: Any) -> Codes:
        """The shadow of any operand: a node's value, a weight or a number."""
        if isinstance(x, np.ndarray):
            return x
        if not isinstance(x, Tensor):
            return self.shadows.constant(x)
        if id(x) in self._shadow:
            return self._shadow[id(x)].numpy()
        if id(x) not in self._shared:
            raise Unfusable("it uses ids of nodes or edges, or the indices of a maximum")
        row = read(Place(Array("shared", self._shared[id(x)]), "shared"), x.numel())
        return self.shadows.codes(row).reshape(x.shape)

    def field(self, row: str, key: str, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        """A made-up field, whose shadow reads the real one. The ids have no shadow."""
        zeros, count = super().field(row, key, shape, dtype), self.rows // NODES
        width, array = math.prod(shape), Array("edge" if row == "edge" else "field", key)
        nodes, codes = np.arange(1, NODES + 1)[:, None], np.empty((NODES, count, width), np.int64)
        if row == "node" or self._alike:
            value = read(Place(array, row, EACH), width)
            codes[:] = self.shadows.codes(value, nodes[..., None], np.arange(count)[:, None])
        else:
            for child in range(count):
                codes[:, child] = self.shadows.codes(read(Place(array, row, child), width), nodes)
        return zeros if key == ID else self._follow(zeros, codes.reshape(zeros.shape))

    def deliver(self, message: Tensor) -> Tensor:
        codes = torch.from_numpy(self.codes(message))
        return self._follow(super().deliver(message), super().deliver(codes))

    def finish(self, keys: tuple[str, ...], *results: Tensor) -> None:
        outputs = []
        for key, tensor in zip(keys, results, strict=True):
            if tensor.dtype != self._dtype or not tensor.numel():
                raise Unfusable(f"it writes the field {key!r} as {tensor.dtype}, or empty")
            outputs.append(
                Output(key, tuple(tensor.shape[1:]), self.shadows.parts(self.codes(tensor)))
            )
        values = in_order(part for output in outputs for part in output.parts)
        self._program = Program(
            tuple(outputs),
            tuple(self._operations.choices.items()),
            tuple(self._compared),
            any(x.op == "read" and x.detail.array.kind == "noise" for x in values),
        )

    def call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        _, name, options, in_place = meaning_of(function, keywords)
        result = call_without_noise(function, arguments, keywords)
        if name in FACTS:
            return result
        if in_place:
            self._require_same_aliases(arguments[0])
        shadows = self._rule(function, name, arguments, keywords, options, in_place, result)
        if shadows is not None and in_place:
            self._shadow[id(arguments[0])].copy_(torch.as_tensor(shadows, device="cpu"))
        elif shadows is not None:
            shadows = shadows if isinstance(shadows, tuple | list) else [shadows]
            for tensor, shadow in zip(_tensors(result), shadows, strict=False):
                self._follow(tensor, shadow)
        return result

    def _require_same_aliases(self, target: Tensor) -> None:
        """Refuse a change in place unless it reaches the same shadows as it does tensors."""

        def aliases(tensors: dict[int, Tensor]) -> set[int]:
            homes = {key: x.untyped_storage().data_ptr() for key, x in tensors.items() if x.numel()}
            return {key for key, home in homes.items() if home == homes.get(id(target))}

        self.codes(target)
        if not target.is_meta and aliases(self._alive) != aliases(self._shadow):
            raise Unfusable("it changes a tensor in place that may share its memory with another")

    def _moved(self, x: Any) -> Any:
        """An argument of a function that only moves elements, with shadows in place of tensors."""
        if not isinstance(x, Tensor):
            return x
        return self._shadow[id(x)] if id(x) in self._shadow else torch.from_numpy(self.codes(x))

    def _rule(
        self,
        function: Any,
        name: str,
        arguments: list[Any],
        keywords: dict[str, Any],
        options: dict[str, Any],
        in_place: bool,
        result: Any,
    ) -> Any:
        """Do to the shadows what a call did to the tensors. None if no new tensor has a shadow."""
        rest = arguments[1:]
        if name in FILLS:
            if _tensors((rest if name != name.strip("_").split("_")[0] else arguments, options)):
                raise Unfusable(_UNFOLLOWED.format(name))
            number = options.get("fill_value", arguments[-1]) if "full" in name else FILLS[name]
            return np.broadcast_to(self._filler(number, result.dtype), result.shape)
        if name in CASTS:
            return self._cast(name, arguments[0], result)
        if name in ("setitem", "copy") and not _tensors(rest[:-1]):
            self._require_dtype("assignment", arguments[0])
            index = rest[0] if name == "setitem" else ...
            codes = self.codes(rest[-1] if name == "setitem" else rest[0])
            self._shadow[id(arguments[0])][index] = torch.from_numpy(codes.copy())
            return None
        if name == "pad" and options.get("mode", "constant") == "constant" and len(rest) == 1:
            if _tensors((rest, options)):
                raise Unfusable(_UNFOLLOWED.format(name))
            filler = self._filler(options.get("value", 0), result.dtype)
            return self._pad(self.codes(arguments[0]), rest[0], filler)
        if name in MOVES and not in_place:
            if _tensors((rest, keywords)) and not name.endswith(("_as", "_tensors")):
                raise Unfusable("it indexes with a tensor")
            if name != "broadcast_tensors" and not name.endswith("_as"):
                kinds = {x.dtype for x in _tensors((arguments, result))}
                if len(kinds) > 1 and not kinds <= {self._dtype, torch.int64, torch.bool}:
                    raise Unfusable(f"its {name} mixes {' and '.join(sorted(map(str, kinds)))}")
            return function(*mapped(self._moved, arguments), **keywords)
        if name in FUNCTIONS and (name not in ("max", "min") or _tensors((rest, keywords))):
            if function is Tensor.where:
                arguments = [rest[0], arguments[0], *rest[1:]]
            return self._pointwise(name, arguments, options, result)
        if name not in OPERATIONS:
            raise Unfusable(f"it calls {name}")
        self._require_dtype(name, _tensors(result)[0])
        options.pop("dtype", None)
        operation = getattr(self._operations, name)
        bound = inspect.signature(operation).bind(*arguments, **options).arguments
        if _tensors([bound[key] for key in _FIXED & bound.keys()]):
            raise Unfusable(f"it gives {name} a tensor for a number")
        if name == "dropout" and not dropout_share(arguments, options):
            return None
        return operation(*arguments, **options)

    def _require_dtype(self, name: str, result: Tensor) -> None:
        if result.dtype != (torch.bool if name in LOGICAL else self._dtype):
            raise Unfusable(f"its {name} gives {result.dtype}, among floats of {self._dtype}")

    def _filler(self, number: Any, dtype: torch.dtype) -> Codes:
        """The code of a number, rounded as a tensor of this type would hold it."""
        return self.codes(float(torch.full((), number, dtype=dtype, device="cpu")))

    def _cast(self, name: str, x: Tensor, result: Tensor) -> Any:
        if name == "data":
            return self.shadows.map(FUNCTIONS["detach"], self.codes(x))
        if result is x:
            return None
        if result.dtype == torch.bool and not self._is_rounded(x):
            return self.shadows.map(lambda x: 1 - equal(x, 0), self.codes(x))
        is_exact = result.dtype == torch.int64 and not x.is_floating_point()
        if (
            x.is_complex()
            or result.device != x.device
            or not (is_exact or result.dtype == self._dtype)
        ):
            raise Unfusable(f"it moves values to {result.dtype} on {result.device}")
        return self.codes(x)

    def _is_rounded(self, x: Tensor) -> bool:
        """Whether torch would work with it in another precision than the sweep does."""
        return x.is_complex() or (x.is_floating_point() and x.dtype != self._dtype)

    @staticmethod
    def _pad(x: Codes, pad: Sequence[int], filler: Codes) -> Codes:
        pairs = list(zip(pad[::2], pad[1::2], strict=True))[::-1]
        return np.pad(x, [(0, 0)] * (x.ndim - len(pairs)) + pairs, constant_values=filler)

    def _pointwise(self, name: str, arguments: Any, options: Any, result: Tensor) -> Codes:
        self._require_dtype(name, result)
        operands = _tensors((arguments, options))
        for x in operands:
            if self._is_rounded(x) and (x.dim() or x.is_complex() or name in LOGICAL):
                raise Unfusable(f"its {name} takes {x.dtype}, among floats of {self._dtype}")
        compares_whole = name in COMPARISONS and not any(x.is_floating_point() for x in operands)

        def function(*values: Expression) -> Any:
            supply = iter(values)
            plain = mapped(
                lambda x: next(supply) if isinstance(x, Tensor) else x, (arguments, options)
            )
            found = FUNCTIONS[name](*plain[0], **plain[1])
            if compares_whole:
                self._note_compared(found, operands)
            return found

        return self.shadows.map(function, *map(self.codes, operands))

    def _note_compared(self, comparison: Expression, operands: list[Tensor]) -> None:
        """Note which integers are compared. The sweep compares floats, so they must be small."""
        kinds = [torch.iinfo(x.dtype) for x in operands if x.dtype != torch.bool]
        least = max([-LARGEST_WHOLE, *(kind.min - 1 for kind in kinds)])
        most = min([LARGEST_WHOLE, *(kind.max + 1 for kind in kinds)])
        if comparison.op == "sub":  # ``ne`` is one less ``eq``.
            comparison = comparison.arguments[1]
        for x in comparison.arguments:
            x = x.arguments[0] if x.op == "spread" else x
            if x.op == "constant" and not least < x.detail < most:
                raise Unfusable(f"it compares whole numbers with {x.detail:.0f}")
            if x.op == "read":
                self._compared[x.detail.array] = None

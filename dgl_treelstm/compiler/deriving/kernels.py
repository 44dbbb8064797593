"""The forward and backward pass for one kind of node."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from dgl_treelstm.compiler.expressions import Array, Expression, Place, Program, in_order

from .fields import resolver
from .gradients import Gradients, differentiate
from .hoisting import hoister
from .stages import Loop, Multiply, Stage, Stager


def _arrays(stage: Stage) -> Iterator[Array]:
    """The arrays that a stage reads or writes."""
    if isinstance(stage, Multiply):
        yield from (stage.source, stage.target)
        return
    yield from (x.detail.array for x in in_order(w.value for w in stage.writes) if x.op == "read")
    yield from (write.place.array for write in stage.writes)


class Pass:
    """The stages that a node goes through, forward or backward, and the arrays that they touch."""

    def __init__(self, stages: tuple[Stage, ...]) -> None:
        self.stages = stages
        self.arrays = list(dict.fromkeys(a for stage in stages for a in _arrays(stage)))
        self.weights = list(dict.fromkeys(s.weight for s in stages if not isinstance(s, Loop)))
        #: For a backend to keep what it has compiled.
        self.compiled: dict[Any, Any] = {}


class Backward(Pass):
    """A backward pass, and what it needs kept from the forward pass."""

    def __init__(self, stager: Stager, kernel: Kernel, gradients: Gradients) -> None:
        additions, products = gradients
        for place, value in additions:
            stager.write(place, value, "add")
        #: A weight, and the two arrays whose product over the whole sweep is its gradient.
        self.products = [
            (weight, stager.gather(left), stager.gather(right)) for weight, left, right in products
        ]
        super().__init__(stager.finish())
        factors = [array for _, *arrays in self.products for array in arrays]
        needed = [a for a in dict.fromkeys((*self.arrays, *factors)) if a.kind == "work"]
        #: The forward pass's work arrays that it needs, and its own that are factors. These have a
        #: row for every node, while others serve one level at a time.
        self.kept = [array for array in needed if array in kernel.forward.arrays]
        self.multiplied = [array for array in needed if array in factors and array not in self.kept]
        whole = [array.name for array in (*self.kept, *self.multiplied)]
        #: How many numbers both kinds hold for each node, and for each edge.
        self.widths = [sum(w.width for w in whole if w.per_edge == kind) for kind in (False, True)]
        #: The inputs whose gradients it adds to.
        self.added = [array for array in kernel.inputs if Array("gradient", array) in self.arrays]
        #: The states whose gradients it adds to, at the children.
        self.reaches = {p.array.name for p, _ in additions if p.array.name.kind == "state"}


class Given(NamedTuple):
    """How a sweep gets its fields."""

    #: Those that are lookups.
    repeated: frozenset[str]
    #: What it makes of the field ``x`` itself.
    start: Program


class Kernel:
    """The code for one kind of node: its forward pass, and backward passes made on demand."""

    def __init__(self, program: Program, written: frozenset[str], given: Given) -> None:
        resolve, hoist = resolver(written, given.start), hoister(given.repeated)
        self.writes: list[tuple[Place, Expression]] = []
        for key, _, parts in program.outputs:
            start = 0
            for part in parts:
                place = Place(Array("state", key), "node", start=start)
                self.writes.append((place, hoist(resolve(part))))
                start += part.width
        self.forward = Pass(self._forward().finish())
        self._backward: dict[Gradients, Backward] = {}

    def _forward(self) -> Stager:
        stager = Stager()
        for place, value in self.writes:
            stager.write(place, value)
        return stager

    @cached_property
    def again(self) -> Pass:
        """The forward pass for when the states are known, which only fills the work arrays."""
        stages = (
            s._replace(writes=tuple(w for w in s.writes if w.place.array.kind == "work"))
            if isinstance(s, Loop)
            else s
            for s in self.forward.stages
        )
        return Pass(tuple(s for s in stages if not isinstance(s, Loop) or s.writes))

    @cached_property
    def _values(self) -> list[Expression]:
        return in_order(value for _, value in self.writes)

    @cached_property
    def inputs(self) -> list[Array]:
        """What must be there before the sweep."""
        arrays = [a for a in self.forward.arrays if a.kind not in ("work", "state")]
        return arrays + [Array("weight", weight.matrix) for weight in self.forward.weights]

    @cached_property
    def places(self) -> list[Place]:
        """All that it reads."""
        return [x.detail for x in self._values if x.op == "read"]

    @cached_property
    def optional(self) -> set[Array]:
        """The arrays that it reads for some of the fields only."""
        used: dict[Array, set[Array]] = {}
        for place, value in self.writes:
            arrays = (x.detail.array for x in in_order([value]) if x.op == "read")
            used.setdefault(place.array, set()).update(arrays)
        return set.union(*used.values()) - set.intersection(*used.values())

    @cached_property
    def outline(self) -> tuple[Any, ...]:
        """The computation, without its constants."""
        numbers = {x: number for number, x in enumerate(self._values)}
        steps = (
            (x.op, x.width, x.op != "constant" and x.detail, *map(numbers.get, x.arguments))
            for x in self._values
        )
        return *steps, *((place, numbers[value]) for place, value in self.writes)

    def backward(
        self, wanted: Iterable[Array], live: Collection[Array], inner: Collection[Array]
    ) -> Backward:
        """The backward pass from the gradients of the ``live`` states to the ``wanted`` inputs.

        The ``inner`` states have gradients only from other nodes.
        """
        writes = [write for write in self.writes if write[0].array in live]
        states = (place.array for place, _ in self.writes)
        gradients = differentiate(writes, {*wanted, *states}, inner)
        if gradients not in self._backward:
            stager = self._forward()
            stager.finish()
            self._backward[gradients] = Backward(stager, self, gradients)
        return self._backward[gradients]


kernel_for = lru_cache(maxsize=256)(Kernel)

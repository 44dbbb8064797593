"""What a cell computes at one node, as expressions whose values are vectors.

Equal expressions are the same object. An expression of width 1 broadcasts against any other. One
that is ``per_edge`` has a value for each child; the others have one for the node.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from .shared import Shared

T = TypeVar("T")
#: In the place of a child's number: every child in turn.
EACH = -1
#: The comparisons give 1 or 0. ``spread`` only widens its argument, or repeats it for each child.
#: ``ruled`` is its first argument, with a gradient for the others that its ``detail`` gives.
POINTWISE = frozenset(
    ("add", "sub", "mul", "div", "gt", "ge", "eq", "where", "detach", "spread", "ruled")
) | frozenset(("exp", "log", "sqrt", "tanh", "sigmoid", "erf", "sin", "cos"))


class Unfusable(Exception):
    """The fused engine does not apply. The message completes "it cannot be fused, because …"."""

    def copy(self) -> Unfusable:
        """The same refusal without a traceback, which would keep tensors alive in a cache."""
        return type(self)(*self.args)


class Faulty(Unfusable):
    """A refusal because the cell itself raises or is wrong. The planned engine will say where."""


class Unsuited(Unfusable):
    """A refusal whose cause is not the cell but how or where it is called, such as the device."""


class Array(NamedTuple):
    """A matrix that a sweep reads or writes.

    ``field``, ``edge``: given to the sweep.  ``state``: a field that it writes.  ``shared``: the
    same row for all nodes.  ``hoisted``: an expression, worked out beforehand.  ``noise``: random
    numbers.  ``work``: values between stages.  ``gradient``: that of another array.
    """

    kind: str
    name: Any


class Place(NamedTuple):
    """Where in an array a node reads or writes: whose row, and from which column on."""

    array: Array
    #: Whose row: ``node``, ``child``, ``edge`` or ``shared``; in a work array, which is in the
    #: order of the sweep, ``step`` or ``step edge``.
    row: str
    child: int = EACH
    start: int = 0

    @property
    def per_edge(self) -> bool:
        return self.row in ("child", "edge", "step edge") and self.child == EACH


class Weight(NamedTuple):
    """The matrix of a product, which is ``x @ matrix.T + bias``, or ``x @ matrix`` if backward."""

    matrix: Shared
    backward: bool = False
    bias: Shared | None = None


class Expression:
    """A vector that is computed at each node, or at each edge, from other expressions.

    ``op`` is one of ``POINTWISE``, or one of these, with its ``detail``:

    ==============  ==================  ==================================================
    ``constant``    the number
    ``read``        a ``Place``
    ``degree``                          the number of children
    ``position``                        the child's number
    ``column``      the first           each element's own column
    ``product``     a ``Weight``        of the arguments, side by side
    ``embedding``   table, padding row  the row that the argument names
    ``columns``     the first           a part of a product or an embedding
    ``children``    ``sum`` or ``max``  over the children
    ``across``      ``sum`` or ``max``  over the elements
    ==============  ==================  ==================================================
    """

    __slots__ = ("__weakref__", "arguments", "detail", "op", "per_edge", "width")
    op: str
    arguments: tuple[Expression, ...]
    width: int
    per_edge: bool
    detail: Any

    def __add__(self, other: Operand) -> Expression:
        return apply("add", self, other)

    def __sub__(self, other: Operand) -> Expression:
        return apply("sub", self, other)

    def __rsub__(self, other: Operand) -> Expression:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Expression:
        return apply("mul", self, other)

    def __truediv__(self, other: Operand) -> Expression:
        return apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Expression:
        return apply("div", other, self)

    def __neg__(self) -> Expression:
        return self * -1

    def __gt__(self, other: Operand) -> Expression:
        return apply("gt", self, other)

    def __ge__(self, other: Operand) -> Expression:
        return apply("ge", self, other)

    def __lt__(self, other: Operand) -> Expression:
        return apply("gt", other, self)

    def __le__(self, other: Operand) -> Expression:
        return apply("ge", other, self)

    __radd__, __rmul__ = __add__, __mul__


Operand = Expression | float
_MADE: WeakValueDictionary[Hashable, Expression] = WeakValueDictionary()


def make(
    op: str,
    arguments: tuple[Expression, ...] = (),
    width: int = 1,
    per_edge: bool = False,
    detail: Hashable = None,
) -> Expression:
    """The one expression with these parts, which is made if it does not exist yet."""
    # Python takes -0.0 for 0.0, and no NaN for another.
    key = op, arguments, width, per_edge, repr(detail) if op == "constant" else detail
    made = _MADE.get(key)
    if made is None:
        made = Expression()
        made.op, made.arguments, made.width, made.per_edge, made.detail = *key[:4], detail
        made = _MADE.setdefault(key, made)
    return made


def constant(number: float) -> Expression:
    return make("constant", detail=float(number))


ZERO, ONE, DEGREE, POSITION = (
    constant(0),
    constant(1),
    make("degree"),
    make("position", (), 1, True),
)
#: Adding it changes no number, whereas adding zero makes 0 of -0.
NOTHING = constant(-0.0)
_NEUTRAL = {"add": NOTHING, "sub": ZERO, "mul": ONE, "div": ONE}


def read(place: Place, width: int) -> Expression:
    return make("read", (), width, place.per_edge, place)


def _expressions(operands: Iterable[Operand]) -> tuple[Expression, ...]:
    return tuple(x if isinstance(x, Expression) else constant(x) for x in operands)


def apply(op: str, *operands: Operand) -> Expression:
    """A pointwise operation on expressions or numbers. Adding -0 or multiplying by 1 is skipped."""
    given, neutral = _expressions(operands), _NEUTRAL.get(op)
    if given[-1] is neutral:
        return given[0]
    if given[0] is neutral and op in ("add", "mul"):
        return given[1]
    return make(op, given, max(x.width for x in given), any(x.per_edge for x in given))


def ruled(rule: Callable[..., Any], value: Operand, *operands: Operand) -> Expression:
    """A value whose operands' gradients are ``rule(value, its gradient, *operands)``."""
    given = _expressions((value, *operands))
    return make("ruled", given, max(x.width for x in given), any(x.per_edge for x in given), rule)


def where(condition: Expression, yes: Operand, no: Operand) -> Expression:
    return apply("where", condition, yes, no)


def spread(x: Expression, width: int, per_edge: bool) -> Expression:
    """``x`` broadcast to so many columns and, if ``per_edge``, repeated for each child."""
    if (x.width, x.per_edge) == (width, per_edge):
        return x
    return make("spread", x.arguments if x.op == "spread" else (x,), width, per_edge)


def over_children(how: str, x: Expression) -> Expression:
    """The ``sum`` or ``max`` of ``x`` over a node's children."""
    return make("children", (spread(x, x.width, True),), x.width, False, how)


def across(how: str, x: Expression) -> Expression:
    """The ``sum`` or ``max`` of the columns of ``x``."""
    return x if x.width == 1 else make("across", (x,), 1, x.per_edge, how)


def product(parts: Iterable[Expression], weight: Weight, width: int) -> Expression:
    """The parts, side by side, times a weight. It is wrapped in ``columns``, which can be cut."""
    parts = tuple(parts)
    per_edge = any(part.per_edge for part in parts)
    parts = tuple(spread(part, part.width, per_edge) for part in parts)
    return make("columns", (make("product", parts, width, per_edge, weight),), width, per_edge, 0)


def rebuilt(x: Expression, arguments: Iterable[Expression]) -> Expression:
    """``x`` with other arguments."""
    return make(x.op, tuple(arguments), x.width, x.per_edge, x.detail)


def cut(whole: Expression, start: int, width: int) -> Expression:
    """Some columns of an expression.

    The cut moves down to what is stored, so that arithmetic fuses across it.
    """

    def step(x: Expression, below: Callable[[Expression], Expression]) -> Expression:
        if x.width in (1, width):
            return x
        if x.op == "read":
            return read(x.detail._replace(start=x.detail.start + start), width)
        if x.op in ("columns", "column"):
            return make(x.op, x.arguments, width, x.per_edge, x.detail + start)
        return make(x.op, tuple(map(below, x.arguments)), width, x.per_edge, x.detail)

    return whole if whole.width in (1, width) else once(step)(whole)


class _Once:
    """A memoised recursive function.

    A closure would refer to itself, and so keep its tensors until the next garbage collection.
    """

    def __init__(self, step: Callable[[Expression, Any], Any]) -> None:
        self._step, self._done = step, dict[Expression, Any]()

    def __call__(self, x: Expression) -> Any:
        if x not in self._done:
            self._done[x] = self._step(x, self)
        return self._done[x]


def once(step: Callable[[Expression, Callable[[Expression], Any]], T]) -> Callable[[Expression], T]:
    """The recursive function ``f(x) = step(x, f)``, which visits each expression once."""
    return _Once(step)


def in_order(roots: Iterable[Expression]) -> list[Expression]:
    """All that the roots are made of, each after its arguments."""
    order: dict[Expression, None] = {}

    def visit(x: Expression) -> None:
        if x not in order:
            for argument in x.arguments:
                visit(argument)
            order[x] = None

    for root in roots:
        visit(root)
    return list(order)


class Output(NamedTuple):
    """A field that a cell writes at a node."""

    key: str
    #: Of one row.
    shape: tuple[int, ...]
    #: Side by side, they fill the row.
    parts: tuple[Expression, ...]


class Program(NamedTuple):
    """What a cell writes at a node. Nodes with different numbers of children may share one."""

    outputs: tuple[Output, ...]
    #: Fields of whole numbers that choose among so many options.
    choices: tuple[tuple[Array, int], ...] = ()
    #: Arrays of whole numbers that it compares.
    compared: tuple[Array, ...] = ()
    #: Whether it uses random numbers.
    draws: bool = False

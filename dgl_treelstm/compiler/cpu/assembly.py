"""Python's operators and ``with`` blocks over ``llvmlite.ir``.

Pointers are typed, which LLVM 15 needs and later versions still read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from llvmlite import ir

BYTE, INT32, INT64, VOID = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.VoidType()
_KINDS = {"ptr": BYTE.as_pointer(), "i64": INT64}


class Module(ir.Module):
    """An LLVM module whose functions return where their code ends."""

    def __init__(self) -> None:
        super().__init__()
        self.builders: list[Any] = []

    def text(self) -> str:
        while self.builders:
            self.builders.pop().ret_void()
        return str(self)


class Value:
    """A register or a literal. Indexing a pointer loads and stores 64-bit integers."""

    def __init__(self, code: Function, raw: Any) -> None:
        self.code, self.raw, self.kind = code, raw, raw.type

    def _is_whole(self) -> bool:
        return isinstance(getattr(self.kind, "element", self.kind), ir.IntType)

    def _binary(self, whole: str, floating: str, other: Any) -> Value:
        instruction = whole if self._is_whole() else floating
        return self.code.emit(instruction, self, self.code.literal(self.kind, other))

    def __add__(self, other: Any) -> Value:
        return self._binary("add", "fadd", other)

    def __sub__(self, other: Any) -> Value:
        return self._binary("sub", "fsub", other)

    def __mul__(self, other: Any) -> Value:
        return self._binary("mul", "fmul", other)

    def __truediv__(self, other: Any) -> Value:
        return self._binary("sdiv", "fdiv", other)

    __floordiv__ = __truediv__

    def compare(self, relation: str, other: Any) -> Value:
        """``relation`` is Python's operator, and NaN compares as in Python."""
        floating = "fcmp_unordered" if relation == "!=" else "fcmp_ordered"
        instruction = "icmp_signed" if self._is_whole() else floating
        return self.code.emit(instruction, relation, self, self.code.literal(self.kind, other))

    def __lt__(self, other: Any) -> Value:
        return self.compare("<", other)

    def __gt__(self, other: Any) -> Value:
        return self.compare(">", other)

    def choose(self, yes: Any, no: Any) -> Value:
        """``yes if self else no``, element by element."""
        kind = (yes if isinstance(yes, Value) else no).kind
        return self.code.emit("select", self, *(self.code.literal(kind, x) for x in (yes, no)))

    def at_most(self, other: Any) -> Value:
        return (self < other).choose(self, other)

    def cast(self, instruction: str, kind: Any) -> Value:
        return self.code.emit(instruction, self, kind)

    def pointing_at(self, kind: Any) -> Value:
        return self if self.kind.pointee == kind else self.cast("bitcast", kind.as_pointer())

    def step(self, count: Any, kind: Any = INT64) -> Value:
        """The pointer so many elements further on."""
        return self.code.emit("gep", self.pointing_at(kind), [self.code.literal(INT64, count).raw])

    def load(self, kind: Any) -> Value:
        return self.code.emit("load", self.pointing_at(kind), align=4)

    def store(self, value: Value) -> None:
        self.code.emit("store", value, self.pointing_at(value.kind), align=4)

    def pointer(self, index: Any) -> Value:
        """An address from a table that does not change while the function runs."""
        address = self.step(index).load(_KINDS["ptr"])
        address.raw.set_metadata("invariant.load", self.code.module.add_metadata([]))
        return address

    def __getitem__(self, index: Any) -> Value:
        return self.step(index).load(INT64)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.step(index).store(self.code.literal(INT64, value))


class Variable:
    """A value that can be assigned again, as in a loop."""

    def __init__(self, first: Value) -> None:
        with first.code.builder.goto_entry_block():
            self._home = first.code.emit("alloca", first.kind)
        self.set(first)

    def get(self) -> Value:
        return self._home.load(self._home.kind.pointee)

    def set(self, value: Value) -> None:
        self._home.store(value)


class Function:
    """A function without a result. ``kinds`` names its parameters' types: ``"ptr i64"``."""

    def __init__(self, module: Module, name: str, kinds: str, public: bool = True) -> None:
        signature = ir.FunctionType(VOID, [_KINDS[kind] for kind in kinds.split()])
        self.module, function = module, ir.Function(module, signature, name)
        function.linkage = "" if public else "internal"
        # llvmlite's own ``add`` knows no attribute in quotes.
        function.attributes |= {"noinline", "nounwind", '"min-legal-vector-width"="512"'}
        function.attributes |= {'"no-stack-arg-probe"'}
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.builder.branch(body := function.append_basic_block())
        self.builder.position_at_end(body)
        module.builders.append(self.builder)
        self.parameters = [Value(self, argument) for argument in function.args]

    def emit(self, instruction: str, *operands: Any, **options: Any) -> Value:
        """Call the builder's method of this name."""
        given = [x.raw if isinstance(x, Value) else x for x in operands]
        return Value(self, getattr(self.builder, instruction)(*given, **options))

    def literal(self, kind: Any, number: Any) -> Value:
        return number if isinstance(number, Value) else Value(self, ir.Constant(kind, number))

    def call(self, function: str | Value, *arguments: Any) -> None:
        """Call a function of the module by its name, or any by its address."""
        given = [self.literal(INT64, x) for x in arguments]
        raw = [(x.pointing_at(BYTE) if x.kind.is_pointer else x).raw for x in given]
        if isinstance(function, str):
            self.emit("call", self.module.get_global(function), raw)
        else:
            self.emit(
                "call", function.pointing_at(ir.FunctionType(VOID, [x.type for x in raw])), raw
            )

    def external(self, kind: Any, name: str, *arguments: Value) -> Value:
        """Call one of LLVM's intrinsics, or a function of the C library."""
        if name not in self.module.globals:
            ir.Function(self.module, ir.FunctionType(kind, [x.kind for x in arguments]), name)
        return self.emit("call", self.module.get_global(name), [x.raw for x in arguments])

    def when(self, condition: Value) -> AbstractContextManager[Any]:
        block: AbstractContextManager[Any] = self.builder.if_then(condition.raw)
        return block

    @contextmanager
    def repeat(self, test: Callable[[], Value]) -> Iterator[None]:
        """While ``test()`` holds."""
        self.builder.branch(start := self.builder.append_basic_block())
        self.builder.position_at_end(start)
        with self.when(test()):
            yield
            self.builder.branch(start)

    @contextmanager
    def loop(self, start: Any, stop: Any, step: Any = 1) -> Iterator[Value]:
        counter = Variable(self.literal(INT64, start))
        with self.repeat(lambda: counter.get() < stop):
            index = counter.get()
            yield index
            counter.set(index + step)

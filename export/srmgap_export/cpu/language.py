"""A thin layer over llvmlite, so that kernels read as arithmetic and loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from llvmlite import ir

BYTE, INT, FLOAT, POINTER = ir.IntType(8), ir.IntType(64), ir.FloatType(), ir.PointerType()
_FUSABLE = ("contract",)
_NARROW = ir.IntType(32)


@dataclass(frozen=True)
class Int:
    code: Any
    value: Any

    def _like(self, other: Index) -> Any:
        return other.value if isinstance(other, Int) else self.value.type(other)

    def _apply(self, operation: str, other: Index) -> Int:
        return Int(self.code, getattr(self.code, operation)(self.value, self._like(other)))

    def _compare(self, operator: str, other: Index) -> Any:
        return self.code.icmp_signed(operator, self.value, self._like(other))

    def __add__(self, other: Index) -> Int:
        return self._apply("add", other)

    def __sub__(self, other: Index) -> Int:
        return self._apply("sub", other)

    def __mul__(self, other: Index) -> Int:
        return self._apply("mul", other)

    def __floordiv__(self, other: Index) -> Int:
        return self._apply("sdiv", other)

    def __mod__(self, other: Index) -> Int:
        return self._apply("srem", other)

    def __and__(self, other: Index) -> Int:
        return self._apply("and_", other)

    def __rshift__(self, other: Index) -> Int:
        return self._apply("ashr", other)

    def __lt__(self, other: Index) -> Any:
        return self._compare("<", other)

    def __ge__(self, other: Index) -> Any:
        return self._compare(">=", other)

    def equals(self, other: Index) -> Any:
        return self._compare("==", other)

    def within(self, start: Index, stop: Index) -> Any:
        return self.code.and_(self >= start, self < stop)

    def at_most(self, limit: Index) -> Int:
        return Int(self.code, self.code.select(self < limit, self.value, self._like(limit)))

    def at_least(self, limit: Index) -> Int:
        return Int(self.code, self.code.select(self < limit, self._like(limit), self.value))

    def narrow(self) -> Int:
        """In 32 bits, of which a vector holds as many as it does floats."""
        return Int(self.code, self.code.trunc(self.value, _NARROW))

    def real(self) -> Real:
        return Real(self.code, self.code.sitofp(self.value, FLOAT))

    def as_pointer(self, element: Any = FLOAT) -> Pointer:
        return Pointer(self.code, self.code.inttoptr(self.value, POINTER), element)


Index = Int | int


def _raw(index: Index) -> Any:
    return index.value if isinstance(index, Int) else INT(index)


@dataclass(frozen=True)
class Real:
    """One float, or a vector of them."""

    code: Any
    value: Any

    def _apply(self, operation: str, other: Real | float) -> Real:
        operand = other.value if isinstance(other, Real) else self.value.type(float(other))
        return Real(self.code, getattr(self.code, operation)(self.value, operand, flags=_FUSABLE))

    def __add__(self, other: Real) -> Real:
        return self._apply("fadd", other)

    def __sub__(self, other: Real | float) -> Real:
        return self._apply("fsub", other)

    def __mul__(self, other: Real | float) -> Real:
        return self._apply("fmul", other)

    def times_plus(self, factor: Real, addend: Real) -> Real:
        return self * factor + addend

    def relu(self) -> Real:
        zero = self.value.type(None)
        negative = self.code.fcmp_ordered(">", zero, self.value)  # this way round, NaN survives
        return Real(self.code, self.code.select(negative, zero, self.value))


@dataclass(frozen=True)
class Pointer:
    code: Any
    value: Any
    element: Any = FLOAT

    def __add__(self, offset: Index) -> Pointer:
        moved = self.code.gep(self.value, [_raw(offset)], source_etype=self.element)
        return Pointer(self.code, moved, self.element)

    def to(self, element: Any) -> Pointer:
        return Pointer(self.code, self.value, element)

    def integer(self) -> Int:
        return Int(self.code, self.code.load(self.value, typ=INT))

    def scalar(self) -> Real:
        return Real(self.code, self.code.load(self.value, typ=FLOAT))

    def byte(self) -> Int:
        """As a narrow integer."""
        return Int(self.code, self.code.zext(self.code.load(self.value, typ=BYTE), _NARROW))

    def pointer(self) -> Pointer:
        """The pointer to floats that is stored here."""
        return Pointer(self.code, self.code.load(self.value, typ=POINTER))

    def record(self, kind: Any) -> Any:
        """The fields of a record of 64-bit integers, by name."""
        names = [name for name, _ in kind._fields_]
        return SimpleNamespace(
            **{name: (self.to(INT) + index).integer() for index, name in enumerate(names)}
        )

    def vector(self, lanes: int) -> Real:
        return Real(self.code, self.code.load(self.value, typ=ir.VectorType(FLOAT, lanes), align=4))

    def broadcast(self, lanes: int) -> Real:
        empty = ir.VectorType(FLOAT, lanes)(ir.Undefined)
        first = self.code.insert_element(empty, self.scalar().value, INT(0))
        everywhere = ir.VectorType(ir.IntType(32), lanes)(None)
        return Real(self.code, self.code.shuffle_vector(first, empty, everywhere))

    def store(self, item: Real | Pointer) -> None:
        self.code.store(item.value, self.value, align=4)


class Function:
    """A function under construction. `signature` has a p for a pointer, an i for an integer."""

    def __init__(self, module: Any, name: str, signature: str, exported: bool = False) -> None:
        types = [POINTER if letter == "p" else INT for letter in signature]
        self.handle = ir.Function(module, ir.FunctionType(ir.VoidType(), types), name)
        self.handle.attributes.add("nounwind")
        if not exported:
            self.handle.linkage = "internal"
            self.handle.attributes.add("noinline")  # one copy of each serves every stage
        self.code = ir.IRBuilder(self.handle.append_basic_block())
        self.arguments: list[Any] = [
            (Pointer if letter == "p" else Int)(self.code, argument)
            for letter, argument in zip(signature, self.handle.args, strict=True)
        ]

    def finish(self) -> Function:
        self.code.ret_void()
        return self

    def call(self, callee: Function, *arguments: Pointer | Index) -> None:
        raw = [item.value if isinstance(item, Pointer) else _raw(item) for item in arguments]
        self.code.call(callee.handle, raw)

    def when(self, condition: Any) -> Any:
        return self.code.if_then(condition)

    def either(self, condition: Any) -> Any:
        """Use as `with f.either(c) as (then, otherwise):`."""
        return self.code.if_else(condition)

    def choose(self, condition: Any, then: Pointer, otherwise: Pointer) -> Pointer:
        return Pointer(self.code, self.code.select(condition, then.value, otherwise.value))

    @contextmanager
    def repeat(self) -> Iterator[Any]:
        """A loop that yields the function that leaves it unless a condition holds."""
        top, after = self.code.append_basic_block(), self.code.append_basic_block()

        def only_while(condition: Any) -> None:
            body = self.code.append_basic_block()
            self.code.cbranch(condition, body, after)
            self.code.position_at_end(body)

        self.code.branch(top)
        self.code.position_at_end(top)
        yield only_while
        self.code.branch(top)
        self.code.position_at_end(after)

    @contextmanager
    def loop(self, start: Index, stop: Index, step: int = 1) -> Iterator[Int]:
        before = self.code.block
        with self.repeat() as only_while:
            counter = self.code.phi(INT)
            counter.add_incoming(_raw(start), before)
            index = Int(self.code, counter)
            only_while(index < stop)
            yield index
            counter.add_incoming((index + step).value, self.code.block)

    def clear(self, target: Pointer, floats: Index) -> None:
        self._library("memset", [target.value, ir.IntType(32)(0), self._bytes(floats)])

    def prefetch(self, address: Pointer) -> None:
        """For reading, into the second-level cache."""
        self._library("llvm.prefetch.p0", [address.value, *map(ir.IntType(32), (0, 2, 1))])

    def keep_order(self) -> None:
        """Stop the compiler from holding earlier loads in registers that the sums need."""
        self.code.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)

    def _bytes(self, floats: Index) -> Any:
        return (Int(self.code, _raw(floats)).at_least(0) * 4).value

    def _library(self, name: str, arguments: Sequence[Any]) -> None:
        """Call the C library or an intrinsic, ignoring any result."""
        module = self.handle.module
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        self.code.call(module.globals.get(name) or ir.Function(module, kind, name), arguments)

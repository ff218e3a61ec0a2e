"""A thin layer over llvmlite, so that kernels read as arithmetic and loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

BYTE, INT, FLOAT, POINTER = ir.IntType(8), ir.IntType(64), ir.FloatType(), ir.PointerType()
_FUSABLE = ("contract",)
_CLOCK_MONOTONIC = 1


@dataclass(frozen=True)
class Int:
    code: Any
    value: Any

    def _apply(self, operation: str, other: Index) -> Int:
        return Int(self.code, getattr(self.code, operation)(self.value, _raw(other)))

    def _compare(self, operator: str, other: Index) -> Any:
        return self.code.icmp_signed(operator, self.value, _raw(other))

    def __add__(self, other: Index) -> Int:
        return self._apply("add", other)

    def __sub__(self, other: Index) -> Int:
        return self._apply("sub", other)

    def __mul__(self, other: Index) -> Int:
        return self._apply("mul", other)

    def __floordiv__(self, other: Index) -> Int:
        return self._apply("sdiv", other)

    def __lt__(self, other: Index) -> Any:
        return self._compare("<", other)

    def __ge__(self, other: Index) -> Any:
        return self._compare(">=", other)

    def equals(self, other: Index) -> Any:
        return self._compare("==", other)

    def within(self, start: Index, stop: Index) -> Any:
        return self.code.and_(self >= start, self < stop)

    def at_most(self, limit: Index) -> Int:
        return Int(self.code, self.code.select(self < limit, self.value, _raw(limit)))

    def at_least(self, limit: Index) -> Int:
        return Int(self.code, self.code.select(self < limit, _raw(limit), self.value))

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
        value = self.code.load(self.value, typ=self.element)
        return Real(self.code, self.code.uitofp(value, FLOAT) if self.element == BYTE else value)

    def vector(self, lanes: int) -> Real:
        return Real(self.code, self.code.load(self.value, typ=ir.VectorType(FLOAT, lanes), align=4))

    def broadcast(self, lanes: int) -> Real:
        empty = ir.VectorType(FLOAT, lanes)(ir.Undefined)
        first = self.code.insert_element(empty, self.scalar().value, INT(0))
        everywhere = ir.VectorType(ir.IntType(32), lanes)(None)
        return Real(self.code, self.code.shuffle_vector(first, empty, everywhere))

    def store(self, real: Real) -> None:
        self.code.store(real.value, self.value, align=4)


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

    def copy(self, target: Pointer, source: Pointer, floats: Index) -> None:
        self._library("memcpy", [target.value, source.value, self._bytes(floats)])

    def prefetch(self, address: Pointer) -> None:
        """For reading, into the second-level cache."""
        self._library("llvm.prefetch.p0", [address.value, *map(ir.IntType(32), (0, 2, 1))])

    def keep_order(self) -> None:
        """Stop the compiler from holding earlier loads in registers that the sums need."""
        self.code.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)

    def take_ticket(self, counter: Pointer) -> Int:
        return Int(self.code, self.code.atomic_rmw("add", counter.value, INT(1), "monotonic"))

    def publish(self, target: Pointer, value: Index) -> None:
        self.code.atomic_rmw("xchg", target.value, _raw(value), "release")

    @contextmanager
    def await_change(self, watched: Pointer, value: Index) -> Iterator[Any]:
        """The body runs between looks, and is given the function that ends the wait early."""
        with self.repeat() as only_while:
            state = self.code.load_atomic(watched.value, "acquire", 8, typ=INT)
            only_while(Int(self.code, state).equals(value))
            yield only_while
            self._library("sched_yield", [])

    def await_flag(self, flag: Pointer) -> None:
        with self.await_change(flag, 0):
            pass

    def nanoseconds(self, scratch: Pointer) -> Int:
        self._library("clock_gettime", [ir.IntType(32)(_CLOCK_MONOTONIC), scratch.value])
        return scratch.to(INT).integer() * 10**9 + (scratch.to(INT) + 1).integer()

    def _bytes(self, floats: Index) -> Any:
        return (Int(self.code, _raw(floats)).at_least(0) * 4).value

    def _library(self, name: str, arguments: Sequence[Any]) -> None:
        """Call the C library or an intrinsic, ignoring any result."""
        module = self.handle.module
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        self.code.call(module.globals.get(name) or ir.Function(module, kind, name), arguments)

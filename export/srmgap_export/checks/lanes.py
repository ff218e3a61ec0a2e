"""What these kernels add to the network's language: vectors of any element, masks and variables."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, TypeVar

from llvmlite import ir

from srmgap_export.cpu.language import BYTE, FLOAT, INT, POINTER, Function, Index, Int, Pointer

SHORT, WORD = ir.IntType(16), ir.IntType(32)  # words are signed; bytes and shorts are not
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_LOG_CUBIC = (0.10969, -0.729104, 2.11263, -1.49322)  # ln x from 1 to 2, to within 0.0006


@dataclass(frozen=True)
class Lanes:
    """A vector. One lane, an index or a number spreads to the width of the other operand."""

    code: Any
    value: Any

    def __len__(self) -> int:
        return int(self.value.type.count)

    @property
    def element(self) -> Any:
        return self.value.type.element

    def __add__(self, other: Operand) -> Lanes:
        return self._apply("add", other)

    def __sub__(self, other: Operand) -> Lanes:
        return self._apply("sub", other)

    def __mul__(self, other: Operand) -> Lanes:
        return self._apply("mul", other)

    def __truediv__(self, other: Operand) -> Lanes:
        return self._apply("div", other)

    def __and__(self, other: Operand) -> Lanes:
        return self._apply("and_", other)

    def __or__(self, other: Operand) -> Lanes:
        return self._apply("or_", other)

    def __rshift__(self, bits: int) -> Lanes:
        return self._apply("lshr", bits)

    def __lt__(self, other: Operand) -> Lanes:
        return self._compare("<", other)

    def __gt__(self, other: Operand) -> Lanes:
        return self._compare(">", other)

    def __ge__(self, other: Operand) -> Lanes:
        return self._compare(">=", other)

    def __abs__(self) -> Lanes:
        return self._intrinsic("fabs")

    def sqrt(self) -> Lanes:
        return self._intrinsic("sqrt")

    def log(self) -> Lanes:
        """Of positive floats, from their exponents and a cubic in their mantissas."""
        bits = self.bits_as(WORD)
        exponent = ((bits >> _MANTISSA_BITS) - _EXPONENT_BIAS).to(FLOAT)
        mantissa: Lanes = (
            bits & (2**_MANTISSA_BITS - 1) | _EXPONENT_BIAS << _MANTISSA_BITS
        ).bits_as(FLOAT)
        a, b, c, d = _LOG_CUBIC
        return ((mantissa * a + b) * mantissa + c) * mantissa + d + exponent * math.log(2)

    def at_least(self, limit: Operand) -> Lanes:
        """NaN becomes the limit, here and in `at_most`, so that a clamped place is safe to read."""
        return self.where(self > limit, limit)

    def at_most(self, limit: Operand) -> Lanes:
        return self.where(self < limit, limit)

    def where(self, mask: Lanes, otherwise: Operand) -> Lanes:
        kept, other = self.spread(len(mask))._with(otherwise)
        return Lanes(self.code, self.code.select(mask.spread(kept.type.count).value, kept, other))

    def to(self, element: Any) -> Lanes:
        """The same numbers as another type. Floats lose their fractions."""
        if self.element == FLOAT and element != WORD:
            return self if element == FLOAT else self.to(WORD).to(element)
        if element == FLOAT and self.element != WORD:
            return self.to(WORD).to(FLOAT)
        if FLOAT in (self.element, element):
            cast = "sitofp" if element == FLOAT else "fptosi"
        elif element.width < self.element.width:
            cast = "trunc"
        else:
            cast = "sext" if self.element == WORD else "zext"
        kind = ir.VectorType(element, len(self))
        return Lanes(self.code, getattr(self.code, cast)(self.value, kind))

    def bits_as(self, element: Any) -> Lanes:
        kind = ir.VectorType(element, len(self) * _bits(self.element) // _bits(element))
        return Lanes(self.code, self.code.bitcast(self.value, kind))

    def __getitem__(self, lanes: int | slice) -> Lanes:
        chosen = range(len(self))[lanes]
        return self._shuffled([chosen] if isinstance(chosen, int) else chosen)

    def spread(self, count: int) -> Lanes:
        return self._shuffled([0] * count) if len(self) == 1 else self

    def folded(self, combine: Callable[[Lanes, Lanes], Lanes], count: int = 1) -> Lanes:
        """Its halves combined, again and again, until `count` lanes are left."""
        half = len(self) // 2
        return combine(self[:half], self[half:]).folded(combine, count) if half >= count else self

    def sum(self) -> Lanes:
        return self.folded(Lanes.__add__)

    def index(self) -> Int:
        return Int(self.code, self.code.extract_element(self.to(INT).value, INT(0)))

    def any(self) -> Any:
        """Of a mask, as a condition."""
        return self.flags() >= 1

    def flags(self) -> Int:
        """A mask, with a bit for each lane."""
        return Int(
            self.code, self.code.zext(self.code.bitcast(self.value, ir.IntType(len(self))), INT)
        )

    def _shuffled(self, lanes: Sequence[int]) -> Lanes:
        order = ir.VectorType(WORD, len(lanes))(list(lanes))
        return Lanes(self.code, self.code.shuffle_vector(self.value, self.value, order))

    def _with(self, other: Operand) -> tuple[Any, Any]:
        other = other if isinstance(other, Lanes) else _one_lane(self.code, other, self.element)
        return self.spread(len(other)).value, other.spread(len(self)).value

    def _apply(self, operation: str, other: Operand) -> Lanes:
        if self.element == FLOAT:
            method = getattr(self.code, f"f{operation}")
            return Lanes(self.code, method(*self._with(other), flags=("contract",)))
        return Lanes(self.code, getattr(self.code, operation)(*self._with(other)))

    def _compare(self, operator: str, other: Operand) -> Lanes:
        code = self.code
        whole = code.icmp_signed if self.element == WORD else code.icmp_unsigned
        compare = code.fcmp_ordered if self.element == FLOAT else whole
        return Lanes(code, compare(operator, *self._with(other)))

    def _intrinsic(self, name: str) -> Lanes:
        module, kind, name = self.code.module, self.value.type, f"llvm.{name}.v{len(self)}f32"
        callee = module.globals.get(name) or ir.Function(
            module, ir.FunctionType(kind, [kind]), name
        )
        return Lanes(self.code, self.code.call(callee, [self.value]))


Operand = Lanes | Int | float


def total(terms: Iterable[Lanes]) -> Lanes:
    return reduce(Lanes.__add__, terms)


def dot(terms: Iterable[Lanes], weights: Iterable[Operand]) -> Lanes:
    return total(term * weight for term, weight in zip(terms, weights, strict=True))


@dataclass(frozen=True)
class Complex:
    real: Lanes
    imag: Lanes

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Complex | Operand) -> Complex:
        if isinstance(other, Complex):
            return self * other.real + self.turned() * other.imag
        return Complex(self.real * other, self.imag * other)

    def __truediv__(self, other: Operand) -> Complex:
        return Complex(self.real / other, self.imag / other)

    def __abs__(self) -> Lanes:
        return (self.real * self.real + self.imag * self.imag).sqrt()

    def conjugate(self) -> Complex:
        return Complex(self.real, self.imag * -1)

    def turned(self) -> Complex:
        """Times i."""
        return Complex(self.imag * -1, self.real)


def _bits(element: Any) -> int:
    return 32 if element == FLOAT else int(element.width)


def _one_lane(code: Any, number: Int | float, element: Any) -> Lanes:
    if not isinstance(number, Int):
        return Lanes(
            code, ir.VectorType(element, 1)([float(number) if element == FLOAT else number])
        )
    word = code.trunc(number.value, WORD)
    return Lanes(code, code.bitcast(word, ir.VectorType(WORD, 1))).to(element)


A = TypeVar("A", bound="Array")


@dataclass(frozen=True)
class Array:
    """Numbers in memory. Indexing reads one lane, and assigning writes every lane given."""

    pointer: Pointer
    element: ClassVar[Any]

    def __add__(self: A, offset: Index) -> A:
        return type(self)(self.pointer.to(self.element) + offset)

    def __getitem__(self, offset: Index) -> Lanes:
        return self.load(offset, 1)

    def __setitem__(self, offset: Index, lanes: Lanes) -> None:
        lanes.code.store(lanes.to(self.element).value, (self + offset).pointer.value, align=1)

    def load(self, offset: Index, count: int) -> Lanes:
        code, kind = self.pointer.code, ir.VectorType(self.element, count)
        return Lanes(code, code.load((self + offset).pointer.value, typ=kind, align=1))

    def gather(self, offsets: Lanes, run: int = 1) -> list[Lanes]:
        """What lies at each offset, and at the `run - 1` places after it."""
        code, whole = self.pointer.code, ir.IntType(run * _bits(self.element))
        runs = ir.VectorType(whole, len(offsets))(None)
        for lane in range(len(offsets)):
            loaded = code.load((self + offsets[lane].index()).pointer.value, typ=whole, align=1)
            runs = code.insert_element(runs, loaded, INT(lane))
        mixed = Lanes(code, runs).bits_as(self.element)
        return [mixed[step::run] for step in range(run)]


class Bytes(Array):
    element = BYTE


class Words(Array):
    element = WORD


class Floats(Array):
    element = FLOAT


class Variable:
    """A vector that a loop changes. The compiler keeps it in a register."""

    def __init__(self, first: Lanes) -> None:
        self._code, self._kind = first.code, first.value.type
        with self._code.goto_entry_block():
            self._place = self._code.alloca(self._kind)
        self.now = first

    @property
    def now(self) -> Lanes:
        return Lanes(self._code, self._code.load(self._place, typ=self._kind))

    @now.setter
    def now(self, lanes: Lanes) -> None:
        self._code.store(lanes.value, self._place)


class Kernel(Function):
    """An exported function under construction. No array that it writes may overlap another."""

    def __init__(self, module: Any, name: str, kinds: Sequence[type], lanes: int) -> None:
        super().__init__(module, name, "".join("i" if k is Int else "p" for k in kinds), True)
        self.lanes = lanes  # floats in one of the processor's vectors
        for at, kind in enumerate(kinds):
            if kind is not Int:
                self.handle.args[at].add_attribute("noalias")
                self.arguments[at] = kind(self.arguments[at])

    def full(self, number: Int | float, count: int = 1, element: Any = FLOAT) -> Lanes:
        return _one_lane(self.code, number, element).spread(count)

    def counting(self, element: Any = FLOAT) -> Lanes:
        """0, 1, 2 and so on."""
        numbers = [float(lane) if element == FLOAT else lane for lane in range(self.lanes)]
        return Lanes(self.code, ir.VectorType(element, self.lanes)(numbers))

    def scratch(self, floats: int) -> Floats:
        with self.code.goto_entry_block():
            place = self.code.alloca(FLOAT, floats)
        place.type, place.align = POINTER, 64
        return Floats(Pointer(self.code, place))

    @contextmanager
    def sweep(self, start: Index, stop: Int, step: int) -> Iterator[Int]:
        """Steps that never pass `stop`: the last one steps back over the one before it."""
        with self.loop(start, stop, step) as at:
            yield at.at_most(stop - step)

    @contextmanager
    def each_lane(self, mask: Lanes) -> Iterator[Int]:
        """The number of each lane that is set."""
        left = Variable(self.full(mask.flags(), 1, WORD))
        with self.repeat() as only_while:
            flags = left.now
            only_while((flags > 0).any())
            left.now = flags & (flags - 1)
            yield Int(self.code, self.code.cttz(flags.index().value, ir.IntType(1)(1)))

"""Routines to C. What is outside the subset is an error, and never translated another way.

The subset: `int` (64 bits), `float` (a double), `bool`, arrays and records; assignment, `if`,
`while`, and `for` over a rising `range`; arithmetic and comparisons; `min`, `max`, `abs` and a
little of `math`; constants of the module; and calls to other such functions.
"""

import ast
import ctypes
import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from srmgap.routines.compiled import PREFIX, signature

INT, REAL, BOOL = ctypes.c_int64, ctypes.c_double, ctypes.c_bool
_TYPE_NAMES = {
    INT: "int64_t", REAL: "double", BOOL: "bool", None: "void",
    ctypes.c_uint8: "uint8_t", ctypes.c_float: "float",
}  # fmt: skip
_SIGNS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.BitOr: "|", ast.And: "&&", ast.Or: "||",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.Not: "!", ast.USub: "-",
}  # fmt: skip
_FLOORED = {ast.FloorDiv: "floor_divide", ast.Mod: "floor_remainder"}
_MATH: dict[Any, Any] = {math.exp: REAL, math.log: REAL, math.isnan: BOOL}
_INCLUDES = "#include <math.h>\n#include <stdbool.h>\n#include <stdint.h>"
# As in Python, division rounds down, and min and max give their first argument in a tie.
_BUILT_INS = """
static inline int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
static inline int64_t floor_remainder(int64_t a, int64_t b) { return a - floor_divide(a, b) * b; }
""" + "".join(
    f"static inline {kind} min_{kind}({kind} a, {kind} b) {{ return b < a ? b : a; }}\n"
    f"static inline {kind} max_{kind}({kind} a, {kind} b) {{ return b > a ? b : a; }}\n"
    f"static inline {kind} abs_{kind}({kind} a) {{ return a < 0 ? -a : a; }}\n"
    for kind in ("int64_t", "double")
)


class Value(NamedTuple):
    code: str
    kind: Any


class Translation:
    """Of the `exported` functions and all that they call, as a header and a source file."""

    def __init__(self, exported: Iterable[Callable[..., Any]], records: Iterable[Any] = ()) -> None:
        self._exported = [inspect.unwrap(function) for function in exported]
        self._structs: dict[Any, str] = {}
        self._functions: dict[Any, _Function] = {}
        for kind in records:
            self.type_name(kind)
        for function in self._exported:
            self.function(function)

    def header(self) -> str:
        heads = [f"{self._functions[function].head};" for function in self._exported]
        return "\n".join([_INCLUDES, *self._structs.values(), *heads, ""])

    def source(self) -> str:
        """To follow the header."""
        return _BUILT_INS + "\n".join(function.text for function in self._functions.values())

    def function(self, function: Any) -> "_Function":
        """Translated on first use, which puts it ahead of its callers."""
        function = inspect.unwrap(function)
        if function not in self._functions:
            self._functions[function] = _Function(self, function, function in self._exported)
        return self._functions[function]

    def type_name(self, kind: Any) -> str:
        if kind in _TYPE_NAMES:
            return _TYPE_NAMES[kind]
        if not _is_record(kind):
            return f"{self.type_name(kind._type_)} *"
        fields = "".join(f" {self.type_name(type)} {name};" for name, type in kind._fields_)
        self._structs[kind] = f"typedef struct {{{fields} }} {kind.__name__};"
        return str(kind.__name__)


def literal(number: float) -> str:
    return repr(int(number) if isinstance(number, bool) else number).replace("inf", "INFINITY")


class _Function:
    def __init__(self, whole: Translation, function: Any, is_exported: bool) -> None:
        self._whole, self._function = whole, function
        self._kinds = signature(function)  # of the variables
        self.result = self._kinds.pop("return")
        self.parameters = list(self._kinds.values())
        self.name = PREFIX + function.__name__
        listed = ", ".join(f"{whole.type_name(kind)} {name}" for name, kind in self._kinds.items())
        self.head = f"{'static ' * (not is_exported)}{whole.type_name(self.result)} "
        self.head += f"{self.name}({listed})"
        self._declarations: list[str] = []
        definition: Any = ast.parse(inspect.getsource(function)).body[0]
        body = self._block(definition.body[bool(ast.get_docstring(definition)) :])
        self.text = "\n".join([f"{self.head} {{", *self._declarations, body, "}"])

    def _block(self, statements: Sequence[ast.stmt]) -> str:
        return "\n".join(map(self._statement, statements))

    def _statement(self, node: ast.stmt) -> str:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                if not _names(targets) & _names(values):  # so their order is of no matter
                    return "\n".join(map(self._assign, targets, values))
            case ast.Assign([target], value):
                return self._assign(target, value)
            case ast.Assign(targets, ast.Constant() as value):
                return "\n".join(self._assign(target, value) for target in targets)
            case ast.AugAssign(target, operator, value):
                return self._assign(target, ast.BinOp(target, operator, value))
            case ast.If(test, body, otherwise):
                branches = f"{{\n{self._block(body)}\n}} else {{\n{self._block(otherwise)}\n}}"
                return f"if ({self._value(test).code}) {branches}"
            case ast.While(test, body, []):
                return f"while ({self._value(test).code}) {{\n{self._block(body)}\n}}"
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), limits), body, []):
                if len(limits) <= 2 and name not in self._kinds:
                    return self._loop(name, limits, body)
            case ast.Return(value):
                return f"return {self._as(self.result, value) if value else ''};"
            case ast.Break() | ast.Continue():
                return f"{ast.unparse(node)};"
            case ast.Expr(ast.Call() as call):
                return f"{self._value(call).code};"
        raise self._refusal(node)

    def _loop(self, name: str, limits: Sequence[ast.expr], body: Sequence[ast.stmt]) -> str:
        start, stop = ["0", *(self._as(INT, limit) for limit in limits)][-2:]
        self._kinds[name] = INT
        inside = self._block(body)
        del self._kinds[name]
        head = f"int64_t {name} = {start}, {name}_stop = {stop}; {name} < {name}_stop; {name}++"
        return f"for ({head}) {{\n{inside}\n}}"

    def _assign(self, target: ast.expr, source: ast.expr) -> str:
        if isinstance(target, ast.Name) and target.id not in self._kinds:
            kind = self._kinds[target.id] = self._value(source).kind
            self._declarations.append(f"{self._whole.type_name(kind)} {target.id} = 0;")
        place = self._value(target)
        if isinstance(source, ast.Call) and _is_record(made := self._global(source.func)):
            # A new record lives as long as the call does.
            self._declarations.append(f"{made.__name__} {place.code}_room;")
            return f"{place.code}_room = ({made.__name__}){{0}}; {place.code} = &{place.code}_room;"
        return f"{place.code} = {self._as(place.kind, source)};"

    def _as(self, kind: Any, node: ast.expr) -> str:
        """C would narrow a value where Python does not."""
        value = self._value(node)
        if value.kind is not kind and (value.kind, kind) not in ((BOOL, INT), (INT, REAL)):
            raise self._refusal(node)
        return value.code

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name(name) if name in self._kinds:
                return Value(name, self._kinds[name])
            case ast.Constant() | ast.Name() | ast.Attribute(ast.Name("math")):
                number = self._global(node)
                kind = {int: INT, float: REAL, bool: BOOL}[type(number)]
                return Value(f"({self._whole.type_name(kind)})({literal(number)})", kind)
            case ast.Attribute(owner, name):
                code, kind = self._value(owner)
                return Value(f"{code}->{name}", dict(kind._type_._fields_)[name])
            case ast.Subscript(array, index):
                (code, kind), at = self._value(array), self._as(INT, index)
                if _is_record(kind._type_):
                    return Value(f"({code} + {at})", kind)
                is_real = kind._type_ in (REAL, ctypes.c_float)
                return Value(f"{code}[{at}]", REAL if is_real else INT)
            case ast.BinOp(left, ast.Div(), right):
                return Value(f"((double){self._as(REAL, left)} / {self._as(REAL, right)})", REAL)
            case ast.BinOp(left, operator, right) if type(operator) in _FLOORED:
                operands = f"{self._as(INT, left)}, {self._as(INT, right)}"
                return Value(f"{_FLOORED[type(operator)]}({operands})", INT)
            case ast.BinOp(left, operator, right) if type(operator) in _SIGNS:
                (a, b), kind = self._widened(left, right)
                return Value(f"({a} {_SIGNS[type(operator)]} {b})", kind)
            case ast.Compare(left, [operator], [right]) if type(operator) in _SIGNS:
                (a, b), _ = self._widened(left, right)
                return Value(f"({a} {_SIGNS[type(operator)]} {b})", BOOL)
            case ast.BoolOp(operator, operands):
                codes = (self._as(BOOL, operand) for operand in operands)
                return Value(f"({f' {_SIGNS[type(operator)]} '.join(codes)})", BOOL)
            case ast.UnaryOp(operator, operand) if type(operator) in _SIGNS:
                (code,), kind = self._widened(operand)
                is_not = isinstance(operator, ast.Not)
                return Value(f"({_SIGNS[type(operator)]}{code})", BOOL if is_not else kind)
            case ast.IfExp(test, then, otherwise):
                (a, b), kind = self._widened(then, otherwise)
                return Value(f"({self._value(test).code} ? {a} : {b})", kind)
            case ast.Call(callee, arguments, []):
                return self._call(self._global(callee), arguments)
        raise self._refusal(node)

    def _call(self, callee: Any, arguments: Sequence[ast.expr]) -> Value:
        if _is_record(callee) and not arguments:
            return Value("", ctypes.POINTER(callee))
        if callee in (min, max, abs):
            codes, kind = self._widened(*arguments)
            return Value(f"{callee.__name__}_{_TYPE_NAMES[kind]}({', '.join(codes)})", kind)
        if callee in _MATH:
            return Value(f"{callee.__name__}({self._widened(*arguments)[0][0]})", _MATH[callee])
        called = self._whole.function(callee)
        codes = [self._as(*pair) for pair in zip(called.parameters, arguments, strict=True)]
        return Value(f"{called.name}({', '.join(codes)})", called.result)

    def _widened(self, *nodes: ast.expr) -> tuple[list[str], Any]:
        """As the one type in which Python would combine them."""
        values = list(map(self._value, nodes))
        kind = REAL if any(value.kind is REAL for value in values) else INT
        return [f"({_TYPE_NAMES[kind]}){value.code}" for value in values], kind

    def _global(self, node: ast.expr) -> Any:
        return eval(ast.unparse(node), self._function.__globals__)

    def _refusal(self, node: ast.AST) -> SyntaxError:
        return SyntaxError(f"{self._function.__name__}: `{ast.unparse(node)}` has no form in C")


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, ctypes.Structure)


def _names(nodes: Iterable[ast.expr]) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}

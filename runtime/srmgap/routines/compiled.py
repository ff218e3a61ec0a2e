"""The types that a routine may use, and calling its compiled form from Python."""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ParamSpec, Protocol, TypeVar, get_args, get_type_hints

LIBRARY = Path(__file__).parents[1] / "backends" / "cpu" / "kernels.so"
PREFIX = "srmgap_"  # of a routine's name in C
Item = TypeVar("Item")
Arguments = ParamSpec("Arguments")
_SCALARS = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool, type(None): None}


class Array(Protocol[Item]):
    """In C, a pointer. From Python, a contiguous numpy array of any shape, which is read flat."""

    def __getitem__(self, index: int, /) -> Item: ...

    def __setitem__(self, index: int, value: Item, /) -> None: ...


Bytes = Annotated[Array[int], ctypes.c_uint8]
Ints = Annotated[Array[int], ctypes.c_int64]
Floats = Annotated[Array[float], ctypes.c_float]
Doubles = Annotated[Array[float], ctypes.c_double]


def record(kind: type[Item]) -> type[Item]:
    """Lay out a `ctypes.Structure` by its annotations. Its fields start at zero."""
    fields = [(name, _SCALARS[hint]) for name, hint in get_type_hints(kind).items()]
    kind._fields_ = fields  # type: ignore[attr-defined]
    return kind


def signature(function: Callable[..., Any]) -> dict[str, Any]:
    """The ctypes type of each argument, then of "return"."""
    hints = get_type_hints(function, include_extras=True)
    return {
        name: _SCALARS[hint] if hint in _SCALARS else ctypes.POINTER((get_args(hint) or [hint])[-1])
        for name, hint in hints.items()
    }


@functools.cache
def library() -> ctypes.CDLL | None:
    """None where it is not built, as on Windows and macOS."""
    # A routine takes microseconds, less than it would take to win the interpreter's lock back.
    return ctypes.PyDLL(str(LIBRARY)) if LIBRARY.exists() else None


def routine(function: Callable[Arguments, Item]) -> Callable[Arguments, Item]:
    """Run the compiled form, or with no library the Python itself, which is slower."""

    @functools.cache
    def bind(built: ctypes.CDLL) -> Any:
        *parameters, result = signature(function).values()
        compiled = built[PREFIX + function.__name__]
        compiled.argtypes, compiled.restype = list(map(_checked, parameters)), result
        return compiled

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        run: Any = function
        if built := library():
            return bind(built)(*arguments)
        return run(*map(_flat, arguments))

    return call  # type: ignore[return-value]


def _checked(kind: Any) -> Any:
    """An array of another type or layout is refused, and never misread."""
    from numpy.ctypeslib import ndpointer

    is_array = issubclass(kind, ctypes._Pointer) and not issubclass(kind._type_, ctypes.Structure)
    return ndpointer(kind._type_, flags="C_CONTIGUOUS") if is_array else kind


def _flat(argument: Any) -> Any:
    """A memory view gives Python's numbers, where numpy's bytes would overflow."""
    is_numpy_array = hasattr(argument, "reshape") and argument.ndim
    return argument.reshape(-1).data if is_numpy_array else argument

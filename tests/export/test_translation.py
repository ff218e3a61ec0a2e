"""Python that C would run otherwise is refused."""

import ctypes
import subprocess

import pytest

from srmgap_export.cpu.translation import Translation
from support.pictures import program


def divided(a: int, b: int) -> float:
    return a // b * 100 + a % b + a / 8


def narrowed(a: float) -> float:
    total = 0
    total += a
    return total


def swapped(a: int, b: int) -> int:
    a, b = b, a
    return a


def stepped(a: int) -> int:
    for index in range(a, 0, -1):
        a += index
    return a


def chosen(a: int, b: int) -> int:
    return a or b


def test_division_rounds_as_in_python(tmp_path):
    translation = Translation([divided])
    source = translation.header() + translation.source()
    command = [program("cc"), "-shared", "-fPIC", "-x", "c", "-", "-o", "a.so"]
    subprocess.run(command, input=source.encode(), check=True)
    compiled = ctypes.CDLL(tmp_path / "a.so").srmgap_divided
    compiled.argtypes, compiled.restype = [ctypes.c_int64] * 2, ctypes.c_double
    pairs = [(a, b) for a in range(-7, 8) for b in (-3, 3)]
    assert [compiled(*pair) for pair in pairs] == [divided(*pair) for pair in pairs]


@pytest.mark.parametrize("function", [narrowed, swapped, stepped, chosen])
def test_what_is_outside_the_subset_is_refused(function):
    with pytest.raises(SyntaxError, match=f"(?s){function.__name__}: .* has no form in C"):
        Translation([function])

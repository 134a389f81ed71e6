"""The numbers that a subject or a reference names, since code often goes wrong just beside one."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType

import numpy as np

from wavesim.isa.instruction import Inline, Literal
from wavesim.matrix.datatypes import Array, DType
from wavesim.toolchain.asm.program import Program

_NUMERAL = re.compile(r"(?<![\w.])(?:(0x[\da-f]+|0b[01]+)|\.?\d+\.?\d*(?:e[-+]?\d+)?)", re.I)


def in_text(*texts: str) -> Iterator[float]:
    """Of C or assembly."""
    for match in _NUMERAL.finditer(" ".join(texts)):
        with suppress(ValueError):
            yield int(match[0], 0) if match[1] or match[0].isdigit() else float(match[0])


def in_program(program: Program) -> Iterator[float]:
    """With the assembler's symbols and arithmetic worked out."""
    for instruction in program.instructions.values():
        for operand in instruction.operands:
            match operand.value:
                case Inline(number) | Literal(number) | int(number):
                    yield number


def in_python(thing: object) -> Iterator[float]:
    """Those in a function's code, and those that it captures or has as defaults."""
    match thing:
        case int() | float():
            yield thing
        case np.integer() | np.floating():
            yield thing.item()
        case CodeType():
            yield from (number for each in thing.co_consts for number in in_python(each))
        case FunctionType():
            named = [thing.__code__, *(thing.__defaults__ or ())]
            with suppress(ValueError):  # a variable has no value yet
                scopes = inspect.getclosurevars(thing)
                named += [*scopes.nonlocals.values(), *scopes.globals.values()]
            yield from (number for x in named if not callable(x) for number in in_python(x))


def near(numbers: Iterable[float], dtype: DType) -> Array:
    """Zero and each number, with either sign, and their neighbours. An integer may also be bits."""
    values = [sign * number for number in (0, *numbers) if abs(number) < 1e308 for sign in (1, -1)]
    centres = [int(value) for value in values if isinstance(value, int) or not dtype.is_float]
    if dtype.is_float:
        with np.errstate(all="ignore"):
            centres += np.array(values, float).astype(dtype.numpy).view(dtype.bits).tolist()
    patterns = {(centre + step) % (1 << dtype.width) for centre in centres for step in (-1, 0, 1)}
    return np.array(sorted(patterns), dtype.bits)

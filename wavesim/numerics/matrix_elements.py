"""The types of a matrix instruction's factors and scales, and the modifiers that choose them."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from functools import cached_property

import numpy as np

from wavesim.errors import UnsupportedInstruction
from wavesim.numerics.encoding import UINT32, Floats, doubles
from wavesim.numerics.formats import FORMATS, FloatFormat

# A float format, or one of the names below. Modifiers say whether iu8 and iu4 are signed.
Element = FloatFormat | str

_WIDTHS = {"xf32": 32, "i32": 32, "i8": 8, "iu8": 8, "iu4": 4}
_SMALL_FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")  # as modifiers number them


class Scale(Enum):
    """The format of a byte that multiplies a block of factors."""

    E8M0 = 0
    E5M3 = 1
    E4M3 = 2

    @property
    def mantissa_bits(self) -> int:
        return 0 if self is Scale.E8M0 else 3

    @cached_property
    def gains(self) -> Floats:
        """The value of each byte."""
        byte = np.arange(256)
        if self is Scale.E4M3:
            return doubles(FORMATS["fp8"], byte.astype(UINT32))
        if self is Scale.E8M0:
            gains = 2.0 ** (byte - 127)
        else:
            field = np.maximum(byte // 8, 1)
            gains = (byte - 8 * (field - 1)) * 2.0 ** (field - 18)
        return np.where(byte == 255, np.nan, gains)


def width(element: Element) -> int:
    return _WIDTHS[element] if isinstance(element, str) else element.width


def small_format(code: int) -> FloatFormat:
    """The format that a modifier of an f8f6f4 instruction selects."""
    _check_code(code, _SMALL_FORMATS, "matrix")
    return FORMATS[_SMALL_FORMATS[code]]


def scale_format(code: int) -> Scale:
    _check_code(code, [scale.name.lower() for scale in Scale], "scale")
    return Scale(code)


def _check_code(code: int, names: Sequence[str], kind: str) -> None:
    if not 0 <= code < len(names):
        choices = ", ".join(f"{n} is {name}" for n, name in enumerate(names))
        raise UnsupportedInstruction(f"{code} selects no {kind} format", hint=choices)

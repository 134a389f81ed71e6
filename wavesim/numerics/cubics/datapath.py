"""The table of cubics, and the steps that all of the unit's functions share.

Fixed-point numbers are held as whole float64s. None has over 53 significant bits, so only `floor`,
`ceil` and `rint` round, and these are far quicker than shifts with ties to even.
"""

from __future__ import annotations

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wavesim.numerics.encoding import FLOAT32, FLOAT64, INT32, INT64, UINT32, Bits, Floats, Mask
from wavesim.numerics.formats import F32, F64

_BELOW_SINGLE = (1 << F64.mantissa_bits - F32.mantissa_bits) - 1


class Cubic(NamedTuple):
    c0: Floats
    c1: Floats
    c2: Floats
    c3: Floats


@cache
def _tables() -> dict[str, Floats]:
    text = Path(__file__).with_name("coefficients.toml").read_text("utf-8")
    return {name: np.array(rows, FLOAT64).T.copy() for name, rows in tomllib.loads(text).items()}


def cubics(table: str, row: Bits) -> Cubic:
    """The coefficients of each lane, in arrays that the caller may overwrite."""
    index = row.astype(np.intp)
    return Cubic(*(column.take(index) for column in _tables()[table]))


def fixed(bits: Bits) -> Floats:
    """For numbers below 2^31, which convert faster as signed ones."""
    return bits.view(INT32).astype(FLOAT64)


def cut(x: Floats, bits: int, whole: np.ufunc = np.floor) -> Floats:
    """Drop the lowest bits, rounding down or as `whole` does. It overwrites `x`, for speed."""
    x *= 2.0**-bits
    whole(x, out=x)
    return x


def multiply(x: Floats, factor: Floats, bits: int = 23) -> Floats:
    """The unit's multiplier drops `bits` of a product, and keeps at most 24, with ties to even.

    Neither factor is negative. It overwrites `x`, for speed.
    """
    x *= factor
    # Adding 2^52 units rounds to a whole number of them, and adding 2^53 to an even one.
    wide = x >= 2.0 ** (24 + bits)
    rounder = (wide.view(np.uint8) + 1).astype(FLOAT64)
    rounder *= 2.0 ** (52 + bits)
    x += rounder
    x -= rounder
    x *= 2.0**-bits
    return x


def nibble_scale(x: Floats, width: int) -> Floats:
    """The largest power of 16 that keeps `x` within `width` bits, or else 1."""
    spare = np.maximum(width - np.frexp(x)[1], 0)
    scale: Floats = np.ldexp(1.0, spare & ~3)
    return scale


def to_single(x: Floats, *, away: Mask | bool = False) -> Bits:
    """As f32 bits, rounded toward zero, or where asked away from it."""
    kept = (x.view(INT64) + _BELOW_SINGLE * away) & ~_BELOW_SINGLE
    return kept.view(FLOAT64).astype(FLOAT32).view(UINT32)

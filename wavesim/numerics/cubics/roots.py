"""The reciprocal, the reciprocal square root and the square root.

The top bits of the fraction pick a row, and the next 24 are the offset `u` into its segment. f32
and f64 share the tables and the curvature, and differ in their constant and linear terms.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavesim.numerics.cubics.datapath import Cubic, cubics, cut, fixed, multiply
from wavesim.numerics.encoding import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT32,
    UINT64,
    Bits,
    Floats,
    Mask,
)
from wavesim.numerics.formats import F32, F64

_OFFSET_BITS = 24


def _curvature(c: Cubic, u: Bits, c2_bits: int, c3_bits: int) -> Floats:
    """The quadratic and cubic terms, from the top 17 and 20 bits of `u`. It uses up c2 and c3."""
    inner, cubic, top = c.c2, c.c3, fixed(u >> 7)
    cubic *= fixed((u >> 4) + 1)
    inner *= 2.0**c2_bits
    inner -= cut(cubic, c3_bits, np.rint)
    top *= top
    return multiply(inner, cut(top, 10))


def _single_offset(a: Bits, row_bits: int) -> Bits:
    return a << _OFFSET_BITS + row_bits - F32.mantissa_bits & (1 << _OFFSET_BITS) - 1


def _nearest_single(total: Floats, fraction_bits: int) -> Bits:
    bits = total.astype(FLOAT32).view(INT32) - (fraction_bits << F32.mantissa_bits)
    return bits.view(UINT32)


def rcp_f32(a: Bits) -> Bits:
    """For normal numbers of less than 2^126, whose reciprocals are normal too."""
    c, u = cubics("rcp", a >> 18 & 31), _single_offset(a, 5)
    total = c.c0
    total *= 8
    total -= cut(multiply(fixed(u), c.c1, 20), 1, np.ceil)
    total *= 64
    total += _curvature(c, u, 8, 12)
    # Subtracting the sign bit sets it.
    result: Bits = _nearest_single(total, 35 - F32.bias) - (a & F32.sign + F32.exponent_mask)
    return result


def _split_single(a: Bits) -> tuple[Bits, Bits]:
    """The bits of a number in [1, 4) less those of 1, and what to add to its root's bits."""
    from_one = a - F32.one
    return from_one & 0xFFFFFF, ((from_one.view(np.int32) >> 24) << F32.mantissa_bits).view(UINT32)


def rsq_f32(a: Bits) -> Bits:
    reduced, exponent = _split_single(a)
    c, u = cubics("rsq", reduced >> 18), _single_offset(a, 5)
    linear = cut(multiply(fixed(u), c.c1, 19), 2, np.ceil)
    total = _curvature(c, u, 9, 11) + 1024 * c.c0 - 128 * linear
    return _nearest_single(total, 36) - exponent


def sqrt_f32(a: Bits) -> Bits:
    reduced, exponent = _split_single(a)
    c, u = cubics("sqrt", reduced >> 19), _single_offset(a, 4)
    linear = cut(multiply(fixed(u), c.c1, 21), 1)
    total = 2.0**35 + 1024 * c.c0 + 128 * linear - _curvature(c, u, 8, 11)
    return _nearest_single(total, 35) + exponent


class _Double(NamedTuple):
    """A normalised f64, as the unit sees it."""

    exponent: Bits
    fraction: Bits
    segment: Bits
    offset: Bits

    @property
    def next_to_power(self) -> Mask:
        """Whether all of the fraction that the unit reads is zero."""
        zero: Mask = (self.segment | self.offset) == 0
        return zero


def _split_double(a: Bits, row_bits: int) -> _Double:
    significand, exponent = np.frexp(a.view(FLOAT64))
    fraction = significand.view(INT64) & F64.mantissa_mask
    read = fraction >> F64.mantissa_bits - row_bits - _OFFSET_BITS
    segment, offset = np.divmod(read.astype(UINT32), 1 << _OFFSET_BITS)
    return _Double(exponent - 1, fraction, segment, offset)


def _scaled_double(x: Floats | float, exponent: Bits) -> Bits:
    bits: Bits = np.ldexp(x, exponent).view(UINT64)
    return bits


def _at_or_below_power(x: _Double, exponent: Bits) -> Bits:
    """Bits beyond those that the unit reads still move a power of two down to its neighbour."""
    power = _scaled_double(1.0, exponent)
    neighbour: Bits = power - ((x.fraction != 0) & (power != F64.infinity))
    return neighbour


def rcp_f64(a: Bits) -> Bits:
    x = _split_double(a, 5)
    c, u = cubics("rcp", x.segment), x.offset
    p = c.c1 * u
    linear = np.where(p >= 2.0**44, np.rint(p * 2.0**-21), cut(p + 0x17FFFF, 21))
    total = 512 * c.c0 + 256 * (x.segment != 0) - 64 * linear + _curvature(c, u, 8, 12)
    size = _scaled_double(total, -35 - x.exponent)
    size = np.where(x.next_to_power, _at_or_below_power(x, -x.exponent), size)
    size = np.where(x.fraction == F64.mantissa_mask, _scaled_double(0.5, -x.exponent) + 1, size)
    signed: Bits = size | a & F64.sign
    return signed


def rsq_f64(a: Bits) -> Bits:
    x = _split_double(a, 5)
    half, odd = np.divmod(x.exponent, 2)
    c, u = cubics("rsq", 32 * odd + x.segment), x.offset
    p = c.c1 * np.where(x.segment == 31, u & 0xFFFFCF, u)
    linear = cut(p + np.where(p >= 2.0**43, 0x17FFFF, 0x1BFFFF), 21)
    total = 1024 * c.c0 + 512 * (x.segment != 0) - 128 * linear + _curvature(c, u, 9, 11)
    result = _scaled_double(total, -36 - half)
    return np.where(x.next_to_power & (odd == 0), _at_or_below_power(x, -half), result)


def sqrt_f64(a: Bits) -> Bits:
    x = _split_double(a, 4)
    half, odd = np.divmod(x.exponent, 2)
    c, u = cubics("sqrt", 16 * odd + x.segment), x.offset
    p = c.c1 * u
    linear = np.where(p >= 2.0**45, np.rint(p * 2.0**-22), cut(p + 2.0**20, 22))
    total = 1024 * c.c0 + 512 * (x.segment != 15) + 128 * linear - _curvature(c, u, 8, 11)
    return _scaled_double(total + 2.0**35, half - 35)

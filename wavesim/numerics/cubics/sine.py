"""The sine and cosine of a finite f32 number of turns."""

from __future__ import annotations

import numpy as np

from wavesim.numerics.cubics.datapath import (
    Cubic,
    cubics,
    cut,
    fixed,
    multiply,
    nibble_scale,
    to_single,
)
from wavesim.numerics.encoding import FLOAT32, UINT32, Bits, Floats, Mask, repair
from wavesim.numerics.formats import F32

# A phase is the fraction of a turn, in 31 bits.
_QUARTER, _EIGHTH, _SEGMENT = 1 << 29, 1 << 28, 1 << 24
_COSINE_ROWS = 16  # where they start
_FLAT_COSINE = 46592  # below this phase, the cosine is 1
_SMALL_ANGLE = 0x39C00000  # below this f32, the sine is one product
_NEARLY_TWO_PI = np.uint32(0x40C90FD5).view(FLOAT32)


def sin_f32(a: Bits) -> Bits:
    size = a & F32.magnitude_mask
    result = _sine(_phase(size))
    result ^= (a & F32.sign) * (result != 0)
    small = (a.view(FLOAT32) * _NEARLY_TWO_PI).view(UINT32)
    return np.where(size < _SMALL_ANGLE, small, result)


def cos_f32(a: Bits) -> Bits:
    return _sine(_phase(a & F32.magnitude_mask) + _QUARTER)


def _phase(size: Bits) -> Bits:
    turns = size.view(FLOAT32)
    phase: Bits = ((turns - np.floor(turns)) * np.float32(2.0**31)).astype(np.int32).view(UINT32)
    return phase


def _sine(phase: Bits) -> Bits:
    """Every other eighth of a turn is read backwards, starting one unit short of its end."""
    mirrored = phase & _EIGHTH != 0
    angle = np.where(mirrored, ~phase, phase) & _EIGHTH - 1
    cosine = (phase + _EIGHTH) & _QUARTER != 0
    row, offset = (angle >> 24) + _COSINE_ROWS * cosine, angle & _SEGMENT - 1
    c = cubics("sin_cos", row)
    linear = np.copysign(multiply(np.abs(c.c1), _rounded_offset(offset, 4), 21), c.c1)
    total = 8 * c.c0 + linear - 2 * cut(_curvature(c, offset, cosine), 6, np.ceil)
    size = to_single(total * 2.0**-29)
    repair(size, row == 0, _first_sine_row, offset, mirrored)
    repair(size, row == 1, _second_sine_row, offset)
    size[cosine & (angle < _FLAT_COSINE)] = F32.one
    signed: Bits = size | (phase << 1 & F32.sign) * (size != 0)
    return signed


def _rounded_offset(offset: Bits, bits: int) -> Floats:
    """Rounded at a bit, by an adder of 20 bits whose carry cannot leave it."""
    highest = offset >> bits | 0xFFFFF
    rounded: Floats = np.minimum((offset + (1 << bits - 1)) >> bits, highest) * 2.0**bits
    return rounded


def _curvature(c: Cubic, offset: Bits, cosine: Mask | bool, scale: Floats | float = 1.0) -> Floats:
    """What the quadratic and cubic terms take away, in units of 2^-34."""
    inner = np.rint(-128 * c.c2 - c.c3 * ((offset >> 6) + cosine) * 2.0**-11)
    return multiply(inner, cut(fixed(offset >> 7) ** 2 * scale, 10))


# The smallest sines keep more bits.


def _first_sine_row(offset: Bits, mirrored: Mask) -> Bits:
    c = cubics("sin_cos", np.zeros(1, int))
    angle = fixed(offset + mirrored)
    scale = nibble_scale(angle, 24)
    lost_carry = mirrored & (angle * scale % 2.0**20 == 0)
    linear = cut(c.c1 * (angle - lost_carry / nibble_scale(angle, 25)) * scale, 18)
    return to_single((4 * linear - _curvature(c, offset, False, scale)) / scale * 2.0**-34)


def _second_sine_row(offset: Bits) -> Bits:
    c = cubics("sin_cos", np.ones(1, int))
    linear = cut(c.c1 * _rounded_offset(offset, 2), 20)
    return to_single((256 * c.c0 + 16 * linear - _curvature(c, offset, False)) * 2.0**-34)

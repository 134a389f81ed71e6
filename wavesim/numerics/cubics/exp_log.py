"""2 to a power, and the logarithm to base 2, in f32."""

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
from wavesim.numerics.encoding import FLOAT32, INT32, UINT32, Bits, Floats, repair
from wavesim.numerics.formats import F32

_NEAR_ONE = 1 << 18  # floats on each side of 1 that have rows of their own
_SECOND_ROW_UPPER_HALF, _ITS_ROW = 3, 32


def exp_f32(a: Bits) -> Bits:
    """For 2^-24 <= |x|, and -126 <= x < 128."""
    whole = np.trunc(x := a.view(FLOAT32))
    borrow = (
        a.view(INT32) >> 31
    )  # a negative number is complemented, which is one less than negated
    exponent = whole.astype(INT32) + borrow
    fraction = ((x - whole) * 2.0**29).astype(INT32) + borrow
    c, u = cubics("exp", fraction >> 24 & 31), fraction & 0xFFFFFF
    inner, top = c.c3, fixed(u >> 6)
    inner *= top
    inner *= 2.0**-7
    inner += c.c2
    top *= top
    total = cut(multiply(fixed(u), c.c1), 1)
    total += c.c0
    total *= 256
    total += multiply(np.rint(inner, out=inner), cut(top, 12))
    result: Bits = total.astype(FLOAT32).view(INT32) + (exponent - 36 << F32.mantissa_bits)
    return result.view(UINT32)


def _log_curvature(c: Cubic, offset: Floats, scale: Floats | float = 1.0) -> Floats:
    inner = np.rint(c.c2 - c.c3 * (2 * offset + 1) * 2.0**-22)
    return multiply(inner, cut(offset * offset * scale, 12))


def log_f32(a: Bits) -> Bits:
    """For positive normal numbers other than 1."""
    row = np.where(a >> 17 & 63 == _SECOND_ROW_UPPER_HALF, _ITS_ROW, a >> 18 & 31)
    c, offset = cubics("log", row), fixed(a & 0x3FFFF)
    fraction = 32 * (c.c0 + cut(c.c1 * offset, 16)) - _log_curvature(c, offset)
    total = fraction * 2.0**-35 + ((a >> F32.mantissa_bits).view(np.int32) - F32.bias)
    result = to_single(total, away=total < 0)
    # Unsigned distances wrap around, so each test takes only its own side.
    below, above = F32.one - a, a - F32.one
    repair(result, below <= _NEAR_ONE, _log_below_one, below)
    return repair(result, above < _NEAR_ONE, _log_above_one, above)


def _log_below_one(floats_away: Bits) -> Bits:
    distance = fixed(floats_away)
    c, scale = cubics("log_below_one", floats_away >= 1 << 17), nibble_scale(distance, 18)
    inner = np.rint(c.c2 + c.c3 * (distance - 1) * 2.0**-22)
    curvature = cut(inner * cut(distance * distance * scale, 12), 26, np.ceil)
    total = c.c0 - cut(c.c1 * distance * scale, 13) - curvature
    return to_single(total / scale * 2.0**-34, away=True)


def _log_above_one(floats_away: Bits) -> Bits:
    distance = fixed(floats_away)
    c, scale = cubics("log_above_one", np.minimum(floats_away >> 16, 2)), nibble_scale(distance, 18)
    total = c.c0 + 4 * cut(c.c1 * distance * scale, 13) - _log_curvature(c, distance, scale)
    return to_single(total / scale * 2.0**-35) + 1  # even an exact sum goes up

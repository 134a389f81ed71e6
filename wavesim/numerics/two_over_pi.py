"""The digits of 2/pi, with which a library reduces a large f64 angle."""

from __future__ import annotations

from functools import cache

import numpy as np

from wavesim.numerics.encoding import INT64, Bits, Floats, exponent_field
from wavesim.numerics.formats import F64
from wavesim.numerics.mode import ROUNDING
from wavesim.numerics.rounding import round_double

# v_trig_preop_f64 reads 53 bits at a time from this many bits of 2/pi.
_TWO_OVER_PI_BITS = 1201
_SEGMENT = 53
_FIRST_SKIPPING_FIELD = 1077  # larger arguments skip the bits that only make whole turns
_FIRST_RESCALED_FIELD, _RESCALE = 1968, 128


def _pi_scaled(bits: int) -> int:
    """Pi times 2**bits, to within a unit, by Machin's formula."""
    guard = 32

    def arccot(n: int) -> int:
        total, power, index = 0, (1 << bits + guard) // n, 1
        while power:
            total += power // index if index % 4 == 1 else -(power // index)
            power //= n * n
            index += 2
        return total

    return (16 * arccot(5) - 4 * arccot(239)) >> guard


@cache
def _two_over_pi_segments() -> Floats:
    """By the number of leading bits skipped."""
    precision = _TWO_OVER_PI_BITS + 64
    digits = (2 << precision + _TWO_OVER_PI_BITS) // _pi_scaled(precision)
    skips = range(_TWO_OVER_PI_BITS + 1)
    return np.array(
        [(digits << skip + _SEGMENT >> _TWO_OVER_PI_BITS) % (1 << _SEGMENT) for skip in skips],
        float,
    )


def trig_preop(a: Bits, segment: Bits, mode: int) -> Bits:
    """One of the pieces of 2/pi that reduce the f64 `a` to a fraction of a turn."""
    field = exponent_field(F64, a)
    skip = (segment & 31).astype(INT64) * _SEGMENT + np.maximum(field - _FIRST_SKIPPING_FIELD, 0)
    digits = _two_over_pi_segments().take(skip, mode="clip")
    scale = _RESCALE * (field >= _FIRST_RESCALED_FIELD) - _SEGMENT - skip
    return round_double(digits, np.zeros(1), scale, mode | ROUNDING)

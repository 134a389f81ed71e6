"""Output modifiers. They act on a result already rounded to its format: omod first, then clamp."""

from __future__ import annotations

import numpy as np

from wavesim.numerics.encoding import Bits, greatest, is_nan, magnitude
from wavesim.numerics.formats import F32, FloatFormat
from wavesim.numerics.mode import (
    ALWAYS_OMOD,
    DX10_CLAMP,
    IEEE,
    NEVER_OMOD,
    TRANSCENDENTAL,
    flushes_outputs,
)
from wavesim.numerics.rounding import overflow_magnitude

# By the omod field: mul:2, mul:4 and div:2.
_BINADES = {1: 1, 2: 2, 3: -1}


def omod_applies(fmt: FloatFormat, mode: int) -> bool:
    if mode & (ALWAYS_OMOD | NEVER_OMOD):
        return not mode & NEVER_OMOD
    flushing = flushes_outputs(fmt, mode) or (fmt is F32 and bool(mode & TRANSCENDENTAL))
    return flushing and not mode & IEEE


def omod(fmt: FloatFormat, a: Bits, code: int, mode: int) -> Bits:
    """Scale by 2, 4 or a half. Zeros and denormals give +0, but an underflow keeps its sign."""
    if code == 0 or not omod_applies(fmt, mode):
        return a
    size = magnitude(fmt, a)
    step = abs(_BINADES[code]) << fmt.mantissa_bits
    if _BINADES[code] < 0:
        scaled = np.where(size < fmt.smallest_normal + step, 0, size - step)
    else:
        overflow = overflow_magnitude(fmt, a >= fmt.sign, mode)
        scaled = np.where(size > fmt.largest - step, overflow, size + step)
    finite = np.where(size < fmt.smallest_normal, 0, scaled | a & fmt.sign)
    return np.where(size > fmt.largest, a, finite)


def clamp(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
    """Limit to [+0, 1]. A NaN gives +0 with DX10_CLAMP and passes without."""
    clamped: Bits = np.minimum(a, fmt.one) * (a <= fmt.infinity)
    if mode & DX10_CLAMP or greatest(a) <= fmt.infinity:
        return clamped
    return np.where(is_nan(fmt, a), a, clamped)

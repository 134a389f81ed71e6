"""Reciprocals, roots, base-2 exp and log, and sin and cos of turns, with silicon's special cases.

f16 and f32 results are correctly rounded, whatever the host's libm and MODE's direction. libm only
estimates them in float64; where its last bits could decide an f32 result, `precise` does instead.
No f16 input comes that close to a rounding boundary.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from wavesim.numerics.encoding import (
    FLOAT32,
    INT64,
    Bits,
    Floats,
    choose_nans,
    doubles,
    exponent_field,
    flush,
    flush_input,
    has_nan,
    least,
    magnitude,
    repair,
    values,
)
from wavesim.numerics.errorfree import to_odd
from wavesim.numerics.formats import F32, F64, FloatFormat
from wavesim.numerics.mode import (
    KEEP_F32_DENORMALS,
    ROUNDING,
    flushes_outputs,
    saturates,
)
from wavesim.numerics.rounding import narrow, round_double

Function = Callable[[FloatFormat, Bits, int], Bits]

# An estimate within this many float64 ulps of halfway between two float32s is not trusted.
_DOUBT = 64
_BELOW_FLOAT32 = (1 << 29) - 1
_HALFWAY = 1 << 28


def _function(
    name: str, estimate: Callable[[Floats], Floats], *, f32_denormals: bool = False
) -> Function:
    def function(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
        mode &= ~ROUNDING if f32_denormals else ~(ROUNDING | KEEP_F32_DENORMALS)
        a = flush_input(fmt, a, mode)
        if fmt is F64 or (fmt is F32 and name in _EXACT_ON_THE_HOST):
            x = estimate(values(fmt, a))
            result = x.view(a.dtype)
            if flushes_outputs(fmt, mode):
                result = flush(fmt, result)
        else:
            x = estimate(doubles(fmt, a))
            result = _round_single(name, a, x, mode) if fmt is F32 else narrow(fmt, x, mode)
        if saturates(fmt, mode):  # even the infinity of a pole
            result = result - (np.isinf(x) & (magnitude(fmt, a) < fmt.infinity))
        return choose_nans(fmt, result, np.isnan(x), (a,), mode) if has_nan(x) else result

    return function


def _round_single(name: str, a: Bits, x: Floats, mode: int) -> Bits:
    distance = (x.view(INT64) + (_DOUBT - _HALFWAY)) & _BELOW_FLOAT32
    if least(distance) <= 2 * _DOUBT:
        doubtful = (distance <= 2 * _DOUBT) & np.isfinite(x)
        repair(x, doubtful, partial(_precisely, name), a.view(FLOAT32))
    return narrow(F32, x, mode)


def _precisely(name: str, arguments: Floats) -> Floats:
    from wavesim.numerics.precise import evaluate

    distinct, places = np.unique(arguments, return_inverse=True)
    nearest, rest = np.array([evaluate(name, x) for x in distinct.tolist()]).T
    return to_odd(nearest, rest)[places]


def _exp2(x: Floats) -> Floats:
    power: Floats = np.exp2(x)
    # Half the smallest f16 is the one result on a tie, and libm need not be exact there.
    power[x == -25] = 2.0**-25
    return power


def _sin_turns(x: Floats) -> Floats:
    turn = x - np.rint(x)
    size = np.abs(turn)
    # Reflected into a quarter turn, whole and half turns are exactly zero, and a positive one.
    angle = np.copysign(np.minimum(size, 0.5 - size), turn) + 0.0
    return np.where(x == 0, x, np.sin(angle * (2 * np.pi)))


def _cos_turns(x: Floats) -> Floats:
    cosine: Floats = np.sin((0.25 - np.abs(x - np.rint(x))) * (2 * np.pi))
    return cosine


_EXACT_ON_THE_HOST = {"rcp", "sqrt"}

rcp = _function("rcp", np.reciprocal)
sqrt = _function("sqrt", np.sqrt)
rsq = _function("rsq", lambda x: 1 / np.sqrt(x))
exp = _function("exp", _exp2)
log = _function("log", lambda x: np.log2(x))
sin = _function("sin", _sin_turns, f32_denormals=True)
cos = _function("cos", _cos_turns, f32_denormals=True)

# v_trig_preop_f64 reads 53 bits at a time from this many bits of 2/pi.
_TWO_OVER_PI_BITS = 1201
_SEGMENT = 53
_FIRST_SKIPPING_FIELD = 1077  # larger arguments skip the bits that only make whole turns
_FIRST_RESCALED_FIELD, _RESCALE = 1968, 128


@cache
def _two_over_pi_segments() -> Floats:
    """By the number of leading bits skipped."""
    from wavesim.numerics.precise import pi_scaled

    precision = _TWO_OVER_PI_BITS + 64
    digits = (2 << precision + _TWO_OVER_PI_BITS) // pi_scaled(precision)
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

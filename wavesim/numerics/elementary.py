"""Elementary functions as mathematics has them, with silicon's NaNs, flushing and saturation.

libm gives them in float64, which rounds every 16-bit result correctly on any host. They are the
cards' results in f16 and for special inputs, and what a manual's pseudocode means by the functions.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wavesim.numerics.encoding import (
    Bits,
    Floats,
    choose_nans,
    doubles,
    flush,
    flush_input,
    has_nan,
    magnitude,
)
from wavesim.numerics.formats import F64, FloatFormat
from wavesim.numerics.mode import KEEP_F32_DENORMALS, ROUNDING, flushes_outputs, saturates
from wavesim.numerics.rounding import narrow

Function = Callable[[FloatFormat, Bits, int], Bits]


def on_bits(of_doubles: Callable[[Floats], Floats], *, f32_denormals: bool = False) -> Function:
    def function(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
        mode &= ~ROUNDING if f32_denormals else ~(ROUNDING | KEEP_F32_DENORMALS)
        a = flush_input(fmt, a, mode)
        x = of_doubles(doubles(fmt, a))
        if fmt is F64:
            result = flush(fmt, x.view(a.dtype)) if flushes_outputs(fmt, mode) else x.view(a.dtype)
        else:
            result = narrow(fmt, x, mode)
        if saturates(fmt, mode):  # even the infinity of a pole
            result = result - (np.isinf(x) & (magnitude(fmt, a) < fmt.infinity))
        return choose_nans(fmt, result, np.isnan(x), (a,), mode) if has_nan(x) else result

    return function


def _exp2(x: Floats) -> Floats:
    power: Floats = np.exp2(x)
    # Half the smallest f16 or bf16 is the one result on a tie, and libm need not be exact there.
    power[x == -25], power[x == -134] = 2.0**-25, 2.0**-134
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


rcp = on_bits(np.reciprocal)
sqrt = on_bits(np.sqrt)
rsq = on_bits(lambda x: 1 / np.sqrt(x))
exp = on_bits(_exp2)
log = on_bits(np.log2)
sin = on_bits(_sin_turns, f32_denormals=True)
cos = on_bits(_cos_turns, f32_denormals=True)

"""Conversions to and from the formats of 8 bits and fewer, with scales and stochastic rounding.

A scale is an f32 of which only the exponent field counts. Small formats keep their denormals and
round to nearest even, whatever MODE says.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wavesim.numerics.convert import convert_nan
from wavesim.numerics.encoding import (
    Bits,
    Floats,
    doubles,
    exponent_field,
    flush_input,
    has_nan,
    power_of_two,
)
from wavesim.numerics.formats import BF16, F32, FloatFormat
from wavesim.numerics.mode import (
    KEEP_DENORMALS,
    ROUNDING,
    SATURATE_INFINITY,
    flushes_outputs,
    saturates,
)
from wavesim.numerics.rounding import finish, narrow, round_magnitude


def _factor(scale: Bits) -> Floats:
    field = exponent_field(F32, scale)
    return np.where(field == 0xFF, np.nan, power_of_two(field - F32.bias))


def dequantize(to: FloatFormat, source: FloatFormat, a: Bits, scale: Bits, mode: int) -> Bits:
    """a * scale."""
    x = doubles(source, a) * _factor(scale)
    result = narrow(to, x, mode & ~ROUNDING | KEEP_DENORMALS)
    return np.where(np.isnan(x), to.default_nan, result) if has_nan(x) else result


def quantize(to: FloatFormat, source: FloatFormat, a: Bits, scale: Bits, mode: int) -> Bits:
    """a / scale."""
    return _quantize(to, source, a, scale, np.rint, mode)


def quantize_stochastic(
    to: FloatFormat, source: FloatFormat, a: Bits, random: Bits, scale: Bits, mode: int
) -> Bits:
    """a / scale, truncated after the top bits of `random` are added to those that are dropped."""
    dropped = F32.mantissa_bits - to.mantissa_bits
    noise = (random >> (32 - dropped)) * 2.0**-dropped
    return _quantize(to, source, a, scale, lambda units: np.floor(np.abs(units) + noise), mode)


def _quantize(
    to: FloatFormat,
    source: FloatFormat,
    a: Bits,
    scale: Bits,
    to_whole: Callable[[Floats], Floats],
    mode: int,
) -> Bits:
    x = doubles(source, flush_input(source, a, mode)) / _factor(scale)
    small = to.width < 16
    size = round_magnitude(to, x, to_whole, flushing=not small and flushes_outputs(to, mode))
    infinite = np.isinf(x)
    if to is not BF16 and mode & SATURATE_INFINITY and saturates(to, mode):
        infinite = np.zeros_like(infinite)
    result = finish(to, size, np.signbit(x), infinite, mode & ~ROUNDING)
    if has_nan(x):
        return np.where(np.isnan(x), convert_nan(to, source, a, quiet=True), result)
    return result

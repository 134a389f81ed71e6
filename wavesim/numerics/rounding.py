"""Rounding to a format as MODE says. Every inexact result outside the plain mode comes here.

A result is tiny, and so flushed, if it is still below the smallest normal after rounding to full
precision with an unbounded exponent. What a NaN rounds to is arbitrary: callers choose its bits.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavesim.numerics.encoding import (
    FLOAT32,
    FLOAT64,
    INT64,
    UINT32,
    UINT64,
    Bits,
    Floats,
    Mask,
    bits_type,
    greatest,
    power_of_two,
)
from wavesim.numerics.formats import F16, F32, F64, FloatFormat
from wavesim.numerics.mode import (
    NEAREST_EVEN,
    TOWARD_NEGATIVE,
    TOWARD_POSITIVE,
    flushes_outputs,
    is_plain,
    rounding,
    saturates,
)

# By rounding mode.
TO_INTEGRAL = (np.rint, np.ceil, np.floor, np.trunc)

# NumPy's float16 cast is one call but a software loop, so it wins only on arrays below this size.
_FEW_HALVES = 2048


def rounds_away(fmt: FloatFormat, negative: Mask, mode: int) -> Mask:
    """Where a directed rounding mode increases the magnitude."""
    direction = rounding(fmt, mode)
    if direction == TOWARD_POSITIVE:
        return ~negative
    return negative if direction == TOWARD_NEGATIVE else np.zeros_like(negative)


def overflow_magnitude(fmt: FloatFormat, negative: Mask, mode: int) -> Bits:
    """What a finite value beyond the format's range becomes."""
    largest, infinity = (
        np.array(fmt.largest, bits_type(fmt)),
        np.array(fmt.infinity, bits_type(fmt)),
    )
    if saturates(fmt, mode):
        return largest
    if rounding(fmt, mode) == NEAREST_EVEN:
        return infinity
    directed: Bits = np.where(rounds_away(fmt, negative, mode), infinity, largest)
    return directed


def narrow(fmt: FloatFormat, x: Floats, mode: int) -> Bits:
    """Round float32 or float64 values to a format of up to 32 bits."""
    if is_plain(fmt, mode):
        if fmt is F32:
            return x.astype(FLOAT32).view(UINT32)
        if fmt is F16:
            return nearest_half(x)
    x = x.astype(FLOAT64, copy=False)
    size = round_magnitude(fmt, x, TO_INTEGRAL[rounding(fmt, mode)], flushes_outputs(fmt, mode))
    return finish(fmt, size, np.signbit(x), np.isinf(x), mode)


def round_magnitude(
    fmt: FloatFormat, x: Floats, to_whole: Callable[[Floats], Floats], flushing: bool
) -> Bits:
    """The magnitudes' bits, given how to round a float64 that counts units in the last place."""
    # Flushing rounds as if there were one more binade of normals, then drops what stays in it.
    lowest = F64.bias - fmt.bias + 1 - flushing
    field = np.maximum(x.view(INT64) >> 52 & 0x7FF, lowest)
    per_unit = power_of_two(F64.bias + fmt.mantissa_bits - field)
    units = np.abs(to_whole(x * per_unit))
    size = ((field - lowest - flushing) << fmt.mantissa_bits) + np.fmin(units, 2.0**32).astype(
        INT64
    )
    if flushing:
        size *= size >= fmt.smallest_normal
    capped: Bits = np.minimum(size, fmt.sign).astype(UINT32)
    return capped


def finish(fmt: FloatFormat, size: Bits, negative: Mask, infinite: Mask, mode: int) -> Bits:
    """Resolve overflow in rounded magnitudes, and give them their signs."""
    if greatest(size) > fmt.largest or greatest(infinite):
        size = np.where(size > fmt.largest, overflow_magnitude(fmt, negative, mode), size)
        size = np.where(infinite, fmt.infinity, size)
    if fmt.specials == "fnuz":
        negative = negative & (size != 0)
    signed: Bits = size | negative.astype(size.dtype) << (fmt.width - 1)
    return signed


def nearest_half(x: Floats) -> Bits:
    """Round float32 or float64 values to f16 in the plain mode."""
    if x.size < _FEW_HALVES:
        return x.astype(np.float16).view(np.uint16).astype(UINT32)
    wide = F32 if x.dtype == FLOAT32 else F64
    bits = x.view(bits_type(wide))
    extra = wide.mantissa_bits - F16.mantissa_bits
    lowest = (wide.bias - F16.bias + 1) << wide.mantissa_bits
    size = bits & wide.magnitude_mask
    limit = (wide.bias + F16.bias + 1) << wide.mantissa_bits
    if greatest(size) > limit:
        np.minimum(size, limit, out=size)
    # Adding 2^extra times a value's leading bit rounds it, and leaves its units in the low bits.
    binade = np.maximum(size & wide.exponent_mask, lowest)
    binade += extra << wide.mantissa_bits
    units = size.view(x.dtype)
    units += binade.view(x.dtype)
    size -= binade
    binade -= lowest + (extra << wide.mantissa_bits)
    binade >>= extra
    size += binade
    size |= bits >> (wide.width - 16) & F16.sign
    halves: Bits = size.astype(UINT32, copy=False)
    return halves


def round_double(nearest: Floats, error: Floats, scale: NDArray[Any], mode: int) -> Bits:
    """Round `(nearest + error) * 2**scale` to f64. Only the error's sign matters.

    `nearest` is the sum rounded to nearest, and is not a denormal.
    """
    negative = np.signbit(nearest)
    bits = nearest.view(INT64)
    # Three more bits, the lowest nudged toward the exact value, stand in for all that follow.
    nudge = (error > 0).astype(INT64) - (error < 0)
    units = ((bits & F64.mantissa_mask | F64.smallest_normal) << 3) + np.where(
        negative, -nudge, nudge
    )
    borrowed = units < F64.smallest_normal << 3
    units <<= borrowed.astype(INT64)
    field = (bits >> 52 & 0x7FF) + scale - borrowed

    flushing = flushes_outputs(F64, mode)
    kept_field = np.clip(field, 1 - flushing, 0x7FF)
    dropped = 3 + np.clip(kept_field - field, 0, 56)
    unit = np.left_shift(1, dropped, dtype=INT64)
    if rounding(F64, mode) == NEAREST_EVEN:
        units = units + (unit >> 1) - 1 + (units >> dropped & 1)
    else:
        units = units + (unit - 1) * rounds_away(F64, negative, mode)
    size = (((kept_field - 1) << 52) + (units >> dropped)).view(UINT64)
    vanishes = nearest == 0
    if flushing:
        vanishes = vanishes | ((field <= 0) & (size.view(INT64) < F64.smallest_normal))
    return finish(F64, np.where(vanishes, 0, size), negative, np.isinf(nearest), mode)

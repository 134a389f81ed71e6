"""Conversions between float formats, and to and from integers."""

from __future__ import annotations

import numpy as np

from wavesim.numerics.encoding import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT32,
    UINT64,
    Bits,
    Floats,
    bits_type,
    canonicalize,
    doubles,
    flush,
    flush_input,
    greatest,
    has_nan,
    least,
    values,
)
from wavesim.numerics.errorfree import to_odd, two_sum
from wavesim.numerics.formats import F32, F64, FloatFormat
from wavesim.numerics.mode import DEFAULT, IEEE, flushes_outputs, is_plain, rounding
from wavesim.numerics.rounding import TO_INTEGRAL, narrow, round_double


def convert(to: FloatFormat, source: FloatFormat, a: Bits, mode: int) -> Bits:
    """Flush as the source's MODE fields say, and round as the result's do."""
    if to is source:
        a = canonicalize(to, a, mode)
        return flush(to, a) if flushes_outputs(to, mode) else a
    if source.width >= 16:
        a = flush_input(source, a, mode)
    x = values(source, a)
    widening = to.mantissa_bits >= source.mantissa_bits
    if to is F64:
        result = x.astype(FLOAT64).view(UINT64)
    elif to is F32 and to.exponent_bits > source.exponent_bits:
        result = x.view(UINT32)
    else:
        result = narrow(to, x, mode)
    if has_nan(x):
        # Narrowing always quiets: a signalling NaN could lose its whole payload.
        nans = convert_nan(to, source, a, bool(mode & IEEE) or not widening)
        return np.where(np.isnan(x), nans, result)
    return result


def widen(to: FloatFormat, source: FloatFormat, a: Bits) -> Bits:
    """Convert to a format that holds every value, keeping denormals and signalling NaNs."""
    return a if to is source else convert(to, source, a, DEFAULT & ~IEEE)


def convert_nan(to: FloatFormat, source: FloatFormat, a: Bits, quiet: bool) -> Bits:
    if min(to.width, source.width) < 16:
        return np.array(to.default_nan, bits_type(to))
    a = a.astype(UINT64)
    payload = (a & source.mantissa_mask) << (52 - source.mantissa_bits) >> (52 - to.mantissa_bits)
    sign = a >> (source.width - 1) << (to.width - 1)
    nan: Bits = (sign | payload | to.infinity | to.quiet_bit * quiet).astype(bits_type(to))
    return nan


def from_int(fmt: FloatFormat, a: Bits, width: int, signed: bool, mode: int) -> Bits:
    """The float nearest, in MODE's direction, to an integer of `width` bits."""
    spare = 8 * a.itemsize - width
    if signed:
        whole = INT32 if a.itemsize == 4 else INT64
        a = (a << spare).view(whole) >> spare if spare else a.view(whole)
    if width <= 32:
        if fmt is F32 and is_plain(fmt, mode):
            return a.astype(FLOAT32).view(UINT32)
        x = a.astype(FLOAT64)
        return x.view(UINT64) if fmt is F64 else narrow(fmt, x, mode)
    x, error = two_sum((a >> 32).astype(FLOAT64) * 2.0**32, (a & 0xFFFFFFFF).astype(FLOAT64))
    if fmt is F64:
        return round_double(x, error, np.zeros(1, INT32), mode)
    return narrow(fmt, to_odd(x, error), mode)


def to_int(fmt: FloatFormat, a: Bits, width: int, signed: bool, mode: int) -> Bits:
    """Truncate and saturate to an integer of `width` bits. A NaN gives 0."""
    return saturate(values(fmt, a), width, signed)


def floor_to_int(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
    return saturate(np.floor(values(fmt, flush_input(fmt, a, mode))), 32, True)


def nearest_to_int(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
    """Ties go up. The sum with a half is not rounded first."""
    return saturate(np.floor(doubles(fmt, a) + 0.5), 32, True)


def to_byte(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
    """Round as MODE says, and saturate to an unsigned byte."""
    whole = TO_INTEGRAL[rounding(fmt, mode)](values(fmt, flush_input(fmt, a, mode)))
    return saturate(whole, 8, False)


def to_snorm(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
    """[-1, 1] onto 16-bit integers, symmetrically, rounding to nearest even."""
    x = doubles(fmt, flush_input(fmt, a, mode))
    return saturate(np.rint(np.maximum(x, -1.0) * 0x7FFF), 16, True)


def to_unorm(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
    return saturate(np.rint(doubles(fmt, flush_input(fmt, a, mode)) * 0xFFFF), 16, False)


def saturate(x: Floats, width: int, signed: bool) -> Bits:
    """`to_int` of host floats."""
    low, high = (-(1 << width - 1), (1 << width - 1) - 1) if signed else (0, (1 << width) - 1)
    result_type = UINT32 if width <= 32 else UINT64
    cast_type = (INT32 if width <= 32 else INT64) if signed else result_type
    if least(x) >= low and greatest(x) <= high:
        result = x.astype(cast_type)
    else:
        too_large = x >= float(high + 1)
        inside = np.where(too_large | np.isnan(x), 0, np.maximum(x, float(low)))
        result = np.where(too_large, high, inside.astype(cast_type))
    bits = result.view(result_type)
    return bits & (1 << width) - 1 if signed and width < 8 * bits.itemsize else bits

"""Float dot products: decoding factors, chaining an adder's steps, rounding, and special values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from wavesim.numerics import adders
from wavesim.numerics.adders import Adder, Term, leading_bit
from wavesim.numerics.encoding import Bits, Floats, doubles, flush, is_nan
from wavesim.numerics.formats import BF16, F16, F32, FloatFormat
from wavesim.numerics.mode import saturates
from wavesim.numerics.rounding import nearest_half

# The NaN that RDNA gives for a NaN factor, by result format.
_FACTOR_NAN = {F32: 0xFFC00A3D, F16: 0xFE3D, BF16: 0xFFFD}
# A zero product must not decide the alignment: times any other scale, this stays below them all.
_ZERO_SCALE = 2.0**-450
# Below this, a value rounded to 24 bits is still no normal f32.
_FLUSH_BOUND = 2.0**-126 * (1 - 2.0**-25)


def dot_rdna3(
    factor: FloatFormat, result: FloatFormat, a: Bits, b: Bits, c: Bits, mode: int
) -> Bits:
    """The dot product of the factors packed in two registers, plus `c`."""
    return _packed_dot(adders.RDNA3, (factor, factor, result), a, b, c, mode)


def dot_rdna4(
    a_fmt: FloatFormat,
    b_fmt: FloatFormat,
    result: FloatFormat,
    a: Bits,
    b: Bits,
    c: Bits,
    mode: int,
) -> Bits:
    adder = adders.RDNA4_BYTES if a_fmt.width == 8 else adders.RDNA4
    return _packed_dot(adder, (a_fmt, b_fmt, result), a, b, c, mode)


def dot_cdna(factor: FloatFormat, a: Bits, b: Bits, c: Bits) -> Bits:
    return _packed_dot(adders.CDNA, (factor, factor, F32), a, b, c, 0)


def _packed_dot(
    adder: Adder, formats: Sequence[FloatFormat], a: Bits, b: Bits, c: Bits, mode: int
) -> Bits:
    a_fmt, b_fmt, result = formats
    a, b, c = np.broadcast_arrays(a, b, c)
    shifts = np.arange(0, 32, a_fmt.width, dtype=np.uint32).reshape(-1, *[1] * c.ndim)
    mask = (1 << a_fmt.width) - 1
    x, y = factors(adder, a_fmt, a >> shifts & mask), factors(adder, b_fmt, b >> shifts & mask)
    return accumulate(adder, x, y, result, c, saturates(result, mode))


def factors(adder: Adder, fmt: FloatFormat, bits: Bits, gain: Floats | None = None) -> Term:
    """Decode factors, and multiply them by their scales. Denormals keep the smallest exponent."""
    value = doubles(fmt, _flush_input(adder, fmt, bits))
    scale = np.maximum(leading_bit(value), _smallest_normal(fmt))
    if gain is not None:
        value, scale = value * gain, scale * leading_bit(gain)
    scale[value == 0] = _ZERO_SCALE
    return Term(value, scale)


def accumulate(adder: Adder, a: Term, b: Term, fmt: FloatFormat, c: Bits, saturate: bool) -> Bits:
    """Add the products along the first axis to `c`, rounding to its format after every step.

    The products have the shape of `c`. With `saturate`, finite sums stay finite.
    """
    c = _flush_input(adder, fmt, c)
    depth = len(a.value)
    bounded = adder.bounds_products and _may_overflow(a, b)
    for start in range(0, depth, adder.width):
        step = range(start, min(start + adder.width, depth))
        products = [Term(a.value[k] * b.value[k], a.scale[k] * b.scale[k]) for k in step]
        if bounded:
            for value, _ in products:
                value[abs(value) >= 2.0**128] *= np.inf
        total = adder.add(products, doubles(fmt, c), _smallest_normal(fmt))
        rounded = _round(adder, fmt, total, saturate)
        finite = np.isfinite(total)
        if not finite.all():
            nan_factor: Any = np.isnan(a.value[step]).any(0) | np.isnan(b.value[step]).any(0)
            special = _special(adder, fmt, products, nan_factor, c, total)
            if saturate and adder.saturates_specials:
                special = np.where(is_nan(fmt, special), 0, special & fmt.sign | fmt.largest)
            rounded = np.where(finite, rounded, special)
        c = rounded
    return c


def _smallest_normal(fmt: FloatFormat) -> float:
    return 2.0 ** (1 - fmt.bias)


def _flush_input(adder: Adder, fmt: FloatFormat, bits: Bits) -> Bits:
    return flush(fmt, bits) if fmt in adder.flushes else bits


def _may_overflow(a: Term, b: Term) -> bool:
    return not a.scale.max() * b.scale.max() < 2.0**126


def _round(adder: Adder, fmt: FloatFormat, total: Floats, saturate: bool) -> Bits:
    """To nearest even, except that bf16 is the upper half of the f32 result."""
    if saturate:
        largest = float(np.finfo(np.float16 if fmt is F16 else np.float32).max)
        total = np.clip(total, -largest, largest)
    if fmt is F16:
        half = nearest_half(total)
        half *= half != F16.sign
        return half
    rounded = total.astype(np.float32)
    if adder.flushes:
        rounded *= abs(total) >= _FLUSH_BOUND
    if not adder.is_ieee:
        rounded += 0  # turns -0 into +0
    bits: Bits = rounded.view(np.uint32)
    if fmt is BF16:
        bits >>= 16
    return bits


def _special(
    adder: Adder,
    fmt: FloatFormat,
    products: Sequence[Term],
    nan_factor: Bits,
    c: Bits,
    added: Floats,
) -> Bits:
    """The result of a step in which some term is infinite or a NaN."""
    dot = reduce(np.add, (product.value for product in products))
    total = added if adder.is_ieee else dot + doubles(fmt, c)
    invalid = _FACTOR_NAN[fmt] if adder.tags_invalid else fmt.default_nan
    result = np.where(total < 0, np.uint32(fmt.sign | fmt.infinity), np.uint32(fmt.infinity))
    result[np.isnan(total)] = invalid
    if adder.tags_nan:
        result = np.where(is_nan(fmt, c) & ~np.isnan(dot), c | fmt.quiet_bit, result)
        result[nan_factor] = _FACTOR_NAN[fmt]
    return result

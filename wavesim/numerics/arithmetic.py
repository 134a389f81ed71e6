"""Add, subtract, multiply, divide and fused multiply-add, each with one rounding.

When MODE rounds to nearest, the host computes every lane, and cheap tests find the rare ones where
it may differ from the GPU: NaNs, tiny results and double roundings. Those go the exact way.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavesim.numerics.convert import convert_nan
from wavesim.numerics.encoding import (
    FLOAT32,
    FLOAT64,
    INT32,
    UINT32,
    UINT64,
    Bits,
    Floats,
    choose_nans,
    doubles,
    flush_input,
    has_nan,
    has_tiny,
    is_nan,
    least,
    magnitude,
    power_of_two,
    repair,
    values,
)
from wavesim.numerics.errorfree import fused_terms, odd_sum, two_product, two_sum
from wavesim.numerics.formats import F16, F32, F64, FloatFormat
from wavesim.numerics.lanes import SMALL
from wavesim.numerics.mode import NEAREST_EVEN, TOWARD_NEGATIVE, flushes_outputs, is_plain, rounding
from wavesim.numerics.rounding import narrow, nearest_half, round_double

# A float64 lies halfway between two float32s when its low 29 bits are a one and then zeros.
_TO_LOW_29_BITS = np.array(3, INT32)
_HALFWAY = -(1 << 31)
# Below this, the error of a float64 product may itself underflow.
_SMALLEST_SAFE_PRODUCT = 2.0**-900
# Terms further apart than this many binades affect each other only as a sticky bit.
_FAR_APART = 200


def _binary(
    host: np.ufunc, exact: Callable[[FloatFormat, Floats, Floats, int], Bits]
) -> Callable[[FloatFormat, Bits, Bits, int], Bits]:
    def exactly(fmt: FloatFormat, a: Bits, b: Bits, mode: int) -> Bits:
        return exact(fmt, doubles(fmt, a), doubles(fmt, b), mode)

    def operation(fmt: FloatFormat, a: Bits, b: Bits, mode: int) -> Bits:
        result: Bits
        if fmt is F32 and mode & 0x33 == 0x30:  # `is_plain`, spelt out for the hottest path
            x = host(a.view(FLOAT32), b.view(FLOAT32))
            result = x.view(UINT32)
        else:
            a, b = flush_input(fmt, a, mode), flush_input(fmt, b, mode)
            x = host(values(fmt, a), values(fmt, b))
            if fmt is F16 and is_plain(fmt, mode):
                result = nearest_half(x)  # float32 is wide enough that rounding twice is harmless
            elif fmt.width >= 32 and rounding(fmt, mode) == NEAREST_EVEN:
                result = x.view(a.dtype)
                if flushes_outputs(fmt, mode) and has_tiny(fmt, result):
                    tiny = magnitude(fmt, result) - 1 < fmt.smallest_normal
                    repair(result, tiny, partial(exactly, fmt, mode=mode), a, b)
            else:
                result = exactly(fmt, a, b, mode)
        if has_nan(x):
            # Silicon subtracts by adding the negative, so a NaN changes its sign too.
            second = b ^ fmt.sign if host is np.subtract else b
            return choose_nans(fmt, result, np.isnan(x), (a, second), mode)
        return result

    return operation


def _exact_add(fmt: FloatFormat, a: Floats, b: Floats, mode: int) -> Bits:
    if fmt is F64:
        return _fma_double(a, np.ones(1), b, 0, mode)
    if rounding(fmt, mode) == TOWARD_NEGATIVE:  # where terms that cancel give -0
        return narrow(fmt, -odd_sum(-a, -b), mode)
    return narrow(fmt, odd_sum(a, b), mode)


def _exact_sub(fmt: FloatFormat, a: Floats, b: Floats, mode: int) -> Bits:
    return _exact_add(fmt, a, -b, mode)


def _exact_mul(fmt: FloatFormat, a: Floats, b: Floats, mode: int) -> Bits:
    if fmt is not F64:
        return narrow(fmt, a * b, mode)
    (a, a_scale), (b, b_scale) = np.frexp(a), np.frexp(b)
    return round_double(*two_product(a, b), a_scale + b_scale, mode)


def _exact_div(fmt: FloatFormat, a: Floats, b: Floats, mode: int) -> Bits:
    if fmt is not F64:  # no inexact quotient of narrow values is near enough to a boundary
        return narrow(fmt, a / b, mode)
    (a, a_scale), (b, b_scale) = np.frexp(a), np.frexp(b)
    quotient = a / b
    product, error = two_product(quotient, b)
    return round_double(quotient, (a - product - error) * b, a_scale - b_scale, mode)


add = _binary(np.add, _exact_add)
sub = _binary(np.subtract, _exact_sub)
mul = _binary(np.multiply, _exact_mul)
div = _binary(np.divide, _exact_div)


def fma(fmt: FloatFormat, a: Bits, b: Bits, c: Bits, mode: int) -> Bits:
    """a * b + c."""
    if fmt is F32 and mode & 0x33 == 0x30:
        return _nearest_fma_single(a, b, c, mode)
    a, b, c = flush_input(fmt, a, mode), flush_input(fmt, b, mode), flush_input(fmt, c, mode)
    if rounding(fmt, mode) == NEAREST_EVEN and fmt.width >= 32:
        return (_nearest_fma_single if fmt is F32 else _nearest_fma_double)(a, b, c, mode)
    if fmt is F16 and is_plain(fmt, mode):
        # The float64 sum is inexact only when it is far from halfway between two halves.
        x = (values(fmt, a) * values(fmt, b)).astype(FLOAT64) + doubles(fmt, c)
        result = nearest_half(x)
        return _fused_nans(fmt, result, x, a, b, c, mode) if has_nan(x) else result
    return scaled_fma(fmt, a, b, c, 0, mode)


def _fma_via_float64(a: Floats, b: Floats, c: Floats) -> Floats:
    """An exact product and a rounded sum, in as few float64 arrays as the shapes allow."""
    if b.size > a.size:
        a, b = b, a
    total = a.astype(FLOAT64, "C")
    if a.shape == c.shape and (a.shape == b.shape or (b.size == 1 and b.ndim <= a.ndim)):
        total *= b if b.size > 1 else b.astype(FLOAT64)
        total += c
        return total
    total = total * b.astype(FLOAT64, "C")
    total = np.add(total, c.astype(FLOAT64, "C"), total if total.shape == c.shape else None)
    return total


def _nears_zero(x: Floats) -> bool:
    """Whether any float32 is zero or tiny. It writes no array, as `has_tiny` must."""
    positive, negative = least(x.view(UINT32)), least(x.view(INT32)) + F32.sign
    return bool(min(positive, negative) <= F32.smallest_normal)


def _rounded_fma(a: Floats, b: Floats, c: Floats) -> Floats:
    """Right but for tiny results and the bits of NaNs."""
    wide = _fma_via_float64(a, b, c)
    x = wide.astype(FLOAT32)
    # High words are tested along with low ones. The few that match only take the longer way.
    words = wide.view(INT32)
    words <<= _TO_LOW_29_BITS
    if least(words) == _HALFWAY:
        lanes = np.unravel_index(np.flatnonzero(words == _HALFWAY) >> 1, x.shape)
        a, b, c = (np.broadcast_to(term, x.shape)[lanes].astype(FLOAT64) for term in (a, b, c))
        x[lanes] = odd_sum(a * b, c)
    return x


def _nearest_fma_single(a: Bits, b: Bits, c: Bits, mode: int) -> Bits:
    x = _rounded_fma(a.view(FLOAT32), b.view(FLOAT32), c.view(FLOAT32))
    result = x.view(UINT32)
    if (x.size < SMALL or _nears_zero(x)) and has_tiny(F32, result):
        tiny = magnitude(F32, result) - 1 < F32.smallest_normal
        repair(result, tiny, partial(scaled_fma, F32, scale=0, mode=mode), a, b, c)
    return _fused_nans(F32, result, x, a, b, c, mode) if has_nan(x) else result


def _nearest_fma_double(a: Bits, b: Bits, c: Bits, mode: int) -> Bits:
    x, y, z = a.view(FLOAT64), b.view(FLOAT64), c.view(FLOAT64)
    high, low = fused_terms(x, y, z)
    total = high - (0.0 - low)  # unlike a sum, this keeps a -0
    risky = ~np.isfinite(total)
    product = np.abs(x * y)
    if not least(product) >= _SMALLEST_SAFE_PRODUCT:
        risky |= (product < _SMALLEST_SAFE_PRODUCT) & (x != 0) & (y != 0)
    if flushes_outputs(F64, mode):
        risky |= magnitude(F64, total.view(UINT64)) - 1 < F64.smallest_normal
    return repair(total.view(UINT64), risky, partial(scaled_fma, F64, scale=0, mode=mode), a, b, c)


def scaled_fma(
    fmt: FloatFormat, a: Bits, b: Bits, c: Bits, scale: NDArray[Any] | int, mode: int
) -> Bits:
    """(a * b + c) * 2**scale in any mode, without flushing the inputs."""
    x, y, z = doubles(fmt, a), doubles(fmt, b), doubles(fmt, c)
    if fmt is F64:
        result = _fma_double(x, y, z, scale, mode)
    else:
        factor = power_of_two(np.atleast_1d(scale))
        result = _exact_add(fmt, x * y * factor, z * factor, mode)
    x = np.sign(x) * np.where(np.isinf(x), np.inf, 1.0) if fmt is F64 else x  # cannot overflow
    outcome = x * y + z
    return _fused_nans(fmt, result, outcome, a, b, c, mode) if has_nan(outcome) else result


def mixed_fma(to: FloatFormat, a: Bits, b: Bits, c: Bits, mode: int) -> Bits:
    """a * b + c of f32 operands, rounded straight to a narrower format."""
    a, b, c = flush_input(F32, a, mode), flush_input(F32, b, mode), flush_input(F32, c, mode)
    product, addend = doubles(F32, a) * doubles(F32, b), doubles(F32, c)
    result = _exact_add(to, product, addend, mode)
    outcome = product + addend
    if has_nan(outcome):
        nans = convert_nan(to, F32, _fused_nans(F32, result, outcome, a, b, c, mode), quiet=True)
        return np.where(np.isnan(outcome), nans, result)
    return result


def _fma_double(a: Floats, b: Floats, c: Floats, scale: NDArray[Any] | int, mode: int) -> Bits:
    (a, a_scale), (b, b_scale), (c, c_scale) = np.frexp(a), np.frexp(b), np.frexp(c)
    product = a * b
    product_scale = np.where(product == 0, c_scale, a_scale + b_scale)
    gap = np.where(c == 0, 0, c_scale - product_scale)
    c = np.ldexp(c, np.clip(gap, -_FAR_APART, _FAR_APART))
    total, error = two_sum(*fused_terms(a, b, c))
    simple = -(-product - c) if rounding(F64, mode) == TOWARD_NEGATIVE else product + c
    total = np.where(np.isfinite(simple) & (total != 0), total, simple)
    return round_double(total, error, product_scale + np.maximum(gap - _FAR_APART, 0) + scale, mode)


def _fused_nans(
    fmt: FloatFormat, result: Bits, outcome: Floats, a: Bits, b: Bits, c: Bits, mode: int
) -> Bits:
    """Choose the NaNs of a multiply-add. Zero times infinity comes before a NaN addend."""
    invalid = np.isnan(values(fmt, a) * values(fmt, b)) & is_nan(fmt, c)
    addend = np.where(invalid, fmt.default_nan, c)
    return choose_nans(fmt, result, np.isnan(outcome), (a, b, addend), mode)

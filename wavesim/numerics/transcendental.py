"""Reciprocals, roots, exp2, log2, sin and cos of turns, and tanh, as the cards compute them.

Ordinary f32 and f64 inputs go through the unit's cubics. The others have exact results, such as
zero, infinity or NaN. In 16 bits, all but sin, cos and tanh are correctly rounded.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from wavesim.numerics import elementary
from wavesim.numerics.cubics import exp_log, roots, sine
from wavesim.numerics.elementary import Function
from wavesim.numerics.encoding import FLOAT32, UINT32, Bits, Floats, Mask, flush, magnitude, repair
from wavesim.numerics.formats import F32, F64, FloatFormat
from wavesim.numerics.mode import flushes_inputs, flushes_outputs

Unit = Callable[[Bits], Bits]
IsSpecial = Callable[[FloatFormat, Bits, int], Mask]

_STRIP = 1 << 15  # lanes at a time, so that the many temporaries stay in the cache
_HUGE = 0x7E800000  # 2^126, above which an f32 reciprocal is flushed
_TINY_POWER = np.float32(2.0**-24)  # nearer to zero, exp gives 1
_TANH_LINEAR, _TANH_FLAT = 2.0**-10, 8.0  # tanh gives its input below one, and 1 from the other


def _in_strips(unit: Unit, a: Bits) -> Bits:
    if a.size <= _STRIP:
        return unit(a)
    flat = a.reshape(-1)
    strips = [unit(flat[start : start + _STRIP]) for start in range(0, a.size, _STRIP)]
    return np.concatenate(strips).reshape(a.shape)


def _function(
    exact: Function, is_special: IsSpecial, units: Mapping[FloatFormat, Unit]
) -> Function:
    def function(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
        if fmt.width == 16:
            return exact(fmt, a, mode)
        result = repair(
            _in_strips(units[fmt], a), is_special(fmt, a, mode), lambda x: exact(fmt, x, mode), a
        )
        return flush(fmt, result) if fmt is F64 and flushes_outputs(fmt, mode) else result

    return function


def _unless_positive(fmt: FloatFormat, a: Bits, mode: int, end: int | None = None) -> Mask:
    """Zeros, negative numbers, the denormals that are flushed, and all from `end` or infinity."""
    lowest = fmt.smallest_normal if fmt is F32 or flushes_inputs(fmt, mode) else 1
    special: Mask = a - lowest >= (end or fmt.infinity) - lowest
    return special


def _special_for_rcp(fmt: FloatFormat, a: Bits, mode: int) -> Mask:
    return _unless_positive(fmt, magnitude(fmt, a), mode, _HUGE if fmt is F32 else None)


def _special_for_log(fmt: FloatFormat, a: Bits, mode: int) -> Mask:
    special: Mask = _unless_positive(fmt, a, mode) | (a == fmt.one)
    return special


def exp(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
    """The unit takes a tiny f32 for zero, although some negative ones are nearer to 1 - 2^-24."""
    if fmt.width == 16:
        return elementary.exp(fmt, a, mode)
    x = a.view(FLOAT32)
    is_tiny = np.abs(x) < _TINY_POWER
    is_ordinary = (x >= -126) & (x < 128) & ~is_tiny
    if is_ordinary.all():
        return _in_strips(exp_log.exp_f32, a)
    # Most bit patterns give 1, infinity or 0.
    result = is_tiny * np.uint32(F32.one) | (x >= 128) * np.uint32(F32.infinity)
    result = repair(result, is_ordinary, partial(_in_strips, exp_log.exp_f32), a)
    return repair(result, np.isnan(x), lambda nans: elementary.exp(fmt, nans, mode), a)


def _of_turns(unit: Unit) -> Function:
    """A 16-bit result is the f32 one, rounded to nearest."""

    def of_doubles(x: Floats) -> Floats:
        return np.where(np.isfinite(x), unit(x.astype(FLOAT32).view(UINT32)).view(FLOAT32), np.nan)

    return elementary.on_bits(of_doubles, f32_denormals=True)


def _tanh(x: Floats) -> Floats:
    """As an f32. Lambert's continued fraction, unlike libm, gives the same bits on every host."""
    eighth = x / 8
    square, denominator = eighth * eighth, np.full(1, 19.0)
    for odd in range(17, 0, -2):
        denominator = odd + square / denominator
    value = eighth / denominator
    for _ in range(3):
        value = 2 * value / (1 + value * value)
    size = np.abs(x)
    value = np.where(size >= _TANH_FLAT, np.sign(x), value.astype(FLOAT32))
    return np.where(size < _TANH_LINEAR, x, value)


rcp = _function(elementary.rcp, _special_for_rcp, {F32: roots.rcp_f32, F64: roots.rcp_f64})
rsq = _function(elementary.rsq, _unless_positive, {F32: roots.rsq_f32, F64: roots.rsq_f64})
sqrt = _function(elementary.sqrt, _unless_positive, {F32: roots.sqrt_f32, F64: roots.sqrt_f64})
log = _function(elementary.log, _special_for_log, {F32: exp_log.log_f32})
sin = _of_turns(sine.sin_f32)
cos = _of_turns(sine.cos_f32)
tanh = elementary.on_bits(_tanh, f32_denormals=True)

"""The steps of the division macro, as measured on silicon. They look only at exponent fields.

`scale` moves the operands away from both ends of the range, Newton's iteration finds their
quotient, `fmas` ends it and undoes the scaling, and `fixup` deals with the special cases.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavesim.numerics.arithmetic import fma, scaled_fma
from wavesim.numerics.encoding import (
    INT32,
    UINT32,
    Bits,
    Mask,
    choose_nans,
    exponent_field,
    flush_input,
    greatest,
    least,
    magnitude,
)
from wavesim.numerics.formats import F16, F32, F64, FloatFormat
from wavesim.numerics.mode import IEEE, KEEP_INPUTS, flushes_outputs
from wavesim.numerics.parts import ldexp
from wavesim.numerics.rounding import overflow_magnitude, rounds_away


class _Thresholds(NamedTuple):
    extreme_gap: int  # between the exponent fields, from which the quotient is scaled
    step: int  # the power of two that scaling applies
    tiny_numerator: int  # the highest exponent field of a numerator that is scaled up


_THRESHOLDS = {F32: _Thresholds(96, 64, 24), F64: _Thresholds(768, 128, 53)}


def _all_within(fmt: FloatFormat, binades: int, *operands: Bits) -> bool:
    """Whether every magnitude is less than this many binades from 1."""
    reach = binades << fmt.mantissa_bits
    for operand in operands:
        size = magnitude(fmt, operand)
        if least(size) < fmt.one - reach or greatest(size) >= fmt.one + reach:
            return False
    return True


def _gap(fmt: FloatFormat, denominator: Bits, numerator: Bits) -> Bits:
    return exponent_field(fmt, numerator) - exponent_field(fmt, denominator)


def scales_quotient(fmt: FloatFormat, denominator: Bits, numerator: Bits, mode: int) -> Mask:
    """Whether only one operand is scaled, so that `fmas` must undo it."""
    extreme: Mask = np.abs(_gap(fmt, denominator, numerator)) >= _THRESHOLDS[fmt].extreme_gap
    return extreme


def scale(fmt: FloatFormat, a: Bits, denominator: Bits, numerator: Bits, mode: int) -> Bits:
    """Scale `a`, which is the denominator or the numerator."""
    extreme_gap, step, tiny_numerator = _THRESHOLDS[fmt]
    others = () if a is denominator or a is numerator else (a,)
    if _all_within(fmt, extreme_gap // 2, denominator, numerator, *others):
        return a
    a, denominator, numerator = (flush_input(fmt, x, mode) for x in (a, denominator, numerator))
    gap, field = _gap(fmt, denominator, numerator), exponent_field(fmt, denominator)
    is_denominator = a == denominator
    rules = [
        (gap >= extreme_gap, step * is_denominator),
        (field == 0, step),
        (field >= 2 * fmt.bias - 1, -step * (is_denominator | (gap > -extreme_gap))),
        (gap <= -extreme_gap, step * ~is_denominator),
        (exponent_field(fmt, numerator) <= tiny_numerator, step),
    ]
    exponent = np.select(*zip(*rules, strict=True)).astype(INT32).view(UINT32)
    any_zero = (magnitude(fmt, denominator) == 0) | (magnitude(fmt, numerator) == 0)
    return np.where(any_zero, fmt.default_nan, ldexp(fmt, a, exponent, mode))


def fmas(fmt: FloatFormat, a: Bits, b: Bits, c: Bits, scaled: Mask, mode: int) -> Bits:
    """a * b + c, scaled before its one rounding in the direction that the addend's size picks."""
    if not greatest(scaled):
        return fma(fmt, a, b, c, mode | KEEP_INPUTS)
    step = _THRESHOLDS[fmt].step
    exponent = np.where(exponent_field(fmt, c) > fmt.bias, step, -step) * scaled
    return scaled_fma(fmt, a, b, c, exponent, mode)


def fixup(fmt: FloatFormat, quotient: Bits, denominator: Bits, numerator: Bits, mode: int) -> Bits:
    """Give a quotient its sign, or replace it where the operands are special."""
    sign = (denominator ^ numerator) & fmt.sign
    size = magnitude(fmt, quotient)
    if greatest(size) <= fmt.largest and _all_within(fmt, fmt.bias // 2, denominator, numerator):
        ordinary: Bits = size | sign
        return ordinary
    below = magnitude(fmt, flush_input(fmt, denominator, mode))
    above = magnitude(fmt, flush_input(fmt, numerator, mode))
    size = np.where(size > fmt.largest, overflow_magnitude(fmt, sign != 0, mode), size)
    if fmt is not F16:
        underflows = _gap(fmt, denominator, numerator) < -(fmt.bias + fmt.mantissa_bits)
        smallest = rounds_away(fmt, sign != 0, mode) & (not flushes_outputs(fmt, mode))
        size = np.where(underflows, smallest, size)
    zero = (above == 0) | (below == fmt.infinity)
    infinite = (below == 0) | (above == fmt.infinity)
    size = np.where(infinite, fmt.infinity, size * ~zero)
    nan = (zero & infinite) | (np.maximum(above, below) > fmt.infinity)
    return choose_nans(fmt, size | sign, nan, (numerator, denominator), mode | IEEE)

"""Exact values of floats, their sums and products, and rounding, as circuits of bits.

Z3's own floats have one NaN and never flush, and it evaluates them with other code than it solves
them with. Bits have neither fault, so a test of these circuits is a test of what is solved.
"""

from __future__ import annotations

from typing import NamedTuple

import z3

from wavesim.numerics.formats import FloatFormat
from wavesim.numerics.mode import (
    NEAREST_EVEN,
    TOWARD_NEGATIVE,
    TOWARD_POSITIVE,
    flushes_outputs,
    rounding,
    saturates,
)
from wavesim.strategies.solver.terms import (
    Term,
    Truth,
    as_bit,
    constant,
    is_set,
    normalized,
    padded,
    resized,
    sticky_shift,
    sticky_top,
)

EXPONENT_BITS = 14  # signed, with room for any product or scaled value
NEAREST_UP = 4  # a direction of rounding that MODE lacks
_GUARD_BITS = 3


class Real(NamedTuple):
    """`units * 2**exponent`, with a sign."""

    negative: Truth
    exponent: Term
    units: Term

    @classmethod
    def of_float(cls, fmt: FloatFormat, a: Term) -> Real:
        """It means nothing for an infinity or a NaN."""
        field = z3.Extract(fmt.width - 2, fmt.mantissa_bits, a)
        exponent = resized(z3.If(field == 0, constant(1, field), field), EXPONENT_BITS)
        units = z3.Concat(as_bit(field != 0), resized(a, fmt.mantissa_bits))
        return cls(is_set(a, fmt.width - 1), exponent - (fmt.bias + fmt.mantissa_bits), units)

    @classmethod
    def of_whole(cls, negative: Truth, units: Term) -> Real:
        return cls(negative, constant(0, units, EXPONENT_BITS), units)

    def widened(self, width: int) -> Real:
        more = max(width - self.units.size(), 0)
        return Real(self.negative, self.exponent - more, padded(self.units, more))

    def normal(self) -> Real:
        """With the top bit set. Zero gets an exponent below any other."""
        units, shift = normalized(self.units, EXPONENT_BITS)
        lowest = constant(-(1 << EXPONENT_BITS - 2), shift)
        return Real(self.negative, z3.If(self.units == 0, lowest, self.exponent - shift), units)

    def scaled(self, binades: Term) -> Real:
        return self._replace(exponent=self.exponent + binades)

    def times(self, other: Real) -> Real:
        width = self.units.size() + other.units.size()
        units = resized(self.units, width) * resized(other.units, width)
        return Real(z3.Xor(self.negative, other.negative), self.exponent + other.exponent, units)

    def plus(self, other: Real, direction: int) -> Real:
        """Near enough to be rounded to the terms' width. Both are normal, or of one format."""
        width = max(self.units.size(), other.units.size()) + _GUARD_BITS
        x, y = self.widened(width), other.widened(width)
        first = z3.If(x.exponent == y.exponent, z3.UGE(x.units, y.units), x.exponent > y.exponent)
        large = Real(*(z3.If(first, a, b) for a, b in zip(x, y, strict=True)))
        small = Real(*(z3.If(first, b, a) for a, b in zip(x, y, strict=True)))
        a = resized(large.units, width + 1)
        b = resized(sticky_shift(small.units, large.exponent - small.exponent), width + 1)
        units = z3.If(x.negative == y.negative, a + b, a - b)
        zero_sign = (z3.Or if direction == TOWARD_NEGATIVE else z3.And)(x.negative, y.negative)
        return Real(z3.If(units == 0, zero_sign, large.negative), large.exponent, units)

    def whole(self, direction: int, width: int) -> Term:
        """The magnitude, rounded to an integer. One of over `width` bits is only kept so large."""
        shift = z3.If(self.exponent > width, constant(0, self.exponent), width - self.exponent)
        quarters = sticky_shift(padded(self.units, width + 2), shift)
        return _round_quarters(quarters, self.negative, direction)

    def rounded(self, fmt: FloatFormat, mode: int, noise: Term | None = None) -> Term:
        """The bits of a float, as `numerics.rounding` gives them.

        With `noise`, that fraction of a unit is added, and the sum is truncated.
        """
        places, spare = fmt.mantissa_bits, 2 if noise is None else noise.size() + 1
        x = self.normal().widened(places + 1 + spare)
        field = x.exponent + (x.units.size() - 1 + fmt.bias)
        units = sticky_top(x.units, places + 1 + spare)
        if not flushes_outputs(fmt, mode):
            kept = z3.If(field < 1, constant(1, field), field)
            units, field = sticky_shift(units, kept - field), kept
        if noise is None:
            units = _round_quarters(units, x.negative, rounding(fmt, mode))
        else:
            width = units.size() + 1
            units = z3.LShR(resized(units, width) + resized(padded(noise, 1), width), spare)
        size = padded(field - 1, places) + resized(units, EXPONENT_BITS + places)
        if flushes_outputs(fmt, mode):
            size = z3.If(size < fmt.smallest_normal, constant(0, size), size)
        overflow = overflow_magnitude(fmt, x.negative, mode)
        size = z3.If(size > fmt.largest, overflow, resized(size, fmt.width))
        return with_sign(fmt, x.negative, size)


def _rounds_away(negative: Truth, direction: int) -> Truth:
    if direction == TOWARD_POSITIVE:
        return z3.Not(negative)
    return z3.And(negative, direction == TOWARD_NEGATIVE)


def _round_quarters(quarters: Term, negative: Truth, direction: int) -> Term:
    """Without its two low bits, and with one more for a carry."""
    sticky, half, odd = (is_set(quarters, bit) for bit in range(3))
    if direction in (NEAREST_EVEN, NEAREST_UP):
        up = z3.And(half, z3.Or(sticky, odd if direction == NEAREST_EVEN else z3.Not(negative)))
    else:
        up = z3.And(z3.Or(half, sticky), _rounds_away(negative, direction))
    width = quarters.size() - 1
    return resized(z3.Extract(width, 2, quarters), width) + resized(as_bit(up), width)


def overflow_magnitude(fmt: FloatFormat, negative: Truth, mode: int) -> Term:
    largest, infinity = (constant(x, negative, fmt.width) for x in (fmt.largest, fmt.infinity))
    if saturates(fmt, mode):
        return largest
    if rounding(fmt, mode) == NEAREST_EVEN:
        return infinity
    return z3.If(_rounds_away(negative, rounding(fmt, mode)), infinity, largest)


def with_sign(fmt: FloatFormat, negative: Truth, size: Term) -> Term:
    if fmt.specials == "fnuz":  # the place of -0 is taken by NaN, which is also its infinity
        return z3.If(z3.And(negative, size != 0), size | fmt.sign, size)
    return z3.Concat(as_bit(negative), resized(size, fmt.width - 1))

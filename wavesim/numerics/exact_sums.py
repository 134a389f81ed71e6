"""The fastest path of a dense matrix instruction: BLAS, where no adder would cut a bit.

That holds for integers, for floats that are small integers, and for most 8-bit floats. The order in
which BLAS adds cannot matter, since every partial sum is exact. Its matrices are far too small for
it to start threads. Arrays here have the waves on their first axis.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavesim.numerics import adders
from wavesim.numerics.adders import Adder
from wavesim.numerics.encoding import (
    FLOAT32,
    FLOAT64,
    INT32,
    UINT32,
    Bits,
    Floats,
    doubles,
    greatest,
    least,
)
from wavesim.numerics.formats import FloatFormat
from wavesim.numerics.fragments import Fragment, Wiring
from wavesim.numerics.matrix_elements import Scale

_NO_BIT = 1000  # the lowest set bit of a zero


class Reach(NamedTuple):
    """How many bits an adder surely keeps."""

    below_products: int  # below the largest exponent among products that share their scales
    below_total: int  # below the leading bit of C, or of the total


# RDNA3 is absent, since it takes a unit from a negative term even if it cuts nothing.
REACH: dict[Adder, Reach] = {
    adders.RDNA4: Reach(24, 26),
    adders.RDNA4_BYTES: Reach(24, 26),
    adders.CDNA: Reach(24, 31),
    adders.CDNA3_BYTES: Reach(24, 31),
    adders.CDNA4_BYTES: Reach(13, 31),
    adders.CDNA4_SUB_BYTES: Reach(13, 31),
}


class _Factors(NamedTuple):
    value: Floats
    largest: float
    top: int  # the highest exponent by which one is aligned
    grain: int  # all are multiples of two to this power
    span: int  # the most that `top` exceeds `grain` by, among those that share a scale


@dataclass(frozen=True)
class ExactFloatSum:
    """A x B + C as f32, for an adder of `REACH`. Only the rounding after each step is left."""

    wiring: Wiring
    adder: Adder
    a_fmt: FloatFormat
    b_fmt: FloatFormat
    scales: tuple[Scale, Scale]

    def __call__(self, out: Bits, *operands: Sequence[Bits]) -> bool:
        wiring, reach = self.wiring, REACH[self.adder]
        if not self._is_promising(operands) or not (found := self._factors(operands)):
            return False
        a, b = found
        c = wiring.d.read_by_wave(operands[2]).view(FLOAT32)
        depth = a.value.shape[1]
        # The margin is for the roundings on the way.
        bound = 1.001 * (greatest(np.abs(c)) + depth * a.largest * b.largest)
        if not bound < 2.0**120:
            return False
        unit = max(a.top + b.top - 24, _exponent(bound) - reach.below_total, -120)
        if unit > a.grain + b.grain or not _are_multiples(c, unit):
            return False
        c = rounded_steps(*as_matrices(a.value, b.value), c, self.adder.width)
        wiring.d.write_by_wave(c.view(UINT32), out)
        return True

    def _is_promising(self, operands: Sequence[Sequence[Bits]]) -> bool:
        """Most inputs that will not do show it in the first wave."""
        a, b = operands[0][0], operands[1][0]
        if self.a_fmt.width == 16:  # halves that use their last bits leave few to spare
            return not (greatest(a[0] & 1) and greatest(b[0] & 1))
        return len(a) == 1 or bool(self._factors([[r[:1] for r in each] for each in operands]))

    def _factors(self, operands: Sequence[Sequence[Bits]]) -> tuple[_Factors, _Factors] | None:
        """A and B, if they are finite and their products lose nothing to one another."""
        wiring = self.wiring
        a_scale = b_scale = None
        if wiring.scales:
            a_scale, b_scale = map(Fragment.read_by_wave, wiring.scales, operands[3:])
        a = _decode(self.a_fmt, wiring.a.read_by_wave(operands[0]), self.scales[0], a_scale)
        b = _decode(self.b_fmt, wiring.b.read_by_wave(operands[1]), self.scales[1], b_scale)
        if not (a and b) or a.span + b.span > REACH[self.adder].below_products:
            return None
        return (a, b) if a.top + b.top - 24 <= a.grain + b.grain else None


@dataclass(frozen=True)
class ExactIntegerSum:
    """A x B + C as i32. Up to 256 products of bytes add up exactly in float32."""

    wiring: Wiring
    a_signed: bool
    b_signed: bool
    saturates: bool

    def __call__(self, out: Bits, a: Sequence[Bits], b: Sequence[Bits], c: Sequence[Bits]) -> bool:
        wiring = self.wiring
        total = wiring.d.read_by_wave(c).view(INT32)
        if self.saturates and max(greatest(total), -least(total)) >= 2**31 - 2**24:
            return False
        left = integers(wiring.a.read_by_wave(a), wiring.a.bits, self.a_signed)
        right = integers(wiring.b.read_by_wave(b), wiring.b.bits, self.b_signed)
        x, y = as_matrices(left.astype(FLOAT32), right.astype(FLOAT32))
        total += (x @ y).astype(INT32)
        wiring.d.write_by_wave(total.view(UINT32), out)
        return True


def integers(bits: Bits, width: int, signed: bool) -> NDArray[np.int32]:
    spare = 32 - width
    return (bits << spare).view(INT32) >> spare if signed else bits.view(INT32)


def as_matrices(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """From (wave, product, block, row, column) to views with each block's matrix at the end."""
    return a[..., 0].transpose(0, 2, 3, 1), b[..., 0, :].transpose(0, 2, 1, 3)


def rounded_steps(a: Floats, b: Floats, c: Floats, width: int) -> Floats:
    """Add the products of exact matrices to an f32, with a rounding after every `width`."""
    for start in range(0, a.shape[-1], width):
        step = slice(start, start + width)
        total = a[..., step] @ b[..., step, :]
        total += c
        c = total.astype(FLOAT32)
    c += 0  # turns -0 into +0
    return c


def values_and_grains(fmt: FloatFormat | Scale, bits: Bits) -> tuple[Floats, NDArray[np.int16]]:
    """Each pattern's value, and the place of that value's lowest set bit."""
    index, (values, grains) = bits.astype(np.intp), _tables(fmt)
    return values.take(index), grains.take(index)


def _decode(fmt: FloatFormat, bits: Bits, scale: Scale, scales: Bits | None) -> _Factors | None:
    value, grain = values_and_grains(fmt, bits)
    largest, lowest, smallest_exponent = _largest(value), least(grain), 1 - fmt.bias
    span = max(_exponent(largest), smallest_exponent) - lowest
    if scales is not None:
        gain, gain_grain = values_and_grains(scale, scales)
        value *= gain
        largest, lowest = _largest(value), least(grain + gain_grain)
        smallest_exponent += _exponent(_largest(gain))
        span += scale.mantissa_bits
    if not math.isfinite(largest):
        return None
    return _Factors(value, largest, max(_exponent(largest), smallest_exponent), lowest, span)


def _largest(values: Floats) -> float:
    size: float = max(greatest(values), -least(values))
    return size


@cache
def _tables(fmt: FloatFormat | Scale) -> tuple[Floats, NDArray[np.int16]]:
    if isinstance(fmt, Scale):
        value = fmt.gains
    else:
        value = doubles(fmt, np.arange(1 << fmt.width, dtype=UINT32))
    fraction, exponent = np.frexp(np.where(np.isfinite(value), value, 0))
    whole = np.ldexp(fraction, 16).astype(INT32)
    lowest = exponent - 16 + np.bitwise_count((whole & -whole) - 1)
    return value, np.where(whole == 0, _NO_BIT, lowest).astype(np.int16)


def _exponent(value: float) -> int:
    return math.frexp(value)[1] - 1 if value else -_NO_BIT


def _are_multiples(c: Floats, unit: int) -> bool:
    """Of 2**unit. Scaling down in float32 could turn a tiny C into a zero, which would pass."""
    units = c * np.array(2.0**-unit, FLOAT32 if unit <= 0 else FLOAT64)
    return not greatest(units != np.floor(units))

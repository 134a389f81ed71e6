"""The adders behind dot products and matrix instructions, one for each generation.

Few are IEEE sums: most cut their terms down to whole units of some power of two and add those,
which is exact in float64. All leave the last rounding to the caller. An infinity or a NaN among the
terms makes the total one of the two, and the caller decides which.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from wavesim.numerics.encoding import FLOAT32, FLOAT64, Floats
from wavesim.numerics.errorfree import odd_sum, two_sum
from wavesim.numerics.formats import BF16, F16, F32, FloatFormat

_EXPONENT_FIELD = np.uint64(0x7FF << 52)
_SIGN = np.uint64(1 << 63)
_SMALLEST_F32 = 2.0**-126


class Term(NamedTuple):
    """An exact value, and the power of two by which hardware aligns it.

    A product aligns by the sum of its factors' exponents, without being normalised first.
    """

    value: Floats
    scale: Floats


@dataclass(frozen=True)
class Adder:
    # From the products, the accumulator and the smallest normal number of the accumulator's format.
    add: Callable[[Sequence[Term], Floats, float], Floats]
    width: int  # products added between two roundings
    flushes: tuple[FloatFormat, ...] = ()  # the formats whose denormals are zero, in and out
    is_ieee: bool = False  # the total is the right infinity, and keeps its sign if it underflows
    tags_nan: bool = True  # a NaN tells whether a factor or the accumulator caused it
    tags_invalid: bool = False  # 0 x inf and inf - inf are tagged as a factor's NaN
    bounds_products: bool = False  # a product beyond the range of f32 is infinite
    saturates_specials: bool = False  # saturation makes infinities finite too, and NaNs +0


def add_rdna3(products: Sequence[Term], accumulator: Floats, smallest: float) -> Floats:
    """Magnitudes are truncated, and negated in ones' complement where the sign is not C's."""
    lead = leading_bit(accumulator)
    if smallest > _SMALLEST_F32:
        lead = np.maximum(lead, smallest)
    unit = _rdna_unit(products, lead)
    unit.view(np.uint64)[...] |= accumulator.view(np.uint64) & _SIGN
    total = _count(accumulator, unit, np.trunc)
    for product in products:
        units = _count(product.value, unit, np.trunc)
        total += units
        total -= np.signbit(units)
    total *= unit
    return total


def add_rdna4(products: Sequence[Term], accumulator: Floats, smallest: float, group: int) -> Floats:
    """Each group of products is added by itself first. Every cut rounds down."""
    starts = range(0, len(products), group)
    sums = [_aligned_sum(products[start : start + group], np.floor) for start in starts]
    lead = np.maximum(leading_bit(accumulator), smallest)
    unit = _rdna_unit(sums, lead)
    units = accumulator / unit
    # A negative C that is shifted out whole borrows nothing, except from the finest units.
    total: Floats = np.floor(units) * ((units <= -1) | (units >= 0) | (unit <= smallest))
    for part in sums:
        total += _count(part.value, unit, np.floor)
    total *= unit
    return total


def _rdna_unit(terms: Sequence[Term], lead: Floats) -> Floats:
    """24 bits below the largest product, or 26 below the accumulator's leading bit."""
    unit = lead * 2.0**-2
    for term in terms:
        np.maximum(unit, term.scale, out=unit)
    unit *= 2.0**-24
    return unit


def add_cdna1(products: Sequence[Term], accumulator: Floats, smallest: float) -> Floats:
    """The exact sum. It grows as parts that do not overlap (Shewchuk), and is rounded to odd."""
    parts = [accumulator]
    for value, _ in products:
        for index, part in enumerate(parts):
            value, parts[index] = two_sum(value, part)
        parts.append(value)
    rough = reduce(np.add, (product.value for product in products), accumulator)
    return np.where(np.isfinite(rough), reduce(odd_sum, parts), rough) + 0.0


def add_cdna2(products: Sequence[Term], accumulator: Floats, smallest: float) -> Floats:
    """A tree of f32 additions, each of which flushes. Its root is then added to the accumulator."""
    level = [product.value.astype(FLOAT32) for product in products]
    while True:
        level = [value * (abs(value) >= _SMALLEST_F32) for value in level]
        if len(level) == 1:
            return (level[0] + accumulator.astype(FLOAT32)).astype(FLOAT64) + 0.0
        level = [left + right for left, right in zip(level[::2], level[1::2], strict=True)]


def add_cdna(products: Sequence[Term], accumulator: Floats, smallest: float) -> Floats:
    """Products are truncated and added, and only their sum meets the accumulator."""
    return _accumulate_cdna(_aligned_sum(products, np.trunc), accumulator, smallest)


def add_cdna3_bytes(products: Sequence[Term], accumulator: Floats, smallest: float) -> Floats:
    """Even and odd products have an adder each."""
    dot = _aligned_sum([_aligned_sum(products[odd::2], np.trunc) for odd in (0, 1)], np.floor)
    return _accumulate_near(dot, accumulator, smallest)


def add_cdna4_small(products: Sequence[Term], accumulator: Floats, smallest: float) -> Floats:
    """Each run of eight products keeps only 13 bits. The runs are joined one after another."""
    starts = range(0, len(products), 8)
    runs = (_aligned_sum(products[start : start + 8], np.trunc, bits=13) for start in starts)
    dot = reduce(lambda joined, run: _aligned_sum((joined, run), np.floor), runs)
    return _accumulate_near(dot, accumulator, smallest)


def _accumulate_near(dot: Term, accumulator: Floats, smallest: float) -> Floats:
    """An accumulator far below the products is lost, so a negative one borrows nothing."""
    is_near = np.maximum(leading_bit(accumulator), smallest) >= dot.scale * 2.0**-25
    return _accumulate_cdna(dot, accumulator * is_near, smallest)


def _accumulate_cdna(dot: Term, accumulator: Floats, smallest: float) -> Floats:
    top = np.maximum(np.maximum(leading_bit(accumulator), smallest), dot.scale)
    total = _round_down(dot.value, top * 2.0**-32) + _round_down(accumulator, top * 2.0**-24)
    return _round_down(total, np.maximum(leading_bit(total), smallest) * 2.0**-31)


def _aligned_sum(terms: Sequence[Term], cut: np.ufunc, bits: int = 24) -> Term:
    """The sum of terms that each keep `bits` bits below the largest scale."""
    scale = reduce(np.maximum, (term.scale for term in terms))
    unit = scale * 2.0**-bits
    total = _count(terms[0].value, unit, cut)
    for term in terms[1:]:
        total += _count(term.value, unit, cut)
    total *= unit
    return Term(total, scale)


def _round_down(value: Floats, unit: Floats) -> Floats:
    return _count(value, unit, np.floor) * unit


def _count(value: Floats, unit: Floats, cut: np.ufunc) -> Floats:
    """How many whole units a value has."""
    units: Floats = value / unit
    cut(units, out=units)
    return units


def leading_bit(value: Floats) -> Floats:
    bit: Floats = (value.view(np.uint64) & _EXPONENT_FIELD).view(np.float64)
    return bit


RDNA3 = Adder(add_rdna3, 2, flushes=(BF16, F32))
RDNA4 = Adder(partial(add_rdna4, group=2), 4)
RDNA4_BYTES = Adder(partial(add_rdna4, group=4), 8, tags_invalid=True)
CDNA1 = Adder(add_cdna1, 4, is_ieee=True, tags_nan=False)
CDNA2 = replace(CDNA1, add=add_cdna2, flushes=(F16, BF16, F32))
CDNA2_PAIRS = replace(CDNA2, width=2)
CDNA = Adder(add_cdna, 8, tags_nan=False, bounds_products=True, saturates_specials=True)
CDNA_XF32 = replace(CDNA, width=4)
CDNA3_BYTES = replace(CDNA, add=add_cdna3_bytes, width=16)
# Only a scale can take these products out of range, and that is applied to their sum.
CDNA4_BYTES = replace(CDNA, add=add_cdna4_small, width=16, bounds_products=False)
CDNA4_SUB_BYTES = replace(CDNA4_BYTES, width=32)

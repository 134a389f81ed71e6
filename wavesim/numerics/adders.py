"""The adders behind dot products and matrix instructions, one for each generation.

None is an IEEE sum: each cuts its terms down to whole units of some power of two, adds those, and
leaves one rounding to the caller. Every step here is exact in float64. An infinity or a NaN among
the terms makes the total one of the two, and the caller decides which.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from wavesim.numerics.encoding import Floats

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
    flushes: bool = False  # denormal bf16 and f32 values are zero, in and out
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


RDNA3 = Adder(add_rdna3, 2, flushes=True)
RDNA4 = Adder(partial(add_rdna4, group=2), 4)
RDNA4_BYTES = Adder(partial(add_rdna4, group=4), 8, tags_invalid=True)
CDNA = Adder(add_cdna, 8, tags_nan=False, bounds_products=True, saturates_specials=True)
CDNA_XF32 = replace(CDNA, width=4)
CDNA3_BYTES = replace(CDNA, add=add_cdna3_bytes, width=16)
# Only a scale can take these products out of range, and that is applied to their sum.
CDNA4_BYTES = replace(CDNA, add=add_cdna4_small, width=16, bounds_products=False)
CDNA4_SUB_BYTES = replace(CDNA4_BYTES, width=32)

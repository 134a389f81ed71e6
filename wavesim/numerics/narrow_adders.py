"""The adders of `adders.py` again, in float32, int32 and bytes, which are ten times as fast.

They give the same bits for an f32 result, but only within the ranges that `narrow_sums.py` admits:
there a product is exact in float32, and no unit, term or total is denormal or overflows.

An exponent is a byte, biased as in an f32. The first axis of the factors counts products. Each
pass over an array costs about the same, and so does a call on a small one: both are kept few.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavesim.numerics import adders
from wavesim.numerics.adders import Adder
from wavesim.numerics.encoding import FLOAT32, INT32, UINT32, Floats, greatest

Bytes = NDArray[np.uint8]
Counts = NDArray[np.int32]

UINT8, INT8 = np.dtype(np.uint8), np.dtype(np.int8)
SIGNIFICAND_BITS = 12  # below the point of an integer factor, so a product has the adders' 24

_BYTE = [np.array(n, UINT8) for n in range(256)]
_INT = [np.array(n, INT32) for n in range(33)]


class Factors(NamedTuple):
    """A's or B's, with the products along the first axis."""

    value: Floats | Counts
    rank: Bytes  # the exponent plus an offset, or 0 for a zero
    negative: Bytes

    def at(self, index: slice) -> Factors:
        return Factors(self.value[index], self.rank[index], self.negative[index])

    def moved(self, move: Callable[[NDArray[Any]], NDArray[Any]]) -> Factors:
        return Factors(*map(move, self))


class Ranking(NamedTuple):
    """How the sum of two ranks becomes an exponent."""

    # If any factor is zero: the rank that zero products are raised to, in C's shape. NumPy's
    # maximum of bytes is ten times as slow with a scalar.
    lowest: Bytes | None
    offset: int

    def exponent(self, rank: Bytes, plus: int = 0) -> Bytes:
        return np.add(rank, _BYTE[(self.offset + plus) % 256])


class Sum(NamedTuple):
    """A count of units that lie 24 bits below the exponent of `rank`."""

    units: Counts
    rank: Bytes


class NarrowAdder(NamedTuple):
    add: Callable[[Factors, Factors, Ranking, Floats], Floats]
    takes_integers: bool = False  # a factor's value is its signed significand
    steps: int = 1  # how many it takes at once


def add_rdna3(a: Factors, b: Factors, ranking: Ranking, c: Floats) -> Floats:
    """Several steps, so that the bytes which do not depend on C are worked out together."""
    ranks = _highest(_grouped(a.rank + b.rank, 2), ranking)
    tops = ranking.exponent(ranks, 2)
    signs = a.negative ^ b.negative
    negatives = signs[::2] + signs[1::2]
    for step, top in enumerate(tops):
        np.maximum(top, exponents(c), out=top)
        top -= _BYTE[26]
        unit = powers(top)
        total = np.divide(c, unit).astype(INT32)
        for k in (2 * step, 2 * step + 1):
            total += _truncated(a.value[k], b.value[k], unit)
        # Each product whose sign is not C's takes a unit from C's side, unless both are zero.
        lost = np.signbit(c).view(UINT8)
        lost += lost
        lost -= negatives[step]
        if ranking.lowest is not None:
            lost *= np.not_equal(ranks[step], ranking.lowest).view(UINT8)
        total += lost.view(INT8).astype(INT32)
        c = _rounded(total, unit)
    return c


def add_rdna4(a: Factors, b: Factors, ranking: Ranking, c: Floats, group: int) -> Floats:
    """Several steps too. Each has two groups of products."""
    places = np.add(a.rank, b.rank, order="C")
    grouped = _grouped(places, group)
    ranks = _highest(grouped, ranking)
    np.subtract(ranks, grouped, out=grouped)
    tops = ranking.exponent(ranks, 2)
    for first in range(0, len(tops), 2):
        own, pair = exponents(c), tops[first : first + 2]
        top = np.maximum(pair[0], pair[1])
        np.maximum(top, own, out=top)
        further = top - pair
        top -= _BYTE[26]
        unit = powers(top)
        total = _floored(c, unit, lost=own < top)
        for side in range(2):
            start = (first + side) * group
            units = _shifted(np.multiply(a.value[start], b.value[start]), places[start])
            for k in range(start + 1, start + group):
                units += _shifted(np.multiply(a.value[k], b.value[k]), places[k])
            total += _shifted(units, further[side])
        c = _rounded(total, unit)
    return c


def add_cdna2(a: Factors, b: Factors, ranking: Ranking, c: Floats, group: int) -> Floats:
    """Nothing is small enough to be flushed, so these are the host's own additions."""

    def tree(first: int, count: int) -> Floats:
        total: Floats
        if count == 1:
            total = np.multiply(a.value[first], b.value[first])
        else:
            total = tree(first, count // 2)
            total += tree(first + count // 2, count // 2)
        return total

    for first in range(0, len(a.value), group):
        c += tree(first, group)
    c += 0  # turns -0 into +0
    return c


def add_cdna(a: Factors, b: Factors, ranking: Ranking, c: Floats) -> Floats:
    return _accumulate_cdna(_truncated_sum(a, b, ranking), ranking, c)


def add_cdna3_bytes(a: Factors, b: Factors, ranking: Ranking, c: Floats) -> Floats:
    sums = [_truncated_sum(a.at(part), b.at(part), ranking) for part in (np.s_[::2], np.s_[1::2])]
    return _accumulate_cdna(_joined(sums), ranking, c, near_only=True)


def add_cdna4_bytes(a: Factors, b: Factors, ranking: Ranking, c: Floats) -> Floats:
    runs = [_truncated_sum(a.at(run), b.at(run), ranking, 13) for run in (np.s_[:8], np.s_[8:])]
    return _accumulate_cdna(_joined(runs), ranking, c, near_only=True)


def _accumulate_cdna(dot: Sum, ranking: Ranking, c: Floats, near_only: bool = False) -> Floats:
    """Hardware's total has 32 bits, and an int32 has room for those down to 29 below C's first.

    If the products reach lower, the total has at least 26 bits. So the rest can only break a tie,
    and one sticky bit stands for them.
    """
    own, products = exponents(c), ranking.exponent(dot.rank, 5)
    top = np.maximum(own, products)
    places = np.subtract(top, products).astype(INT32)
    total = dot.units >> places
    top -= _BYTE[29]
    unit = powers(top)
    total += _floored(c, unit, lost=own < top - _BYTE[1] if near_only else None)
    # Of the bits shifted out, a total below 2**29 keeps three, one below 2**30 two, and others one.
    np.subtract(_INT[32], places, out=places)
    rest = np.left_shift(dot.units, places, out=dot.units).view(UINT32)
    np.abs(total, out=places)
    places >>= _INT[29]
    places += _INT[29]
    rest >>= places.view(UINT32)
    total |= np.sign(rest, out=rest).view(INT32)
    return _rounded(total, unit)


def _truncated_sum(a: Factors, b: Factors, ranking: Ranking, bits: int = 24) -> Sum:
    rank = _highest(a.rank + b.rank, ranking)
    unit = powers(ranking.exponent(rank, -bits))
    total = _truncated(a.value[0], b.value[0], unit)
    for x, y in zip(a.value[1:], b.value[1:], strict=True):
        total += _truncated(x, y, unit)
    if bits < 24:
        total <<= _INT[24 - bits]
    return Sum(total, rank)


def _joined(sums: Sequence[Sum]) -> Sum:
    first, second = sums
    rank = np.maximum(first.rank, second.rank)
    total = _shifted(first.units, rank - first.rank)
    total += _shifted(second.units, rank - second.rank)
    return Sum(total, rank)


def _grouped(products: Bytes, size: int) -> Bytes:
    """A view by (member, group), of groups of neighbouring products."""
    return products.reshape(-1, size, *products.shape[1:]).swapaxes(0, 1)


def _highest(ranks: Bytes, ranking: Ranking) -> Bytes:
    rows = [*ranks] if ranking.lowest is None else [*ranks, ranking.lowest]
    rank: Bytes = np.maximum(rows[0], rows[1])
    for row in rows[2:]:
        np.maximum(rank, row, out=rank)
    return rank


def _truncated(x: Floats, y: Floats, unit: Floats) -> Counts:
    """How many whole units a product has."""
    product: Floats = np.multiply(x, y)
    product /= unit
    return product.astype(INT32)


def _floored(c: Floats, unit: Floats, lost: NDArray[np.bool_] | None) -> Counts:
    units: Floats = np.divide(c, unit)
    np.floor(units, out=units)
    if lost is not None and greatest(lost):
        units *= ~lost
    return units.astype(INT32)


def _shifted(count: Counts, places: Bytes) -> Counts:
    """In place. NumPy leaves only the sign after 32 places or more, so this always rounds down."""
    count >>= places.astype(INT32)
    return count


def _rounded(total: Counts, unit: Floats) -> Floats:
    result = total.astype(FLOAT32)
    result *= unit
    return result


def exponents(value: Floats) -> Bytes:
    return np.right_shift(value.view(INT32), _INT[23]).astype(UINT8)


def powers(exponent: Bytes) -> Floats:
    bits = exponent.astype(INT32)
    bits <<= _INT[23]
    return bits.view(FLOAT32)


NARROW: dict[Adder, NarrowAdder] = {
    adders.RDNA3: NarrowAdder(add_rdna3, steps=4),
    adders.RDNA4: NarrowAdder(partial(add_rdna4, group=2), takes_integers=True, steps=2),
    adders.RDNA4_BYTES: NarrowAdder(partial(add_rdna4, group=4), takes_integers=True),
    adders.CDNA2: NarrowAdder(partial(add_cdna2, group=4), steps=4),
    adders.CDNA2_PAIRS: NarrowAdder(partial(add_cdna2, group=2), steps=4),
    adders.CDNA: NarrowAdder(add_cdna),
    adders.CDNA_XF32: NarrowAdder(add_cdna),
    adders.CDNA3_BYTES: NarrowAdder(add_cdna3_bytes),
    adders.CDNA4_BYTES: NarrowAdder(add_cdna4_bytes),
}

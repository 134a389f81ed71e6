"""The fast path of a float matrix instruction, from registers to registers.

Arrays have the axes of `matmul.py`. Whatever is not finite, or is near the ends of f32's range, is
left to `dot.accumulate`, which is the reference.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from wavesim.numerics.adders import Adder
from wavesim.numerics.encoding import FLOAT32, UINT32, Bits, greatest, least, magnitude
from wavesim.numerics.formats import F32, FloatFormat
from wavesim.numerics.fragments import Wiring, sparse_partners
from wavesim.numerics.narrow_adders import NARROW, UINT8, Ranking
from wavesim.numerics.narrow_factors import HIGHEST, LOWEST, TOP_RANK, Source, decode


class NarrowSum:
    """A x B + C as f32, for one wiring, pair of formats and adder of `NARROW`."""

    def __init__(
        self, wiring: Wiring, adder: Adder, a_fmt: FloatFormat, b_fmt: FloatFormat
    ) -> None:
        self.add, as_integers, steps = NARROW[adder]
        self.wiring, self.width = wiring, steps * adder.width
        # Where C's elements are, with column j moved up by j rows if A is read along diagonals.
        self.words = wiring.d.words
        diagonals = 0 if wiring.index else self.words.shape[2]
        if diagonals:
            block, row, column = np.indices(self.words.shape)
            self.words = self.words[block, (row + column) % self.words.shape[1], column]
        self.places = np.argsort(self.words, axis=None)
        a_scale, b_scale = wiring.scales or (None, None)
        self.a = Source(a_fmt, wiring.a, a_scale, as_integers, a_fmt in adder.flushes, diagonals)
        self.b = Source(b_fmt, wiring.b, b_scale, as_integers, b_fmt in adder.flushes)

    def __call__(self, out: Bits, *operands: Sequence[Bits]) -> bool:
        a, b, c, *more = operands
        wiring = self.wiring
        if wiring.scales:
            a, b = [*a, *more[0]], [*b, *more[1]]
        x, y = decode(self.a, a), decode(self.b, b)
        if x is None or y is None:
            return False
        low, high = x.low + y.low - F32.bias, x.high + y.high - F32.bias
        # Zero products align here. That must be too low to cut any other product, or C.
        floor = max(high - TOP_RANK, LOWEST)
        if low <= floor or high > HIGHEST:
            return False
        stacked = wiring.d.stack(c)
        if not _is_within(stacked, floor + 2, HIGHEST):
            return False

        total = stacked.take(self.words, 0).view(FLOAT32)
        offset, lowest = high - 2 * TOP_RANK, None
        if x.has_zeros or y.has_zeros:
            lowest = np.full(total.shape, floor - offset, UINT8)
        ranking = Ranking(lowest, offset)
        index = wiring.index.read(wiring.index.stack(more[0])) if wiring.index else None
        for start in range(0, len(x.factors.value), self.width):
            step = slice(start, start + self.width)
            if index is None:
                partners = y.factors.at(step)
            else:
                chosen = sparse_partners(index[step], start, y.factors.value.shape)
                partners = y.factors.moved(partial(np.take, indices=chosen))
            total = self.add(x.factors.at(step), partners, ranking, total)
        result = total.view(UINT32).reshape(stacked.shape)
        wiring.d.unstack(result.take(self.places, 0, out=stacked, mode="wrap"), out)
        return True


def _is_within(c: Bits, low: int, high: int) -> bool:
    """Whether every f32 is zero, or has an exponent in a range."""
    size = magnitude(F32, c)
    largest, smallest = greatest(size), least(size)
    if smallest == 0:
        size -= 1  # zeros wrap around, out of the way
        smallest = least(size) + 1
    return bool(smallest >> F32.mantissa_bits >= low and largest >> F32.mantissa_bits <= high)

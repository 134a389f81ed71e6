"""Ordered comparisons and classification."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wavesim.numerics.encoding import UINT32, Bits, Mask, flush, magnitude, values
from wavesim.numerics.formats import FloatFormat
from wavesim.numerics.mode import flushes_inputs

# The bit of a class mask for each kind of magnitude, from zero up: positive, then negative.
_CLASS_BITS = np.array([6, 7, 8, 9, 0, 1, 5, 4, 3, 2, 0, 1], UINT32)


def _comparison(host: np.ufunc) -> Callable[[FloatFormat, Bits, Bits, int], Mask]:
    def compare(fmt: FloatFormat, a: Bits, b: Bits, mode: int) -> Mask:
        if flushes_inputs(fmt, mode):
            a, b = flush(fmt, a), flush(fmt, b)
        result: Mask = host(values(fmt, a), values(fmt, b))
        return result

    return compare


less = _comparison(np.less)
less_equal = _comparison(np.less_equal)
equal = _comparison(np.equal)


def in_class(fmt: FloatFormat, a: Bits, classes: Bits) -> Mask:
    """Whether a value's class has its bit set. Denormals are seen whatever MODE says.

    From bit 0: signalling NaN, quiet NaN, -inf, -normal, -denormal, -0, then their mirror images.
    """
    size = magnitude(fmt, a)
    kind = (a >= fmt.sign).view(np.uint8) * 6
    for start in (1, fmt.smallest_normal, fmt.infinity, fmt.infinity + 1):
        kind += size >= start
    kind += size >= fmt.infinity | fmt.quiet_bit
    member: Mask = classes >> _CLASS_BITS.take(kind) & 1 != 0
    return member

"""Error-free transformations: float64 sums and products together with what rounding lost."""

from __future__ import annotations

import numpy as np

from wavesim.numerics.encoding import FLOAT64, INT64, Floats

_SPLITTER = np.array(2.0**27 + 1)


def two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded sum and its error (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _split(a: Floats) -> tuple[Floats, Floats]:
    spread = a * _SPLITTER
    high = spread - (spread - a)
    return high, a - high


def two_product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded product and its error (Dekker), provided nothing overflows or underflows."""
    product = a * b
    a_high, a_low = _split(a)
    b_high, b_low = _split(b)
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def to_odd(rounded: Floats, error: Floats) -> Floats:
    """Round `rounded + error` to odd: rounding that to fewer bits equals rounding only once."""
    inexact = np.abs(error) > 0  # false for the NaN that an infinite sum leaves
    bits = rounded.view(INT64)
    too_large = inexact & (bits ^ error.view(INT64) < 0)
    odd: Floats = ((bits - too_large) | inexact).view(FLOAT64)
    return odd


def odd_sum(a: Floats, b: Floats) -> Floats:
    return to_odd(*two_sum(a, b))


def fused_terms(a: Floats, b: Floats, c: Floats) -> tuple[Floats, Floats]:
    """Two terms whose sum rounds as a * b + c does, in any direction (Boldo and Melquiond)."""
    product, product_error = two_product(a, b)
    total, total_error = two_sum(product, c)
    return total, odd_sum(total_error, product_error)

"""Error in fractions of an ULP, from values that are wider than the result."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wavesim.matrix.datatypes import Array, DType

_FIELD = 0x7FF << 52  # a float64's exponent


@dataclass(frozen=True)
class Wide:
    """True values, as `(high + low) * 2**power`. Below f64, `high` alone is precise enough."""

    high: Array
    low: Array | None = None
    power: Array | None = None  # given with `low`, which could else underflow

    @classmethod
    def of(cls, values: Array) -> Wide:
        """Of any float dtype."""
        if values.itemsize <= 8:
            return cls(values.astype(np.float64, copy=False))
        fraction, power = np.frexp(values)
        high = fraction.astype(np.float64)
        return cls(high, np.nan_to_num(fraction - high).astype(np.float64), power)

    def each(self, change: Callable[[Array], Array]) -> Wide:
        """With the same change of shape or order in every part."""
        low, power = (None if part is None else change(part) for part in (self.low, self.power))
        return Wide(change(self.high), low, power)

    def doubles(self) -> Array:
        return self.high if self.power is None else np.ldexp(self.high, self.power)

    def replaced(self, where: Array, values: Array) -> Wide:
        """With float64 `values` in some places."""
        high = np.where(where, values, self.high)
        if self.low is None or self.power is None:
            return Wide(high)
        return Wide(high, np.where(where, 0, self.low), np.where(where, 0, self.power))


@dataclass(frozen=True)
class Rounded:
    """A reference's result, and the way to what it was rounded from."""

    values: Array
    true: Callable[[], Wide]
    is_costly: bool = False  # so a comparison of bits does without it


def errors(dtype: DType, actual: Array, true: Wide) -> Array:
    """How far the bits `actual` are from true values, in ULPs of those.

    A NaN or an infinity, on either side, is off by none from its like, and else by infinity.
    """
    x, limits = dtype.reals(actual), dtype.limits
    with np.errstate(all="ignore"):
        if true.low is None and dtype.width < 64:
            found: Array = np.abs(x - true.high)
            binade = (true.high.view(np.int64) & _FIELD).view(np.float64)
            found /= np.maximum(binade, float(limits.smallest_normal))
            found *= 2.0**limits.nmant
        else:
            found = _wide_errors(x, true, limits.minexp, limits.nmant)
    if (unordered := np.isnan(found)).any():
        alike = (x == true.high) | np.isnan(x) & np.isnan(true.high)
        np.copyto(found, np.inf, where=unordered)
        np.copyto(found, 0, where=unordered & alike)
    return found


def _wide_errors(x: Array, true: Wide, least: int, places: int) -> Array:
    low, power = (0 if part is None else part for part in (true.low, true.power))
    fraction, exponent = np.frexp(true.high)
    is_below_a_power = (np.abs(fraction) == 0.5) & (fraction * low < 0)
    exponent = np.where(fraction == 0, least, exponent + power - 1 - is_below_a_power)
    unit = np.maximum(exponent, least) - places
    gap = np.ldexp(x, -unit) - np.ldexp(true.high, power - unit)
    found: Array = np.abs(gap - np.ldexp(np.float64(low), power - unit))
    return found


def spelt(error: float) -> str:
    """Rounded up, so that an error above a bound never reads as the bound."""
    if error >= 1e12:
        return f"{error:.4g}"
    return f"{math.ceil(error * 10_000) / 10_000:,.4f}".rstrip("0").rstrip(".")

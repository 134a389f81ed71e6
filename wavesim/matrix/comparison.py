"""When two results count as the same."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wavesim.errors import UsageError, UsageTypeError
from wavesim.matrix.datatypes import Array, DType
from wavesim.matrix.options import settle
from wavesim.support.options import one_of, whole


@dataclass(frozen=True, kw_only=True)
class Compare:
    """When a result counts as right. By default every bit must agree.

    A result passes within `ulps` of the expected one, or within `atol + rtol * |expected|`.
    Neither excuses an infinity, a NaN, a bool or untyped bits. With `nans="any"` all NaNs are
    alike, and with `zeros="any"` so are +0 and -0.
    """

    ulps: int = 0
    rtol: float = 0.0
    atol: float = 0.0
    nans: str = "bits"
    zeros: str = "bits"

    def __post_init__(self) -> None:
        settle(self, ulps=whole("ulps", self.ulps, 0, 1 << 63))
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if isinstance(value, bool) or not isinstance(value, int | float | np.floating):
                raise UsageTypeError(f"{name} must be a number, not {value!r}")
            if not 0 <= value <= np.finfo(float).max.item():
                raise UsageError(f"{name} must be finite and at least 0, not {value}")
            settle(self, **{name: float(value)})
        one_of("nans", self.nans, ("bits", "any"))
        one_of("zeros", self.zeros, ("bits", "any"))

    def __str__(self) -> str:
        tolerances = [f"within {self.ulps:,} ULP"] if self.ulps else []
        if self.rtol or self.atol:
            tolerances.append(f"within rtol {self.rtol:g}, atol {self.atol:g}")
        parts = [" or ".join(tolerances) or "bit for bit"]
        if self.nans == "any":
            parts.append("any NaN")
        if self.zeros == "any":
            parts.append("either zero")
        return ", ".join(parts)


def judge(compare: Compare, dtype: DType, actual: Array, expected: Array) -> tuple[Array, Array]:
    """Which elements are wrong, and by how many ULPs each is off. A NaN is off by none."""
    ours, theirs = dtype.ranks(actual), dtype.ranks(expected)
    ulps = np.maximum(ours, theirs) - np.minimum(ours, theirs)
    # Any tolerance would let every bool pass. Bits may be a float's: a thousandth of those is 12%.
    if dtype.kind in "?b":
        return actual != expected, ulps
    x, y = dtype.reals(actual), dtype.reals(expected)
    with np.errstate(all="ignore"):
        close = ulps <= compare.ulps
        if compare.rtol or compare.atol:
            gap = np.abs(x - y) if dtype.is_float else ulps
            close |= gap <= compare.atol + compare.rtol * np.abs(y)
    if dtype.is_float:
        close &= np.isfinite(x) & np.isfinite(y)
        close = np.where((x == 0) & (y == 0), compare.zeros == "any", close)
        close |= np.isnan(x) & np.isnan(y) & (compare.nans == "any")
        ulps = np.where(np.isnan(x) | np.isnan(y), 0, ulps)
    return (actual != expected) & ~close, ulps

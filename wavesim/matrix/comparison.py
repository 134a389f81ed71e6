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

    A result passes within `ulps` of the expected one, within `atol + rtol * |expected|`, or
    within `max_error` ULPs of the unrounded value of a wider reference.
    None excuses an infinity, a NaN, a bool or untyped bits. With `nans="any"` all NaNs are
    alike, and with `zeros="any"` so are +0 and -0.
    """

    ulps: int = 0
    rtol: float = 0.0
    atol: float = 0.0
    max_error: float | None = None
    nans: str = "bits"
    zeros: str = "bits"

    def __post_init__(self) -> None:
        settle(self, ulps=whole("ulps", self.ulps, 0, 1 << 63))
        for name in ("rtol", "atol", *["max_error"] * (self.max_error is not None)):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, int | float | np.floating):
                raise UsageTypeError(f"{name} must be a number, not {value!r}")
            if not 0 <= value <= np.finfo(float).max.item():
                raise UsageError(f"{name} must be finite and at least 0, not {value}")
            settle(self, **{name: float(value)})
        one_of("nans", self.nans, ("bits", "any"))
        one_of("zeros", self.zeros, ("bits", "any"))

    @property
    def _is_tolerant(self) -> bool:
        return bool(self.ulps or self.rtol or self.atol) or self.max_error is not None

    def __str__(self) -> str:
        tolerances = [f"within {self.ulps:,} ULP"] if self.ulps else []
        if self.rtol or self.atol:
            tolerances.append(f"within rtol {self.rtol:g}, atol {self.atol:g}")
        if self.max_error is not None:
            tolerances.append(f"within {self.max_error:.12g} ULP of the true value")
        parts = [" or ".join(tolerances) or "bit for bit"]
        if self.nans == "any":
            parts.append("any NaN")
        if self.zeros == "any":
            parts.append("either zero")
        return ", ".join(parts)


def needs_wider(dtype: DType) -> UsageError:
    hint = "use a matrix with Exact(...), or a function that returns a wider float; or use ulps="
    return UsageError(f"max_error needs a reference that is wider than {dtype.name}", hint=hint)


def judge(
    compare: Compare, dtype: DType, actual: Array, expected: Array, errors: Array | None = None
) -> tuple[Array, Array]:
    """Which elements are wrong, and by how many ULPs each is off. A NaN is off by none.

    `errors` are their distances from the true values, where those are known.
    """
    ours, theirs = dtype.ranks(actual), dtype.ranks(expected)
    ulps = np.maximum(ours, theirs) - np.minimum(ours, theirs)
    # Any tolerance would let every bool pass. Bits may be a float's: a thousandth of those is 12%.
    if dtype.kind in "?b":
        return actual != expected, ulps
    x, y = dtype.reals(actual), dtype.reals(expected)
    with np.errstate(all="ignore"):
        close, same = ulps <= compare.ulps, actual == expected
        if compare.max_error is not None and dtype.is_float:
            if errors is None:
                raise needs_wider(dtype)
            # Even the nearest float may be too far from the true value.
            within = errors <= compare.max_error
            close, same = within | close & bool(compare.ulps), same & within
        if compare.rtol or compare.atol:
            gap = np.abs(x - y) if dtype.is_float else ulps
            close |= gap <= compare.atol + compare.rtol * np.abs(y)
    if dtype.is_float:
        close &= np.isfinite(x) & np.isfinite(y)
        if compare.zeros != "any":
            close &= (x != 0) | (y != 0) | (actual == expected)
        close |= np.isnan(x) & np.isnan(y) & (compare.nans == "any")
        ulps = np.where(np.isnan(x) | np.isnan(y), 0, ulps)
    return ~(same | close), ulps

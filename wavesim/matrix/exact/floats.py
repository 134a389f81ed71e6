"""Correctly rounded float arithmetic under a MODE, with the NaNs that the hardware gives.

A result is first found exactly, or with a last bit that records whether anything was lost
(rounding to odd), and then rounded once. Arguments and results are arrays of the dtype.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from wavesim.matrix.datatypes import Array, DType, find_dtype

NEAREST, UP, DOWN, TOWARD_ZERO = range(4)
_TOP = 61  # the place of the leading bit of a significand that is about to be rounded

_bit_length: Any = np.frompyfunc(int.bit_length, 1, 1)
_isqrt: Any = np.frompyfunc(math.isqrt, 1, 1)


@dataclass(frozen=True)
class Floats:
    dtype: DType
    rounding: int = NEAREST
    flush_inputs: bool = False
    flush_outputs: bool = False
    quiets: bool = True
    saturates: bool = False

    @classmethod
    def under(cls, dtype: DType, mode: int) -> Floats:
        """MODE has fields for f32, which bf16 is computed in, and for f16 and f64."""
        if dtype.width <= 8:
            return cls(dtype)
        fields = mode if dtype.name in ("f32", "bf16") else mode >> 2
        saturates = dtype.name == "f16" and bool(mode >> 23 & 1)
        keeps_inputs, keeps_outputs, ieee = fields & 0x10, fields & 0x20, bool(mode & 0x200)
        return cls(dtype, fields & 3, not keeps_inputs, not keeps_outputs, ieee, saturates)

    @property
    def _is_host(self) -> bool:
        """Whether NumPy itself rounds this way."""
        return self._host_rounds and not self.flush_outputs

    @property
    def _host_rounds(self) -> bool:
        plain = self.rounding == NEAREST and not self.saturates
        return plain and self.dtype.name in ("f16", "f32", "f64")

    @property
    def _needs_integers(self) -> bool:
        return self.dtype.width == 64 and not self._is_host

    def read(self, a: Array) -> Array:
        """As float64."""
        x = a.astype(np.float64)
        if self.flush_inputs:
            x *= np.abs(x) >= float(self.dtype.limits.smallest_normal)
        return x

    # Rounding

    def round(self, x: Array) -> Array:
        """From a float64 that is exact, or rounded to odd."""
        if self._is_host:
            return x.astype(self.dtype.numpy)
        if self._host_rounds and self.dtype.width < 64:
            # From here up, a value would round to the smallest normal if the exponent had no floor.
            limits = self.dtype.limits
            least = float(limits.smallest_normal) * (1 - 2.0 ** -(limits.nmant + 2))
            kept: Array = x * (np.abs(x) >= least)
            return kept.astype(self.dtype.numpy)
        significand, exponent = _split(x)
        return self._round_finite(x, x < 0, np.abs(significand) << _TOP - 52, exponent - _TOP + 52)

    def round_integers(self, whole: Array, exponent: Array | int = 0) -> Array:
        """From `whole * 2**exponent`, where `whole` holds Python's integers."""
        return self._round_exact(np.sign(whole).astype(np.float64), whole, exponent)

    def _round_exact(self, special: Array, whole: Array, exponent: Array | int) -> Array:
        magnitude = np.abs(whole)
        excess = _bit_length(magnitude).astype(np.int64) - _TOP - 1
        lost = np.maximum(excess, 0).astype(object)
        kept = magnitude >> lost
        odd = kept.astype(np.int64) | (kept << lost != magnitude)
        significand = odd << np.maximum(-excess, 0)
        return self._round_finite(special, whole < 0, significand, exponent + excess)

    def _round_finite(self, special: Array, negative: Array, odd: Array, exponent: Array) -> Array:
        """`special` stands wherever the significand is zero, or it is itself not finite."""
        limits = self.dtype.limits
        outward = np.where(negative, self.rounding == DOWN, self.rounding == UP)
        unit = exponent + _TOP - limits.nmant
        size = self._to_unit(odd, exponent, np.maximum(unit, limits.minexp - limits.nmant), outward)
        if self.flush_outputs:
            # The hardware asks whether the result would be tiny if the exponent had no floor.
            unbounded = self._to_unit(odd, exponent + 1, unit + 1, outward)
            size = np.where(unbounded < 2 * float(limits.smallest_normal), 0, size)
        overflows = (outward | (self.rounding == NEAREST)) & (not self.saturates)
        largest = float(limits.max)
        if self.dtype.is_scale:  # it has no zero to round to
            size = np.maximum(size, float(limits.smallest_normal))
        size = np.where(size > largest, np.where(overflows, np.inf, largest), size)
        result = np.where(
            (odd != 0) & np.isfinite(special), np.where(negative, -size, size), special
        )
        return result.astype(self.dtype.numpy)

    def _to_unit(self, odd: Array, exponent: Array, unit: Array, outward: Array) -> Array:
        """`odd * 2**exponent` as a multiple of `2**unit`."""
        cut = np.minimum(unit - exponent, 63)
        kept = odd >> cut
        rest, half = odd - (kept << cut), np.int64(1) << cut - 1
        if self.rounding == NEAREST:
            kept = kept + ((rest > half) | (rest == half) & (kept & 1 == 1))
        else:
            kept = kept + (outward & (rest > 0))
        size: Array = np.ldexp(kept.astype(np.float64), unit.astype(np.int32))
        return size

    # NaNs

    def with_nans(self, result: Array, *sources: Array) -> Array:
        """The first source that is a NaN comes through. Any other NaN is the negative default."""
        dtype = self.dtype
        bits = result.view(dtype.bits)
        if not dtype.is_ieee or not (nans := dtype.is_nan(bits)).any():
            return result
        quiet_bit = 1 << dtype.limits.nmant - 1
        chosen = np.full(np.count_nonzero(nans), 2 * dtype.sign - quiet_bit, dtype.bits)
        for source in reversed(sources):
            candidates = np.broadcast_to(source, bits.shape).view(dtype.bits)[nans]
            passed = candidates | quiet_bit if self.quiets else candidates
            chosen = np.where(dtype.is_nan(candidates), passed, chosen)
        bits[nans] = chosen
        return result

    # Arithmetic

    def add(self, a: Array, b: Array) -> Array:
        return self.with_nans(self._sum(self.read(a), self.read(b)), a, b)

    def sub(self, a: Array, b: Array) -> Array:
        return self.with_nans(self._sum(self.read(a), -self.read(b)), a, self.negative(b))

    def negative(self, a: Array) -> Array:
        """Only the sign changes: nothing is flushed, and no NaN is quieted."""
        if self.dtype.is_scale:
            return np.full_like(a, np.nan)
        bits, sign = a.view(self.dtype.bits), self.dtype.sign
        # Formats without -0 have their NaN in its place, so neither has a sign.
        unsigned = (bits & sign - 1 == 0) & self.dtype.name.endswith("fnuz")
        return np.where(unsigned, bits, bits ^ sign).view(a.dtype)

    def absolute(self, a: Array) -> Array:
        bits: Array = np.minimum(a.view(self.dtype.bits), self.negative(a).view(self.dtype.bits))
        return bits.view(a.dtype)

    def mul(self, a: Array, b: Array) -> Array:
        x, y = self.read(a), self.read(b)
        if self._needs_integers:
            (m, e), (n, f) = _integers(x), _integers(y)
            return self.with_nans(self._round_exact(_class(x) * _class(y), m * n, e + f), a, b)
        return self.with_nans(self.round(x * y), a, b)

    def fma(self, a: Array, b: Array, c: Array) -> Array:
        x, y, z = self.read(a), self.read(b), self.read(c)
        if self.dtype.width == 64:
            (m, e), (n, f) = _integers(x), _integers(y)
            result = self._exact_sum(_class(x) * _class(y), m * n, e + f, z)
        else:
            result = self._sum(x * y, z)
        # Zero times infinity gives the default NaN, even if the addend is another.
        return self.with_nans(result, a, b, np.where(np.isnan(x * y), np.zeros_like(c), c))

    def scaled_fma(self, a: Array, b: Array, c: Array, power: Array) -> Array:
        """`(a * b + c) * 2**power`, rounded once. NaNs are the host's."""
        x, y, z = self.read(a), self.read(b), self.read(c)
        (m, e), (n, f) = _integers(x), _integers(y)
        return self._exact_sum(_class(x) * _class(y), m * n, e + f, z, power)

    def ldexp(self, a: Array, power: Array) -> Array:
        """NaNs are the host's."""
        x = self.read(a)
        significand, exponent = _split(x)
        exponent = exponent + power.astype(np.int64).clip(-5000, 5000)
        return self._round_finite(x, x < 0, np.abs(significand) << _TOP - 52, exponent - _TOP + 52)

    def div(self, a: Array, b: Array) -> Array:
        """Narrow formats go through float64, where no inexact quotient or root lands on a tie."""
        x, y = self.read(a), self.read(b)
        if not self._needs_integers:
            return self.with_nans(self.round(x / y), a, b)
        (m, e), (n, f) = _integers(x), _integers(y)
        top, bottom = np.abs(m) << 128, np.where(n == 0, 1, np.abs(n))
        odd = (top // bottom | (top % bottom != 0)) * np.sign(m * n)
        return self.with_nans(self._round_exact(_class(x) / _class(y), odd, e - f - 128), a, b)

    def sqrt(self, a: Array) -> Array:
        x = self.read(a)
        if not self._needs_integers:
            return self.with_nans(self.round(np.sqrt(x)), a)
        m, e = _integers(x)
        square = np.abs(m) << (128 + e % 2).astype(object)
        root = _isqrt(square)
        odd = root | (root * root != square)
        return self.with_nans(self._round_exact(np.sqrt(x), odd, e // 2 - 64), a)

    def convert(self, a: Array, source: Floats) -> Array:
        """From another float format. A NaN keeps its sign and the top of its payload."""
        result, old, new = self.round(source.read(a)), source.dtype, self.dtype
        if not (old.is_ieee and new.is_ieee):
            return result
        bits = a.view(old.bits).astype(np.uint64)
        payload = (bits << 64 - old.limits.nmant) >> 64 - new.limits.nmant
        quiet_bit = 1 << new.limits.nmant - 1
        payload = np.where(payload == 0, np.uint64(quiet_bit), payload)
        nan = bits >> old.width - 1 << new.width - 1 | new.sign - 2 * quiet_bit | payload
        return self.with_nans(result, nan.astype(new.bits).view(new.numpy))

    def _sum(self, x: Array, y: Array) -> Array:
        if self._needs_integers:
            return self._exact_sum(_class(x), *_integers(x), y)
        total = self._signed_sum(x, y)
        if self.dtype.width < 64:
            part = total - x
            lost = (x - (total - part)) + (y - part)
            if (inexact := np.abs(lost) > 0).any():
                even = total.view(np.uint64) & 1 == 0
                total = np.where(inexact & even, np.nextafter(total, lost * np.inf), total)
        return self.round(total)

    def _exact_sum(
        self, kind: Array, m: Array, e: Array, y: Array, power: Array | int = 0
    ) -> Array:
        """Of `m * 2**e`, whose `_class` is `kind`, and `y`, times `2**power`."""
        n, f = _integers(y)
        low = np.minimum(e, f)
        whole = (m << (e - low).astype(object)) + (n << (f - low).astype(object))
        return self._round_exact(self._signed_sum(kind, _class(y)), whole, low + power)

    def _signed_sum(self, x: Array, y: Array) -> Array:
        """Terms that cancel give -0 when rounding down."""
        total: Array = -(-x - y) if self.rounding == DOWN else x + y
        return total


def floats_of(array: Array, mode: int) -> Floats:
    return Floats.under(find_dtype(array.dtype), mode)


def _class(x: Array) -> Array:
    """Zeros, infinities and NaNs as they are, and ±1 for the rest."""
    return np.where(np.isfinite(x) & (x != 0), np.sign(x), x)


def _split(x: Array) -> tuple[Array, Array]:
    """A 53-bit integer, or 0 for what is not finite, and its power of two."""
    fraction, exponent = np.frexp(np.where(np.isfinite(x), x, 0))
    return np.ldexp(fraction, 53).astype(np.int64), exponent.astype(np.int64) - 53


def _integers(x: Array) -> tuple[Array, Array]:
    significand, exponent = _split(x)
    return significand.astype(object), exponent

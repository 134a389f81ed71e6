"""Arrays of float bits: their values, their classes, denormal flushing and the choice of NaN.

Throughout the numerics, a format of up to 32 bits travels in uint32 arrays whose unused bits are
zero, and f64 in uint64 arrays. Arguments have at least one axis, broadcast against each other and
are never changed, though a result may be one of them. Callers silence NumPy's float warnings.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavesim.numerics.formats import BF16, F16, F32, F64, FloatFormat, decode
from wavesim.numerics.mode import IEEE, flushes_inputs

Bits = NDArray[Any]
Floats = NDArray[Any]
Mask = NDArray[np.bool_]

# NumPy takes a dtype faster than a scalar type, and a 0-d array faster than a Python number.
UINT32, UINT64 = np.dtype(np.uint32), np.dtype(np.uint64)
INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def bits_type(fmt: FloatFormat) -> np.dtype[Any]:
    return UINT64 if fmt is F64 else UINT32


@cache
def _magnitude_mask(fmt: FloatFormat) -> Bits:
    return np.array(fmt.magnitude_mask, bits_type(fmt))


@cache
def _value_table(fmt: FloatFormat) -> Floats:
    if fmt is F16:
        return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(FLOAT32)
    return np.array([decode(fmt, bits) for bits in range(1 << fmt.width)], FLOAT32)


def values(fmt: FloatFormat, a: Bits) -> Floats:
    """The exact values, as float64 for f64 and otherwise float32. NaN payloads are arbitrary."""
    if fmt is F32:
        return a.view(FLOAT32)
    if fmt is F64:
        return a.view(FLOAT64)
    if fmt is BF16:
        return (a << 16).view(FLOAT32)
    return _value_table(fmt).take(a)


def doubles(fmt: FloatFormat, a: Bits) -> Floats:
    return values(fmt, a).astype(FLOAT64, copy=False)


def magnitude(fmt: FloatFormat, a: Bits) -> Bits:
    return a & _magnitude_mask(fmt)


def exponent_field(fmt: FloatFormat, a: Bits) -> NDArray[np.int32]:
    return (magnitude(fmt, a) >> fmt.mantissa_bits).astype(INT32)


def is_nan(fmt: FloatFormat, a: Bits) -> Mask:
    if fmt.specials == "ieee":
        return magnitude(fmt, a) > fmt.infinity
    nan: Mask = np.isnan(values(fmt, a))
    return nan


def is_signalling(fmt: FloatFormat, a: Bits) -> Mask:
    signalling: Mask = is_nan(fmt, a) & (a & fmt.quiet_bit == 0)
    return signalling


def greatest(x: NDArray[Any]) -> Any:
    """The largest element, a NaN if there is one, or 0 if empty. It is faster than `max`."""
    return x.item(x.argmax()) if x.size else 0


def least(x: NDArray[Any]) -> Any:
    return x.item(x.argmin()) if x.size else 0


def has_nan(x: Floats) -> bool:
    top: float = x.item(x.argmax()) if x.size else 0.0
    return top != top


def power_of_two(exponent: NDArray[Any]) -> Floats:
    """As float64, for exponents of normal values. It is many times faster than `np.ldexp`."""
    power: Floats = ((exponent.astype(INT64) + F64.bias) << F64.mantissa_bits).view(FLOAT64)
    return power


def has_tiny(fmt: FloatFormat, a: Bits) -> bool:
    """Whether any value is a denormal or the smallest normal."""
    size = magnitude(fmt, a)
    smallest: int = least(size)
    if smallest == 0:
        size -= 1  # zeros wrap around, out of the way
        smallest = least(size) + 1
    return smallest <= fmt.smallest_normal


def flush(fmt: FloatFormat, a: Bits) -> Bits:
    """Denormals become zeros of their sign."""
    if not has_tiny(fmt, a):
        return a
    return np.where(a & fmt.exponent_mask, a, a & fmt.sign)


def flush_input(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
    return flush(fmt, a) if flushes_inputs(fmt, mode) else a


def quiet(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
    """Signalling NaNs become quiet ones, if MODE says so."""
    if not mode & IEEE or greatest(magnitude(fmt, a)) <= fmt.infinity:
        return a
    return np.where(is_nan(fmt, a), a | fmt.quiet_bit, a)


def canonicalize(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
    """A value as it leaves an operation that only passes it on."""
    return quiet(fmt, flush_input(fmt, a, mode), mode)


def choose_nans(
    fmt: FloatFormat, result: Bits, nan: Mask, sources: Sequence[Bits], mode: int
) -> Bits:
    """Put the first NaN among the sources, or else the default NaN, in the lanes marked `nan`."""
    chosen = np.array(fmt.default_nan, result.dtype)
    for source in reversed(sources):
        chosen = np.where(is_nan(fmt, source), source, chosen)
    return np.where(nan, chosen | fmt.quiet_bit if mode & IEEE else chosen, result)


def repair(result: Bits, lanes: Mask, exact: Callable[..., Bits], *sources: NDArray[Any]) -> Bits:
    """Compute some lanes of a fresh result again, from their sources."""
    if greatest(lanes):
        picked = (np.broadcast_to(source, result.shape)[lanes] for source in sources)
        result[lanes] = exact(*picked)
    return result

"""A or B in the form that the narrow adders take. Kernels use each several times, so it is kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavesim.numerics.encoding import FLOAT32, INT32, UINT32, Bits, flush, greatest, least, values
from wavesim.numerics.formats import F32, FloatFormat
from wavesim.numerics.fragments import Fragment
from wavesim.numerics.narrow_adders import SIGNIFICAND_BITS, UINT8, Factors, exponents, powers

# Exponents are biased as in an f32. Between these, a unit is normal and a total is finite.
LOWEST, HIGHEST = 30, 240
XF32_MASK = 0xFFFFE000
TOP_RANK = 127  # that of the largest factor, so that the sum of two fits a byte

_NOT_FINITE = 255
_KEPT = 16  # each is up to about 2 MB


class Source(NamedTuple):
    """Where an operand's elements are, and what to make of them. An f32 is read as xf32.

    Scales are e8m0.
    """

    fmt: FloatFormat
    fragment: Fragment
    scales: Fragment | None
    as_integers: bool
    flushes: bool
    diagonals: int = 0  # if not 0, the columns over which `_along_diagonals` spreads it


class Decoded(NamedTuple):
    factors: Factors
    low: int  # the exponents of the smallest and the largest factor that is not zero
    high: int
    has_zeros: bool


@dataclass(frozen=True)
class _Contents:
    """Registers as a key. All their bits are compared, but only a sample is hashed."""

    data: bytes

    def __hash__(self) -> int:
        return hash(self.data[:: len(self.data) // 64 | 1])


def decode(source: Source, registers: Sequence[Bits]) -> Decoded | None:
    """None if a factor is out of range. The registers of any scale follow the operand's own."""
    return _decode(source, _Contents(b"".join(map(np.ascontiguousarray, registers))))  # type: ignore[arg-type]


@lru_cache(maxsize=_KEPT)
def _decode(source: Source, contents: _Contents) -> Decoded | None:
    fmt, fragment, scales, as_integers, flushes, diagonals = source
    count = fragment.count + (scales.count if scales else 0)
    registers = np.frombuffer(contents.data, UINT32).reshape(count, -1, fragment.lanes)
    bits = fragment.read(fragment.stack(registers[: fragment.count]))
    if fmt is F32:
        words = _pack(fmt, bits & XF32_MASK, as_integers)
    else:
        words = _table(fmt, as_integers, flushes).take(bits)
    exponent, negative = words.astype(UINT8), np.signbit(words.view(FLOAT32)).view(UINT8)
    present = np.not_equal(exponent, 0).view(UINT8)
    if as_integers:
        value = np.right_shift(words, 8, out=words)
    else:
        value = np.bitwise_and(words, ~0xFF, out=words).view(FLOAT32)
    if scales:
        scale = scales.read(scales.stack(registers[fragment.count :])).astype(UINT8)
        if _NOT_FINITE in (greatest(scale), greatest(exponent)):
            return None
        value *= powers(scale)
        scaled = exponent.astype(np.int16) + scale - F32.bias
        exponent = scaled.clip(1, _NOT_FINITE).astype(UINT8) * present

    low, high = least(exponent - 1) + 1, greatest(exponent)  # zeros wrap around, out of the way
    if high == 0:
        low = high = F32.bias
    if low < LOWEST or high > HIGHEST:
        return None
    exponent += (TOP_RANK - high) % 256
    exponent *= present
    factors = Factors(value, exponent, negative)
    if diagonals:
        factors = factors.moved(partial(_along_diagonals, columns=diagonals))
    return Decoded(factors, low, high, not least(present))


def _along_diagonals(a: NDArray[Any], columns: int) -> NDArray[Any]:
    """A view of A that has row `i + j` at [i, j], to meet a C whose columns are rotated alike.

    NumPy then runs over all columns and waves in one loop. If A were broadcast across the columns,
    starting a loop for each would cost more than the arithmetic.
    """
    depth, blocks, rows, _, waves = a.shape
    longer = a.take(np.arange(rows + columns - 1), 2, mode="wrap")
    strides = (*longer.strides[:3], longer.strides[2], longer.itemsize)
    return np.ndarray((depth, blocks, rows, columns, waves), a.dtype, longer, 0, strides)


@cache
def _table(fmt: FloatFormat, as_integers: bool, flushes: bool) -> NDArray[np.int32]:
    patterns = np.arange(1 << fmt.width, dtype=UINT32)
    return _pack(fmt, flush(fmt, patterns) if flushes else patterns, as_integers)


def _pack(fmt: FloatFormat, bits: Bits, as_integers: bool) -> NDArray[np.int32]:
    """Each factor's value, which needs under 24 bits, above its exponent, which is 0 for a zero."""
    value = values(fmt, bits)
    words: NDArray[np.int32] = value.view(INT32) & ~0xFF
    exponent = np.maximum(exponents(value), F32.bias + 1 - fmt.bias) * (value != 0)
    if as_integers:
        significand = np.ldexp(value, SIGNIFICAND_BITS + F32.bias - exponent.astype(INT32))
        words = significand.astype(INT32) << 8
    words |= exponent
    return words

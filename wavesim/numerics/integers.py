"""Integer primitives that have no one operator in NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_REVERSED_BYTES = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def count_ones(a: Array) -> Array:
    counts: Array = np.bitwise_count(a)
    return counts.astype(np.uint32)


def bit_length(a: Array) -> Array:
    if a.dtype == np.uint32:
        return np.frexp(a.astype(np.float64))[1].astype(np.uint32)
    high = (a >> 32).astype(np.uint32)
    return np.where(high != 0, bit_length(high) + 32, bit_length(a.astype(np.uint32)))


def reverse_bits(a: Array) -> Array:
    return _REVERSED_BYTES.take(np.ascontiguousarray(a).view(np.uint8)).view(a.dtype).byteswap()


def divide(a: Any, b: Any) -> Any:
    """Unsigned, with 0 for a zero divisor. Python integers are taken too."""
    return a // (b + (b == 0)) * (b != 0)


def remainder(a: Any, b: Any) -> Any:
    return a % (b + (b == 0))

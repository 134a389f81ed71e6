"""Lane masks, selects and moves between lanes, on arrays that broadcast to (waves, lanes)."""

from __future__ import annotations

from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Below this many elements, the number of NumPy calls matters more than the work in them.
SMALL = 1024

_MASK_TYPES = {32: np.uint32, 64: np.uint64}


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


LANE_IDS = {size: frozen(np.arange(size, dtype=np.uint32)[None]) for size in _MASK_TYPES}
_SPREAD_BYTES = frozen(
    -np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1, bitorder="little").astype(np.uint32)
)


@cache
def keep_freed_memory() -> None:
    """glibc maps fresh pages for each large array until it has seen a larger one freed."""
    np.empty(1 << 24, np.uint8)


def as_array(value: int, dtype: type) -> Array:
    """A value that all waves share, in the shape of any other."""
    return np.array(value, dtype, ndmin=2)


def ballot(bits: Array, wave_size: int) -> Array:
    if bits.shape[1] == 1:
        return -bits.astype(_MASK_TYPES[wave_size])
    return np.packbits(bits, None, "little").view(_MASK_TYPES[wave_size]).reshape(-1, 1)


def _bytes(mask: Array) -> Array:
    return np.ascontiguousarray(mask).view(np.uint8)


def lane_bits(mask: int | Array, wave_size: int) -> Array:
    if isinstance(mask, int):
        return uniform_active(mask, wave_size).bits
    return np.unpackbits(_bytes(mask), bitorder="little").view(bool).reshape(-1, wave_size)


def select(condition: Array, then: Array, otherwise: Array) -> Array:
    if condition.size < SMALL or then.dtype == object:
        return np.where(condition, then, otherwise)
    # np.where branches on each element, which is three times slower when lanes disagree.
    result: Array = (then ^ otherwise) * condition
    result ^= otherwise
    return result


def shuffle(value: Array, lane: int | Array) -> Array:
    if value.shape[1] == 1:
        return value
    if isinstance(lane, int):
        return value[:, lane : lane + 1].copy()
    if lane.shape[0] == 1:
        columns: Array = value.take(lane[0], axis=1)
        return columns
    if value.shape[0] == 1:
        return np.take(value, lane)
    return np.take(value, lane + np.arange(0, value.size, value.shape[1])[:, None])


def branch(taken: Array, target: int, otherwise: int) -> int | Array:
    """The next address: one number if the waves agree."""
    count = np.count_nonzero(taken)
    if count == taken.size:
        return target
    return np.where(taken, np.uint64(target), np.uint64(otherwise)) if count else otherwise


class Active:
    """The lanes in which an instruction takes effect. Each form of the mask is made once."""

    def __init__(self, mask: Array, wave_size: int) -> None:
        self.mask, self.wave_size = mask, wave_size
        self.all = not np.count_nonzero(~mask)

    @cached_property
    def any(self) -> bool:
        return self.all or bool(np.count_nonzero(self.mask))

    @cached_property
    def bits(self) -> Array:
        return frozen(lane_bits(self.mask, self.wave_size))

    @cached_property
    def words(self) -> Array:
        """All ones in an active lane, and zero elsewhere."""
        return _SPREAD_BYTES.take(_bytes(self.mask), axis=0).reshape(-1, self.wave_size)

    def blend(self, new: Array, old: Array) -> Array:
        if self.all:
            return new
        result: Array = (new ^ old) & self.words
        result ^= old
        return result

    def where(self, bits: Array) -> Active:
        return Active(self.mask & ballot(bits, self.wave_size), self.wave_size)


@lru_cache(maxsize=1024)
def uniform_active(mask: int, wave_size: int) -> Active:
    return Active(as_array(mask, _MASK_TYPES[wave_size]), wave_size)


def scatter_lanes(words: list[Array], lane: Array, active: Array, wave_size: int) -> Array:
    """Each active lane sends its value to another. The highest wins, and the rest receive zero."""
    value, lane, active, _ = np.broadcast_arrays(words[0], lane, active, LANE_IDS[wave_size])
    result = np.zeros(value.shape, np.uint32)
    result[active.nonzero()[0], lane[active]] = value[active]
    return result

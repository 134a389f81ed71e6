"""The places that the lanes of many waves touch, and a count for each wave from them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from wavesim.machine.memory.access import any_bits
from wavesim.numerics.lanes import Array

Rule = TypeVar("Rule", bound=Hashable)

IDLE = -1  # stands for a lane that takes no part


class Footprint(NamedTuple):
    """`size` bytes from `origin` plus each address. Both arrays broadcast to (waves, lanes)."""

    address: Array
    active: Array
    size: int
    origin: int = 0  # at the start of every unit, and kept apart so that addresses stay narrow

    def units(self, unit: int) -> Array:
        """The numbers of the aligned units that each lane touches, along a third axis.

        They count from `origin`.
        """
        shift = unit.bit_length() - 1
        signed = f"i{self.address.itemsize}"
        reach = (any_bits(self.address) & (unit - 1)) + self.size  # or less
        found: Array = (self.address >> shift).view(signed)[..., None]
        if reach > unit:
            last = ((self.address + (self.size - 1)) >> shift).view(signed)[..., None]
            found = found + np.arange(-(-reach // unit), dtype=signed)
            found = np.where(found <= last, found, IDLE)
        if self.active.all():
            return np.broadcast_to(found, (len(found), self.active.shape[1], found.shape[2]))
        return np.where(self.active[..., None], found, IDLE)


def each_wave(
    count: Callable[[Rule, Footprint], Array], rule: Rule, footprint: Footprint, period: int
) -> Array:
    """A count that is the same for addresses that are all a multiple of `period` further on.

    Mostly the waves differ only so, and then one number serves for all.
    """
    address, active, size, _ = footprint
    if len(active) == 1:
        moved = address - (address[:, :1] & ~address.dtype.type(period - 1))
        if len(moved) == 1 or ((moved[-1] == moved[0]).all() and (moved == moved[0]).all()):
            return _of_one(count, rule, moved[0].tobytes(), moved.dtype, active.tobytes(), size)
    return count(rule, footprint)


@lru_cache(maxsize=4096)
def _of_one(
    count: Callable[[Rule, Footprint], Array],
    rule: Rule,
    moved: bytes,
    dtype: np.dtype[np.unsignedinteger],
    active: bytes,
    size: int,
) -> Array:
    address = np.frombuffer(moved, dtype)[None]
    return count(rule, Footprint(address, np.frombuffer(active, bool)[None], size))


def total(each: Array, waves: int) -> int:
    """Of a number for each wave, or of one that stands for all."""
    return int(each.sum()) * (waves // len(each))


def without_repeats(units: Array) -> Array:
    """Each row sorted, and with `IDLE` for all but the first of equal numbers."""
    units = np.sort(units)
    units[:, 1:][units[:, 1:] == units[:, :-1]] = IDLE
    return units

"""Memory accesses in the forms that checks need."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wavesim.compiler.effects import FLAT, GLOBAL, STORE
from wavesim.machine.hooks import Access
from wavesim.machine.memory.access import any_bits, wrapped_sum
from wavesim.machine.memory.flat import apertures
from wavesim.machine.memory.global_memory import full_address
from wavesim.machine.memory.space import AddressSpace
from wavesim.numerics.lanes import Array, frozen


def by_space(access: Access) -> Sequence[Access]:
    """A flat access as one for each space that its lanes reach."""
    if access.space is not FLAT:
        return (access,)
    return [
        access._replace(space=space, active=active)
        for space, active in apertures(access.active, access.offset)
    ]


def addresses(access: Access) -> Array:
    """As int64, which holds any that does not fault."""
    if access.space is GLOBAL and not access.base and access.offset.itemsize == 8:
        return access.offset.view(np.int64)
    if access.space is GLOBAL:
        return full_address(access.base, access.offset).view(np.int64)
    return wrapped_sum(access.base, access.offset).astype(np.int64)


class Lanes(NamedTuple):
    """The active lanes of an access, in order. A `place` is a lane's row x wave size + number."""

    place: Array
    address: Array

    def only(self, chosen: Array) -> Lanes:
        return Lanes(self.place[chosen], self.address[chosen])

    def spread(self, values: Array, shape: tuple[int, int]) -> Array:
        """Each lane's element of an array that broadcasts to `shape`."""
        every = np.broadcast_to(values, shape).ravel()
        return every if every.size == self.place.size else every.take(self.place)

    def rows(self, access: Access) -> Array:
        rows: Array = self.place >> access.active.wave_size.bit_length() - 1
        return rows

    def are_apart(self, size: int) -> bool:
        """Whether each lane's bytes lie above the last one's, as they mostly do."""
        return bool((np.diff(self.address) >= size).all())


@lru_cache(maxsize=4)
def _every_place(count: int) -> Array:
    return frozen(np.arange(count))


def active_lanes(access: Access, rows: int) -> Lanes:
    shape = (rows, access.active.wave_size)
    address = np.broadcast_to(addresses(access), shape).ravel()
    if access.active.all:
        return Lanes(_every_place(address.size), address)
    place = np.flatnonzero(np.broadcast_to(access.active.bits, shape))
    return Lanes(place, address.take(place))


def splits_dwords(lanes: Lanes, access: Access) -> bool:
    return bool((any_bits(lanes.address) | access.size) & 3)


class Units(NamedTuple):
    """The dwords or bytes that lanes touch, and what a store writes to each."""

    row: Array
    lane: Array
    address: Array
    value: Array

    def only(self, chosen: Array) -> Units:
        return Units(*(column[chosen] for column in self))


def units_of(access: Access, lanes: Lanes, rows: int, unit: int) -> Units:
    size, count = access.active.wave_size, access.size // unit
    place, address = lanes
    if count > 1:
        place = place.repeat(count)
        address = (address[:, None] + np.arange(0, access.size, unit)).ravel()
    value: Array = np.zeros(len(place), np.uint8)
    if access.kind is STORE and access.words:
        words = np.stack([lanes.spread(word, (rows, size)) for word in access.words], axis=1)
        value = words.view(f"u{unit}")[:, :count].ravel()
    return Units(place >> size.bit_length() - 1, place & size - 1, address, value)


class Buffers:
    """The stretches of global memory. Arrays that overlap make one."""

    def __init__(self, memory: AddressSpace) -> None:
        stretches: list[list[int]] = []
        for region in memory.all_regions():
            if stretches and region.base < stretches[-1][1]:
                stretches[-1][1] = max(stretches[-1][1], region.end)
            else:
                stretches.append([region.base & ~3, region.end])
        self.starts, self.ends = np.array(stretches, np.int64).reshape(-1, 2).T

    def number(self, address: int) -> int:
        return int(self.starts.searchsorted(address, "right")) - 1

    def reached(self, access: Access, rows: int) -> list[int]:
        """The numbers of those that an access touches."""
        if access.active.all:
            address = addresses(access)
            number = self.number(address.min())
            if address.max() < self.ends[number]:
                return [number]
        return [number for number, _ in self.split(active_lanes(access, rows))]

    def split(self, lanes: Lanes) -> Iterator[tuple[int, Lanes]]:
        """The lanes that go to each buffer, with its number."""
        if not lanes.place.size:
            return
        number = self.number(lanes.address.min())
        if lanes.address.max() < self.ends[number]:
            yield number, lanes
            return
        numbers = self.starts.searchsorted(lanes.address, "right") - 1
        for number in np.unique(numbers).tolist():
            yield number, lanes.only(numbers == number)

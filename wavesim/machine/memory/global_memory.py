"""Checked access to the global address space."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from wavesim.compiler.effects import LOAD, STORE, UPDATE, AccessKind, Combine
from wavesim.machine.memory.access import (
    SHIFTS,
    ZERO,
    Atomic,
    Owner,
    Picked,
    Reach,
    Words,
    any_bits,
    check_aligned,
    gather,
    scatter,
    scatter_strided,
    word_count,
)
from wavesim.machine.memory.atomics import apply_atomic, apply_in_lanes
from wavesim.machine.memory.edges import EdgeLoads, EdgeWord
from wavesim.machine.memory.faults import stray_access
from wavesim.machine.memory.space import AddressSpace, Region
from wavesim.machine.memory.strides import Index, Strides
from wavesim.numerics.lanes import Active, Array, as_array, select

_WRAP = (1 << 64) - 1
_REMEMBERED_BASES = 256


def full_address(base: int, offset: Array) -> Array:
    return offset + np.uint64(base & _WRAP)


class Part(NamedTuple):
    """The lanes of an access that are in one buffer, and where each starts in it."""

    region: Region
    lanes: Array
    start: Array


def _split(region: Region, address: Array, lanes: Array, size: int) -> tuple[Part, Array]:
    """Those of `lanes` that are in a buffer, and the others."""
    within = address[lanes] - np.uint64(region.base)
    inside = within <= region.data.size - size
    return Part(region, lanes[inside], within[inside].astype(np.intp)), lanes[~inside]


def _alias(regions: list[Region]) -> bool:
    spans = sorted((region.host, region.host + region.data.size) for region in regions)
    return any(start < end for (_, end), (start, _) in pairwise(spans))


def _write_in_order(stores: list[tuple[Part, Array]]) -> None:
    """Store rows of bytes, so that each byte of the host's memory is that of its last lane."""
    places = [part.start[:, None] + np.arange(rows.shape[1]) for part, rows in stores]
    hosts = [at.ravel() + part.region.host for (part, _), at in zip(stores, places, strict=True)]
    lanes = [part.lanes.repeat(rows.shape[1]) for part, rows in stores]
    unique, inverse = np.unique(np.concatenate(hosts), return_inverse=True)
    last = np.zeros(unique.size, np.intp)
    np.maximum.at(last, inverse, np.concatenate(lanes))
    for (part, rows), at, host, own in zip(stores, places, hosts, lanes, strict=True):
        wins = last[np.searchsorted(unique, host)] == own
        part.region.data[at.ravel()[wins]] = rows.ravel()[wins]


class GlobalMemory:
    def __init__(self, space: AddressSpace) -> None:
        self.space = space
        self._arrays: dict[tuple[int, int, bool], Array | None] = {}
        self.edge_loads = EdgeLoads(space)

    def is_hosts(self, at: Reach) -> bool:
        """Whether an access is to the buffers of printf, which observers are not told of."""
        return False

    def _elements(self, base: int, size: int, write: bool) -> Array | None:
        """The buffer from `base` on, as elements. One wider than a word is a row of words."""
        key = (base, size, write)
        if key not in self._arrays:
            if len(self._arrays) >= _REMEMBERED_BASES:
                self._arrays.clear()
            region, array = self.space.find(base, size, write), None
            if region:
                # Past 2 GiB, a 32-bit offset may be negative or have wrapped.
                data = region.data[base - region.base :][: 1 << 31]
                array = data[: data.size // size * size].view(f"u{min(size, 4)}")
                array = array.reshape(-1, size // 4) if size > 4 else array
                array = array if array.flags.aligned else None  # `take` would copy it whole
            self._arrays[key] = array
        return self._arrays[key]

    def load_elements(
        self, base: int, index: Array, strides: Strides | None, size: int
    ) -> Words | None:
        """None unless every lane, active or not, has an element of the buffer at `base`."""
        array = self._arrays.get((base, size, False))  # spelt out for a lone wave's loop
        if array is None and (array := self._elements(base, size, False)) is None:
            return None
        try:
            if strides:
                words, count = array.reshape(-1), word_count(size)
                return [strides.read(words[n:], count).reshape(index.shape) for n in range(count)]
            found = array.take(index, 0)
        except IndexError:
            return None
        if size > 4:
            return list(np.ascontiguousarray(found.transpose(2, 0, 1)))
        return [found if size == 4 else found.astype(np.uint32)]

    def store_elements(
        self, owner: Owner, active: Active, base: int, index: Array, size: int, words: Words
    ) -> bool:
        """False, with nothing stored, unless each active lane has an element of that buffer."""
        array, picked = self._elements(base, size, True), Picked(owner, active)
        if array is None:
            return False
        places = Index(index)
        if size <= 4 and scatter_strided(array, places, picked, words):
            return True
        index = picked.take(places.array)
        if index.max(initial=0) >= len(array):
            return False
        for column, word in zip(array.T if size > 4 else [array], words, strict=True):
            column[index] = picked.take(word)
        return True

    def _locate(self, at: Reach, write: bool) -> tuple[Array, Index] | None:
        """Elements of at most a dword and each lane's index, if that is aligned in one buffer.

        The buffer is found from one lane. An index is never negative, but may be past the end.
        """
        active, base, offset, unit = at.active, at.base, at.offset, min(at.size, 4)
        if active.all or offset.size == 1:
            first = offset.item(0)
        else:
            wave, lane = divmod(int(active.bits.argmax()), active.wave_size)
            first = offset.item(wave % offset.shape[0], lane % offset.shape[1])
            offset = select(active.bits, offset, as_array(first, offset.dtype.type))
        region = self.space.find(base + first & _WRAP, unit, write)
        if region is None:
            return None
        view, start = region.view(unit), base - region.base & _WRAP
        if start < region.data.size and not start % unit and offset.itemsize == 4:
            view = view[start // unit :]
        else:
            offset = full_address(start, offset)
        if any_bits(offset) & (1 << 63 | unit - 1):
            return None
        index = offset >> SHIFTS[unit] if unit > 1 else offset
        return view, Index(index.view(np.int64) if index.itemsize == 8 else index)

    def by_region(self, address: Array, size: int, write: bool) -> tuple[list[Part], Array]:
        """Each buffer that is touched, and the lanes that have none."""
        left, parts = np.arange(address.size), []
        while left.size and (region := self.space.find(int(address[left[0]]), size, write)):
            part, left = _split(region, address, left, size)
            parts.append(part)
        for region in self.space.all_regions() if left.size else ():
            if size <= region.data.size and (region.writable or not write):
                part, left = _split(region, address, left, size)
                parts.append(part)
        return [part for part in parts if part.lanes.size], left

    def _edges(self, address: Array, stray: Array, size: int) -> Iterator[EdgeWord]:
        """The aligned dwords that stray lanes ask for, and of which they may write a part."""
        if size != 4 or not stray.size:
            return
        regions = self.space.all_regions()
        ends = {end & ~3 for region in regions for end in (region.base, region.end) if end & 3}
        for at in ends.intersection(np.unique(address[stray]).tolist()):
            edge = EdgeWord(self.space, at, stray[address[stray] == at])
            if edge.is_writable:
                yield edge

    def _refuse(self, at: Reach, address: Array, stray: Array, access: AccessKind) -> None:
        if stray.size:
            lanes = at.picked().put(np.isin(np.arange(address.size), stray))
            wave = lanes.any(axis=1).argmax()
            asked = at.picked().put(address)[wave][lanes[wave]]
            raise at.owner.blame(stray_access(self.space, asked, at.size, access), lanes)

    def _stored_parts(self, at: Reach, picked: Picked) -> list[Part]:
        address = picked.take(full_address(at.base, at.offset))
        parts, stray = self.by_region(address, at.size, True)
        self._refuse(at, address, stray, STORE)
        return parts

    def load(self, at: Reach) -> Words:
        if not at.active.any:
            return [ZERO] * word_count(at.size)
        if place := self._locate(at, False):
            with suppress(IndexError):
                return gather(*place, at.size)
        picked = at.picked()
        address = picked.take(full_address(at.base, at.offset))
        parts, stray = self.by_region(address, at.size, False)
        rows = np.empty((address.size, at.size), np.uint8)
        for edge in self._edges(address, stray, at.size):
            if self.edge_loads.admit(at.owner, picked, edge):
                rows[edge.lanes] = edge.read().view(np.uint8)
                stray = np.setdiff1d(stray, edge.lanes)
        self._refuse(at, address, stray, LOAD)
        for region, lanes, start in parts:
            rows[lanes] = region.data[start[:, None] + np.arange(at.size)]
        return picked.put_bytes(rows)

    def check_store(self, at: Reach) -> None:
        self._stored_parts(at, at.picked())

    def store(self, at: Reach, words: Words) -> None:
        if not at.active.any:
            return
        picked, place = at.picked(), self._locate(at, True)
        if place and place[1].array.max() + len(words) <= place[0].size:
            return scatter(*place, picked, words)
        rows, parts = picked.take_bytes(words, at.size), self._stored_parts(at, picked)
        if _alias([part.region for part in parts]):
            return _write_in_order([(part, rows[part.lanes]) for part in parts])
        for region, lanes, start in parts:
            region.data[start[:, None] + np.arange(at.size)] = rows[lanes]

    def settle(self, stores: Sequence[tuple[Reach, Words]]) -> None:
        """One access was made as several stores. Give each byte that they share its last lane's."""
        ordered = []
        for at, words in stores:
            picked = at.picked()
            rows = picked.take_bytes(words, at.size)
            numbers = picked.take(np.arange(prod(picked.shape)).reshape(picked.shape))
            for part in self._stored_parts(at, picked):
                ordered.append((part._replace(lanes=numbers[part.lanes]), rows[part.lanes]))
        if ordered:
            _write_in_order(ordered)

    def _aligned_words(self, at: Reach) -> tuple[Array, Array] | None:
        """Words and each lane's index, if all are at aligned addresses in one writable buffer."""
        place = None if (at.base | any_bits(at.offset)) % 4 else self._locate(at, True)
        return (
            (place[0], place[1].array) if place and place[1].array.max() < place[0].size else None
        )

    def atomic(self, at: Reach, atomic: Atomic) -> Array:
        (update, operands, returns), size = atomic, at.size
        if size == 4 and isinstance(update, Combine) and (place := self._aligned_words(at)):
            return apply_in_lanes(*place, at.picked(), atomic)
        picked, address = at.picked(), full_address(at.base, at.offset)
        check_aligned(at, address)
        address, values = picked.take(address), [picked.take(operand) for operand in operands]
        self.edge_loads.swapped(at.owner, picked, address, update, values)
        parts, stray = self.by_region(address, size, True)
        found, edges = np.empty(address.size, f"u{size}"), list(self._edges(address, stray, size))
        for edge in edges:
            if edge.confines(update, [value[edge.lanes] for value in values]):
                stray = np.setdiff1d(stray, edge.lanes)
        self._refuse(at, address, stray, UPDATE)
        for region, lanes, start in parts:
            skip = -region.base % size  # a buffer need not start on an aligned address
            usable = (region.data.size - skip) // size * size
            view = region.data[skip : skip + usable].view(found.dtype)
            own = [value[lanes] for value in values]
            found[lanes] = apply_atomic(view, (start - skip) // size, update, own, returns)
        for edge in edges:
            found[edge.lanes] = edge.apply(update, [value[edge.lanes] for value in values])
        return picked.put(found)

    def load_uniform(self, address: int, size: int) -> Sequence[int] | None:
        """The words at one address, or None if they are not all mapped."""
        data = self.space.read(address & _WRAP, size)
        return None if data is None else data.view(f"<u{min(size, 4)}").tolist()

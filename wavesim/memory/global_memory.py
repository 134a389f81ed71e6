"""Checked access to the global address space."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from wavesim.errors import MemoryFault
from wavesim.memory.access import (
    SHIFTS,
    ZERO,
    Owner,
    Picked,
    Update,
    Words,
    any_bits,
    check_aligned,
    gather,
    scatter,
    word_count,
)
from wavesim.memory.atomics import apply_atomic
from wavesim.memory.faults import stray_access
from wavesim.memory.space import AddressSpace, Region
from wavesim.numerics.lanes import Active, Array, as_array, select

_WRAP = (1 << 64) - 1
_REMEMBERED_BASES = 256


def full_address(base: int, offset: Array) -> Array:
    return offset + np.uint64(base & _WRAP)


class GlobalMemory:
    def __init__(self, space: AddressSpace) -> None:
        self.space = space
        self._arrays: dict[tuple[int, int, bool], Array | None] = {}

    def _elements(self, base: int, size: int, write: bool) -> Array | None:
        """The buffer from `base` on, as elements. One wider than a word is a row of words."""
        key = (base, size, write)
        if key not in self._arrays:
            if len(self._arrays) >= _REMEMBERED_BASES:
                self._arrays.clear()
            region, array = self.space.find(base, size, write), None
            if region:
                # Past 4 GiB, a 32-bit offset would have wrapped.
                data = region.data[base - region.base :][: 1 << 32]
                array = data[: data.size // size * size].view(f"u{min(size, 4)}")
                array = array.reshape(-1, size // 4) if size > 4 else array
                array = array if array.flags.aligned else None  # `take` would copy it whole
            self._arrays[key] = array
        return self._arrays[key]

    def load_elements(self, base: int, index: Array, size: int) -> Words | None:
        """None unless every lane, active or not, has an element of the buffer at `base`."""
        array = self._elements(base, size, False)
        if array is None:
            return None
        try:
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
        index = picked.take(index).astype(np.intp)
        if array is None or index.max(initial=0) >= len(array):
            return False
        for column, word in zip(array.T if size > 4 else [array], words, strict=True):
            column[index] = picked.take(word)
        return True

    def _locate(
        self, active: Active, base: int, offset: Array, unit: int, write: bool
    ) -> tuple[Array, Array] | None:
        """Elements of `unit` bytes and each lane's index, if that is aligned in one buffer.

        The buffer is found from one lane. An index is never negative, but may be past the end.
        """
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
        return view, index.view(np.int64) if index.itemsize == 8 else index.astype(np.intp)

    def _by_region(
        self, owner: Owner, picked: Picked, address: Array, size: int, access: str
    ) -> list[tuple[Region, Array, Array]]:
        """Each buffer that is touched, the lanes that touch it, and where. Or a fault."""
        address = picked.take(address)
        left, parts = np.arange(address.size), []
        while left.size:
            region = self.space.find(int(address[left[0]]), size, access != "load")
            if region is None:
                raise self._fault(owner, picked, address, size, access)
            within = address[left] - np.uint64(region.base)
            inside = within <= region.data.size - size
            parts.append((region, left[inside], within[inside].astype(np.intp)))
            left = left[~inside]
        return parts

    def _fault(
        self, owner: Owner, picked: Picked, address: Array, size: int, access: str
    ) -> MemoryFault:
        stray = np.ones(address.size, bool)
        for region in self.space.all_regions():
            if size <= region.data.size and (region.writable or access == "load"):
                stray &= address - np.uint64(region.base) > region.data.size - size
        lanes = picked.put(stray)
        wave = lanes.any(axis=1).argmax()
        error = stray_access(self.space, picked.put(address)[wave][lanes[wave]], size, access)
        return owner.blame(error, lanes)

    def load(self, owner: Owner, active: Active, base: int, offset: Array, size: int) -> Words:
        if not active.any:
            return [ZERO] * word_count(size)
        if place := self._locate(active, base, offset, min(size, 4), False):
            with suppress(IndexError):
                return gather(*place, size)
        picked = Picked(owner, active)
        parts = self._by_region(owner, picked, full_address(base, offset), size, "load")
        rows = np.empty((sum(lanes.size for _, lanes, _ in parts), size), np.uint8)
        for region, lanes, start in parts:
            rows[lanes] = region.data[start[:, None] + np.arange(size)]
        return picked.put_bytes(rows)

    def check_store(
        self, owner: Owner, active: Active, base: int, offset: Array, size: int
    ) -> None:
        self._by_region(owner, Picked(owner, active), full_address(base, offset), size, "store")

    def store(
        self, owner: Owner, active: Active, base: int, offset: Array, size: int, words: Words
    ) -> None:
        if not active.any:
            return
        picked = Picked(owner, active)
        place = self._locate(active, base, offset, min(size, 4), True)
        if place and place[1].max() + len(words) <= place[0].size:
            return scatter(*place, picked, words)
        rows = picked.take_bytes(words, size)
        address = full_address(base, offset)
        for region, lanes, start in self._by_region(owner, picked, address, size, "store"):
            region.data[start[:, None] + np.arange(size)] = rows[lanes]

    def atomic(
        self,
        owner: Owner,
        active: Active,
        base: int,
        offset: Array,
        size: int,
        update: Update,
        operands: Words,
        returns: bool,
    ) -> Array:
        picked, address = Picked(owner, active), full_address(base, offset)
        check_aligned(owner, active, address, size)
        parts = self._by_region(owner, picked, address, size, "atomic")
        values = [picked.take(operand) for operand in operands]
        found = np.empty(sum(lanes.size for _, lanes, _ in parts), f"u{size}")
        for region, lanes, start in parts:
            skip = -region.base % size  # a buffer need not start on an aligned address
            usable = (region.data.size - skip) // size * size
            view = region.data[skip : skip + usable].view(found.dtype)
            own = [value[lanes] for value in values]
            found[lanes] = apply_atomic(view, (start - skip) // size, update, own, returns)
        return picked.put(found)

    def load_uniform(self, address: int, size: int) -> Sequence[int] | None:
        """The words at one address, or None if they are not all mapped."""
        data = self.space.read(address & _WRAP, size)
        return None if data is None else data.view(f"<u{min(size, 4)}").tolist()

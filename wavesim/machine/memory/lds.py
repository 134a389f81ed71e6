"""The LDS of each workgroup in a batch. Out of range, loads give 0 and stores vanish."""

from __future__ import annotations

import numpy as np

from wavesim.compiler.effects import STORE, UPDATE, AccessKind
from wavesim.machine.memory.access import (
    SHIFTS,
    Atomic,
    Owner,
    Picked,
    Reach,
    Words,
    any_bits,
    check_aligned,
    gather,
    scatter,
)
from wavesim.machine.memory.atomics import apply_in_lanes
from wavesim.machine.memory.strides import Index
from wavesim.numerics.lanes import SMALL, Array

_MEMO_SIZE = 16


class Lds:
    """`data` has a row of bytes, a multiple of 8 long, for each workgroup. `size` are in range.

    A write from there up to `guarded_to` is a fault. Compilers mask lanes with addresses beyond.
    """

    checks_dwords = False  # whether each dword of a load is in or out of range on its own

    def __init__(self, data: Array, size: int, waves_per_group: int, guarded_to: int = 0) -> None:
        self.data, self.size, self.waves_per_group = data, size, waves_per_group
        self.guarded_to = guarded_to
        self.views = {unit: data.reshape(-1).view(f"u{unit}") for unit in SHIFTS}

    def starts(self, owner: Owner, unit: int) -> Array:
        """Where each wave's LDS starts, in elements."""
        starts: Array = owner.slots[:, None] // self.waves_per_group * (self.data.shape[1] // unit)
        return starts

    def _in_batch(self, owner: Owner, within: Array, unit: int) -> Array:
        """Add where each wave's LDS starts. That is several times faster with no broadcast."""
        if within.size < SMALL or len(within) == 1 or self.data.size >> 32:
            return within + self.starts(owner, unit)
        if (key := (within.shape, unit)) not in owner.memo:
            owner.memo[key] = self.starts(owner, unit).astype(np.uint32).repeat(within.shape[1], 1)
        within += owner.memo[key]
        return within

    def _index(self, owner: Owner, offset: Array, unit: int) -> tuple[Index, int] | None:
        """Each lane's element, and the largest offset. None if any offset is misaligned.

        Kernels use one address register with many constant offsets, so this is kept. Registers
        are never changed in place, and an entry keeps its array alive, so ids cannot mislead.
        """
        key = (id(offset), unit)
        if key not in owner.memo:
            if len(owner.memo) >= _MEMO_SIZE:
                owner.memo.clear()
            top = any_bits(offset)
            index = None if top % unit else self._in_batch(owner, offset >> SHIFTS[unit], unit)
            owner.memo[key] = offset, None if index is None else (Index(index), int(offset.max()))
        found: tuple[Index, int] | None = owner.memo[key][1]
        return found

    def _locate(self, at: Reach, widest: int = 4) -> tuple[Array, Index] | None:
        """Elements and indices, if all active lanes are aligned and in range."""
        owner, active, base, offset, size = at
        unit = min(size, widest)
        found = None if base % unit else self._index(owner, offset, unit)
        if found and base + found[1] + size <= self.size:
            return self.views[unit][base // unit :], found[0]
        address = at.short_address() if active.all else at.short_address() & active.words
        found = self._index(owner, address, unit)
        return (self.views[unit], found[0]) if found and found[1] + size <= self.size else None

    def _bytes(self, at: Reach, picked: Picked) -> tuple[Array, Array]:
        """For each active lane and byte: its index, and whether it is in range."""
        within = picked.take(at.short_address()).astype(np.int64)[:, None] + np.arange(at.size)
        return within + picked.take(self.starts(at.owner, 1))[:, None], within < self.size

    def _check(self, at: Reach, access: AccessKind) -> None:
        if self.guarded_to <= self.size:
            return
        address = at.short_address().astype(np.int64)
        past = (address + at.size > self.size) & (address < self.guarded_to) & at.active.bits
        if past.any():
            message = f"a write to LDS is past the {self.size} bytes that the workgroup has"
            hint = (
                "launch with shared_memory (--shared-memory) for dynamic LDS, or check the "
                "index and the size of each Local; with shared_memory=0 the write vanishes"
            )
            raise at.refuse(message, past, access=access.value, buffer="lds", hint=hint)

    def check_atomic(self, at: Reach) -> None:
        check_aligned(at, at.short_address())
        self._check(at, UPDATE)

    def load(self, at: Reach) -> Words:
        if place := self._locate(at):
            return gather(*place, at.size)
        index, inside = self._bytes(at, picked := at.picked())
        # A load, or a dword of it, that is partly out of range gives nothing.
        unit = min(at.size, 4) if self.checks_dwords else at.size
        whole = inside[:, unit - 1 :: unit].repeat(unit, axis=1)
        rows = np.zeros(index.shape, np.uint8)
        rows[whole] = self.views[1][index[whole]]
        return picked.put_bytes(rows)

    def check_store(self, at: Reach) -> None:
        if self.guarded_to and not self._locate(at):
            self._check(at, STORE)

    def store(self, at: Reach, words: Words) -> None:
        if not at.active.any:
            return
        if not (place := self._locate(at)):  # mostly because some lanes are masked by their address
            self._check(at, STORE)
            at = at._replace(active=at.active.where(at.short_address() < self.size))
            place = self._locate(at)
        if place:
            return scatter(*place, at.picked(), words)
        index, inside = self._bytes(at, picked := at.picked())
        self.views[1][index[inside]] = picked.take_bytes(words, at.size)[inside]

    def atomic(self, at: Reach, atomic: Atomic) -> Array:
        if place := self._locate(at, at.size):
            return apply_in_lanes(place[0], place[1].array, at.picked(), atomic)
        self.check_atomic(at)
        address, size = at.short_address(), at.size
        picked = Picked(at.owner, at.active.where(address.astype(np.int64) + size <= self.size))
        index = (address >> SHIFTS[size]) + self.starts(at.owner, size)
        return apply_in_lanes(self.views[size], index, picked, atomic)

"""The LDS of each workgroup in a batch. Out of range, loads give 0 and stores vanish."""

from __future__ import annotations

import numpy as np

from wavesim.compiler.effects import STORE, UPDATE, AccessKind
from wavesim.errors import MemoryFault
from wavesim.machine.memory.access import (
    SHIFTS,
    Owner,
    Picked,
    Update,
    Words,
    any_bits,
    check_aligned,
    gather,
    scatter,
    wrapped_sum,
)
from wavesim.machine.memory.atomics import apply_atomic
from wavesim.numerics.lanes import Active, Array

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

    def _starts(self, owner: Owner, unit: int) -> Array:
        """Where each wave's LDS starts, in elements."""
        starts: Array = owner.slots[:, None] // self.waves_per_group * (self.data.shape[1] // unit)
        return starts

    def _index(self, owner: Owner, offset: Array, unit: int) -> tuple[Array, int] | None:
        """Each lane's element, and the largest offset. None if any offset is misaligned.

        Kernels use one address register with many constant offsets, so this is kept. Registers
        are never changed in place, and an entry keeps its array alive, so ids cannot mislead.
        """
        key = (id(offset), unit)
        if key not in owner.memo:
            if len(owner.memo) >= _MEMO_SIZE:
                owner.memo.clear()
            top = any_bits(offset)
            index = None if top % unit else (offset >> SHIFTS[unit]) + self._starts(owner, unit)
            owner.memo[key] = offset, None if index is None else (index, int(offset.max()))
        found: tuple[Array, int] | None = owner.memo[key][1]
        return found

    def _locate(
        self, owner: Owner, active: Active, base: int, offset: Array, size: int, unit: int
    ) -> tuple[Array, Array] | None:
        """Elements and indices, if all active lanes are aligned and in range."""
        found = None if base % unit else self._index(owner, offset, unit)
        if found and base + found[1] + size <= self.size:
            return self.views[unit][base // unit :], found[0]
        address = wrapped_sum(base, offset)
        address = address if active.all else address & active.words
        found = self._index(owner, address, unit)
        return (self.views[unit], found[0]) if found and found[1] + size <= self.size else None

    def _bytes(
        self, owner: Owner, picked: Picked, address: Array, size: int
    ) -> tuple[Array, Array]:
        """For each active lane and byte: its index, and whether it is in range."""
        within = picked.take(address).astype(np.int64)[:, None] + np.arange(size)
        return within + picked.take(self._starts(owner, 1))[:, None], within < self.size

    def check(
        self, owner: Owner, active: Active, address: Array, size: int, access: AccessKind
    ) -> None:
        if self.guarded_to <= self.size:
            return
        past = (address.astype(np.int64) + size > self.size) & (address < self.guarded_to)
        if (past := past & active.bits).any():
            first = int(np.broadcast_to(address, past.shape)[past][0])
            error = MemoryFault(
                f"a write to LDS is past the {self.size} bytes that the workgroup has",
                access=access.value,
                address=first,
                buffer="lds",
                detail=f"the first lane asked for bytes {first}-{first + size - 1}",
                hint="launch with shared_memory (--shared-memory) for dynamic LDS, or check the "
                "index and the size of each Local; with shared_memory=0 the write vanishes",
            )
            raise owner.blame(error, past)

    def check_atomic(self, owner: Owner, active: Active, address: Array, size: int) -> None:
        check_aligned(owner, active, address, size)
        self.check(owner, active, address, size, UPDATE)

    def load(self, owner: Owner, active: Active, base: int, offset: Array, size: int) -> Words:
        if place := self._locate(owner, active, base, offset, size, min(size, 4)):
            return gather(*place, size)
        picked = Picked(owner, active)
        index, inside = self._bytes(owner, picked, wrapped_sum(base, offset), size)
        # A load, or a dword of it, that is partly out of range gives nothing.
        unit = min(size, 4) if self.checks_dwords else size
        whole = inside[:, unit - 1 :: unit].repeat(unit, axis=1)
        rows = np.zeros(index.shape, np.uint8)
        rows[whole] = self.views[1][index[whole]]
        return picked.put_bytes(rows)

    def check_store(
        self, owner: Owner, active: Active, base: int, offset: Array, size: int
    ) -> None:
        if self.guarded_to and not self._locate(owner, active, base, offset, size, min(size, 4)):
            self.check(owner, active, wrapped_sum(base, offset), size, STORE)

    def store(
        self, owner: Owner, active: Active, base: int, offset: Array, size: int, words: Words
    ) -> None:
        picked = Picked(owner, active)
        if place := self._locate(owner, active, base, offset, size, min(size, 4)):
            return scatter(*place, picked, words)
        address = wrapped_sum(base, offset)
        self.check(owner, active, address, size, STORE)
        index, inside = self._bytes(owner, picked, address, size)
        self.views[1][index[inside]] = picked.take_bytes(words, size)[inside]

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
        if place := self._locate(owner, active, base, offset, size, size):
            view, index = place
        else:
            address = wrapped_sum(base, offset)
            self.check_atomic(owner, active, address, size)
            active = active.where(address.astype(np.int64) + size <= self.size)
            view, index = self.views[size], (address >> SHIFTS[size]) + self._starts(owner, size)
        picked = Picked(owner, active)
        values = [picked.take(operand) for operand in operands]
        found = apply_atomic(view, picked.take(index), update, values, returns)
        return picked.put(found) if returns else found

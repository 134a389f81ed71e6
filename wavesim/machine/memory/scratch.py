"""The private memory of each wave in a batch, with its lanes interleaved by dword."""

from __future__ import annotations

from enum import Enum

import numpy as np

from wavesim.compiler.effects import LOAD, STORE, UPDATE, AccessKind
from wavesim.errors import MemoryFault
from wavesim.machine.memory.access import (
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
from wavesim.numerics.lanes import LANE_IDS, Active, Array


class Guard(Enum):
    """The accesses that are a fault past the end of scratch."""

    NONE = ()  # as on a card
    WRITES = (STORE, UPDATE)  # for a compiler's size: it may load more than it needs
    ALL = (LOAD, STORE, UPDATE)  # for a guess at a dynamic stack's depth


class Scratch:
    """Out of range and not `guarded`, loads give 0 and stores vanish, as on hardware."""

    def __init__(self, data: Array, guarded: Guard, option: str = "stack_size") -> None:
        self.option = option  # what sets the size
        self.data, self.guarded = data, guarded  # (waves, dwords, lanes) of uint32
        self.size, self.lanes = data.shape[1] * 4, data.shape[2]
        self.words = data.reshape(-1)

    def _rows(self, base: int, offset: Array, size: int) -> range | None:
        """The dwords of an access that has one address for all lanes, as a spill has."""
        if offset.size > 1 or size < 4:
            return None
        address = base + offset.item() & 0xFFFFFFFF
        fits = address % 4 == 0 and address + size <= self.size
        return range(address // 4, (address + size) // 4) if fits else None

    def _first_words(self, owner: Owner) -> Array:
        starts: Array = owner.slots[:, None] * (self.size // 4 * self.lanes) + LANE_IDS[self.lanes]
        return starts

    def _word_index(self, owner: Owner, active: Active, address: Array, size: int) -> Array | None:
        address = address if active.all else address & active.words
        if size < 4 or any_bits(address) % 4 or int(address.max()) + size > self.size:
            return None
        index: Array = (address >> 2) * np.uint32(self.lanes) + self._first_words(owner)
        return index

    def _bytes(
        self, owner: Owner, picked: Picked, address: Array, size: int
    ) -> tuple[Array, Array]:
        """For each active lane and byte: its index, and whether it is in range."""
        within = picked.take(address).astype(np.int64)[:, None] + np.arange(size)
        words = (within >> 2) * self.lanes + picked.take(self._first_words(owner))[:, None]
        return words * 4 + (within & 3), within < self.size

    def check(
        self, owner: Owner, active: Active, address: Array, size: int, access: AccessKind
    ) -> None:
        if access not in self.guarded.value:
            return
        past = (address.astype(np.int64) + size > self.size) & active.bits
        if past.any():
            first = int(np.broadcast_to(address, past.shape)[past][0])
            message = f"the stack overflows its {self.size} bytes a lane"
            hint = f"give a larger {self.option}"
            if self.guarded is Guard.WRITES:
                message = f"a write to scratch is past the {self.size} bytes that a lane has"
                hint = (
                    "check the index into a private array, or give a recursive kernel a "
                    "stack_size (--stack-size); with stack_size=0 the write vanishes"
                )
            error = MemoryFault(
                message,
                access=access.value,
                address=first,
                buffer="scratch",
                detail=f"the first lane asked for bytes {first}-{first + size - 1}",
                hint=hint,
            )
            raise owner.blame(error, past)

    def load(self, owner: Owner, active: Active, base: int, offset: Array, size: int) -> Words:
        if rows := self._rows(base, offset, size):
            return [self.data[owner.slots, row] for row in rows]
        address = wrapped_sum(base, offset)
        if (index := self._word_index(owner, active, address, size)) is not None:
            return gather(self.words, index, size, self.lanes)
        self.check(owner, active, address, size, LOAD)
        picked = Picked(owner, active)
        index, inside = self._bytes(owner, picked, address, size)
        found = np.zeros(index.shape, np.uint8)
        found[inside] = self.words.view(np.uint8)[index[inside]]
        return picked.put_bytes(found)

    def check_store(
        self, owner: Owner, active: Active, base: int, offset: Array, size: int
    ) -> None:
        self.check(owner, active, wrapped_sum(base, offset), size, STORE)

    def store(
        self, owner: Owner, active: Active, base: int, offset: Array, size: int, words: Words
    ) -> None:
        if rows := self._rows(base, offset, size):
            for row, word in zip(rows, words, strict=True):
                new = word if active.all else active.blend(word, self.data[owner.slots, row])
                self.data[owner.slots, row] = new
            return
        address, picked = wrapped_sum(base, offset), Picked(owner, active)
        if (index := self._word_index(owner, active, address, size)) is not None:
            return scatter(self.words, index, picked, words, self.lanes)
        self.check(owner, active, address, size, STORE)
        index, inside = self._bytes(owner, picked, address, size)
        self.words.view(np.uint8)[index[inside]] = picked.take_bytes(words, size)[inside]

    def check_atomic(self, owner: Owner, active: Active, address: Array, size: int) -> None:
        if size > 4 and active.any:
            message = f"an atomic of {size} bytes cannot be done on private memory"
            detail = "a lane's dwords are not next to each other there"
            error = MemoryFault(message, access="atomic", buffer="scratch", detail=detail)
            raise owner.blame(error, active.bits)
        check_aligned(owner, active, address, size)
        self.check(owner, active, address, size, UPDATE)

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
        address = wrapped_sum(base, offset)
        self.check_atomic(owner, active, address, size)
        picked = Picked(owner, active.where(address < self.size))
        index = picked.take((address >> 2) * np.uint32(self.lanes) + self._first_words(owner))
        values = [picked.take(operand) for operand in operands]
        return picked.put(apply_atomic(self.words, index, update, values, returns))

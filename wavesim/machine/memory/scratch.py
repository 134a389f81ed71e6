"""The private memory of each wave in a batch, with its lanes interleaved by dword."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING

import numpy as np

from wavesim.compiler.effects import LOAD, STORE, UPDATE, AccessKind
from wavesim.errors import MemoryFault
from wavesim.isa.targets import SHARED_SCRATCH_BASE
from wavesim.machine.memory.access import (
    Atomic,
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
from wavesim.numerics.lanes import LANE_IDS, Array

if TYPE_CHECKING:
    from wavesim.machine.batch import Batch

_WAVE_NUMBERS = 1 << 20  # that a flat address tells apart


class Guard(Enum):
    """The accesses that are a fault past the end of scratch."""

    NONE = ()  # as on a card
    WRITES = (STORE, UPDATE)  # for a compiler's size: it may load more than it needs
    ALL = (LOAD, STORE, UPDATE)  # for a guess at a dynamic stack's depth


def flat_bases(batch: Batch, slots: Array) -> Array:
    """Where scratch is shared: the flat address of each wave's first lane's."""
    numbers = batch.wave_numbers(slots) % _WAVE_NUMBERS
    return numbers.astype(np.uint64) << 32 | SHARED_SCRATCH_BASE


def _names_lanes(at: Reach) -> bool:
    """Whether it has flat addresses, which say whose scratch they mean."""
    return at.offset.itemsize == 8 and at.owner.batch.target.shared_scratch


def _named_lanes(at: Reach) -> tuple[Array, Array]:
    """The slot and the lane that each address names, which are 0 for an inactive lane."""
    batch, own = at.owner.batch, at.owner.slots[:, None]
    high = ((at.offset - SHARED_SCRATCH_BASE) >> 32).astype(np.int64) * at.active.bits
    lanes, numbers = np.divmod(high, _WAVE_NUMBERS)
    slots = (own + numbers - batch.wave_numbers(own)) % _WAVE_NUMBERS * at.active.bits
    if (absent := (slots >= batch.size) | (lanes >= batch.wave_size)).any():
        address = int(np.broadcast_to(at.offset, absent.shape)[absent][0])
        error = MemoryFault(
            "a flat address is in the scratch of a wave that does not run beside this one",
            address=address,
            buffer="scratch",
            detail=f"the first lane asked for address {address:#x}",
            hint="check the index into a private array, and share one only within a workgroup",
        )
        raise at.owner.blame(error, absent)
    return slots, lanes


class Scratch:
    """Out of range and not `guarded`, loads give 0 and stores vanish, as on hardware."""

    def __init__(self, data: Array, guarded: Guard, option: str = "stack_size") -> None:
        self.option = option  # what sets the size
        self.data, self.guarded = data, guarded  # (waves, dwords, lanes) of uint32
        self.size, self.lanes = data.shape[1] * 4, data.shape[2]
        self.words = data.reshape(-1)

    def _rows(self, at: Reach) -> range | None:
        """The dwords of an access that has one address for all lanes, as a spill has."""
        if at.offset.size > 1 or at.size < 4 or _names_lanes(at):
            return None
        address = at.base + at.offset.item() & 0xFFFFFFFF
        fits = address % 4 == 0 and address + at.size <= self.size
        return range(address // 4, (address + at.size) // 4) if fits else None

    def _first_words(self, at: Reach) -> Array:
        slots, lanes = at.owner.slots[:, None], LANE_IDS[self.lanes]
        if _names_lanes(at):
            slots, lanes = _named_lanes(at)
        starts: Array = slots * (self.size // 4 * self.lanes) + lanes
        return starts

    def _word_index(self, at: Reach) -> Array | None:
        address = at.short_address() if at.active.all else at.short_address() & at.active.words
        if at.size < 4 or any_bits(address) % 4 or int(address.max()) + at.size > self.size:
            return None
        index: Array = (address >> 2) * np.uint32(self.lanes) + self._first_words(at)
        return index

    def _bytes(self, at: Reach, picked: Picked) -> tuple[Array, Array]:
        """For each active lane and byte: its index, and whether it is in range."""
        within = picked.take(at.short_address()).astype(np.int64)[:, None] + np.arange(at.size)
        words = (within >> 2) * self.lanes + picked.take(self._first_words(at))[:, None]
        return words * 4 + (within & 3), within < self.size

    def _check(self, at: Reach, access: AccessKind) -> None:
        if _names_lanes(at):
            _named_lanes(at)
        if access not in self.guarded.value:
            return
        past = (at.short_address().astype(np.int64) + at.size > self.size) & at.active.bits
        if past.any():
            message = f"the stack overflows its {self.size} bytes a lane"
            hint = f"give a larger {self.option}"
            if self.guarded is Guard.WRITES:
                message = f"a write to scratch is past the {self.size} bytes that a lane has"
                hint = (
                    "check the index into a private array, or give a recursive kernel a "
                    "stack_size (--stack-size); with stack_size=0 the write vanishes"
                )
            raise at.refuse(message, past, access=access.value, buffer="scratch", hint=hint)

    def load(self, at: Reach) -> Words:
        if rows := self._rows(at):
            return [self.data[at.owner.slots, row] for row in rows]
        if (index := self._word_index(at)) is not None:
            return gather(self.words, Index(index), at.size, self.lanes)
        self._check(at, LOAD)
        index, inside = self._bytes(at, picked := at.picked())
        found = np.zeros(index.shape, np.uint8)
        found[inside] = self.words.view(np.uint8)[index[inside]]
        return picked.put_bytes(found)

    def check_store(self, at: Reach) -> None:
        self._check(at, STORE)

    def store(self, at: Reach, words: Words) -> None:
        if rows := self._rows(at):
            for row, word in zip(rows, words, strict=True):
                place = at.owner.slots, row
                self.data[place] = (
                    word if at.active.all else at.active.blend(word, self.data[place])
                )
            return
        if (index := self._word_index(at)) is not None:
            return scatter(self.words, Index(index), at.picked(), words, self.lanes)
        self._check(at, STORE)
        index, inside = self._bytes(at, picked := at.picked())
        self.words.view(np.uint8)[index[inside]] = picked.take_bytes(words, at.size)[inside]

    def check_atomic(self, at: Reach) -> None:
        if at.size > 4 and at.active.any:
            message = f"an atomic of {at.size} bytes cannot be done on private memory"
            detail = "a lane's dwords are not next to each other there"
            error = MemoryFault(message, access="atomic", buffer="scratch", detail=detail)
            raise at.owner.blame(error, at.active.bits)
        check_aligned(at, at.short_address())
        self._check(at, UPDATE)

    def atomic(self, at: Reach, atomic: Atomic) -> Array:
        self.check_atomic(at)
        address = at.short_address()
        picked = Picked(at.owner, at.active.where(address < self.size))
        index = (address >> 2) * np.uint32(self.lanes) + self._first_words(at)
        return apply_in_lanes(self.words, index, picked, atomic)

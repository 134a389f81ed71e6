"""Flat addresses: each lane's aperture picks LDS, scratch or global memory."""

from __future__ import annotations

from collections.abc import Iterator

from wavesim.compiler.effects import GLOBAL, LDS, SCRATCH, STORE, Space
from wavesim.isa.targets import PRIVATE_BASE, SHARED_BASE
from wavesim.machine.memory.access import (
    ZERO,
    Addressable,
    Owner,
    Update,
    Words,
    any_bits,
    word_count,
    wrapped_sum,
)
from wavesim.machine.memory.lds import Lds
from wavesim.machine.memory.scratch import Scratch
from wavesim.numerics.lanes import Active, Array, select


def apertures(active: Active, address: Array) -> Iterator[tuple[Space, Active]]:
    """The spaces that some lane uses, each with its lanes. Global memory comes first."""
    if any_bits(address) < SHARED_BASE:
        yield GLOBAL, active
        return
    high = address >> 32
    shared, private = high == SHARED_BASE >> 32, high == PRIVATE_BASE >> 32
    for name, lanes in ((GLOBAL, ~(shared | private)), (LDS, shared), (SCRATCH, private)):
        if (part := active.where(lanes)).any:
            yield name, part


class Flat:
    """The aperture is picked from `offset` alone, before the instruction's `base` is added.

    LDS and scratch are checked first, so that a fault there leaves global memory untouched.
    """

    def __init__(self, global_memory: Addressable, lds: Lds, scratch: Scratch) -> None:
        self.apertures: dict[Space, Lds | Scratch] = {LDS: lds, SCRATCH: scratch}
        self.spaces: dict[Space, Addressable] = {GLOBAL: global_memory, **self.apertures}

    def _parts(
        self, active: Active, base: int, offset: Array
    ) -> Iterator[tuple[Space, Active, int, Array]]:
        for name, part in apertures(active, offset):
            if name is GLOBAL:
                yield name, part, base, offset
            else:
                yield name, part, 0, wrapped_sum(base, offset)

    def load(self, owner: Owner, active: Active, base: int, offset: Array, size: int) -> Words:
        result: Words = ()
        for name, part, start, own in self._parts(active, base, offset):
            words = self.spaces[name].load(owner, part, start, own, size)
            result = list(map(part.blend, words, result)) if result else words
        return result or [ZERO] * word_count(size)

    def check_store(
        self, owner: Owner, active: Active, base: int, offset: Array, size: int
    ) -> None:
        for name, part, start, own in self._parts(active, base, offset):
            self.spaces[name].check_store(owner, part, start, own, size)

    def store(
        self, owner: Owner, active: Active, base: int, offset: Array, size: int, words: Words
    ) -> None:
        parts = list(self._parts(active, base, offset))
        for name, part, _, own in parts[1:]:
            self.apertures[name].check(owner, part, own, size, STORE)
        for name, part, start, own in parts:
            self.spaces[name].store(owner, part, start, own, size, words)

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
        parts = list(self._parts(active, base, offset))
        for name, part, _, own in parts[1:]:
            self.apertures[name].check_atomic(owner, part, own, size)
        result = ZERO.astype(f"u{size}")
        for name, part, start, own in parts:
            found = self.spaces[name].atomic(
                owner, part, start, own, size, update, operands, returns
            )
            result = select(part.bits, found, result) if returns else result
        return result

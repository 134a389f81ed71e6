"""Flat addresses: each lane's aperture picks LDS, scratch or global memory."""

from __future__ import annotations

from collections.abc import Iterator

from wavesim.compiler.effects import GLOBAL, LDS, SCRATCH, Space
from wavesim.isa.targets import PRIVATE_BASE, SHARED_BASE, SHARED_SCRATCH_BASE, Target
from wavesim.machine.memory.access import (
    ZERO,
    Addressable,
    Atomic,
    Reach,
    Words,
    any_bits,
    word_count,
)
from wavesim.machine.memory.lds import Lds
from wavesim.machine.memory.scratch import Scratch
from wavesim.numerics.lanes import Active, Array, select


def _is_private(high: Array, target: Target | None) -> Array:
    own, shared = high == PRIVATE_BASE >> 32, high >> 26 == SHARED_SCRATCH_BASE >> 58
    private: Array = own | shared if target is None else shared if target.shared_scratch else own
    return private


def apertures(
    active: Active, address: Array, target: Target | None = None
) -> Iterator[tuple[Space, Active]]:
    """The spaces that some lane uses, each with its lanes. Global memory comes first.

    An access that has been made needs no `target`: in another's aperture it would have faulted.
    """
    if any_bits(address) < SHARED_BASE:
        yield GLOBAL, active
        return
    high = address >> 32
    shared, private = high == SHARED_BASE >> 32, _is_private(high, target)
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

    def _parts(self, at: Reach) -> list[tuple[Space, Reach]]:
        parts = []
        for name, lanes in apertures(at.active, at.offset, at.owner.batch.target):
            own = at._replace(base=0, offset=at.short_address()) if name is LDS else at
            parts.append((name, own._replace(active=lanes)))
        return parts

    def load(self, at: Reach) -> Words:
        result: Words = ()
        for name, part in self._parts(at):
            words = self.spaces[name].load(part)
            result = list(map(part.active.blend, words, result)) if result else words
        return result or [ZERO] * word_count(at.size)

    def check_store(self, at: Reach) -> None:
        for name, part in self._parts(at):
            self.spaces[name].check_store(part)

    def store(self, at: Reach, words: Words) -> None:
        parts = self._parts(at)
        for name, part in parts[1:]:
            self.apertures[name].check_store(part)
        for name, part in parts:
            self.spaces[name].store(part, words)

    def atomic(self, at: Reach, atomic: Atomic) -> Array:
        parts = self._parts(at)
        for name, part in parts[1:]:
            self.apertures[name].check_atomic(part)
        result = ZERO.astype(f"u{at.size}")
        for name, part in parts:
            found = self.spaces[name].atomic(part, atomic)
            result = select(part.active.bits, found, result) if atomic.returns else result
        return result

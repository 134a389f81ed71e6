"""Which bits of a batch's registers, LDS and scratch nothing has defined."""

from __future__ import annotations

from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np

from wavesim.compiler.effects import GLOBAL, LDS, Space
from wavesim.isa.instruction import EXEC
from wavesim.isa.registers import NEW_MODE
from wavesim.machine.batch import Batch
from wavesim.machine.hooks import Access
from wavesim.machine.memory.access import ZERO, Reach, Words, word_count
from wavesim.machine.memory.lds import Lds
from wavesim.machine.memory.scratch import Scratch
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Active, Array, ballot
from wavesim.observers.checks.accesses import by_space
from wavesim.observers.checks.registers import VECTORS


class Origin(NamedTuple):
    """What was never written, and the instruction that first read it."""

    name: str
    pc: int


class _Rows(dict[int, Array]):
    """A row is made when it is first used: all ones for the registers that waves are `given`."""

    def __init__(self, size: int, dtype: np.dtype[Any], given: Container[int]) -> None:
        self.size, self.dtype, self.given = size, dtype, given

    def __missing__(self, index: int) -> Array:
        row = np.zeros(self.size, self.dtype)
        return self.setdefault(index, ~row if index in self.given else row)


class RegisterShadow:
    """`defined` has a row for each register and a word in it for each wave: a scalar register's
    defined bits, or the lanes in which all of a vector register's are. For the other lanes,
    `partial` has the undefined bits, unless they are all of them."""

    def __init__(self, batch: Batch) -> None:
        self.wave_size, self.size = batch.wave_size, batch.size
        self.dtype, self.full = np.dtype(f"u{batch.wave_size // 8}"), (1 << batch.wave_size) - 1
        self.partial: dict[int, Array] = {}
        self.origins: dict[int, Origin] = {}
        (waves,) = batch.start()
        given = {*waves.s, EXEC + 1, *range(NEW_MODE, VECTORS), *(VECTORS + i for i in waves.v)}
        self.defined = _Rows(batch.size, self.dtype, given)
        self.everywhere = sum(1 << index for index in given)  # defined in all waves and lanes

    def get(self, index: int, slots: Array) -> Array:
        missing = ~self.defined[index].take(slots)[:, None]
        if index < VECTORS:
            return missing.astype(np.uint32)
        words = Active(missing, self.wave_size).words
        return words & self.partial[index][slots] if index in self.partial else words

    def put_scalar(self, index: int, slots: Array, shadow: Array) -> None:
        self.defined[index][slots] = ~shadow[:, 0].astype(self.dtype)

    def put_vector(self, index: int, slots: Array, shadow: Array, active: Active) -> None:
        shape, mask = (len(slots), self.wave_size), active.mask[:, 0]
        undefined = ballot(shadow != 0, self.wave_size)[:, 0] & mask
        self.defined[index][slots] = (self.defined[index][slots] | mask) & ~undefined
        if undefined.any():
            if index not in self.partial:
                self.partial[index] = np.full((self.size, self.wave_size), 0xFFFFFFFF, np.uint32)
            partial = self.partial[index]
            partial[slots] = np.broadcast_to(active.blend(shadow, partial[slots]), shape)


class MemoryShadow:
    """A second LDS and scratch, which hold the undefined bits of the first."""

    def __init__(self, batch: Batch, lds_size: int) -> None:
        self.batch, self.lds_size = batch, lds_size
        self.spaces: dict[Space, Lds | Scratch] = {}
        self.lds_defined = False  # all of it, so that it need not be looked at
        self.origins: dict[Space, Origin] = {}  # of the last undefined value stored in each

    def _space(self, name: Space) -> Lds | Scratch:
        if name not in self.spaces:
            space = self.spaces[name] = (
                self.batch.make_lds() if name is LDS else self.batch.make_scratch()
            )
            if name is LDS:
                space.data[:, : self.lds_size] = 0xFF
            else:
                space.data[:] = 0xFFFFFFFF
        return self.spaces[name]

    def review(self) -> None:
        if LDS in self.spaces and not self.lds_defined:
            self.lds_defined = not self.spaces[LDS].data.view(np.uint64).any()

    def _parts(self, access: Access) -> list[Access]:
        skipped = (GLOBAL, LDS) if self.lds_defined else (GLOBAL,)
        return [part for part in by_space(access) if part.space not in skipped]

    def load(self, waves: Waves, access: Access) -> Words | None:
        """None if all that the active lanes read is defined."""
        result: Words | None = None
        for _, space, active, base, offset, size, _ in self._parts(access):
            words = self._space(space).load(Reach(waves, active, base, offset, size))
            words = words if active.all else [word & active.words for word in words]
            if any(word.any() for word in words):
                result = list(map(np.bitwise_or, words, result)) if result else words
        return result

    def store(self, waves: Waves, access: Access, words: Words | None = None) -> None:
        if words is not None and any(part.space is LDS for part in by_space(access)):
            self.lds_defined = False
        for _, space, active, base, offset, size, _ in self._parts(access):
            shadow = words or [ZERO] * word_count(size)
            self._space(space).store(Reach(waves, active, base, offset, size), shadow)

"""The arrays behind a `Wave`, and the batch through which the engine runs on them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from wavesim import limits
from wavesim.compiler.effects import Fact
from wavesim.errors import UsageError
from wavesim.isa.instruction import EXEC
from wavesim.isa.registers import SCALAR_COUNT, SCC, vector_count
from wavesim.isa.targets import Target
from wavesim.machine.batch import Batch
from wavesim.machine.hooks import Observer
from wavesim.machine.memory.edges import OpenLoad
from wavesim.machine.memory.lds import Lds
from wavesim.machine.memory.scratch import Guard, Scratch
from wavesim.machine.memory.space import AddressSpace
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.state import Scalar, as_scalar

CODE_BASE = 1 << 34  # below every mapped array


class Storage:
    """`count` states, each a workgroup of one wave."""

    def __init__(
        self, target: Target, wave_size: int, count: int, lds_size: int, scratch_size: int | None
    ) -> None:
        self.target, self.wave_size, self.count = target, wave_size, count
        self.lds_size, self.guesses_scratch = lds_size, scratch_size is None
        self.scratch_size = limits.DEFAULT_STACK_SIZE if scratch_size is None else scratch_size
        self.vectors = self._zeros((vector_count(target), count, wave_size), np.uint32)
        self.scalars = np.zeros((count, SCALAR_COUNT), np.uint32)
        self.scalars[:, EXEC : EXEC + wave_size // 32] = 0xFFFFFFFF
        self.modes = np.full(count, target.default_mode, np.uint32)
        self.offsets = np.zeros(count, np.int64)  # of the next instruction
        self.ended = np.zeros(count, bool)
        self.clocks = np.zeros(count, np.int64)
        self.interrupted = False  # then the registers may be ahead of `offsets`
        self.signals = np.zeros(count, np.int64)  # barriers signalled, and not yet waited for
        self.edge_loads: dict[int, OpenLoad] = {}

    def restart(self) -> None:
        """Forget how the states came to their `offsets`."""
        self.ended[:] = self.interrupted = False
        self.edge_loads.clear()

    def _zeros(self, shape: tuple[int, ...], dtype: type) -> Array:
        try:
            return np.zeros(shape, dtype)
        except MemoryError:
            hint = "use a smaller batch, lds_size or scratch_size"
            raise UsageError(f"{self.count:,} states do not fit in memory", hint=hint) from None

    @cached_property
    def lds(self) -> Array:
        return self._zeros((self.count, -(-self.lds_size // 8) * 8), np.uint8)

    @cached_property
    def scratch(self) -> Array:
        return self._zeros((self.count, -(-self.scratch_size // 4), self.wave_size), np.uint32)


class StoredBatch(Batch):
    """Registers are copied in when they are first read, and back when their waves stop."""

    def __init__(
        self, storage: Storage, space: AddressSpace, observers: Sequence[Observer]
    ) -> None:
        target, shape = storage.target, (storage.count, 1)
        super().__init__(target, storage.wave_size, shape, target.vgpr_count, space, observers)
        self.storage, self.signals[:] = storage, storage.signals
        self.global_memory.edge_loads.open = storage.edge_loads  # they outlast a step

    def start(self) -> list[Waves]:
        storage = self.storage
        offset, mode = storage.offsets.item(0), storage.modes.item(0)
        apart = storage.ended | (storage.offsets != offset) | (storage.modes != mode)
        if not apart.any():
            return [Waves(self, np.arange(self.size), CODE_BASE + offset, mode)]
        places: dict[tuple[int, int], list[int]] = {}
        rows = zip(
            storage.offsets.tolist(), storage.modes.tolist(), storage.ended.tolist(), strict=True
        )
        for slot, (offset, mode, ended) in enumerate(rows):
            if not ended:
                places.setdefault((CODE_BASE + offset, mode), []).append(slot)
        return [Waves(self, np.array(slots), *place) for place, slots in places.items()]

    def make_lds(self) -> Lds:
        return Lds(self.storage.lds, self.storage.lds_size, 1)

    def make_scratch(self) -> Scratch:
        guard = Guard.ALL if self.storage.guesses_scratch else Guard.NONE
        return Scratch(self.storage.scratch, guard, "scratch_size")

    def identify(self, slot: int) -> tuple[None, int | None]:
        return None, slot if self.size > 1 else None

    def initial_scalar(self, index: int, slots: Array) -> Scalar:
        column = self.storage.scalars[slots, index : index + 1]
        return as_scalar(column != 0 if index == SCC else column)

    def initial_vector(self, index: int, slots: Array) -> Array:
        words: Array = self.storage.vectors[index].take(slots, axis=0)
        return words

    def fact(self, name: Fact, slots: Array) -> Array:
        numbers = super().fact(name, slots)
        return numbers + self.storage.clocks[slots] if name is Fact.CLOCK else numbers

    def retire(self, waves: Waves, ended: bool) -> None:
        storage, slots = self.storage, waves.slots
        for index, value in waves.v.items():
            storage.vectors[index, slots] = value
        for index, value in waves.s.items():
            storage.scalars[slots, index : index + 1] = value
        # A wild jump can give any 64-bit address.
        storage.offsets[slots] = (waves.pc - CODE_BASE + (1 << 63)) % (1 << 64) - (1 << 63)
        storage.modes[slots], storage.ended[slots] = waves.mode, ended
        storage.signals[slots] = np.maximum(self.signals[slots] - self.waits[slots], 0)

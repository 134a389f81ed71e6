"""Runs code that has only scalar registers. A wave is then a word of each, and has no lanes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from wavesim.exec import Scheduler
from wavesim.isa.registers import SCC
from wavesim.isa.semantics import chosen_semantics
from wavesim.isa.targets import find_target
from wavesim.machine.batch import Batch
from wavesim.machine.memory.space import AddressSpace
from wavesim.machine.waves import Waves
from wavesim.matrix.datatypes import Array
from wavesim.matrix.options import step_limit
from wavesim.matrix.registers import TypedRegister
from wavesim.matrix.subjects import Setting
from wavesim.runtime.interactive.storage import CODE_BASE
from wavesim.runtime.interactive.wave import code_of
from wavesim.state import Scalar, as_scalar
from wavesim.support.host_floats import host_floats
from wavesim.toolchain.asm.program import Program

Unset = Callable[[int], Array]  # a register's word in each wave, or one for all, by its number


class ScalarRuns:
    def __init__(
        self,
        program: Program,
        inputs: Sequence[TypedRegister],
        outputs: Sequence[TypedRegister],
        setting: Setting,
    ) -> None:
        self.program, self.inputs, self.outputs = program, inputs, outputs
        self.code, self.setting = code_of(program, find_target(setting.arch)), setting

    def __call__(self, arrays: Sequence[Array], unset: Unset) -> list[Array]:
        """A wave for each case."""
        batch = _Columns(self, arrays, unset)
        with step_limit() as most, host_floats():
            scheduler = Scheduler(batch, self.code, chosen_semantics(self.setting.semantics), most)
            while scheduler.live:
                for _ in scheduler.turn():
                    pass
        return list(map(batch.read, self.outputs))


class _Columns(Batch):
    """It holds only the registers that are asked for, where a `Wave` has room for them all."""

    def __init__(self, runs: ScalarRuns, arrays: Sequence[Array], unset: Unset) -> None:
        program, target, space = runs.program, runs.code.target, AddressSpace()
        image = np.frombuffer(bytearray(program.code + program.data), np.uint8)
        space.map_at(CODE_BASE, image, "program")
        super().__init__(target, program.wave_size, (len(arrays[0]), 1), target.vgpr_count, space)
        self._mode, self._unset = int(runs.setting.effective_mode), unset
        self._before: dict[int, Array] = {}
        for place, bits in zip(runs.inputs, arrays, strict=True):
            words = np.empty((self.size, place.count), np.uint32)
            if place.port.width % 32:
                words[:, -1] = unset(place.scalar_numbers[-1])
            place.put(words, bits)
            self._before.update(zip(place.scalar_numbers, words.T, strict=True))
        results = (index for place in runs.outputs for index in place.scalar_numbers)
        self._after = {index: np.empty(self.size, np.uint32) for index in results}
        self._all = np.arange(self.size)

    def _column(self, index: int) -> Array:
        if index not in self._before:
            self._before[index] = np.broadcast_to(self._unset(index), self.size)
        return self._before[index]

    def read(self, place: TypedRegister) -> Array:
        words = np.stack([self._after[index] for index in place.scalar_numbers], axis=1)
        return place.port.from_octets(words.view(np.uint8))

    def start(self) -> list[Waves]:
        return [Waves(self, self._all, CODE_BASE, self._mode)]

    def identify(self, slot: int) -> tuple[None, int]:
        return None, slot

    def initial_scalar(self, index: int, slots: Array) -> Scalar:
        column = self._column(index)[self._rows(slots), None]
        return as_scalar(column != 0 if index == SCC else column)

    def retire(self, waves: Waves, ended: bool) -> None:
        for index, column in self._after.items():
            column[self._rows(waves.slots)] = np.ravel(waves.s[index])

    def _rows(self, slots: Array) -> Array | slice:
        return slice(None) if slots is self._all else slots

"""Sets of registers, as integers with a bit for each."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from wavesim.compiler.steps import Step
from wavesim.isa.instruction import M0, NULL, Instruction, Operand, Register
from wavesim.isa.registers import name_of, number_of, register_at
from wavesim.isa.targets import Target
from wavesim.limits import CACHED_INSTRUCTIONS
from wavesim.machine.memory.access import ZERO
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.formula import Formula, Selection, indexed_registers
from wavesim.pcode.nodes import reachable

VECTORS = 256  # in a set of registers, the scalar ones come first


def members(bits: int) -> list[int]:
    found = []
    while bits:
        found.append((bits & -bits).bit_length() - 1)
        bits &= bits - 1
    return found


def halves(registers: int) -> int:
    """From one bit for each register to two: its halves."""
    return sum([0b11 << (2 * index) for index in members(registers)])


def register_name(index: int, target: Target) -> str:
    is_vector = index >= VECTORS
    return name_of(register_at(is_vector, index - VECTORS if is_vector else index, target))


def register_set(operand: Operand, target: Target) -> int:
    register = operand.value
    if not isinstance(register, Register) or (register.file, register.index) == ("s", NULL):
        return 0
    first = number_of(register, target) + (0 if register.file == "s" else VECTORS)
    return ((1 << register.count) - 1) << first


def all_operands(instruction: Instruction) -> tuple[Operand, ...]:
    return instruction.operands + (instruction.partner.operands if instruction.partner else ())


def waves_by_value(waves: Waves, register: int, slots: Array) -> list[tuple[int, Array]]:
    """Each value that a scalar register has in some of the waves, with the slots that have it."""
    values = waves.s[register]
    if not isinstance(values, np.ndarray):
        return [(int(values), slots)]
    chosen = np.isin(waves.slots, slots)
    values, slots = np.broadcast_to(values, (waves.size, 1))[chosen, 0], waves.slots[chosen]
    return [(value, slots[values == value]) for value in np.unique(values).tolist()]


class Relative:
    """The registers that M0 selects for an instruction, as sets of those read and written."""

    def __init__(self, step: Step) -> None:
        segment = step.lowered()
        m0 = segment.registers.scalar_input(M0)
        self._reads, self._writes = (
            [one for one in part if m0 in reachable([one.number])]
            for part in indexed_registers(segment)
        )
        self._formula = Formula(segment, [one.number for one in self._reads + self._writes])

    def __bool__(self) -> bool:
        return bool(self._reads or self._writes)

    def _numbers(self, waves: Waves, m0: int) -> list[int]:
        return self._formula.values(waves, lambda n: m0 if n == M0 else 0, lambda _: ZERO[0])

    def selected(self, waves: Waves, m0: int) -> list[Register]:
        """All that are read or written, whether or not they exist."""
        pairs = zip(self._reads + self._writes, self._numbers(waves, m0), strict=True)
        return [
            register_at(one.is_vector, number, waves.batch.target)
            if one.exists(waves, number)
            else Register("v" if one.is_vector else "s", number)
            for one, number in pairs
        ]

    def sets(self, waves: Waves, m0: int) -> tuple[int, int]:
        """With an M0 of 0, they are the operands as the instruction names them."""
        numbers = self._numbers(waves, m0)

        def collect(selections: list[Selection], numbers: list[int]) -> int:
            pairs = zip(selections, numbers, strict=True)
            return sum({1 << n + VECTORS * x.is_vector for x, n in pairs if x.exists(waves, n)})

        count = len(self._reads)
        return collect(self._reads, numbers[:count]), collect(self._writes, numbers[count:])


relative_of = lru_cache(maxsize=CACHED_INSTRUCTIONS)(Relative)

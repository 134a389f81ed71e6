"""Sets of registers, as integers with a bit for each."""

from __future__ import annotations

from functools import lru_cache

from wavesim.compiler.blocks import Step
from wavesim.compiler.lower.register_names import scalar_name, vector_name
from wavesim.compiler.lower.registers import AGPR, vector_index
from wavesim.isa.instruction import M0, NULL, Instruction, Operand, Register
from wavesim.limits import CACHED_INSTRUCTIONS
from wavesim.machine.memory.access import ZERO
from wavesim.machine.waves import Waves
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
    """From one bit for each register to two."""
    return 3 * int(f"{registers:b}", 4)


def register_name(index: int) -> str:
    return scalar_name(index) if index < VECTORS else vector_name(index - VECTORS)


def register_set(operand: Operand) -> int:
    register = operand.value
    if not isinstance(register, Register) or (register.file, register.index) == ("s", NULL):
        return 0
    first = register.index if register.file == "s" else VECTORS + vector_index(register)
    return (1 << register.count) - 1 << first


def all_operands(instruction: Instruction) -> tuple[Operand, ...]:
    return instruction.operands + (instruction.partner.operands if instruction.partner else ())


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
        registers = []
        for one, number in zip(self._reads + self._writes, self._numbers(waves, m0), strict=True):
            if one.is_vector and number >= AGPR and one.exists(waves, number):
                registers.append(Register("a", number - AGPR))
            else:
                registers.append(Register("v" if one.is_vector else "s", number))
        return registers

    def sets(self, waves: Waves, m0: int) -> tuple[int, int]:
        """With an M0 of 0, they are the operands as the instruction names them."""
        numbers = self._numbers(waves, m0)

        def collect(selections: list[Selection], numbers: list[int]) -> int:
            pairs = zip(selections, numbers, strict=True)
            return sum({1 << n + VECTORS * x.is_vector for x, n in pairs if x.exists(waves, n)})

        count = len(self._reads)
        return collect(self._reads, numbers[:count]), collect(self._writes, numbers[count:])


relative_of = lru_cache(maxsize=CACHED_INSTRUCTIONS)(Relative)

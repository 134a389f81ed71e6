"""VGPRs past the 256 that an operand can name. MODE has the top two bits of their numbers.

It has four such fields, each for one place in an instruction's encoding.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from wavesim.errors import UnsupportedInstruction
from wavesim.isa.instruction import Instruction, Literal, Operand, Register
from wavesim.isa.registers import name_of
from wavesim.isa.targets import Target

_NAMED = 256
_NO_NEXT = ("s_branch", "s_endpgm", "s_set_pc", "s_add_pc", "s_rfe")  # nothing runs on from these
_MODE = 1  # its number for s_setreg
_DST, _SRC0, _SRC1, _SRC2 = range(12, 20, 2)  # in MODE

# By role. A matrix's scales have no field, and are always among the first 256.
_FIELDS = {
    **{"vdst": _DST, "src0": _SRC0, "src1": _SRC1, "src2": _SRC2},
    **{"vaddr": _SRC0, "vdata": _SRC1, "vdata1": _SRC2},
}


def msb_bits(target: Target) -> int:
    """Those of MODE that hold the fields, if the target has them."""
    return 0xFF << _DST if target.vgpr_count > _NAMED else 0


def added_by_msbs(instruction: Instruction, operand: Operand, mode: int) -> int:
    """What the fields add to an operand's number: a multiple of 256."""
    if not (mode and isinstance(operand.value, Register) and operand.value.file == "v"):
        return 0
    fields = _FIELDS
    # What a buffer stores, and an asynchronous load's place in LDS, are encoded where a result is.
    if instruction.encoding == "MUBUF" or "_async_to_lds" in instruction.mnemonic:
        fields = fields | {"vdata": _DST}
    elif "_fmamk_" in instruction.mnemonic:  # its constant stands for the second source
        fields = fields | {"src1": _SRC2}
    return (mode >> fields[operand.role] & 3) * _NAMED if operand.role in fields else 0


def with_msbs(instruction: Instruction, mode: int, target: Target) -> Instruction:
    """The instruction with the registers that it really uses. Doing it twice changes nothing."""
    if not mode & msb_bits(target):
        return instruction

    def moved(operand: Operand) -> Operand:
        named, added = operand.value, added_by_msbs(instruction, operand, mode)
        if not (added and isinstance(named, Register)):
            return operand
        real = replace(named, index=named.index | added)
        if real.index + real.count > target.vgpr_count:
            raise UnsupportedInstruction(
                f"{name_of(named)} is {name_of(real)} in this MODE, which is past the last VGPR",
                mnemonic=instruction.mnemonic,
            )
        return replace(operand, value=real)

    partner = instruction.partner and with_msbs(instruction.partner, mode, target)
    return replace(instruction, operands=tuple(map(moved, instruction.operands)), partner=partner)


class ListedModes:
    """Follows the fields down a listing and along its forward branches, without running it."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._modes: dict[int, int] = {}  # by the offsets that have yet to be listed

    def at(self, offset: int, instruction: Instruction) -> int:
        """The MODE in which an instruction runs. Give each in turn."""
        if not msb_bits(self._target):
            return 0
        mode, end = self._modes.pop(offset, 0), offset + len(instruction.code)
        if instruction.mnemonic.startswith(("s_branch", "s_cbranch")):
            distance = int.from_bytes(instruction.code[:2], "little", signed=True)
            self._modes[end + 4 * distance] = mode
        if not instruction.mnemonic.startswith(_NO_NEXT):
            self._modes[end] = _after(instruction, mode, self._target)
        return mode


def as_listed(instructions: Mapping[int, Instruction], target: Target) -> Iterator[Instruction]:
    """Each of some instructions, by offset, with the VGPRs that a listing gives it."""
    modes = ListedModes(target)
    for offset, instruction in instructions.items():
        with suppress(UnsupportedInstruction):
            instruction = with_msbs(instruction, modes.at(offset, instruction), target)
        yield instruction


def _after(instruction: Instruction, mode: int, target: Target) -> int:
    """The fields once an instruction has run. Only constants are followed."""
    if instruction.mnemonic not in ("s_set_vgpr_msb", "s_setreg_imm32_b32"):
        return mode
    immediate, *rest = (operand.value for operand in instruction.operands)
    assert isinstance(immediate, int)
    if not rest:  # the immediate has the destination's field last
        return (immediate << 2 & 0xFC | immediate >> 6 & 3) << _DST
    assert isinstance(rest[0], Literal)
    if immediate & 63 != _MODE:
        return mode
    if target.setreg_sets_vgpr_msbs:
        return rest[0].word & msb_bits(target)
    offset, size = immediate >> 6 & 31, (immediate >> 11) + 1
    written = (1 << size) - 1 << offset
    return (mode & ~written | rest[0].word << offset & written) & msb_bits(target)

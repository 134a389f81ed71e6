"""VGPRs past the 256 that an operand can name. MODE has the top two bits of their numbers.

It has four such fields, each for one place in an instruction's encoding.
"""

from __future__ import annotations

from dataclasses import replace

from wavesim.errors import UnsupportedInstruction
from wavesim.isa.instruction import Instruction, Operand, Register
from wavesim.isa.registers import name_of
from wavesim.isa.targets import Target

_NAMED = 256
_DST, _SRC0, _SRC1, _SRC2 = range(12, 20, 2)  # in MODE

# By role. A matrix's scales have no field, and are always among the first 256.
_FIELDS = {
    **{"vdst": _DST, "src0": _SRC0, "src1": _SRC1, "src2": _SRC2},
    **{"vaddr": _SRC0, "vdata": _SRC1, "vdata1": _SRC2},
}


def msb_bits(target: Target) -> int:
    """Those of MODE that hold the fields, if the target has them."""
    return 0xFF << _DST if target.vgpr_count > _NAMED else 0


def with_msbs(instruction: Instruction, mode: int, target: Target) -> Instruction:
    """The instruction with the registers that it really uses. Doing it twice changes nothing."""
    if not mode & msb_bits(target):
        return instruction
    fields = _FIELDS
    # What a buffer stores, and an asynchronous load's place in LDS, are encoded where a result is.
    if instruction.encoding == "MUBUF" or "_async_to_lds" in instruction.mnemonic:
        fields = fields | {"vdata": _DST}
    elif "_fmamk_" in instruction.mnemonic:  # its constant stands for the second source
        fields = fields | {"src1": _SRC2}

    def moved(operand: Operand) -> Operand:
        named = operand.value
        if not (isinstance(named, Register) and named.file == "v" and operand.role in fields):
            return operand
        real = replace(named, index=named.index | (mode >> fields[operand.role] & 3) * _NAMED)
        if real.index + real.count > target.vgpr_count:
            raise UnsupportedInstruction(
                f"{name_of(named)} is {name_of(real)} in this MODE, which is past the last VGPR",
                mnemonic=instruction.mnemonic,
            )
        return replace(operand, value=real)

    partner = instruction.partner and with_msbs(instruction.partner, mode, target)
    return replace(instruction, operands=tuple(map(moved, instruction.operands)), partner=partner)

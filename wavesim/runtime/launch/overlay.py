"""Finds the kernels that reach their AGPRs by two names.

Where VGPRs and AGPRs share an allocation, a0 is the VGPR at accum_offset. No compiler uses a VGPR
that high, and a kernel that names no AGPR cannot tell. Both kinds run with the two files apart, so
that they share compiled instructions with every other kernel, and registers keep their own names.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from wavesim.compiler.code import Code
from wavesim.errors import DecodeError
from wavesim.isa.descriptor import Descriptor
from wavesim.isa.encoding.decode import decode
from wavesim.isa.instruction import Instruction, Register
from wavesim.isa.targets import overlaid
from wavesim.toolchain.loader import elf

if TYPE_CHECKING:
    from wavesim.runtime.launch.module import Module

_CALLS = ("s_swappc_b64", "s_setpc_b64", "s_call_b64")
_INDEXING = "s_set_gpr_idx_on"  # which can reach any VGPR


def code_for(descriptor: Descriptor, code: Code, module: Module) -> Code:
    """A module's code as one of its kernels runs it."""
    target, offset = code.target, descriptor.accum_offset
    if not (target.unified_vgprs and descriptor.registers["a"] and offset < target.vgpr_count):
        return code
    if not _uses_both_names(_reachable(descriptor, code, module), offset):
        return code
    target = overlaid(target, offset)
    return Code(code.data, code.base, target, code.wave_size, code.symbols, origin=code.origin)


def _uses_both_names(instructions: list[Instruction], offset: int) -> bool:
    values = [operand.value for each in instructions for operand in each.operands]
    registers = [value for value in values if isinstance(value, Register)]
    return any(each.file == "a" for each in registers) and (
        any(each.file == "v" and each.index + each.count > offset for each in registers)
        or any(each.mnemonic == _INDEXING for each in instructions)
    )


def _reachable(descriptor: Descriptor, code: Code, module: Module) -> list[Instruction]:
    """All up to the next kernel, and if that has a call, every function that is no kernel."""
    kernels = {
        code.symbols.get(kernel.name, kernel._descriptor.entry) for kernel in module.values()
    }
    found = list(_instructions(code, [descriptor.entry], kernels))
    if any(each.mnemonic in _CALLS for each in found):
        symbols = module._image_at(code.base).symbols
        starts = {code.base, *(each.value for each in symbols if each.kind == elf.FUNCTION)}
        found += _instructions(code, starts - kernels, starts | kernels)
    return found


def _instructions(code: Code, starts: Iterable[int], ends: set[int]) -> Iterator[Instruction]:
    for start in starts:
        address = start
        while code.base <= address < code.end and (address == start or address not in ends):
            try:
                instruction = decode(code.data, address - code.base, code.target, code.wave_size)
            except DecodeError:  # data, or something that is an error if a wave gets there
                address += 4
            else:
                address += len(instruction.code)
                yield instruction

"""The engine's numbers for registers, and users' names for them.

Scalar registers have the same numbers on every target. Vector registers are a target's VGPRs,
however many it has, and then any AGPRs. In a kernel that needs it, those start at its accum_offset.
"""

from __future__ import annotations

import re

from wavesim.isa.instruction import EXEC, M0, NULL, TTMP, VCC, Register
from wavesim.isa.targets import Target

# State that is kept with the scalar registers, past those that an operand can name.
SCC, NEW_MODE, HARDWARE_REGISTERS = 128, 129, 130
SCALAR_COUNT = HARDWARE_REGISTERS + 64  # with one for each id that s_setreg can name
CLUSTER_PLACE = HARDWARE_REGISTERS + 28  # IB_STS2
AGPR_COUNT = 256
RETURN_ADDRESS, STACK_POINTER = 30, 32  # s[30:31] and s32, in LLVM's calling convention

SPECIAL = {
    **{
        "vcc": Register("s", VCC, 2),
        "vcc_lo": Register("s", VCC),
        "vcc_hi": Register("s", VCC + 1),
    },
    **{"exec": Register("s", EXEC, 2), "exec_lo": Register("s", EXEC)},
    **{"exec_hi": Register("s", EXEC + 1), "m0": Register("s", M0), "scc": Register("s", SCC)},
    **{f"ttmp{number - TTMP}": Register("s", number) for number in range(TTMP, NULL)},
}
_SPECIAL_NAMES = {register: name for name, register in SPECIAL.items()}
_NUMBERED = re.compile(r"([vas])(?:(\d{1,9})|\[(\d{1,9})(?::(\d{1,9}))?\])", re.ASCII)


def vector_count(target: Target) -> int:
    return target.vgpr_count + (AGPR_COUNT if target.agprs else 0)


def number_of(register: Register, target: Target) -> int:
    return register.index + (target.first_agpr if register.file == "a" else 0)


def register_at(is_vector: bool, number: int, target: Target, count: int = 1) -> Register:
    if is_vector and number >= target.first_agpr:
        return Register("a", number - target.first_agpr, count)
    return Register("v" if is_vector else "s", number, count)


def name_of(register: Register) -> str:
    prefix, first, count = register.file, register.index, register.count
    if prefix == "s" and TTMP <= first < NULL:
        prefix, first = "ttmp", first - TTMP
    numbered = f"{prefix}{first}" if count == 1 else f"{prefix}[{first}:{first + count - 1}]"
    return _SPECIAL_NAMES.get(register, numbered)


def plain_name(name: object) -> str:
    """Case and spaces mean nothing."""
    return "".join(name.split()).lower() if isinstance(name, str) else ""


def parse_register(name: object) -> Register | None:
    """`v3`, `v[3]`, `s[2:3]`, `a0` or a `SPECIAL` name, whether or not a target has it."""
    if not (match := _NUMBERED.fullmatch(plain_name(name))):
        return SPECIAL.get(plain_name(name))
    first = int(match[2] or match[3])
    last = int(match[4] or first)
    return Register(match[1], first, last - first + 1) if first <= last else None

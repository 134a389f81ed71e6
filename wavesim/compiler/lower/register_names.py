"""The names of registers by the engine's numbers, which are the same on every target."""

from __future__ import annotations

from wavesim.compiler.lower.registers import AGPR, SCC
from wavesim.isa.instruction import EXEC, M0, NULL, TTMP, VCC

# The scalar registers that are not SGPRs.
SPECIAL_SCALARS = {
    "vcc_lo": VCC,
    "vcc_hi": VCC + 1,
    **{f"ttmp{number - TTMP}": number for number in range(TTMP, NULL)},
    "m0": M0,
    "exec_lo": EXEC,
    "exec_hi": EXEC + 1,
    "scc": SCC,
}
_SPECIAL_NAMES = {number: name for name, number in SPECIAL_SCALARS.items()}


def scalar_name(number: int) -> str:
    return _SPECIAL_NAMES.get(number, f"s{number}")


def vector_name(number: int) -> str:
    return f"v{number}" if number < AGPR else f"a{number - AGPR}"

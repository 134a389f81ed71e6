"""Reads a whole text, statement by statement, into sections."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from wavesim import limits
from wavesim.errors import AssemblyError
from wavesim.isa.instruction import Instruction
from wavesim.support.host_floats import check_host_floats
from wavesim.toolchain.asm.directives import run_assignment, run_directive
from wavesim.toolchain.asm.instructions import encode_line
from wavesim.toolchain.asm.lexer import Tokens
from wavesim.toolchain.asm.macros import ASSIGNMENT, Expander
from wavesim.toolchain.asm.sections import Fixup
from wavesim.toolchain.asm.source import Line, list_lines, read_lines
from wavesim.toolchain.asm.unit import Rehearsal, Unit
from wavesim.toolchain.asm.values import resolve

_WAVE_SIZE = re.compile(
    r"[\s-]*+\.(?:amdhsa_wavefront_size32\s+([01])|wavefront_size:\s*(32|64))\s*$",
    re.IGNORECASE,
)
_MAY_STATE = re.compile(r"wavefront_size|\.include", re.IGNORECASE)
_LARGE = 1 / 64  # of the limit on expansion


def assemble_unit(
    source: str | bytes | list[Instruction | str],
    arch: str | None,
    wave_size: int | None,
    filename: str | None,
) -> Unit:
    check_host_floats()
    lines = list_lines(source) if isinstance(source, list) else read_lines(source, filename)
    unit = Unit(arch, wave_size, _written_wave_size(lines))
    error = _assemble(lines, unit)
    # A kernel's descriptor comes after its code, which cannot be read without the wave size. If a
    # macro, a condition or an included file hides it, the text is read again with the other size.
    is_in_doubt = error is not None or _stated_wave_size(unit) not in (None, unit.wave_size)
    if wave_size is None and is_in_doubt and any(_MAY_STATE.search(line.text) for line in lines):
        for size in set(unit.target.wave_sizes) - {unit.wave_size}:
            other = Unit(arch, None, size)
            other_error = _assemble(lines, other)
            got_further = other_error and len(other.statements) > len(unit.statements)
            if got_further or (_stated_wave_size(other) == size and not other_error):
                unit, error = other, other_error
    if error:
        raise error
    return unit


def _assemble(lines: list[Line], unit: Unit) -> AssemblyError | None:
    """Fills the unit, up to the first error."""
    expander, is_rehearsed = Expander(lines, unit), False
    try:
        for line, start in _instructions(expander, unit):
            if not is_rehearsed and expander.nesting.lines > limits.EXPANDED_LINES * _LARGE:
                _rehearse(lines, Rehearsal(unit))
                is_rehearsed = True
            _add_instruction(unit, line, start)
        unit.finish()
    except AssemblyError as error:
        return error
    return None


def _rehearse(lines: list[Line], unit: Rehearsal) -> None:
    """Refuses a text that expands too far, without the time that encoding all of it would take."""
    expander = Expander(lines, unit)
    try:
        for _ in _instructions(expander, unit):
            pass
    except AssemblyError:
        # Any other error may come of the missing instructions, so it is left to the real reading.
        if expander.nesting.has_refused or unit.size > limits.ASSEMBLED_BYTES:
            raise


def _instructions(expander: Expander, unit: Unit) -> Iterator[tuple[Line, int]]:
    """Runs all other statements, and yields each instruction's line and where it starts."""
    for line, word, end in expander:
        if word and (assignment := ASSIGNMENT.match(line.text, end)):
            run_assignment(unit, word, Tokens(line, assignment.end()))
        elif word.startswith("."):
            run_directive(unit, expander, line, word, end)
        else:
            yield line, end - len(word)


def _stated_wave_size(unit: Unit) -> int | None:
    """What the kernels and the metadata that were assembled say."""
    for kernel in unit.kernels.values():
        if setting := kernel.settings.get("wavefront_size32"):
            return 64 if resolve(setting[0]) == 0 else 32
    return _written_wave_size(chain.from_iterable(unit.metadata))


def _written_wave_size(lines: Iterable[Line]) -> int | None:
    for line in lines:
        if match := _WAVE_SIZE.match(line.text):
            return 32 if match[1] == "1" or match[2] == "32" else 64
    return None


def _add_instruction(unit: Unit, line: Line, start: int) -> None:
    section, offset = unit.section, len(unit.section.data)
    encoded = encode_line(line, start, unit)
    if "x" not in section.flags:
        raise line.error(
            f"an instruction cannot go in {section.name}", start, hint="put .text before it"
        )
    if offset % 4:
        raise line.error(
            "an instruction must start at a multiple of 4 bytes", start, "put .p2align 2 before it"
        )
    unit.emit(encoded.instruction.code, line)
    unit.statements.append((section, offset, line))
    if encoded.branch is not None:
        unit.fixups.append(Fixup(section, offset, 2, encoded.branch, line, "branch"))
    if encoded.literal is not None:
        size = encoded.literal_size
        unit.fixups.append(
            Fixup(section, len(section.data) - size, size, encoded.literal, line, "literal")
        )
    for file in "vs":
        unit.next_free[file] = max(unit.next_free[file], encoded.next_free[file])

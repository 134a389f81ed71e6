"""Assembled code, with the labels and source lines that it came from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from wavesim.errors import UsageTypeError
from wavesim.isa.encoding.decode import decode
from wavesim.isa.instruction import Instruction
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import find_target
from wavesim.support.displayed import Displayed
from wavesim.toolchain.asm.assembler import assemble_unit
from wavesim.toolchain.asm.sections import Relocation, Section
from wavesim.toolchain.asm.source import Line
from wavesim.toolchain.asm.unit import Unit


class SourceLine(NamedTuple):
    number: int  # from 1; inside a macro, the line of its definition
    text: str  # without its comment, and with a macro's arguments filled in


@dataclass(frozen=True, kw_only=True)
class Program(Displayed):
    """Machine code for one target. `bytes(program)` is the code, and offsets count from its start.

    `data` holds the sections that are not code. Code that refers to them finds them directly after
    itself in memory.
    """

    code: bytes
    arch: str
    wave_size: int
    data: bytes = b""
    labels: Mapping[str, int] = field(default_factory=dict, compare=False)
    lines: Mapping[int, SourceLine] = field(default_factory=dict, compare=False)  # by offset

    @cached_property
    def instructions(self) -> Mapping[int, Instruction]:
        """Each instruction of the text by its offset, in order. Words from `.long` are left out."""
        target = find_target(self.arch)
        return {offset: decode(self.code, offset, target, self.wave_size) for offset in self.lines}

    def __bytes__(self) -> bytes:
        return self.code

    def __repr__(self) -> str:
        size = f"{len(self.lines)} instructions, {len(self.code)} bytes"
        return f"<Program for {self.arch} wave{self.wave_size}: {size}>"


def assemble(
    source: str | Iterable[Instruction | str],
    *,
    arch: str | None = None,
    wave_size: int | None = None,
) -> Program:
    """Assemble text in LLVM's syntax, or a list of built instructions and lines of text.

    `arch` defaults to the text's `.amdgcn_target`, or else to gfx1100. `wave_size` defaults to that
    of the text's kernels, or else to the target's.
    """
    if isinstance(source, bytes | bytearray | memoryview) or not isinstance(source, Iterable):
        raise UsageTypeError(
            f"assemble takes text or a list of instructions, not {type(source).__name__}",
            hint="for a file, pass its text, or use wavesim.load",
        )
    lines = source if isinstance(source, str) else list(source)
    return program_of(assemble_unit(lines, arch, wave_size, None))


def program_of(unit: Unit) -> Program:
    image, starts, code_size = _lay_out(unit)
    for relocation in unit.relocations:
        at = starts[relocation.section] + relocation.offset
        image[at : at + relocation.size] = _relative(relocation, at, starts)
    lines = {
        starts[section] + offset: SourceLine(line.number or 0, _text(line, unit))
        for section, offset, line in unit.statements
    }
    return Program(
        code=bytes(image[:code_size]),
        data=bytes(image[code_size:]),
        arch=unit.target.arch,
        wave_size=unit.wave_size,
        labels={
            name: starts[place.section] + place.offset
            for name, place in unit.labels.items()
            if isinstance(place.section, Section) and place.section in starts
        },
        lines=dict(sorted(lines.items())),
    )


def _text(line: Line, unit: Unit) -> str:
    return format_instruction(line.built, unit.target) if line.built else line.text.strip()


def _lay_out(unit: Unit) -> tuple[bytearray, dict[Section, int], int]:
    """Code sections, then data sections: their bytes, where each starts, and where code ends."""
    image, starts, code_size = bytearray(), {}, 0
    loaded = [section for section in unit.sections.values() if "a" in section.flags]
    for section in sorted(loaded, key=lambda section: "x" not in section.flags):
        image += bytes(-len(image) % section.alignment if section.data else 0)
        starts[section] = len(image)
        image += section.data
        code_size = len(image) if "x" in section.flags else code_size
    return image, starts, code_size


def _relative(relocation: Relocation, at: int, starts: Mapping[Section, int]) -> bytes:
    if not relocation.kind.startswith("rel"):
        raise relocation.line.error(
            "this needs an absolute address, and a program can be placed anywhere",
            hint="add label@rel32@lo to s_getpc_b64, or load the text with wavesim.load",
        )
    distance = starts[relocation.target] + relocation.target_offset + relocation.addend - at
    distance >>= 32 * relocation.kind.endswith("@hi")
    return (distance % (1 << 64)).to_bytes(8, "little")[: relocation.size]

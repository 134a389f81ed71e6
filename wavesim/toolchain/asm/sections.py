"""Sections of assembled bytes, and the holes in them that are filled in at the end."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from wavesim.toolchain.asm.source import Line
from wavesim.toolchain.asm.values import Pending, Place, Reference, Value, resolve, undefined_symbol

# The R_AMDGPU_* number of each `@kind`.
RELOCATIONS = {
    "abs32@lo": 1,
    "abs32@hi": 2,
    "abs64": 3,
    "rel32": 4,
    "rel64": 5,
    "abs32": 6,
    "gotpcrel": 7,
    "gotpcrel32@lo": 8,
    "gotpcrel32@hi": 9,
    "rel32@lo": 10,
    "rel32@hi": 11,
}


@dataclass(eq=False)
class Section:
    name: str
    flags: str  # as in .section: a for loaded, w for writable, x for code
    data: bytearray = field(default_factory=bytearray)
    alignment: int = 1

    @property
    def here(self) -> Place:
        return Place(self, len(self.data))

    def write(self, offset: int, size: int, number: int) -> None:
        self.data[offset : offset + size] = (number % (1 << 8 * size)).to_bytes(size, "little")


@dataclass(frozen=True)
class Relocation:
    """A hole that takes an address, which is `target_offset` into `target`, plus the addend."""

    section: Section
    offset: int
    kind: str
    target: Section
    target_offset: int
    addend: int
    line: Line

    @property
    def size(self) -> int:
        return 8 if self.kind.endswith("64") else 4


@dataclass(frozen=True)
class Fixup:
    """A hole for a value that was not known when its line was read."""

    section: Section
    offset: int
    size: int
    value: Value
    line: Line
    role: Literal["data", "literal", "branch"] = "data"  # a branch's hole starts its instruction

    def fill(self) -> Relocation | None:
        """Write the value, or say how the loader must."""
        value = known(self.value)
        place = value if isinstance(value, Place) else Place(None, value)
        if self.role == "branch":
            place = self._branch_distance(place)
        if place.section is not None:
            return self._relocation(place)
        number = place.offset
        if not fits(number, 8 * self.size):
            raise self.line.error(f"{number} does not fit in {8 * self.size} bits")
        self.section.write(self.offset, self.size, number)
        return None

    def _branch_distance(self, place: Place) -> Place:
        if place.section is None:
            return place
        if place.section is not self.section:
            raise self.line.error("a branch can only go to a label in its own section")
        words, rest = divmod(place.offset - self.offset - 4, 4)
        if rest:
            raise self.line.error("the branch's target is not a multiple of 4 bytes away")
        if not -0x8000 <= words < 0x8000:
            raise self.line.error(
                f"the branch's target is {words} words away, beyond the reach of 16 bits",
                hint="jump with s_getpc_b64 and s_setpc_b64",
            )
        return Place(None, words)

    def _relocation(self, place: Place) -> Relocation:
        # As in LLVM, a bare label in an instruction is the distance to it from the literal.
        kind = f"{'rel' if self.role == 'literal' else 'abs'}{8 * self.size}"
        addend, target = 0, place
        if isinstance(reference := place.section, Reference):
            kind, addend, symbol = reference.kind, place.offset, known(reference.target)
            target = symbol if isinstance(symbol, Place) else Place(None, symbol)
            if reference.origin is not None:
                if reference.origin is not self.section:
                    raise self.line.error("cannot subtract a label of another section")
                kind, addend = f"rel{8 * self.size}", addend + self.offset
        if kind not in RELOCATIONS:
            raise self.line.error("an address does not fit here")
        if not isinstance(target.section, Section) or "a" not in target.section.flags:
            raise self.line.error("this must refer to a label in a section that is loaded")
        relocation = Relocation(
            self.section, self.offset, kind, target.section, target.offset, addend, self.line
        )
        if relocation.size > self.size:
            raise self.line.error(f"@{kind} needs {relocation.size} bytes")
        return relocation


def fits(number: int, bits: int) -> bool:
    """Whether a number fits in a field, as either signed or unsigned."""
    return -(1 << bits - 1) <= number < 1 << bits


def known(value: Value) -> int | Place:
    """A value once the whole text has been read."""
    value = resolve(value)
    if isinstance(value, Pending):
        symbol = undefined_symbol(value)
        raise symbol.tokens.error(f"'{symbol.name}' is not defined", symbol.at)
    return value

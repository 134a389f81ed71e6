"""What has been assembled so far: sections, symbols, kernels and the holes still to fill."""

from __future__ import annotations

from dataclasses import dataclass

from wavesim import limits
from wavesim.errors import AssemblyError
from wavesim.isa.descriptor import ENTRY_OFFSET
from wavesim.isa.targets import DEFAULT_ARCH, Target, find_target
from wavesim.toolchain.asm import descriptor
from wavesim.toolchain.asm.lexer import Tokens, nearest
from wavesim.toolchain.asm.sections import Fixup, Relocation, Section, known
from wavesim.toolchain.asm.source import Line
from wavesim.toolchain.asm.values import Place, Reference, Symbols, Value, resolve

_NEXT_FREE = {".amdgcn.next_free_vgpr": "v", ".amdgcn.next_free_sgpr": "s"}
_VERSION_PARTS = {
    f".amdgcn.gfx_generation_{name}": index
    for index, name in enumerate(("number", "minor", "stepping"))
}
# Code object version 2 had these. Texts that serve both versions test for them and then set them.
_OLD_VERSION_PARTS = {
    f".option.machine_version_{name}": index
    for index, name in enumerate(("major", "minor", "stepping"))
}


@dataclass
class Attributes:
    """What directives say about a symbol."""

    binding: str = "local"
    visibility: str = "default"
    type: str = "notype"
    size: Value = 0


@dataclass(frozen=True)
class KernelBlock:
    place: Place
    settings: dict[str, tuple[Value, Line]]
    line: Line


class Unit:
    def __init__(self, arch: str | None, wave_size: int | None, declared_size: int | None) -> None:
        self.target: Target = find_target(DEFAULT_ARCH if arch is None else arch)
        self.target_is_fixed = arch is not None
        self._arch, self._requested_size, self._declared_size = arch, wave_size, declared_size
        self.code_object_version = 6
        self.section = self.previous = Section(".text", "ax", alignment=4)
        self.sections = {".text": self.section}
        self.section_stack: list[tuple[Section, Section]] = []
        self.symbols = Symbols()
        self.labels: dict[str, Place] = {}
        self.attributes: dict[str, Attributes] = {}
        self.kernels: dict[str, KernelBlock] = {}
        self.metadata: list[list[Line]] = []  # the lines of each block
        self.fixups: list[Fixup] = []
        self.relocations: list[Relocation] = []
        self.statements: list[tuple[Section, int, Line]] = []  # where each instruction went
        self.next_free = {"v": 0, "s": 0}
        self.size = 0  # bytes in all sections

    @property
    def wave_size(self) -> int:
        if self._requested_size is None and self._declared_size in self.target.wave_sizes:
            return self.target.wave_size(self._declared_size)
        return self.target.wave_size(self._requested_size)

    def symbol(self, name: str, tokens: Tokens, at: int) -> Value:
        if name == ".":
            return self.section.here
        if name in _NEXT_FREE:
            return self.next_free[_NEXT_FREE[name]]
        if name in _VERSION_PARTS:
            return _version(self.target.name)[_VERSION_PARTS[name]]
        if name in _OLD_VERSION_PARTS and not self.defines(name):
            return _version(self.target.name)[_OLD_VERSION_PARTS[name]]
        if name in self.sections and not self.defines(name):
            return Place(self.sections[name], 0)
        return self.symbols.find(name, tokens, at)

    def defines(self, name: str) -> bool:
        return name in self.symbols.values or name in _NEXT_FREE or name in _VERSION_PARTS

    def attributes_of(self, name: str) -> Attributes:
        return self.attributes.setdefault(name, Attributes())

    def add_label(self, name: str, line: Line) -> None:
        if name.isdigit():  # may be used again: 1f is the next one, and 1b the last
            self.symbols.settle(name + "f", self.section.here)
            self.symbols.define(name + "b", self.section.here)
        elif self.defines(name) or name in ("", "."):
            raise line.error(f"'{name}' is already defined")
        else:
            self.labels[name] = self.section.here
            self.symbols.define(name, self.section.here)

    def assign(self, name: str, value: Value, line: Line) -> None:
        if name in _NEXT_FREE and isinstance(value, int):
            self.next_free[_NEXT_FREE[name]] = value
        elif name in self.labels or name in _NEXT_FREE or name in _VERSION_PARTS or name == ".":
            raise line.error(f"'{name}' is not a variable, so it cannot be set")
        else:
            self.symbols.define(name, value)

    def switch_to(self, name: str, flags: str) -> None:
        self.previous = self.section
        self.section = self.sections.setdefault(name, Section(name, flags))

    def charge(self, size: int, line: Line) -> None:
        self.size += size
        if self.size > limits.ASSEMBLED_BYTES:
            raise line.error(f"the program passes the limit of {limits.ASSEMBLED_BYTES} bytes")

    def emit(self, data: bytes, line: Line, count: int = 1) -> None:
        self.charge(len(data) * count, line)
        self.section.data += data * count

    def emit_value(self, value: Value, size: int, line: Line) -> None:
        fixup = Fixup(self.section, len(self.section.data), size, value, line)
        self.emit(bytes(size), line)
        if isinstance(value, int):
            fixup.fill()
        elif "a" in self.section.flags:
            self.fixups.append(fixup)

    def finish(self) -> None:
        """Fill every hole that can be filled without knowing where the sections will be."""
        try:
            self.relocations = [found for fixup in self.fixups if (found := fixup.fill())]
            for block in self.kernels.values():
                self._write_descriptor(block)
        except AssemblyError as error:
            if error.message.endswith("is not defined") and len(self.symbols.values) < 10_000:
                error.hint = nearest(error.message.split("'")[1], self.symbols.values)
            raise

    def _write_descriptor(self, block: KernelBlock) -> None:
        settings = {
            name: (number(value, line), line) for name, (value, line) in block.settings.items()
        }
        data = descriptor.pack_descriptor(settings, self.target, self.wave_size, block.line)
        section, start = block.place.section, block.place.offset
        assert isinstance(section, Section)
        for part in (slice(0, ENTRY_OFFSET), slice(ENTRY_OFFSET + 8, 64)):
            section.data[start + part.start : start + part.stop] = data[part]


class Rehearsal(Unit):
    """A new unit like another, which will be given no instructions.

    What depends on them reads as an address of its own, which no condition or count accepts.
    """

    def __init__(self, unit: Unit) -> None:
        super().__init__(unit._arch, unit._requested_size, unit._declared_size)

    def symbol(self, name: str, tokens: Tokens, at: int) -> Value:
        value = super().symbol(name, tokens, at)
        if name in _NEXT_FREE or isinstance(resolve(value), Place):
            return Place(Reference("", value), 0)
        return value


def number(value: Value, line: Line) -> int:
    """A value that must not be an address, once the whole text has been read."""
    value = known(value)
    if isinstance(value, int):
        return value
    if value.section is not None:
        raise line.error("expected a number, but this is an address")
    return value.offset


def _version(name: str) -> tuple[int, ...]:
    """(11, 5, 1) of gfx1151, and (10, 3, 0) of gfx10-3-generic."""
    if name.endswith("-generic"):
        return (*map(int, name[3:].split("-")[:-1]), 0, 0)
    return int(name[3:-2]), int(name[-2], 16), int(name[-1], 16)

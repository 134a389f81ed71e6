"""Writes assembled text as a relocatable ELF file, like the one llvm-mc makes."""

from __future__ import annotations

import struct
from dataclasses import dataclass

from wavesim.isa.targets import WITHOUT_ECC
from wavesim.toolchain.asm.assembler import assemble_unit
from wavesim.toolchain.asm.sections import RELOCATIONS, Section
from wavesim.toolchain.asm.source import Line
from wavesim.toolchain.asm.unit import Attributes, Unit
from wavesim.toolchain.asm.values import Place, resolve

_PROGBITS, _SYMTAB, _STRTAB, _RELA, _NOTE = 1, 2, 3, 4, 7
_FLAGS = {"w": 1, "a": 2, "x": 4}
_INFO_LINK = 0x40
_BINDINGS = ("local", "global", "weak")
_TYPES = ("notype", "object", "func")
_VISIBILITIES = ("default", "internal", "hidden", "protected")
_EM_AMDGPU, _OSABI_HSA, _NT_AMDGPU_METADATA = 224, 64, 32
_XNACK_ANY, _SRAMECC_ANY, _SRAMECC_OFF = 0x100, 0x400, 0x800
_GENERIC_VERSION_1 = 1 << 24

_HEADER = struct.Struct("<4s5B7xHHIQQQIHHHHHH")
_SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")


@dataclass
class _Part:
    name: str
    type: int
    data: bytes | bytearray
    flags: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 8
    entry_size: int = 0


class _Strings:
    def __init__(self) -> None:
        self.data = bytearray(1)

    def add(self, text: str) -> int:
        start = len(self.data)
        self.data += text.encode(errors="replace") + b"\0"
        return start


def assemble_code_object(
    source: str | bytes,
    *,
    arch: str | None = None,
    wave_size: int | None = None,
    filename: str | None = None,
) -> bytes:
    """A relocatable code object. Without `arch` and `wave_size`, the text's directives decide."""
    return code_object_of(assemble_unit(source, arch, wave_size, filename))


def code_object_of(unit: Unit) -> bytes:
    sections = [section for section in unit.sections.values() if "a" in section.flags]
    numbers = {section: number for number, section in enumerate(sections, 3)}
    strings = _Strings()
    symbols, first_global, indices = _symbol_table(unit, numbers, strings)
    parts = [
        _Part(".strtab", _STRTAB, strings.data, alignment=1),
        _Part(".symtab", _SYMTAB, symbols, link=1, info=first_global, entry_size=_SYMBOL.size),
    ]
    for section in sections:
        flags = sum(bit for flag, bit in _FLAGS.items() if flag in section.flags)
        parts.append(
            _Part(section.name, _PROGBITS, section.data, flags, alignment=section.alignment)
        )
    tables: dict[Section, bytearray] = {}
    for each in unit.relocations:
        symbol = indices[Place(each.target, each.target_offset)]
        addend = (each.addend + (1 << 63)) % (1 << 64) - (1 << 63)
        entry = _RELOCATION.pack(each.offset, RELOCATIONS[each.kind], symbol, addend)
        tables.setdefault(each.section, bytearray()).extend(entry)
    for section, table in tables.items():
        name, number = ".rela" + section.name, numbers[section]
        parts.append(_Part(name, _RELA, table, _INFO_LINK, 2, number, entry_size=_RELOCATION.size))
    if unit.metadata:
        notes = b"".join(map(_note, unit.metadata))
        parts.append(_Part(".note", _NOTE, notes, _FLAGS["a"], alignment=4))
    return _file(unit, parts, strings)


def _symbol_table(
    unit: Unit, numbers: dict[Section, int], strings: _Strings
) -> tuple[bytes, int, dict[Place, int]]:
    """The table, the index of its first global symbol, and a local symbol for each target."""
    targets = dict.fromkeys(Place(each.target, each.target_offset) for each in unit.relocations)
    symbols = [("", place, Attributes()) for place in targets]
    for name, value in unit.symbols.values.items():
        place = resolve(value)
        is_temporary = name.startswith(".L") or name[:1].isdigit()
        if isinstance(place, Place) and place.section in numbers and not is_temporary:
            symbols.append((name, place, unit.attributes_of(name)))
    symbols.sort(key=lambda symbol: symbol[2].binding != "local")
    table = bytearray(_SYMBOL.size)
    for name, place, attributes in symbols:
        assert isinstance(place.section, Section)
        size = resolve(attributes.size)
        size = size.offset if isinstance(size, Place) else size
        table += _SYMBOL.pack(
            strings.add(name) if name else 0,
            _BINDINGS.index(attributes.binding) << 4 | _TYPES.index(attributes.type),
            _VISIBILITIES.index(attributes.visibility),
            numbers[place.section],
            place.offset % (1 << 64),
            max(size, 0) if isinstance(size, int) else 0,
        )
    local_count = sum(attributes.binding == "local" for _, _, attributes in symbols)
    return bytes(table), 1 + local_count, {place: n for n, place in enumerate(targets, 1)}


def _note(block: list[Line]) -> bytes:
    from wavesim.toolchain.asm.metadata import pack_metadata

    body = pack_metadata(block)
    header = struct.pack("<III8s", 7, len(body), _NT_AMDGPU_METADATA, b"AMDGPU")
    return header + body + bytes(-len(body) % 4)


def _file(unit: Unit, parts: list[_Part], strings: _Strings) -> bytes:
    names = [strings.add(part.name) for part in parts]
    image, headers = bytearray(_HEADER.size), bytearray(_SECTION_HEADER.size)
    for name, part in zip(names, parts, strict=True):
        image += bytes(-len(image) % 8)
        headers += _SECTION_HEADER.pack(
            *(name, part.type, part.flags, 0, len(image), len(part.data)),
            *(part.link, part.info, part.alignment, part.entry_size),
        )
        image += part.data
    image += bytes(-len(image) % 8)
    target, flags = unit.target, unit.target.elf_machine
    if target.xnack:
        flags |= _XNACK_ANY
    if target.name in WITHOUT_ECC:
        flags |= _SRAMECC_ANY if target.sram_ecc else _SRAMECC_OFF
    if target.name == target.generic:
        flags |= _GENERIC_VERSION_1
    image[: _HEADER.size] = _HEADER.pack(
        *(b"\x7fELF", 2, 1, 1, _OSABI_HSA, unit.code_object_version - 2),
        *(1, _EM_AMDGPU, 1, 0, 0, len(image), flags, _HEADER.size),
        *(0, 0, _SECTION_HEADER.size, len(parts) + 1, 1),
    )
    return bytes(image + headers)

"""Reads the parts of an ELF file that loading needs, checking every offset against the file.

Only pyelftools' structure definitions are used: its `ELFFile` imports a DWARF reader that would
cost more than a whole launch, and believes the counts in a corrupt header.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from elftools.elf.structs import ELFStructs

from wavesim.errors import CodeObjectError

MAGIC = b"\x7fELF"
UNDEFINED, RESERVED, ABSOLUTE, COMMON = 0, 0xFF00, 0xFFF1, 0xFFF2  # a symbol's section index
NO_TYPE, OBJECT, FUNCTION, SECTION = range(4)  # a symbol's kind

_HEADER_SIZE = _SECTION_SIZE = 64
_WRITE, _ALLOC, _EXECUTE = 1, 2, 4
_WEAK = 2
_LONGEST_NAME = 1 << 16
_SYMBOL, _RELOCATION, _NOTE = struct.Struct("<IBxHQQ"), struct.Struct("<QIIq"), struct.Struct("<3I")


class Section(NamedTuple):
    name: str
    kind: str | int
    flags: int
    address: int
    size: int
    link: int
    info: int
    alignment: int
    data: memoryview  # empty for .bss

    @property
    def loaded(self) -> bool:
        return bool(self.flags & _ALLOC)

    @property
    def writable(self) -> bool:
        return bool(self.flags & _WRITE)

    @property
    def executable(self) -> bool:
        return bool(self.flags & _EXECUTE)


class Symbol(NamedTuple):
    name: str
    kind: int
    weak: bool
    section: int
    value: int
    size: int


class Relocation(NamedTuple):
    offset: int
    kind: int
    symbol: int
    addend: int


def corrupt(reason: str) -> CodeObjectError:
    return CodeObjectError(f"the file is truncated or corrupt: {reason}")


def cut(data: memoryview, offset: int, size: int, what: str) -> memoryview:
    """`size` bytes at `offset`, all of which must be there."""
    if offset < 0 or size < 0 or offset + size > len(data):
        raise corrupt(f"{what} needs bytes {offset}-{offset + size - 1} of {len(data)}")
    return data[offset : offset + size]


def align(value: int, alignment: int) -> int:
    return -(-value // alignment) * alignment


@cache
def _structures() -> Any:
    structures: Any = ELFStructs(little_endian=True, elfclass=64)
    structures.create_basic_structs()
    structures.create_advanced_structs()
    return structures


class Elf:
    def __init__(self, data: memoryview) -> None:
        head = bytes(cut(data, 0, _HEADER_SIZE, "the ELF header"))
        if head[4:6] != b"\2\1":
            raise CodeObjectError("the file is not 64-bit little-endian ELF, as code objects are")
        header = _structures().Elf_Ehdr.parse(head)
        self.kind: str | int = header.e_type
        self.machine: str | int = header.e_machine
        self.flags: int = header.e_flags
        self.os_abi, self.abi_version = head[7:9]
        self.sections = _read_sections(data, header)
        self._strings: dict[int, _Strings] = {}  # by section; tables of symbols may share one

    def section(self, index: int) -> Section:
        if index >= len(self.sections):
            raise corrupt(f"it refers to section {index} of {len(self.sections)}")
        return self.sections[index]

    def symbols(self, table: Section) -> list[Symbol]:
        if table.link not in self._strings:
            self._strings[table.link] = _Strings(self.section(table.link).data)
        names = self._strings[table.link]
        return [
            Symbol(names[name], info & 15, info >> 4 == _WEAK, section, value, size)
            for name, info, section, value, size in _rows(table, _SYMBOL)
        ]

    def relocations(self, table: Section) -> Iterator[Relocation]:
        return map(Relocation._make, _rows(table, _RELOCATION))

    def notes(self, owner: bytes, kind: int) -> Iterator[memoryview]:
        for data in (section.data for section in self.sections if section.kind == "SHT_NOTE"):
            offset = 0
            while offset + _NOTE.size <= len(data):
                name_size, size, found = _NOTE.unpack_from(data, offset)
                name = cut(data, offset + _NOTE.size, name_size, "a note's name")
                offset += _NOTE.size + align(name_size, 4)
                content = cut(data, offset, size, "a note")
                offset += align(size, 4)
                if found == kind and bytes(name).rstrip(b"\0") == owner:
                    yield content


class _Strings:
    """A string table. Names may share bytes, but not so that they dwarf the file."""

    def __init__(self, data: memoryview) -> None:
        self.data = bytes(data)
        self.budget = 64 * len(data) + (1 << 20)

    def __getitem__(self, offset: int) -> str:
        end = self.data.find(0, offset, offset + _LONGEST_NAME)
        self.budget -= end - offset
        if end < 0 or self.budget < 0:
            raise corrupt("a name runs past the end of its string table")
        return self.data[offset:end].decode(errors="replace")


def _read_sections(data: memoryview, header: Any) -> list[Section]:
    count = header.e_shnum
    if count == 0:
        raise CodeObjectError("the file has no section table", hint="use a copy that has it")
    if header.e_shentsize != _SECTION_SIZE or header.e_shstrndx >= count:
        raise corrupt("its header does not describe a section table")
    table = bytes(cut(data, header.e_shoff, count * _SECTION_SIZE, "the section table"))
    parse = _structures().Elf_Shdr.parse
    rows = [parse(table[at : at + _SECTION_SIZE]) for at in range(0, len(table), _SECTION_SIZE)]
    contents = [
        data[:0]
        if row.sh_type in ("SHT_NOBITS", "SHT_NULL")
        else cut(data, row.sh_offset, row.sh_size, f"section {index}")
        for index, row in enumerate(rows)
    ]
    if sum(map(len, contents)) > len(data):
        raise corrupt("its sections overlap")
    names = _Strings(contents[header.e_shstrndx])
    return [
        Section(
            name=names[row.sh_name],
            kind=row.sh_type,
            flags=row.sh_flags,
            address=row.sh_addr,
            size=row.sh_size,
            link=row.sh_link,
            info=row.sh_info,
            alignment=max(row.sh_addralign, 1),
            data=content,
        )
        for row, content in zip(rows, contents, strict=True)
    ]


def _rows(table: Section, layout: struct.Struct) -> Iterator[tuple[int, ...]]:
    if len(table.data) % layout.size:
        raise corrupt(f"section {table.name} ends in the middle of an entry")
    return layout.iter_unpack(table.data)

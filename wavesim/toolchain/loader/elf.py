"""The parts of an ELF file that loading needs, as typed records. pyelftools reads them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any, NamedTuple

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from wavesim.errors import CodeObjectError

MAGIC = b"\x7fELF"
UNDEFINED, ABSOLUTE, COMMON = "SHN_UNDEF", "SHN_ABS", "SHN_COMMON"  # in place of a symbol's section
NO_TYPE, OBJECT, FUNCTION = "STT_NOTYPE", "STT_OBJECT", "STT_FUNC"  # a symbol's kind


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
    reader: Any = None  # pyelftools' section

    @property
    def loaded(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_ALLOC)

    @property
    def writable(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_WRITE)

    @property
    def executable(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_EXECINSTR)


class Symbol(NamedTuple):
    name: str
    kind: str | int
    weak: bool
    section: str | int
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


@contextmanager
def reading(what: str) -> Iterator[None]:
    """pyelftools believes what a file says, so a corrupt one can make it raise anything."""
    try:
        yield
    except CodeObjectError:
        raise
    except Exception as error:
        raise corrupt(f"its {what} cannot be read ({error})") from None


class MeteredStream(BytesIO):
    """Names and tables may share bytes, but not so that reading them dwarfs the file."""

    def __init__(self, data: bytearray | memoryview, file_size: int) -> None:
        super().__init__(data)
        self._budget = 64 * file_size + (1 << 20)

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self._budget -= len(data)
        if self._budget < 0:
            raise corrupt("its names or tables overlap")
        return data


class Elf:
    def __init__(self, data: memoryview) -> None:
        if cut(data, 0, 64, "the ELF header")[4:6] != b"\2\1":
            raise CodeObjectError("the file is not 64-bit little-endian ELF, as code objects are")
        with reading("sections"):
            file: Any = ELFFile(MeteredStream(data, len(data)))
            self.sections = [_section(section, data) for section in file.iter_sections()]
        if not self.sections:
            raise CodeObjectError("the file has no section table", hint="use a copy that has it")
        if sum(len(section.data) for section in self.sections) > len(data):
            raise corrupt("its sections overlap")
        self.kind: str | int = file["e_type"]
        self.machine: str | int = file["e_machine"]
        self.flags: int = file["e_flags"]
        self.os_abi, self.abi_version = data[7:9]

    def symbols(self, table: int) -> list[Symbol]:
        with reading("symbols"):
            return [_symbol(symbol) for symbol in self.sections[table].reader.iter_symbols()]

    def relocations(self, table: Section) -> list[Relocation]:
        with reading("relocations"):
            return [
                Relocation(row["r_offset"], row["r_info_type"], row["r_info_sym"], row["r_addend"])
                for row in table.reader.iter_relocations()
            ]

    def notes(self, owner: str, kind: int) -> list[bytes]:
        tables = (section.reader for section in self.sections if section.kind == "SHT_NOTE")
        with reading("notes"):
            notes = (note for table in tables for note in table.iter_notes())
            return [note.n_desc for note in notes if (note.n_name, note.n_type) == (owner, kind)]


def _section(section: Any, file: memoryview) -> Section:
    row, name = section.header, section.name
    stored = row.sh_type not in ("SHT_NOBITS", "SHT_NULL")
    return Section(
        name=name,
        kind=row.sh_type,
        flags=row.sh_flags,
        address=row.sh_addr,
        size=row.sh_size,
        link=row.sh_link,
        info=row.sh_info,
        alignment=max(row.sh_addralign, 1),
        data=cut(file, row.sh_offset, row.sh_size, f"section {name}") if stored else file[:0],
        reader=section,
    )


def _symbol(symbol: Any) -> Symbol:
    row = symbol.entry
    weak = row.st_info.bind == "STB_WEAK"
    return Symbol(symbol.name, row.st_info.type, weak, row.st_shndx, row.st_value, row.st_size)

"""The parts of an ELF file that loading needs, as typed records. pyelftools reads them.

Its `ELFFile` is passed over, as importing that adds a twentieth to a short program's time.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any, NamedTuple

from elftools.common.utils import parse_cstring_from_stream, struct_parse
from elftools.elf.constants import SH_FLAGS
from elftools.elf.notes import iter_notes
from elftools.elf.structs import ELFStructs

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
    offset: int = 0  # in the file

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
        if bytes(cut(data, 0, 64, "the ELF header")[4:6]) != b"\2\1":
            raise CodeObjectError("the file is not 64-bit little-endian ELF, as code objects are")
        self.stream = MeteredStream(data, len(data))
        self.structs: Any = ELFStructs(little_endian=True, elfclass=64)
        self.structs.create_basic_structs()
        self.structs.create_advanced_structs()
        header = struct_parse(self.structs.Elf_Ehdr, self.stream)
        if not header.e_shnum:
            raise CodeObjectError("the file has no section table", hint="use a copy that has it")
        self.kind: str | int = header.e_type
        self.machine: str | int = header.e_machine
        self.flags: int = header.e_flags
        self.os_abi, self.abi_version = data[7:9]
        with reading("section table"):
            size = header.e_shnum * header.e_shentsize
            rows = self._rows(self.structs.Elf_Shdr, header.e_shoff, size)
            names = rows[header.e_shstrndx].sh_offset
            self.sections = [_section(row, self._string(names + row.sh_name), data) for row in rows]
        if sum(len(section.data) for section in self.sections) > len(data):
            raise corrupt("its sections overlap")

    def symbols(self, index: int) -> list[Symbol]:
        with reading("symbols"):
            table = self.sections[index]
            names = self.sections[table.link].offset
            rows = self._rows(self.structs.Elf_Sym, table.offset, table.size)
            return [_symbol(row, self._string(names + row.st_name)) for row in rows]

    def relocations(self, table: Section) -> list[Relocation]:
        with reading("relocations"):
            rows = self._rows(self.structs.Elf_Rela, table.offset, table.size)
        return [Relocation(r.r_offset, r.r_info_type, r.r_info_sym, r.r_addend) for r in rows]

    def notes(self, owner: str, kind: int) -> list[bytes]:
        tables = (section for section in self.sections if section.kind == "SHT_NOTE")
        file: Any = self  # of which it uses only `stream` and `structs`
        with reading("notes"):
            notes = (
                note for table in tables for note in iter_notes(file, table.offset, table.size)
            )
            return [note.n_desc for note in notes if (note.n_name, note.n_type) == (owner, kind)]

    def clang_version(self) -> int | None:
        """The major version of the oldest clang that has signed the file."""
        comments = b"".join(part.data for part in self.sections if part.name == ".comment")
        return min(map(int, re.findall(rb"clang version (\d{1,4})", comments)), default=None)

    def _rows(self, layout: Any, offset: int, size: int) -> list[Any]:
        count, rest = divmod(size, layout.sizeof())
        if rest:
            raise corrupt("a table ends in the middle of an entry")
        self.stream.seek(offset)
        return [struct_parse(layout, self.stream) for _ in range(count)]

    def _string(self, offset: int) -> str:
        if (data := parse_cstring_from_stream(self.stream, offset)) is None:
            raise corrupt("a name runs past the end")
        return data.decode(errors="replace")


def _section(row: Any, name: str, file: memoryview) -> Section:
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
        offset=row.sh_offset,
    )


def _symbol(row: Any, name: str) -> Symbol:
    weak = row.st_info.bind == "STB_WEAK"
    return Symbol(name, row.st_info.type, weak, row.st_shndx, row.st_value, row.st_size)

"""Reads DWARF line tables, versions 2 to 5, and nothing else of the debug information.

pyelftools' reader is not used: it cannot relocate AMDGPU objects, and believes corrupt counts.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavesim.toolchain.loader.elf import corrupt

_PATH, _DIRECTORY, _SOURCE = 1, 2, 0x2001  # DW_LNCT_*
_FIXED_FORMS = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16}  # DW_FORM_data*
_STRING_FORMS = {0x0E: ".debug_str", 0x1F: ".debug_line_str"}
_INLINE_STRING, _UNSIGNED, _BLOCK = 0x08, 0x0F, 0x09


class File(NamedTuple):
    name: str
    directories: tuple[str, ...]  # each is relative to the one before it
    text: str  # where the compiler embedded it


class Row(NamedTuple):
    """Holds from `address` to the next row's. Line 0 belongs to no line of the source."""

    address: int
    file: File | None
    line: int
    column: int


class _Reader:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data, self.at = data, at

    def __bool__(self) -> bool:
        return self.at < len(self.data)

    def take(self, size: int) -> bytes:
        if self.at + size > len(self.data):
            raise corrupt("its line table ends early")
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self, size: int, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), "little", signed=signed)

    def leb(self, signed: bool = False) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.number(1)
            value |= (byte & 127) << shift
            if byte < 128:
                return value - (128 << shift if signed and byte & 64 else 0)
        raise corrupt("its line table has a number of over 64 bits")

    def string(self) -> str:
        end = self.data.find(0, self.at)
        if end < 0:
            raise corrupt("its line table has a string with no end")
        return self.take(end + 1 - self.at)[:-1].decode(errors="replace")


def line_rows(sections: Mapping[str, bytes]) -> Iterator[Row]:
    """The rows of every unit of a relocated `.debug_line`, with the file's own addresses."""
    units, strings = _Reader(sections.get(".debug_line", b"")), _Strings(sections)
    while units:
        length, offset_size = units.number(4), 4
        if length == 0xFFFFFFFF:
            length, offset_size = units.number(8), 8
        yield from _Unit(_Reader(units.take(length)), offset_size, strings).rows()


class _Strings(dict[tuple[str, int], str]):
    """Strings may share bytes, but not so that they dwarf the file."""

    def __init__(self, sections: Mapping[str, bytes]) -> None:
        self.sections, self.budget = sections, 16 * sum(map(len, sections.values()))

    def __missing__(self, key: tuple[str, int]) -> str:
        text = self[key] = _Reader(self.sections.get(key[0], b""), key[1]).string()
        self.budget -= len(text)
        if self.budget < 0:
            raise corrupt("its line table's strings overlap")
        return text


class _Unit:
    def __init__(self, reader: _Reader, offset_size: int, strings: _Strings) -> None:
        self.program, self.offset_size, self.strings = reader, offset_size, strings
        version = reader.number(2)
        if not 2 <= version <= 5:
            raise corrupt(f"its line table has version {version}")
        reader.take(2 if version == 5 else 0)
        header = _Reader(reader.take(reader.number(offset_size)))
        self.stride = header.number(1)
        header.take(2 if version >= 4 else 1)
        self.line_base, self.line_range = header.number(1, signed=True), header.number(1)
        self.first_special = header.number(1)
        if not (self.line_range and self.first_special):
            raise corrupt("its line table has no opcodes")
        self.operand_counts = header.take(self.first_special - 1)
        self.files = self._files(header) if version == 5 else self._old_files(header)

    def _old_files(self, header: _Reader) -> dict[int, File]:
        directories, files = dict(enumerate(iter(header.string, ""), 1)), []
        for name in iter(header.string, ""):
            files.append(File(name, (directories.get(header.leb(), ""),), ""))
            header.leb(), header.leb()  # its time and size
        return dict(enumerate(files, 1))

    def _files(self, header: _Reader) -> dict[int, File]:
        directories = dict(enumerate(str(entry.get(_PATH, "")) for entry in self._entries(header)))
        files = []
        for entry in self._entries(header):
            number = entry.get(_DIRECTORY, 0)
            directory = directories.get(number, "") if isinstance(number, int) else ""
            path = (directories.get(0, ""), directory) if number else (directory,)
            files.append(File(str(entry.get(_PATH, "")), path, str(entry.get(_SOURCE, ""))))
        return dict(enumerate(files))

    def _entries(self, header: _Reader) -> list[dict[int, int | str]]:
        fields = [(header.leb(), header.leb()) for _ in range(header.number(1))]
        count = header.leb()
        if count > len(header.data):
            raise corrupt(f"its line table names {count} files")
        return [{kind: self._value(header, form) for kind, form in fields} for _ in range(count)]

    def _value(self, header: _Reader, form: int) -> int | str:
        if form in _FIXED_FORMS:
            return header.number(_FIXED_FORMS[form])
        if form in _STRING_FORMS:
            return self.strings[_STRING_FORMS[form], header.number(self.offset_size)]
        if form == _INLINE_STRING:
            return header.string()
        if form == _UNSIGNED:
            return header.leb()
        if form == _BLOCK:
            return len(header.take(header.leb()))
        raise corrupt(f"its line table has a field of form {form:#x}")

    def rows(self) -> Iterator[Row]:
        program, (address, file, line, column) = self.program, (0, 1, 1, 0)
        while program:
            match opcode := program.number(1):
                case _ if opcode >= self.first_special:
                    steps, lines = divmod(opcode - self.first_special, self.line_range)
                    address, line = address + steps * self.stride, line + self.line_base + lines
                    yield Row(address, self.files.get(file), line, column)
                case 0:
                    extended = program.take(program.leb())
                    if extended[:1] == b"\1":  # end_sequence
                        yield Row(address, None, 0, 0)
                        address, file, line, column = 0, 1, 1, 0
                    elif extended[:1] == b"\2":  # set_address
                        address = int.from_bytes(extended[1:9], "little")
                case 1:  # copy
                    yield Row(address, self.files.get(file), line, column)
                case 2:
                    address += program.leb() * self.stride
                case 3:
                    line += program.leb(signed=True)
                case 4:
                    file = program.leb()
                case 5:
                    column = program.leb()
                case 8:  # const_add_pc
                    address += (255 - self.first_special) // self.line_range * self.stride
                case 9:  # fixed_advance_pc
                    address += program.number(2)
                case _:
                    for _ in range(self.operand_counts[opcode - 1]):
                        program.leb()

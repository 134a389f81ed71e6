"""Which line of source an address came from."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

from elftools.dwarf.structs import DWARFStructs

from wavesim import limits
from wavesim.errors import CodeObjectError, WavesimError
from wavesim.support.files import decode_text, read_file, split_lines
from wavesim.toolchain.loader.dwarf import open_dwarf
from wavesim.toolchain.loader.elf import reading
from wavesim.toolchain.loader.image import Image

_SECTIONS = (".debug_line", ".debug_line_str", ".debug_str")
# A code object chooses the paths, and what is read ends up in pages that people pass on.
_SOURCE_NAME = re.compile(r".*\.(clc?|hip|cuh?|[ch](c|h|pp|xx)?|in[cl]|s|asm|ll)", re.IGNORECASE)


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


class Source(NamedTuple):
    """`text` is empty if the file cannot be found, and `column` 0 if it is not known."""

    file: str
    line: int
    column: int
    text: str

    def __str__(self) -> str:
        place = f"{os.path.basename(self.file)}:{self.line}" if self.file else f"line {self.line}"
        return f"{place}: {self.text}" if self.text else place


class LineTable:
    """Of one image. Debug information that is corrupt, or past a limit, counts as absent."""

    def __init__(self, image: Image, texts: Mapping[str, str]) -> None:
        """`texts` has the sources that are in no file, by name."""
        self._texts, self._lines = texts, dict[File, list[str]]()
        self._origin = image.base if image.linked else 0  # relocating has added it already
        self.rows: list[Row] = []
        with suppress(CodeObjectError), reading("line table"):
            # One sequence may end at the address where another starts.
            rows = _rows(open_dwarf(image, _SECTIONS))
            self.rows = sorted(rows, key=lambda row: (row.address, row.file is not None))

    def find(self, address: int) -> Source | None:
        index = bisect_right(self.rows, address - self._origin, key=attrgetter("address"))
        if not index:
            return None
        _, file, line, column = self.rows[index - 1]
        if file is None or line <= 0:
            return None
        if file not in self._lines:
            self._lines[file] = split_lines(self._text(file))
        text = "".join(self._lines[file][line - 1 : line]).strip()
        return Source(file.name, line, column, text[: limits.SHOWN_CHARACTERS])

    def _text(self, file: File) -> str:
        if text := self._texts.get(file.name) or file.text:
            return text
        with suppress(WavesimError, ValueError, OSError):
            path = os.path.realpath(os.path.join(*file.directories, file.name))
            if _SOURCE_NAME.fullmatch(path):
                return decode_text(read_file(path, limits.SOURCE_BYTES))
        return ""


def _rows(dwarf: Any) -> Iterator[Row]:
    """Tables are not found through their compile units, which assembly with `.loc` lacks."""
    section, offset = dwarf.debug_line_sec, 0
    while section and offset < section.size:
        section.stream.seek(offset)
        structs = DWARFStructs(True, 64 if section.stream.read(4) == b"\xff" * 4 else 32, 8)
        program = dwarf._parse_line_program_at_offset(offset, structs)
        files, offset = _files(program.header), program.program_end_offset
        for state in filter(None, map(attrgetter("state"), program.get_entries())):
            file = None if state.end_sequence else files.get(state.file)
            yield Row(state.address, file, state.line, state.column)


def _files(header: Any) -> dict[int, File]:
    """Before DWARF 5, files and directories count from 1, and the compiler's own is left out."""
    first = int(header.version < 5)
    directories = dict(enumerate(map(_string, header.include_directory or ()), first))
    files = {}
    for number, entry in enumerate(header.file_entry or (), first):
        path = (directories.get(index, "") for index in sorted({0, entry.dir_index or 0}))
        text = None if first else header.file_names[number].get("DW_LNCT_LLVM_source")
        files[number] = File(_string(entry.name), tuple(path), _string(text))
    return files


def _string(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")

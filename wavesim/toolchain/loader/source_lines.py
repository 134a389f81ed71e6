"""Which line of source an address came from."""

from __future__ import annotations

import os
import re
import zlib
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from wavesim import limits
from wavesim.errors import CodeObjectError, WavesimError
from wavesim.support.files import decode_text, read_file, split_lines
from wavesim.toolchain.loader.dwarf import File, Row, line_rows
from wavesim.toolchain.loader.elf import Section, corrupt
from wavesim.toolchain.loader.image import Image

_COMPRESSED, _ZLIB, _COMPRESSION_HEADER = 0x800, 1, 24
_ABSOLUTE_SIZES = {3: 8, 6: 4}  # R_AMDGPU_ABS64 and ABS32
_WANTED = (".debug_line", ".debug_line_str", ".debug_str")
# A code object chooses the paths, and what is read ends up in pages that people pass on.
_SOURCE_NAME = re.compile(r".*\.(clc?|hip|cuh?|[ch](c|h|pp|xx)?|in[cl]|s|asm|ll)", re.IGNORECASE)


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
        with suppress(CodeObjectError):
            # One sequence may end at the address where another starts.
            rows = line_rows(_debug_sections(image))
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


def _debug_sections(image: Image) -> dict[str, bytes]:
    file, found = image.file, {}
    for index, section in enumerate(file.sections):
        if section.name in _WANTED and section.name not in found:
            data = bytearray(_contents(section))
            relocate_debug_section(image, index, memoryview(data))
            found[section.name] = bytes(data)
    return found


def relocate_debug_section(image: Image, index: int, data: memoryview) -> None:
    for table in () if image.linked else image.file.sections:
        if table.kind == "SHT_RELA" and table.info == index:
            _relocate(image, table, data)


def _relocate(image: Image, table: Section, data: memoryview) -> None:
    symbols = image.symbols_in(table.link)
    for offset, kind, number, addend in image.file.relocations(table):
        size = _ABSOLUTE_SIZES.get(kind, 0)
        if number >= len(symbols) or offset + size > len(data):
            raise corrupt("its line table has a stray relocation")
        value = (image.address_of(symbols[number]) or symbols[number].value) + addend
        data[offset : offset + size] = (value % (1 << 8 * size)).to_bytes(size, "little")


def _contents(section: Section) -> bytes:
    if not section.flags & _COMPRESSED:
        return bytes(section.data)
    import zstandard

    packed = bytes(section.data[_COMPRESSION_HEADER:])
    # Within the ratio, reading the rows costs in proportion to the file.
    in_ratio = max(limits.DEBUG_SECTION_RATIO * len(packed), 1 << 20)
    most = min(in_ratio, limits.DEBUG_SECTION_BYTES)
    try:
        if int.from_bytes(section.data[:4], "little") == _ZLIB:
            data = zlib.decompressobj().decompress(packed, most + 1)
        else:
            data = zstandard.ZstdDecompressor().stream_reader(packed).read(most + 1)
    except (zlib.error, zstandard.ZstdError):
        raise corrupt(f"section {section.name} does not decompress") from None
    if len(data) > most:
        raise CodeObjectError(f"section {section.name} unpacks past the limit of {most:,} bytes")
    return data

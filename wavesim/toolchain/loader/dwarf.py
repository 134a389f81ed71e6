"""Opens a code object's DWARF for pyelftools, which cannot relocate AMDGPU's or unpack zstd."""

from __future__ import annotations

import inspect
import zlib
from collections.abc import Collection
from typing import Any

from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo
from elftools.elf.constants import SH_FLAGS

from wavesim import limits
from wavesim.errors import CodeObjectError
from wavesim.toolchain.loader.elf import MeteredStream, Section, cut
from wavesim.toolchain.loader.image import Image

_ZLIB, _COMPRESSION_HEADER = 1, 24
_ABSOLUTE_SIZES = {3: 8, 6: 4}  # R_AMDGPU_ABS64 and ABS32
# DWARFInfo wants an argument for every section that it knows, and each version knows more.
_ARGUMENTS = [name for name in inspect.signature(DWARFInfo).parameters if name.endswith("_sec")]


def open_dwarf(image: Image, wanted: Collection[str]) -> Any:
    """A `DWARFInfo` of the sections with these names. Use it within `elf.reading`."""
    contents: dict[str, bytearray] = {}
    for index, section in enumerate(image.file.sections):
        if section.name in wanted and section.name not in contents:
            contents[section.name] = _relocated(image, index, bytearray(_unpacked(section)))
    total = sum(map(len, contents.values()))
    arguments: dict[str, Any] = dict.fromkeys(_ARGUMENTS)
    for name, data in contents.items():
        stream = MeteredStream(data, total)
        arguments[f"{name[1:]}_sec"] = DebugSectionDescriptor(stream, name, 0, len(data), 0)
    return DWARFInfo(DwarfConfig(True, "AMDGPU", 8), **arguments)


def _relocated(image: Image, index: int, data: bytearray) -> bytearray:
    for table in () if image.linked else image.file.sections:
        if table.kind == "SHT_RELA" and table.info == index:
            symbols = image.symbols_in(table.link)
            for offset, kind, number, addend in image.file.relocations(table):
                size = _ABSOLUTE_SIZES.get(kind, 0)
                value = (image.address_of(symbols[number]) or symbols[number].value) + addend
                place = cut(memoryview(data), offset, size, "a relocation")
                place[:] = (value % (1 << 8 * size)).to_bytes(size, "little")
    return data


def _unpacked(section: Section) -> bytes:
    if not section.flags & SH_FLAGS.SHF_COMPRESSED:
        return bytes(section.data)
    import zstandard

    packed = bytes(section.data[_COMPRESSION_HEADER:])
    # Within the ratio, reading the rows costs in proportion to the file.
    in_ratio = max(limits.DEBUG_SECTION_RATIO * len(packed), 1 << 20)
    most = min(in_ratio, limits.DEBUG_SECTION_BYTES)
    if int.from_bytes(section.data[:4], "little") == _ZLIB:
        data = zlib.decompressobj().decompress(packed, most + 1)
    else:
        data = zstandard.ZstdDecompressor().stream_reader(packed).read(most + 1)
    if len(data) > most:
        raise CodeObjectError(f"section {section.name} unpacks past the limit of {most:,} bytes")
    return data

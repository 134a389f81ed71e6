"""Lays a code object's sections out in memory and applies its relocations."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from wavesim import limits
from wavesim.errors import CodeObjectError
from wavesim.machine.memory.space import AddressSpace
from wavesim.toolchain.loader import elf
from wavesim.toolchain.loader.elf import Elf, Relocation, Section, Symbol, align, corrupt, cut

# Compilers widen aligned scalar loads past the end of an object, by up to this many bytes.
READ_AHEAD = 64

_NONE, _RELATIVE64, _REL16 = 0, 13, 14
# R_AMDGPU_*: (bytes patched, right shift, relative to the place, through the offset table)
_RELOCATIONS = {
    1: (4, 0, False, False),  # ABS32_LO
    2: (4, 32, False, False),  # ABS32_HI
    3: (8, 0, False, False),  # ABS64
    4: (4, 0, True, False),  # REL32
    5: (8, 0, True, False),  # REL64
    6: (4, 0, False, False),  # ABS32
    7: (4, 0, True, True),  # GOTPCREL
    8: (4, 0, True, True),  # GOTPCREL32_LO
    9: (4, 32, True, True),  # GOTPCREL32_HI
    10: (4, 0, True, False),  # REL32_LO
    11: (4, 32, True, False),  # REL32_HI
    _RELATIVE64: (8, 0, False, False),
    _REL16: (2, 2, True, False),
}
_THROUGH_TABLE = {kind for kind, (*_, through_table) in _RELOCATIONS.items() if through_table}
# Tables of constructors and destructors, and how a linker names their starts and ends.
_ARRAYS = {"SHT_INIT_ARRAY": "__init_array", "SHT_FINI_ARRAY": "__fini_array"}
_PROGRAM_DATA = ("SHT_PROGBITS", "SHT_NOBITS", *_ARRAYS)
_NO_PRIORITY = 1 << 16


def _link_order(section: Section) -> tuple[bool, bool, str, int]:
    """The parts of a table lie together, by the priority in names such as `.init_array.101`."""
    if section.kind not in _ARRAYS:
        return section.writable, section.executable, "", 0
    suffix = section.name.rpartition(".")[2]
    priority = int(suffix) if suffix.isdecimal() and len(suffix) < 10 else _NO_PRIORITY
    return True, False, str(section.kind), priority


class Image:
    """One code object at an address. Addresses in `sections` and `symbols` are absolute."""

    def __init__(self, file: Elf, base: int, room: int = limits.IMAGE_BYTES) -> None:
        self.base = base
        self.file, self.linked = file, file.kind == "ET_DYN"
        self.symbols_in = cache(file.symbols)
        self._placed: dict[str | int, Section] = {}
        self._common: dict[str, int] = {}
        self._bounds: dict[str, int] = {}  # of the `_ARRAYS`
        self._slots: dict[tuple[int, int], int] = {}  # of the offset table, by symbol
        self._end = base

        self.sections = self._lay_out()
        if self._end - base > room:
            size, limit = self._end - base, limits.IMAGE_BYTES
            raise CodeObjectError(
                f"code and globals need {size:,} bytes, and a module's limit is {limit:,}"
            )
        self.memory: NDArray[np.uint8] = np.zeros(align(self._end - base, READ_AHEAD), np.uint8)
        for section in self.sections:
            self.view(section.address, len(section.data))[:] = np.frombuffer(section.data, np.uint8)
        for table in self._relocation_tables():
            for relocation in file.relocations(table):
                self._relocate(table, relocation)
        self.symbols = list(self._defined_symbols())

    def view(self, address: int, size: int) -> NDArray[np.uint8]:
        cut(self.memory.data, address - self.base, size, "a symbol")
        return self.memory[address - self.base :][:size]

    def constructors(self) -> NDArray[np.uint64]:
        """The live table of their addresses, in the order in which they run."""
        start, end = self._extent("SHT_INIT_ARRAY")
        if end - start > 8 * limits.CONSTRUCTORS:
            raise CodeObjectError(f"the code has over {limits.CONSTRUCTORS:,} constructors")
        return self.view(start, (end - start) // 8 * 8).view("<u8")

    def text(self) -> tuple[int, bytes]:
        """The address and bytes of all executable sections."""
        code = [section for section in self.sections if section.executable]
        if not code:
            return self.base, b""
        start, end = code[0].address, code[-1].address + code[-1].size
        return start, self.view(start, end - start).tobytes()

    def map_into(self, space: AddressSpace) -> None:
        """Map each run of sections that are close and alike in whether kernels may write them."""
        runs: list[list[Section]] = []
        for section in self.sections:
            last = runs[-1][-1] if runs else None
            near = last and section.address <= align(last.address + last.size, READ_AHEAD)
            if last and near and last.writable == section.writable:
                runs[-1].append(section)
            else:
                runs.append([section])
        starts = [*(run[0].address for run in runs), self.base + self.memory.size]
        for run, (start, following) in zip(runs, pairwise(starts), strict=True):
            end = min(align(run[-1].address + run[-1].size, READ_AHEAD), following)
            data = self.view(start, end - start)
            data.flags.writeable = run[0].writable
            names = dict.fromkeys("." + section.name.lstrip(".").split(".")[0] for section in run)
            space.map_at(start, data, " and ".join(names))

    def _lay_out(self) -> list[Section]:
        wanted = [
            (index, section)
            for index, section in enumerate(self.file.sections)
            if section.loaded and section.kind in _PROGRAM_DATA
        ]
        if self.linked:
            for index, section in wanted:
                self._placed[index] = section._replace(address=self.base + section.address)
                self._end = max(self._end, self.base + section.address + section.size)
            added = []
        else:
            for index, section in sorted(wanted, key=lambda pair: _link_order(pair[1])):
                address = self._allocate(section.size, section.alignment)
                self._placed[index] = section._replace(address=address)
            for kind, name in _ARRAYS.items():
                self._bounds[f"{name}_start"], self._bounds[f"{name}_end"] = self._extent(kind)
            added = self._linker_sections()
        sections = [s for s in (*self._placed.values(), *added) if s.size]
        sections.sort(key=lambda section: section.address)
        for first, second in pairwise(sections):
            if first.address + first.size > second.address:
                raise corrupt(f"sections {first.name} and {second.name} overlap")
        return sections

    def _extent(self, kind: str) -> tuple[int, int]:
        """Of one of the `_ARRAYS`."""
        parts = [section for section in self._placed.values() if section.kind == kind]
        if not parts:
            return self.base, self.base
        return parts[0].address, parts[-1].address + parts[-1].size

    def _allocate(self, size: int, alignment: int) -> int:
        address = align(self._end, max(alignment, 4))
        self._end = address + size
        return address

    def _linker_sections(self) -> list[Section]:
        """What a linker would add: room for common symbols, and the global offset table."""
        start = self._allocate(0, READ_AHEAD)
        for symbol in self._all_symbols():
            if symbol.section == elf.COMMON:
                self._common[symbol.name] = self._allocate(symbol.size, symbol.value)
        for table in self._relocation_tables():
            for relocation in self.file.relocations(table):
                key = table.link, relocation.symbol
                if relocation.kind in _THROUGH_TABLE and key not in self._slots:
                    self._slots[key] = self._allocate(8, 8)
        empty = memoryview(b"")
        return [Section(".bss", "SHT_NOBITS", 3, start, self._end - start, 0, 0, 1, empty)]

    def _relocation_tables(self) -> Iterator[Section]:
        for table in self.file.sections:
            # A linker has already applied the tables that are not loaded.
            if table.loaded if self.linked else table.info in self._placed:
                if table.kind == "SHT_RELA":
                    yield table
                elif table.kind in ("SHT_REL", "SHT_RELR"):
                    raise CodeObjectError(
                        f"section {table.name} holds relocations without addends",
                        hint="link without '-z rel' and '--pack-dyn-relocs'",
                    )

    def _relocate(self, table: Section, relocation: Relocation) -> None:
        kind = relocation.kind
        if kind == _NONE:
            return
        if kind not in _RELOCATIONS or (self.linked and kind in _THROUGH_TABLE):
            raise corrupt(f"it has a relocation of unknown type {kind}")
        size, shift, relative, through_table = _RELOCATIONS[kind]
        origin = self.base if self.linked else self._placed[table.info].address
        place = origin + relocation.offset
        value = self.base if kind == _RELATIVE64 else self._resolve(table, relocation.symbol)
        if through_table:
            slot = self._slots[table.link, relocation.symbol]
            self.store(slot, 8, value)
            value = slot
        value += relocation.addend - (place if relative else 0)
        if kind == _REL16:
            value -= 4  # a branch counts words from the next instruction
            if not -(1 << 17) <= value < 1 << 17:
                raise CodeObjectError("a branch to another section is out of range")
        self.store(place, size, value >> shift)

    def store(self, address: int, size: int, value: int) -> None:
        place = cut(self.memory.data, address - self.base, size, "a relocation")
        place[:] = (value % (1 << 8 * size)).to_bytes(size, "little")

    def _resolve(self, table: Section, index: int) -> int:
        symbols = self.symbols_in(table.link)
        if index >= len(symbols):
            raise corrupt(f"a relocation refers to symbol {index} of {len(symbols)}")
        symbol = symbols[index]
        address = self.address_of(symbol)
        if address is not None:
            return address
        if symbol.section == elf.ABSOLUTE:
            return symbol.value
        if symbol.name in self._bounds:
            return self._bounds[symbol.name]
        if index == 0 or (symbol.section == elf.UNDEFINED and symbol.weak):
            return 0
        raise CodeObjectError(
            f"the code uses {symbol.name!r}, which it does not define",
            hint="link it with the object or device library that does",
        )

    def address_of(self, symbol: Symbol) -> int | None:
        if symbol.section == elf.COMMON:
            return self._common.get(symbol.name)
        if self.linked and isinstance(symbol.section, int):
            return self.base + symbol.value
        section = self._placed.get(symbol.section)
        return section.address + symbol.value if section else None

    def _all_symbols(self) -> Iterator[Symbol]:
        for index, table in enumerate(self.file.sections):
            if table.kind in ("SHT_SYMTAB", "SHT_DYNSYM"):
                yield from self.symbols_in(index)

    def _defined_symbols(self) -> Iterator[Symbol]:
        seen = set()
        for symbol in self._all_symbols():
            address = self.address_of(symbol)
            placed = symbol.section in self._placed or symbol.section == elf.COMMON
            named = symbol.name and symbol.kind in (elf.NO_TYPE, elf.OBJECT, elf.FUNCTION)
            if named and placed and address is not None and (symbol.name, address) not in seen:
                seen.add((symbol.name, address))
                yield symbol._replace(value=address)

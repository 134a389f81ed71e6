"""Code as people read it. Addresses here are those of `wavesim disasm` and `Wave.pc`."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from wavesim.compiler.code import Code
from wavesim.errors import DecodeError
from wavesim.isa.encoding.decode import MAX_SIZE, decode
from wavesim.isa.instruction import Instruction
from wavesim.isa.syntax.disassembly import listing
from wavesim.isa.vgpr_msbs import msb_bits
from wavesim.toolchain.loader.source_lines import LineTable, Source

if TYPE_CHECKING:
    from wavesim.toolchain.asm.program import Program, SourceLine

_BRANCH = re.compile(r"s_(branch|cbranch_\w+|call_[bi]64 \S+) -?\d+")


class Line(NamedTuple):
    address: int
    text: str
    labels: tuple[str, ...]
    source: Source | None
    target: int | None  # of a branch, whose text gives only a distance

    @property
    def annotated(self) -> str:
        return self.text if self.target is None else f"{self.text}  // to {self.target:#x}"


class _ProgramLines(NamedTuple):
    """Answers as a `LineTable` does."""

    lines: Mapping[int, SourceLine]
    base: int

    def find(self, address: int) -> Source | None:
        line = self.lines.get(address - self.base)
        return Source("", line.number, 0, line.text) if line and line.number else None


class Listing:
    def __init__(
        self,
        name: str,
        code: Code,
        table: Callable[[], LineTable | _ProgramLines],
        functions: Callable[[], Iterable[range]],
    ) -> None:
        """The line table and the functions, in rising order, are fetched only if needed."""
        self.name, self.code, self.origin = name, code, code.origin
        self._table, self._functions = table, functions
        self._lines: dict[range, list[Line]] = {}
        self.addresses = range(code.base - code.origin, code.end - code.origin, 4)

    @classmethod
    def of_program(cls, program: Program, code: Code) -> Listing:
        table = _ProgramLines(program.lines, code.base)
        return cls("program", code, lambda: table, lambda: [range(len(program.code))])

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy leaves behind the module, its memory, and what was compiled."""
        code = self.code
        bare = Code(
            code.data, code.base, code.target, code.wave_size, code.symbols, origin=code.origin
        )
        return _restored, (self.name, bare, self._table(), self._spans)

    def source(self, address: int) -> Source | None:
        return self._table().find(self.origin + address) if address in self.addresses else None

    @cached_property
    def labels(self) -> dict[int, tuple[str, ...]]:
        found: dict[int, tuple[str, ...]] = {}
        for name, address in self.code.symbols.items():
            found[address - self.origin] = (*found.get(address - self.origin, ()), name)
        return found

    def location(self, address: int) -> str:
        return self.code.location(self.origin + address)

    def _bytes(self, start: int, stop: int) -> bytes:
        return self.code.data[start - self.addresses.start : stop - self.addresses.start]

    def _decoded(self, address: int) -> Instruction | None:
        code = self.code
        try:
            return decode(code.data, address - self.addresses.start, code.target, code.wave_size)
        except DecodeError:
            return None

    def lines(self, span: range) -> Iterator[Line]:
        code = self.code
        for offset, piece, text in listing(
            self._bytes(span.start, span.stop), code.target, code.wave_size
        ):
            address = span.start + offset
            distance = 4 + 4 * int.from_bytes(piece[:2], "little", signed=True)
            target = address + distance if _BRANCH.fullmatch(text) else None
            yield Line(address, text, self.labels.get(address, ()), self.source(address), target)

    def line(self, address: int, mode: int = 0) -> Line | None:
        """Its text has the VGPRs that it uses in a MODE."""
        if address not in self.addresses:
            return None
        line = next(self.lines(range(address, address + MAX_SIZE)))
        if mode & msb_bits(self.code.target) and self._decoded(address):
            return line._replace(text=self.code.text(self.origin + address, mode))
        return line

    def functions(self, addresses: Iterable[int]) -> list[range]:
        """Those that hold any of some addresses."""
        spans, found = self._spans, set()
        for address in addresses:
            index = bisect_right(spans, address, key=attrgetter("start")) - 1
            if index >= 0 and address in spans[index]:
                found.add(index)
        return [spans[index] for index in sorted(found)]

    @cached_property
    def _spans(self) -> list[range]:
        return list(self._functions())

    def around(self, address: int, reach: int) -> list[Line]:
        """The line at an address, with its neighbours in its function."""
        for span in self.functions([address]):
            if span not in self._lines:
                self._lines[span] = list(self.lines(span))
            lines = self._lines[span]
            index = bisect_left(lines, address, key=attrgetter("address"))
            if index < len(lines) and lines[index].address == address:
                return lines[max(index - reach, 0) : index + reach + 1]
        return list(filter(None, [self.line(address)]))

    def mnemonics(self, address: int) -> list[str]:
        """Two for a dual instruction, and none for a word that is no instruction."""
        found = self._decoded(address)
        return [half.mnemonic for half in (found, found and found.partner) if half]


def _restored(
    name: str, code: Code, table: LineTable | _ProgramLines, spans: list[range]
) -> Listing:
    return Listing(name, code, lambda: table, lambda: spans)

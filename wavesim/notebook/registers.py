"""A wave as a table of lanes and registers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from wavesim import limits
from wavesim.errors import UnsupportedInstruction, UsageError, UsageTypeError
from wavesim.isa.dtypes import numpy_dtype
from wavesim.isa.instruction import EXEC, M0, NULL, TTMP, VCC, Instruction, Register
from wavesim.isa.registers import SCC, name_of, number_of, register_at, vector_count
from wavesim.isa.targets import Target
from wavesim.isa.vgpr_msbs import as_listed, with_msbs
from wavesim.notebook.document import Beside, Cell, Note, Part, Table, Values
from wavesim.numerics.lanes import Array, ballot
from wavesim.observers.listing import Listing
from wavesim.observers.names import RegisterLanes, find_place
from wavesim.observers.tracing.snapshot import Contents, Marks, Snapshot
from wavesim.pcode.types import find_type
from wavesim.runtime.interactive.wave import Wave
from wavesim.support.options import whole

FORMATS = ("hex", "u32", "i32", "f16", "f16x2", "bf16", "f32", "u64", "i64", "f64")
_PAIRS = ("u64", "i64", "f64")  # these take a register and the next
_SCALAR_BOUNDS = (VCC, TTMP, NULL, EXEC, SCC, SCC + 1)  # no pair runs on into one of these

Format = str | Mapping[str, str]


class Column(NamedTuple):
    is_vector: bool
    number: int
    format: str
    target: Target

    @property
    def numbers(self) -> range:
        following, target = self.number + 1, self.target
        ends = (target.first_agpr, vector_count(target)) if self.is_vector else _SCALAR_BOUNDS
        return range(self.number, following + (self.format in _PAIRS and following not in ends))

    @property
    def name(self) -> str:
        return name_of(register_at(self.is_vector, self.number, self.target, len(self.numbers)))


class Named(NamedTuple):
    """The registers that some code names, by the engine's numbers: a range for each operand."""

    vectors: frozenset[range] = frozenset()
    scalars: frozenset[range] = frozenset()

    @classmethod
    def of(cls, instructions: Iterable[Instruction], target: Target) -> Named:
        vectors, scalars = set[range](), set[range]()
        for instruction in instructions:
            halves = filter(None, [instruction, instruction.partner])
            for value in (operand.value for half in halves for operand in half.operands):
                if isinstance(value, Register):
                    first = number_of(value, target)
                    (scalars if value.file == "s" else vectors).add(
                        range(first, first + value.count)
                    )
        return cls(frozenset(vectors), frozenset(scalars))

    @classmethod
    def by(
        cls, listing: Listing, addresses: Iterable[int], ran: Iterable[tuple[int, int]] = ()
    ) -> Named:
        """Some lines as they are listed, and as they `ran`: each an address and a MODE."""
        target = listing.code.target
        decoded = {at: found for at in addresses if (found := listing._decoded(at))}
        instructions = list(as_listed(decoded, target))
        for address, mode in ran:
            if address in decoded:
                with suppress(UnsupportedInstruction):
                    instructions.append(with_msbs(decoded[address], mode, target))
        return cls.of(instructions, target)

    def numbers(self, is_vector: bool) -> set[int]:
        return {n for operand in (self.vectors if is_vector else self.scalars) for n in operand}

    def pairs(self, is_vector: bool) -> set[int]:
        """Where each starts. A wider operand is taken as several."""
        operands = self.vectors if is_vector else self.scalars
        return {n for operand in operands for n in operand[:-1:2]}


def pair_starts(numbers: Iterable[int], named: set[int]) -> set[int]:
    """Each register is in the named pairs that hold it, which may overlap, or else an even one."""
    return {start for n in numbers for start in named & {n - 1, n} or [n & ~1]}


def check_format(format: object) -> str:
    if not isinstance(format, str) or format not in FORMATS:
        raise UsageError(f"{format!r} is not a format", hint=f"use one of {', '.join(FORMATS)}")
    return format


def formatted(words: Array, format: str) -> list[str]:
    """`words` has a row for each value, with its one register or two."""
    if format == "hex":
        return [f"{word:08x}" for word in words[:, 0].tolist()]
    type = find_type(format)
    assert type
    words = np.pad(words, ((0, 0), (0, 2 - words.shape[1])))
    values = np.ascontiguousarray(words).view(numpy_dtype(type))[:, : 2 if type.element else 1]
    if format == "bf16":
        return [_number(x, f"{x:.4g}") for x in (words[:, 0] << 16).view(np.float32).tolist()]
    return [", ".join(_number(value.item(), str(value)) for value in row) for row in values]


def _number(value: float, digits: str) -> str:
    """Whole floats are exact, where the fewest digits would turn f16's 65504 into 65500."""
    if isinstance(value, int):
        return digits
    return repr(value if value.is_integer() and abs(value) < 1e9 else float(digits))


def snapshot_of(wave: Wave, index: int) -> Snapshot:
    """One state of a `Wave`. Marked are the values that differ from before its last run."""
    storage, program = wave._storage, wave.program
    index = whole("state", index, 0, storage.count - 1)
    vectors, scalars = storage.vectors[:, index].copy(), storage.scalars[index, : SCC + 1].copy()
    marks = Marks()
    if wave._before and index == 0:
        lanes = ballot(vectors != wave._before[0], wave.wave_size)[:, 0].tolist()
        marks.vectors = {number: mask for number, mask in enumerate(lanes) if mask}
        marks.scalars = set(np.flatnonzero(scalars != wave._before[1][: SCC + 1]).tolist())
    listed = as_listed(program.instructions if program else {}, storage.target)
    named = Named.of(listed, storage.target)
    marks.used_vectors, marks.used_scalars = named.numbers(True), named.numbers(False)
    offset = int(storage.offsets[index])
    return Snapshot(
        Contents(vectors, scalars, np.zeros(0, np.uint8)),
        marks,
        storage.target,
        Listing.of_program(program, wave._code) if program else None,
        (None, index if wave.batch else None),
        pc=offset if program else None,
        mode=int(storage.modes[index]),
        step=None,
        done=bool(program and (storage.ended[index] or offset == len(program.code))),
    )


def in_use(state: Snapshot, named: Named | None = None) -> tuple[list[int], list[int]]:
    """The vector registers, and the scalar ones that are not shown anyway."""
    contents, marks = state._contents, state._marks
    vectors = {*np.flatnonzero(contents.vectors.any(axis=1)).tolist(), *marks.vectors}
    scalars = {*np.flatnonzero(contents.scalars).tolist(), *marks.scalars, *marks.used_scalars}
    if named:
        vectors, scalars = vectors | named.numbers(True), scalars | named.numbers(False)
    vcc = range(VCC, VCC + state.wave_size // 32)  # in wave32, vcc_hi is one more register
    return (
        sorted(n for n in vectors | marks.used_vectors if n < len(contents.vectors)),
        sorted(n for n in scalars if n < NULL and n not in vcc),
    )


def _named_nearby(state: Snapshot) -> Named:
    """By the function that the wave is in, or has just left the end of."""
    listing, pc = state._listing, state.pc
    if not listing or pc is None:
        return Named()
    spans = listing.functions([pc - 4 * state.done])
    return Named.by(listing, (line.address for span in spans for line in listing.lines(span)))


def _columns(
    state: Snapshot, format: Format, registers: Sequence[str] | None
) -> tuple[list[Column], int]:
    """The columns to show, and how many more there are."""

    def place(name: str) -> RegisterLanes:
        return find_place(name, None, state._target, state.wave_size)

    formats = {place(n): f for n, f in format.items()} if isinstance(format, Mapping) else {}
    chosen = {(p.is_vector, n): check_format(f) for p, f in formats.items() for n in p.numbers}
    default = "hex" if isinstance(format, Mapping) else check_format(format)
    places = list(formats)
    if registers is None:
        vectors, scalars = in_use(state)
        if default in _PAIRS:  # scalars are mostly addresses and counts, and stay as they are
            vectors = sorted(pair_starts(vectors, _named_nearby(state).pairs(True)))
            places += [RegisterLanes(True, range(n, n + 2), 0) for n in vectors]
        wanted = sorted({*((True, n) for n in vectors), *((False, n) for n in scalars), *chosen})
    else:
        names = registers.replace(",", " ").split() if isinstance(registers, str) else registers
        if not isinstance(names, Iterable):
            raise UsageTypeError(f'registers must be names, as in ["v0", "s4"], not {registers!r}')
        places = list(map(place, names))
        wanted = [(p.is_vector, n) for p in places for n in p.numbers]
    starts = {(p.is_vector, n) for p in places for n in p.numbers[:-1:2]}  # pairs may overlap
    columns: list[Column] = []
    for is_vector, number in dict.fromkeys(wanted):
        is_shown = columns and columns[-1].is_vector == is_vector and number in columns[-1].numbers
        if not is_shown or (is_vector, number) in starts:
            usual = default if is_vector or registers is not None else "hex"
            own = chosen.get((is_vector, number), usual)
            columns.append(Column(is_vector, number, own, state._target))
    if registers is not None:
        return columns, 0
    lanes = [column for column in columns if column.is_vector]
    lanes.sort(key=lambda c: not ((True, c.number) in chosen or c.number in state._marks.vectors))
    hidden = set(lanes[limits.SHOWN_REGISTERS :])
    return [column for column in columns if column not in hidden], len(hidden)


def _scalars(state: Snapshot, columns: Sequence[Column]) -> Iterator[Part]:
    marked, digits = state._marks.scalars, state.wave_size // 4

    def mask(value: int, first: int) -> Cell:
        words = range(first, first + state.wave_size // 32)
        return Cell(f"{value:0{digits}x}", not marked.isdisjoint(words))

    yield Values(
        [
            ("exec", mask(state.exec, EXEC)),
            ("vcc", mask(state.vcc, VCC)),
            ("scc", Cell(str(state.scc), SCC in marked)),
            ("m0", Cell(f"{state.m0:08x}", M0 in marked)),
            ("mode", Cell(f"{int(state.mode):x}")),
        ]
    )
    pairs = []
    for column in columns:
        words = state._contents.scalars[None, column.number : column.numbers.stop]
        text = formatted(words, column.format)[0]
        pairs.append((column.name, Cell(text, not marked.isdisjoint(column.numbers))))
    if pairs:
        yield Values(pairs)


def _lanes(state: Snapshot, columns: Sequence[Column]) -> Part:
    lanes = range(state.wave_size)
    off = [not state.exec >> lane & 1 for lane in lanes]
    cells = [[Cell(f"({n})" if off[n] else str(n), dimmed=off[n]) for n in lanes]]
    for column in columns:
        words = state._contents.vectors[column.number : column.numbers.stop].T
        low, high = (state._marks.vectors.get(column.numbers[i], 0) for i in (0, -1))
        texts = enumerate(formatted(words, column.format))
        cells.append([Cell(text, bool((low | high) >> n & 1), off[n]) for n, text in texts])
    rows = list(zip(*cells, strict=True))
    headings = ["lane", *(c.name if c.format == "hex" else f"{c.name}.{c.format}" for c in columns)]
    # A few registers leave room for the halves of the wave to stand side by side.
    height = 16 if len(columns) * state.wave_size <= 128 else 32
    return Beside([Table(headings, rows[at : at + height]) for at in lanes[::height]])


def register_parts(
    state: Snapshot, format: Format, registers: Sequence[str] | None
) -> Iterator[Part]:
    columns, hidden = _columns(state, format, registers)
    yield from _scalars(state, [column for column in columns if not column.is_vector])
    if vectors := [column for column in columns if column.is_vector]:
        yield _lanes(state, vectors)
    if hidden:
        yield Note(f"{hidden} more are in use: name them with show(..., registers=['v[40:47]']).")

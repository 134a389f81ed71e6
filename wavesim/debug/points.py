"""Breakpoints and watchpoints: what each matches, from how users give it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from wavesim.compiler.effects import LDS, LOAD, Space
from wavesim.compiler.steps import Step
from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.encoding.tables import load_tables
from wavesim.machine.hooks import Access
from wavesim.machine.memory.space import AddressSpace
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.listing import Listing
from wavesim.observers.names import RegisterLanes
from wavesim.observers.tracing.cohort import dwords
from wavesim.observers.tracing.history import History
from wavesim.observers.tracing.snapshot import Snapshot
from wavesim.support.options import whole
from wavesim.toolchain.loader.names import plain_name

Condition = Callable[[Snapshot], object]
Matcher = Callable[[int, Step, int | None], bool]  # of an address, its step, and the one before


@dataclass(frozen=True, eq=False, repr=False)
class Point:
    text: str
    when: Condition | None

    def __repr__(self) -> str:
        kind = "breakpoint at" if isinstance(self, Breakpoint) else "watchpoint on"
        return f"<{kind} {self.text}>"


@dataclass(frozen=True, eq=False, repr=False)
class Breakpoint(Point):
    matches: Matcher


@dataclass(frozen=True, eq=False, repr=False)
class RegisterWatch(Point):
    place: RegisterLanes

    def is_hit(self, history: History) -> bool:
        (vectors, scalars), (is_vector, numbers, lanes) = history.latest_writes(), self.place
        if is_vector:
            return any(vectors.get(number, 0) & lanes for number in numbers)
        return not scalars.isdisjoint(numbers)


@dataclass(frozen=True, eq=False, repr=False)
class MemoryWatch(Point):
    space: Space
    span: range

    def writer(
        self, waves: Waves, access: Access, group: int | None
    ) -> tuple[int, list[int]] | None:
        """The first row that wrote the bytes, and its lanes. LDS is that of the batch's `group`."""
        if access.kind is LOAD:
            return None
        shape = waves.size, waves.batch.wave_size
        # Most stores are far away, which the low bits tell for all waves at once.
        reach = len(self.span) + access.size
        distance = access.offset.astype(np.uint32) + np.uint32(
            (access.base + access.size - self.span.start) % (1 << 32)
        )
        near = np.broadcast_to((distance < min(reach, 1 << 32)) & access.active.bits, shape)
        for row in np.flatnonzero(near.any(axis=1)).tolist():
            if self.space is LDS and waves.slots[row] // waves.batch.waves_per_group != group:
                continue
            lanes = {
                lane
                for _, space, size, mask, addresses, _ in dwords(access, np.array([row]))
                for lane, address in enumerate(addresses[0].tolist())
                if space == self.space
                and (mask.item() >> lane) & 1
                and self.span.start - size < address < self.span.stop
            }
            if lanes:
                return row, sorted(lanes)
        return None


def holds(when: Condition, state: Snapshot) -> bool:
    answer = when(state)
    if isinstance(answer, np.ndarray) and answer.size != 1:
        message = f"when must give one bool, not an array of the shape {answer.shape}"
        raise UsageError(message, hint="end it in .any() or .all(), or pick a lane")
    return bool(answer)


def span_of(array: Array, space: AddressSpace) -> range:
    """The addresses of part of a buffer."""
    if not (array.size and array.flags.c_contiguous):
        raise UsageError("a watched array must be contiguous and not empty, as out[5:6] is")
    host = array.__array_interface__["data"][0]
    for region in space.regions:
        if region.writable and region.host <= host <= region.host + region.data.size - array.nbytes:
            start = region.base + host - region.host
            return range(start, start + array.nbytes)
    hint = "give a slice of an argument, such as out[5:6], and not a copy"
    raise UsageError("the array is not part of a buffer that the launch can write", hint=hint)


def lds_span(span: object, size: int) -> range:
    """Bytes of LDS, of which a workgroup has `size`."""
    if not (isinstance(span, range) and span.step == 1 and span):
        raise UsageTypeError(f"lds must be a range of bytes, such as range(16, 20), not {span!r}")
    if span.start < 0 or span.stop > size:
        raise UsageError(f"{span!r} is outside the launch's {size:,} bytes of LDS")
    return span


def place_matcher(where: object, listing: Listing) -> Matcher:
    """For an address, `label`, `label+0x4c`, or a mnemonic, which may have wildcards."""
    if not isinstance(where, str):
        return _address_matcher(whole("an address", where), listing)
    code = listing.code
    labels = {plain_name(name): at for name, at in code.symbols.items()} | dict(code.symbols)
    match = re.fullmatch(
        r"(.*)\+(0x[0-9a-f]{1,16}|0|[1-9][0-9]{0,18})", where, re.IGNORECASE | re.DOTALL
    )
    name, offset = (match[1], int(match[2], 0)) if match and where not in labels else (where, 0)
    if name in labels:
        return _address_matcher(labels[name] + offset - listing.origin, listing)
    pattern = re.sub(r"_(e32|e64|dpp|sdwa)$", "", where.lower())
    tables = load_tables(code.target, code.wave_size)
    wanted = {mnemonic for mnemonic in tables.mnemonics if fnmatchcase(mnemonic, pattern)}
    wanted |= {tables.aliases[pattern]} if pattern in tables.aliases else set()
    if not wanted:
        hint = f"the labels are {', '.join(list(code.symbols)[:20])}"
        message = f"{where!r} is neither a label nor an instruction of {code.target.name}"
        raise UsageError(message, hint=hint)
    wanted |= {mnemonic.replace("v_", "v_dual_", 1) for mnemonic in wanted}

    def matches(address: int, step: Step, previous: int | None) -> bool:
        halves = step.instruction, step.instruction.partner
        return any(half and half.mnemonic in wanted for half in halves)

    return matches


def _address_matcher(address: int, listing: Listing) -> Matcher:
    lines = (line for span in listing.functions([address]) for line in listing.lines(span))
    if not any(line.address == address for line in lines):
        hint = "addresses are those of `wavesim disasm`; for an offset, write 'label+0x4c'"
        raise UsageError(f"no instruction starts at {address:#x}", hint=hint)
    return lambda at, step, previous: at == address


def line_matcher(line: object, entry: int, listing: Listing) -> Matcher:
    """For arriving at a line of the file in which the kernel starts."""
    number = whole("line", line, 1)
    sources = {at: source for at in listing.addresses if (source := listing.source(at))}
    if not sources:
        raise UsageError("the code has no line table", hint="compile it with options=['-g']")
    file = sources[min(sources, key=lambda at: (at < entry, at))].file
    lines = {at: source.line for at, source in sources.items() if source.file == file}
    if number not in lines.values():
        nearest = min(lines.values(), key=lambda other: abs(other - number))
        raise UsageError(f"no instruction comes from line {number}", hint=f"try line {nearest}")

    def matches(address: int, step: Step, previous: int | None) -> bool:
        arrives = previous is None or previous >= address or lines.get(previous) != number
        return arrives and lines.get(address) == number

    return matches

"""Sifts accesses down to those that need the memory model: few, or in most kernels none.

Everything here works on whole arrays, and drops only what surely is no race.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wavesim.compiler.effects import LOAD, STORE, UPDATE
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.caches import DEVICE
from wavesim.observers.checks.footprints import Footprint
from wavesim.observers.checks.history import NEVER, Event, Operation, PerWave

_MOST_SIGNED = 1 << 24  # cells in one table
_MOST_SORTED = 1 << 19  # records at a time
_SPARSE = 32  # cells for each lane, beyond which a table costs more than sorting
_PARTS = 8


@dataclass(eq=False, slots=True)
class Entry:
    operation: Operation
    event: Event
    footprint: Footprint
    is_judged: bool = False  # against all that came before it

    def waves(self) -> Array:
        """A column of their numbers in the launch."""
        return self.footprint.of_rows(self.event.slots) + self.event.first


class Touch(NamedTuple):
    """One wave's access to the bytes of a `Case`."""

    operation: Operation
    event: Event
    row: int
    wave: int
    lanes: int
    changes: bool  # it stores another value than the store before it
    is_judged: bool


class Case(NamedTuple):
    """The accesses to an address, in order. It stands for all that the same waves touch alike."""

    address: int
    touches: list[Touch]
    first_read: int  # the time at which its buffer was first read


class Records(NamedTuple):
    """One for each lane and cell."""

    cell: Array
    entry: Array
    place: Array  # among the entry's active lanes
    row: Array
    lane: Array
    wave: Array
    opened: Array
    closed: Array
    value: Array

    def only(self, chosen: Array) -> Records:
        return Records(*(column[chosen] for column in self))


class Cases:
    """Some cases, kept as arrays until they are heard."""

    def __init__(
        self, entries: Sequence[Entry], columns: list[Array], heads: list[Array], first_read: int
    ) -> None:
        """`columns` has the fields of the touches. `heads` has each case's first, its address,
        and whether it may be a race, and is not only atomics."""
        used, columns[0] = np.unique(columns[0], return_inverse=True)
        self._made = [(e.operation, e.event, e.is_judged) for e in map(entries.__getitem__, used)]
        self._columns, self._heads, self._first_read = columns, heads, first_read
        self.nbytes = sum(array.nbytes for array in (*columns, *heads)) + 300 * len(used)
        self.may_race = bool(heads[2].any())

    def timeline(self) -> tuple[Array, ...]:
        """For each touch: its time, wave, case and instruction, and whether it may read a flag."""
        made = [(event.time, one.pc, one.acquires) for one, event, _ in self._made]
        time, pc, acquires = np.array(made).take(self._columns[0], axis=0).T
        case = self._heads[0].searchsorted(np.arange(len(time)), "right")
        return time, self._columns[2], case, pc, acquires != 0

    def keep(self, touches: Array) -> None:
        """They must include the first of each case."""
        self._columns = [column[touches] for column in self._columns]
        self._heads[0] = np.cumsum(touches)[self._heads[0]] - 1

    def disputed(self) -> Iterator[Case]:
        return self._cases(self._heads[2])

    def samples(self) -> Iterator[Case]:
        """Of the disputed ones, one for each mix of instructions."""
        pcs = np.array([operation.pc for operation, _, _ in self._made])
        mixes = np.add.reduceat(_mixed(pcs[self._columns[0]]), self._heads[0])
        disputed = np.flatnonzero(self._heads[2])
        return self._cases(np.sort(disputed[np.unique(mixes[disputed], return_index=True)[1]]))

    def flags(self) -> Iterator[Case]:
        """Those in which a wave may learn something of another."""
        acquires = np.array([operation.acquires for operation, _, _ in self._made])
        return self._cases(np.logical_or.reduceat(acquires[self._columns[0]], self._heads[0]))

    def _cases(self, chosen: Array) -> Iterator[Case]:
        starts, addresses, _ = self._heads
        ends = np.append(starts[1:], len(self._columns[0]))
        for start, end, address in np.stack([starts, ends, addresses], 1)[chosen].tolist():
            rows = zip(*(column[start:end].tolist() for column in self._columns), strict=True)
            touches = [
                Touch(made[0], made[1], row, wave, lanes, differs, made[2])
                for entry, row, wave, lanes, differs in rows
                for made in [self._made[entry]]
            ]
            yield Case(address, touches, self._first_read)


def stretches(entries: Sequence[Entry], group: int, copies: int) -> Iterator[Stretch]:
    """Entries whose ranges of addresses overlap make one."""
    found: list[list[int]] = []
    end = -1
    for number in sorted(range(len(entries)), key=lambda n: entries[n].footprint.low):
        footprint = entries[number].footprint
        if footprint.low >= end:
            found.append([])
        found[-1].append(number)
        end = max(end, footprint.high)
    return (Stretch([entries[n] for n in sorted(numbers)], group, copies) for numbers in found)


class Stretch:
    """Entries in the order of time. In LDS, each of a batch's workgroups has its own copy.

    A place counts bytes from the lowest address, through one copy after another.
    """

    def __init__(self, entries: list[Entry], group: int, copies: int) -> None:
        self.entries, self.group, self.copies = entries, group, copies
        self.low = min(entry.footprint.low for entry in entries) & ~15
        self.span = (max(entry.footprint.high for entry in entries) - self.low + 15) & ~15
        self.size = self.span * copies

    def cases(self, first_read: int) -> Iterator[Cases]:
        entries = self.entries
        if (
            all(entry.operation.kind is LOAD for entry in entries)
            or all(entry.operation.commutes for entry in entries)
            or all(entry.is_judged for entry in entries)
            or self._is_elementwise()
        ):
            return
        unit = self._unit()
        if self.size // unit > _SPARSE * sum(entry.footprint.count for entry in entries):
            pieces = self._sorted(0, self.size, min(unit, 4), None)
        else:
            pieces = self._shared_records(unit)
        for records in pieces:
            if cases := self._sift(records, min(unit, 4), first_read):
                yield cases

    def _unit(self) -> int:
        return min(entry.footprint.alignment() for entry in self.entries)

    def _is_elementwise(self) -> bool:
        """Whether each wave keeps to one range of its own, as it mostly does."""
        first, slots = self.entries[0].footprint, self.entries[0].event.slots
        if len(first.starts) < max(first.shape[0], 2) or not all(
            entry.event.slots is slots
            and entry.footprint.starts is first.starts
            and entry.footprint.rows is first.rows
            for entry in self.entries
        ):
            return False
        footprints = [entry.footprint for entry in self.entries]
        low = min(one.base + int(one.offsets.min()) for one in footprints)
        high = max(one.base + int(one.offsets.max()) + one.size for one in footprints)
        return bool(np.diff(np.sort(first.starts[:, 0])).min() >= high - low)

    def _cells(self, entry: Entry, unit: int) -> Array:
        """The first that each active lane touches."""
        shift: Array | int = -self.low
        if self.copies > 1:
            shift = entry.footprint.of_rows(entry.event.slots) // self.group * self.span - self.low
        places = entry.footprint.addresses(shift)
        return places >> (unit.bit_length() - 1)

    def _within(self, start: int, end: int) -> Iterator[tuple[int, Entry]]:
        for number, entry in enumerate(self.entries):
            low, high = entry.footprint.low - self.low, entry.footprint.high - self.low
            if self.copies > 1 or (low < end and start < high):
                yield number, entry

    def _shared_records(self, unit: int) -> Iterator[Records]:
        """Those of the cells that one wave writes and another touches."""
        for start in range(0, self.size, _MOST_SIGNED * unit):
            end = min(start + _MOST_SIGNED * unit, self.size)
            if (shared := self._shared(start, end, unit)) is not None:
                yield from self._sorted(start, end, min(unit, 4), (shared, start, unit))

    def _shared(self, start: int, end: int, unit: int) -> Array | None:
        """Writers sign their cells, and then everyone looks for another's name.

        Waves do so between each two barriers, and workgroups once for the whole time.
        """
        entries = [entry for _, entry in self._within(start, end)]
        rounds = [(part, 1) for part in _between_barriers(entries)]
        if len(rounds) > 1 and self.copies == 1:
            rounds.append((entries, self.group))
        names, shared, used = np.zeros((end - start) // unit, np.uint32), None, 0

        def visits(entry: Entry, shift: int, team: int) -> Iterator[tuple[Array, Array]]:
            first = self._cells(entry, unit)
            own = entry.footprint.picked((entry.waves() // team + shift).astype(np.uint32))
            for step in range(entry.footprint.size // unit):
                cells = first + (step - start // unit) if step or start else first
                if end - start == self.size:
                    yield cells, own
                else:
                    inside = (cells >= 0) & (cells < len(names))
                    yield cells[inside], own[inside]

        for part, team in rounds:
            writers = [entry for entry in part if entry.operation.kind is not LOAD]
            if used >> 31:
                names[:], used = 0, 0
            # Each round has new names, so that the table need not be cleared.
            shift = used + 1 - min(entry.event.first for entry in part) // team
            for entry in writers:
                for cells, own in visits(entry, shift, team):
                    names[cells] = own
            for entry in part if writers else ():
                for cells, own in visits(entry, shift, team):
                    found = names.take(cells)
                    if (foreign := (found != own) & (found > used)).any():
                        shared = np.zeros(len(names), bool) if shared is None else shared
                        shared[cells[foreign]] = True
            used = shift + max(int(entry.waves().max()) for entry in part) // team
        return shared

    def _sorted(
        self, start: int, end: int, unit: int, wanted: tuple[Array, int, int] | None
    ) -> Iterator[Records]:
        """By cell and then by time, in pieces. `wanted` is a table, its first place and unit."""
        pieces, count = list[Records](), 0
        for number, entry in self._within(start, end):
            steps = entry.footprint.size // unit
            cells = (self._cells(entry, unit)[:, None] + np.arange(steps)).ravel()
            chosen = np.flatnonzero((cells >= start // unit) & (cells < end // unit))
            if wanted:
                table, first, width = wanted
                chosen = chosen[table.take((cells[chosen] * unit - first) // width)]
            count += len(chosen)
            if count > _MOST_SORTED and end - start > 16:
                length = (-((start - end) // _PARTS) + 15) & ~15
                del pieces
                for part in range(start, end, length):
                    yield from self._sorted(part, min(part + length, end), unit, wanted)
                return
            if len(chosen):
                pieces.append(_records(number, entry, cells[chosen], chosen, unit))
        if pieces:
            records = Records(*map(np.concatenate, zip(*pieces, strict=True)))
            yield records.only(records.cell.argsort(kind="stable"))

    def _column(self, records: Records, facts: list[bool] | list[int]) -> Array:
        return np.array(facts).take(records.entry)

    def _sift(self, records: Records, unit: int, first_read: int) -> Cases | None:
        operations = [entry.operation for entry in self.entries]
        heads = self._cuts(records)
        starts = np.flatnonzero(heads)

        def anywhere(facts: list[bool]) -> Array:
            return np.logical_or.reduceat(self._column(records, facts), starts)

        def differ(values: Array) -> Array:
            return np.logical_or.reduceat(changes(values) & ~heads, starts)

        loads, stores, updates = (
            anywhere([one.kind is kind for one in operations]) for kind in (LOAD, STORE, UPDATE)
        )
        narrow = anywhere([one.reach < DEVICE for one in operations])
        repeats = ~differ(records.value) & ~differ(
            self._column(records, [one.pc for one in operations])
        )
        may_race = (loads & (stores | updates)) | (stores & ~repeats)
        may_race |= updates & narrow & differ(records.wave // self.group)
        kept = may_race | (updates & anywhere([one.returns for one in operations]))
        kept &= differ(records.wave) & anywhere([not entry.is_judged for entry in self.entries])
        if not kept.any():
            return None
        chosen = kept.repeat(np.diff(starts, append=len(heads)))
        records, heads = records.only(chosen), heads[chosen]
        chosen = self._without_repeats(records, heads)
        records, heads = records.only(chosen), heads[chosen]
        is_store = self._column(records, [one.kind is STORE for one in operations])
        columns, starts, own = _one_of_each_kind(records, heads, is_store)
        address = records.cell[heads][own] * unit % self.span + self.low
        return Cases(self.entries, columns, [starts, address, may_race[kept][own]], first_read)

    def _without_repeats(self, records: Records, heads: Array) -> Array:
        """Of a wave's loads by one instruction between two writes, the first and last will do."""
        operations = [entry.operation for entry in self.entries]
        writes = self._column(records, [one.kind is not LOAD for one in operations])
        pc = self._column(records, [one.pc for one in operations])
        order = np.lexsort(keys := (pc, records.wave, np.cumsum(heads | writes)))
        starts = np.logical_or.reduce([changes(key[order]) for key in keys])
        entry, group = records.entry[order], np.cumsum(starts) - 1
        chosen = np.empty(len(order), bool)
        chosen[order] = (entry == entry[starts][group]) | (
            entry == entry[np.roll(starts, -1)][group]
        )
        return chosen

    def _cuts(self, records: Records) -> Array:
        """Where a cell starts, or a barrier lies between all before and all after."""
        new = changes(records.cell)
        number = np.cumsum(new) - 1
        mixed = np.logical_or.reduceat(changes(records.wave // self.group) & ~new, new.nonzero()[0])
        lift = number << 32  # so that the running extremes start afresh in each cell
        closed = np.maximum.accumulate(records.closed + lift)
        opened = np.minimum.accumulate((records.opened + lift)[::-1])[::-1]
        new[1:] |= (closed[:-1] < opened[1:]) & ~mixed.take(number[1:])
        return new

    def thinned(self) -> list[Entry]:
        """Each wave's last access to each cell by each instruction, which stands for the others.

        Another wave may repeat the value of a store, so the last that differed stays as well.
        """
        self.entries = _without_repeated(self.entries)
        if sum(entry.footprint.weight for entry in self.entries) < 8 * self.size:
            return self.entries
        kept = [np.zeros(entry.footprint.count, bool) for entry in self.entries]
        for records in self._sorted(0, self.size, min(self._unit(), 4), None):
            pc = self._column(records, [entry.operation.pc for entry in self.entries])
            order = np.lexsort((pc, records.wave, records.cell))[::-1]
            records, pc = records.only(order), pc[order]
            last = changes(records.cell) | changes(records.wave) | changes(pc)
            changed = np.flatnonzero(last | changes(records.value))
            stays = last[changed]
            stays[1:] |= stays[:-1].copy()
            records = records.only(changed[stays])
            records = records.only(records.entry.argsort())
            starts = np.flatnonzero(changes(records.entry))
            parts = np.split(records.place, starts[1:])
            for number, index in zip(records.entry[starts], parts, strict=True):
                kept[number][index] = True
        for entry, lanes in zip(self.entries, kept, strict=True):
            if 0 < 4 * np.count_nonzero(lanes) < len(lanes):
                entry.footprint = entry.footprint.only(np.flatnonzero(lanes))
        return [entry for entry, lanes in zip(self.entries, kept, strict=True) if lanes.any()]


def _between_barriers(entries: list[Entry]) -> list[list[Entry]]:
    """Parts such that no two accesses by one workgroup need the model, unless they are in one."""
    batches: dict[int, list[Entry]] = {}
    for entry in entries:
        batches.setdefault(entry.event.first, []).append(entry)
    parts = []
    for own in batches.values():
        closed = np.maximum.accumulate([np.max(entry.event.closed) for entry in own])
        opened = np.minimum.accumulate([np.min(entry.event.opened) for entry in own[::-1]])[::-1]
        cuts = [0, *np.flatnonzero(closed[:-1] < opened[1:]) + 1, len(own)]
        parts += [own[start:end] for start, end in pairwise(cuts)]
    return parts if len(parts) > len(batches) else [entries]


def _without_repeated(entries: list[Entry]) -> list[Entry]:
    """A short cut to thinning, for a loop in which an instruction keeps to its addresses."""
    latest: dict[tuple[Operation, int, int, int], tuple[Entry, Array | bool]] = {}
    kept = []
    for entry in reversed(entries):
        own = entry.footprint
        key = entry.operation, entry.event.first, own.low, own.high
        last, covered = latest.get(key, (None, False))
        if (
            last
            and np.array_equal(last.event.slots, entry.event.slots)
            and last.footprint.fits(own)
        ):
            differs = own.stored() != last.footprint.stored()
            latest[key] = last, differs | covered
            if not (differs > covered).any():
                continue
        else:
            latest[key] = entry, False
        kept.append(entry)
    return kept[::-1]


def changes(values: Array) -> Array:
    """Where an element differs from the one before it."""
    result = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=result[1:])
    return result


def _records(number: int, entry: Entry, cells: Array, chosen: Array, unit: int) -> Records:
    """`chosen` counts through the cells of each active lane."""
    event, footprint = entry.event, entry.footprint
    index, step = np.divmod(chosen, footprint.size // unit)
    row = footprint.picked(footprint.row_numbers()).take(index)

    def spread(values: PerWave) -> Array:
        if isinstance(values, int):
            return np.full(len(row), values, np.int32)
        return np.minimum(values.take(row), NEVER).astype(np.int32)

    value = np.zeros(len(row), np.uint32)
    if footprint.words:
        value[:] = footprint.stored().view(f"u{unit}")[index, step]
    return Records(
        cells,
        spread(number),
        index.astype(np.int32),
        row.astype(np.int32),
        footprint.picked(footprint.lanes).take(index).astype(np.uint8),
        event.slots.take(row) + event.first,
        spread(event.opened),
        spread(event.closed),
        value,
    )


def _one_of_each_kind(
    records: Records, heads: Array, is_store: Array
) -> tuple[list[Array], Array, Array]:
    """Of the runs that start at `heads`, one for all that differ only in their cells and lanes.

    Gives the columns of `Cases`, where each run starts in them, and which runs those are.
    """
    made = (records.entry.astype(np.int64) << 32) | records.row
    firsts = np.flatnonzero(heads | changes(made))
    lanes = np.bitwise_or.reduceat(np.uint64(1) << records.lane.astype(np.uint64), firsts)
    lasts = np.append(firsts[1:], len(made)) - 1  # of a wave's lanes, the last one wins
    records, heads, made = records.only(lasts), heads[firsts], made[lasts]
    run, stores = np.cumsum(heads) - 1, np.flatnonzero(is_store[lasts])
    differs = np.zeros(len(made), bool)
    differs[stores] = changes(records.value[stores]) & ~changes(run[stores])
    starts = np.flatnonzero(heads)
    digests = np.add.reduceat(_mixed(made * 2 + differs), starts)
    _, own, kind = np.unique(digests, return_index=True, return_inverse=True)
    np.bitwise_or.at(lanes, np.arange(len(made)) + (starts[own][kind] - starts)[run], lanes.copy())
    is_own = np.zeros(len(starts), bool)
    is_own[own] = True
    kept = is_own[run]
    columns = [x[kept] for x in (records.entry, records.row, records.wave, lanes, differs)]
    return columns, np.flatnonzero(heads[kept]), is_own


def _mixed(values: Array) -> Array:
    """The finaliser of SplitMix64, so that sums of different sets differ."""
    x = values.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    mixed: Array = x ^ (x >> 31)
    return mixed

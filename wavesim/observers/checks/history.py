"""Each wave's last access of each role to each address, and the accesses that conflict with it.

A wave's later access is ordered before no more than its earlier one, so the last stands for all.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from wavesim import limits
from wavesim.machine.batch import Batch
from wavesim.machine.hooks import Access
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.accesses import Lanes, Units, splits_dwords, units_of
from wavesim.observers.checks.tables import (
    LANE_BITS,
    Cells,
    Index,
    Stamps,
    changes,
    make_room,
    page_keys,
)
from wavesim.observers.checks.waits import Ledger


class Role(Enum):
    READ = auto()
    WRITE = auto()
    ATOMIC = auto()  # an update, or an atomic store
    WATCH = auto()  # an atomic load, which races with nothing
    OVERWRITTEN = auto()  # the write before a wave's last: another may repeat that, but not both


READ, WRITE, ATOMIC, WATCH, OVERWRITTEN = Role
RIVALS = {
    READ: (WRITE, ATOMIC),
    WRITE: (READ, WRITE, ATOMIC, OVERWRITTEN),
    ATOMIC: (READ, WRITE),
    WATCH: (),
}


@dataclass(eq=False)
class Entry:
    """One access. The arrays have a row for each wave that made it."""

    pc: int
    time: int
    role: Role
    acquires: bool  # the wave learns from it what others did: an atomic that returns
    access: Access
    slots: Array
    signals: Array  # barriers signalled before it
    waits: Array  # and passed
    landed: Array  # barriers signalled before it was complete
    heard: Array | None  # the waves' clocks (see `Clocks`), unless all are 0
    queue: str
    tickets: Array | None  # a store's places in that queue, while it may be outstanding

    @property
    def weight(self) -> int:
        """Roughly its bytes."""
        lanes = len(self.slots) * self.access.active.wave_size
        clocks = 0 if self.heard is None else self.heard.nbytes
        data = 4 * lanes * len(self.access.words)
        return max(self.access.offset.nbytes, 4 * lanes, 4096) + data + clocks


class Clocks:
    """For each wave, the time up to which atomics have told it of each other in its workgroup.

    Waves that make an atomic in one step hear from each other in a second clock, and not in the
    first. If both then go on to an access together, the atomic did not choose a winner.
    """

    APART, TOGETHER = 1, 0

    def __init__(self, batch: Batch) -> None:
        self.shape = batch.size, 2, batch.waves_per_group
        self._times: Array | None = None

    def of(self, slots: Array) -> Array | None:
        return None if self._times is None else self._times[slots]

    def hear(self, slots: Array, times: Array) -> None:
        if self._times is None:
            self._times = np.zeros(self.shape, np.uint32)
        self._times[slots] = np.maximum(self._times[slots], times)


class Conflicts(NamedTuple):
    """Pairs of lanes that touch one unit of memory. The `other` came first."""

    pc: Array
    slot: Array
    lane: Array
    address: Array
    other_pc: Array
    other_slot: Array
    other_lane: Array
    other_time: Array
    is_race: Array  # or else a barrier lies between them, but the other had not landed
    reader: Array  # the slot of the one that is a plain load, or -1
    reader_signals: Array

    def only(self, chosen: Array) -> Conflicts:
        return Conflicts(*(column[chosen] for column in self))

    @staticmethod
    def joined(pieces: Sequence[Conflicts]) -> Conflicts:
        return Conflicts(*map(np.concatenate, zip(*pieces, strict=True)))


class Incomplete(Exception):
    """The check cannot tell whether there is a race."""


class LastAccesses(Cells):
    """Those of one role. Each wave owns its cells, and each page knows which waves have any."""

    def __init__(self, unit: int, has_values: bool, width: int) -> None:
        super().__init__(unit, has_values)
        self.width, self._shared, self._waves = width, Index(), np.zeros(1, np.uint32)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._shared.nbytes + self._waves.nbytes

    def put(self, units: Units, slots: Array, marks: Array) -> None:
        known = self.pages.count
        cells = self.locate(units.address, slots, add=True)
        self.marks[cells] = marks
        if self.has_values:
            self.values[cells] = units.value
        if self.pages.count > known:
            heads = changes(page_keys(units.address, slots))
            groups, waves = np.divmod(slots[heads], self.width)
            pages = self._shared.numbers(page_keys(units.address[heads], groups), add=True)
            make_room(self._waves, self._shared.count + 1)
            np.bitwise_or.at(self._waves, pages, (1 << waves).astype(np.uint32))

    def of_others(self, address: Array, slots: Array) -> Iterator[tuple[int, Array, Array]]:
        """For each wave of a workgroup: which of others' addresses it has marked, and its cells."""
        groups = slots // self.width
        first = groups * self.width
        others = self._waves.take(self._shared.numbers(page_keys(address, groups)))
        others &= ~(1 << slots - first).astype(np.uint32)
        near = np.flatnonzero(others)
        others = others[near]
        anywhere = int(np.bitwise_or.reduce(others))
        for wave in range(anywhere.bit_length()):
            if (anywhere >> wave) & 1:
                at = near[((others >> wave) & 1) != 0]
                cells = self.locate(address[at], first[at] + wave)
                if (marked := self.marks.take(cells) != 0).any():
                    yield wave, at[marked], cells[marked]


class Ranges:
    """For each wave, bounds on reads that there was no room to keep, and on their barriers."""

    def __init__(self, batch: Batch) -> None:
        self.width = batch.waves_per_group
        self.low = np.full(batch.size, np.iinfo(np.int64).max)
        self.high, self.signals = np.full((2, batch.size), -1)

    def widen(self, entry: Entry, lanes: Lanes) -> None:
        rows = lanes.rows(entry.access)
        starts = np.flatnonzero(changes(rows))
        rows = rows[starts]
        slots, last = entry.slots[rows], entry.access.size - 1
        self.low[slots] = np.minimum(self.low[slots], np.minimum.reduceat(lanes.address, starts))
        high = np.maximum.reduceat(lanes.address, starts) + last
        self.high[slots] = np.maximum(self.high[slots], high)
        self.signals[slots] = entry.signals[rows]

    def may_race(self, address: Array, slots: Array, waits: Array) -> bool:
        for step in range(1, self.width):
            other = slots - slots % self.width + (slots + step) % self.width
            inside = (self.low[other] <= address) & (address <= self.high[other])
            if (inside & (self.signals[other] >= waits)).any():
                return True
        return False


class History:
    """That of one batch, in LDS or in one buffer. Accesses must come in the order of time."""

    def __init__(self, batch: Batch, clocks: Clocks) -> None:
        self.batch, self.clocks, self.width = batch, clocks, batch.waves_per_group
        self.unit, self.stamps = 4, Stamps()
        self.last: dict[Role, LastAccesses] = {}
        self.is_written = False  # or is about to be
        self.unkept: Ranges | None = None
        self.landed = np.full(batch.size, -1)  # the greatest of each wave's entries
        self._unlanded: dict[str, Array] = {}  # the stamps that may be outstanding in each queue
        self._queues: list[str] = []

    @property
    def nbytes(self) -> int:
        return self.stamps.nbytes + sum(table.nbytes for table in self.last.values())

    def add(self, entry: Entry, lanes: Lanes) -> list[Conflicts]:
        self.landed[entry.slots] = np.maximum(self.landed[entry.slots], entry.landed)
        if entry.role in (READ, WATCH) and self._is_crowded():
            if entry.role == READ:
                self.unkept = self.unkept or Ranges(self.batch)
                self.unkept.widen(entry, lanes)
            return []
        if self.unit == 4 and splits_dwords(lanes, entry.access):
            self.unit = 1
            for table in self.last.values():
                table.split()
        units, first = (
            units_of(entry.access, lanes, len(entry.slots), self.unit),
            self._stamp(entry),
        )
        if entry.role == WRITE and WATCH in self.last:
            unlocks = self._was_watched(entry, units)
            found = self._add(entry, WRITE, units.only(~unlocks), first)
            return found + self._add(entry, ATOMIC, units.only(unlocks), first)
        return self._add(entry, entry.role, units, first)

    def _is_crowded(self) -> bool:
        """Every wave may read all of an input, and that is too much to keep for nothing."""
        return not self.is_written and self.nbytes > limits.CHECK_INPUT_BYTES

    def _was_watched(self, entry: Entry, units: Units) -> Array:
        """A store to what its wave has read atomically gives back a lock, and so is atomic too."""
        table = self.last[WATCH]
        stamps = table.marks.take(table.locate(units.address, entry.slots[units.row])) >> LANE_BITS
        watched: Array = (stamps != 0) & (self.stamps["landed"][stamps] >= entry.waits[units.row])
        return watched

    def _stamp(self, entry: Entry) -> int:
        if self.stamps.collect(list(self.last.values())):
            queues = self.stamps["queue"]
            self._unlanded = {
                name: np.flatnonzero(queues == number)
                for number, name in enumerate(self._queues, 1)
            }
        more: dict[str, object] = {}
        if entry.heard is not None and entry.role in (WRITE, ATOMIC):
            more["heard"] = entry.heard
        if entry.tickets is not None and entry.queue not in self._queues:
            self._queues.append(entry.queue)
        first = self.stamps.add(
            len(entry.slots),
            pc=entry.pc,
            time=np.uint32(entry.time),
            slot=entry.slots.astype(np.int16),
            signals=entry.signals,
            landed=entry.landed,
            ticket=0 if entry.tickets is None else entry.tickets,
            queue=np.uint8(0 if entry.tickets is None else self._queues.index(entry.queue) + 1),
            **more,
        )
        if entry.tickets is not None:
            old = self._unlanded.get(entry.queue, np.zeros(0, np.int64))
            self._unlanded[entry.queue] = np.append(old, np.arange(first, self.stamps.count))
        return first

    def signalled(self, ledger: Ledger, here: Array) -> None:
        """A store that is still outstanding is not behind the barrier of the waves `here`."""
        for queue, stamps in self._unlanded.items():
            slots = self.stamps["slot"][stamps]
            late = ledger.outstanding(queue, self.stamps["ticket"][stamps], slots)
            self._unlanded[queue], late = stamps[late], late & here[slots]
            signals = self.batch.signals[slots[late]]
            self.stamps["landed"][stamps[late]] = self.landed[slots[late]] = signals

    def _add(self, entry: Entry, role: Role, units: Units, first: int) -> list[Conflicts]:
        if not units.row.size:
            return []
        slots, marks = entry.slots[units.row], ((units.row + first) << LANE_BITS) | units.lane
        changed = role in (WRITE, ATOMIC) and self.unkept
        if changed and changed.may_race(units.address, slots, entry.waits[units.row]):
            raise Incomplete(
                "waves read too much of a buffer before its first write (CHECK_INPUT_BYTES)"
            )
        found = [c for rival in RIVALS[role] for c in self._meet(entry, role, rival, units, slots)]
        if entry.acquires:
            self._hear(entry, units, slots, (WRITE, ATOMIC), same_step=False)
            self._table(WATCH).put(units, slots, marks)
            if guesses := self.last.get(READ):  # a load makes the first for a compare-and-swap
                guesses.marks[guesses.locate(units.address, slots)] = 0
        if role == WRITE and WRITE in self.last:
            self._keep_overwritten(entry, units, slots)
        if role != WATCH:
            self._table(role).put(units, slots, marks)
        if len(entry.slots) > 1 and role == WRITE:
            found += self._meet(entry, role, role, units, slots)
        elif len(entry.slots) > 1 and role == ATOMIC and entry.acquires:
            self._hear(entry, units, slots, (ATOMIC,), same_step=True)
        return found

    def _keep_overwritten(self, entry: Entry, units: Units, slots: Array) -> None:
        table = self.last[WRITE]
        cells = table.locate(units.address, slots)
        if (marks := table.marks.take(cells)).any():
            stamps = marks >> LANE_BITS
            kept = (self.stamps["pc"][stamps] != entry.pc) | (table.values[cells] != units.value)
            kept &= (marks != 0) & (self.stamps["signals"][stamps] >= entry.waits[units.row])
            if kept.any():
                self._table(OVERWRITTEN).put(units.only(kept), slots[kept], marks[kept])

    def _table(self, role: Role) -> LastAccesses:
        if role not in self.last:
            self.last[role] = LastAccesses(self.unit, role == WRITE, self.width)
        return self.last[role]

    def _meet(
        self, entry: Entry, role: Role, rival: Role, units: Units, slots: Array
    ) -> Iterator[Conflicts]:
        table, stamps = self.last.get(rival), self.stamps
        if table is None:
            return
        for wave, at, cells in table.of_others(units.address, slots):
            stamp, lane = np.divmod(table.marks.take(cells), 1 << LANE_BITS)
            rows = units.row[at]
            waits = entry.waits[rows]
            clash = stamps["landed"].take(stamp) >= waits
            if role == rival == WRITE:
                # Compilers have all the waves that hold a value store it, with one instruction.
                repeats = stamps["pc"].take(stamp) == entry.pc
                clash &= ~repeats | (table.values.take(cells) != units.value[at])
            if not clash.any():
                continue
            other, time = stamps["slot"].take(stamp), stamps["time"].take(stamp)
            is_race = stamps["signals"].take(stamp) >= waits
            if entry.heard is not None:
                clock = np.where(np.isin(other, entry.slots), Clocks.TOGETHER, Clocks.APART)
                clash &= ~is_race | (entry.heard[rows, clock, wave] < time)
            if not clash.any():
                continue
            reader = other if rival == READ else np.full(len(at), -1)
            yield Conflicts(
                pc=np.full(len(at), entry.pc),
                slot=slots[at],
                lane=units.lane[at],
                address=units.address[at],
                other_pc=stamps["pc"].take(stamp),
                other_slot=other,
                other_lane=lane,
                other_time=time,
                is_race=is_race,
                reader=slots[at] if role == READ else reader,
                reader_signals=entry.signals[rows] if role == READ else stamps["signals"][stamp],
            ).only(clash)

    def _hear(
        self, entry: Entry, units: Units, slots: Array, roles: Sequence[Role], same_step: bool
    ) -> None:
        """The waves learn all that those who changed these addresses had done and heard by then."""
        for table in filter(None, map(self.last.get, roles)):
            for wave, at, cells in table.of_others(units.address, slots):
                latest = np.zeros(len(entry.slots), np.uint32)
                np.maximum.at(latest, units.row[at], table.marks.take(cells) >> LANE_BITS)
                rows = np.flatnonzero(latest)
                times = np.zeros((len(rows), 2, self.width), np.uint32)
                if "heard" in self.stamps.columns:
                    times = self.stamps["heard"][latest[rows]]
                times[:, :, wave] = self.stamps["time"][latest[rows], None]
                if same_step:
                    times[:, Clocks.TOGETHER] = 0
                self.clocks.hear(entry.slots[rows], times)

"""Finds plain writes of different values to one address from different workgroups, and stores
that another workgroup reads after an atomic which did not wait for them."""

from __future__ import annotations

import numpy as np

from wavesim import limits
from wavesim.compiler.effects import GLOBAL, UPDATE
from wavesim.compiler.steps import Step
from wavesim.machine.batch import Batch
from wavesim.machine.hooks import Access
from wavesim.machine.memory.places import place_name
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.accesses import (
    Buffers,
    Lanes,
    Units,
    active_lanes,
    by_space,
    splits_dwords,
    units_of,
)
from wavesim.observers.checks.counters import SCHEMES
from wavesim.observers.checks.history import ATOMIC, READ, WATCH, WRITE, Role
from wavesim.observers.checks.races import SIGNALS, role_of
from wavesim.observers.checks.report import Check, Report, place_facts
from wavesim.observers.checks.tables import LANE_BITS, Cells, Stamps
from wavesim.observers.checks.waits import Waits


class LastWrites:
    """For each unit of a buffer that was written: who made the last store, when, and of what.

    Workgroups may store one value, so `echoes` has the store of another that the last repeated.
    `updates` has the workgroup and the time of the last atomic on each dword.
    """

    def __init__(self) -> None:
        self.last, self.echoes, self.stamps = Cells(4, True), Cells(4, True), Stamps()
        self.updates = Cells(4, True)

    @property
    def nbytes(self) -> int:
        return self.last.nbytes + self.echoes.nbytes + self.updates.nbytes + self.stamps.nbytes

    def units(self, waves: Waves, access: Access, lanes: Lanes) -> Units:
        if self.last.unit == 4 and splits_dwords(lanes, access):
            self.last.split()
            self.echoes.split()
        return units_of(access, lanes, waves.size, self.last.unit)


class Workgroups(Check):
    """Two workgroups may have synchronised since the first one's store if an atomic access of
    another has met a later write of the first, and one of the second has met a write as late."""

    def __init__(self, report: Report, waits: Waits) -> None:
        self.report, self.waits = report, waits
        self.tables: dict[int, LastWrites] = {}
        self._first_waves: dict[Batch, int] = {}
        self._started = 0
        self._any_acquired = False
        # For each workgroup, the times of its last write that another's atomic access met, of the
        # last write of another that it met so, and of its last atomic read.
        self.told, self.heard, self.acquired = np.zeros((3, 0), np.uint32)
        # For each wave, the times of its last atomic, of its last wait for stores before a
        # barrier, and of its last such wait that an atomic of its workgroup has followed.
        self.released_at, self.staged, self.flushed = np.zeros((3, 0), np.uint32)

    def start(self, batch: Batch) -> None:
        if not self._started:
            self.buffers, self.width = Buffers(batch.global_memory.space), batch.waves_per_group
            self.queue = SCHEMES[batch.target.wait_counters].joins["store"][0]
        self._first_waves[batch] = self._started
        self._started += batch.size
        if self._started > len(self.staged):
            self._make_room(self._started // self.width)

    def _make_room(self, more: int) -> None:
        """For more workgroups. A grid may have far more than will ever start."""
        self.told, self.heard, self.acquired = (
            np.pad(x, (0, more)) for x in (self.told, self.heard, self.acquired)
        )
        self.released_at, self.staged, self.flushed = (
            np.pad(x, (0, more * self.width)) for x in (self.released_at, self.staged, self.flushed)
        )

    def finish(self, batch: Batch) -> None:
        del self._first_waves[batch]

    def after(self, waves: Waves, step: Step) -> None:
        if step.instruction.mnemonic in SIGNALS:
            self._stage(waves, slice(None))

    def _stage(self, waves: Waves, rows: Array | slice) -> None:
        slots, waited = waves.slots[rows], self.waits.ledgers[waves.batch].waited[self.queue]
        self.staged[slots + self._first_waves[waves.batch]] = waited[slots]

    def access(self, waves: Waves, access: Access) -> None:
        for part in by_space(access):
            if part.space is GLOBAL and part.active.any:
                role = role_of(part, self.waits.usage)
                if (role != READ or self._any_acquired) and not self.report.incomplete:
                    try:
                        self._global(waves, part, role)
                    except MemoryError:
                        self.report.give_up(waves.pc)
                        self.tables.clear()

    def _global(self, waves: Waves, access: Access, role: Role) -> None:
        numbers, time = waves.slots + self._first_waves[waves.batch], self.report.time
        rows = np.broadcast_to(access.active.mask[:, 0] != 0, numbers.shape)
        groups = numbers[rows] // self.width
        if role == WRITE or (role in (READ, WATCH) and self.acquired[groups].any()):
            for buffer, lanes in self.buffers.split(active_lanes(access, waves.size)):
                (self._write if role == WRITE else self._read)(waves, access, buffer, lanes)
        if role == WATCH or access.kind is UPDATE:
            for buffer, lanes in self.buffers.split(active_lanes(access, waves.size)):
                self._meet(waves, access, buffer, lanes)
        if access.kind is UPDATE:
            self.released_at[numbers[rows]] = time
            self._stage(waves, rows)
            flushed, staged = (x.reshape(-1, self.width) for x in (self.flushed, self.staged))
            flushed[groups] = staged[groups]
            self._supersede(waves, access)
        elif role == ATOMIC:
            for buffer, lanes in self.buffers.split(active_lanes(access, waves.size)):
                self._write(waves, access, buffer, lanes, plain=False)
        if role == WATCH or (access.kind is UPDATE and self.waits.usage.writes):
            self.acquired[groups], self._any_acquired = time, True

    def _meet(self, waves: Waves, access: Access, buffer: int, lanes: Lanes) -> None:
        """Note the other workgroups whose writes an atomic access finds."""
        table = self.tables[buffer] = self.tables.get(buffer) or LastWrites()
        units, updates = table.units(waves, access, lanes), table.updates
        group = (self._numbers(waves) // self.width).take(units.row)

        def meet(other: Array, then: Array) -> None:
            met = np.flatnonzero((then != 0) & (other != group))
            np.maximum.at(self.told, other[met], then[met])
            np.maximum.at(self.heard, group[met], then[met])

        if table.last.pages.count:
            stamp = table.last.marks.take(table.last.locate(units.address)) >> LANE_BITS
            meet(table.stamps["wave"].take(stamp) // self.width, table.stamps["time"].take(stamp))
        cells = updates.locate(units.address & ~3, add=access.kind is UPDATE)
        meet(updates.marks.take(cells), updates.values.take(cells))
        if access.kind is UPDATE:
            updates.marks[cells], updates.values[cells] = group, self.report.time
            # Those that update one dword at once have all met.
            last = updates.marks.take(cells)
            for together in (group[last != group], last[last != group]):
                self.told[together] = self.heard[together] = self.report.time
        if table.nbytes > limits.CHECK_STATE_BYTES:
            raise MemoryError

    def _numbers(self, waves: Waves) -> Array:
        """In the launch."""
        return waves.slots + self._first_waves[waves.batch]

    def _write(
        self, waves: Waves, access: Access, buffer: int, lanes: Lanes, plain: bool = True
    ) -> None:
        table = self.tables[buffer] = self.tables.get(buffer) or LastWrites()
        last, echoes, units = table.last, table.echoes, table.units(waves, access, lanes)
        table.stamps.collect([last, echoes])
        time = np.uint32(self.report.time)
        first = table.stamps.add(
            waves.size, wave=self._numbers(waves), pc=waves.pc, time=time, plain=plain
        )
        marks = (units.row + first << LANE_BITS).astype(np.uint32)
        cells = last.locate(units.address, add=True)
        old = last.marks.take(cells)
        if echoes.pages.count:
            at = echoes.locate(units.address)
            if plain:
                self._compare(waves, table, units, echoes.marks.take(at), echoes.values.take(at))
            echoes.marks[at[echoes.values.take(at) != units.value]] = 0
        if plain and old.any():
            self._echo(
                table, units, old, self._compare(waves, table, units, old, last.values[cells])
            )
        last.marks[cells], last.values[cells] = marks, units.value
        if plain and not lanes.are_apart(access.size):
            new = last.marks.take(cells)
            if (new != marks).any():
                same = self._compare(waves, table, units, new, last.values[cells])
                self._echo(table, units, marks, same)
        if table.nbytes > limits.CHECK_STATE_BYTES:
            raise MemoryError

    @staticmethod
    def _echo(table: LastWrites, units: Units, marks: Array, chosen: Array) -> None:
        if chosen.any():
            cells = table.echoes.locate(units.address[chosen], add=True)
            table.echoes.marks[cells], table.echoes.values[cells] = (
                marks[chosen],
                units.value[chosen],
            )

    def _supersede(self, waves: Waves, access: Access) -> None:
        """An atomic cannot overtake its own wave's store to the same address, so forget that."""
        for buffer, lanes in self.buffers.split(active_lanes(access, waves.size)):
            if (table := self.tables[buffer]).last.pages.count:
                units, marks = table.units(waves, access, lanes), table.last
                cells = marks.locate(units.address)
                writers = table.stamps["wave"].take(marks.marks.take(cells) >> LANE_BITS)
                marks.marks[cells[writers == self._numbers(waves)[units.row]]] = 0

    def _compare(
        self, waves: Waves, table: LastWrites, units: Units, rivals: Array, values: Array
    ) -> Array:
        """Report other workgroups' stores that differ, and say which are the same."""
        stamps, stamp = table.stamps, rivals >> LANE_BITS
        group = (self._numbers(waves) // self.width).take(units.row)
        other = stamps["wave"].take(stamp) // self.width
        foreign = stamps["plain"].take(stamp) & (group != other)
        clash = foreign & (values != units.value)
        same: Array = foreign & ~clash
        if clash.any() and self.report.wants("races", waves.pc):
            then = stamps["time"].take(stamp)
            clash &= (
                np.min([self.told[other], self.heard[group], self.acquired[group]], axis=0) <= then
            )
            if clash.any():
                message = "two workgroups write different values to {}"
                hint = "give each workgroup its own place, or use an atomic"
                self._blame("races", waves, units.only(clash), stamps, stamp[clash], message, hint)
        return same

    def _read(self, waves: Waves, access: Access, buffer: int, lanes: Lanes) -> None:
        table = self.tables.get(buffer)
        if table is None or not table.last.pages.count or not self.report.wants("waits", waves.pc):
            return
        units, stamps = table.units(waves, access, lanes), table.stamps
        group = (self._numbers(waves) // self.width).take(units.row)
        stamp = table.last.marks.take(table.last.locate(units.address)) >> LANE_BITS
        writer, then = stamps["wave"].take(stamp), stamps["time"].take(stamp)
        released = self.released_at[writer]
        early = (stamp != 0) & (writer // self.width != group) & (self.flushed[writer] < then)
        early &= (then < released) & (released <= self.acquired[group])
        if early.any():
            counter = self.waits.ledgers[waves.batch].queues[self.queue].counter
            message = "a wave reads {}, but another's store was not waited for before an atomic"
            hint = f"wait for {counter}(0) between the store and the atomic, as a fence does"
            self._blame("waits", waves, units.only(early), stamps, stamp[early], message, hint)

    def _blame(
        self,
        kind: str,
        waves: Waves,
        units: Units,
        stamps: Stamps,
        rivals: Array,
        message: str,
        hint: str,
    ) -> None:
        batch, report, row = waves.batch, self.report, units.row[0]
        site = report.site(waves.pc, batch, waves.slots[row], units.lane[units.row == row])
        pc, wave = int(stamps["pc"][rivals[0]]), int(stamps["wave"][rivals[0]])
        address = int(units.address[0])
        place = place_name(batch.global_memory.space, GLOBAL, address)
        other = report.site(pc, batch, wave - self._first_waves[batch])
        report.add(
            kind, site, message.format(place), hint, other=other, **place_facts(GLOBAL, address)
        )

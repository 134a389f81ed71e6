"""Finds plain writes of different values to one address from different workgroups, and stores
that another workgroup reads after an atomic which did not wait for them."""

from __future__ import annotations

import numpy as np

from wavesim.batch import Batch
from wavesim.blocks import Step
from wavesim.checks.accesses import Buffers, Lanes, active_lanes, by_space
from wavesim.checks.counters import GENERATIONS
from wavesim.checks.history import ATOMIC, READ, WATCH, WRITE
from wavesim.checks.races import SIGNALS, role_of
from wavesim.checks.report import Check, Report, place_facts, place_name
from wavesim.checks.waits import Waits
from wavesim.memory.access import any_bits
from wavesim.numerics.lanes import Array
from wavesim.observers import Access
from wavesim.state import Waves

_PC_BITS, _LOW_WORD = 29, 0xFFFFFFFF


class LastWrites:
    """For each unit of a buffer: who made the last store, when, and of what.

    Units are dwords until an access splits one, and then bytes.
    """

    def __init__(self, size: int) -> None:
        self.unit = 4
        # From the top: the wave's number from 1, its instruction, and a bit for a coherent store;
        # and the time and the value.
        self.who, self.what = np.zeros((2, -(-size // 4)), np.int64)

    def cells(self, offsets: Array, size: int) -> list[Array]:
        if self.unit == 4 and (any_bits(offsets) | size) & 3:
            values = self.what.astype(np.uint32).view(np.uint8)
            self.unit, self.who = 1, self.who.repeat(4)
            self.what = self.what.repeat(4) & ~_LOW_WORD | values
        first = offsets >> 2 if self.unit == 4 else offsets
        return [first + step if step else first for step in range(size // self.unit)]


class Workgroups(Check):
    """Order between workgroups is judged by time alone: one that has written to global memory since
    its store, and one that has read with an atomic since then, may have synchronised."""

    def __init__(self, report: Report, waits: Waits) -> None:
        self.report, self.waits = report, waits
        self.tables: dict[int, LastWrites] = {}
        self._first_waves: dict[Batch, int] = {}
        self._started = 0
        self._any_acquired = False
        # When each workgroup last wrote, and last read with an atomic.
        self.wrote, self.acquired = np.zeros((2, 0), np.uint32)
        # For each wave, the times of its last atomic, of its last wait for stores before a
        # barrier, and of its last such wait that an atomic of its workgroup has followed.
        self.released_at, self.staged, self.flushed = np.zeros((3, 0), np.uint32)

    def start(self, batch: Batch) -> None:
        if not self._started:
            self.buffers, self.width = Buffers(batch.global_memory.space), batch.waves_per_group
            self.queue = GENERATIONS[batch.target.generation].joins["store"][0]
        self._first_waves[batch] = self._started
        self._started += batch.size
        if self._started > len(self.staged):
            self._make_room(self._started // self.width)

    def _make_room(self, more: int) -> None:
        """For more workgroups. A grid may have far more than will ever start."""
        self.wrote, self.acquired = (np.pad(x, (0, more)) for x in (self.wrote, self.acquired))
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
            if part.space == "global" and part.active.any:
                role = role_of(part, self.waits.usage)
                if role != READ or self._any_acquired:
                    self._global(waves, part, role)

    def _global(self, waves: Waves, access: Access, role: int) -> None:
        numbers, time = waves.slots + self._first_waves[waves.batch], self.report.time
        rows = np.broadcast_to(access.active.mask[:, 0] != 0, numbers.shape)
        groups = numbers[rows] // self.width
        if role == WRITE or (role in (READ, WATCH) and self.acquired[groups].any()):
            for buffer, lanes in self.buffers.split(active_lanes(access, waves.size)):
                (self._write if role == WRITE else self._read)(waves, access, buffer, lanes)
        if role in (WRITE, ATOMIC):
            self.wrote[groups] = time
        if access.kind == "atomic":
            self.released_at[numbers[rows]] = time
            self._stage(waves, rows)
            flushed, staged = (x.reshape(-1, self.width) for x in (self.flushed, self.staged))
            flushed[groups] = staged[groups]
            self._supersede(waves, access)
        elif role == ATOMIC:
            for buffer, lanes in self.buffers.split(active_lanes(access, waves.size)):
                self._write(waves, access, buffer, lanes, plain=False)
        if role == WATCH or (access.kind == "atomic" and self.waits.usage.writes):
            self.acquired[groups], self._any_acquired = time, True

    def _numbers(self, waves: Waves) -> Array:
        """In the launch, as a column."""
        return waves.slots[:, None] + self._first_waves[waves.batch]

    def _write(
        self, waves: Waves, access: Access, buffer: int, lanes: Lanes, plain: bool = True
    ) -> None:
        start, time = self.buffers.starts[buffer], self.report.time
        if buffer not in self.tables:
            self.tables[buffer] = LastWrites(int(self.buffers.ends[buffer] - start))
        table, shape = self.tables[buffer], (waves.size, waves.batch.wave_size)
        mark = (waves.pc - self.report.code.base >> 1) | (not plain)
        who = lanes.spread(self._numbers(waves) + 1 << _PC_BITS | mark, shape)
        may_collide = plain and not lanes.are_apart(access.size)
        for step, cells in enumerate(table.cells(lanes.address - start, access.size)):
            word, byte = divmod(step * table.unit, 4)
            values = lanes.spread(access.words[word], shape)
            what = (values if table.unit == 4 else values >> 8 * byte & 0xFF) | np.int64(time << 32)
            old = table.who.take(cells)
            if plain and old.any():
                self._compare(waves, lanes, step * table.unit, who, what, old, table.what[cells])
            table.who[cells], table.what[cells] = who, what
            if may_collide and ((new := table.who.take(cells)) != who).any():
                self._compare(waves, lanes, step * table.unit, who, what, new, table.what[cells])

    def _supersede(self, waves: Waves, access: Access) -> None:
        """An atomic cannot overtake its own wave's store to the same address, so forget that."""
        shape = waves.size, waves.batch.wave_size
        for buffer, lanes in self.buffers.split(active_lanes(access, waves.size)):
            if table := self.tables.get(buffer):
                own = lanes.spread(self._numbers(waves) + 1, shape)
                for cells in table.cells(lanes.address - self.buffers.starts[buffer], access.size):
                    table.who[cells[table.who[cells] >> _PC_BITS == own]] = 0

    def _compare(
        self,
        waves: Waves,
        lanes: Lanes,
        skip: int,
        who: Array,
        what: Array,
        rival: Array,
        its: Array,
    ) -> None:
        if not self.report.wants("races", waves.pc):
            return
        group, other = (((x >> _PC_BITS) - 1) // self.width for x in (who, rival))
        clash = (rival != 0) & (rival & 1 == 0) & (group != other) & ((what ^ its) & _LOW_WORD != 0)
        if clash.any():
            then = its >> 32
            clash &= (self.wrote[other] <= then) | (self.acquired[group] <= then)
        if clash.any():
            message = "two workgroups write different values to {}"
            hint = "give each workgroup its own place, or use an atomic"
            self._blame("races", waves, lanes.only(clash), skip, rival[clash], message, hint)

    def _read(self, waves: Waves, access: Access, buffer: int, lanes: Lanes) -> None:
        table = self.tables.get(buffer)
        if table is None or not self.report.wants("waits", waves.pc):
            return
        group = lanes.spread(
            self._numbers(waves) // self.width, (waves.size, waves.batch.wave_size)
        )
        offsets = lanes.address - self.buffers.starts[buffer]
        for step, cells in enumerate(table.cells(offsets, access.size)):
            who, then = table.who[cells], table.what[cells] >> 32
            writer = (who >> _PC_BITS) - 1
            early = (who != 0) & (writer // self.width != group) & (self.flushed[writer] < then)
            early &= (then < self.released_at[writer]) & (
                self.released_at[writer] <= self.acquired[group]
            )
            if early.any():
                counter = self.waits.ledgers[waves.batch].queues[self.queue].counter
                message = "a wave reads {}, but another's store was not waited for before an atomic"
                hint = f"wait for {counter}(0) between the store and the atomic, as a fence does"
                self._blame(
                    "waits", waves, lanes.only(early), step * table.unit, who[early], message, hint
                )

    def _blame(
        self,
        kind: str,
        waves: Waves,
        lanes: Lanes,
        skip: int,
        rivals: Array,
        message: str,
        hint: str,
    ) -> None:
        batch, report = waves.batch, self.report
        rows, numbers = np.divmod(lanes.place, batch.wave_size)
        site = report.site(waves.pc, batch, waves.slots[rows[0]], numbers[rows == rows[0]])
        wave, mark = divmod(int(rivals[0]), 1 << _PC_BITS)
        address = int(lanes.address[0]) + skip
        place = place_name(batch.global_memory.space, "global", address)
        other = report.site(
            report.code.base + (mark >> 1 << 2), batch, wave - 1 - self._first_waves[batch]
        )
        report.add(
            kind, site, message.format(place), hint, other=other, **place_facts("global", address)
        )

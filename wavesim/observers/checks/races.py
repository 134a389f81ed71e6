"""Finds races between the waves of a workgroup, and stores that miss the barrier after them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from wavesim import limits
from wavesim.compiler.effects import GLOBAL, LDS, LOAD, SCRATCH, STORE, UPDATE, AccessKind, Space
from wavesim.compiler.steps import Step
from wavesim.machine.barriers import ENDED, Phases
from wavesim.machine.batch import Batch
from wavesim.machine.hooks import Access
from wavesim.machine.memory.places import place_name
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.accesses import Buffers, by_space
from wavesim.observers.checks.counters import Usage
from wavesim.observers.checks.history import (
    ATOMIC,
    READ,
    WATCH,
    WRITE,
    Clocks,
    Conflicts,
    Entry,
    Incomplete,
    Role,
)
from wavesim.observers.checks.report import Check, Report, place_facts
from wavesim.observers.checks.spins import spins
from wavesim.observers.checks.waits import Waits
from wavesim.observers.checks.zones import Zone

SIGNALS = frozenset(["s_barrier", "s_barrier_signal", "s_barrier_signal_isfirst"])
_VERBS = {LOAD: "reads", STORE: "writes", UPDATE: "updates"}


def role_of(access: Access, usage: Usage) -> Role:
    if access.kind is LOAD:
        return WATCH if usage.coherent else READ
    return ATOMIC if usage.coherent or access.kind is UPDATE else WRITE


class Log:
    """What is known of one batch."""

    def __init__(self, batch: Batch, lds_size: int) -> None:
        self.batch, self.buffers, self.clocks = (
            batch,
            Buffers(batch.global_memory.space),
            Clocks(batch),
        )
        self.lds = Zone(batch, self.clocks, LDS, 0, lds_size)
        self.zones = [self.lds]
        self.unlanded: list[Entry] = []  # queued stores that may be outstanding
        self.epochs: tuple[Waves, Array, Array] | None = None  # those of the waves that ran last
        self._by_buffer: dict[int, Zone] = {}

    def reached(self, entry: Entry) -> list[Zone]:
        if entry.access.space is LDS:
            return [self.lds]
        numbers = self.buffers.reached(entry.access, len(entry.slots))
        for number in set(numbers) - self._by_buffer.keys():
            bounds = int(self.buffers.starts[number]), int(self.buffers.ends[number])
            self._by_buffer[number] = Zone(self.batch, self.clocks, GLOBAL, *bounds)
            self.zones.append(self._by_buffer[number])
        return [self._by_buffer[number] for number in numbers]


class Races(Check):
    def __init__(self, report: Report, waits: Waits) -> None:
        self.report, self.waits = report, waits
        self.logs: dict[Batch, Log] = {}
        self._spinning: dict[int, bool] = {}
        self._made: dict[
            tuple[int, Space], tuple[AccessKind, str]
        ] = {}  # kind and queue, by pc and space
        self._pc = 0  # of the latest access

    def start(self, batch: Batch) -> None:
        if not self.report.incomplete:
            self.logs[batch] = Log(batch, self.report.run.lds_size)

    def before(self, waves: Waves, step: Step) -> bool:
        self._step = step
        return False

    def access(self, waves: Waves, access: Access) -> None:
        if not (log := self.logs.get(waves.batch)):
            return
        self._pc = waves.pc
        with self._judging(log):
            for part in by_space(access):
                if part.space is not SCRATCH and part.active.any:
                    entry = self._entry(waves, part, log)
                    if entry.tickets is not None and not entry.acquires:
                        log.unlanded.append(entry)
                    for zone in log.reached(entry):
                        zone.add(entry)
            if sum(zone.weight for zone in log.zones) > limits.CHECK_QUEUE_BYTES:
                for zone in log.zones:
                    zone.settle()
                log.unlanded = []

    def _entry(self, waves: Waves, access: Access, log: Log) -> Entry:
        batch, slots, usage, pc = waves.batch, waves.slots, self.waits.usage, waves.pc
        role, tickets = role_of(access, usage), None
        queue = usage.queues[-1 if access.space is LDS else 0]
        self._made[pc, access.space] = access.kind, queue
        may_be_late = access.space is LDS or self.report.run.spans_units
        if role == READ:
            if pc not in self._spinning:
                self._spinning[pc] = spins(self.report.code, self._step, pc)
            role = WATCH if self._spinning[pc] else READ
        elif role != WATCH and may_be_late and "waits" in self.report.kinds:
            tickets = self.waits.ledgers[batch].issued[queue][slots]
        if log.epochs is None or log.epochs[0] is not waves:
            log.epochs = waves, batch.signals[slots], batch.waits[slots]
        _, signals, waits = log.epochs
        return Entry(
            pc=pc,
            time=self.report.time,
            role=role,
            acquires=role == WATCH or (access.kind is UPDATE and bool(usage.writes)),
            access=access if role == WRITE else access._replace(words=()),
            slots=slots,
            signals=signals,
            waits=waits,
            landed=signals,
            heard=log.clocks.of(slots),
            queue=queue,
            tickets=tickets,
        )

    def after(self, waves: Waves, step: Step) -> None:
        if step.instruction.mnemonic in SIGNALS and waves.batch in self.logs:
            self._signalled(waves)

    def _signalled(self, waves: Waves) -> None:
        """A store that is still outstanding is not behind this barrier."""
        batch, ledger = waves.batch, self.waits.ledgers[waves.batch]
        log, here = self.logs[batch], np.zeros(batch.size, bool)
        log.epochs, here[waves.slots] = None, True
        for entry in log.unlanded:
            assert entry.tickets is not None
            late = ledger.outstanding(entry.queue, entry.tickets, entry.slots)
            if late.any():
                signals = batch.signals[entry.slots]
                entry.landed = np.where(late & here[entry.slots], signals, entry.landed)
            else:
                entry.tickets = None
        log.unlanded = [entry for entry in log.unlanded if entry.tickets is not None]
        for zone in log.zones:
            if zone.history:
                zone.history.signalled(ledger, here)

    def released(self, waves: Waves, phases: Phases) -> None:
        if log := self.logs.get(batch := waves.batch):
            log.epochs = None
            waits = np.where(batch.signals == ENDED, ENDED, batch.waits)
            passed = waits.reshape(batch.workgroups, -1).min(axis=1)
            self._close(log, passed.repeat(batch.waves_per_group))

    def finish(self, batch: Batch) -> None:
        if log := self.logs.pop(batch, None):
            self._close(log, np.full(batch.size, ENDED))

    def conclude(self) -> None:
        for batch in list(self.logs):
            self.finish(batch)

    def _close(self, log: Log, passed: Array) -> None:
        with self._judging(log):
            for zone in log.zones:
                zone.close(passed)

    @contextmanager
    def _judging(self, log: Log) -> Iterator[None]:
        """Report what the zones find, and that the check is incomplete if they reach a limit."""
        try:
            yield
        except (Incomplete, MemoryError) as error:
            self.report.give_up(self._pc, str(error) if isinstance(error, Incomplete) else None)
            self.logs.clear()
        for zone in log.zones:
            if zone.found:
                found, zone.found = Conflicts.joined(zone.found), []
                self._judge("races", zone, found.only(found.is_race))
                self._judge("waits", zone, found.only(~found.is_race))

    def _judge(self, kind: str, zone: Zone, conflicts: Conflicts) -> None:
        for pc in np.unique(conflicts.pc).tolist():
            if self.report.wants(kind, pc):
                self._blame(kind, zone, conflicts.only(conflicts.pc == pc))

    def _blame(self, kind: str, zone: Zone, found: Conflicts) -> None:
        batch, space = zone.batch, zone.space
        at = np.lexsort((~found.other_time, found.address, found.slot))[0]
        same = (found.other_time == found.other_time[at]) & (found.slot == found.slot[at])
        same &= found.other_slot == found.other_slot[at]
        pc, other_pc, address = int(found.pc[at]), int(found.other_pc[at]), int(found.address[at])
        site = self.report.site(pc, batch, found.slot[at], found.lane[same])
        other = self.report.site(other_pc, batch, found.other_slot[at], found.other_lane[same])
        (own_kind, _), (other_kind, queue) = self._made[pc, space], self._made[other_pc, space]
        place = place_name(batch.global_memory.space, space, address)
        action = f"a wave {_VERBS[own_kind]} {place}"
        if kind == "races":
            message = f"{action}, which another {_VERBS[other_kind]} with no barrier between"
            hint = "put a barrier between the two, or make both atomic"
        else:
            message = f"{action}, but another's store to it was not waited for before the barrier"
            counter = self.waits.ledgers[batch].queues[queue].counter
            hint = f"wait for {counter}(0) between the store and the barrier"
        self.report.add(kind, site, message, hint, other=other, **place_facts(space, address))

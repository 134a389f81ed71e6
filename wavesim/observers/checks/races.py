"""Finds accesses that conflict, and that the target's memory model does not order.

While the kernel runs, this only keeps a log (`history`, `footprints`, `zones`). That is sifted in
bulk (`disputes`), and what is left goes to the model (`conflicts`, `ordering`, `verdicts`).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from wavesim import limits
from wavesim.compiler import effects
from wavesim.compiler.effects import LDS, LOAD, SCRATCH, STORE, AccessKind, Space
from wavesim.compiler.steps import Step
from wavesim.machine.barriers import ENDED, WORKGROUP, Phases
from wavesim.machine.batch import Batch
from wavesim.machine.hooks import Access
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.accesses import Buffers, addresses, by_space
from wavesim.observers.checks.caches import GROUP, MODELS, Cache
from wavesim.observers.checks.counters import usage_of
from wavesim.observers.checks.disputes import Entry
from wavesim.observers.checks.footprints import Footprint, Pool, footprint_of
from wavesim.observers.checks.history import (
    Act,
    Event,
    Operation,
    PerWave,
    Progress,
    Sync,
    compact,
)
from wavesim.observers.checks.lanes import collision
from wavesim.observers.checks.report import Check, Report
from wavesim.observers.checks.uses import Program
from wavesim.observers.checks.verdicts import Verdicts
from wavesim.observers.checks.waits import Ledger, Waits
from wavesim.observers.checks.zones import Incomplete, Zone

_END = effects.Event.END


def _first_address(access: Access) -> int:
    every, active = np.broadcast_arrays(addresses(access), access.active.bits)
    return int(every.flat[active.argmax()])


class _Log:
    """What is kept of a batch while it runs."""

    def __init__(self, batch: Batch, ledger: Ledger, first: int) -> None:
        self.progress, self.first, self.barriers = Progress(batch, ledger), first, batch.barriers
        self.lds = Zone(batch.waves_per_group, batch.workgroups)
        # Each instruction's last load since the last barrier.
        self.loads: dict[
            Space, dict[tuple[int, int], Entry | Callable[[], Entry | None] | None]
        ] = {}
        self.refreshed = np.zeros(batch.size, np.int64)  # barriers passed at the last invalidation
        self._counts: tuple[Array, PerWave, PerWave, PerWave] | None = None

    def counts(self, slots: Array) -> tuple[Array, PerWave, PerWave, PerWave]:
        """The slots, and how many barriers they have signalled, passed, and refreshed after."""
        if self._counts is None or self._counts[0] is not slots:
            counters = self.barriers.signals, self.barriers.waits, self.refreshed
            signalled, passed, refreshed = (compact(x.take(slots)) for x in counters)
            self._counts = slots, signalled, passed, refreshed
        return self._counts

    def last_loads(self, space: Space) -> list[Entry]:
        loads = self.loads[space]
        loads.update({key: load() for key, load in loads.items() if callable(load)})
        return [load for load in loads.values() if isinstance(load, Entry)]

    def forget_counts(self) -> None:
        self._counts = None


class Races(Check):
    def __init__(self, report: Report, waits: Waits) -> None:
        self.report, self.waits = report, waits
        run = report.run
        self._is_lone = run.workgroups * run.waves_per_group == 1  # only its lanes can race
        self._logs: dict[Batch, _Log] = {}
        self._zones: dict[int, Zone] = {}  # by the number of a buffer
        self._operations: dict[tuple[int, AccessKind, Space], Operation] = {}
        self._pool, self._program = Pool(), Program(report.code)
        self._started = self._time = self._pc = 0
        self._accesses: list[Access] = []  # of the current step

    def start(self, batch: Batch) -> None:
        if not self._started:
            self._verdicts = Verdicts(self.report, batch)
            self._buffers = Buffers(batch.global_memory.space)
        if not self.report.incomplete:
            self._logs[batch] = _Log(batch, self.waits.ledgers[batch], self._started)
        self._started += batch.size

    def _tick(self) -> int:
        self._time += 1
        return self._time

    # Accesses

    def access(self, waves: Waves, access: Access) -> None:
        if access.space is not SCRATCH and access.active.any:
            self._accesses.append(access)

    def sees_end(self, step: Step) -> bool:
        """A wait or an invalidation does nothing in the engine."""
        orders = step.idle or step.traits.event is _END
        return bool(usage_of(step).queues) or (orders and not self._is_lone)

    def after(self, waves: Waves, step: Step) -> None:
        accesses, self._accesses, self._pc = self._accesses, [], waves.pc
        if not (log := self._logs.get(waves.batch)):
            return
        if not (accesses or self._is_lone):
            self._synchronise(waves, step, log)
        try:
            for access in accesses:
                for part in by_space(access):
                    if part.space is not SCRATCH:
                        self._record(self._operation(waves.pc, step, part), waves.slots, part, log)
                    elif waves.pc not in self._program.stack:
                        self._program.stack[waves.pc] = _first_address(part)
        except (Incomplete, MemoryError) as error:
            self._give_up(error)

    def _operation(self, pc: int, step: Step, access: Access) -> Operation:
        if (key := (pc, access.kind, access.space)) not in self._operations:
            self._program.spaces.setdefault(pc, set()).add(access.space)
            made = Operation(self.report.run, self._program, pc, step, *key[1:])
            self._operations[key] = made
            self._verdicts.loads += [made] * made.returns
        return self._operations[key]

    def _record(self, operation: Operation, slots: Array, access: Access, log: _Log) -> None:
        space, loads = access.space, log.loads.setdefault(access.space, {})
        key = operation.pc, access.base if space is LDS else 0  # `ds_load_2addr` makes two
        # Where no other wave can see the memory, only a store needs the addresses of a load.
        is_private = self._is_lone or (space is LDS and log.lds.group == 1)
        make = partial(self._entry, operation, slots, access, log)
        if is_private and access.kind is LOAD:
            loads[key] = make
            return
        if not (entry := make()):
            return
        if access.kind is LOAD:
            loads[key] = entry
        elif access.kind is STORE and (lanes := collision(entry, partial(log.last_loads, space))):
            self._verdicts.collision(entry, lanes)
        if not is_private:
            self._keep(entry, log)

    def _entry(self, operation: Operation, slots: Array, access: Access, log: _Log) -> Entry | None:
        if not (footprint := self._footprint(len(slots), access)):
            return None
        _, signalled, passed, refreshed = log.counts(slots)
        event = Event(self._tick(), log.first, slots, signalled, passed)
        if operation.may_be_stale:
            event.opened = 0 if operation.is_scalar else refreshed
        if operation.is_in_order and access.space is not LDS:
            event.closed = signalled
        return Entry(operation, event, footprint)

    def _keep(self, entry: Entry, log: _Log) -> None:
        operation, event, footprint = entry.operation, entry.event, entry.footprint
        if operation.kind is not LOAD:
            self._verdicts.note_writers(entry, self._started)
        log.progress.watch(event, operation.queue)
        for zone, part in self._reached(footprint, operation.space, log):
            zone.add(Entry(operation, event, part))
            if zone.is_full:
                self._verdicts.hear(zone)
                zone.thin_out()
            if zone.weight + self._verdicts.nbytes > limits.CHECK_STATE_BYTES:
                raise MemoryError

    def _footprint(self, waves: int, access: Access) -> Footprint | None:
        words = access.words if access.kind is STORE else ()
        if access.space is not LDS:
            return footprint_of(access, waves, words, self._pool)
        footprint = footprint_of(access, waves, words, None)
        if footprint.high <= self.report.run.lds_size:
            return footprint
        inside = access.active.where(addresses(access) < self.report.run.lds_size)
        if not inside.any:  # compilers mask lanes by such addresses
            return None
        return footprint_of(access._replace(active=inside), waves, words, None)

    def _reached(
        self, footprint: Footprint, space: Space, log: _Log
    ) -> Iterator[tuple[Zone, Footprint]]:
        if space is LDS:
            yield log.lds, footprint
            return
        buffers = self._buffers
        is_in_one = footprint.high <= buffers.ends[buffers.number(footprint.low)]
        for part in [footprint] if is_in_one else footprint.split(np.array(buffers.starts)):
            if (number := buffers.number(part.low)) not in self._zones:
                self._zones[number] = Zone(log.lds.group)
            yield self._zones[number], part

    # Waits, fences and barriers

    def _synchronise(self, waves: Waves, step: Step, log: _Log) -> None:
        usage = usage_of(step)
        if usage.waits or usage.sum_wait:
            log.progress.update(self._tick())
        elif step.traits.event is _END:
            ending = np.zeros(waves.batch.size, bool)
            ending[waves.slots] = True
            log.progress.update(self._tick(), ending)
            self._note(Act.END, waves, log)
        elif not step.instruction.operands:
            model = MODELS[waves.batch.target.memory_model]
            if model.writes_back(step.instruction):
                event = self._note(Act.WRITE_BACK, waves, log)
                log.progress.watch(event, usage.queues[0])
            if caches := model.invalidated(step.instruction):
                self._note(Act.INVALIDATE, waves, log, caches=caches)
                if any(cache.apart is GROUP for cache in caches):
                    log.refreshed[waves.slots] = log.barriers.waits[waves.slots]
                    log.forget_counts()

    def _note(
        self,
        act: Act,
        waves: Waves,
        log: _Log,
        phases: Phases | None = None,
        caches: tuple[Cache, ...] = (),
    ) -> Event:
        event, barrier = Event(self._tick(), log.first, self._pool.shared(waves.slots), 0), None
        if phases:
            first = int(phases.numbers[0])
            barrier = phases.kind, first, self._pool.shared(phases.numbers - first)
        self._verdicts.syncs.append(Sync(act, event, barrier, caches))
        return event

    def signalled(self, waves: Waves, phases: Phases) -> None:
        if (log := self._logs.get(waves.batch)) and not self._is_lone:
            log.progress.update(self._tick())  # a full counter completes accesses without a wait
            log.progress.signals[waves.slots] = log.barriers.signals[waves.slots]
            log.forget_counts()
            self._note(Act.SIGNAL, waves, log, phases)

    def released(self, waves: Waves, phases: Phases) -> None:
        if not (log := self._logs.get(waves.batch)):
            return
        log.loads.clear()
        log.forget_counts()
        if self._is_lone:
            return
        self._note(Act.PASS, waves, log, phases)
        if phases.kind is WORKGROUP and log.lds.entries:
            barriers = log.barriers
            waits = np.where(barriers.signals == ENDED, ENDED, barriers.waits)
            passed = waits.reshape(barriers.workgroups, -1).min(axis=1).repeat(barriers.width)
            behind = log.lds.behind(passed)
            if 2 * len(behind) >= len(log.lds.entries):
                self._review(log.lds)
                log.lds.drop(behind)

    # The end

    def _review(self, zone: Zone) -> None:
        try:
            self._verdicts.hear(zone)
        except MemoryError as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self.report.give_up(self._pc, str(error) if isinstance(error, Incomplete) else None)
        self._logs.clear()
        self._zones.clear()
        self._verdicts.dismiss()

    def finish(self, batch: Batch) -> None:
        if log := self._logs.pop(batch, None):
            self._review(log.lds)

    def conclude(self) -> None:
        for batch in list(self._logs):
            self.finish(batch)
        while self._zones:
            self._review(self._zones.popitem()[1])
        if self._started:
            self._verdicts.conclude()

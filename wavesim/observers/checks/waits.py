"""Finds registers that are used while a load into them is outstanding.

Each operation takes a ticket from its queue, and is complete once a wait has retired that ticket.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavesim.compiler.steps import Step
from wavesim.isa.instruction import M0
from wavesim.machine.batch import Batch
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.counters import SCHEMES, SumWait, Usage, usage_of
from wavesim.observers.checks.registers import (
    Relative,
    halves,
    members,
    register_name,
    relative_of,
    waves_by_value,
)
from wavesim.observers.checks.report import Check, Report


class Load(NamedTuple):
    """An instruction that loads registers, and its latest ticket in each wave of a batch."""

    pc: int
    queue: str
    registers: int
    tickets: Array


Rows = Array | slice | int
Loads = dict[tuple[int, str], Load]


class Ledger:
    """For each queue and wave of a batch: the last tickets given and retired."""

    def __init__(self, batch: Batch) -> None:
        scheme = SCHEMES[batch.target.wait_counters]
        self.queues, self.kinds = scheme.queues, frozenset(scheme.joins)
        self.issued, self.retired = (
            {name: np.zeros(batch.size, np.int64) for name in self.queues} for _ in range(2)
        )
        self.loads: Loads = {}

    def outstanding(self, queue: str, tickets: Array, slots: Rows) -> Array:
        late: Array = tickets > self.retired[queue][slots]
        if self.queues[queue].ordered and late.any():
            late &= tickets > self.issued[queue][slots] - self.queues[queue].depth
        return late

    def retire(self, queue: str, slots: Rows, tickets: Array) -> None:
        retired = self.retired[queue]
        retired[slots] = np.maximum(retired[slots], tickets)


class Waits(Check):
    """It also keeps the ledgers from which the checks of memory learn which stores have landed."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.ledgers: dict[Batch, Ledger] = {}
        self.usage = Usage(0, 0, (), {}, False)  # of the current step, if it touches memory
        self._waves: Waves | None = None
        self._loads: Loads = {}  # those that may be outstanding in these waves
        self._registers = 0  # and theirs

    def start(self, batch: Batch) -> None:
        self.ledgers[batch] = Ledger(batch)

    def finish(self, batch: Batch) -> None:
        del self.ledgers[batch]

    def sees_start(self, step: Step) -> bool:
        return not step.idle or any(usage_of(step))

    def before(self, waves: Waves, step: Step) -> bool:
        if waves is not self._waves:
            self._turn_to(waves)
        usage = self.usage = usage_of(step)
        if step.traits.alone and self._registers and (relative := relative_of(step)):
            self._check_relative(waves, usage, relative)
        elif (usage.reads | usage.writes) & self._registers:
            self._check(waves, usage)
        if usage.queues:
            self._issue(waves, usage)
        elif usage.waits:
            self._wait(usage.waits)
        elif usage.sum_wait:
            self._wait_for_sum(waves, usage.sum_wait)
        return False

    def _turn_to(self, waves: Waves) -> None:
        ledger = self._ledger = self.ledgers[waves.batch]
        self._waves = waves
        self._slots: Rows = slice(None) if waves.size == waves.batch.size else waves.slots
        if waves.size == 1:
            self._slots = waves.slots.item()  # NumPy's scalars are faster than its arrays
        ledger.loads = {
            key: load
            for key, load in ledger.loads.items()
            if (load.tickets > ledger.retired[load.queue]).any()
        }
        self._keep(ledger.loads.copy())

    def _keep(self, loads: Loads) -> None:
        self._loads, self._registers = loads, 0
        for load in loads.values():
            self._registers |= load.registers

    def _issue(self, waves: Waves, usage: Usage) -> None:
        ledger, slots = self._ledger, self._slots
        for queue in usage.queues:
            issued = ledger.issued[queue]
            tickets = issued[slots] = issued[slots] + 1
            if usage.writes and "waits" in self.report.kinds:
                key = (waves.pc, queue)
                if key not in ledger.loads:
                    ledger.loads[key] = Load(*key, usage.writes, np.zeros_like(issued))
                load = self._loads[key] = ledger.loads[key]
                load.tickets[slots] = tickets
                self._registers |= usage.writes

    def _wait(self, waits: dict[str, int]) -> None:
        ledger, slots = self._ledger, self._slots
        for queue, count in waits.items():
            ledger.retire(queue, slots, ledger.issued[queue][slots] - count)
        if self._loads:
            self._keep({key: load for key, load in self._loads.items() if waits.get(key[1], 1)})

    def _wait_for_sum(self, waves: Waves, wait: SumWait) -> None:
        ledger = self._ledger
        for value, slots in waves_by_value(waves, wait.register, waves.slots):
            count = (value + wait.constant) & 63
            for name, queue in ledger.queues.items():
                if queue.counter == wait.counter and (queue.ordered or count == 0):
                    ledger.retire(name, slots, ledger.issued[name][slots] - count)

    def _check(self, waves: Waves, usage: Usage) -> None:
        ledger, slots, left = self._ledger, self._slots, self._loads.copy()
        for key, load in self._loads.items():
            queue = ledger.queues[load.queue]
            follows = usage.queues == (load.queue,) and queue.ordered and queue.writes_in_order
            if load.registers & (usage.reads if follows else usage.reads | usage.writes):
                del left[key]
                if ledger.outstanding(load.queue, load.tickets[slots], slots).any():
                    self._blame(waves, usage, load, np.True_)
        self._keep(left)

    def _check_relative(self, waves: Waves, usage: Usage, relative: Relative) -> None:
        """The registers that M0 selects take the place of those that are named."""
        named_reads, named_writes = map(halves, relative.sets(waves, 0))
        m0 = np.broadcast_to(waves.s[M0], (waves.size, 1))[:, 0]
        for value in np.unique(m0).tolist():
            reads, writes = map(halves, relative.sets(waves, value))
            own = usage._replace(
                reads=usage.reads & ~named_reads | reads,
                writes=usage.writes & ~named_writes | writes,
            )
            for load in self._loads.values():
                if load.registers & (own.reads | own.writes):
                    self._blame(waves, own, load, m0 == value)

    def _blame(self, waves: Waves, usage: Usage, load: Load, users: Array | np.bool_) -> None:
        """Report the load if it is outstanding in any of the waves that are `users` of it."""
        ledger, slots, queue = self._ledger, waves.slots, self._ledger.queues[load.queue]
        tickets = load.tickets[slots]
        late = ledger.outstanding(load.queue, tickets, slots) & users
        load.tickets[slots[late]] = 0  # later uses are the same bug
        if not (late.any() and self.report.wants("waits", waves.pc)):
            return
        site, row = self.report.first(waves, late[:, None], by_lane=False)
        read = load.registers & usage.reads
        shared = read or load.registers & usage.writes
        name = register_name(members(shared)[0] // 2, waves.batch.target)
        younger = ledger.issued[load.queue][slots[row]] - tickets[row]
        hint = f"wait for {queue.counter}({younger if queue.ordered else 0}) first"
        self.report.add(
            "waits",
            site,
            f"{name} is {'read' if read else 'overwritten'} while a load into it is outstanding",
            hint if queue.ordered else f"{hint}: such loads return in any order",
            other=self.report.site(load.pc),
        )

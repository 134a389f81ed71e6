"""Finds races between the waves of a workgroup, and stores that miss the barrier after them."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from wavesim import limits
from wavesim.batch import ENDED, Batch
from wavesim.blocks import Step
from wavesim.checks import history
from wavesim.checks.accesses import Buffers, by_space
from wavesim.checks.counters import Usage
from wavesim.checks.findings import Site
from wavesim.checks.history import ATOMIC, READ, WATCH, WRITE, Entry, Touches
from wavesim.checks.ordering import ordered_by_atomics, spins
from wavesim.checks.report import Check, Report, place_facts, place_name
from wavesim.checks.waits import Waits
from wavesim.numerics.lanes import Array
from wavesim.observers import Access
from wavesim.state import Waves

SIGNALS = frozenset(["s_barrier", "s_barrier_signal", "s_barrier_signal_isfirst"])
_VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}


def role_of(access: Access, usage: Usage) -> int:
    if access.kind == "load":
        return WATCH if usage.coherent else READ
    return ATOMIC if usage.coherent or access.kind == "atomic" else WRITE


@dataclass
class Log:
    buffers: Buffers
    entries: list[Entry] = field(default_factory=list)
    weight: int = 0
    examined: bool = True
    is_cut: bool = False  # it has been full, and not empty since
    epochs: tuple[Waves, Array, Array] | None = None  # those of the waves that ran last

    def keep(self, entries: list[Entry]) -> None:
        self.entries, self.weight = entries, sum(entry.weight for entry in entries)
        self.is_cut &= bool(entries)


class Races(Check):
    def __init__(self, report: Report, waits: Waits) -> None:
        self.report, self.waits = report, waits
        self.logs: dict[Batch, Log] = {}
        self._spinning: dict[int, bool] = {}

    def start(self, batch: Batch) -> None:
        self.logs[batch] = Log(Buffers(batch.global_memory.space))

    def before(self, waves: Waves, step: Step) -> bool:
        self._step = step
        return False

    def access(self, waves: Waves, access: Access) -> None:
        log = self.logs[waves.batch]
        for part in by_space(access):
            if part.space != "scratch" and part.active.any:
                log.entries.append(self._entry(waves, part, log))
                log.weight, log.examined = log.weight + log.entries[-1].weight, False
        if log.weight > limits.CHECK_HISTORY_BYTES:
            log.is_cut = True
            self._examine(waves.batch)
            self._forget(log)

    def _entry(self, waves: Waves, access: Access, log: Log) -> Entry:
        batch, slots, usage, pc = waves.batch, waves.slots, self.waits.usage, waves.pc
        role, tickets = role_of(access, usage), None
        queue = usage.queues[-1 if access.space == "ds" else 0]
        if role == READ:
            if pc not in self._spinning:
                self._spinning[pc] = spins(self.report.code, self._step, pc)
            role = WATCH if self._spinning[pc] else READ
        elif role != WATCH and (access.space == "ds" or self.report.allowance.spans_units):
            tickets = self.waits.ledgers[batch].issued[queue][slots]
        if log.epochs is None or log.epochs[0] is not waves:
            log.epochs = waves, batch.signals[slots], batch.waits[slots]
        _, signals, waits = log.epochs
        acquires = role == WATCH or (access.kind == "atomic" and bool(usage.writes))
        access = access if role == WRITE else access._replace(words=())
        return Entry(pc, role, acquires, access, slots, signals, waits, signals, queue, tickets)

    def after(self, waves: Waves, step: Step) -> None:
        if step.instruction.mnemonic in SIGNALS:
            self._signalled(waves)

    def _signalled(self, waves: Waves) -> None:
        """A store that is still outstanding is not behind this barrier."""
        batch, ledger = waves.batch, self.waits.ledgers[waves.batch]
        log, here = self.logs[batch], np.zeros(batch.size, bool)
        log.epochs, here[waves.slots] = None, True
        for entry in log.entries if "waits" in self.report.kinds else ():
            if entry.tickets is not None:
                late = ledger.outstanding(entry.queue, entry.tickets, entry.slots)
                if late.any():
                    signals = batch.signals[entry.slots]
                    entry.landed = np.where(late & here[entry.slots], signals, entry.landed)
                else:
                    entry.tickets = None

    def released(self, waves: Waves) -> None:
        batch, log = waves.batch, self.logs[waves.batch]
        log.epochs = None
        self._examine(batch)
        if log.entries:
            waits = np.where(batch.signals == ENDED, ENDED, batch.waits)
            passed = waits.reshape(batch.workgroups, -1).min(axis=1).repeat(batch.waves_per_group)
            log.keep([e for e in log.entries if (e.landed >= passed[e.slots]).any()])

    def finish(self, batch: Batch) -> None:
        self._examine(batch)
        del self.logs[batch]

    def conclude(self) -> None:
        for batch in self.logs:
            self._examine(batch)

    @staticmethod
    def _forget(log: Log) -> None:
        """Halve the log, from its start. Reads go first: no order between others rests on them."""
        excess, kept = log.weight // 2, []
        for entry in log.entries:
            if excess > 0 and entry.role == READ:
                excess -= entry.weight
            else:
                kept.append(entry)
        weights = np.cumsum([0, *(entry.weight for entry in kept)])
        log.keep(kept[weights.searchsorted(excess) :])

    def _examine(self, batch: Batch) -> None:
        log, width = self.logs[batch], batch.waves_per_group
        if log.examined:
            return
        log.examined, entries = True, log.entries
        for space in ("ds", "global"):
            for zone in history.zones(entries, space, log.buffers, self.report.allowance.lds_size):
                windows = history.shared_touches(entries, zone, width)
                while self._may_find(entries, zone) and (window := next(windows, None)):
                    is_cut = window.is_cut or log.is_cut
                    self._judge(batch, *history.conflicts(entries, window.touches, width, is_cut))

    def _may_find(self, entries: list[Entry], zone: history.Zone) -> bool:
        """Comparing is dear, and pointless once each place has been reported."""
        late = any(entries[number].landed is not entries[number].signals for number, _ in zone)
        kinds = ("races", "waits") if late else ("races",)
        return any(self.report.wants(kind, entries[n].pc) for n, _ in zone for kind in kinds)

    def _judge(self, batch: Batch, first: Touches, second: Touches) -> None:
        entries = self.logs[batch].entries
        for kind, suspect in (
            ("races", first.signals >= second.waits),
            ("waits", (first.signals < second.waits) & (first.landed >= second.waits)),
        ):
            suspect &= np.array([self.report.wants(kind, e.pc) for e in entries])[second.entry]
            earlier, later = first.only(suspect), second.only(suspect)
            if kind == "races" and later.slot.size:
                unordered = ~ordered_by_atomics(entries, batch, earlier, later)
                earlier, later = earlier.only(unordered), later.only(unordered)
            for number in np.unique(later.entry).tolist():
                if self.report.wants(kind, entries[number].pc):
                    own = later.entry == number
                    self._blame(kind, batch, earlier.only(own), later.only(own))

    def _blame(self, kind: str, batch: Batch, first: Touches, second: Touches) -> None:
        entries = self.logs[batch].entries
        at = np.lexsort((-first.entry, second.address, second.slot))[0]
        earlier, later = entries[first.entry[at]], entries[second.entry[at]]
        same = (first.entry == first.entry[at]) & (first.slot == first.slot[at])
        same &= second.slot == second.slot[at]

        def site(entry: Entry, touches: Touches) -> Site:
            return self.report.site(entry.pc, batch, touches.slot[at], touches.lane[same])

        space, address = later.access.space, int(second.address[at])
        place = place_name(batch.global_memory.space, space, address)
        action = f"a wave {_VERBS[later.access.kind]} {place}"
        if kind == "races":
            message = (
                f"{action}, which another {_VERBS[earlier.access.kind]} with no barrier between"
            )
            hint = "put a barrier between the two, or make both atomic"
        else:
            message = f"{action}, but another's store to it was not waited for before the barrier"
            queues = self.waits.ledgers[batch].queues
            counter = queues[earlier.queue].counter
            hint = f"wait for {counter}(0) between the store and the barrier"
        facts = place_facts(space, address)
        self.report.add(
            kind, site(later, second), message, hint, other=site(earlier, first), **facts
        )

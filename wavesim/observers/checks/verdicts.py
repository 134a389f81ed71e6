"""Takes disputed accesses to the model, and turns what that finds into findings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from wavesim.compiler.effects import LOAD, STORE, UPDATE
from wavesim.machine.batch import Batch
from wavesim.machine.memory.places import place_name
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.caches import DEVICE, GROUP, MODELS, SCALAR_CACHE, UNIT
from wavesim.observers.checks.counters import SCHEMES
from wavesim.observers.checks.disputes import Case, Cases, Entry, Touch
from wavesim.observers.checks.findings import Site
from wavesim.observers.checks.history import Event, Layout, Operation, Sync, of_row
from wavesim.observers.checks.lanes import Collision
from wavesim.observers.checks.lulls import Lulls
from wavesim.observers.checks.ordering import Lack, Replay, Violation
from wavesim.observers.checks.registers import members
from wavesim.observers.checks.report import Report, place_facts
from wavesim.observers.checks.zones import Zone

_MOST_REPLAYED = 1 << 14  # accesses at a time: each is a bit in every set of the model
_NOBODY = np.zeros(0, bool)
_VERBS = {LOAD: "reads", STORE: "writes", UPDATE: "updates"}
_NOUNS = {LOAD: "load", STORE: "store", UPDATE: "atomic"}


@dataclass
class _Copies:
    """Loads that raced with a store, but only copy a load of the wave that stores."""

    example: Violation
    load: Operation
    waves: set[int] = field(default_factory=set)


class Verdicts:
    def __init__(self, report: Report, batch: Batch) -> None:
        """`batch` is the first. Its slots go on counting through the whole launch."""
        self.report, self.batch, self.model = report, batch, MODELS[batch.target.memory_model]
        width, near = batch.waves_per_group, GROUP if report.run.spans_units else UNIT
        self.layout = Layout(width, width * max(batch.barriers.cluster_size, 1), near)
        self.syncs: list[Sync] = []
        self.loads: list[Operation] = []  # every instruction that has returned something
        self._writers: dict[int, Array] = {}  # by address: whether each wave has written there
        self._has_failed, self.nbytes = False, 0
        self._heard: set[frozenset[Operation]] = set()
        self._reported: set[tuple[Operation, Operation, Lack]] = set()
        self._idle: dict[Event, Array] = {}
        self._pending: list[Cases] = []
        self._copies: dict[tuple[int, int], _Copies] = {}

    def hear(self, zone: Zone) -> None:
        """Without flags there is no need to wait for the rest of the run.

        Once it has failed, only instructions that were not heard together are worth the time.
        """
        operations = frozenset(entry.operation for entry in zone.entries)
        if self._has_failed and operations in self._heard and self._is_flagless():
            return
        self._heard.add(operations)
        for cases in zone.review():
            if cases.may_race and self._is_flagless():
                self._replay([cases], [])
                if self._has_failed:
                    return
            else:
                self._pending.append(cases)
                self.nbytes += cases.nbytes

    def conclude(self) -> None:
        if any(cases.may_race for cases in self._pending):
            self._idle = Lulls(self._pending, self.syncs, self.layout.group).idle
            self._replay(self._pending, [case for each in self._pending for case in each.flags()])
        for copies in self._copies.values():
            if self._are_used(copies):
                self._report(copies.example)
        self._pending, self._copies = [], {}

    def dismiss(self) -> None:
        """The log has a gap, in which a flag may have ordered what is still to be heard."""
        self._pending = []

    def _replay(self, found: Sequence[Cases], flags: list[Case]) -> None:
        """A part at a time, until one fails. Of the rest, a sample will then do."""
        for chunk in _chunks(case for cases in found for case in cases.disputed()):
            self._replay_chunk(chunk, flags)
            if self._has_failed:
                samples = (case for cases in found for case in cases.samples())
                for sample in islice(_chunks(samples), 1):
                    self._replay_chunk(sample, flags)
                return

    def _replay_chunk(self, chunk: list[Case], flags: list[Case]) -> None:
        for violation in Replay(self.layout, self.model, self._idle).violations(
            chunk, flags, self.syncs
        ):
            if not self._is_copy(violation):
                self._report(violation)

    # Triton has every wave that holds a copy of an element load it, and only one of them store it.

    def _is_copy(self, violation: Violation) -> bool:
        load, store = sorted(violation[1:3], key=lambda touch: touch.operation.kind is STORE)
        reader, writer = load.operation, store.operation
        if (reader.kind, writer.kind) != (LOAD, STORE) or violation.apart > GROUP:
            return False
        uses = reader.uses.in_wave
        if uses.steers or not uses.is_whole or writer.pc not in uses.stores:
            return False
        # The violation names one wave, and the workgroup's other readers count too.
        width, touches = self.layout.group, violation.case.touches
        readers = {x.wave for x in touches if x.operation is reader}
        if store.wave not in readers:
            return False
        copies = self._copies.setdefault((reader.pc, writer.pc), _Copies(violation, reader))
        first = store.wave - store.wave % width
        copies.waves |= readers.intersection(range(first, first + width)) - {store.wave}
        return True

    def _are_used(self, copies: _Copies) -> bool:
        tables = [
            self._writers[pc] for pc in self._writers.keys() & copies.load.uses.in_wave.stores
        ]
        return any(copies.waves.intersection(np.flatnonzero(table).tolist()) for table in tables)

    def note_writers(self, entry: Entry, waves: int) -> None:
        """`waves` have started."""
        table = self._writers.get(entry.operation.pc, _NOBODY)
        if len(table) < waves:
            table = self._writers[entry.operation.pc] = np.append(table, np.zeros(waves, bool))
        table[entry.waves()] = True

    # Findings

    def _site(self, touch: Touch) -> Site:
        return self.report.site(touch.operation.pc, self.batch, touch.wave, members(touch.lanes))

    def _place(self, operation: Operation, address: int) -> str:
        return place_name(self.batch.global_memory.space, operation.space, address)

    def collision(self, store: Entry, found: Collision) -> None:
        operation, (load, slot, lanes, address) = store.operation, found
        if not self.report.wants("races", operation.pc):
            return
        place, wave = self._place(operation, address), slot + store.event.first
        if load:
            what = f"load {place} and then store to it together, so only one's change is kept"
            hint = "use an atomic, or let one lane do it"
        else:
            what = f"store different values to {place}, so only one is kept"
            hint = "give each lane its own place, use an atomic, or let one lane do it"
        self.report.add(
            "races",
            self.report.site(operation.pc, self.batch, wave, lanes[0 if load else 1 :]),
            f"lanes of one wave {what}",
            hint,
            other=self.report.site(
                (load or store).operation.pc, self.batch, wave, lanes if load else lanes[:1]
            ),
            **place_facts(operation.space, address),
        )

    def _report(self, violation: Violation) -> None:
        case, first, second = violation[:3]
        if (key := (first.operation, second.operation, violation.lack)) in self._reported:
            return
        self._reported.add(key)
        kind = self._kind(violation)
        self._has_failed |= kind in self.report.kinds
        if self.report.wants(kind, second.operation.pc):
            message, hint = self._explain(violation, self._place(second.operation, case.address))
            facts = place_facts(second.operation.space, case.address)
            self.report.add(
                kind, self._site(second), message, hint, other=self._site(first), **facts
            )

    def _crosses_barrier(self, violation: Violation) -> bool:
        first, second = (of_row(touch.event.signalled, touch.row) for touch in violation[1:3])
        return (violation.apart <= GROUP and first < second) or self._is_flagless()

    def _is_flagless(self) -> bool:
        return not any(load.acquires for load in self.loads)

    def _kind(self, violation: Violation) -> str:
        """A wait that a flag lacks concerns both checks."""
        if violation.lack is not Lack.WAIT:
            return "races"
        is_waits = "waits" in self.report.kinds or self._crosses_barrier(violation)
        return "waits" if is_waits else "races"

    def _counter(self, queue: str) -> str:
        return SCHEMES[self.batch.target.wait_counters].queues[queue].counter

    def _explain(self, violation: Violation, place: str) -> tuple[str, str]:
        first, second = violation.first.operation, violation.second.operation
        action, noun = f"a wave {_VERBS[second.kind]} {place}", _NOUNS[first.kind]
        theirs = f"another's {noun} {'of' if first.kind is LOAD else 'to'} it"
        between = "barrier" if self._crosses_barrier(violation) else "flag"
        match violation.lack:
            case Lack.WAIT:
                return (
                    f"{action}, but {theirs} was not waited for before the {between}",
                    f"wait for {self._counter(first.queue)}(0) between the {noun} and the {between}"
                    + self._and_write_back(violation)
                    + ", as a release fence does" * (between == "flag"),
                )
            case Lack.WRITE_BACK:
                return (
                    f"{action}, but {theirs} was not written back before the flag",
                    f"put {self.model.write_back_cure} and a wait for it between the store and the "
                    "flag, as a release fence of the device's scope does",
                )
            case Lack.WAIT_FOR_WRITE_BACK:
                return (
                    f"{action}, but the write-back of {theirs} was not waited for before the flag",
                    f"wait for {self._counter(first.queue)}(0) after {self.model.write_back_cure}; "
                    "clang 19 and 22 drop that wait if nothing else is outstanding",
                )
            case Lack.INVALIDATION:
                caches = violation.caches[::-1]
                widest = {cache.invalidations: cache.cure for cache in violation.caches}
                cures = " and ".join(reversed(widest.values()))
                how = (
                    "or use a vector load" if SCALAR_CACHE in caches else "as an acquire fence does"
                )
                return (
                    f"{action} from a cache that was not invalidated after {theirs}",
                    f"put {cures} between the {between} and the load, {how}",
                )
        return self._explain_race(violation, place)

    def _and_write_back(self, violation: Violation) -> str:
        first = violation.first.operation
        is_kept_back = violation.apart is DEVICE and first.kind is STORE and first.reach < DEVICE
        cure = self.model.write_back_cure
        return f", after {cure}" if cure and is_kept_back else ""

    def _explain_race(self, violation: Violation, place: str) -> tuple[str, str]:
        both = first, second = violation.first.operation, violation.second.operation
        action = f"a wave {_VERBS[second.kind]} {place}"
        narrow = [one for one in both if one.reach < violation.apart]
        is_flag = any(one.kind is LOAD and one.uses.polls for one in both)
        if narrow and (is_flag or all(one.is_marked for one in narrow)):
            scope = "workgroup" if violation.apart <= GROUP else "device"
            return (
                f"{action}, which another {_VERBS[first.kind]}, but the "
                f"{_NOUNS[narrow[0].kind]} does not reach past the caches between them",
                f"make both atomic, with the scope of the {scope}",
            )
        note = "; volatile orders nothing" * all(one.is_volatile for one in both)
        if violation.apart <= GROUP:
            return (
                f"{action}, which another {_VERBS[first.kind]} with no barrier between",
                f"put a barrier between the two, or make both atomic{note}",
            )
        if first.kind is second.kind is STORE and violation.second.changes:
            hint = "give each workgroup its own place, or use an atomic"
            return f"two workgroups write different values to {place}", hint
        return (
            f"{action}, which another workgroup {_VERBS[first.kind]} with nothing to order them",
            f"use an atomic, a flag with a release and an acquire, or separate launches{note}",
        )


def _chunks(cases: Iterable[Case]) -> Iterator[list[Case]]:
    chunk, count = [], 0
    for case in cases:
        chunk.append(case)
        count += len(case.touches)
        if count >= _MOST_REPLAYED:
            yield chunk
            chunk, count = [], 0
    if chunk:
        yield chunk

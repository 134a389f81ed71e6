"""Finds a wave that overtakes its own access to memory, by a path that does not keep the order."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavesim.compiler.effects import GLOBAL, LDS, LOAD, UPDATE, Space
from wavesim.compiler.steps import Step
from wavesim.limits import CHECK_STALE_STORES
from wavesim.machine.batch import Batch
from wavesim.machine.hooks import Access
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.accesses import addresses, by_space
from wavesim.observers.checks.counters import usage_of
from wavesim.observers.checks.report import Check, Report, place_facts
from wavesim.observers.checks.waits import Ledger, Waits

_IN_LDS = {"ds", "flat load", "flat store"}
_VECTOR = {"load", "store", "flat load", "flat store"}
_ASYNC = {"async load", "async store"}
# For each space and kind of operation, the kinds that can get there before it.
_PASSED_BY = {
    (LDS, "load to lds"): _IN_LDS,
    (LDS, "async load"): _IN_LDS | _ASYNC | {"tensor"},
    (LDS, "async store"): _IN_LDS | {"async load", "tensor"},
    (LDS, "tensor"): _IN_LDS | _ASYNC,
    (GLOBAL, "async store"): _VECTOR | {"scalar", "tensor"},
    (GLOBAL, "tensor"): _VECTOR | _ASYNC | {"scalar"},
}
# These matter only as writers. What overwrites the source of such a load is far slower than it.
_WRITES_PASSED_BY = _PASSED_BY | {
    **{(LDS, kind): {"async store", "tensor"} for kind in _IN_LDS},
    **{(GLOBAL, kind): {"scalar", "tensor"} for kind in _VECTOR},
}
_SCALAR_LINE = 64  # bytes
_FAR = 1 << 62
_ROWS_AT_ONCE = 256


class Span(NamedTuple):
    """From the first byte to past the last, for each wave."""

    low: Array
    high: Array


class Footprint:
    """The bytes of one access. Most are judged by their extent alone, and many not at all."""

    def __init__(self, access: Access, slots: Array) -> None:
        self.access, self.slots, self.size = access._replace(words=()), slots, access.size

    def starts(self) -> Array:
        """By wave and lane. An inactive lane is far from everything."""
        active = self.access.active
        every = addresses(self.access)
        shape = (len(self.slots), active.wave_size)
        return np.broadcast_to(every if active.all else np.where(active.bits, every, _FAR), shape)

    @cached_property
    def extent(self) -> tuple[int, int]:
        every = addresses(self.access)
        return int(every.min()), int(every.max()) + self.size

    @cached_property
    def span(self) -> Span:
        starts = self.starts()
        return Span(starts.min(axis=1), (starts % _FAR).max(axis=1) + self.size)

    def nears(self, extent: tuple[int, int]) -> bool:
        return self.extent[0] < extent[1] and extent[0] < self.extent[1]

    def overlap(self, earlier: Footprint, among: Array) -> tuple[int, int, Array] | None:
        """The first wave whose lanes touch bytes of an earlier access, if that is in one of the
        rows `among`: its row here and there, and where each lane does so, or -1."""
        _, rows, others = np.intersect1d(self.slots, earlier.slots, True, return_indices=True)
        low, high = (edge[rows] for edge in self.span)
        near = among[others] & (low < earlier.span.high[others]) & (earlier.span.low[others] < high)
        if not near.any():
            return None
        theirs = earlier.starts()[others]
        near &= ((theirs < high[:, None]) & (theirs + earlier.size > low[:, None])).any(axis=1)
        candidates, starts = np.flatnonzero(near), self.starts()
        for first in range(0, len(candidates), _ROWS_AT_ONCE):
            chosen = candidates[first : first + _ROWS_AT_ONCE]
            own, other = starts[rows[chosen], :, None], theirs[chosen, None, :]
            meets = (own < other + earlier.size) & (other < own + self.size) & (own < _FAR)
            if meets.any():
                at = meets.any(axis=(1, 2)).argmax()
                places = np.where(meets[at], np.maximum(own[at], other[at]), -1).max(axis=1)
                return int(rows[chosen[at]]), int(others[chosen[at]]), places
        return None


@dataclass(eq=False)
class Transfer:
    pc: int
    queue: str
    tickets: Array
    footprint: Footprint
    writes: bool

    def late(self, ledger: Ledger) -> Array:
        return ledger.outstanding(self.queue, self.tickets, self.footprint.slots)


@dataclass(eq=False)
class Log:
    """Of one batch."""

    ledger: Ledger
    # By their space and by the kind of operation that could pass them.
    flying: dict[tuple[Space, str], list[Transfer]] = field(
        default_factory=lambda: defaultdict(list)
    )
    room: int = 0  # for so many more, before those that are complete are dropped
    arrivals: list[Transfer] = field(default_factory=list)  # at barriers in LDS
    # The lines that each scalar load has brought into its cache, and the stores to them since.
    cached: dict[int, tuple[tuple[int, int], Span]] = field(default_factory=dict)
    stale: list[tuple[Transfer, Array]] = field(default_factory=list)

    def tidy(self) -> None:
        for transfers in self.flying.values():
            transfers[:] = [each for each in transfers if each.late(self.ledger).any()]
        self.room = 64 + sum(map(len, self.flying.values()))


class Transfers(Check):
    def __init__(self, report: Report, waits: Waits) -> None:
        self.report, self.waits = report, waits
        self.logs: dict[Batch, Log] = {}

    def finish(self, batch: Batch) -> None:
        self.logs.pop(batch, None)

    def sees_end(self, step: Step) -> bool:
        return usage_of(step).clears_scalar_cache

    def after(self, waves: Waves, step: Step) -> None:
        if log := self.logs.get(waves.batch):
            for _, span in log.cached.values():
                span.low[waves.slots], span.high[waves.slots] = _FAR, 0
            for store, rows in log.stale:
                rows &= ~np.isin(store.footprint.slots, waves.slots)

    def access(self, waves: Waves, access: Access) -> None:
        if waves.batch not in self.logs:
            self.logs[waves.batch] = Log(self.waits.ledgers[waves.batch])
        for part in by_space(access):
            if part.space is LDS and part.kind is not LOAD:  # lanes are masked by a far address
                exists = addresses(part) < waves.batch.target.max_lds
                part = part._replace(active=part.active.where(exists))
            if part.space in (LDS, GLOBAL) and part.active.any:
                self._access(waves, part, self.logs[waves.batch])

    def _access(self, waves: Waves, access: Access, log: Log) -> None:
        usage, space, writes = self.waits.usage, access.space, access.kind is not LOAD
        kind = usage.kind or ""
        earlier = log.flying.get((space, kind))
        passers = (_WRITES_PASSED_BY if writes else _PASSED_BY).get((space, kind), set())
        if not (earlier or passers or log.arrivals or kind == "scalar"):
            return None
        footprint = Footprint(access, waves.slots)
        if log.arrivals and space is LDS and usage.writes:
            self._poll(waves.batch, footprint, log)
        if earlier:
            self._judge(waves, footprint, earlier, log.ledger)
        if kind == "scalar" and not writes:
            return self._load_scalar(waves, footprint, log)
        if not (passers := passers & log.ledger.kinds):
            return None
        queue = usage.queues[-1 if space is LDS else 0]
        transfer = Transfer(
            waves.pc, queue, log.ledger.issued[queue].take(waves.slots), footprint, writes
        )
        if access.kind is UPDATE and space is LDS and kind not in _IN_LDS:
            return log.arrivals.append(transfer)
        for passer in passers:
            log.flying[space, passer].append(transfer)
        if space is GLOBAL and writes:
            self._outdate(transfer, log)
        log.room -= 1
        return log.tidy() if log.room < 0 else None

    def _judge(self, waves: Waves, own: Footprint, earlier: list[Transfer], ledger: Ledger) -> None:
        if not self.report.wants("waits", waves.pc):
            return
        while earlier and not earlier[0].late(ledger).any():
            del earlier[0]
        writes = own.access.kind is not LOAD
        for first in reversed(earlier):
            if not ((writes or first.writes) and own.nears(first.footprint.extent)):
                continue
            late, queue = first.late(ledger), ledger.queues[first.queue]
            if late.any() and (found := own.overlap(first.footprint, late)):
                younger = ledger.issued[first.queue][first.footprint.slots] - first.tickets
                younger -= first.queue in self.waits.usage.queues  # this one does not count
                count = younger[found[1]] if queue.ordered else 0
                what = f"{'write' if first.writes else 'read'} of it is outstanding"
                hint = f"wait for {queue.counter}({count}) first"
                self._blame(waves, own, found, first, f"while the wave's own {what}", hint)
                return

    def _blame(
        self,
        waves: Waves,
        own: Footprint,
        found: tuple[int, int, Array],
        first: Transfer,
        why: str,
        hint: str,
    ) -> None:
        (row, _, places), access = found, own.access
        lanes, is_scalar = np.flatnonzero(places >= 0), self.waits.usage.kind == "scalar"
        verb = "read" if access.kind is LOAD else "written"
        self.report.add(
            "waits",
            self.report.site(waves.pc, waves.batch, waves.slots[row], () if is_scalar else lanes),
            f"{'LDS' if access.space is LDS else 'memory'} is {verb} {why}",
            hint,
            other=self.report.site(first.pc),
            **place_facts(access.space, int(places[lanes[0]])),
        )

    def _poll(self, batch: Batch, read: Footprint, log: Log) -> None:
        """A wave that reads a barrier learns that the transfers before an arrival are complete."""

        def barriers(footprint: Footprint) -> Array:
            keys: Array = footprint.slots // batch.waves_per_group << 32 | footprint.span.low >> 3
            return keys

        for arrival in log.arrivals:
            if read.nears(arrival.footprint.extent):
                seen = np.isin(barriers(arrival.footprint), barriers(read))
                slots = arrival.footprint.slots[seen]
                log.ledger.retire(arrival.queue, slots, arrival.tickets[seen])
        log.arrivals = [arrival for arrival in log.arrivals if arrival.late(log.ledger).any()]

    def _load_scalar(self, waves: Waves, load: Footprint, log: Log) -> None:
        for store, rows in () if self.waits.usage.coherent else log.stale:
            earlier = store.footprint
            if load.nears(earlier.extent) and (found := load.overlap(earlier, rows)):
                why = "through the scalar cache, which may have it from before the wave's own write"
                hint = "put s_dcache_inv between them, once the write is complete"
                self._blame(waves, load, found, store, why, hint)
        starts = addresses(load.access)[:, 0]
        low, high = starts & -_SCALAR_LINE, (starts + load.size - 1 | _SCALAR_LINE - 1) + 1
        size, slots = waves.batch.size, waves.slots
        extent, span = log.cached.get(waves.pc) or (
            (_FAR, 0),
            Span(np.full(size, _FAR), np.zeros(size, np.int64)),
        )
        span.low[slots] = np.minimum(span.low[slots], low)
        span.high[slots] = np.maximum(span.high[slots], high)
        log.cached[waves.pc] = (min(extent[0], low.min()), max(extent[1], high.max())), span

    def _outdate(self, store: Transfer, log: Log) -> None:
        """A vector store leaves the scalar cache as it is."""
        footprint, slots = store.footprint, store.footprint.slots
        near = [span for extent, span in log.cached.values() if footprint.nears(extent)]
        hits = [(low[slots] < footprint.span.high) & (footprint.span.low < high[slots])
                for low, high in near]  # fmt: skip
        if hits and (rows := np.logical_or.reduce(hits)).any():
            log.stale = [*log.stale[1 - CHECK_STALE_STORES :], (store, rows)]

"""The happens-before model. It replays fences, barriers and flags around the disputed accesses.

Each of those has a bit, and what a wave knows is sets of them: those that came before it, those
that were complete by then, those written back, and those that its caches cannot hide. A barrier
or a flag is a channel, which takes in what one wave knows and gives it to another.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cache
from operator import itemgetter, or_
from typing import Any, NamedTuple

import numpy as np

from wavesim.compiler.effects import LDS, LOAD, STORE
from wavesim.machine.barriers import NONE, WORKGROUP
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.caches import DEVICE, GROUP, SCALAR_CACHE, Cache, Model, Scope
from wavesim.observers.checks.conflicts import Need, Role, need, roles_of
from wavesim.observers.checks.disputes import Case, Touch
from wavesim.observers.checks.history import NEVER, Act, Event, Layout, Operation, Sync, of_row

# Places in a wave's knowledge. One for each cache follows them.
ORDERED, COMPLETE, BEING_WRITTEN_BACK, WRITTEN_BACK, FRESH = range(5)
Knowledge = list[int]
Channel = dict[tuple[Scope, int], Knowledge]  # for each domain of waves, what they would learn


class Lack(Enum):
    ORDER, WAIT, WRITE_BACK, WAIT_FOR_WRITE_BACK, INVALIDATION = (auto() for _ in range(5))


_LACKS = Lack.ORDER, Lack.WAIT, Lack.WRITE_BACK, Lack.WAIT_FOR_WRITE_BACK


class Violation(NamedTuple):
    case: Case
    first: Touch
    second: Touch
    apart: Scope
    lack: Lack
    caches: tuple[Cache, ...]  # that were not invalidated


class _Place:
    """The state of a case during a replay."""

    def __init__(self, case: Case) -> None:
        self.case, self.flag = case, Channel()
        self.by_role: dict[Role, int] = {}
        self.all = self.same_value = 0


class Replay:
    """`flags` are the cases through which waves may synchronise."""

    def __init__(self, layout: Layout, model: Model, idle: Mapping[Event, Array]) -> None:
        self._idle = idle  # the rows of syncs that can be left out
        self.layout, self.model, self.caches = layout, model, (*model.caches, SCALAR_CACHE)
        self._need, self._demands = cache(need), cache(self._find_demands)
        self._domains = cache(layout.domains)
        self._knows: dict[int, Knowledge] = defaultdict(lambda: [0] * (FRESH + len(self.caches)))
        self._channels: dict[Hashable, Channel] = defaultdict(dict)
        self._passes = Counter[Hashable]()  # still to come, at each barrier
        self._agenda: list[tuple[int, int, Callable[..., None], tuple[Any, ...]]] = []
        self._touches: list[Touch] = []  # by bit
        self._found: list[Violation] = []
        # Sets of accesses: by wave, by domain and by queue, and others.
        self._own, self._outstanding = defaultdict[int, int](int), defaultdict[int, int](int)
        self._in_domain = defaultdict[tuple[Scope, int], int](int)
        self._in_queue = defaultdict[str, int](int)
        self._in_order = self._in_lds_order = self._kept_back = self._uncached = 0

    def violations(
        self, disputed: Sequence[Case], flags: Iterable[Case], syncs: Sequence[Sync]
    ) -> Iterator[Violation]:
        """Of those between two instructions in one case, only the first for each access."""
        times = [touch.event.time for case in disputed for touch in case.touches]
        start, end, waves = min(times), max(times), set[int]()
        for case in disputed:
            self._plan_disputed(case)
            waves.update(touch.wave for touch in case.touches)
        for case in flags:
            waves.update(self._plan_flag(case, start, end))
        syncs = [sync for sync in syncs if start <= sync.event.time <= end]
        involved, in_company = self._involved(np.array(list(waves)), syncs)
        for sync in syncs:
            is_workgroups = sync.barrier and sync.barrier[0] is WORKGROUP
            self._plan_sync(sync, in_company if is_workgroups else involved)
        self._agenda.sort(key=itemgetter(0, 1))
        for _, _, action, arguments in self._agenda:
            action(*arguments)
            if self._found:
                yield from self._found
                self._found.clear()

    def _at(self, time: int, row: int, action: Callable[..., None], *arguments: Any) -> None:
        if time != NEVER:
            self._agenda.append((time, row, action, arguments))

    # Planning

    def _plan_disputed(self, case: Case) -> None:
        """An access needs a bit only if a later one could conflict with it."""
        place, later, steps = _Place(case), set[Role](), []
        has_flag = any(touch.operation.acquires for touch in case.touches)
        for touch, role in zip(case.touches[::-1], roles_of(case)[::-1], strict=True):
            matters = any(self._need(role, x, DEVICE, True) is not Need.NOTHING for x in later)
            steps.append((touch, role, matters))
            later.add(role)
        for touch, role, matters in reversed(steps):
            index = len(self._touches) if matters else None
            self._at(touch.event.time, touch.row, self._access, place, touch, role, index)
            if has_flag:
                self._plan_exchange(place, touch)
            if index is not None:
                self._touches.append(touch)
                self._at(of_row(touch.event.done, touch.row), touch.row, self._complete, index)

    def _plan_flag(self, case: Case, start: int, end: int) -> Iterator[int]:
        place = _Place(case)
        for touch in case.touches:
            if start <= touch.event.time <= end:
                self._plan_exchange(place, touch)
                yield touch.wave

    def _plan_exchange(self, place: _Place, touch: Touch) -> None:
        operation, event, row = touch[:3]
        if operation.acquires and not touch.is_judged:
            heard = list[Knowledge]()
            self._at(event.time, row, self._read_flag, place, touch.wave, heard)
            # What a wave does before its answer has come may be done before the flag is read.
            at_once = operation.space is LDS and operation.is_in_order
            time = event.time if at_once else of_row(event.done, row)
            self._at(time, row, self._learn, touch.wave, heard)
        if operation.kind is not LOAD:
            self._at(event.time, row, self._write_flag, place, touch)

    def _involved(self, touching: Array, syncs: Sequence[Sync]) -> tuple[Array, Array]:
        """Tables of the waves that can matter, and of those that are not alone in a workgroup."""
        layout, helping = self.layout, [touching]
        for act, event, barrier, caches in syncs:
            serves_others = any(x.apart > layout.near or x is SCALAR_CACHE for x in caches)
            if serves_others or act is Act.WRITE_BACK or (barrier and barrier[0] is not WORKGROUP):
                helping.append(event.slots + event.first)
        waves = np.unique(np.concatenate(helping))
        waves = waves[np.isin(waves // layout.cluster, touching // layout.cluster)]
        involved = np.zeros((waves[-1] // layout.group + 2, layout.group), bool)
        involved.flat[waves] = True
        return involved.ravel(), (involved & (involved.sum(axis=1)[:, None] > 1)).ravel()

    def _plan_sync(self, sync: Sync, involved: Array) -> None:
        act, event = sync.act, sync.event
        waves = event.slots + event.first
        rows = np.flatnonzero(involved.take(waves, mode="clip"))
        if event in self._idle:
            rows = rows[~self._idle[event][rows]]
        for row, wave in zip(rows.tolist(), waves[rows].tolist(), strict=True):
            group, time = wave // self.layout.group, event.time
            if sync.barrier:
                kind, base, phases = sync.barrier
                if (phase := base + int(phases[row])) == NONE:
                    continue
                if act is Act.SIGNAL:
                    self._at(time, row, self._signal, wave, (event.first, kind, phase))
                    continue
                self._plan_pass(time, row, wave, (event.first, kind, phase))
                if kind is WORKGROUP:  # nobody waits for a wave that has ended
                    self._plan_pass(time, row, wave, (Act.END, group))
            elif act is Act.END:
                self._at(time, row, self._end, wave, (Act.END, group))
            elif act is Act.INVALIDATE:
                self._at(time, row, self._invalidate, wave, sync.caches)
            else:
                covered = list[int]()
                self._at(time, row, self._write_back, wave, covered)
                self._at(of_row(event.done, row), row, self._written_back, wave, covered)

    def _plan_pass(self, time: int, row: int, wave: int, barrier: Hashable) -> None:
        self._passes[barrier] += 1
        self._at(time, row, self._pass, wave, barrier)

    # Accesses

    def _access(self, place: _Place, touch: Touch, role: Role, index: int | None) -> None:
        operation, wave = touch.operation, touch.wave
        if touch.changes:
            place.same_value = 0
        if not touch.is_judged and place.all & ~self._own[wave]:
            self._judge(place, touch, role)
        if index is None:
            return
        bit = 1 << index
        place.all |= bit
        place.by_role[role] = place.by_role.get(role, 0) | bit
        self._own[wave] |= bit
        self._outstanding[wave] |= bit
        self._knows[wave][ORDERED] |= bit
        self._in_queue[operation.queue] |= bit
        for domain in self._domains(wave):
            self._in_domain[domain] |= bit
        if operation.is_in_order and operation.space is LDS:
            self._in_lds_order |= bit
        elif operation.is_in_order:
            self._in_order |= bit
        if operation.kind is STORE:
            place.same_value |= bit
        if self._needs_write_back(operation):
            self._kept_back |= bit
        if of_row(touch.event.done, touch.row) < place.case.first_read:
            self._uncached |= bit

    def _complete(self, index: int) -> None:
        wave = self._touches[index].wave
        self._outstanding[wave] ^= 1 << index
        self._knows[wave][COMPLETE] |= 1 << index

    def _needs_write_back(self, operation: Operation) -> bool:
        return bool(self.model.write_backs) and operation.kind is STORE and operation.reach < DEVICE

    def _find_demands(self, first: Operation, second: Operation, apart: Scope) -> list[int]:
        """The places in the second's knowledge where the first must be."""
        places = [ORDERED, COMPLETE]
        if apart is DEVICE and self._needs_write_back(first):
            places += [BEING_WRITTEN_BACK, WRITTEN_BACK]
        if second.kind is LOAD and second.space is not LDS:
            for place, one in enumerate(self.caches, FRESH):
                if one is SCALAR_CACHE:
                    is_in_the_way = second.is_scalar and not second.is_marked
                else:  # a scalar load shares only the outer caches with vector loads
                    is_used = not second.is_scalar or one.apart is DEVICE
                    is_in_the_way = is_used and second.reach < one.apart <= apart
                places += [place] * is_in_the_way
        return places

    def _judge(self, place: _Place, touch: Touch, role: Role) -> None:
        knows, nearer = self._knows[touch.wave], self._own[touch.wave]
        for domain in self._domains(touch.wave):
            apart, others = domain[0], self._in_domain[domain] & ~nearer
            nearer, in_group = nearer | others, apart <= GROUP
            for earlier, accesses in place.by_role.items():
                if not (rivals := accesses & others):
                    continue
                needed = self._need(earlier, role, apart, in_group)
                if needed is Need.NOTHING:
                    continue
                if needed is Need.COMPLETION:
                    rivals &= knows[ORDERED]
                elif needed is Need.ORDER_OR_SAME_VALUE:
                    rivals &= ~place.same_value
                demands = self._demands(earlier.operation, role.operation, apart)
                for index in demands:
                    lacking = rivals & ~knows[index]
                    if index >= FRESH and in_group:
                        lacking &= ~self._uncached
                    if lacking:
                        self._blame(place.case, touch, lacking, apart, demands)
                        break

    def _blame(
        self, case: Case, second: Touch, lacking: int, apart: Scope, demands: list[int]
    ) -> None:
        index, knows = lacking.bit_length() - 1, self._knows[second.wave]
        missing = [place for place in demands if not (knows[place] >> index) & 1]
        lack = _LACKS[missing[0]] if missing[0] < FRESH else Lack.INVALIDATION
        caches = tuple(self.caches[place - FRESH] for place in missing if place >= FRESH)
        self._found.append(Violation(case, self._touches[index], second, apart, lack, caches))

    # Channels

    def _release(self, wave: int, channel: Channel, in_order: int = 0, beneath: int = 0) -> None:
        """`in_order` with the release itself, and `beneath` it at its own address, need no wait."""
        knows = self._knows[wave]
        if not knows[ORDERED]:
            return
        beneath &= knows[ORDERED]
        for domain in self._domains(wave):
            apart, told = domain[0], knows.copy()
            if apart <= GROUP:
                in_order = (in_order | self._in_order) & self._in_domain[domain]
                told[COMPLETE] |= knows[ORDERED] & in_order
            else:
                told[COMPLETE] &= ~self._outstanding[wave]
            for place in (COMPLETE, BEING_WRITTEN_BACK, WRITTEN_BACK):
                told[place] |= beneath
            for place, one in enumerate(self.caches, FRESH):
                if apart > GROUP if one is SCALAR_CACHE else apart >= one.apart:
                    told[place] = 0
            channel[domain] = list(map(or_, told, channel[domain])) if domain in channel else told

    def _offered(self, wave: int, channel: Channel) -> list[Knowledge]:
        return [channel[domain] for domain in self._domains(wave) if domain in channel]

    def _learn(self, wave: int, heard: Iterable[Knowledge]) -> None:
        for knowledge in heard:
            self._knows[wave] = list(map(or_, self._knows[wave], knowledge))

    def _signal(self, wave: int, barrier: Hashable) -> None:
        if self._passes[barrier]:
            self._release(wave, self._channels[barrier])

    def _pass(self, wave: int, barrier: Hashable) -> None:
        self._learn(wave, self._offered(wave, self._channels[barrier]))
        self._passes[barrier] -= 1
        if not self._passes[barrier]:
            del self._channels[barrier]

    def _end(self, wave: int, barrier: Hashable) -> None:
        self._signal(wave, barrier)
        for sets in (self._knows, self._own, self._outstanding):
            sets.pop(wave, None)

    def _write_flag(self, place: _Place, touch: Touch) -> None:
        """An update adds to what the flag tells, and a store replaces it."""
        operation, in_order = touch.operation, 0
        if operation.kind is STORE:
            place.flag = {}
        if operation.space is LDS:
            in_order = self._in_lds_order | (
                self._in_queue[operation.queue] & self._own[touch.wave]
            )
        self._release(touch.wave, place.flag, in_order, place.all)

    def _read_flag(self, place: _Place, wave: int, heard: list[Knowledge]) -> None:
        heard += self._offered(wave, place.flag)

    # Caches

    def _write_back(self, wave: int, covered: list[int]) -> None:
        """It follows the wave's own stores, and serves the whole workgroup."""
        knows = self._knows[wave]
        group = self._in_domain[self._domains(wave)[0]]
        covered.append((knows[COMPLETE] | self._own[wave]) & group)
        knows[BEING_WRITTEN_BACK] |= covered[0]

    def _written_back(self, wave: int, covered: list[int]) -> None:
        self._knows[wave][WRITTEN_BACK] |= covered[0]

    def _invalidate(self, wave: int, caches: Sequence[Cache]) -> None:
        knows = self._knows[wave]
        near = self._in_domain[self._domains(wave)[-2]]
        visible = knows[COMPLETE] & (near | ~self._kept_back | knows[WRITTEN_BACK])
        for place, one in enumerate(self.caches, FRESH):
            if one in caches:
                knows[place] |= visible

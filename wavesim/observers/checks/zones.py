"""A batch's accesses to LDS or to one buffer, on their way into its history.

They queue first, because a barrier mostly comes before any two can conflict, and that is far
cheaper to show for the whole queue than to keep each address.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wavesim import limits
from wavesim.compiler.effects import LDS, Space
from wavesim.machine.batch import Batch
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.accesses import Lanes, active_lanes, splits_dwords
from wavesim.observers.checks.history import (
    ATOMIC,
    READ,
    RIVALS,
    WRITE,
    Clocks,
    Conflicts,
    Entry,
    History,
    Role,
)
from wavesim.observers.checks.tables import OWNER_BITS

_MOST_PIECES = 256
_MOST_SIGNED = 1 << 24  # cells in the table with which a queue is shown to be harmless


class Zone:
    def __init__(self, batch: Batch, clocks: Clocks, space: Space, start: int, end: int) -> None:
        self.batch, self.clocks, self.space, self.start, self.end = batch, clocks, space, start, end
        self.history: History | None = None
        self.queue: list[Entry] = []
        self.roles: set[Role] = set()  # in the queue
        self.weight = 0
        self.found: list[Conflicts] = []
        # A load that seems to race is part of an atomic if its wave goes on to make one there.
        self.doubtful: list[Conflicts] = []

    @property
    def _is_written(self) -> bool:
        return bool(self.roles & {WRITE, ATOMIC} or (self.history and self.history.is_written))

    def add(self, entry: Entry) -> None:
        self.queue.append(entry)
        self.roles.add(entry.role)
        self.weight += entry.weight
        if entry.acquires and self._is_written:  # the next access needs the clocks
            self.settle()

    def settle(self) -> None:
        """Move the queue into the history."""
        is_written = self._is_written
        for entry in self._take_queue():
            lanes = self._lanes(entry)
            if not lanes.place.size:
                continue
            self.history = self.history or History(self.batch, self.clocks)
            self.history.is_written = is_written
            for conflicts in self.history.add(entry, lanes):
                is_doubtful = conflicts.is_race & (conflicts.reader >= 0)
                self.found += _unless_empty(conflicts.only(~is_doubtful))
                self.doubtful += _unless_empty(conflicts.only(is_doubtful))
            if entry.acquires and self.doubtful:
                self._excuse(entry, lanes)
            doubts = sum(len(conflicts.pc) for conflicts in self.doubtful)
            if doubts > limits.DOUBTFUL_LOADS or len(self.doubtful) > _MOST_PIECES:
                self._thin_out()
            if len(self.found) > 1:
                self.found = [_first_at_each_place(Conflicts.joined(self.found))]
            if self.history.nbytes > limits.CHECK_STATE_BYTES:
                raise MemoryError

    def _take_queue(self) -> list[Entry]:
        queue, self.queue, self.roles, self.weight = self.queue, [], set(), 0
        return queue

    def _excuse(self, entry: Entry, lanes: Lanes) -> None:
        slots, doubtful = entry.slots[lanes.rows(entry.access)], Conflicts.joined(self.doubtful)
        waits = np.zeros(self.batch.size, np.int64)
        waits[entry.slots] = entry.waits
        steps = range(0, entry.access.size, 4)
        watched = np.concatenate([_dword_keys(lanes.address + step, slots) for step in steps])
        excused = np.isin(_dword_keys(doubtful.address, doubtful.reader), watched)
        excused &= doubtful.reader_signals >= waits[doubtful.reader]
        self.doubtful = _unless_empty(doubtful.only(~excused))

    def _thin_out(self) -> None:
        """Keep one conflict for each load and place. If they are still too many, they are races."""
        doubtful = Conflicts.joined(self.doubtful)
        keys, kept = _dword_keys(doubtful.address, doubtful.reader), []
        for pc in np.unique(doubtful.pc):
            own = np.flatnonzero(doubtful.pc == pc)
            kept.append(own[np.unique(keys[own], return_index=True)[1]])
        self.doubtful = [doubtful.only(np.concatenate(kept))]
        if len(self.doubtful[0].pc) > limits.DOUBTFUL_LOADS // 2:
            self.found, self.doubtful = self.found + self.doubtful, []

    def close(self, passed: Array) -> None:
        """Drop everything, if each wave's accesses lie before the barriers that it has `passed`."""
        if any((entry.landed >= passed[entry.slots]).any() for entry in reversed(self.queue)):
            return
        if self._is_written and (self.history or not self._is_harmless()):
            self.settle()
        self._take_queue()
        if self.history and (self.history.landed < passed).all():
            self.history, self.found, self.doubtful = None, self.found + self.doubtful, []

    def _lanes(self, entry: Entry) -> Lanes:
        lanes = active_lanes(entry.access, len(entry.slots))
        if lanes.address.min() < self.start or lanes.address.max() >= self.end:
            return lanes.only((self.start <= lanes.address) & (lanes.address < self.end))
        return lanes

    def _is_harmless(self) -> bool:
        """Whether it is quick to show that no wave changes what another touches.

        Writers sign their cells, and then nobody may find another's name.
        """
        writers = WRITE if WRITE in self.roles else ATOMIC
        if not self.roles & set(RIVALS[writers]):
            return True
        if {ATOMIC, WRITE} <= self.roles:
            return False
        entries = [entry for entry in self.queue if entry.role in (READ, writers)]
        parts = [(e, lanes) for e in entries if (lanes := self._lanes(e)).place.size]
        parts.sort(key=lambda part: part[0].role != writers)
        count = sum(entry.role == writers for entry, _ in parts)
        if not count or _is_elementwise(parts):
            return True
        shift = 0 if any(splits_dwords(lanes, entry.access) for entry, lanes in parts) else 2
        low = min(int(lanes.address.min()) for _, lanes in parts)
        span = max(int(x.address.max()) + e.access.size for e, x in parts) - low >> shift
        copies = self.batch.workgroups if self.space is LDS else 1
        if span * copies > _MOST_SIGNED:
            return False
        names = np.zeros(span * copies, np.int16)
        touches = []
        for entry, lanes in parts:
            rows = lanes.rows(entry.access)
            cells = lanes.address - low >> shift
            if copies > 1:
                cells += (entry.slots // self.batch.waves_per_group * span).take(rows)
            own = (entry.slots + 1).astype(np.int16).take(rows)
            views = [names[step:] for step in range(entry.access.size >> shift)]
            touches.append((views, cells, own))
        for views, cells, own in touches[:count]:
            for view in views:
                view[cells] = own
        for views, cells, own in touches:
            for view in views:
                found = view.take(cells)
                if ((found != own) & (found != 0)).any():
                    return False
        return True


def _is_elementwise(parts: Sequence[tuple[Entry, Lanes]]) -> bool:
    """Whether every lane keeps to one place of its own."""
    (first, places), *others = parts
    return all(
        entry.slots is first.slots and all(map(np.array_equal, lanes, places))
        for entry, lanes in others
    ) and places.are_apart(max(entry.access.size for entry, _ in parts))


def _dword_keys(address: Array, slots: Array) -> Array:
    keys: Array = ((address >> 2) << OWNER_BITS) | slots
    return keys


def _unless_empty(conflicts: Conflicts) -> list[Conflicts]:
    return [conflicts] if len(conflicts.pc) else []


def _first_at_each_place(conflicts: Conflicts) -> Conflicts:
    """A finding names only the lowest wave at fault, for each instruction and kind."""
    _, place = np.unique(conflicts.pc * 2 + conflicts.is_race, return_inverse=True)
    lowest = np.full(place.max() + 1, 1 << OWNER_BITS)
    np.minimum.at(lowest, place, conflicts.slot)
    return conflicts.only(conflicts.slot == lowest[place])

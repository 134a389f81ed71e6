"""The accesses of a batch that no barrier has yet put behind all its waves, and their conflicts.

Nothing is worked out when an access is made. Later, one pass through a table finds the addresses
that several waves share, and only those are sorted and compared.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavesim import limits
from wavesim.checks.accesses import Buffers, Lanes, active_lanes, addresses
from wavesim.memory.access import any_bits
from wavesim.numerics.lanes import Array
from wavesim.observers import Access

# An atomic load races with nothing, and an atomic store is like any other atomic.
READ, WRITE, ATOMIC, WATCH = range(4)


@dataclass(eq=False)
class Entry:
    """One access. The arrays have an element for each wave that made it."""

    pc: int
    role: int
    acquires: bool  # the wave learns from it what others did: an atomic that returns
    access: Access
    slots: Array
    signals: Array  # barriers signalled before it
    waits: Array  # and passed
    landed: Array  # barriers signalled before it was complete
    queue: str
    tickets: Array | None  # a store's places in that queue, while it may be outstanding

    @cached_property
    def lanes(self) -> Lanes:
        return active_lanes(self.access, len(self.slots))

    def extent(self) -> tuple[int, int]:
        """Bounds on the first bytes of its lanes."""
        address = addresses(self.access) if self.access.active.all else self.lanes.address
        return (int(address.min()), int(address.max())) if address.size else (0, -1)

    def rows(self, lanes: Lanes) -> Array:
        rows: Array = lanes.place >> self.access.active.wave_size.bit_length() - 1
        return rows

    def owners(self, lanes: Lanes) -> Array:
        return lanes.spread(self.slots[:, None], (len(self.slots), self.access.active.wave_size))

    def values(self, lanes: Lanes, start: int, size: int) -> Array:
        """Some bytes, within one dword, of what each lane stores."""
        if self.role != WRITE:
            return np.zeros(lanes.place.size, np.uint32)
        shape = (len(self.slots), self.access.active.wave_size)
        word = lanes.spread(self.access.words[start // 4], shape)
        return word >> start % 4 * 8 & (1 << 8 * size) - 1

    @property
    def weight(self) -> int:
        """Roughly its bytes."""
        lanes = len(self.slots) * self.access.active.wave_size
        return max(self.access.offset.nbytes, 4 * lanes, 4096) + 4 * lanes * len(self.access.words)


class Touches(NamedTuple):
    """Lanes of entries, with an element for each unit of memory that one touches."""

    entry: Array
    slot: Array
    lane: Array
    address: Array
    signals: Array
    waits: Array
    landed: Array
    value: Array  # that a plain store writes

    def only(self, chosen: Array) -> Touches:
        return Touches(*(column[chosen] for column in self))

    @staticmethod
    def joined(pieces: Iterable[Touches]) -> Touches:
        return Touches(*map(np.concatenate, zip(*pieces, strict=True)))


class Window(NamedTuple):
    touches: Touches
    is_cut: bool  # earlier or later touches of its units may be missing


Zone = list[tuple[int, Lanes]]  # entries by number, each with its lanes in LDS or in one buffer


def zones(entries: Sequence[Entry], space: str, buffers: Buffers, size: int) -> Iterator[Zone]:
    """The parts of a space in which accesses of kinds that can conflict were made."""
    own = [(number, entry) for number, entry in enumerate(entries) if entry.access.space == space]
    roles = {entry.role for _, entry in own}
    if WRITE not in roles and not {ATOMIC, READ} <= roles:
        return
    if space == "ds":
        yield [
            (n, e.lanes.only(e.lanes.address < size) if e.extent()[1] >= size else e.lanes)
            for n, e in own
        ]
        return
    found: dict[int, Zone] = {}
    for number, entry in sorted(own, key=lambda pair: pair[1].role in (READ, WATCH)):
        reads = entry.role in (READ, WATCH)
        if reads:
            low, high = map(buffers.number, entry.extent())
            if not any(low <= buffer <= high for buffer in found):
                continue
        for buffer, lanes in buffers.split(entry.lanes):
            if not reads or buffer in found:
                found.setdefault(buffer, []).append((number, lanes))
    yield from found.values()


def shared_touches(entries: Sequence[Entry], zone: Zone, waves_per_group: int) -> Iterator[Window]:
    """Every touch of each unit that one wave changes and another touches, some at a time."""
    zone = [(number, lanes) for number, lanes in zone if lanes.place.size]
    roles = [entries[number].role for number, _ in zone]
    if WRITE not in roles and not {ATOMIC, READ} <= set(roles):
        return
    sizes = [entries[number].access.size for number, _ in zone]
    if _is_elementwise(entries, zone, max(sizes)):
        return
    owners = [(entries[n].owners(lanes) + 1).astype(np.int32) for n, lanes in zone]
    ragged = any((any_bits(x.address) | size) & 3 for (_, x), size in zip(zone, sizes, strict=True))
    shift = 0 if ragged else 2
    low = min(int(lanes.address.min()) for _, lanes in zone)
    units = max(int(lanes.address.max()) for _, lanes in zone) + max(sizes) - low >> shift
    cells = [lanes.address - low >> shift for _, lanes in zone]
    if entries[zone[0][0]].access.space == "ds":  # each workgroup has its own
        for cell, owner in zip(cells, owners, strict=True):
            cell += (owner - 1) // waves_per_group * np.int64(units)
        units *= max(int(entries[number].slots.max()) for number, _ in zone) // waves_per_group + 1
    parts = [
        _Part(number, lanes, role, cell, owner, step)
        for (number, lanes), role, cell, owner, size in zip(
            zone, roles, cells, owners, sizes, strict=True
        )
        for step in range(size >> shift)
    ]
    shared = _shared_cells(parts, units)
    if shared is None:
        return
    parts = [part for part in parts if part.among(shared).any()]
    parts.sort(key=lambda part: part.entry)
    for first, last in _groups_together(parts, shared, waves_per_group):
        yield from _windows(
            _touches(entries, part, chosen, shift)
            for part in parts
            if (chosen := part.among(shared) & (first < part.owners) & (part.owners <= last)).any()
        )


def _groups_together(
    parts: Sequence[_Part], shared: Array, waves_per_group: int
) -> Iterator[tuple[int, int]]:
    """Workgroups do not conflict, so they are taken a few at a time. Gives ranges of slots."""
    groups = (max(int(part.owners.max()) for part in parts) - 1) // waves_per_group + 1
    counts = np.zeros(groups, np.int64)
    for part in parts:
        own = (part.owners[part.among(shared)] - 1) // waves_per_group
        counts += np.bincount(own, minlength=groups)
    first = total = 0
    for group, count in enumerate(counts.tolist()):
        if total and total + count > limits.COMPARED_ACCESSES:
            yield first * waves_per_group, group * waves_per_group
            first, total = group, 0
        total += count
    yield first * waves_per_group, groups * waves_per_group


def _windows(pieces: Iterable[Touches]) -> Iterator[Window]:
    """Join them all, or if they are too many, in stretches of time that overlap by half."""
    held: deque[Touches] = deque()
    count, is_cut = 0, False
    for piece in pieces:
        if held and count + piece.slot.size > limits.COMPARED_ACCESSES:
            is_cut = True
            yield Window(Touches.joined(held), is_cut)
            while count > limits.COMPARED_ACCESSES // 2:
                count -= held.popleft().slot.size
        held.append(piece)
        count += piece.slot.size
    if held:
        yield Window(Touches.joined(held), is_cut)


def _touches(entries: Sequence[Entry], part: _Part, chosen: Array, shift: int) -> Touches:
    entry, lanes = entries[part.entry], part.lanes.only(chosen)
    rows = entry.rows(lanes)
    return Touches(
        entry=np.full(rows.size, part.entry, np.int32),
        slot=entry.slots[rows].astype(np.int32),
        lane=(lanes.place % entry.access.active.wave_size).astype(np.uint8),
        address=lanes.address + (part.step << shift),
        signals=entry.signals[rows],
        waits=entry.waits[rows],
        landed=entry.landed[rows],
        value=entry.values(lanes, part.step << shift, 1 << shift),
    )


def _is_elementwise(entries: Sequence[Entry], zone: Zone, size: int) -> bool:
    """Whether every lane keeps to one place of its own."""
    (number, first), *others = zone
    return all(
        entries[n].slots is entries[number].slots and all(map(np.array_equal, lanes, first))
        for n, lanes in others
    ) and first.are_apart(size)


class _Part(NamedTuple):
    """Unit number `step` of each lane of an entry."""

    entry: int
    lanes: Lanes
    role: int
    cells: Array
    owners: Array  # slots, from 1
    step: int

    def among(self, cells: Array) -> Array:
        """Which lanes touch a cell that is marked."""
        return cells[self.step :].take(self.cells)


def _shared_cells(parts: Sequence[_Part], size: int) -> Array | None:
    """Writers sign their cells, and a wave that then finds another's name shares that cell."""
    shared = None
    for role, rivals in ((WRITE, (READ, WRITE, ATOMIC)), (ATOMIC, (READ,))):
        writers, others = (
            [p for p in parts if p.role == role],
            [p for p in parts if p.role in rivals],
        )
        if not (writers and others):
            continue
        table = np.zeros(size, np.int32)
        for part in writers:
            table[part.step :][part.cells] = part.owners
        if role == ATOMIC:  # the last of several to sign may itself be the reader
            for part in writers:
                view = table[part.step :]
                view[part.cells[view.take(part.cells) != part.owners]] = -1
        for part in others:
            found = table[part.step :].take(part.cells)
            if (foreign := (found != part.owners) & (found != 0)).any():
                shared = np.zeros(size, bool) if shared is None else shared
                shared[part.step :][part.cells[foreign]] = True
    return shared


def conflicts(
    entries: Sequence[Entry], touches: Touches, waves_per_group: int, is_cut: bool
) -> tuple[Touches, Touches]:
    """Pairs of an earlier and a later touch of one unit by two waves of a workgroup, one a write.

    Order is transitive, so each touch is paired only with the nearest writes around it.
    """
    groups = touches.slot // waves_per_group
    touches = touches.only(np.lexsort((touches.slot, touches.entry, groups, touches.address)))
    groups = touches.slot // waves_per_group
    unit = np.cumsum(_changes(touches.address) | _changes(groups))
    holder = unit if is_cut else unit * waves_per_group + touches.slot % waves_per_group
    role = _roles(entries, touches, holder, is_cut)
    pairs = [np.zeros((2, 0), np.intp)]
    for writes, rivals in ((role == WRITE, role != WATCH), (role == ATOMIC, role == READ)):
        if writes.any():
            pairs += _neighbours(np.flatnonzero(writes), np.flatnonzero(rivals), touches.slot)
    first, second = np.sort(np.concatenate(pairs, axis=1), axis=0)
    real = (unit[first] == unit[second]) & (touches.slot[first] != touches.slot[second])
    # Compilers have all the waves that hold a value store it, with one instruction.
    pc = np.array([entry.pc for entry in entries])[touches.entry]
    repeats = (pc[first] == pc[second]) & (touches.value[first] == touches.value[second])
    real &= ~repeats | (role[first] != WRITE) | (role[second] != WRITE)
    return touches.only(first[real]), touches.only(second[real])


def _roles(entries: Sequence[Entry], touches: Touches, holder: Array, is_cut: bool) -> Array:
    """Some plain accesses are parts of atomic ones. A `holder` stands for a unit and a wave.

    In a history that is cut, the other part may be missing. So there it stands for a unit, and an
    atomic read of that at any time will do.
    """
    role: Array = np.array([entry.role for entry in entries])[touches.entry]
    acquires = np.array([entry.acquires for entry in entries])[touches.entry]
    if acquires.any():
        holder = np.unique(holder, return_inverse=True)[1]
        first, last = np.full(len(holder), len(entries)), np.full(len(holder), -1)
        np.minimum.at(first, holder[acquires], -1 if is_cut else touches.entry[acquires])
        np.maximum.at(last, holder[acquires], len(entries) if is_cut else touches.entry[acquires])
        # A store gives back a lock, and a load makes the first guess for a compare-and-swap.
        role[(role == WRITE) & (first[holder] < touches.entry)] = ATOMIC
        role[(role == READ) & (last[holder] > touches.entry)] = WATCH
    return role


def _changes(values: Array) -> Array:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _neighbours(writes: Array, rivals: Array, slots: Array) -> Iterator[Array]:
    """Each rival with the writes on either side of it, and the nearest beyond by another wave."""
    starts = np.append(np.flatnonzero(_changes(slots[writes])), len(writes))
    before, after = writes.searchsorted(rivals) - 1, writes.searchsorted(rivals, "right")
    earlier = starts.take(starts.searchsorted(before, "right") - 1, mode="clip") - 1
    later = starts.take(starts.searchsorted(after, "right"), mode="clip")
    for position in (before, after, earlier, later):
        yield np.stack([writes.take(position, mode="clip"), rivals])

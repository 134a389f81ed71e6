"""Finds lanes of one wave that store to one place at once, and so lose each other's work."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from wavesim.numerics.lanes import Array
from wavesim.observers.checks.disputes import Entry
from wavesim.observers.checks.footprints import Footprint


class Collision(NamedTuple):
    load: Entry | None  # of the value that each lane changed
    slot: int
    lanes: Array
    address: int


class _Lanes(NamedTuple):
    slot: Array
    lane: Array
    address: Array

    def only(self, chosen: Array) -> _Lanes:
        return _Lanes(*(column[chosen] for column in self))

    def shares(self) -> Array:
        """Whether each has the wave and the address of the next, once they are sorted so."""
        same: Array = (np.diff(self.slot) == 0) & (np.diff(self.address) == 0)
        return same

    def beside(self, index: int, load: Entry | None) -> Collision:
        """All that have the wave and the address of one."""
        slot, address = self.slot[index], self.address[index]
        together = self.lane[(self.slot == slot) & (self.address == address)]
        return Collision(load, int(slot), together, int(address))


def _lanes(entry: Entry) -> _Lanes:
    footprint = entry.footprint
    slot = footprint.picked(footprint.of_rows(entry.event.slots))
    return _Lanes(slot, footprint.picked(footprint.lanes), footprint.addresses())


def _places(footprint: Footprint) -> Array:
    """A row for each wave, or one for all. No inactive lane is where another lane is."""
    offsets, width = footprint.offsets, footprint.shape[1]
    if footprint.mask is None:
        return offsets if offsets.shape[1] == width else offsets.repeat(width, axis=1)
    return np.where(footprint.mask, offsets.astype(np.int64), -1 - np.arange(width))


def _may_collide(footprint: Footprint) -> bool:
    offsets, width = footprint.offsets, footprint.shape[1]
    if offsets.shape[1] == width and not np.count_nonzero(offsets[:, 1:] <= offsets[:, :-1]):
        return False
    places = np.sort(_places(footprint), axis=1)
    return bool(np.count_nonzero(places[:, 1:] == places[:, :-1]))


def collision(store: Entry, loads: Callable[[], Iterable[Entry]]) -> Collision | None:
    """Lanes may store one value together, unless each has made it from what it loaded there."""
    if not _may_collide(store.footprint):
        return None
    return _lost_update(store, loads()) or _disagreement(store)


def _lost_update(store: Entry, loads: Iterable[Entry]) -> Collision | None:
    own, pc = store.footprint, store.operation.pc
    near = (x for x in loads if x.footprint.low < own.high and own.low < x.footprint.high)
    if not (sources := [x for x in near if pc in x.operation.uses.in_lane.stores]):
        return None
    stored = _lanes(store)
    stored = stored.only(np.lexsort((stored.address, stored.slot)))
    for load in reversed(sources):
        lanes = stored.only(_have_read(stored, load))
        if (clash := lanes.shares()).any():
            return lanes.beside(int(clash.argmax()), load)
    return None


def _disagreement(store: Entry) -> Collision | None:
    own = store.footprint
    words = [word for word in own.words if word.shape[1] > 1]
    if not words or store.operation.is_marked:
        return None
    places = _places(own)
    if not np.count_nonzero(places != places[0]):  # one order is much faster than one for each
        places = places[:1]
    order = places.argsort(axis=1, kind="stable")

    def steps(values: Array) -> Array:
        """The bits in which each lane differs from the next by address."""
        values = values[:, order[0]] if len(order) == 1 else np.take_along_axis(values, order, 1)
        bits: Array = values[:, 1:] ^ values[:, :-1]
        return bits

    differ = reduce(or_, map(steps, words)) & np.uint32((1 << 8 * min(own.size, 4)) - 1)
    rows, columns = np.nonzero((differ != 0) & (steps(places) == 0))
    if not len(rows):
        return None
    lane = np.broadcast_to(order, own.shape)[rows[0], columns[0]]
    cells = own.picked(np.arange(own.count).reshape(own.shape))
    return _lanes(store).beside(int(cells.searchsorted(rows[0] * own.shape[1] + lane)), None)


def _have_read(lanes: _Lanes, load: Entry) -> Array:
    loaded, is_scalar = _lanes(load), load.operation.is_scalar

    def readers(some: _Lanes) -> Array:
        return some.slot if is_scalar else some.slot * 64 + some.lane

    keys, wanted = readers(loaded), readers(lanes)
    starts = np.full(max(keys.max(), wanted.max()) + 1, -load.footprint.size)
    starts[keys] = loaded.address
    within = lanes.address - starts.take(wanted)
    found: Array = (within >= 0) & (within < load.footprint.size)
    return found

"""Finds lanes of one wave that load a place, change the value and store it, all at once."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wavesim.numerics.lanes import Array
from wavesim.observers.checks.disputes import Entry
from wavesim.observers.checks.footprints import Footprint


class LostUpdate(NamedTuple):
    load: Entry
    slot: int
    lanes: Array
    address: int


class _Lanes(NamedTuple):
    slot: Array
    lane: Array
    address: Array
    value: Array

    def only(self, chosen: Array) -> _Lanes:
        return _Lanes(*(column[chosen] for column in self))

    def shares(self) -> Array:
        """Whether each has the wave and the address of the next, once they are sorted so."""
        same: Array = (np.diff(self.slot) == 0) & (np.diff(self.address) == 0)
        return same


def _lanes(entry: Entry) -> _Lanes:
    footprint = entry.footprint
    slot = footprint.picked(footprint.of_rows(entry.event.slots))
    value = footprint.picked(footprint.words[0]) if footprint.words else slot
    value = value & np.uint32((1 << 8 * min(footprint.size, 4)) - 1)
    return _Lanes(slot, footprint.picked(footprint.lanes), footprint.addresses(), value)


def _may_collide(footprint: Footprint) -> bool:
    offsets, width = footprint.offsets, footprint.shape[1]
    if offsets.shape[1] < width or width == 1:  # as after `only`, which tells no waves apart
        return True
    if (offsets[:, 1:] > offsets[:, :-1]).all():
        return False
    if footprint.mask is not None:
        offsets = np.where(footprint.mask, offsets.astype(np.int64), -1 - np.arange(width))
    offsets = np.sort(offsets, axis=1)
    return bool((offsets[:, 1:] == offsets[:, :-1]).any())


def lost_update(store: Entry, loads: Iterable[Entry]) -> LostUpdate | None:
    """Lanes may store one value together, unless each has made it from what it loaded there."""
    own = store.footprint
    loads = [x for x in loads if x.footprint.low < own.high and own.low < x.footprint.high]
    if not (loads and _may_collide(own)):
        return None
    stored = _lanes(store)
    stored = stored.only(np.lexsort((stored.address, stored.slot)))
    for load in reversed(loads):
        lanes = stored.only(_have_read(stored, load))
        clash = lanes.shares()
        if clash.any() and store.operation.pc not in load.operation.uses.in_lane.stores:
            # As in `if (x > *best) *best = x`.
            clash &= (np.diff(lanes.value) != 0) & load.operation.uses.in_lane.steers
        if clash.any():
            slot, address = lanes.slot[clash.argmax()], lanes.address[clash.argmax()]
            together = lanes.lane[(lanes.slot == slot) & (lanes.address == address)]
            return LostUpdate(load, int(slot), together, int(address))
    return None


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

"""Cuts out the middle of each wait for a flag. With a lock, that is nearly all of the log."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from wavesim.numerics.lanes import Array
from wavesim.observers.checks.disputes import Cases, changes
from wavesim.observers.checks.history import Event, Sync

_KEPT_SYNCS = 4
_KEPT = 2  # tries at each end, so that a whole round of the loop stays with its fences


class Lulls:
    """The times in which a workgroup touches nothing disputed, but to try one flag again."""

    def __init__(self, found: Sequence[Cases], syncs: Sequence[Sync], group: int) -> None:
        """It drops those tries from the cases. `idle` has the rows of syncs that go with them."""
        self._group, lines = group, [cases.timeline() for cases in found]
        time, wave, case, pc, acquires = map(np.concatenate, zip(*lines, strict=True))
        lengths = [len(line[0]) for line in lines]
        source = np.arange(len(lines)).repeat(lengths)
        order = (keys := self._keys(wave, time)).argsort(kind="stable")
        runs = [changes(values[order]) for values in (wave // group, source, case, pc)]
        run = np.cumsum(np.logical_or.reduce(runs))
        by_wave = np.lexsort((wave[order], run))
        tries = np.cumsum(changes(run[by_wave]) | changes(wave[order][by_wave]))
        is_idle = np.zeros(len(order), bool)
        is_idle[order[by_wave[_KEPT:-_KEPT]]] = tries[: -2 * _KEPT] == tries[2 * _KEPT :]
        is_idle &= acquires
        for cases, idle in zip(found, np.split(is_idle, np.cumsum(lengths)[:-1]), strict=True):
            cases.keep(~idle)
        self._moments, idle = keys[order], np.pad(is_idle[order], 1)
        is_lull = idle[:-1] & idle[1:]  # before each moment
        self._numbers = (np.cumsum(~is_lull) + 1) * is_lull
        self.idle: dict[Event, Array] = {}
        if is_lull.any():
            size = max((sync.event.first + sync.event.slots.max() for sync in syncs), default=0) + 1
            later = dict(self._repeats(syncs[::-1], size))
            self.idle = {event: rows & later[event] for event, rows in self._repeats(syncs, size)}

    def _keys(self, waves: Array, time: Array | int) -> Array:
        keys: Array = ((waves // self._group) << 32) | time
        return keys

    def _repeats(self, syncs: Sequence[Sync], size: int) -> Iterator[tuple[Event, Array]]:
        """The waves that have done the same several times in this lull. Others are not waiting."""
        tallies: dict[object, Array] = defaultdict(lambda: np.zeros((2, size), np.int32))
        for act, event, barrier, caches in syncs:
            waves = event.slots + event.first
            lull = self._numbers.take(self._moments.searchsorted(self._keys(waves, event.time)))
            last, count = tallies[act, barrier and barrier[0], caches]
            count[waves] = count[waves] * (last[waves] == lull) + 1
            last[waves] = lull
            yield event, (lull != 0) & (count[waves] > _KEPT_SYNCS)

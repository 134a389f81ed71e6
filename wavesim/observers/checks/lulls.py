"""Cuts out the middle of each wait for a flag. With a lock, that is nearly all of the log."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wavesim.numerics.lanes import Array
from wavesim.observers.checks.disputes import Cases, changes

_KEPT = 2  # tries at each end, so that a whole round of the loop stays with its fences


class Lulls:
    """The times in which a workgroup touches nothing disputed, but to try one flag again."""

    def __init__(self, found: Sequence[Cases], group: int) -> None:
        """It drops those tries from the cases."""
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
        self._is_lull = idle[:-1] & idle[1:]  # before each moment

    def _keys(self, waves: Array, time: Array | int) -> Array:
        keys: Array = ((waves // self._group) << 32) | time
        return keys

    def cover(self, waves: Array, time: int) -> Array:
        return self._is_lull.take(self._moments.searchsorted(self._keys(waves, time)))

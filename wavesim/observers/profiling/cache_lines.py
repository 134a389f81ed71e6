"""How many cache lines an instruction's lanes touch."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wavesim.numerics.lanes import LANE_IDS, Array
from wavesim.observers.profiling.footprint import IDLE, Footprint, each_wave, total

_SCRATCH = 1 << 62  # apart from every global address
_LONGEST_LINE, _TALLEST_PILE = 128, 256


def in_global(base: int, offset: Array, active: Array, size: int) -> Footprint:
    within = base % _LONGEST_LINE
    origin = (base - within) % (1 << 64)
    return Footprint(offset + within if within else offset, active, size, origin)


def in_scratch(footprint: Footprint) -> list[Footprint]:
    """Where private addresses lie in memory: each dword beside the same one of the other lanes."""
    address, active, size, _ = footprint
    wave_size = active.shape[1]
    dwords = ((address.astype(np.uint64) + start) >> 2 for start in {*range(0, size, 4), size - 1})
    own = 4 * LANE_IDS[wave_size]
    return [Footprint(4 * wave_size * dword + own, active, 4, _SCRATCH) for dword in dwords]


def _distinct(lines: Array) -> Array:
    lines = lines.reshape(len(lines), -1)
    steps = lines[:, 1:] - lines[:, :-1]
    if steps.min() < 0:
        lines = np.sort(lines)
        steps = lines[:, 1:] - lines[:, :-1]
    found: Array = np.count_nonzero(steps, axis=1) + (lines[:, 0] != IDLE)
    return found


def _lines(line: int, footprint: Footprint) -> Array:
    return _distinct(footprint.units(line))


def _union(line: int, footprints: Sequence[Footprint]) -> Array:
    parts = []
    for footprint in footprints:
        lines = footprint.units(line).astype(np.int64)
        parts.append(np.where(lines == IDLE, IDLE, lines + footprint.origin // line))
    rows = max(map(len, parts))
    whole = [np.broadcast_to(part, (rows, *part.shape[1:])).reshape(rows, -1) for part in parts]
    return _distinct(np.concatenate(whole, axis=1))


class _Pile(NamedTuple):
    """What accesses must have in common to be counted as if they were the rows of one."""

    pc: int
    size: int
    lanes: int  # of the addresses: 1 if they are all the same


class LineCounter:
    """A line counts once for a wave, however many accesses of one instruction touch it."""

    def __init__(self, line: int) -> None:
        self._line = line
        self._totals = Counter[int]()
        self._pc, self._waves, self._current = 0, 0, list[Footprint]()
        # Counting for one wave costs as much as for hundreds, so those of a lone wave pile up.
        self._piles = defaultdict[_Pile, list[Footprint]](list)

    def add(self, pc: int, waves: int, footprints: Sequence[Footprint]) -> None:
        self._pc, self._waves = pc, waves
        self._current += footprints

    def end_instruction(self) -> None:
        if not self._current:
            return
        (first, *others), self._current = self._current, []
        if others:
            self._totals[self._pc] += total(_union(self._line, [first, *others]), self._waves)
        elif self._waves > 1:
            each = each_wave(_lines, self._line, first, period=self._line)
            self._totals[self._pc] += total(each, self._waves)
        else:
            pile = _Pile(self._pc, first.size, first.address.shape[1])
            self._piles[pile].append(first)
            if len(self._piles[pile]) >= _TALLEST_PILE:
                self._count(pile)

    def _count(self, pile: _Pile) -> None:
        addresses, actives, *_ = zip(*self._piles.pop(pile), strict=True)
        rows = Footprint(np.concatenate(addresses), np.concatenate(actives), pile.size)
        self._totals[pile.pc] += int(_lines(self._line, rows).sum())

    def totals(self) -> Mapping[int, int]:
        """By the instruction's address."""
        self.end_instruction()
        for pile in list(self._piles):
            self._count(pile)
        return self._totals

"""The order in which the waves of a batch that can run will do so."""

from __future__ import annotations

import sys
from typing import NamedTuple

from wavesim.machine.waves import Waves


class Stand(NamedTuple):
    """Where waves wait. They are served as if they stood at `rank`, the lowest first."""

    rank: int
    pc: int
    mode: int


class Ready:
    """The lowest address runs first, so that waves which parted at a branch meet again.

    By that rule alone, waves that jump back to the top of a loop would lap those still in its
    body, in ever smaller groups. So they may have to wait as if they stood at the loop's end.
    """

    def __init__(self) -> None:
        self.groups: dict[Stand, list[Waves]] = {}
        self._overtaken: set[int] = set()  # tops to which waves went ahead of others in the loop

    def add(self, waves: Waves, rank: int | None = None) -> None:
        stand = Stand(waves.pc if rank is None else rank, waves.pc, waves.mode)
        self.groups.setdefault(stand, []).append(waves)

    def pop(self) -> Waves:
        first = min(self.groups)
        if first.rank != first.pc:  # a new lap starts, for all who waited for it
            for stand in [stand for stand in self.groups if stand.rank == first.rank]:
                for waves in self.groups.pop(stand):
                    self.add(waves)
            first = min(self.groups)
        return Waves.merge(self.groups.pop(first))

    def first_rank(self) -> int:
        return min(self.groups).rank if self.groups else sys.maxsize

    def rank_after_jump_back(self, top: int, end: int) -> int:
        """The first group to overtake is let go, as it may only be on its way out of the loop."""
        if not self.groups or min(self.groups) >= (end, end):
            self._overtaken.discard(top)
        elif top in self._overtaken:
            return end
        else:
            self._overtaken.add(top)
        return top

"""The accesses to one buffer, or to a batch's LDS, that a later one could still race with."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wavesim import limits
from wavesim.compiler.effects import LOAD, AccessKind
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.disputes import Cases, Entry, Stretch, stretches
from wavesim.observers.checks.history import NEVER

_FORGOTTEN = "an access conflicts with others that were too many to keep (CHECK_INPUT_BYTES)"


class Incomplete(Exception):
    """The check cannot tell whether there is a race."""


class Zone:
    """Entries only pile up until the zone is reviewed. LDS has a copy for each workgroup."""

    def __init__(self, group: int, copies: int = 1) -> None:
        self.group, self.copies, self.first_read = group, copies, NEVER
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.entries: list[Entry] = []
        self.weight = self._kept = 0
        self._kind: AccessKind | None = None  # of all accesses so far, while no two can conflict
        self._is_calm = True
        self._bounds: tuple[int, int] | None = None  # of the addresses that were forgotten

    def add(self, entry: Entry) -> None:
        operation, footprint = entry.operation, entry.footprint
        if operation.kind is LOAD and self.first_read == NEVER:
            self.first_read = entry.event.time
        self._kind = self._kind or operation.kind
        is_calm = operation.kind is self._kind and (operation.kind is LOAD or operation.commutes)
        self._is_calm &= is_calm
        low, high = self._bounds or (0, 0)
        if not is_calm and low < footprint.high and footprint.low < high:
            raise Incomplete(_FORGOTTEN)
        self.entries.append(entry)
        self.weight += footprint.weight
        if self._is_calm and self.weight > limits.CHECK_INPUT_BYTES:
            self._forget()

    def _forget(self) -> None:
        """Every wave may read all of an input, and that is too much to keep for nothing."""
        last = self.entries[-1]  # the last shows when a barrier has followed them
        ranges = [(entry.footprint.low, entry.footprint.high) for entry in self.entries]
        lows, highs = zip(*ranges, self._bounds or ranges[0], strict=True)
        self._bounds, self.entries, self.weight = (min(lows), max(highs)), [last], 0

    @property
    def is_full(self) -> bool:
        return not self._is_calm and self.weight > limits.CHECK_QUEUE_BYTES + 2 * self._kept

    def _stretches(self) -> Iterator[Stretch]:
        return stretches(self.entries, self.group, self.copies)

    def review(self) -> Iterator[Cases]:
        """What the model must hear. Each pair of accesses comes up once."""
        if not self._is_calm:
            for stretch in self._stretches():
                yield from stretch.cases(self.first_read)

    def thin_out(self) -> None:
        """After a review."""
        kept = [entry for stretch in self._stretches() for entry in stretch.thinned()]
        self._keep(sorted(kept, key=lambda entry: entry.event.time))

    def behind(self, passed: Array) -> list[Entry]:
        """Those that were complete before the barriers which each slot's workgroup has passed."""
        least = int(passed.min())

        def is_behind(entry: Entry) -> bool:
            closed = entry.event.closed
            if isinstance(closed, int) and closed < least:
                return True
            return not np.count_nonzero(closed >= passed.take(entry.event.slots))

        return list(filter(is_behind, self.entries))

    def drop(self, entries: list[Entry]) -> None:
        """After a review."""
        if len(entries) == len(self.entries):
            self._start_afresh()
        else:
            dropped = set(entries)
            self._keep([entry for entry in self.entries if entry not in dropped])

    def _keep(self, entries: list[Entry]) -> None:
        for entry in entries:
            entry.is_judged = True
        self.entries = entries
        self.weight = self._kept = sum(entry.footprint.weight for entry in entries)

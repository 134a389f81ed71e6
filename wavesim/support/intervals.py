"""Finds the things that lie at an address, among thousands that may overlap."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Intervals(Generic[T]):
    """Items that each have a start and an end, in the order of their starts."""

    def __init__(self) -> None:
        self.items: list[T] = []
        self._starts: list[int] = []
        self._ends: list[int] = []
        self._reach: list[int] = []  # the highest end so far, which tells a search when to stop

    def copy(self) -> Intervals[T]:
        other: Intervals[T] = Intervals()
        vars(other).update({name: column.copy() for name, column in vars(self).items()})
        return other

    def add(self, start: int, end: int, item: T) -> None:
        index, reach = bisect_right(self._starts, start), self._reach
        self.items.insert(index, item)
        self._starts.insert(index, start)
        self._ends.insert(index, end)
        reach.insert(index, max(end, reach[index - 1]) if index else end)
        stop = bisect_right(reach, end, index + 1)
        reach[index + 1 : stop] = [end] * (stop - index - 1)

    def spanning(self, low: int, high: int) -> Iterator[T]:
        """Those that start by `low` and do not end before `high`, the last first."""
        index = bisect_right(self._starts, low) - 1
        while index >= 0 and self._reach[index] >= high:
            if self._ends[index] >= high:
                yield self.items[index]
            index -= 1

    def meeting(self, start: int, end: int) -> Iterator[T]:
        return self.spanning(end - 1, start + 1)

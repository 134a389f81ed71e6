"""State for each address that a run touches, in memory that does not depend on buffers' sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wavesim.numerics.lanes import Array

PAGE_BITS = 6  # a page has the cells for 64 bytes
OWNER_BITS = 13  # enough for the waves of a batch
LANE_BITS = 6
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_EMPTY = -1


def changes(values: Array) -> Array:
    """Where an element differs from the one before it."""
    result = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=result[1:])
    return result


def distinct(values: Array) -> Array:
    values = np.sort(values)
    result: Array = values[changes(values)]
    return result


def make_room(array: Array, rows: int) -> None:
    """Add rows of zeros in place, since a copy would need twice the memory. It has no views."""
    if rows > len(array):
        array.resize((rows + rows // 8, *array.shape[1:]), refcheck=False)


def page_keys(address: Array, owner: Array | int) -> Array:
    return ((address >> PAGE_BITS) << OWNER_BITS) | owner


class Index:
    """A hash table that numbers keys from 1, a whole array at a time. 0 stands for none."""

    def __init__(self) -> None:
        self.count = 0
        self._allocate(8)

    def _allocate(self, bits: int) -> None:
        self._bits = bits
        self._keys = np.full(1 << bits, _EMPTY, np.int64)
        self._numbers = np.zeros(1 << bits, np.int32)

    @property
    def nbytes(self) -> int:
        return self._keys.nbytes + self._numbers.nbytes

    def _probe(self, keys: Array) -> Array:
        """The place of each key, or the empty one at which the search for it ends."""
        at: Array = (keys.view(np.uint64) * _GOLDEN >> 64 - self._bits).view(np.int64)
        found = self._keys.take(at)
        left = np.flatnonzero((found != keys) & (found != _EMPTY))
        while left.size:
            at[left] = onward = at[left] + 1 & len(self._keys) - 1
            found = self._keys.take(onward)
            left = left[(found != keys[left]) & (found != _EMPTY)]
        return at

    def _insert(self, keys: Array, numbers: Array) -> None:
        while keys.size:
            at = self._probe(keys)
            self._keys[at] = keys
            placed = self._keys.take(at) == keys  # of several that want one place, one gets it
            self._numbers[at[placed]] = numbers[placed]
            keys, numbers = keys[~placed], numbers[~placed]

    def _extend(self, keys: Array) -> None:
        first, self.count = self.count + 1, self.count + len(keys)
        if 2 * self.count > len(self._keys):
            used = self._numbers != 0
            old = self._keys[used], self._numbers[used]
            self._allocate((2 * self.count - 1).bit_length())
            self._insert(*old)
        self._insert(keys, np.arange(first, self.count + 1))

    def numbers(self, keys: Array, add: bool = False) -> Array:
        starts = np.flatnonzero(changes(keys))  # neighbouring lanes mostly share a key
        heads = keys.take(starts)
        numbers = self._numbers.take(self._probe(heads))
        if add and not numbers.all():
            self._extend(distinct(heads[numbers == 0]))
            numbers = self._numbers.take(self._probe(heads))
        return numbers.astype(np.int64).repeat(np.diff(starts, append=len(keys)))


class Cells:
    """A mark, and perhaps a value, for each owner and unit of memory. Unset ones are 0.

    A mark is the number of a stamp, above that of a lane. Units are dwords until `split`.
    """

    def __init__(self, unit: int, has_values: bool) -> None:
        self.unit, self.has_values, self.pages = unit, has_values, Index()
        self.marks = np.zeros((1 << PAGE_BITS) // unit, np.uint32)
        self.values: Array = np.zeros(len(self.marks) * has_values, f"u{unit}")

    @property
    def nbytes(self) -> int:
        return self.pages.nbytes + self.marks.nbytes + self.values.nbytes

    def split(self) -> None:
        self.unit, self.marks = 1, self.marks.repeat(4)
        self.values = self.values.view(np.uint8).copy()

    def locate(self, address: Array, owner: Array | int = 0, add: bool = False) -> Array:
        """Indices of `marks` and `values`. Only those that were added may be written."""
        pages = self.pages.numbers(page_keys(address, owner), add)
        size = (self.pages.count + 1 << PAGE_BITS) // self.unit
        make_room(self.marks, size)
        make_room(self.values, size * self.has_values)
        within = address & ((1 << PAGE_BITS) - 1)
        cells: Array = ((pages << PAGE_BITS) | within) >> (self.unit // 2)
        return cells


class Stamps:
    """What all the lanes of one wave's access share, in columns. They count from 1, in order."""

    def __init__(self) -> None:
        self.count, self._kept = 1, 0
        self.columns: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values())

    def add(self, rows: int, **columns: Any) -> int:
        """Give the number of the first. A column is 0 in the stamps that came without it."""
        first, self.count = self.count, self.count + rows
        for name in columns.keys() - self.columns.keys():
            like = np.asarray(columns[name])
            self.columns[name] = np.zeros((0, *like.shape[1:]), like.dtype)
        for name, column in self.columns.items():
            make_room(column, self.count)
            column[first : self.count] = columns.get(name, 0)
        if self.count >> 32 - LANE_BITS:
            raise MemoryError("too many stamps for a mark")
        return first

    def collect(self, tables: Sequence[Cells]) -> bool:
        """Drop those that no mark refers to, if enough have come to repay it, and say so."""
        cells = sum(len(table.marks) for table in tables)
        if self.count < 2 * self._kept + cells // 16 + (1 << 12):
            return False
        step = 1 << 20
        pieces = [t.marks[at : at + step] for t in tables for at in range(0, len(t.marks), step)]
        used = np.zeros(self.count, bool)
        used[0] = True
        for marks in pieces:
            used[marks >> LANE_BITS] = True
        numbers = np.cumsum(used, dtype=np.uint32) - 1
        for marks in pieces:
            lanes = marks & ((1 << LANE_BITS) - 1)
            marks[:] = (numbers.take(marks >> LANE_BITS) << LANE_BITS) | lanes
        self.columns = {name: x[: self.count][used].copy() for name, x in self.columns.items()}
        self.count = self._kept = int(used.sum())
        return True

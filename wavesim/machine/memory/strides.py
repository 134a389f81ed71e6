"""Indices that are a start plus strides, so that a slice can stand in for a gather."""

from __future__ import annotations

import weakref
from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wavesim.numerics.lanes import Array

# With fewer lanes than this, looking for strides costs more than the gather does.
FEWEST_LANES = 1 << 14
_SHORTEST_RUN, _MOST_AXES, _MOST_KNOWN = 4, 6, 64


class Axis(NamedTuple):
    length: int
    stride: int


class Pattern:
    """Nested loops, the outermost first, that count from 0 in the order of the lanes."""

    def __init__(self, axes: tuple[Axis, ...]) -> None:
        self.axes = axes
        self.distinct, self.last = True, 0  # it is `distinct` only if no lanes share an element
        for length, stride in sorted(axes, key=lambda axis: axis.stride):
            self.distinct &= stride > self.last
            self.last += (length - 1) * stride
        self.shape = tuple(length if stride else 1 for length, stride in axes)
        self.repeats = [(axis.length, n) for n, axis in enumerate(axes) if not axis.stride][::-1]


pattern_of = lru_cache(maxsize=256)(Pattern)


class Strides(NamedTuple):
    start: int
    pattern: Pattern

    def window(self, elements: Array, scale: int = 1) -> Array:
        """A view of contiguous elements, in which an axis that only repeats has length 1."""
        (start, pattern), step = self, scale * elements.itemsize
        if (start + pattern.last) * scale >= len(elements):
            raise IndexError(start + pattern.last)
        steps = [stride * step for _, stride in pattern.axes]
        return np.ndarray(pattern.shape, elements.dtype, elements, start * step, steps)

    def read(self, elements: Array, scale: int = 1) -> Array:
        words = self.window(elements, scale).astype(np.uint32, order="C")
        for length, axis in self.pattern.repeats:
            words = words.repeat(length, axis)
        return words


def _first_axis(values: memoryview) -> Axis:
    """A guess, from a few of the values, at how long they go on as they begin."""
    start, count = values[0], len(values)
    stride, end = values[1] - start, 2
    while end < count and values[end] == start + end * stride:
        end *= 2
    places = range(min(end, count))
    if values[places[-1]] == start + places[-1] * stride:
        return Axis(len(places), stride)
    length = bisect_left(places, True, end // 2, key=lambda at: values[at] != start + at * stride)
    return Axis(length, stride)


def find_strides(index: Array) -> Strides | None:
    if index.size < FEWEST_LANES:
        return None
    flat, axes, inner = index.ravel(), list[Axis](), 1
    values, count = flat.data, flat.size
    while inner < count:
        axis = _first_axis(values[::inner])
        inner *= axis.length
        if count % inner or axis.stride < 0 or inner < _SHORTEST_RUN or len(axes) == _MOST_AXES:
            return None
        axes.insert(0, axis)
    pattern = pattern_of(tuple(axes))
    if values[0] + pattern.last != values[-1]:  # so none of the differences below has wrapped
        return None
    # Along each axis, every piece must be the one before it plus the stride.
    for length, stride in axes:
        inner = count // length
        later, earlier = flat[inner:count], flat[: count - inner]
        if np.count_nonzero(later != (earlier + stride if stride else earlier)):
            return None
        count = inner
    return Strides(values[0], pattern)


class KnownStrides:
    """The strides of registers. A loop that adds one number to an index need not check it again.

    Registers never change in place, so an array is known by its identity.
    """

    def __init__(self) -> None:
        self._known: dict[int, tuple[weakref.ref[Array], Strides | None]] = {}

    def _note(self, index: Array, strides: Strides | None) -> Strides | None:
        if len(self._known) >= _MOST_KNOWN:
            self._known = {key: kept for key, kept in self._known.items() if kept[0]() is not None}
        self._known[id(index)] = weakref.ref(index), strides
        return strides

    def of(self, index: Array) -> Strides | None:
        known = self._known.get(id(index))
        return known[1] if known and known[0]() is index else self._note(index, find_strides(index))

    def advanced(self, index: Array, amount: int, result: Array) -> None:
        """`result` is `index + amount`, in 32 bits."""
        if strides := self.of(index):
            start = (strides.start + amount) % (1 << 32)
            if start + strides.pattern.last < 1 << 32:
                self._note(result, Strides(start, strides.pattern))


class Index:
    """The number of an element for each lane, never negative.

    Without strides it is kept in NumPy's own type, to which any other is converted at each use.
    """

    __slots__ = ("array", "strides")

    def __init__(self, array: Array) -> None:
        self.strides = find_strides(array)
        self.array = array if self.strides else array.astype(np.intp, copy=False)

    def read(self, elements: Array) -> Array:
        """As 32-bit words. Raises IndexError rather than read past the end."""
        if self.strides:
            return self.strides.read(elements).reshape(self.array.shape)
        return elements.take(self.array).astype(np.uint32, copy=False)

"""The registers of the waves that stand at one address.

A vector register is an array that broadcasts to (waves, lanes). A scalar register is an int while
the waves agree on it, and else an array that broadcasts to (waves, 1). Neither is ever changed in
place, so values can be shared freely.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wavesim.isa.registers import SCC
from wavesim.numerics.lanes import Array

Scalar = int | Array
Initial = Callable[[int, Array], Any]  # a register's value, in some waves, before any write


class RegisterFile(dict[int, Any]):
    """Only the registers that were used, so that waves split and merge cheaply."""

    __slots__ = ("initial", "slots")

    def __init__(self, initial: Initial, slots: Array) -> None:
        self.initial, self.slots = initial, slots

    def __missing__(self, index: int) -> Any:
        value = self[index] = self.initial(index, self.slots)
        return value


def as_scalar(column: Array) -> Scalar:
    """A scalar register from each wave's value: an int if they all agree."""
    first: int = column.item(0)
    return first if len(column) == 1 or (column == first).all() else column


def add_for_each(counters: Array, slots: Array, amount: int) -> None:
    """Add to the counter that each of some waves has in its batch."""
    if len(slots) == len(counters):
        counters += amount
    else:
        counters[slots] += amount


def _stacked(values: list[Any], sizes: list[int], dtype: type) -> Any:
    first = values[0]
    shapes = [value.shape for value in values if type(value) is np.ndarray]
    if not shapes:
        if values.count(first) == len(values):
            return first
        return np.array(values, dtype).repeat(sizes)[:, None]
    if shapes[0][0] == 1 and all(value is first for value in values):
        return first
    width = max([shape[1] for shape in shapes])
    result, start = np.empty((sum(sizes), width), dtype), 0
    for value, size in zip(values, sizes):  # noqa: B905 (a keyword is slow, and this is hot)
        result[start : start + size] = value
        start += size
    return result


class State:
    """The scalar registers `s` and the vector registers `v` of `size` waves."""

    __slots__ = ("s", "size", "v")

    s: RegisterFile
    v: RegisterFile
    size: int

    def take(self, whole: State, chosen: Array) -> None:
        """Become the registers of the waves at some positions in `whole`."""
        s, v, lone = self.s, self.v, len(chosen) == 1
        for index, value in whole.v.items():
            v[index] = value.take(chosen, 0) if len(value) > 1 else value
        for index, value in whole.s.items():
            if type(value) is not np.ndarray:
                s[index] = value
            elif len(value) == 1:
                s[index] = value.item()
            else:
                s[index] = value.item(chosen[0]) if lone else value.take(chosen, 0)

    def keep(self, scalars: int, vectors: int) -> None:
        """Forget all registers but those in two sets of bits."""
        for file, kept in (self.s, scalars), (self.v, vectors):
            for index in [index for index in file if not kept >> index & 1]:
                del file[index]

    def join(self, groups: Sequence[State]) -> None:
        """Become the registers of all the groups, one after another."""
        sizes = [group.size for group in groups]
        scalars, vectors = [group.s for group in groups], [group.v for group in groups]
        for index in set[int]().union(*scalars):
            values = [file[index] for file in scalars]
            self.s[index] = _stacked(values, sizes, bool if index == SCC else np.uint32)
        for index in set[int]().union(*vectors):
            self.v[index] = _stacked([file[index] for file in vectors], sizes, np.uint32)

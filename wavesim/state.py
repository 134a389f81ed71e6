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


def _rows(value: Any, chosen: Array) -> Any:
    return value.take(chosen, axis=0) if type(value) is np.ndarray and len(value) > 1 else value


def _stacked(values: list[Any], sizes: list[int], dtype: type) -> Any:
    first = values[0]
    if type(first) is not np.ndarray:
        if all(type(value) is not np.ndarray and value == first for value in values):
            return first
    elif len(first) == 1 and all(value is first for value in values):
        return first
    width = max([value.shape[1] for value in values if type(value) is np.ndarray], default=1)
    result, start = np.empty((sum(sizes), width), dtype), 0
    for value, size in zip(values, sizes, strict=True):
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
        self.v.update({index: _rows(value, chosen) for index, value in whole.v.items()})
        for index, value in whole.s.items():
            value = _rows(value, chosen)
            self.s[index] = value.item() if type(value) is np.ndarray and len(value) == 1 else value

    def join(self, groups: Sequence[State]) -> None:
        """Become the registers of all the groups, one after another."""
        sizes = [group.size for group in groups]
        for index in {index for group in groups for index in group.s}:
            values = [group.s[index] for group in groups]
            self.s[index] = _stacked(values, sizes, bool if index == SCC else np.uint32)
        for index in {index for group in groups for index in group.v}:
            self.v[index] = _stacked([group.v[index] for group in groups], sizes, np.uint32)

"""The shape of a tensor's tile, cut into runs of bytes. tensor.pcode reads the descriptor."""

from __future__ import annotations

from functools import lru_cache
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from wavesim.numerics.lanes import Array

_REMEMBERED_TILES = 64


class Tile(NamedTuple):
    """`shape` elements, of which those within `extents` are in the tensor. The first axis is
    contiguous, and the others have `strides`. In LDS the elements are packed, but `pad` bytes are
    skipped after every `pad_interval`. Each iteration moves on in memory and in LDS.

    If it `gathers`, each wave has its own list of where the rows are along the second axis.
    """

    element: int  # in bytes, as padding is. All else counts elements
    gathers: int
    pad_interval: int
    pad: int
    iterations: int
    memory_step: int
    lds_step: int
    shape: tuple[int, ...]
    extents: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def size(self) -> int:
        return self.element * self.iterations * prod(self.shape)


class Runs(NamedTuple):
    """Runs of `size` bytes, as offsets from the start of the tile. All or none are `inside`."""

    size: int
    inside: bool
    memory: Array
    lds: Array
    row: Array


class Cut(NamedTuple):
    runs: list[Runs]
    is_guess: bool


def _extents_left(tile: Tile) -> Array:
    """For each axis and iteration, how much of the tile is in the tensor.

    The manual does not say how an iteration's step counts against the extents. As in rocjitsu, it
    is taken apart into coordinates, the longest stride first.
    """
    strides, left = (1, *tile.strides), np.array(tile.extents)[:, None].repeat(tile.iterations, 1)
    offsets = np.arange(tile.iterations, dtype=np.uint64) * tile.memory_step
    for axis in sorted(range(len(strides)), key=strides.__getitem__, reverse=True):
        if strides[axis] and (tile.extents[axis] > 1 or not axis):
            moved, offsets = np.divmod(offsets, strides[axis])
            left[axis] -= np.minimum(moved, tile.extents[axis]).astype(np.int64)
    return left.clip(max=np.array(tile.shape)[:, None])


@lru_cache(maxsize=_REMEMBERED_TILES)
def cut(tile: Tile) -> Cut:
    """Rows are cut where padding falls, and where the tensor ends."""
    if tile.gathers:
        width, rows, *others = tile.shape
        tile = tile._replace(
            extents=(tile.extents[0], rows, *others), strides=(0, *tile.strides[1:])
        )
    left, element, width = _extents_left(tile), tile.element, tile.shape[0] * tile.element
    iteration, *outer = np.indices((tile.iterations, *tile.shape[:0:-1])).reshape(5, -1, 1)
    filled, memory = left[0][iteration] * element, iteration.astype(np.uint64) * tile.memory_step
    for coordinate, extent, stride in zip(outer[::-1], left[1:], tile.strides, strict=True):
        filled = filled * (coordinate < extent[iteration])
        memory = memory + coordinate.astype(np.uint64) * stride

    repeats, lds_step = tile.iterations > 1, tile.lds_step * element
    length = gcd(width, tile.pad_interval, lds_step * repeats) if tile.pad else width
    starts = np.arange(0, width, length)
    row = np.arange(len(iteration))[:, None] % prod(tile.shape[1:])
    lds = iteration * lds_step + row * width + starts
    if tile.pad:
        lds += lds // tile.pad_interval * tile.pad
    memory, filled = (
        memory * element + starts.astype(np.uint64),
        np.clip(filled - starts, 0, length),
    )

    runs = []
    for size in np.unique(filled).tolist():
        chosen = filled == size
        part = Runs(size, True, memory[chosen], lds[chosen], chosen.nonzero()[0])
        runs += [part, part._replace(size=length - size, inside=False, lds=part.lds + size)]
    odd_padding = tile.pad and (repeats or width % 4)
    is_guess = bool(odd_padding or (left != left[:, :1]).any())
    return Cut([part for part in runs if part.size], is_guess)

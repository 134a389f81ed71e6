"""What a transposing load does with the registers that its lanes have loaded."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from wavesim.numerics.encoding import Bits
from wavesim.numerics.fragments import Fragment, Registers, apply, listed
from wavesim.numerics.layouts import Indices, Layout

_SQUARES = {16: (8, 8), 8: (8, 4), 6: (16, 4), 4: (16, 8)}  # by bits: the side, and a run of lanes


def transpose_eights(bits: int, lanes: int, loaded: Registers) -> list[Bits]:
    """RDNA4: each eight lanes hold a square of 8 x 8 elements.

    In wave64 only lanes 0-31 load, and lanes 32-63 take the last four elements of each.
    """
    return _transpose(bits, lanes, 8, 8, 256 // lanes, loaded)


def transpose_sixteens(bits: int, loaded: Registers) -> list[Bits]:
    """CDNA4: each 16 lanes hold rows of 16 elements, end to end, and each lane takes a column."""
    items = 16 if bits == 6 else 64 // bits
    return _transpose(bits, 64, 16, items, items, loaded)


def transpose_interleaved(bits: int, loaded: Registers) -> list[Bits]:
    """CDNA5: each lane takes a column of a square whose rows come from runs of lanes."""
    return _move(*_interleaved_fragments(bits), loaded)


@lru_cache(maxsize=4)
def _interleaved_fragments(bits: int) -> tuple[Fragment, Fragment]:
    """Two squares at a time share a stretch of lanes, and take turns to have a run of them."""
    side, run = _SQUARES[bits]
    row, lane = np.indices((side, 32))
    square, column = np.divmod(lane, side)
    holder = square // 2 * 2 * side + (row // run * 2 + square % 2) * run + row % run
    source, result = Layout(holder, column * bits, bits), Layout(lane, row * bits, bits)
    return Fragment(source, 32), Fragment(result, 32)


def _transpose(
    bits: int, lanes: int, group: int, held: int, taken: int, loaded: Registers
) -> list[Bits]:
    return _move(*_fragments(bits, lanes, group, held, taken), loaded)


def _move(source: Fragment, result: Fragment, loaded: Registers) -> list[Bits]:
    """Elements that divide a word are put side by side for each wave, and gathered at once."""
    if 32 % source.bits:
        return apply(lambda elements: elements, result, (source, loaded))
    registers = listed(loaded)
    joined = np.concatenate(source.spread(registers, max(map(len, registers))), 1)
    elements: Bits = joined.view(np.uint16 if source.bits == 16 else np.uint8)
    if source.bits == 4:
        elements = np.stack([elements & 15, elements >> 4], 2).reshape(len(joined), -1)
    moved = elements.take(_order(source, result), 1)
    if source.bits == 4:
        moved = moved[:, ::2] | moved[:, 1::2] << 4
    words = moved.view(np.uint32).reshape(len(joined), result.count, result.lanes)
    return list(np.ascontiguousarray(words.swapaxes(0, 1)))


@lru_cache(maxsize=32)
def _order(source: Fragment, result: Fragment) -> Indices:
    """For each element of the result's joined registers, its place in the source's."""

    def places(fragment: Fragment) -> Indices:
        return (
            ((fragment.words * 32 + fragment.shifts[..., 0]) // fragment.bits)
            .astype(np.intp)
            .ravel()
        )

    return places(source)[places(result).argsort()]


@lru_cache(maxsize=16)
def _fragments(
    bits: int, lanes: int, group: int, held: int, taken: int
) -> tuple[Fragment, Fragment]:
    """Each group of lanes holds `held` elements a lane, and each lane ends up with `taken`."""
    item, lane = np.indices((taken, lanes))
    part, within = np.divmod(lane, lanes * taken // held)
    position = (item + part * taken) * group + within % group
    source = Layout(within // group * group + position // held, position % held * bits, bits)
    return Fragment(source, lanes), Fragment(Layout(lane, item * bits, bits), lanes)

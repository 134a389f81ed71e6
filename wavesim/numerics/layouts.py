"""Where the elements of a matrix instruction's operands sit in a wave's registers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
# "cdna1" is that of CDNA1 and CDNA2, and differs from "cdna" only in where blgp applies.
Family = Literal["rdna3", "rdna4", "cdna1", "cdna", "cdna5"]


@dataclass(frozen=True)
class Shape:
    """`blocks` products of a (size, depth) matrix A and a (depth, size) matrix B.

    A sparse A stores two of every four columns.
    """

    family: Family
    lanes: int
    size: int
    depth: int
    blocks: int = 1
    sparse: bool = False
    tiles: int = 1  # A, C and D have this many times `size` rows, in consecutive registers
    mixed: bool = False  # modifiers choose the formats of A and B
    scale_block: int = 0  # how many factors share a scale, if there are scales

    @property
    def is_mfma(self) -> bool:
        return self.family in ("cdna1", "cdna")

    @property
    def stored_depth(self) -> int:
        return self.depth // 2 if self.sparse else self.depth


@dataclass(frozen=True, eq=False)
class Layout:
    """The place of every element, in arrays indexed by [block, row, column].

    RDNA3 has one block but keeps a copy of A and of B in each 16 lanes: there the first axis
    counts the copies.
    """

    lane: Indices
    offset: Indices  # in bits, from bit 0 of the operand's first register
    bits: int

    @property
    def register(self) -> Indices:
        return self.offset // 32

    @property
    def low_bit(self) -> Indices:
        return self.offset % 32

    @property
    def register_count(self) -> int:
        return (int(self.offset.max()) + self.bits + 31) // 32

    def transposed(self) -> Layout:
        return Layout(self.lane.swapaxes(1, 2), self.offset.swapaxes(1, 2), self.bits)


def a_layout(shape: Shape, bits: int) -> Layout:
    """The columns of a sparse A are those it stores."""
    return _tiled(_factor_layout(shape, shape.stored_depth, bits), shape.tiles)


def b_layout(shape: Shape, bits: int) -> Layout:
    return _factor_layout(shape, shape.depth, bits).transposed()


def result_layout(shape: Shape, bits: int, high_half: bool = False) -> Layout:
    """C and D. RDNA3 gives a 16-bit result a register of its own, and uses one half of it."""
    block, row, column = np.indices((shape.blocks, shape.size, shape.size))
    groups = shape.lanes // shape.size
    if shape.family == "rdna3":
        item, group = np.divmod(row, groups)
        return Layout(column + 16 * group, 32 * item + 16 * (high_half and bits == 16), bits)
    if not shape.is_mfma:
        group, item = _halve(row, shape.size, groups, bits)
    else:
        run = 1 if bits == 64 else 4
        if shape.size // run < groups:  # small blocks sit side by side
            group, item = block + shape.blocks * (row // run), row % run
        else:
            group, item = _deal(row + shape.size * block, run, groups)
    return _tiled(Layout(column + shape.size * group, bits * item, bits), shape.tiles)


def index_layout(shape: Shape, bits: int, key: int) -> Layout:
    """For each element of a sparse A, the two bits that pick one of its four columns.

    A register holds as many sets of these as fit, and `key` picks one. On CDNA5 one set fills
    the operand, with half of a row in each of two lanes, and a key starts in the middle of it.
    """
    if shape.family == "cdna5":
        _, row, k = np.indices((1, shape.size, shape.stored_depth))
        held = shape.stored_depth // 2
        return Layout(row + shape.size * (k // held), 2 * ((k + key * held // 2) % held), 2)
    a = a_layout(shape, bits)
    item = a.offset // bits
    set_bits = 2 * (int(item.max()) + 1)
    return Layout(a.lane, 2 * item + key * set_bits % 32, 2)


def scale_layouts(shape: Shape, a_choice: int, b_choice: int) -> tuple[Layout, Layout]:
    """The scales of each block of a row of A, and of a column of B.

    A choice is of a byte in every lane, or on CDNA5 of 16 lanes, unless the scales fill all 32.
    """

    def scales(lines: int, choice: int) -> Layout:
        _, line, block = np.indices((1, lines, shape.depth // shape.scale_block))
        if shape.is_mfma:
            return Layout(line + lines * block, np.full_like(line, 8 * choice), 8)
        return Layout(line + lines * choice % shape.lanes, 8 * block, 8)

    return scales(shape.size * shape.tiles, a_choice), scales(shape.size, b_choice).transposed()


def routed_factors(
    shape: Shape, a_bits: int, b_bits: int, cbsz: int, abid: int, blgp: int
) -> tuple[Layout, Layout]:
    """Where a dense MFMA reads A and B under its modifiers.

    Doubles ignore them. From CDNA3 on, so does a single block of anything but one f32 a lane.
    """
    a, b = a_layout(shape, a_bits), b_layout(shape, b_bits)
    if not shape.is_mfma or shape.sparse or a_bits == 64:
        return a, b
    if shape.family == "cdna" and shape.blocks == 1 and a.register_count > 1:
        return a, b
    if shape.blocks > 1:
        a = replace(a, lane=_shared_lanes(a.lane, shape.size, cbsz, abid))
    return a, replace(b, lane=np.array(_LANE_GROUPS[blgp])[b.lane // 16] * 16 + b.lane % 16)


def _shared_lanes(lane: Indices, size: int, cbsz: int, abid: int) -> Indices:
    """Each run of 2**cbsz blocks reads from its member number `abid`, if a wave has so many."""
    reach = size << cbsz
    if reach > 64:
        return lane % 16
    return lane // reach * reach + abid * size % reach + lane % size


# For each value of blgp, the group of 16 lanes that each group reads.
_LANE_GROUPS = [
    (0, 1, 2, 3),
    (0, 1, 0, 1),
    (2, 3, 2, 3),
    (1, 2, 3, 0),
    *((group,) * 4 for group in range(4)),
]


def _factor_layout(shape: Shape, depth: int, bits: int) -> Layout:
    groups = shape.lanes // (shape.size * shape.blocks)
    if shape.family == "rdna3":
        copy, row, k = np.indices((groups, shape.size, depth))
        return Layout(row + 16 * copy, bits * k, bits)
    block, row, k = np.indices((shape.blocks, shape.size, depth))
    if shape.is_mfma:
        # Bytes and wider elements move on to the next lanes after four registers.
        run = depth // groups if bits < 8 else min(depth // groups, 128 // bits)
        group, item = _deal(k, run, groups)
    elif shape.family == "cdna5":
        group, item = _deal(k, _cdna5_run(shape, depth, bits), groups)
    elif bits == 16:
        group, item = _deal(k, depth // 4, groups)
    else:
        group, item = _halve(k, depth, groups, bits)
    return Layout(row + shape.size * (block + shape.blocks * group), bits * item, bits)


def _cdna5_run(shape: Shape, depth: int, bits: int) -> int:
    """How many neighbouring factors a lane has before it is the other half's turn."""
    if shape.sparse:
        return depth // 4
    if bits < 8:
        return 32
    return 16 if shape.mixed else min(8, depth // 2)


def _tiled(layout: Layout, tiles: int) -> Layout:
    offsets = [layout.offset + 32 * layout.register_count * tile for tile in range(tiles)]
    return Layout(np.tile(layout.lane, (1, tiles, 1)), np.concatenate(offsets, 1), layout.bits)


def _deal(index: Indices, run: int, groups: int) -> tuple[Indices, Indices]:
    """The lane group and item of each index, when runs of them go to each group in turn."""
    turn, within = np.divmod(index, run)
    return turn % groups, turn // groups * run + within


def _halve(index: Indices, count: int, groups: int, bits: int) -> tuple[Indices, Indices]:
    """The same for RDNA4, which gives lanes 0-15 and 16-31 half of the indices each.

    In wave64 each passes the upper half of its share 32 lanes on, unless it is one register.
    """
    half, within = np.divmod(index, count // 2)
    upper, item = np.divmod(within, max(count // groups, 32 // bits))
    return half + 2 * upper, item

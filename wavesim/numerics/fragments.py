"""Moving matrix elements between registers and arrays, for all waves at once.

Arrays here have the waves on their last axis, so that NumPy's inner loops stay long when a row of
one matrix is broadcast against a column of another.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from wavesim.numerics.encoding import Bits
from wavesim.numerics.layouts import Layout

# A register tuple: a list with an array for each register, or one array of up to 64 bits.
Registers = Sequence[Bits] | Bits

_TILE_ELEMENTS = 16384  # results computed together: their float64 arrays stay in cache
_TILE_WAVES = 32  # but fewer waves than this make the inner loops too short


class Fragment:
    """One operand's layout, prepared for reading and writing."""

    def __init__(self, layout: Layout, lanes: int) -> None:
        self.lanes, self.bits, self.count = lanes, layout.bits, layout.register_count
        self.words = layout.register * lanes + layout.lane
        self.shifts = layout.low_bit.astype(np.uint32)[..., None]
        self.straddles = bool((layout.low_bit + layout.bits > 32).any())

    def stack(self, registers: Registers, waves: int) -> Bits:
        """Registers as (register and lane, wave). A constant fills the whole tuple."""
        given = _listed(registers)
        stacked = np.empty((self.count, self.lanes, waves), np.uint32)
        for index in range(self.count):
            stacked[index] = given[index % len(given)].T
        return stacked.reshape(-1, waves)

    def read(self, stacked: Bits) -> Bits:
        words = stacked.take(self.words, 0)
        if self.straddles:
            words = words | stacked.take(self.words + self.lanes, 0, mode="wrap").astype("u8") << 32
        if self.bits < 32:
            words >>= self.shifts
            words = words.astype(np.uint32, copy=False)
            words &= (1 << self.bits) - 1
        return words

    def write(self, elements: Bits) -> Bits:
        """The inverse of `read`. Bits that hold no element are zero."""
        stacked = np.zeros((self.count * self.lanes, elements.shape[-1]), np.uint32)
        if self.bits == 32:
            stacked[self.words] = elements
            return stacked
        for shift in np.unique(self.shifts).tolist():
            chosen = self.shifts[..., 0] == shift
            words, part = self.words[chosen], elements[chosen]
            stacked[words] |= (part << shift).astype(np.uint32, copy=False)
            if shift + self.bits > 32:
                stacked[words + self.lanes] |= (part >> 32 - shift).astype(np.uint32, copy=False)
        return stacked


def apply(
    compute: Callable[..., Bits], result: Fragment, *inputs: tuple[Fragment, Registers]
) -> list[Bits]:
    """The registers of a result, from a function of the elements of the inputs."""
    waves = max(len(register) for _, registers in inputs for register in _listed(registers))
    stacks = [(fragment, fragment.stack(registers, waves)) for fragment, registers in inputs]
    output = np.empty((result.count, waves, result.lanes), np.uint32)
    tile = max(_TILE_ELEMENTS // result.words.size, _TILE_WAVES)
    for start in range(0, waves, tile):
        part = slice(start, start + tile)
        elements = compute(*(fragment.read(stacked[:, part]) for fragment, stacked in stacks))
        stacked = result.write(elements).reshape(result.count, result.lanes, -1)
        output[:, part] = stacked.swapaxes(1, 2)
    return list(output)


def _listed(registers: Registers) -> Sequence[Bits]:
    if not isinstance(registers, np.ndarray):
        return registers
    if registers.itemsize == 8:
        return [registers.astype(np.uint32), (registers >> 32).astype(np.uint32)]
    return [registers]

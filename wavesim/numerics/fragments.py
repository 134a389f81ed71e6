"""Moving matrix elements between registers and arrays, for all waves at once.

Arrays here have the waves on their last axis, so that NumPy's inner loops stay long when a row of
one matrix is broadcast against a column of another.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wavesim.numerics.encoding import Bits
from wavesim.numerics.layouts import Indices, Layout

# A register tuple: a list with an array for each register, or one array of up to 64 bits.
Registers = Sequence[Bits] | Bits
# Takes an array for some waves of the result's registers, and the same waves of each input's. It
# fills the array and returns True, or declines.
Shortcut = Callable[..., bool]

_TILE_ELEMENTS = 16384  # results computed together: their float64 arrays stay in cache
_TILE_WAVES = 32  # but fewer waves than this make the inner loops too short
_SHORTCUT_ELEMENTS = 131072  # in narrow types, the cost of a call counts for more than the cache


class Fragment:
    """One operand's layout, prepared for reading and writing."""

    def __init__(self, layout: Layout, lanes: int) -> None:
        self.lanes, self.bits, self.count = lanes, layout.bits, layout.register_count
        self.words = layout.register * lanes + layout.lane
        self.shifts = layout.low_bit.astype(np.uint32)[..., None]
        self.straddles = bool((layout.low_bit + layout.bits > 32).any())
        # The bits at which elements start, and each element's row once the words are cut there.
        starts, field = np.unique(layout.low_bit, return_inverse=True)
        self.starts: list[int] = starts.tolist()
        self.rows = field.reshape(self.words.shape) * self.count * lanes + self.words

    def spread(self, registers: Sequence[Bits], waves: int) -> list[Bits]:
        """Each register as (wave, lane). A constant fills the whole tuple."""
        shape = (waves, self.lanes)
        whole = [r if r.shape == shape else np.broadcast_to(r, shape) for r in registers]
        return [whole[index % len(whole)] for index in range(self.count)]

    def stack(self, registers: Sequence[Bits] | Bits) -> Bits:
        """Spread registers as (register and lane, wave)."""
        stacked = np.empty((self.count, self.lanes, len(registers[0])), np.uint32)
        for index, register in enumerate(registers):
            stacked[index] = register.T
        return stacked.reshape(self.count * self.lanes, -1)

    def unstack(self, stacked: Bits, out: Bits) -> None:
        """The inverse of `stack`, into an array of (register, wave, lane)."""
        out[...] = stacked.reshape(self.count, self.lanes, -1).swapaxes(1, 2)

    def read(self, stacked: Bits) -> Bits:
        if self.bits >= 32 and not self.straddles:
            return stacked.take(self.words, 0)
        if self.straddles:
            above = stacked.take(self.words + self.lanes, 0, mode="wrap").astype(np.uint64)
            words: Bits = stacked.take(self.words, 0) | above << 32
            if self.bits > 32:
                return words
            return (words >> self.shifts).astype(np.uint32) & (1 << self.bits) - 1
        fields = np.empty((len(self.starts), *stacked.shape), np.uint32)
        for field, start in zip(fields, self.starts, strict=True):
            np.right_shift(stacked, start, out=field)
        fields &= (1 << self.bits) - 1
        return fields.reshape(-1, stacked.shape[1]).take(self.rows, 0)

    def write(self, elements: Bits) -> Bits:
        """The inverse of `read`. Bits that hold no element are zero."""
        stacked = np.zeros((self.count * self.lanes, elements.shape[-1]), np.uint32)
        if self.bits == 32:
            stacked[self.words] = elements
            return stacked
        for shift in self.starts:
            chosen = self.shifts[..., 0] == shift
            words, part = self.words[chosen], elements[chosen]
            stacked[words] |= (part << shift).astype(np.uint32, copy=False)
            if shift + self.bits > 32:
                stacked[words + self.lanes] |= (part >> 32 - shift).astype(np.uint32, copy=False)
        return stacked

    def read_by_wave(self, registers: Sequence[Bits]) -> Bits:
        """The elements of spread registers, with the waves first."""
        joined = np.concatenate(registers, 1)
        runs = joined.reshape(len(joined), -1, self._run).take(self._runs, 1)
        words = runs.reshape(len(joined), *self.words.shape)
        if self.bits < 32:
            shifts = self.shifts[..., 0]
            words >>= shifts
            if self.straddles:
                words |= joined.take(self.words + self.lanes, 1, mode="wrap") << 32 - shifts
            words &= (1 << self.bits) - 1
        return words

    def write_by_wave(self, elements: Bits, out: Bits) -> None:
        """Its inverse for 32-bit elements, into an array of (register, wave, lane)."""
        waves = len(elements)
        runs = elements.reshape(waves, -1, self._run).take(self._runs.argsort(), 1)
        out[...] = runs.reshape(waves, self.count, self.lanes).swapaxes(0, 1)

    @cached_property
    def _run(self) -> int:
        """How many elements at a time lie in neighbouring lanes, and so can be copied together."""
        words = self.words.ravel()
        position = np.arange(len(words))
        for run in (32, 16, 4):
            if np.array_equal(words, words[position // run * run] // run * run + position % run):
                return run
        return 1

    @cached_property
    def _runs(self) -> Indices:
        return self.words.ravel()[:: self._run] // self._run


@dataclass(frozen=True)
class Wiring:
    """The fragments of a matrix instruction. C's is D's, and a sparse A has an `index`."""

    a: Fragment
    b: Fragment
    d: Fragment
    index: Fragment | None = None
    scales: tuple[Fragment, Fragment] | None = None

    @property
    def inputs(self) -> tuple[Fragment, ...]:
        return self.a, self.b, self.d, *([self.index] if self.index else self.scales or ())


def sparse_partners(index: Bits, first: int, b_shape: tuple[int, ...]) -> Indices:
    """Where in B each stored element of A, from number `first` on, finds its partner.

    Each picks among four rows. The rest are not read.
    """
    rows = np.arange(first, first + len(index)).reshape(-1, 1, 1, 1, 1) // 2 * 4
    within_row = np.arange(np.prod(b_shape[1:])).reshape(b_shape[1:])
    return (rows + index) * within_row.size + within_row


def apply(
    compute: Callable[..., Bits],
    result: Fragment,
    *inputs: tuple[Fragment, Registers],
    shortcuts: Sequence[Shortcut] = (),
) -> list[Bits]:
    """The registers of a result, from a function of the elements of the inputs.

    The `shortcuts` are offered each tile of waves first, in order, and must give the same bits.
    """
    fragments, tuples = [fragment for fragment, _ in inputs], [listed(given) for _, given in inputs]
    waves = max(len(register) for registers in tuples for register in registers)
    spread = [
        fragment.spread(registers, waves)
        for fragment, registers in zip(fragments, tuples, strict=True)
    ]
    output = np.empty((result.count, waves, result.lanes), np.uint32)

    def take(part: slice) -> list[list[Bits]]:
        return [[register[part] for register in registers] for registers in spread]

    largest = max(fragment.words.size for fragment in fragments)
    for tile in _tiles(slice(0, waves), _SHORTCUT_ELEMENTS // largest):
        operands = take(tile)
        if any(shortcut(output[:, tile], *operands) for shortcut in shortcuts):
            continue
        for part in _tiles(tile, max(_TILE_ELEMENTS // result.words.size, _TILE_WAVES)):
            given = zip(fragments, take(part), strict=True)
            elements = compute(*(each.read(each.stack(registers)) for each, registers in given))
            result.unstack(result.write(elements), output[:, part])
    return list(output)


def _tiles(span: slice, most: int) -> list[slice]:
    """The fewest parts, of about equal size, that have up to `most` waves."""
    waves = span.stop - span.start
    count = -(-waves // most)
    edges = [span.start + waves * n // count for n in range(count + 1)]
    return list(map(slice, edges, edges[1:]))


def listed(registers: Registers) -> Sequence[Bits]:
    if not isinstance(registers, np.ndarray):
        return registers
    if registers.itemsize == 8:
        return [registers.astype(np.uint32), (registers >> 32).astype(np.uint32)]
    return [registers]

"""The addresses of an access, in little memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from weakref import WeakValueDictionary

import numpy as np

from wavesim.machine.hooks import Access
from wavesim.machine.memory.access import Words, any_bits
from wavesim.numerics.lanes import LANE_IDS, SMALL, Array, frozen, lane_bits
from wavesim.observers.checks.accesses import addresses

_NO_STARTS = frozen(np.zeros((1, 1), np.int64))
_OVERHEAD = 1000  # the bytes of the objects around an access
_WIDEST_UNIT = 16


class Pool:
    """One copy of each array. Loops and batches mostly repeat a pattern at another address."""

    def __init__(self) -> None:
        self._arrays: WeakValueDictionary[tuple[object, ...], Array] = WeakValueDictionary()
        self.added = 0  # bytes

    def shared(self, array: Array) -> Array:
        data = array.tobytes()
        kept = self._arrays.get(key := (data, array.shape, array.dtype))
        if kept is None:
            kept = self._arrays[key] = np.ndarray(array.shape, array.dtype, data)
            self.added += len(data)
        return kept


@dataclass(eq=False, slots=True)
class Footprint:
    """A lane touches `size` bytes at `base + starts + offsets`, all from `low` up to `high`.

    The arrays broadcast to `shape`, which has only rows and lanes that are active somewhere.
    """

    shape: tuple[int, int]
    rows: Array | None  # a column of places among the waves that ran, unless it has them all
    lanes: Array
    mask: Array | None
    base: int
    starts: Array  # a column
    offsets: Array  # one row, if all waves have the same pattern
    size: int
    low: int
    high: int
    words: Words  # of a store
    weight: int = 0  # roughly the bytes that keeping it takes

    @property
    def count(self) -> int:
        return self.shape[0] * self.shape[1]

    def picked(self, values: Array) -> Array:
        """The element of each active lane, in order."""
        if values.shape != self.shape:
            values = np.broadcast_to(values, self.shape)
        return values.ravel() if self.mask is None else values[self.mask]

    def row_numbers(self) -> Array:
        return np.arange(self.shape[0])[:, None] if self.rows is None else self.rows

    def of_rows(self, values: Array) -> Array:
        """A column, from an element for each wave that ran."""
        return values[:, None] if self.rows is None else values.take(self.rows)

    def addresses(self, shift: Array | int = 0) -> Array:
        """Of each active lane, plus a number for each row."""
        return self.picked(self.starts + (shift + self.base) + self.offsets)

    def stored(self) -> Array:
        """A row of bytes for each active lane."""
        if not self.words:
            return np.zeros((0, 0), np.uint8)
        words = np.stack([self.picked(word) for word in self.words], axis=1)
        return words.astype(np.uint32, copy=False).view(np.uint8)[:, : self.size]

    def fits(self, other: Footprint) -> bool:
        """Whether the same lanes have the same addresses."""
        fields = attrgetter("shape", "size", "base", "rows", "lanes", "starts", "offsets", "mask")
        return all(map(np.array_equal, fields(self), fields(other)))

    def alignment(self) -> int:
        """A power of two that divides the size and every address."""
        bits = self.size | _WIDEST_UNIT | self.base | any_bits(self.starts) | any_bits(self.offsets)
        return bits & -bits

    def only(self, chosen: Array) -> Footprint:
        """Some of the active lanes, each in a row of its own."""

        def column(values: Array) -> Array:
            return self.picked(values)[chosen][:, None]

        address = self.addresses()[chosen][:, None]
        low, high = int(address.min()), int(address.max()) + self.size
        part = replace(
            self,
            shape=(len(address), 1),
            rows=column(self.row_numbers()).astype(np.int32),
            lanes=column(self.lanes).astype(np.uint8),
            mask=None,
            base=low,
            starts=_NO_STARTS,
            offsets=_narrowed(address - low, high - low),
            low=low,
            high=high,
            words=list(map(column, self.words)),
        )
        return part.weighed(part.offsets.nbytes)

    def weighed(self, extra: int) -> Footprint:
        arrays = (self.rows, self.mask, *self.words)
        self.weight = _OVERHEAD + extra + sum(x.nbytes for x in arrays if x is not None)
        return self

    def split(self, bounds: Array) -> Iterator[Footprint]:
        """The lanes that start between each two neighbours of some sorted addresses."""
        numbers = bounds.searchsorted(self.addresses(), "right")
        return (self.only(numbers == number) for number in np.unique(numbers))


def _narrowed(offsets: Array, span: int) -> Array:
    return offsets if span >> 32 else offsets.astype(np.uint32, copy=False)


def footprint_of(access: Access, waves: int, words: Words, pool: Pool | None) -> Footprint:
    """With a pool it is packed, to be kept for long. Some lane must be active."""
    active, base, offsets = access.active, access.base, access.offset
    rows, lanes, mask = None, LANE_IDS[active.wave_size], None
    if offsets.itemsize == 8 or not 0 <= base < 1 << 62 or not pool:
        base, offsets = _addresses(access, keeps_base=not pool)
    if not active.all:
        rows, lanes, mask, (offsets, *words) = _active_part(access, [offsets, *words])
        waves = waves if rows is None else len(rows)
    shape = (waves, lanes.size)
    mask = None if mask is None else np.broadcast_to(mask, shape)
    if pool and offsets.size >= SMALL and (regular := _as_sum(offsets, mask)):
        before, (first, starts, offsets) = pool.added, regular
        starts, offsets, base = pool.shared(starts), pool.shared(offsets), base + first
        rows = None if rows is None else pool.shared(rows)
        (low, high), weight = _extremes(starts, offsets, mask), pool.added - before
    else:
        if mask is not None:  # the other lanes have any addresses
            offsets = np.where(mask, offsets, np.broadcast_to(offsets, shape).flat[mask.argmax()])
        starts, low, high = _NO_STARTS, int(offsets.min()), int(offsets.max())
        if pool and offsets.itemsize == 8 and offsets.size >= SMALL:
            base, offsets = base + low, _narrowed(offsets - low, high - low)
            low, high = 0, high - low
        weight = offsets.nbytes
    low, high, size = base + low, base + high + access.size, access.size
    whole = Footprint(shape, rows, lanes, mask, base, starts, offsets, size, low, high, words)
    return whole.weighed(weight)


def _extremes(starts: Array, pattern: Array, mask: Array | None) -> tuple[int, int]:
    """Of the sums in active lanes. As a rule, only the last wave lacks any."""
    if mask is None:
        return int(starts.min() + pattern.min()), int(starts.max() + pattern.max())
    is_whole = np.ones(len(mask), bool)
    is_whole[np.flatnonzero(~mask) // mask.shape[1]] = False
    partial = np.flatnonzero(~is_whole)
    sums = (starts[partial] + pattern)[mask[partial]]
    if len(partial) < len(mask):
        sums = np.append(sums, _extremes(starts[:, 0][is_whole], pattern, None))
    return int(sums.min()), int(sums.max())


def _addresses(access: Access, keeps_base: bool) -> tuple[int, Array]:
    """LDS has one register with many bases, so it is not copied unless the sum wraps."""
    base, offset = access.base, access.offset
    if keeps_base and offset.itemsize == 4 and 0 <= base < (1 << 32) - int(offset.max()):
        return base, offset
    return 0, addresses(access)


def _active_part(
    access: Access, arrays: list[Array]
) -> tuple[Array | None, Array, Array | None, list[Array]]:
    """The rows and lanes that are active anywhere, a mask unless all those are, and the arrays."""
    masks, bits, rows = access.active.mask[:, 0], access.active.bits, None
    if not masks.all():
        rows = np.flatnonzero(masks)
        # Without a copy if the first waves are most of them, as under a bound on the index.
        is_start = rows[-1] < len(rows) > len(masks) // 2
        chosen = slice(len(rows)) if is_start else rows
        masks, bits = masks[chosen], bits[chosen]
        arrays = [x if len(x) == 1 else x[chosen] for x in arrays]
    agree = not np.count_nonzero(masks != masks[0])
    lanes = np.flatnonzero(lane_bits(int(np.bitwise_or.reduce(masks)), access.active.wave_size))
    if len(lanes) < access.active.wave_size:
        bits = bits if agree else bits[:, lanes]
        arrays = [x if x.shape[1] == 1 else x.take(lanes, 1) for x in arrays]
    return None if rows is None else rows[:, None], lanes[None], None if agree else bits, arrays


def _as_sum(offsets: Array, mask: Array | None) -> tuple[int, Array, Array] | None:
    """The first, and a column and a row that start with 0, if each active lane has such a sum."""
    width, first = offsets.shape[1], offsets.item(0)
    starts, pattern = offsets[:, :1].astype(np.int64), offsets[:1].astype(np.int64) - first
    is_wrong = offsets[-1] - starts[-1] != pattern
    if mask is not None and mask.shape == offsets.shape and not mask[-1].all():
        # A bound on the index has left the last wave's other lanes out.
        is_wrong, offsets = is_wrong & mask[-1], offsets[:-1]
    if is_wrong.any():
        return None
    steps = np.diff(offsets.ravel())  # several times faster than to subtract a column
    differ = steps[width:] != steps[:-width]
    differ[width - 1 :: width] = False
    low, high = _extremes(starts, pattern, None)
    if np.count_nonzero(differ) or low < 0 or high > np.iinfo(offsets.dtype).max:
        return None
    return first, starts - first, pattern

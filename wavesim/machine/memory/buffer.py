"""Turns a buffer access into plain ones. What a descriptor's bits mean is in buffer.pcode."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wavesim.compiler.effects import GLOBAL, SCRATCH, Space
from wavesim.machine.memory.access import ZERO, Update, Words, word_count
from wavesim.numerics.encoding import greatest
from wavesim.numerics.lanes import LANE_IDS, Active, Array, select

if TYPE_CHECKING:
    from wavesim.machine.waves import Waves

Field = Any  # an int or a bool while the waves agree on it, and else an array
PlainAccess = tuple[Space, Active, int, Field, int]  # the space, lanes, base, offset and size


class Piece(NamedTuple):
    """A plain access, and the first of the instruction's registers that it moves."""

    word: int
    place: PlainAccess


class BufferAccess(NamedTuple):
    """Each lane is at `offset` in a `record`, to which `adds_lane` adds the lane's number.

    Records are `stride` apart. With an `element` size they are swizzled: `group` records in turn
    give one element each, but the dwords of a `contiguous` access follow its first. A lane is in
    range if its record is below `records` and its last byte (with `checks_start`, its first) is
    below `extent`. An access that crosses that end loses `margin` bytes more, which is a guess.
    `bias` is added to each offset, and does not wrap. A `private` access goes to scratch.
    """

    active: Active
    base: Field
    record: Field
    offset: Field
    adds_lane: Field
    stride: Field
    element: Field
    group: Field
    records: Field
    extent: Field
    checks_start: Field
    private: Field
    contiguous: bool
    bias: Field
    margin: Field
    mnemonic: str

    def load(self, waves: Waves, size: Field, whole: bool, count: int) -> Words:
        """Lanes and dwords that are out of range read as zero."""
        if place := self._plain(size):
            return [*waves.load(*place), *[ZERO] * (count - word_count(size))]
        result = [ZERO] * count
        for first, place in self._pieces(waves, size, whole):
            for number, word in enumerate(waves.load(*place), first):
                kept = word if place[1] is self.active else word & place[1].words
                result[number] = kept if result[number] is ZERO else result[number] | kept
        return result

    def store(self, waves: Waves, size: Field, whole: bool, words: Words) -> None:
        place = self._plain(size)
        pieces = [Piece(0, place)] if place else list(self._pieces(waves, size, whole))
        if len(pieces) > 1:
            for piece in pieces:
                waves.check_store(*piece.place)
        shared = []
        for first, (space, active, base, offset, length) in pieces:
            own = words[first : first + word_count(length)]
            waves.store(space, active, base, offset, length, own)
            if space is GLOBAL and len(pieces) > 1:
                shared.append((waves.reach(space, active, base, offset, length), own))
        if len(shared) > 1:
            waves.batch.global_memory.settle(shared)

    def atomic(
        self, waves: Waves, size: int, update: Update, operands: Words, returns: bool
    ) -> Array:
        result: Array = ZERO.astype(f"u{size}")
        for space, active, record in self._spaces(self.active):
            if (active := self._fitting(active, 0, size)).any:
                address = self._address(space, record, 0)
                found = waves.atomic(space, active, *address, size, update, operands, returns)
                result = select(active.bits, found, result) if returns else result
        return result

    def _plain(self, size: Field) -> PlainAccess | None:
        """A short cut for raw buffers and spills, when waves agree and every lane is in range."""
        base, offset, private, bias = self.base, self.offset, self.private, self.bias
        if np.ndarray in map(type, (size, base, private, bias, self.extent)) or not size:
            return None
        if not private:
            shape = (self.record, self.adds_lane, self.element)
            if np.ndarray in map(type, (*shape, self.records)) or any(shape) or not self.records:
                return None
        if (greatest(offset) if type(offset) is np.ndarray else offset) + bias + size > self.extent:
            return None
        return SCRATCH if private else GLOBAL, self.active, base + bias, offset, size

    def _pieces(self, waves: Waves, size: Field, whole: bool) -> Iterator[Piece]:
        """One piece, unless waves disagree or the dwords of a lane must go their own ways."""
        sizes = np.unique(size).tolist() if isinstance(size, np.ndarray) else [size]
        for own in filter(None, sizes):
            for space, active, record in self._spaces(_where(self.active, size == own)):
                apart = space is GLOBAL and own > 4 and self._splits()
                parts = self._parts(active, own, whole, apart)
                if len(parts) > 1 and _anywhere(self.margin):
                    waves.note_approximate([self.mnemonic])
                for word, lanes, length in parts:
                    if lanes.any:
                        address = self._address(space, record, 4 * word)
                        yield Piece(word, (space, lanes, *address, length))

    def _splits(self) -> bool:
        """Whether the dwords of an access are swizzled one by one."""
        return _anywhere(self.element) and not self.contiguous

    def _spaces(self, active: Active) -> Iterator[tuple[Space, Active, Field]]:
        """The lanes whose record is in range, by where they go, and their records."""
        record = self.record
        if _anywhere(self.private):
            yield SCRATCH, _where(active, self.private), 0
            if not isinstance(self.private, np.ndarray):
                return
            active = _where(active, ~self.private)
        if _anywhere(self.adds_lane):
            record = record + LANE_IDS[active.wave_size] * self.adds_lane
        yield GLOBAL, _where(active, record < self.records), record

    def _parts(
        self, active: Active, size: int, whole: bool, apart: bool
    ) -> list[tuple[int, Active, int]]:
        """The first word, the lanes in range and the size of each part of an access."""
        dwords = range(size // 4)
        if whole or size <= 4:
            lanes = self._fitting(active, 0, size)
            return [(word, lanes, 4) for word in dwords] if apart else [(0, lanes, size)]
        if not apart:
            lanes = self._fitting(active, size - 4, 4)
            if lanes is active or (lanes.mask == self._fitting(active, 0, 4).mask).all():
                return [(0, lanes, size)]
        starts = (np.minimum(4 * word + _signed(self.margin), size - 4) for word in dwords)
        return [(word, self._fitting(active, start, 4), 4) for word, start in enumerate(starts)]

    def _fitting(self, active: Active, start: Field, size: int) -> Active:
        needed = _signed(self.bias) + start + size - (size - 1) * self.checks_start
        return _where(active, self.offset <= _signed(self.extent) - needed)

    def _address(self, space: Space, record: Field, start: int) -> tuple[int, Field]:
        """A base for all lanes, and their offsets. A plain buffer's stay 32 bits wide."""
        base, offset = self.base, self.offset
        if space is GLOBAL and self._splits():
            offset = _signed(offset) + start
        else:
            base = base + start
        if space is GLOBAL and _anywhere(self.element):
            offset = _signed(offset) + _signed(self.bias)
        else:
            base = base + self.bias
        if space is GLOBAL and (_anywhere(self.element) or _anywhere(record)):
            record, offset, stride = _signed(record), _signed(offset), _signed(self.stride)
            element, group = _signed(self.element), _signed(self.group)
            # A linear buffer is the swizzled one with groups of one record.
            group, element = 1 + (group - 1) * (element != 0), element + (element == 0)
            within = record % group * element + offset % element
            offset = (record // group * stride + offset // element * element) * group + within
            offset = offset.view(np.uint64) if isinstance(offset, np.ndarray) else offset
        return (0, base + offset) if isinstance(base, np.ndarray) else (base, offset)


def _anywhere(field: Field) -> bool:
    return bool(np.count_nonzero(field) if isinstance(field, np.ndarray) else field)


def _signed(field: Field) -> Field:
    return field.astype(np.int64) if isinstance(field, np.ndarray) else field


def _where(active: Active, condition: Field) -> Active:
    """The same object if no lane drops out, so that what it has worked out is used again."""
    if isinstance(condition, np.ndarray):
        return active if np.count_nonzero(condition) == condition.size else active.where(condition)
    return active if condition else active.where(np.zeros((1, 1), bool))

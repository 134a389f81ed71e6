"""The tensor data mover, which copies a tile between global memory and LDS for each wave.

Runs of bytes are copied directly. For observers, and at the end of LDS, the same runs are dealt
out to the lanes and made as ordinary accesses: each load is followed by the store of its bytes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wavesim.compiler.effects import GLOBAL, LDS, LOAD, STORE, AccessKind
from wavesim.errors import MemoryFault
from wavesim.machine.memory.access import ZERO, word_count
from wavesim.machine.memory.faults import stray_access
from wavesim.machine.memory.global_memory import Part
from wavesim.machine.memory.lds import Lds
from wavesim.machine.memory.tiles import Tile, cut
from wavesim.numerics.lanes import Active, Array, ballot

if TYPE_CHECKING:
    from wavesim.machine.waves import Waves

_WIDEST_ACCESS = 16


class Pieces(NamedTuple):
    """Runs of `size` bytes, with a row of addresses for each of some waves."""

    size: int
    members: Array  # their rows among the waves
    memory: Array
    lds: Array
    inside: Array


class Round(NamedTuple):
    """One access in each space. The `lanes` that are not `inside` the tensor have no memory."""

    size: int
    lanes: Active
    inside: Active
    memory: Array
    lds: Array


class TileMove(NamedTuple):
    """`kind` is what it does to global memory. `settings` are the plain numbers of a `Tile`."""

    kind: AccessKind
    mnemonic: str
    active: Active
    memory: Sequence[Array]
    lds: Sequence[Array]
    rows: Sequence[Array]
    settings: Sequence[Array]
    shape: Sequence[Array]
    extents: Sequence[Array]
    strides: Sequence[Array]

    def run(self, waves: Waves) -> None:
        """It faults before it changes anything."""
        lds = waves.batch.memory(LDS)
        assert isinstance(lds, Lds)
        every = [pieces for group in self._tiles(waves) for pieces in self._pieces(waves, *group)]
        located = [self._locate(waves, pieces) for pieces in every]
        fits = all(pieces.lds.max() + pieces.size <= lds.size for pieces in every)
        if fits and not waves.batch.observers:
            for pieces, parts in zip(every, located, strict=True):
                self._copy(waves, lds, pieces, parts)
            return
        for turn in _rounds(waves, every) if self.kind is LOAD and not fits else ():
            waves.check_store(LDS, turn.lanes, 0, turn.lds, turn.size)
        for turn in _rounds(waves, every):
            self._access(waves, turn)

    def _tiles(self, waves: Waves) -> Iterator[tuple[Tile, Array]]:
        """Each tile, and the waves that have it. Only those at an edge of the tensor differ."""
        groups = (self.shape, self.extents, self.strides)
        numbers = _table([*self.settings, *(word for group in groups for word in group)], waves)
        left = np.flatnonzero(np.broadcast_to(self.active.mask[:, 0], waves.size))
        while left.size:
            same = (numbers[left] == numbers[left[0]]).all(axis=1)
            values = iter(numbers[left[0]].tolist())
            settings = [next(values) for _ in self.settings]
            settings += [tuple(next(values) for _ in group) for group in groups]
            yield Tile(*settings), left[same]
            left = left[~same]

    def _pieces(self, waves: Waves, tile: Tile, members: Array) -> Iterator[Pieces]:
        if tile.size > waves.batch.target.max_lds:
            message = f"a tile of {tile.size:,} bytes is larger than any LDS"
            error = MemoryFault(message, access=self.kind.value, hint="check its descriptor")
            raise _blame(waves, error, members[0])
        memory, lds = _table([*self.memory, *self.lds], waves)[members].T[:, :, None]
        runs, is_guess = cut(tile)
        if tile.gathers:
            rows = _table(self.rows, waves)[members, : tile.shape[1]]
            exists = rows < tile.extents[1]
            # The manual promises the range check only for rows that are in order.
            is_guess |= bool(((rows[:, 1:] < rows[:, :-1]) & ~exists.all(1, keepdims=True)).any())
        if is_guess:
            waves.note_approximate([self.mnemonic])
        for part in (part for part in runs if part.inside or self.kind is LOAD):
            addresses = memory + part.memory
            inside = np.full(addresses.shape, part.inside)
            if tile.gathers:
                addresses += rows[:, part.row] * (tile.strides[0] * tile.element)
                inside &= exists[:, part.row]
            places = lds.astype(np.int64) + part.lds
            yield Pieces(part.size, members, addresses, places, inside)

    def _locate(self, waves: Waves, pieces: Pieces) -> list[Part]:
        """Where the runs that are inside the tensor are."""
        memory, addresses = waves.batch.global_memory, pieces.memory[pieces.inside]
        parts, stray = memory.by_region(addresses, pieces.size, self.kind is STORE)
        if stray.size:
            rows = pieces.inside.nonzero()[0][stray]
            asked = addresses[stray[rows == rows[0]]]
            error = stray_access(memory.space, asked, pieces.size, self.kind, is_tile=True)
            raise _blame(waves, error, pieces.members[rows[0]])
        return parts

    def _copy(self, waves: Waves, lds: Lds, pieces: Pieces, parts: list[Part]) -> None:
        shared = _runs_of(lds.views[1], pieces.size)
        places = pieces.lds + lds.starts(waves, 1)[pieces.members]
        if self.kind is LOAD:
            shared[places[~pieces.inside]] = np.zeros((), shared.dtype)
        places = places[pieces.inside]
        for region, chosen, starts in parts:
            if self.kind is LOAD:
                shared[places[chosen]] = _runs_of(region.data, pieces.size)[starts]
            else:
                _runs_of(region.data, pieces.size)[starts] = shared[places[chosen]]

    def _access(self, waves: Waves, turn: Round) -> None:
        size, lanes, inside, memory, lds = turn
        if self.kind is LOAD:
            words = [ZERO] * word_count(size)
            if inside.any:
                words = [
                    word & inside.words for word in waves.load(GLOBAL, inside, 0, memory, size)
                ]
            waves.store(LDS, lanes, 0, lds, size, words)
        elif inside.any:
            waves.store(GLOBAL, inside, 0, memory, size, waves.load(LDS, inside, 0, lds, size))


def _table(columns: Sequence[Array], waves: Waves) -> Array:
    table = np.empty((waves.size, len(columns)), np.uint64)
    for number, column in enumerate(columns):
        table[:, number] = column[:, 0]
    return table


def _blame(waves: Waves, error: MemoryFault, row: int) -> MemoryFault:
    return waves.blame(error, np.arange(waves.size)[:, None] == row, by_lane=False)


def _runs_of(data: Array, size: int) -> Array:
    """A view with an element of `size` bytes at every byte."""
    return np.ndarray(len(data) - size + 1, f"V{size}", data, strides=(1,))


def _rounds(waves: Waves, every: Sequence[Pieces]) -> Iterator[Round]:
    """The widest accesses first, and then what is left of each run in halving sizes."""
    for pieces in every:
        done, size = 0, _WIDEST_ACCESS
        while size:
            if count := (pieces.size - done) // size:
                yield from _dealt(waves, pieces, np.arange(count) * size + done, size)
            done, size = done + count * size, size // 2


def _dealt(waves: Waves, pieces: Pieces, starts: Array, size: int) -> Iterator[Round]:
    """The accesses at these `starts` in each run, with one for each lane in turn."""
    width = waves.batch.wave_size

    def spread(values: Array, dtype: type) -> Array:
        lanes: Array = np.zeros((waves.size, width), dtype)
        lanes[pieces.members, : len(run)] = values
        return lanes

    total = pieces.lds.shape[1] * len(starts)
    for first in range(0, total, width):
        run, within = np.divmod(np.arange(first, min(first + width, total)), len(starts))
        yield Round(
            size,
            Active(ballot(spread(np.ones(1, bool), bool), width), width),
            Active(ballot(spread(pieces.inside[:, run], bool), width), width),
            spread(pieces.memory[:, run] + starts[within].astype(np.uint64), np.uint64),
            spread(np.minimum(pieces.lds[:, run] + starts[within], 0xFFFFFFFF), np.uint32),
        )

"""One wave's history as it is being recorded: its first state, and then only what changes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from wavesim.compiler.effects import FLAT, GLOBAL, Event
from wavesim.compiler.steps import Step
from wavesim.isa.instruction import EXEC
from wavesim.isa.registers import NEW_MODE, SCC
from wavesim.machine.hooks import Access
from wavesim.machine.memory.flat import apertures
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.listing import Listing
from wavesim.observers.rows import of_row, scalar_of
from wavesim.observers.tracing.snapshot import Contents, Identity, Marks, Snapshot, live_lds
from wavesim.observers.tracing.writes import destinations


class Table:
    """A structured array that grows."""

    def __init__(self, *fields: tuple[Any, ...]) -> None:
        self._rows, self.count = np.zeros(16, list(fields)), 0

    def extend(self, rows: list[tuple[Any, ...]]) -> int:
        """Gives the bytes that this took."""
        end = self.count + len(rows)
        if end > len(self._rows):
            spare = np.zeros(end - len(self._rows) + end // 2, self._rows.dtype)
            self._rows = np.concatenate([self._rows, spare])
        for index, row in enumerate(rows, self.count):
            self._rows[index] = row
        self.count = end
        return len(rows) * self._rows.itemsize

    @property
    def array(self) -> Array:
        return self._rows[: self.count]


class Ending(NamedTuple):
    """How a wave stands after its last recorded step."""

    pc: int | None
    mode: int
    done: bool
    marks: Marks


class Recording(NamedTuple):
    """A history up to some moment, with no tie to the run."""

    listing: Listing
    identity: Identity
    first: Contents
    steps: Array
    vectors: Array
    scalars: Array
    lds: Array
    accesses: Array
    ending: Ending
    truncated: bool


class History:
    """`now` follows the wave even after the tables have stopped growing. `size` is their bytes."""

    def __init__(self, waves: Waves, row: int, listing: Listing) -> None:
        batch, lanes = waves.batch, (waves.batch.wave_size,)
        self.listing, self.identity = listing, batch.identify(int(waves.slots[row]))
        self.first = Contents.of(waves, row)
        self.now, self.marks = self.first.copy(), Marks()
        self.pc: int | None = waves.pc - listing.origin
        self.mode, self.count, self.done = waves.mode, 0, False
        self.cut: Ending | None = None  # where recording stopped
        self.size = self.lds_version = 0
        self.steps = Table(("address", "i8"), ("exec", "u8"), ("mode", "u4"))
        self.vectors = Table(
            ("step", "u4"), ("register", "u2"), ("lanes", "u8"), ("values", "u4", lanes)
        )
        self.scalars = Table(("step", "u4"), ("register", "u2"), ("value", "u4"))
        self.lds = Table(("step", "u4"), ("word", "u4"), ("value", "u4"))  # seen from that step on
        self.accesses = Table(
            *(("step", "u4"), ("kind", "U6"), ("space", "U7"), ("size", "u1"), ("lanes", "u8")),
            *(("addresses", "u8", lanes), ("values", "u4", lanes)),
        )

    def ending(self) -> Ending:
        return Ending(self.pc, self.mode, self.done, self.marks.copy())

    def recording(self) -> Recording:
        return Recording(
            self.listing,
            self.identity,
            self.first,
            steps=self.steps.array,
            vectors=self.vectors.array,
            scalars=self.scalars.array,
            lds=self.lds.array,
            accesses=self.accesses.array,
            ending=self.cut or self.ending(),
            truncated=self.cut is not None,
        )

    def snapshot(self) -> Snapshot:
        return Snapshot(
            self.now.copy(),
            self.marks.copy(),
            self.listing.code.target,
            self.listing,
            self.identity,
            pc=self.pc,
            mode=self.mode,
            step=self.count,
            done=self.done,
        )

    def see_lds(self, waves: Waves, row: int) -> None:
        """Other waves write LDS too, so its changes are found by comparing."""
        live, known = live_lds(waves, row), self.now.lds
        if self.cut is None and (changed := np.flatnonzero(live != known)).size:
            words = np.unique(changed // 4)
            values = np.pad(live, (0, -len(live) % 4)).view(np.uint32)[words]
            rows = zip(words.tolist(), values.tolist(), strict=True)
            self.size += self.lds.extend([(self.count, *row) for row in rows])
        known[:] = live

    def record(self, waves: Waves, row: int, step: Step, accesses: list[Access]) -> None:
        """The wave has executed a step."""
        now, index = self.now, self.count
        address, active = waves.pc - self.listing.origin, now.mask(EXEC)
        vectors, scalars = destinations(step).of(waves, now)
        for number in vectors:
            now.vectors[number] = of_row(waves.v[number], row)
        for number in scalars:
            now.scalars[number] = scalar_of(waves.s[number], row)
        scalars = {number for number in scalars if number <= SCC}  # the rest have no name
        if self.cut is None:
            self.size += (
                self.vectors.extend([(index, n, m, now.vectors[n]) for n, m in vectors.items()])
                + self.scalars.extend([(index, n, now.scalars[n]) for n in sorted(scalars)])
                + self.accesses.extend([(index, *p) for a in accesses for p in dwords(a, row)])
                + self.steps.extend([(address, active, waves.mode)])
            )
        self.marks.vectors, self.marks.scalars = vectors, scalars
        self.marks.used_vectors.update(vectors)
        self.marks.used_scalars.update(scalars)
        event = step.traits.event
        self.pc = None if event is Event.JUMP else address + step.size
        self.mode = scalar_of(waves.s[NEW_MODE], row) if event is Event.MODE else waves.mode
        self.count, self.done = index + 1, event is Event.END


def dwords(access: Access, row: int) -> Iterator[tuple[str, str, int, int, Array, Array]]:
    """One wave's part of an access, a dword at a time: kind, space, size, lanes, addresses, values.

    A flat access is given as the spaces that it reached.
    """
    kind, space, active, base, offset, size, words = access
    parts = apertures(active, offset) if space is FLAT else [(space, active)]
    wide = [of_row(np.atleast_2d(word), row)[:, None].copy() for word in words]
    values = [
        column
        for word in wide
        for column in (word.view(np.uint32) if word.itemsize == 8 else word).T.astype(np.uint32)
    ]
    start = of_row(offset, row).astype(np.uint64) + np.uint64(base % (1 << 64))
    for name, part in parts:
        if lanes := int(of_row(part.mask, row)[0]):
            chosen, bits = of_row(part.bits, row), 64 if name is GLOBAL else 32
            for at in range(0, size, 4):
                width = min(size - at, 4)
                value = values[at // 4] & np.uint32((1 << 8 * width) - 1)
                addresses = start + np.uint64(at) & np.uint64((1 << bits) - 1)
                yield kind, name, width, lanes, addresses * chosen, value * chosen

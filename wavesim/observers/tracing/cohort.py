"""The steps that some traced waves take together, kept as arrays with a row for each wave."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from wavesim.compiler.effects import FLAT, GLOBAL, Event
from wavesim.compiler.steps import Step
from wavesim.isa.registers import NEW_MODE, SCC
from wavesim.machine.hooks import Access
from wavesim.machine.memory.flat import apertures
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.rows import of_rows, scalar_of
from wavesim.observers.tracing.history import SCALAR_ROW, STEP_ROW, History
from wavesim.observers.tracing.writes import Plan
from wavesim.state import Scalar


class Write(NamedTuple):
    """A register after a step. The waves whose `lanes` are 0 did not write it."""

    step: int
    register: int
    lanes: Scalar
    values: Scalar


class Dword(NamedTuple):
    """Up to four bytes of an access, in each lane."""

    kind: str
    space: str
    size: int
    lanes: Array
    addresses: Array
    values: Array


class Cohort:
    """Recording a step costs the same for any number of waves. `flush` deals out what has piled up.

    Steps are numbered from the last flush. `pc`, `mode` and `done` hold after the latest.
    """

    def __init__(self, histories: Sequence[History]) -> None:
        self.histories, self.size = histories, len(histories)
        self.lds_version: int | None = None
        self.is_cut = False
        self.pc: int | None = None
        self.mode: Scalar = 0
        self.done = False
        self._vector_row, self._access_row = histories[0].vectors.row, histories[0].accesses.row
        self._clear()
        for history in histories:
            history.leave()
            history.cohort, history.pc = self, None

    def _clear(self) -> None:
        self.steps: list[tuple[int, Scalar, int]] = []  # the address, EXEC and MODE
        self._vectors: list[Write] = []
        self._scalars: list[Write] = []
        self._dwords: list[tuple[int, Dword]] = []

    def _having(self, lanes: Scalar) -> int:
        return (
            int(np.count_nonzero(lanes)) if type(lanes) is np.ndarray else self.size * bool(lanes)
        )

    def record(
        self, waves: Waves, rows: Array, step: Step, plan: Plan, accesses: Sequence[Access]
    ) -> int:
        """Some rows of the waves have executed a step. Gives the bytes that their traces gain."""
        index, address, event = len(self.steps), self.pc, step.traits.event
        assert address is not None
        self.steps.append((address, plan.active, waves.mode))
        size = self.size * STEP_ROW.itemsize
        for number, lanes in plan.vectors.items():
            self._vectors.append(Write(index, number, lanes, of_rows(waves.v[number], rows)))
            size += self._having(lanes) * self._vector_row.itemsize
        for number, lanes in plan.scalars.items():
            self._scalars.append(Write(index, number, lanes, of_rows(waves.s[number], rows)))
            size += self._having(lanes) * SCALAR_ROW.itemsize * (number <= SCC)
        for access in () if self.is_cut else accesses:
            for dword in dwords(access, rows):
                self._dwords.append((index, dword))
                size += self._having(dword.lanes) * self._access_row.itemsize
        self.pc = None if event is Event.JUMP else address + step.size
        self.mode = of_rows(waves.s[NEW_MODE], rows) if event is Event.MODE else waves.mode
        self.done = event is Event.END
        return size

    def latest_writes(self, member: int) -> tuple[dict[int, int], set[int]]:
        """The vector registers, with their lanes, and the scalar ones of one wave's last step."""

        def lanes(writes: list[Write]) -> dict[int, int]:
            found = {}
            for write in reversed(writes):
                if write.step != len(self.steps) - 1:
                    break
                if own := scalar_of(write.lanes, member):
                    found[write.register] = own
            return found

        return lanes(self._vectors), {number for number in lanes(self._scalars) if number <= SCC}

    def flush(self) -> None:
        if self.steps:
            self._deal_out()
            self._clear()
        if self.histories[0].pc != self.pc:
            for history in self.histories:
                history.pc = self.pc

    def _deal_out(self) -> None:
        named = [write for write in self._scalars if write.register <= SCC]
        vectors = self._block(self._vector_row, self._vectors)
        scalars = self._block(SCALAR_ROW, [(w.step, w.register, w.values) for w in named])
        wrote_scalar = self._column([write.lanes for write in named], np.uint8) != 0
        accesses = self._block(self._access_row, [(at, *dword) for at, dword in self._dwords])
        steps = self._block(STEP_ROW, self.steps)
        # Only its last write says what a register holds now.
        last_vectors = {write.register: at for at, write in enumerate(self._vectors)}
        last_scalars = {write.register: write.values for write in self._scalars}
        vector_numbers = np.array(list(last_vectors), np.intp)
        scalar_numbers = np.array(list(last_scalars), np.intp)
        new_vectors = vectors["values"][:, list(last_vectors.values())]
        new_scalars = self._column(list(last_scalars.values()), np.uint32)
        for member, history in enumerate(self.histories):
            history.now.vectors[vector_numbers] = new_vectors[member]
            history.now.scalars[scalar_numbers] = new_scalars[member]
            history.marks.vectors, history.marks.scalars = self.latest_writes(member)
            history.mode, history.done = scalar_of(self.mode, member), self.done
            history.extend(
                steps[member],
                _kept(vectors[member], vectors["lanes"][member]),
                _kept(scalars[member], wrote_scalar[member]),
                _kept(accesses[member], accesses["lanes"][member]),
            )

    def _block(self, row: np.dtype[Any], entries: Sequence[tuple[Any, ...]]) -> Array:
        """The entries as rows of a table, for each wave."""
        block = np.empty((self.size, len(entries)), row)
        for name, values in zip(row.names or (), zip(*entries, strict=True), strict=False):
            field = block[name]
            if field.ndim == 2:
                field[:] = self._column(values, field.dtype)
            else:
                for at, value in enumerate(values):
                    field[:, at] = value
        if "step" in (row.names or ()) and entries:
            block["step"] += np.array([[each.flushed] for each in self.histories], np.uint32)
        return block

    def _column(self, values: Sequence[Any], dtype: Any) -> Array:
        """A (waves, values) array, of values that most often all waves share."""
        if np.ndarray not in set(map(type, values)):
            return np.array([values], dtype).repeat(self.size, axis=0)
        column = np.empty((self.size, len(values)), dtype)
        for at, value in enumerate(values):
            column[:, at : at + 1] = value
        return column


def _kept(rows: Array, wanted: Array) -> Array:
    return rows if wanted.all() else rows[wanted != 0]


def dwords(access: Access, rows: Array) -> Iterator[Dword]:
    """Some waves' part of an access. A flat access is given as the spaces that it reached."""
    kind, space, active, base, offset, size, words = access
    parts = apertures(active, offset) if space is FLAT else [(space, active)]
    values = []
    for word in words:
        own = of_rows(np.atleast_2d(word), rows)
        values += [own, own >> np.uint64(32)] if own.itemsize == 8 else [own]
    start = of_rows(offset, rows).astype(np.uint64) + np.uint64(base % (1 << 64))
    for name, part in parts:
        lanes = np.broadcast_to(of_rows(part.mask, rows), (len(rows), 1))
        if lanes.any():
            chosen, bits = of_rows(part.bits, rows), 64 if name is GLOBAL else 32
            for at in range(0, size, 4):
                width = min(size - at, 4)
                value = values[at // 4].astype(np.uint32) & np.uint32((1 << 8 * width) - 1)
                addresses = start + np.uint64(at) & np.uint64((1 << bits) - 1)
                yield Dword(kind, name, width, lanes, addresses * chosen, value * chosen)

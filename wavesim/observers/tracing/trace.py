"""The history of one wave."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wavesim.errors import UsageError
from wavesim.isa.semantics import Semantics
from wavesim.numerics.lanes import Array, frozen
from wavesim.observers.names import find_place
from wavesim.observers.tracing.history import Recording
from wavesim.observers.tracing.snapshot import Snapshot, describe_wave
from wavesim.support.displayed import Displayed
from wavesim.support.options import whole
from wavesim.toolchain.loader.source_lines import Source


@dataclass(frozen=True, kw_only=True, repr=False)
class Write:
    """An instruction that wrote a register. Its result shows in `trace.state(step + 1)`."""

    step: int
    pc: int
    location: str
    instruction: str
    source: Source | None

    def __repr__(self) -> str:
        source = f"\n  from {self.source}" if self.source and self.source.file else ""
        return f"step {self.step}, at {self.location}: {self.instruction}{source}"


class Trace(Displayed):
    """The history of one wave. Step `n` is the instruction that it executed after `n` others.

    The arrays are read-only.

    | Array | A row for each | Fields |
    |---|---|---|
    | `addresses`, `exec` | step | |
    | `vector_writes` | register written | step, register, lanes, values |
    | `scalar_writes` | register written | step, register, value |
    | `accesses` | dword of memory | step, kind, space, size, lanes, addresses, values |
    """

    def __init__(self, recording: Recording, semantics: Semantics) -> None:
        self._recording, self._listing, self._semantics = recording, recording.listing, semantics
        self._target, self._steps = recording.listing.code.target, frozen(recording.steps)
        self.workgroup, self.wave = recording.identity
        self.arch, self.wave_size = self._target.arch, recording.listing.code.wave_size
        self.addresses, self.exec = self._steps["address"], self._steps["exec"]
        self.vector_writes = frozen(recording.vectors)
        self.scalar_writes = frozen(recording.scalars)
        self.accesses, self.truncated = frozen(recording.accesses), recording.truncated

    def __reduce__(self) -> tuple[Any, ...]:
        return Trace, (self._recording, self._semantics)

    def __len__(self) -> int:
        return len(self._steps)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        steps = f"{'the first ' * self.truncated}{len(self):,} step{'s' * (len(self) != 1)}"
        wave = describe_wave((self.workgroup, self.wave))
        return f"<Trace of {wave} in {self._listing.name}: {steps}>"

    def _index(self, name: str, step: int) -> int:
        return whole(name, step, -len(self) - 1, len(self)) % (len(self) + 1)

    @cached_property
    def _changes(self) -> tuple[_Changes, _Changes, _Changes]:
        return (
            _Changes(self.vector_writes, "register"),
            _Changes(self.scalar_writes, "register"),
            _Changes(self._recording.lds, "word"),
        )

    def state(self, step: int = -1) -> Snapshot:
        """The wave after `step` instructions: 0 is how it started, and -1 how the trace ends."""
        step, ending = self._index("step", step), self._recording.ending
        contents = self._recording.first.copy()
        vector_changes, scalar_changes, lds_changes = self._changes
        vectors, scalars = vector_changes.latest(step), scalar_changes.latest(step)
        contents.vectors[vectors["register"]] = vectors["values"]
        contents.scalars[scalars["register"]] = scalars["value"]
        lds, size = lds_changes.latest(step + 1), len(contents.lds)
        words = np.pad(contents.lds, (0, -size % 4)).view(np.uint32)
        words[lds["word"]] = lds["value"]
        contents.lds = words.view(np.uint8)[:size]
        marks = replace(
            ending.marks,
            vectors=dict(vectors[vectors["step"] + 1 == step][["register", "lanes"]].tolist()),
            scalars=set(scalars[scalars["step"] + 1 == step]["register"].tolist()),
        )
        at_end = step == len(self)
        return Snapshot(
            contents,
            marks,
            self._target,
            self._listing,
            (self.workgroup, self.wave),
            pc=ending.pc if at_end else int(self.addresses[step]),
            mode=ending.mode if at_end else int(self._steps["mode"][step]),
            step=step,
            done=at_end and ending.done,
        )

    def last_write(
        self, register: str, *, lane: int | None = None, before: int | None = None
    ) -> Write | None:
        """The last instruction to write a register, or one lane of it, ahead of the step `before`.

        None means that it still holds what the wave started with.
        """
        place = find_place(register, lane, self._target, self.wave_size)
        if before is None and self.truncated:
            hint = f"pass before={len(self)} to search what was recorded"
            raise UsageError("the trace is truncated, so a later write may be missing", hint=hint)
        writes = self.vector_writes if place.is_vector else self.scalar_writes
        writes = between(writes, 0, self._index("before", -1 if before is None else before))
        hits = np.isin(writes["register"], place.numbers)
        if place.is_vector:
            hits &= writes["lanes"] & np.uint64(place.lanes) != 0
        if not hits.any():
            return None
        step = int(writes["step"][hits][-1])
        line = self._listing.line(int(self.addresses[step]), int(self._steps["mode"][step]))
        assert line
        return Write(
            step=step,
            pc=line.address,
            location=self._listing.location(line.address),
            instruction=line.text,
            source=line.source,
        )

    @property
    def mix(self) -> Mapping[str, int]:
        """How often each mnemonic ran, commonest first. Both halves of a dual instruction count."""
        totals: dict[str, int] = {}
        addresses, counts = np.unique(self.addresses, return_counts=True)
        for address, count in zip(addresses.tolist(), counts.tolist(), strict=True):
            for mnemonic in self._listing.mnemonics(address):
                totals[mnemonic] = totals.get(mnemonic, 0) + count
        return dict(sorted(totals.items(), key=lambda item: -item[1]))


def between(rows: Array, start: int, stop: int) -> Array:
    """Those of some steps."""
    steps = rows["step"]  # NumPy's search would copy the whole column first
    return rows[bisect_left(steps, start) : bisect_left(steps, stop)]


class _Changes:
    """Rows sorted by their place and then their step, so that a state needs no replay."""

    def __init__(self, rows: Array, place: str) -> None:
        self._rows, self._order = rows, np.argsort(rows[place], kind="stable")
        keys = (rows[place].astype(np.int64) << 32) | rows["step"]
        self._keys, self._places = keys[self._order], np.unique(keys >> 32) << 32
        self._firsts = self._keys.searchsorted(self._places)

    def latest(self, step: int) -> Array:
        """For each place that changed ahead of a step, the last such row."""
        ends = self._keys.searchsorted(self._places + step)
        rows: Array = self._rows[self._order[ends[ends > self._firsts] - 1]]
        return rows

"""The history of one wave."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wavesim.debug.history import History
from wavesim.debug.names import find_place
from wavesim.debug.snapshot import Marks, Snapshot, describe_wave
from wavesim.displayed import Displayed
from wavesim.errors import UsageError
from wavesim.isa.semantics import Semantics
from wavesim.loader.source_lines import Source
from wavesim.numerics.lanes import Array
from wavesim.options import whole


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

    def __init__(self, history: History, semantics: Semantics) -> None:
        self._history, self._listing, self._semantics = history, history.listing, semantics
        self._steps, self._lds = history.steps.array, history.lds.array
        self._last = history.cut or history.snapshot()
        self.workgroup, self.wave = history.identity
        self.arch, self.wave_size = self._last.arch, self._last.wave_size
        self.addresses, self.exec = self._steps["address"], self._steps["exec"]
        self.vector_writes, self.scalar_writes = history.vectors.array, history.scalars.array
        self.accesses = history.accesses.array
        self.truncated = history.cut is not None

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

    def state(self, step: int = -1) -> Snapshot:
        """The wave after `step` instructions: 0 is how it started, and -1 how the trace ends."""
        step = self._index("step", step)
        contents = self._history.first.copy()
        vectors, scalars = _until(self.vector_writes, step), _until(self.scalar_writes, step)
        _replay(contents.vectors, vectors["register"], vectors["values"])
        _replay(contents.scalars, scalars["register"], scalars["value"])
        lds, size = _until(self._lds, step + 1), len(contents.lds)
        words = np.pad(contents.lds, (0, -size % 4)).view(np.uint32)
        _replay(words, lds["word"], lds["value"])
        contents.lds = words.view(np.uint8)[:size]
        last, latest = self._last, vectors[len(_until(vectors, step - 1)) :]
        marks = Marks(
            last._marks.used_vectors,
            last._marks.used_scalars,
            dict(zip(latest["register"].tolist(), latest["lanes"].tolist(), strict=True)),
            set(scalars[len(_until(scalars, step - 1)) :]["register"].tolist()),
        )
        at_end = step == len(self)
        return Snapshot(
            contents,
            marks,
            last._target,
            self._listing,
            (self.workgroup, self.wave),
            pc=last.pc if at_end else int(self.addresses[step]),
            mode=last.mode if at_end else int(self._steps["mode"][step]),
            step=step,
            done=at_end and last.done,
        )

    def last_write(
        self, register: str, *, lane: int | None = None, before: int | None = None
    ) -> Write | None:
        """The last instruction to write a register, or one lane of it, ahead of the step `before`.

        None means that it still holds what the wave started with.
        """
        place = find_place(register, lane, self._last._target, self.wave_size)
        if before is None and self.truncated:
            hint = f"pass before={len(self)} to search what was recorded"
            raise UsageError("the trace is truncated, so a later write may be missing", hint=hint)
        writes = self.vector_writes if place.is_vector else self.scalar_writes
        writes = _until(writes, self._index("before", -1 if before is None else before))
        hits = np.isin(writes["register"], place.numbers)
        if place.is_vector:
            hits &= writes["lanes"] & np.uint64(place.lanes) != 0
        if not hits.any():
            return None
        step = int(writes["step"][hits][-1])
        line = self._listing.line(int(self.addresses[step]))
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


def _until(rows: Array, step: int) -> Array:
    return rows[: np.searchsorted(rows["step"], max(step, 0))]


def _replay(destination: Array, places: Array, values: Array) -> None:
    """Keep the last value for each place."""
    unique, from_end = np.unique(places[::-1], return_index=True)
    destination[unique] = values[len(places) - 1 - from_end]

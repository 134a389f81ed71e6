"""One wave's history as it is being recorded: its first state, and then only what changes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wavesim.numerics.lanes import Array
from wavesim.observers.listing import Listing
from wavesim.observers.tracing.snapshot import Contents, Identity, Marks, Snapshot

if TYPE_CHECKING:
    from wavesim.observers.tracing.cohort import Cohort

STEP_ROW = np.dtype([("address", "i8"), ("exec", "u8"), ("mode", "u4")])
SCALAR_ROW = np.dtype([("step", "u4"), ("register", "u2"), ("value", "u4")])
_LDS_ROW = np.dtype([("step", "u4"), ("word", "u4"), ("value", "u4")])  # seen from that step on


class Table:
    """A structured array that grows. It is kept as bytes, which copy much faster than fields do."""

    def __init__(self, row: Any) -> None:
        self.row: np.dtype[Any] = np.dtype(row)
        self._bytes, self._used = np.empty(0, np.uint8), 0

    def extend(self, rows: Array) -> None:
        end = self._used + rows.nbytes
        if end > len(self._bytes):
            old, self._bytes = self._bytes, np.empty(end + end // 2, np.uint8)
            self._bytes[: self._used] = old[: self._used]
        self._bytes[self._used : end] = rows.view(np.uint8)
        self._used = end

    @property
    def array(self) -> Array:
        return self._bytes[: self._used].view(self.row)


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
    """Its latest steps may still be with its `cohort`. Until `settle`, only `count` has those.

    `now` follows the wave even after the tables have stopped growing.
    """

    def __init__(self, listing: Listing, identity: Identity, first: Contents, mode: int) -> None:
        lanes = first.vectors.shape[1:]
        self.listing, self.identity, self.first = listing, identity, first
        self.now, self.marks = first.copy(), Marks()
        self.pc: int | None = None
        self.mode, self.flushed, self.done = mode, 0, False
        self.cohort: Cohort | None = None
        self.cut: Ending | None = None  # where recording stopped
        self.lds_version = 0
        self.steps, self.scalars, self.lds = Table(STEP_ROW), Table(SCALAR_ROW), Table(_LDS_ROW)
        self.vectors = Table(
            [("step", "u4"), ("register", "u2"), ("lanes", "u8"), ("values", "u4", lanes)]
        )
        what = [("step", "u4"), ("kind", "U6"), ("space", "U7"), ("size", "u1"), ("lanes", "u8")]
        self.accesses = Table([*what, ("addresses", "u8", lanes), ("values", "u4", lanes)])

    @property
    def count(self) -> int:
        """The steps that the wave has taken."""
        return self.flushed + (len(self.cohort.steps) if self.cohort else 0)

    def settle(self) -> None:
        if self.cohort:
            self.cohort.flush()

    def leave(self) -> None:
        """Break up its cohort, so that no wave goes back to one that another has left."""
        if cohort := self.cohort:
            cohort.flush()
            for history in cohort.histories:
                history.cohort = None

    def latest_writes(self) -> tuple[dict[int, int], set[int]]:
        if self.cohort and self.cohort.steps:
            return self.cohort.latest_writes(self.cohort.histories.index(self))
        return self.marks.vectors, self.marks.scalars

    def extend(self, steps: Array, vectors: Array, scalars: Array, accesses: Array) -> None:
        self.flushed += len(steps)
        self.marks.used_vectors.update(vectors["register"].tolist())
        self.marks.used_scalars.update(scalars["register"].tolist())
        if self.cut is None:
            self.steps.extend(steps)
            self.vectors.extend(vectors)
            self.scalars.extend(scalars)
            self.accesses.extend(accesses)

    def ending(self) -> Ending:
        self.settle()
        return Ending(self.pc, self.mode, self.done, self.marks.copy())

    def recording(self) -> Recording:
        self.settle()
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
        self.settle()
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

    def see_lds(self, words: Array, values: Array) -> int:
        """Some words of LDS have changed. Gives the bytes that the trace gains."""
        if self.cut is not None or not len(words):
            return 0
        rows = np.empty(len(words), _LDS_ROW)
        rows["step"], rows["word"], rows["value"] = self.count, words, values
        self.lds.extend(rows)
        return rows.nbytes

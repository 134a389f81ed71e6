"""The observer behind `trace=`."""

from __future__ import annotations

import numpy as np

from wavesim import limits
from wavesim.compiler.effects import FLAT, LDS, LOAD
from wavesim.compiler.steps import Step
from wavesim.errors import ExecutionError
from wavesim.isa.semantics import chosen_semantics
from wavesim.machine.batch import Batch, Dim3
from wavesim.machine.hooks import Access, Observer
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.description import Description
from wavesim.observers.names import wave_numbers
from wavesim.observers.tracing.cohort import Cohort
from wavesim.observers.tracing.history import History
from wavesim.observers.tracing.snapshot import Contents, live_lds, snapshot_in
from wavesim.observers.tracing.trace import Trace
from wavesim.observers.tracing.writes import Plan, destinations

# Cohorts are flushed when this many bytes wait, of which a step's Python objects take some.
_MOST_WAITING, _STEP_OVERHEAD = 1 << 22, 1 << 9


class Recorder(Observer):
    """Follows the waves that `trace` chooses, by their numbers in the launch or batch."""

    def __init__(self, run: Description, trace: object) -> None:
        self.run, self.listing = run, run.listing
        self.numbers = wave_numbers(trace, run.grid, run.waves_per_group)
        self.semantics = chosen_semantics(run.semantics)
        self.histories: dict[int, History] = {}
        self.size = 0
        self.accesses: list[Access] = []  # of the current step
        self._lds_version = self._waiting = 0
        self._chosen: dict[Batch, Array] = {}  # whether each slot is
        self._numbers: dict[Batch, Array] = {}  # of the wave in each slot
        self._slots: Array | None = None  # of the current waves, whose rows and cohort follow
        self._rows: Array = np.zeros(0, np.intp)
        self._cohort: Cohort | None = None
        self._plan: Plan

    def traces(self) -> tuple[Trace, ...]:
        """Of the waves that have started."""
        started = [self.histories[number] for number in self.numbers if number in self.histories]
        return tuple(Trace(history.recording(), self.semantics) for history in started)

    def followed(self, waves: Waves) -> list[tuple[int, History]]:
        """The row of each chosen wave among some, with its history."""
        cohort = self._cohort_of(waves)
        return list(zip(self._rows.tolist(), cohort.histories, strict=True)) if cohort else []

    def _cohort_of(self, waves: Waves) -> Cohort | None:
        if waves.slots is not self._slots:
            self._slots = waves.slots
            self._rows = np.flatnonzero(self._chosen[waves.batch][waves.slots])
            self._cohort = self._gathered(waves) if len(self._rows) else None
        return self._cohort

    def _gathered(self, waves: Waves) -> Cohort:
        batch, rows = waves.batch, self._rows
        slots = waves.slots[rows].tolist()
        numbers = self._numbers[batch][slots].tolist()
        if new := [at for at, number in enumerate(numbers) if number not in self.histories]:
            for at, contents in zip(new, Contents.of_rows(waves, rows[new]), strict=True):
                history = History(self.listing, batch.identify(slots[at]), contents, waves.mode)
                self.histories[numbers[at]] = history
        histories = [self.histories[number] for number in numbers]
        known = histories[0].cohort
        return known if known and known.histories == histories else Cohort(histories)

    def _catch_up(self, waves: Waves, cohort: Cohort) -> None:
        """Other waves write LDS too, so its changes are found by comparing."""
        cohort.lds_version = self._lds_version
        found: dict[tuple[Dim3 | int | None, int], tuple[Array, Array]] = {}
        for row, history in zip(self._rows.tolist(), cohort.histories, strict=True):
            if history.lds_version != self._lds_version:
                live, known = live_lds(waves, row), history.now.lds
                # The waves of a workgroup that last looked together have the same to learn.
                key = history.identity[0] or row, history.lds_version
                if key not in found:
                    found[key] = _changed_words(live, known)
                self.size += history.see_lds(*found[key])
                history.lds_version = self._lds_version
                if len(found[key][0]):
                    known[:] = live

    def _arrive(self, waves: Waves) -> Cohort | None:
        if cohort := self._cohort_of(waves):
            cohort.pc = self.listing.code.public_pc(waves.pc)
            if cohort.lds_version != self._lds_version:
                self._catch_up(waves, cohort)
            if self.size >= limits.TRACE_BYTES and not cohort.is_cut:
                cohort.is_cut = True
                for history in cohort.histories:
                    history.cut = history.cut or history.ending()
        return cohort

    def start(self, batch: Batch) -> None:
        numbers = self._numbers[batch] = batch.public_numbers()
        self._chosen[batch] = np.isin(numbers, self.numbers)

    def before(self, waves: Waves, step: Step) -> bool:
        self.accesses = []
        if self._arrive(waves):
            self._plan = destinations(step).plan(waves, self._rows)
        return False

    def access(self, waves: Waves, access: Access) -> None:
        self.accesses.append(access)
        self._lds_version += access.kind is not LOAD and access.space in (LDS, FLAT)

    def after(self, waves: Waves, step: Step) -> None:
        if not (cohort := self._cohort):
            return
        size = cohort.record(waves, self._rows, step, self._plan, self.accesses)
        self.size += size
        self._waiting += size + _STEP_OVERHEAD
        if cohort.lds_version != self._lds_version:
            self._catch_up(waves, cohort)
        if cohort.done:
            cohort.flush()
        if self._waiting > _MOST_WAITING:
            self._waiting = 0
            for each in {history.cohort for history in self.histories.values()}:
                if each and each.steps:
                    each.flush()

    def finish(self, batch: Batch) -> None:
        for number in self._numbers.pop(batch)[self._chosen.pop(batch)].tolist():
            if history := self.histories.get(number):
                history.leave()
                if not history.done:
                    history.pc, history.done = self.listing.addresses.stop, True

    def fault(self, waves: Waves, error: ExecutionError) -> None:
        self._arrive(waves)
        slots, histories = waves.slots.tolist(), dict(self.followed(waves))
        blamed = error.workgroup, error.wave
        row = next((i for i, slot in enumerate(slots) if waves.batch.identify(slot) == blamed), 0)
        known = histories.get(row)
        error.state = known.snapshot() if known else snapshot_in(waves, row, self.listing, waves.pc)
        error.traces = self.traces()


def _changed_words(live: Array, known: Array) -> tuple[Array, Array]:
    changed = np.flatnonzero(live != known)
    if not len(changed):
        return changed, changed
    words = np.unique(changed // 4)
    return words, np.pad(live, (0, -len(live) % 4)).view(np.uint32)[words]

"""The observer behind `trace=`."""

from __future__ import annotations

import numpy as np

from wavesim import limits
from wavesim.compiler.effects import FLAT, LDS, LOAD
from wavesim.compiler.steps import Step
from wavesim.errors import ExecutionError
from wavesim.isa.semantics import chosen_semantics
from wavesim.machine.batch import Batch
from wavesim.machine.hooks import Access, Observer
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.description import Description
from wavesim.observers.names import wave_number, wave_numbers
from wavesim.observers.tracing.history import History
from wavesim.observers.tracing.snapshot import snapshot_in
from wavesim.observers.tracing.trace import Trace


class Recorder(Observer):
    """Follows the waves that `trace` chooses, by their numbers in the launch or batch."""

    def __init__(self, run: Description, trace: object) -> None:
        self.run, self.listing = run, run.listing
        self.numbers = wave_numbers(trace, run.grid, run.waves_per_group)
        self.semantics = chosen_semantics(run.semantics)
        self.histories: dict[int, History] = {}
        self.size = 0
        self.accesses: list[Access] = []  # of the current step
        self._lds_version = 0
        self._slots: Array | None = None
        self._rows: list[tuple[int, int]] = []

    def traces(self) -> tuple[Trace, ...]:
        """Of the waves that have started."""
        started = [self.histories[number] for number in self.numbers if number in self.histories]
        return tuple(Trace(history.recording(), self.semantics) for history in started)

    def followed(self, waves: Waves) -> list[tuple[int, History]]:
        """The row of each chosen wave among some, with its history."""
        if waves.slots is not self._slots:
            numbers = waves.slots + self._first_number(waves.batch)
            rows = np.flatnonzero(np.isin(numbers, self.numbers))
            self._slots = waves.slots
            self._rows = list(zip(rows.tolist(), numbers[rows].tolist(), strict=True))
            for row, number in self._rows:
                if number not in self.histories:
                    self.histories[number] = History(waves, row, self.listing)
        return [(row, self.histories[number]) for row, number in self._rows]

    def _catch_up(self, waves: Waves, row: int, history: History) -> None:
        if history.lds_version != self._lds_version:
            history.lds_version, size = self._lds_version, history.size
            history.see_lds(waves, row)
            self.size += history.size - size

    def _arrive(self, waves: Waves) -> None:
        for row, history in self.followed(waves):
            history.pc = self.listing.code.public_pc(waves.pc)
            self._catch_up(waves, row, history)
            if history.cut is None and self.size >= limits.TRACE_BYTES:
                history.cut = history.ending()

    def before(self, waves: Waves, step: Step) -> bool:
        self.accesses = []
        self._arrive(waves)
        return False

    def access(self, waves: Waves, access: Access) -> None:
        self.accesses.append(access)
        self._lds_version += access.kind is not LOAD and access.space in (LDS, FLAT)

    def after(self, waves: Waves, step: Step) -> None:
        for row, history in self.followed(waves):
            size = history.size
            history.record(waves, row, step, self.accesses)
            self.size += history.size - size
            self._catch_up(waves, row, history)

    def finish(self, batch: Batch) -> None:
        first = self._first_number(batch)
        for number, history in self.histories.items():
            if 0 <= number - first < batch.size and not history.done:
                history.pc, history.done = self.listing.addresses.stop, True

    def fault(self, waves: Waves, error: ExecutionError) -> None:
        self._arrive(waves)
        slots, histories = waves.slots.tolist(), dict(self.followed(waves))
        blamed = error.workgroup, error.wave
        row = next((i for i, slot in enumerate(slots) if waves.batch.identify(slot) == blamed), 0)
        known = histories.get(row)
        error.state = known.snapshot() if known else snapshot_in(waves, row, self.listing, waves.pc)
        error.traces = self.traces()

    def _first_number(self, batch: Batch) -> int:
        workgroup, _ = batch.identify(0)
        if workgroup is None:
            return 0
        return wave_number((workgroup, 0), self.run.grid, self.run.waves_per_group)

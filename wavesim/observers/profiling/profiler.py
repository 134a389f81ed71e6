"""The observer that counts what each instruction does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from wavesim.compiler.effects import GLOBAL, LDS
from wavesim.isa.instruction import EXEC
from wavesim.machine.hooks import Access, Observer
from wavesim.machine.memory.access import wrapped_sum
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.accesses import by_space
from wavesim.observers.description import Description
from wavesim.observers.profiling.banks import Service, conflicts
from wavesim.observers.profiling.cache_lines import LineCounter, in_global, in_scratch
from wavesim.observers.profiling.footprint import Footprint, total
from wavesim.observers.profiling.occupancy import occupancy
from wavesim.observers.profiling.profile import Counts, LdsAccess, Profile
from wavesim.observers.rows import of_row

if TYPE_CHECKING:
    from wavesim.compiler.blocks import Block
    from wavesim.compiler.steps import Step
    from wavesim.machine.waves import Waves

_EVERY_LANE = {size: np.ones((1, size), bool) for size in (32, 64)}


class Profiler(Observer):
    reads_registers = False

    def __init__(self, run: Description) -> None:
        self._run, self._unit = run, run.listing.code.target.compute_unit
        self._wide = run.listing.code.wave_size == 64
        self._mask: tuple[object, object, int] = (None, None, 0)  # EXEC's words, and the waves
        self._lanes = 0  # that are active under that mask
        self._pieces: defaultdict[tuple[int, Sequence[int]], Counts] = defaultdict(Counts)
        self._accesses: defaultdict[int, Counts] = defaultdict(Counts)
        self._lines = LineCounter(self._unit.cache_line)
        self._pc = 0  # of the instruction that may touch memory now
        self._has_lanes = True  # a tensor's tile is only dealt out to them for observers

    def before(self, waves: Waves, step: Step) -> bool:
        self._enter(waves, (0,), step)
        return False

    def before_piece(self, waves: Waves, piece: Block) -> None:
        self._enter(waves, piece.starts, piece.steps[-1])

    def _enter(self, waves: Waves, starts: Sequence[int], last: Step) -> None:
        low, high, size = waves.s[EXEC], waves.s[EXEC + 1] if self._wide else 0, waves.size
        last_low, last_high, last_size = self._mask
        if low is not last_low or high is not last_high or size != last_size:
            self._mask, self._lanes = (low, high, size), _ones(low, size) + _ones(high, size)
        counts = self._pieces[waves.pc, starts]
        counts.executions += size
        counts.lanes += self._lanes
        self._pc = waves.pc + starts[-1]
        self._has_lanes = last.instruction.encoding != "TENSOR"
        self._lines.end_instruction()

    def access(self, waves: Waves, access: Access) -> None:
        for kind, space, active, base, offset, size, _ in by_space(access):
            if not active.any:
                continue
            bits = _EVERY_LANE[active.wave_size] if active.all else active.bits
            if space is GLOBAL:
                self._lines.add(self._pc, waves.size, [in_global(base, offset, bits, size)])
                continue
            footprint = Footprint(wrapped_sum(base, offset), bits, size)
            if space is not LDS:
                self._lines.add(self._pc, waves.size, in_scratch(footprint))
            elif self._has_lanes:
                self._count_banks(waves, Service.of(self._unit.banks, kind, size), footprint)

    def _count_banks(self, waves: Waves, service: Service, footprint: Footprint) -> None:
        extra, counts = conflicts(service, footprint), self._accesses[self._pc]
        counts.bank_conflicts += total(extra, waves.size)
        row = int(extra.argmax())
        if not counts.worst or extra[row] > counts.worst.conflicts:
            address, active, size, _ = footprint
            own = Footprint(
                of_row(address, row)[None].copy(), of_row(active, row)[None].copy(), size
            )
            workgroup, wave = waves.batch.identify(int(waves.slots[row]))
            counts.worst = LdsAccess(workgroup, wave, int(extra[row]), service, own)

    def profile(self) -> Profile:
        """Once, when the run has ended."""
        counts = self._accesses
        for (pc, starts), piece in self._pieces.items():
            for start in starts:
                counts[pc + start].executions += piece.executions
                counts[pc + start].lanes += piece.lanes
        for pc, lines in self._lines.totals().items():
            counts[pc].cache_lines = lines
        run, code, fitting = self._run, self._run.listing.code, None
        if run.descriptor:
            fitting = occupancy(
                run.descriptor, waves_per_group=run.waves_per_group, lds_size=run.lds_size
            )
        in_order = {pc - code.origin: counts[pc] for pc in sorted(counts)}
        return Profile(run.listing, in_order, fitting)


def _ones(mask: int | Array, waves: int) -> int:
    if isinstance(mask, int):
        return mask.bit_count() * waves
    return total(np.bitwise_count(mask).ravel(), waves)

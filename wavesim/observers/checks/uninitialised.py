"""Finds values that nothing wrote, where they reach a global store, an address or a branch.

Nearly every instruction reads only what is defined. So the waves that are running have a set of
the registers known to be so, and such an instruction only adds to that set.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from wavesim.compiler.effects import STORE
from wavesim.compiler.liveness import flow_of
from wavesim.compiler.steps import Step
from wavesim.isa.instruction import EXEC
from wavesim.isa.registers import SCC
from wavesim.limits import CACHED_INSTRUCTIONS
from wavesim.machine.barriers import Phases
from wavesim.machine.batch import Batch
from wavesim.machine.hooks import Access
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Active, Array, as_array
from wavesim.observers.checks.follower import Follower
from wavesim.observers.checks.propagation import propagator
from wavesim.observers.checks.registers import (
    VECTORS,
    all_operands,
    members,
    register_name,
    register_set,
)
from wavesim.observers.checks.report import Check, Report
from wavesim.observers.checks.shadow import MemoryShadow, Origin, RegisterShadow

_SCALARS = (1 << VECTORS) - 1
_PRIVATE = frozenset(["DS", "SCRATCH", "FLAT", "MUBUF", "MTBUF", "TENSOR"])  # reach LDS or scratch


class Footprint(NamedTuple):
    """Sets of registers."""

    reads: int
    reads_any_lane: int
    writes: int  # in all active lanes
    regular: bool  # those are all that it writes
    simple: bool  # and it leaves EXEC, LDS and scratch alone


@lru_cache(maxsize=CACHED_INSTRUCTIONS)
def footprint_of(step: Step) -> Footprint:
    flow, instruction = step.flow, step.instruction
    if step.traits.alone:  # its flow says that it may read anything
        segment = step.lowered(lone=False)
        segment.traits.alone = False
        flow = flow_of(segment)
    scalars, vectors, any_lane = flow.reads
    writes = flow.scalars_written | flow.vectors_written << VECTORS
    results = (o for o in all_operands(instruction) if o.role == "vdst")
    named = (register_set(operand, step.compiler.target) for operand in results)
    regular = not step.traits.alone and not any(each & ~writes for each in named)
    private = instruction.encoding in _PRIVATE or "_lds_" in instruction.mnemonic
    private |= bool(instruction.modifier("lds"))
    simple = regular and not private and not writes >> EXEC & 3 and not any_lane
    return Footprint(scalars | vectors << VECTORS, any_lane << VECTORS, writes, regular, simple)


class Pending(NamedTuple):
    """An instruction that is under way, and the registers as it found them."""

    step: Step
    undefined: int
    scalars: dict[int, Any]
    vectors: dict[int, Array]
    accesses: list[Access]


class Uninitialised(Check):
    def __init__(self, report: Report) -> None:
        self.report = report
        self.shadows: dict[Batch, tuple[RegisterShadow, MemoryShadow]] = {}
        self._waves: Waves | None = None
        self._pending: Pending | None = None
        # Sets of registers, for the waves that are running.
        self._known = 0  # defined in the active lanes
        self._whole = 0  # defined in all lanes
        self._fresh = 0  # known to be defined, which the shadow has yet to be told

    def start(self, batch: Batch) -> None:
        self.shadows[batch] = RegisterShadow(batch), MemoryShadow(batch, self.report.run.lds_size)

    def finish(self, batch: Batch) -> None:
        del self.shadows[batch]

    def released(self, waves: Waves, phases: Phases) -> None:
        self.shadows[waves.batch][1].review()

    def sees_start(self, step: Step) -> bool:
        footprint = footprint_of(step)
        return bool(footprint.reads or footprint.writes) or self.sees_end(step)

    def sees_end(self, step: Step) -> bool:
        """Any other is followed before it runs, from the registers that it will read."""
        return not footprint_of(step).simple or step.traits.may_fault or step.traits.has_effects

    def before(self, waves: Waves, step: Step) -> bool:
        if waves is not self._waves:
            self._turn_to(waves)
        reads, _, writes, _, simple = footprint = footprint_of(step)
        undefined = self._undefined(footprint) if reads & ~self._known or not simple else 0
        if undefined or not simple:
            scalars = {index: waves.s[index] for index in members(reads & _SCALARS)}
            vectors = {index: waves.v[index] for index in members(reads >> VECTORS)}
            pending = Pending(step, undefined, scalars, vectors, [])
            if self.sees_end(step):
                self._pending = pending
            else:
                self._follow(waves, pending)
        elif writes & ~self._known:
            self._define(writes)
        return False

    def access(self, waves: Waves, access: Access) -> None:
        if self._pending:
            self._pending.accesses.append(access)

    def after(self, waves: Waves, step: Step) -> None:
        if self._pending:
            pending, self._pending = self._pending, None
            footprint = footprint_of(step)
            if pending.undefined or not footprint.regular or not self._move_defined(waves, pending):
                self._follow(waves, pending)
            else:
                self._define(footprint.writes)
            if footprint.writes >> EXEC & 3 or step.traits.alone:
                self._change_lanes(waves)

    def conclude(self) -> None:
        if self._pending and self._waves:  # an undefined address is a likely cause of a fault
            self._follow(self._waves, self._pending)

    # The sets of registers

    def _turn_to(self, waves: Waves) -> None:
        self._flush()
        self._waves, self._active = waves, _active(waves)
        self._registers, self._memory = self.shadows[waves.batch]
        self._known = self._whole = self._registers.everywhere

    def _change_lanes(self, waves: Waves) -> None:
        self._flush()
        old, self._active = self._active, _active(waves)
        if not old.all and (self._active.mask & ~old.mask).any():
            self._known = self._whole

    def _define(self, registers: int) -> None:
        self._fresh |= registers & ~self._known
        self._known |= registers
        self._whole |= registers if self._active.all else registers & _SCALARS

    def _flush(self) -> None:
        if not (self._fresh and self._waves):
            return
        registers, slots = self._registers, self._waves.slots
        everyone = len(slots) == registers.size
        for index in members(self._fresh):
            if self._whole >> index & 1:
                registers.defined[index][slice(None) if everyone else slots] = registers.full
            else:
                registers.defined[index][slots] |= self._active.mask[:, 0]
        registers.everywhere |= self._whole if everyone else 0
        self._fresh = 0

    def _undefined(self, footprint: Footprint) -> int:
        """The registers that it reads which have undefined bits in a lane that matters."""
        doubtful = footprint.reads & ~self._known | footprint.reads_any_lane & ~self._whole
        if not doubtful:
            return 0
        assert self._waves
        self._flush()
        for index in members(doubtful):
            missing, bit = ~self._registers.defined[index].take(self._waves.slots), 1 << index
            if not missing.any():
                self._whole |= bit
                self._known |= bit
            elif index >= VECTORS and not (missing & self._active.mask[:, 0]).any():
                self._known |= bit
        return doubtful & ~self._known | footprint.reads_any_lane & ~self._whole

    # Instructions that need more

    def _move_defined(self, waves: Waves, pending: Pending) -> bool:
        """Record its stores and say so, unless it has loaded something undefined."""
        accesses = pending.accesses
        if any(a.kind is not STORE and self._memory.load(waves, a) for a in accesses):
            return False
        for access in accesses:
            if access.kind is STORE:
                self._memory.store(waves, access)
        return True

    def _follow(self, waves: Waves, pending: Pending) -> None:
        self._flush()
        step, registers = pending.step, self._registers
        shadows = {index: registers.get(index, waves.slots) for index in members(pending.undefined)}
        origin = self._origin(shadows, footprint_of(step).writes, waves)
        follower = Follower(
            self.report,
            waves,
            (registers, self._memory),
            pending.accesses,
            origin,
            step,
            pending.vectors,
        )
        scalars = {
            index: x
            if isinstance(x, np.ndarray)
            else as_array(x, bool if index == SCC else np.uint32)
            for index, x in pending.scalars.items()
        }
        propagator(step, pending.undefined)(follower, waves.pc, scalars, pending.vectors, shadows)
        registers.everywhere &= ~follower.undefined
        self._whole &= ~follower.undefined
        self._known &= ~follower.undefined

    def _origin(self, shadows: dict[int, Array], writes: int, waves: Waves) -> Origin | None:
        """A register that is also written is the last to blame: part of it may only be kept."""
        index = min(shadows, key=lambda index: writes >> index & 1, default=None)
        if index is None:
            return None
        name = register_name(index, waves.batch.target)
        return self._registers.origins.get(index) or Origin(name, waves.pc)


def _active(waves: Waves) -> Active:
    return waves.active(*(waves.s[EXEC + i] for i in range(waves.batch.wave_size // 32)))

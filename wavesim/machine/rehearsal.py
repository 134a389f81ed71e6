"""Shows that waves will never end, by running copies of them ahead on memory that cannot change.

A wave is stuck if it comes back to an address with the same values in its scratch and in the
registers that steer it, having changed no other memory. If all are stuck, none can free another, in
whatever order they run.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wavesim.compiler.code import Code
from wavesim.compiler.effects import (
    FLAT,
    LDS,
    SCRATCH,
    BarrierAction,
    BarrierKind,
    Event,
    Fact,
    Space,
)
from wavesim.compiler.lower.registers import Live
from wavesim.compiler.steps import Step, compiler_for
from wavesim.errors import WavesimError
from wavesim.isa.instruction import EXEC
from wavesim.isa.semantics import Semantics
from wavesim.machine.barriers import ENDED, WORKGROUP
from wavesim.machine.batch import Batch
from wavesim.machine.branching import follow, split
from wavesim.machine.hooks import Access, Observer
from wavesim.machine.memory.access import Picked, Update, Words
from wavesim.machine.memory.atomics import apply_atomic
from wavesim.machine.memory.flat import apertures
from wavesim.machine.memory.lds import Lds
from wavesim.machine.memory.scratch import Scratch
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Active, Array
from wavesim.state import Scalar

_EXEC_WORDS = 3 << EXEC
_CONSTANT_FACTS = frozenset(
    [Fact.WAVE_IN_GROUP, Fact.WAVES_IN_GROUP, Fact.VECTOR_REGISTERS, Fact.SCRATCH_BASE]
)


class MayGoOn(Exception):
    """Nothing is shown: a wave ends, changes memory, reads a clock or uses a `Counted` barrier."""


class OutOfBudget(MayGoOn):
    """A longer rehearsal might show more."""


class Poll(NamedTuple):
    """An access that a stuck wave repeats for ever."""

    slot: int
    pc: int
    space: Space
    address: int


class _FrozenWaves(Waves):
    """Their stores and atomics must leave shared memory as it is, and so need not be made."""

    def store(
        self, space: Space, active: Active, base: int, offset: Scalar, size: int, words: Words
    ) -> None:
        parts, is_shared = [(space, active)], space is FLAT and self.batch.target.shared_scratch
        if space is FLAT:
            parts = list(apertures(active, self.reach(space, active, base, offset, size).offset))
        for reached, lanes in parts:
            if reached is SCRATCH and not is_shared:
                super().store(space, lanes, base, offset, size, words)
                continue
            picked, found = Picked(self, lanes), self.load(space, lanes, base, offset, size)
            if not np.array_equal(picked.take_bytes(found, size), picked.take_bytes(words, size)):
                raise MayGoOn

    def atomic(
        self,
        space: Space,
        active: Active,
        base: int,
        offset: Scalar,
        size: int,
        update: Update,
        operands: Words,
        returns: bool,
    ) -> Array:
        picked, words = Picked(self, active), self.load(space, active, base, offset, size)
        old = picked.take_bytes(words, size).copy().view(f"u{size}").ravel()
        new, values = old.copy(), [picked.take(operand).copy() for operand in operands]
        apply_atomic(new, np.arange(len(new)), update, values, returns=False)
        if not np.array_equal(old, new):
            raise MayGoOn
        return picked.put(old)

    def barrier(
        self, action: BarrierAction, kind: BarrierKind, number: Scalar, members: Scalar
    ) -> Array:
        if kind is not WORKGROUP or action is not BarrierAction.SIGNAL:
            raise MayGoOn
        return super().barrier(action, kind, number, members)

    def fact(self, name: Fact) -> Array:
        if name not in _CONSTANT_FACTS:
            raise MayGoOn
        return super().fact(name)


class _Stage(Batch):
    """A batch with another's shared memory, and copies of its scratch and counters."""

    def __init__(self, real: Batch) -> None:
        shape = real.workgroups, real.waves_per_group
        space = real.global_memory.space
        super().__init__(real.target, real.wave_size, shape, real.vgpr_count, space)
        self.real, self.signals[:], self.waits[:] = real, real.signals, real.waits
        self.private: Array | None = None  # the data of scratch, once that is used

    def make_lds(self) -> Lds:
        lds = self.real.memory(LDS)
        assert isinstance(lds, Lds)
        return lds

    def make_scratch(self) -> Scratch:
        scratch = self.real.memory(SCRATCH)
        assert isinstance(scratch, Scratch)
        self.private = scratch.data.copy()
        return Scratch(self.private, scratch.guarded)

    def scratch_of(self, waves: Waves) -> bytes:
        return b"" if self.private is None else self.private[waves.slots].tobytes()

    def identify(self, slot: int) -> tuple[tuple[int, int, int] | None, int | None]:
        return self.real.identify(slot)

    def wave_numbers(self, slots: Array) -> Array:
        return self.real.wave_numbers(slots)

    def initial_scalar(self, index: int, slots: Array) -> Scalar:
        return self.real.initial_scalar(index, slots)

    def initial_vector(self, index: int, slots: Array) -> Array:
        return self.real.initial_vector(index, slots)

    def copy_of(self, waves: Waves) -> Waves:
        copy = _FrozenWaves(self, waves.slots, waves.pc, waves.mode)
        copy.s.update(waves.s)
        copy.v.update(waves.v)
        return copy

    def may_pass(self) -> Array:
        """The waves whose barrier can open. One that has signalled here may do so again."""
        signals = np.where(self.signals > self.real.signals, ENDED, self.signals)
        signalled = signals.reshape(self.workgroups, -1).min(axis=1)
        passes: Array = signalled.repeat(self.waves_per_group) >= self.waits
        for counted in self.real.barriers.counted.values():
            passes &= ~counted.blocked()
        return passes


class _Polls(Observer):
    def __init__(self) -> None:
        self.last: Poll | None = None
        self.is_marked = False  # as an instruction that waits, so it says more than a plain load
        self.step: Step | None = None

    def access(self, waves: Waves, access: Access) -> None:
        assert self.step
        traits = self.step.traits
        stores = traits.has_effects and not traits.polls
        if stores or (self.is_marked and not traits.polls):
            return
        space, active = access.space, access.active
        if space is FLAT and active.any:
            space, active = next(iter(apertures(active, access.offset)))
        if active.any and space is not SCRATCH:
            picked = Picked(waves, active)
            slot, offset = int(picked.take(waves.slots[:, None])[0]), picked.take(access.offset)[0]
            address = (access.base + int(offset)) % (1 << (32 if space is LDS else 64))
            self.last, self.is_marked = Poll(slot, waves.pc, space, address), traits.polls


class Rehearsal:
    """It runs at most `budget` instructions, and has no effect on the waves that it is given."""

    def __init__(self, code: Code, semantics: Semantics, budget: int) -> None:
        self.code, self.compiler = code, compiler_for(code.target, code.wave_size, semantics)
        self.budget, self.spent = budget, 0

    def polls(self, running: Sequence[Waves], waiting: Sequence[Waves]) -> list[Poll]:
        """What the waves of one batch poll for ever. Raises `MayGoOn` unless all are stuck."""
        stage = _Stage((*running, *waiting)[0].batch)
        ready, parked = list(map(stage.copy_of, running)), list(map(stage.copy_of, waiting))
        polls: list[Poll] = []
        while True:
            may_pass = stage.may_pass()
            parts = [part for waves in parked for part in split(waves, may_pass[waves.slots])]
            ready += [part for passes, part in parts if passes]
            parked = [part for passes, part in parts if not passes]
            if not ready:
                return polls
            while ready:
                try:
                    polls += self._run(stage, stage.copy_of(ready.pop()), ready, parked)
                except WavesimError as error:  # the real waves will get there
                    raise MayGoOn from error

    def _run(
        self, stage: _Stage, waves: Waves, ready: list[Waves], parked: list[Waves]
    ) -> list[Poll]:
        """Until the waves repeat themselves, part or wait at a barrier that is shut.

        Each round starts where they stand and is twice as long as the last, as in Brent's method.
        """
        length = 16
        while True:
            start, seen, path = stage.copy_of(waves), _Polls(), []
            stage.observers, steering, scratch = [seen], Live(0, 0, 0), stage.scratch_of(waves)
            for _ in range(length):
                step = seen.step = self._fetch(waves)
                path.append(step)
                target = None if step.idle else step.run(waves, waves.pc)
                waves.pc += step.size
                if step.traits.event is Event.BARRIER:
                    if step.traits.barrier is not WORKGROUP:
                        raise MayGoOn
                    stage.barriers.wait(WORKGROUP, waves.slots)
                    if not stage.may_pass()[waves.slots].all():
                        parked.append(waves)
                        return []
                is_jump = target is not None or step.traits.event is Event.MODE
                if is_jump and len(parts := follow(waves, target)) > 1:
                    ready += parts
                    return []
                # What steered a shorter path is tried first, as that is cheap.
                if not _agree(waves, start, steering) or stage.scratch_of(waves) != scratch:
                    continue
                steering = _steering(path)
                if _agree(waves, start, steering):
                    return [seen.last] if seen.last else []
            length *= 2

    def _fetch(self, waves: Waves) -> Step:
        code, self.spent = self.code, self.spent + 1
        if self.spent > self.budget:
            raise OutOfBudget
        if not code.base <= waves.pc < code.end or (waves.pc - code.base) % 4:
            raise MayGoOn
        step = self.compiler.step(code.data, waves.pc - code.base, waves.mode)
        if step.traits.event is Event.END:
            raise MayGoOn
        return step


def _steering(loop: Sequence[Step]) -> Live:
    """The registers at the start of a loop on which its branches and accesses depend.

    A count of attempts that is only stored afterwards is not among them.
    """
    live = Live(_EXEC_WORDS, 0, 0)
    while True:
        before = live
        for step in reversed(loop):
            if _steers(step, before):
                before = step.flow.live_before(before)
        if (wider := live.union(before)) == live:
            return live
        live = wider


def _steers(step: Step, after: Live) -> bool:
    traits, flow = step.traits, step.flow
    if traits.event or traits.has_effects or traits.may_fault or traits.alone:
        return True
    if traits.crosses_lanes or not (flow.scalars_written or flow.vectors_written):
        return True  # its flow leaves out a register that it writes in some lanes only
    scalars, vectors = after.scalars | _EXEC_WORDS, after.in_active_lanes | after.in_any_lane
    return bool(flow.scalars_written & scalars or flow.vectors_written & vectors)


def _agree(waves: Waves, start: Waves, registers: Live) -> bool:
    if (waves.pc, waves.mode) != (start.pc, start.mode):
        return False
    vectors = registers.in_active_lanes | registers.in_any_lane
    files = (waves.s, start.s, registers.scalars), (waves.v, start.v, vectors)
    return all(
        now[index] is then[index] or np.all(now[index] == then[index])
        for now, then, wanted in files
        for index in list(now)
        if wanted >> index & 1
    )

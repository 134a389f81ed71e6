"""The straight runs of instructions that the scheduler executes."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from wavesim.compiler.liveness import same_in_each_round
from wavesim.compiler.lower.registers import EVERYTHING, Live
from wavesim.compiler.steps import Jump, Routine, Runner, Step
from wavesim.errors import ExecutionError
from wavesim.isa.instruction import EXEC
from wavesim.limits import CACHED_BLOCKS

# Fusing costs about as much as running the instructions singly this many times on one wave,
# and a run on this many waves gains as much again.
FUSE_AFTER, WAVES_PER_HEAT = 200, 8


class Part(NamedTuple):
    routine: Routine
    offset: int  # in bytes from the start of the block
    first: int
    end: int


class Block:
    """Steps that run one after another. They run singly until fusing them will pay.

    `live_after(offset, step)` says which registers matter after a step. Without it, all do.
    """

    def __init__(
        self, steps: Sequence[Step], live_after: Callable[[int, Step], Live] | None = None
    ) -> None:
        self.steps, self.count, self.live_after = steps, len(steps), live_after
        self.offsets = [0, *accumulate(step.size for step in steps)]
        self.starts, self.size = tuple(self.offsets[:-1]), self.offsets[-1]
        self.event = steps[-1].traits.event if steps[-1].traits.ends_block else None
        self.next_mode = steps[-1].next_mode
        self.polls = any(step.traits.polls for step in steps) or self._watches_lds()
        self.approximate = frozenset(name for step in steps for name in step.traits.approximate)
        self.parts = self._single(0, self.count)
        self.heat = 0
        self.live: Live | None = None  # after the block, once fusing has found that out
        self._prefixes: dict[int, Block] = {}

    def _watches_lds(self) -> bool:
        """Whether this is a loop that only reads one place in LDS, where no load is marked."""
        steps = self.steps
        if -self.offsets[-2] not in (steps[-1].rough_flow.targets or ()):
            return False
        loads = [i for i, step in enumerate(steps) if step.instruction.encoding == "DS"]
        if len(loads) != 1 or any(step.traits.has_effects for step in steps):
            return False
        return same_in_each_round([step.flow for step in steps], loads[0])

    def prefix(self, count: int) -> Block:
        if count not in self._prefixes:
            whole = count >= self.count
            self._prefixes[count] = self if whole else Block(self.steps[:count], self.live_after)
        return self._prefixes[count]

    def before(self, offset: int) -> Block:
        return self.prefix(bisect_left(self.offsets, offset))

    @cached_property
    def pieces(self) -> list[Block]:
        """The steps in runs that have one EXEC, and in which only the last can touch memory.

        Fusing drops a load from LDS or a write to EXEC that nothing reads, so these stand alone.
        """
        cuts = {0, self.count}
        for index, step in enumerate(self.steps):
            if step.instruction.encoding == "DS" or (step.rough_flow.scalars_written >> EXEC) & 3:
                cuts |= {index, index + 1}
            elif step.traits.may_fault or step.traits.has_effects:
                cuts.add(index + 1)
        return [self._piece(first, end) for first, end in pairwise(sorted(cuts))]

    def _piece(self, first: int, end: int) -> Block:
        live_after, start = self.live_after, self.offsets[first]
        if live_after is None:
            return Block(self.steps[first:end])
        return Block(self.steps[first:end], lambda offset, flow: live_after(start + offset, flow))

    def _single(self, first: int, end: int) -> list[Part]:
        steps = self.steps
        return [
            Part(steps[i], self.offsets[i], i, i + 1)
            for i in range(first, end)
            if not steps[i].idle
        ]

    def _runs(self) -> Iterator[tuple[int, int]]:
        """A run that faults is replayed singly to find the exact state, so it may have had no
        effect by then."""
        first, effects = 0, False
        for index, step in enumerate(self.steps):
            if effects and step.traits.may_fault:
                yield first, index
                first, effects = index, False
            effects |= step.traits.has_effects
        yield first, self.count

    def fuse(self) -> None:
        parts = []
        for first, end in self._runs():
            singles, steps = self._single(first, end), self.steps[first:end]
            if len(singles) > 1:
                body = [(step.instruction, step.traits.crosses_lanes) for step in steps]
                live = EVERYTHING
                if self.live_after:
                    live = self.live_after(self.offsets[end - 1], steps[-1])
                routine = Routine(steps[0].compiler, steps[0].mode, body, live)
                singles = [Part(routine, self.offsets[first], first, end)]
            parts += singles
        self.parts = parts
        if self.live_after:
            self.live = self.live_after(self.offsets[-2], self.steps[-1])

    def run(self, waves: Runner) -> Jump:
        """Give the target of a final jump. After an error, the waves stand at its instruction."""
        if self.heat < FUSE_AFTER:
            self.heat += 1 + waves.size // WAVES_PER_HEAT
            if self.heat >= FUSE_AFTER:
                self.fuse()
        pc, target = waves.pc, None
        for routine, offset, first, _ in self.parts:
            try:
                target = routine.run(waves, pc + offset)
            except ExecutionError:
                return self.run_singly(waves, first)
        waves.mode = self.next_mode
        return target

    def run_singly(self, waves: Runner, first: int = 0) -> Jump:
        """The slow way, in which each instruction finds its own address and MODE in the waves."""
        pc, target = waves.pc, None
        for routine, offset, index, _ in self._single(first, self.count):
            waves.pc, waves.mode, waves.runs_singly = pc + offset, routine.mode, True
            try:
                target = routine.run(waves, waves.pc)
            except ExecutionError:
                waves.steps += index
                raise
            finally:
                waves.runs_singly = False
        waves.pc, waves.mode = pc, self.next_mode
        return target


@lru_cache(maxsize=CACHED_BLOCKS)
def shared_block(steps: tuple[Step, ...]) -> Block:
    """A block that keeps every register, and so is the same wherever it stands."""
    return Block(steps)

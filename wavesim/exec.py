"""Which waves of a batch run next: branches, barriers and budgets.

The choices depend only on the code and its data, never on time, caches or observers.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterator, Sequence

import numpy as np

from wavesim.compiler.blocks import Block
from wavesim.compiler.code import Code
from wavesim.compiler.effects import BarrierKind, Event
from wavesim.compiler.steps import Step
from wavesim.errors import Deadlock, ExecutionError, StepLimitExceeded
from wavesim.isa.registers import RETURN_ADDRESS
from wavesim.isa.semantics import Semantics
from wavesim.machine.barriers import WORKGROUP
from wavesim.machine.batch import Batch
from wavesim.machine.branching import follow, split
from wavesim.machine.deadlock import Watchdog
from wavesim.machine.hooks import Observer
from wavesim.machine.memory.edges import LateFault
from wavesim.machine.ready import Ready
from wavesim.machine.waves import Waves
from wavesim.state import Scalar, as_scalar

# A turn is this many instructions. One that may be waiting for another wave counts for many.
TURN, POLL = 1 << 14, 1 << 11
_WAIT_SIZE = 4  # of the instruction that a wave at a barrier has just passed

Paused = Iterator[Waves]
Hooked = tuple[Step, list[Callable[[Waves, Step], bool]], list[Callable[[Waves, Step], None]]]


class Scheduler:
    """A wave that has taken `max_steps` is an error or, with `stop_quietly`, just stops."""

    def __init__(
        self,
        batch: Batch,
        code: Code,
        semantics: Semantics,
        max_steps: int | None,
        *,
        stop_quietly: bool = False,
        watchdog: Watchdog | None = None,
    ) -> None:
        self.batch, self.code, self.semantics = batch, code, semantics
        self.max_steps = sys.maxsize if max_steps is None else max_steps
        self.stop_quietly, self.last = stop_quietly, code.end if code.fragment else -1
        self.blocks = code.known_blocks(semantics)
        self.ready = Ready()
        self.resting: list[Waves] = []  # they used up a turn, and wait until no other can run
        self.waiting: dict[Waves, BarrierKind] = {}
        self.current: Waves | None = None
        self.credit = 0
        self.executed = 0  # by all groups together, so no wave has taken more steps
        self.polled = False
        self.stepwise = batch.stepwise
        self.hooks: dict[Block, list[Hooked]] = {}
        for observer in batch.observers:
            observer.start(batch)
        for waves in batch.start():
            self.ready.add(waves)
        self.live = sum(waves.size for waves in self.groups())
        self.watchdog = watchdog or Watchdog()
        self.watchdog.watch(self)

    def groups(self) -> list[Waves]:
        """Every wave that is still live."""
        ready = [waves for groups in self.ready.groups.values() for waves in groups]
        return [*([self.current] if self.current else []), *ready, *self.resting, *self.waiting]

    def turn(self) -> Paused:
        """Run for one turn, or until every wave has ended. Yields where an observer pauses.

        The caller must have silenced NumPy's floating-point warnings.
        """
        self.credit, self.polled = TURN, False
        while self.live and self.credit > 0:
            if not self.ready.groups:
                self._wake()
            waves = self.current = self.ready.pop()
            try:
                yield from self._advance(waves)
            except GeneratorExit:  # as Python exits, the name below may be gone already
                raise
            except Deadlock:  # it has its place, which may be in another batch
                raise
            except LateFault as late:
                raise self.placed(late.fault, waves, late.load_pc, late.load_mode) from None
            except ExecutionError as error:
                raise self.placed(error, waves) from None
            self.current = None
        if not self.live:
            self.watchdog.forget(self)
            for observer in self.batch.observers:
                observer.finish(self.batch)
        elif not self.stop_quietly:
            self.watchdog.after_turn()

    def placed(
        self, error: ExecutionError, waves: Waves, pc: int | None = None, mode: int = 0
    ) -> ExecutionError:
        self.code.describe(error, *((waves.pc, waves.mode) if pc is None else (pc, mode)))
        if error.wave is None:
            error.workgroup, error.wave = self.batch.identify(int(waves.slots.min()))
        for observer in self.batch.observers:
            observer.fault(waves, error)
        return error

    def _advance(self, waves: Waves) -> Paused:
        """Run the waves for as long as they stay together and ahead of all others in the queue."""
        meeting = self.ready.first_rank()
        observed, blocks = self.batch.observers, self.blocks
        room = self._room(waves)
        while True:
            pc = waves.pc
            if pc == self.last:
                return self._retire(waves, ended=True)
            if room <= 0:
                return self._out_of_steps(waves)
            mode = waves.mode
            block = blocks.get((pc, mode)) or self.code.block(pc, mode, self.semantics)
            if pc < meeting < pc + block.size:
                block = block.before(meeting - pc)
            if block.count > room:
                block = block.prefix(room)
            cost, runs = block.count + POLL * block.polls, 1
            if self.stepwise:
                target = yield from self._observed(block, waves)
            elif observed:
                target = self._in_pieces(block, waves)
            else:
                target = block.run(waves)
                waves.steps += block.count
                if type(target) is int and target == pc < meeting and waves.mode == mode:
                    most = min(room // block.count, -(-self.credit // cost))
                    target, runs = _loop(block, waves, most)
            room -= block.count * runs
            self.executed += block.count * runs
            self.credit -= cost * runs
            self.polled |= block.polls
            if block.approximate:
                waves.note_approximate(block.approximate)
            waves.pc = pc + block.size
            if waves.pc in self.code.returns and target is not None:
                target = self._returned(waves, target)
            if type(target) is int:
                waves.pc = target
            elif block.event and not self._event(block, waves, target):
                return None
            if self.credit <= 0:
                return self.resting.append(waves)
            rank = self._rank(waves, pc) if waves.pc < pc else waves.pc
            if rank >= meeting:
                self._shed(waves, block)
                return self.ready.add(waves, rank)

    def _room(self, waves: Waves) -> int:
        """The steps that all the waves may still take. Far from the limit, a bound will do."""
        room = self.max_steps - self.executed
        if room > 2 * TURN:
            return room
        return self.max_steps - waves.steps - int(self.batch.steps[waves.slots].max())

    def _rank(self, waves: Waves, start: int) -> int:
        """For waves that have just run the block at `start`."""
        if waves.pc < start and self.ready.groups:
            return self.ready.rank_after_jump_back(waves.pc, self.code.loops.end(waves.pc))
        return waves.pc

    def _shed(self, waves: Waves, block: Block) -> None:
        """Before waves part or merge, drop the registers that nothing will read after a block."""
        if block.live and not self.batch.observers:
            waves.keep(block.live.scalars, block.live.in_active_lanes | block.live.in_any_lane)

    def _returned(self, waves: Waves, target: Scalar) -> Scalar:
        """The end of the code, for waves that leave it for the address that they were given."""
        low, high = (
            np.asarray(self.batch.initial_scalar(RETURN_ADDRESS + word, waves.slots), np.uint64)
            for word in (0, 1)
        )
        code, address = self.code, np.asarray(target, np.uint64)
        is_callers = address >> 2 == (low | (high << 32)) >> 2  # a jump drops the low bits
        leaves = is_callers & ((address < code.base) | (address > code.end))
        return as_scalar(np.where(leaves, np.uint64(code.end), address).reshape(-1, 1))

    def _observed(self, block: Block, waves: Waves) -> Generator[Waves, None, Scalar | None]:
        if (hooked := self.hooks.get(block)) is None:
            hooked = self.hooks[block] = [_hooked(x, self.batch.observers) for x in block.steps]
        target = None
        for step, befores, afters in hooked:
            paused = False
            for before in befores:
                paused = before(waves, step) or paused
            if paused:
                self.watchdog.reset()
                yield waves
            target = None if step.idle else step.run(waves, waves.pc)
            waves.steps += 1
            for after in afters:
                after(waves, step)
            waves.pc, waves.mode = waves.pc + step.size, step.next_mode
        return target

    def _in_pieces(self, block: Block, waves: Waves) -> Scalar | None:
        target = None
        for piece in block.pieces:
            for observer in self.batch.observers:
                observer.before_piece(waves, piece)
            target = piece.run(waves)
            waves.steps += piece.count
            waves.pc += piece.size
        return target

    def _event(self, block: Block, waves: Waves, target: Scalar | None) -> bool:
        """Act on the last instruction of a block, and say whether the waves go on as they are."""
        event, start = block.event, waves.pc - block.size
        if event is Event.END:
            self._retire(waves, ended=True)
            return False
        if event is Event.BARRIER:
            kind = self.waiting[waves] = block.steps[-1].traits.barrier
            self.batch.barriers.wait(kind, waves.slots)
            return False
        if event is Event.JUMP and target is None:  # fusing showed that it is never taken
            return True
        self._shed(waves, block)
        parts = follow(waves, target)
        if len(parts) > 1:
            # Those that jump back come last, so that they see who stays in the loop.
            for part in sorted(parts, key=lambda part: part.pc < start):
                self.ready.add(part, self._rank(part, start))
        return len(parts) == 1

    def _retire(self, waves: Waves, ended: bool) -> None:
        if ended:
            self.batch.global_memory.edge_loads.ended(waves)
        waves.count_steps()
        self.live -= waves.size
        self.watchdog.reset()
        self.batch.retire(waves, ended)
        self.batch.barriers.end(waves.slots)

    def _out_of_steps(self, waves: Waves) -> None:
        waves.count_steps()
        spent = self.batch.steps[waves.slots] >= self.max_steps
        if not self.stop_quietly:
            error = StepLimitExceeded(
                f"a wave is still running after {self.max_steps} instructions",
                max_steps=self.max_steps,
                hint=self.watchdog.out_of_steps(self.max_steps)
                or "look for an endless loop, or raise max_steps (None removes the limit)",
            )
            raise waves.blame(error, spent[:, None], by_lane=False)
        for done, part in split(waves, spent):
            if done:
                self._retire(part, ended=False)
            else:
                self.ready.add(part)

    def _wake(self) -> None:
        """No wave can run: open the barriers that are complete, and start a new round of turns."""
        waiting, self.waiting = self.waiting, {}
        may_pass = self.batch.barriers.may_pass()
        for waves, kind in waiting.items():
            for passes, part in split(waves, may_pass is None or may_pass[waves.slots]):
                if passes:
                    self._release(part, kind)
                else:
                    self.waiting[part] = kind
        for waves in self.resting:
            self.ready.add(waves)
        self.resting = []
        if not self.ready.groups:
            # Those at their workgroup's barrier may only be held up by the others.
            waves, kind = min(self.waiting.items(), key=lambda item: item[1] is WORKGROUP)
            message, hint = self.batch.barriers.obstacle(kind, int(waves.slots.min()))
            raise self.placed(Deadlock(message, hint=hint), waves, waves.pc - _WAIT_SIZE)

    def _release(self, waves: Waves, kind: BarrierKind) -> None:
        barriers, observers = self.batch.barriers, self.batch.observers
        self.ready.add(waves)
        if kind is not WORKGROUP:
            phases = barriers.release(kind, waves.slots)
        elif observers:
            phases = barriers.workgroup_phases(barriers.waits, waves.slots)
        for observer in observers:
            observer.released(waves, phases)


def _hooked(step: Step, observers: Sequence[Observer]) -> Hooked:
    return (
        step,
        [observer.before for observer in observers if observer.sees_start(step)],
        [observer.after for observer in observers if observer.sees_end(step)],
    )


def _loop(block: Block, waves: Waves, most: int) -> tuple[Scalar | None, int]:
    """Go on with a block that has just jumped to its own start, as the scheduler would have.

    Gives its last target, and how often it has run in all.
    """
    pc, run, count = waves.pc, block.run, block.count
    for runs in range(2, most + 1):
        target = run(waves)
        waves.steps += count
        if type(target) is not int or target != pc:
            return target, runs
    return pc, max(most, 1)

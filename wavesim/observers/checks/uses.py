"""Where the code takes the value of a load. That tells a flag from data, where no mark does."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import NamedTuple

from wavesim.compiler.code import Code
from wavesim.compiler.effects import GLOBAL, Event, Space
from wavesim.compiler.steps import Step
from wavesim.errors import WavesimError
from wavesim.isa.instruction import EXEC, Register
from wavesim.limits import CACHED_INSTRUCTIONS
from wavesim.observers.checks.caches import MODELS, SYSTEM, marked_scope
from wavesim.observers.checks.counters import usage_of
from wavesim.observers.checks.registers import VECTORS, register_set

_LONGEST_POLL = 100  # instructions, as in code that is not optimised
_NEAREST_POLL = 16  # from a first look at a flag to the loop that goes on looking
_MOST_FOLLOWED = 4000
_EXEC = 0b11 << EXEC
_STACK = 2048  # in a set of places, the dwords of the stack follow the registers
_FRAME = 1 << 13  # bytes: flat accesses count from here, since only their addresses are absolute
_ANY_VECTOR = (1 << _STACK) - (1 << VECTORS)


class Move(NamedTuple):
    """What an instruction makes from what, as sets of places. EXEC is a source only by name."""

    sources: int
    results: int
    stores: bool  # to memory that is not its own stack
    halves: tuple[Move, ...] = ()  # of a dual instruction

    def through(self, places: int) -> int:
        """The places that depend on `places` afterwards."""
        made = (part.results for part in self.halves or [self] if part.sources & places)
        return reduce(or_, made, places & ~self.results)

    def back(self, places: int) -> int:
        """The places on which `places` depended before."""
        used = (part.sources for part in self.halves or [self] if part.results & places)
        return reduce(or_, used, places & ~self.results)


@lru_cache(maxsize=CACHED_INSTRUCTIONS)
def _move(step: Step) -> Move:
    instruction, flow, target = step.instruction, step.flow, step.compiler.target
    named = {o.role: register_set(o, target) for o in instruction.operands}
    sources = flow.reads.scalars | (flow.reads.in_active_lanes << VECTORS)
    if not instruction.encoding.startswith("SOP"):
        sources &= ~_EXEC
    results = flow.scalars_written | (flow.vectors_written << VECTORS)
    stores = step.traits.has_effects and bool(sources & _ANY_VECTOR)
    address, offset = instruction.operand("vaddr"), instruction.modifier("offset")
    is_fixed = not (address and isinstance(address.value, Register)) and offset >= 0
    if is_fixed and instruction.encoding in ("SCRATCH", "MUBUF") and "vdata" in named and stores:
        return Move(named["vdata"], _slots(offset, named["vdata"]), False)
    if is_fixed and instruction.encoding in ("SCRATCH", "MUBUF") and results:
        return Move(_slots(offset, results), results, False)
    if instruction.partner:
        x, y = (
            reduce(or_, (register_set(o, target) for o in half.operands))
            for half in (instruction, instruction.partner)
        )
        first = named["vdst"]
        halves = (
            Move(sources & (x | ~y), first, False),
            Move(sources & (y | ~x), results & ~first, False),
        )
        return Move(sources, results, stores, halves)
    return Move(sources, results | named.get("vdst", 0), stores)


def _slots(offset: int, registers: int) -> int:
    return ((1 << registers.bit_count()) - 1) << (_STACK + offset // 4)


class At(NamedTuple):
    pc: int
    step: Step
    move: Move


class Program:
    """The code, and what the run has shown of it.

    Unoptimised HIP reaches its variables through flat pointers. `stack` has the address in scratch
    that each such instruction reached first.
    """

    def __init__(self, code: Code) -> None:
        self.code = code
        self.stack: dict[int, int] = {}
        self.spaces: dict[int, set[Space]] = {}  # that each instruction has reached, but scratch

    def stays_global(self, pc: int, step: Step) -> bool:
        return step.instruction.encoding == "GLOBAL" or self.spaces.get(pc) == {GLOBAL}

    def at(self, pc: int, step: Step) -> At:
        move, address = _move(step), self.stack.get(pc)
        if address is not None and pc not in self.spaces:
            offset = _FRAME + address % _FRAME
            if not move.stores:
                move = Move(_slots(offset, move.results), move.results, False)
            elif data := step.instruction.operand("vdata"):
                registers = register_set(data, self.code.target)
                move = Move(registers, _slots(offset, registers), False)
        return At(pc, step, move)

    def next(self, at: At) -> Iterator[At]:
        """A call is taken to return."""
        code, (pc, step, move) = self.code, at
        targets = step.flow.targets
        if targets is None:
            targets = (step.size,) if move.results or step.traits.event is Event.MODE else ()
        for target in targets:
            if code.base <= pc + target < code.end:
                try:
                    following = step.compiler.step(
                        code.data, pc + target - code.base, step.next_mode
                    )
                except WavesimError:
                    continue
                yield self.at(pc + target, following)

    def stores_constant(self, pc: int, store: Step) -> bool:
        """Whether the nearest instructions before a store that set its data make it of nothing."""
        code = self.code
        earlier = {
            start + offset: step
            for (start, _), block in list(code.known_blocks(store.compiler.semantics).items())
            for offset, step in zip(block.offsets, block.steps, strict=False)
            if start + offset < pc
        }
        data = store.instruction.operand("vdata")
        wanted = register_set(data, code.target) if data else _EXEC
        for before in sorted(earlier, reverse=True):
            move = self.at(before, earlier[before]).move
            if wanted & move.results:
                if before in self.spaces:  # it comes from memory, however fixed its address is
                    return False
                wanted = move.back(wanted)
        return not wanted

    def is_volatile(self, pc: int, step: Step) -> bool:
        """LLVM gives such an access the widest scope that it can have, and waits for it at once."""
        instruction, model = step.instruction, MODELS[self.code.target.memory_model]
        marks = model.stores if step.traits.has_effects else model.loads
        if instruction.encoding not in ("GLOBAL", "FLAT") or "atomic" in instruction.mnemonic:
            return False
        if marks and marked_scope(instruction, marks) is not SYSTEM:
            return False
        at: At | None = self.at(pc, step)
        while (at := at and next(self.next(at), None)) and at.step.idle:
            if usage_of(at.step).waits.get(usage_of(step).queues[0]) == 0:
                return True
        return False


class Reach(NamedTuple):
    """What depends on a value."""

    stores: dict[int, Step]  # by address: stores and atomics, in their data or address
    is_data: bool  # of any of those
    steers: bool  # a branch or EXEC
    is_whole: bool  # it was followed to its end


class Uses:
    """Those of the load, or the atomic that returns, at one address."""

    def __init__(self, program: Program, start: At) -> None:
        self.program, self.start = program, start

    def _follow(self, across_lanes: bool) -> Reach:
        stores, is_data, steers, is_whole = dict[int, Step](), False, False, True
        seen: dict[int, int] = {}
        waiting = deque((at, self.start.move.results) for at in self.program.next(self.start))
        for _ in range(_MOST_FOLLOWED):
            if not waiting:
                return Reach(stores, is_data, steers, is_whole)
            (pc, step, move), places = at, _ = waiting.popleft()
            if not places & ~seen.get(pc, 0):
                continue
            places = seen[pc] = places | seen.get(pc, 0)
            is_vector = move.sources & places & _ANY_VECTOR
            if move.sources & places and move.stores:
                stores[pc], data = step, step.instruction.operand("vdata")
                is_data |= not data or bool(register_set(data, step.compiler.target) & places)
            steers |= bool(move.sources & places) and step.traits.event is Event.JUMP
            is_whole &= step.flow.targets is not None
            if not across_lanes and is_vector and step.traits.crosses_lanes:
                places &= ~move.results
            else:
                places = move.through(places)
            steers |= bool(places & _EXEC)
            waiting.extend((after, places & ~_EXEC) for after in self.program.next(at))
        return Reach(stores, is_data, steers, False)

    @cached_property
    def in_wave(self) -> Reach:
        return self._follow(across_lanes=True)

    @cached_property
    def in_lane(self) -> Reach:
        return self._follow(across_lanes=False)

    def _ahead(self, most: int) -> dict[int, tuple[At, At]]:
        """The nearest instructions that can follow, each with the one before it."""
        found: dict[int, tuple[At, At]] = {}
        edge = [self.start]
        for _ in range(most):
            pairs = {at.pc: (at, before) for before in edge for at in self.program.next(before)}
            edge = [at for at, _ in pairs.values() if at.pc not in found]
            found = pairs | found
            if self.start.pc in found:
                break
        return found

    @cached_property
    def _repeats(self) -> bool:
        """Whether a short loop makes the same access again for as long as its result says so."""
        ahead = self._ahead(_LONGEST_POLL)
        if self.start.pc not in ahead:
            return False
        loop, at = list[At](), ahead[self.start.pc][1]
        while at.pc != self.start.pc:
            loop.insert(0, at)
            at = ahead[at.pc][1]
        own = self.start.move
        varying = depending = own.results
        for _, _, move in loop:
            varying |= move.results
        steered = False
        for _, step, move in loop:
            # What follows an atomic that takes a lock may be in its loop, under EXEC.
            if step.traits.has_effects and not own.stores and not move.results >> _STACK:
                return False
            steered |= step.traits.event is Event.JUMP and bool(move.sources & depending)
            varying, depending = move.through(varying), move.through(depending)
        return steered and not own.sources & varying

    @cached_property
    def polls(self) -> bool:
        """Whether it waits for a flag. Compilers put a copy of such a load before its loop."""
        own = self.start.step.instruction
        copies = (
            Uses(self.program, at)
            for at, _ in self._ahead(_NEAREST_POLL).values()
            if (at.step.instruction.mnemonic, at.step.instruction.modifiers)
            == (own.mnemonic, own.modifiers)
        )
        return self._repeats or (any(copy._repeats for copy in copies) and self.in_wave.steers)

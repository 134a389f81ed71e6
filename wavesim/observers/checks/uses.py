"""Where the code takes the value of a load. That tells a flag from data, where no mark does."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from wavesim.compiler.code import Code
from wavesim.compiler.effects import Event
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
_ANY_VECTOR = (1 << _STACK) - (1 << VECTORS)


class Move(NamedTuple):
    """What an instruction makes from what, as sets of places. EXEC is a source only by name."""

    sources: int
    results: int
    stores: bool  # to memory that is not its own stack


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
    return Move(sources, results | named.get("vdst", 0), stores)


def _slots(offset: int, registers: int) -> int:
    return ((1 << registers.bit_count()) - 1) << (_STACK + offset // 4)


def _through(step: Step, places: int) -> int:
    """The places that depend on `places` after an instruction."""
    sources, results, _ = _move(step)
    return places | results if sources & places else places & ~results


def stores_constant(code: Code, pc: int, store: Step) -> bool:
    """Whether the nearest instructions before a store that set its data make it from nothing."""
    earlier = {
        start + offset: step
        for (start, _), block in list(code.known_blocks(store.compiler.semantics).items())
        for offset, step in zip(block.offsets, block.steps, strict=False)
        if start + offset < pc
    }
    data = store.instruction.operand("vdata")
    wanted = register_set(data, code.target) if data else _EXEC
    for at in sorted(earlier, reverse=True):
        sources, results, _ = _move(earlier[at])
        if wanted & results:
            wanted = (wanted & ~results) | sources
    return not wanted


class At(NamedTuple):
    pc: int
    step: Step


def _next(code: Code, at: At) -> Iterator[At]:
    """A call is taken to return."""
    pc, step = at
    targets = step.flow.targets
    if targets is None:
        targets = (step.size,) if _move(step).results or step.traits.event is Event.MODE else ()
    for target in targets:
        if code.base <= pc + target < code.end:
            offset = pc + target - code.base
            try:
                yield At(pc + target, step.compiler.step(code.data, offset, step.next_mode))
            except WavesimError:
                continue


def is_volatile(code: Code, pc: int, step: Step) -> bool:
    """LLVM gives a volatile access the widest scope that it can have, and waits for it at once."""
    model, usage = MODELS[step.compiler.target.memory_model], usage_of(step)
    marks = model.stores if step.traits.has_effects else model.loads
    if step.instruction.encoding not in ("GLOBAL", "FLAT") or "atomic" in step.instruction.mnemonic:
        return False
    if marks and marked_scope(step.instruction, marks) is not SYSTEM:
        return False
    at: At | None = At(pc, step)
    while (at := at and next(_next(code, at), None)) and at.step.idle:
        if usage_of(at.step).waits.get(usage.queues[0]) == 0:
            return True
    return False


class Reach(NamedTuple):
    """What depends on a value."""

    stores: dict[int, Step]  # by address: stores and atomics, in their data or address
    steers: bool  # a branch or EXEC
    is_whole: bool  # it was followed to its end


class Uses:
    """Those of the load, or the atomic that returns, at one address."""

    def __init__(self, code: Code, pc: int, step: Step) -> None:
        self.code, self.start = code, At(pc, step)

    def _follow(self, across_lanes: bool) -> Reach:
        stores, steers, is_whole = dict[int, Step](), False, True
        seen: dict[int, int] = {}
        waiting = deque((at, _move(self.start.step).results) for at in _next(self.code, self.start))
        for _ in range(_MOST_FOLLOWED):
            if not waiting:
                return Reach(stores, steers, is_whole)
            (pc, step), places = at, _ = waiting.popleft()
            if not places & ~seen.get(pc, 0):
                continue
            places = seen[pc] = places | seen.get(pc, 0)
            move, is_vector = _move(step), _move(step).sources & places & _ANY_VECTOR
            if move.sources & places and move.stores:
                stores[pc] = step
            steers |= bool(move.sources & places) and step.traits.event is Event.JUMP
            is_whole &= step.flow.targets is not None
            if not across_lanes and is_vector and step.traits.crosses_lanes:
                places &= ~move.results
            else:
                places = _through(step, places)
            steers |= bool(places & _EXEC)
            waiting.extend((after, places & ~_EXEC) for after in _next(self.code, at))
        return Reach(stores, steers, False)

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
            pairs = {at.pc: (at, before) for before in edge for at in _next(self.code, before)}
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
        loop, at = list[Step](), ahead[self.start.pc][1]
        while at.pc != self.start.pc:
            loop.insert(0, at.step)
            at = ahead[at.pc][1]
        own = _move(self.start.step)
        varying = depending = own.results
        for step in loop:
            varying |= _move(step).results
        steered = False
        for step in loop:
            # What follows an atomic that takes a lock may be in its loop, under EXEC.
            if step.traits.has_effects and not own.stores and not _move(step).results >> _STACK:
                return False
            steered |= step.traits.event is Event.JUMP and bool(_move(step).sources & depending)
            varying, depending = _through(step, varying), _through(step, depending)
        return steered and not own.sources & varying

    @cached_property
    def polls(self) -> bool:
        """Whether it waits for a flag. Compilers put a copy of such a load before its loop."""
        own = self.start.step.instruction
        copies = (
            Uses(self.code, *at)
            for at, _ in self._ahead(_NEAREST_POLL).values()
            if (at.step.instruction.mnemonic, at.step.instruction.modifiers)
            == (own.mnemonic, own.modifiers)
        )
        return self._repeats or (any(copy._repeats for copy in copies) and self.in_wave.steers)

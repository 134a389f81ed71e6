"""The methods that the code from `propagation` calls, for one run of one instruction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import StrEnum, auto

import numpy as np

from wavesim.compiler.effects import GLOBAL, LDS, LOAD, STORE, UPDATE, AccessKind, Fact
from wavesim.compiler.steps import Step
from wavesim.isa.instruction import EXEC
from wavesim.isa.registers import AGPR_COUNT
from wavesim.machine.hooks import Access
from wavesim.machine.memory.access import ZERO, Words, word_count
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Active, Array, lane_bits
from wavesim.observers.checks.accesses import addresses, by_space
from wavesim.observers.checks.products import product_of
from wavesim.observers.checks.registers import VECTORS, register_name
from wavesim.observers.checks.report import Report, place_facts
from wavesim.observers.checks.shadow import MemoryShadow, Origin, RegisterShadow


class Follow(StrEnum):
    """Each is a method of `Follower`."""

    REACH, PRODUCT, PUT_SCALAR, PUT_VECTOR = auto(), auto(), auto(), auto()
    GET_ANY, PUT_ANY, LOAD, STORE, ATOMIC = auto(), auto(), auto(), auto(), auto()
    COPY = auto()


class Sink(StrEnum):
    ADDRESS = "an address"
    BRANCH = "a branch"
    EXEC = "EXEC, and so a branch"
    STORE = "a store to global memory"


class Follower:
    """`origin` is that of an undefined register that the instruction reads, if there is one."""

    def __init__(
        self,
        report: Report,
        waves: Waves,
        shadows: tuple[RegisterShadow, MemoryShadow],
        accesses: Sequence[Access],
        origin: Origin | None,
        step: Step,
        vectors: Mapping[int, Array],
    ) -> None:
        """`vectors` has the registers that the step reads, as it found them."""
        self.report, self.waves, (self.registers, self.memory) = report, waves, shadows
        self.accesses, self.origin, self.step, self.vectors = accesses, origin, step, vectors
        self.by_lane = not step.instruction.encoding.startswith(("SOP", "SMEM"))
        self.active = waves.active
        self.undefined = 0  # the set of registers in which it has left undefined bits

    def reach(self, sink: Sink, active: Active, words: Words, access: Access | None = None) -> None:
        waves, report = self.waves, self.report
        lanes = (words[0] != 0) & active.bits
        if not (self.origin and report.wants("uninitialised", waves.pc) and lanes.any()):
            return
        site, row = report.first(waves, lanes, self.by_lane or sink is Sink.EXEC)
        facts = {}
        if access:
            every = np.broadcast_to(addresses(access), (waves.size, active.wave_size))
            facts = place_facts(GLOBAL, int(every[row, (*site.lanes, 0)[0]]))
        report.add(
            "uninitialised",
            site,
            f"a value from {self.origin.name}, which nothing wrote, reaches {sink}",
            "write it first, in every lane and on every path that gets here",
            other=None if self.origin.pc == waves.pc else report.site(self.origin.pc),
            **facts,
        )

    def fact(self, name: Fact) -> Array:
        return self.waves.fact(name)

    # Registers

    def _note(self, index: int, shadow: Array) -> None:
        if self.origin and shadow.any():
            self.undefined |= 1 << index
            self.registers.origins[index] = self.origin

    def put_scalar(self, index: int, words: Words) -> None:
        shadow, size = words[0][:, :1], self.registers.wave_size
        if index in (EXEC, EXEC + 1):
            if index == EXEC or size == 64:
                mask = shadow.astype(self.registers.dtype) << 32 * (index - EXEC)
                self.reach(Sink.EXEC, Active(mask, size), [lane_bits(mask, size)])
            shadow = ZERO
        self._note(index, shadow)
        self.registers.put_scalar(index, self.waves.slots, shadow)

    def put_vector(self, index: int, words: Words, active: Active) -> None:
        self._note(VECTORS + index, words[0])
        self.registers.put_vector(VECTORS + index, self.waves.slots, words[0], active)

    def product(self) -> Words:
        return product_of(self.step).undefined(
            lambda index: self.registers.get(index, self.waves.slots),
            lambda index: self.vectors[index - VECTORS],
            self.waves.size,
        )

    def _choices(self, numbers: Words) -> list[tuple[int, Array]]:
        values = np.unique(numbers[0]).tolist()
        count = VECTORS + self.waves.batch.target.vgpr_count + AGPR_COUNT
        return [(n, numbers[0] == n) for n in values if n < count]

    def get_any(self, numbers: Words) -> Array:
        result = ZERO
        for index, chosen in self._choices(numbers):
            shadow = self.registers.get(index, self.waves.slots)
            if not self.origin and shadow.any():
                first = Origin(register_name(index, self.waves.batch.target), self.waves.pc)
                self.origin = self.registers.origins.get(index, first)
            result = np.where(chosen, shadow, result)
        return result

    def put_any(self, numbers: Words, words: Words, active: Active) -> None:
        for index, chosen in self._choices(numbers):
            if index >= VECTORS:
                self.put_vector(index - VECTORS, words, active.where(chosen))
            else:
                old = self.registers.get(index, self.waves.slots)
                self.put_scalar(index, [np.where(chosen & (active.mask != 0), words[0], old)])

    # Memory. Accesses are numbered in the order in which the instruction makes them.

    def _made(self, number: int, *kinds: AccessKind) -> list[Access]:
        """That access, unless it was not made: a buffer's lanes may all be out of range."""
        return [access for access in self.accesses[number : number + 1] if access.kind in kinds]

    def load(self, number: int, count: int) -> Words:
        access = next(iter(self._made(number, LOAD, UPDATE)), None)
        words = access and self.memory.load(self.waves, access)
        if not (access and words):
            return [ZERO] * count
        space = next(part.space for part in by_space(access) if part.space is not GLOBAL)
        first = Origin("LDS" if space is LDS else space, self.waves.pc)
        self.origin = self.memory.origins.get(space, first)
        return [*words, *[ZERO] * (count - len(words))]

    def store(self, number: int, words: Words) -> None:
        for access in self._made(number, STORE):
            words = list(words[: word_count(access.size)])
            words[0] = words[0] & (1 << 8 * min(access.size, 4)) - 1
            merged = self._publish(access, words)
            undefined = ((merged != 0) & access.active.bits).any()
            self.memory.store(self.waves, access, words if undefined else None)

    def copy(self) -> None:
        """Each store writes what the load before it read, or else zeros. They have no numbers."""
        words: Words = ()
        for number, access in enumerate(self.accesses):
            if access.kind is LOAD:
                words = self.load(number, word_count(access.size))
            elif access.kind is STORE:
                self.store(number, words or [ZERO] * word_count(access.size))
                words = ()
        self.accesses = [access for access in self.accesses if access.kind is UPDATE]

    def _publish(self, access: Access, words: Words) -> Array:
        """Report undefined bits that go to global memory, and give the OR of the words."""
        merged = ZERO
        for word in words:
            merged = merged | word
        for part in by_space(access):
            if part.space is GLOBAL:
                self.reach(Sink.STORE, part.active, [merged], part)
            elif self.origin and ((merged != 0) & part.active.bits).any():
                self.memory.origins[part.space] = self.origin
        return merged

    def atomic(self, number: int, operands: Words, swaps: bool, width: int) -> Array:
        old = self.load(number, width // 32)
        for access in self._made(number, UPDATE):
            spoilt = -(self._publish(access, operands) != 0).astype(np.uint32)
            if swaps:
                self.memory.store(self.waves, access, operands)
            elif (lanes := access.active.where(spoilt != 0)).any:
                self.memory.store(self.waves, access._replace(active=lanes), [spoilt] * len(old))
        return old[0] if width == 32 else old[1].astype(np.uint64) << 32 | old[0]

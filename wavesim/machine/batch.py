"""Whole workgroups that run together, with their LDS, scratch and counters."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wavesim.compiler.effects import FLAT, GLOBAL, LDS, SCRATCH, Fact, Space
from wavesim.isa.registers import SCC, vector_count
from wavesim.isa.targets import Target
from wavesim.machine.barriers import Barriers
from wavesim.machine.hooks import Observer
from wavesim.machine.memory.access import ZERO, Addressable
from wavesim.machine.memory.flat import Flat
from wavesim.machine.memory.global_memory import GlobalMemory
from wavesim.machine.memory.lds import Lds
from wavesim.machine.memory.scratch import Scratch, flat_bases
from wavesim.machine.memory.space import AddressSpace
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.state import Scalar

Dim3 = tuple[int, int, int]


class Batch:
    """A wave's slot is its workgroup's place in the batch x `waves_per_group`, plus its own.

    With clusters, each `cluster_size` workgroups in turn are one.
    Subclasses say where the waves come from: a launch's grid, or a `Wave`'s arrays.
    """

    def __init__(
        self,
        target: Target,
        wave_size: int,
        shape: tuple[int, int],
        vgpr_count: int,
        space: AddressSpace,
        observers: Sequence[Observer] = (),
        *,
        named_barriers: int = 0,
        cluster_size: int = 0,
    ) -> None:
        self.target, self.wave_size, self.vgpr_count = target, wave_size, vgpr_count
        self.workgroups, self.waves_per_group = shape
        self.size = self.workgroups * self.waves_per_group
        self.observers = observers
        self.approximate: set[str] = set()  # the mnemonics that have run and are a guess
        self.global_memory = self.make_global_memory(space)
        self._spaces: dict[Space, Addressable] = {GLOBAL: self.global_memory}
        self.steps = np.zeros(self.size, np.int64)  # the instructions that each wave has executed
        self.barriers = Barriers(shape, named_barriers, cluster_size)
        self.signals, self.waits = self.barriers.signals, self.barriers.waits

    def start(self) -> list[Waves]:
        raise NotImplementedError

    def make_global_memory(self, space: AddressSpace) -> GlobalMemory:
        return GlobalMemory(space)

    def make_lds(self) -> Lds:
        raise NotImplementedError

    def make_scratch(self) -> Scratch:
        raise NotImplementedError

    def identify(self, slot: int) -> tuple[Dim3 | None, int | None]:
        """The workgroup of a slot, and the wave's number in it."""
        raise NotImplementedError

    def wave_numbers(self, slots: Array) -> Array:
        """Their places in the launch. States that are only run side by side are each the first."""
        return np.zeros_like(slots)

    def public_numbers(self) -> Array:
        """For each slot, the number by which users choose its wave."""
        return np.arange(self.size)

    def initial_scalar(self, index: int, slots: Array) -> Scalar:
        return False if index == SCC else 0

    def initial_vector(self, index: int, slots: Array) -> Array:
        return ZERO

    def retire(self, waves: Waves, ended: bool) -> None:
        """The waves will run no more: they have `ended`, or have taken the steps asked for."""

    @property
    def stepwise(self) -> bool:
        """Whether an observer has the waves run one instruction at a time."""
        return any(observer.reads_registers for observer in self.observers)

    def memory(self, name: Space) -> Addressable:
        """LDS and scratch are allocated when they are first used."""
        space = self._spaces.get(name)
        if space is None:
            if name is FLAT:
                shared, scratch = self.memory(LDS), self.memory(SCRATCH)
                assert isinstance(shared, Lds) and isinstance(scratch, Scratch)
                space = Flat(self.global_memory, shared, scratch)
            elif name is LDS:
                space = lds = self.make_lds()
                lds.checks_dwords = self.target.lds_checks_each_dword
            else:
                space = self.make_scratch()
            self._spaces[name] = space
        return space

    def has_vector(self, index: int) -> bool:
        target = self.target
        return index < self.vgpr_count or target.vgpr_count <= index < vector_count(target)

    def has_scalar(self, index: int) -> bool:
        return index < self.target.sgpr_count + 2  # VCC follows them

    def fact(self, name: Fact, slots: Array) -> Array:
        """A number for each of some waves, which pseudocode gets with `ask`."""
        answer: Array
        match name:
            case Fact.CLOCK:
                answer = self.steps[slots]
            case Fact.WAVE_IN_GROUP:
                answer = slots % self.waves_per_group
            case Fact.WAVES_IN_GROUP:
                answer = np.full(len(slots), self.waves_per_group)
            case Fact.VECTOR_REGISTERS:
                answer = np.full(len(slots), self.vgpr_count)
            case Fact.SCRATCH_BASE:
                answer = flat_bases(self, slots)
            case Fact.NAMED_BARRIERS:
                answer = np.full(len(slots), self.barriers.named_count)
            case Fact.BARRIER_FLAGS:
                answer = self.barriers.flags(slots)
        return answer

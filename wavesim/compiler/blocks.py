"""Compiled code: single instructions, and the straight runs of them that the scheduler executes.

Nothing here knows its own address, so it is cached by content and shared between kernels.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np

from wavesim.compiler.codegen_function import compile_function, wave_function
from wavesim.compiler.liveness import Flow, flow_of, same_in_each_round
from wavesim.compiler.lower.instruction import lower
from wavesim.compiler.lower.registers import EVERYTHING, Live
from wavesim.compiler.lower.segment import Segment
from wavesim.errors import DecodeError, ExecutionError
from wavesim.isa.encoding.constraints import violation
from wavesim.isa.encoding.decode import decode
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Instruction
from wavesim.isa.semantics import Semantics
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import Target
from wavesim.limits import CACHED_BLOCKS, CACHED_INSTRUCTIONS
from wavesim.numerics.lanes import Array


class Runner(Protocol):
    """The waves that code runs on. Generated code also calls their `Service`s."""

    size: int
    pc: int
    steps: int
    runs_singly: bool

    @property
    def s(self) -> Mapping[int, Any]: ...


Jump = int | Array | None  # where each wave goes next, if not straight on
Run = Callable[[Runner, int], Jump]

# Fusing costs about as much as running the instructions singly this many times on one wave,
# and a run on this many waves gains as much again.
FUSE_AFTER, WAVES_PER_HEAT = 200, 8
_MOST_VARIANTS = 32


class Routine:
    """Instructions as one function, in a variant for each mix of ints and arrays that it meets."""

    def __init__(
        self,
        compiler: Compiler,
        mode: int,
        body: Sequence[tuple[Instruction, bool]],
        live: Live = EVERYTHING,
    ) -> None:
        """`body` pairs each instruction with whether it needs exact values in inactive lanes."""
        self.compiler, self.mode, self.body, self.live = compiler, mode, body, live
        self.run: Run = self._choose
        self._variants: dict[tuple[frozenset[int], bool], Run] = {}
        self._probe: dict[str, Segment] = {}
        self._scalars: Sequence[int] | None = None
        self._lone_matters = True

    def lowered(self, arrays: Container[int] = (), lone: bool = True) -> Segment:
        compiler = self.compiler
        segment = Segment(compiler.wave_size, self.mode, arrays, lone)
        for instruction, exact in self.body:
            segment.marks.append((len(segment.graph.nodes), compiler.text(instruction)))
            lower(segment, instruction, compiler.target, compiler.semantics, exact)
        self._lone_matters = segment.graph.lone_matters
        self._scalars = tuple(segment.registers.scalars_read)
        return segment

    def source(self, segment: Segment, namespace: dict[str, Any]) -> str:
        graph, outputs = segment.graph, list(segment.registers.outputs(self.live))
        lone = graph.lone if graph.lone_matters else None
        return wave_function(
            outputs, graph.effects, segment.next_pc, segment.marks, lone, namespace
        )

    def _variant(self, waves: Runner) -> tuple[frozenset[int], bool]:
        indices = list(waves.s) if self._scalars is None else self._scalars
        arrays = frozenset(i for i in indices if type(waves.s[i]) is np.ndarray)
        return arrays, waves.size == 1 or not self._lone_matters

    def _compile(self, arrays: frozenset[int], lone: bool) -> Run:
        probe = self._probe.pop("unused", None)  # in one step, so that only one thread gets it
        segment = probe if probe and lone and not arrays else self.lowered(arrays, lone)
        namespace = {"other": self._choose}
        return compile_function(self.source(segment, namespace), segment.marks[0][1], namespace)

    def _choose(self, waves: Runner, pc: int) -> Jump:
        key = self._variant(waves)
        run = self._variants.get(key)
        if run is None:
            run = self._compile(*key)
            if len(self._variants) >= _MOST_VARIANTS:
                self._variants.clear()
            self._variants[key] = run
        self.run = run
        return run(waves, pc)


class Step(Routine):
    """One instruction. Lowering it once tells what it may do."""

    def __init__(self, compiler: Compiler, mode: int, instruction: Instruction) -> None:
        super().__init__(compiler, mode, [(instruction, True)])
        self.instruction, self.size = instruction, len(instruction.code)
        probe = self._probe["unused"] = self.lowered()
        self.traits, self.flow = probe.traits, flow_of(probe)
        self.idle = not (probe.graph.effects or probe.next_pc or any(probe.registers.outputs()))


class Part(NamedTuple):
    routine: Routine
    offset: int  # in bytes from the start of the block
    first: int
    end: int


class Block:
    """Steps that run one after another. They run singly until fusing them will pay.

    `live_after(offset, flow)` says which registers matter after a step. Without it, all do.
    """

    def __init__(
        self, steps: Sequence[Step], live_after: Callable[[int, Flow], Live] | None = None
    ) -> None:
        self.steps, self.count, self.live_after = steps, len(steps), live_after
        self.offsets = [0, *accumulate(step.size for step in steps)]
        self.size = self.offsets[-1]
        self.event = steps[-1].traits.event
        self.polls = any(step.traits.polls for step in steps) or self._watches_lds()
        self.approximate = frozenset(name for step in steps for name in step.traits.approximate)
        self.parts = self._single(0, self.count)
        self.heat = 0
        self._prefixes: dict[int, Block] = {}

    def _watches_lds(self) -> bool:
        """Whether this is a loop that only reads one place in LDS, where no load is marked."""
        steps = self.steps
        if -self.offsets[-2] not in (steps[-1].flow.targets or ()):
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
                    live = self.live_after(self.offsets[end - 1], steps[-1].flow)
                routine = Routine(steps[0].compiler, steps[0].mode, body, live)
                singles = [Part(routine, self.offsets[first], first, end)]
            parts += singles
        self.parts = parts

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
        return target

    def run_singly(self, waves: Runner, first: int = 0) -> Jump:
        """The slow way, in which each instruction finds its own address in `waves.pc`."""
        pc, target = waves.pc, None
        for routine, offset, index, _ in self._single(first, self.count):
            waves.pc, waves.runs_singly = pc + offset, True
            try:
                target = routine.run(waves, waves.pc)
            except ExecutionError:
                waves.steps += index
                raise
            finally:
                waves.runs_singly = False
        waves.pc = pc
        return target


class Compiler:
    """The caches for one target, wave size and source of definitions."""

    def __init__(self, target: Target, wave_size: int, semantics: Semantics) -> None:
        self.target, self.wave_size, self.semantics = target, wave_size, semantics
        self._steps: dict[tuple[bytes, int], Step] = {}
        self._blocks: dict[tuple[Step, ...], Block] = {}

    def text(self, instruction: Instruction) -> str:
        return format_instruction(instruction, self.target)

    def step(self, data: bytes, offset: int, mode: int) -> Step:
        # No instruction is the start of a longer one, so trying each length is safe.
        for size in (4, 8, 12):
            if step := self._steps.get((data[offset : offset + size], mode)):
                return step
        instruction = decode(data, offset, self.target, self.wave_size)
        if problem := violation(instruction, load_tables(self.target, self.wave_size)):
            raise DecodeError(
                f"{self.target.name} cannot run this {instruction.mnemonic}: {problem}",
                hint="a card gives no defined result for it, and no assembler accepts it",
            )
        step = Step(self, mode, instruction)
        if len(self._steps) >= CACHED_INSTRUCTIONS:
            self._steps.clear()
        self._steps[step.instruction.code, mode] = step
        return step

    def block(self, steps: tuple[Step, ...]) -> Block:
        block = self._blocks.get(steps)
        if block is None:
            if len(self._blocks) >= CACHED_BLOCKS:
                self._blocks.clear()
            block = self._blocks[steps] = Block(steps)
        return block


compiler_for = lru_cache(maxsize=32)(Compiler)

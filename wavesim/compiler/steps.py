"""Instructions as Python functions, alone or several in one.

Nothing here knows its own address, so it is cached by content and shared between kernels.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from wavesim.compiler.codegen_function import compile_function, wave_function
from wavesim.compiler.liveness import flow_of
from wavesim.compiler.lower.instruction import lower
from wavesim.compiler.lower.registers import EVERYTHING, Live
from wavesim.compiler.lower.segment import Segment
from wavesim.errors import DecodeError
from wavesim.isa.encoding.constraints import violation
from wavesim.isa.encoding.decode import decode
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Instruction
from wavesim.isa.semantics import Semantics
from wavesim.isa.targets import Target
from wavesim.limits import CACHED_INSTRUCTIONS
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

_MOST_VARIANTS = 32


def text_of(instruction: Instruction, target: Target) -> str:
    from wavesim.isa.syntax.disassembly import format_instruction  # most runs need no text

    return format_instruction(instruction, target)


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
            segment.marks.append((len(segment.graph.nodes), instruction.mnemonic))
            lower(segment, instruction, compiler.target, compiler.semantics, exact)
        segment.graph.lone_matters |= len(self.body) > 1  # see `FusedBody`
        self._lone_matters = segment.graph.lone_matters
        self._scalars = tuple(segment.registers.scalars_read)
        return segment

    def source(self, arrays: Container[int] = (), lone: bool = True) -> str:
        """For people to read, with each instruction's text as a comment."""
        segment = self.lowered(arrays, lone)
        pairs = zip(segment.marks, self.body, strict=True)
        segment.marks = [(start, self.compiler.text(each)) for (start, _), (each, _) in pairs]
        return self._source(segment, {})

    def _source(self, segment: Segment, namespace: dict[str, Any]) -> str:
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
        return compile_function(self._source(segment, namespace), segment.marks[0][1], namespace)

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


class Compiler:
    """The caches for one target, wave size and source of definitions."""

    def __init__(self, target: Target, wave_size: int, semantics: Semantics) -> None:
        self.target, self.wave_size, self.semantics = target, wave_size, semantics
        self._steps: dict[tuple[bytes, int], Step] = {}

    def text(self, instruction: Instruction) -> str:
        return text_of(instruction, self.target)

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


compiler_for = lru_cache(maxsize=32)(Compiler)

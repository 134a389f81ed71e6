"""Instructions as Python functions, alone or several in one.

Nothing here knows its own address, so it is cached by content and shared between kernels.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from wavesim.compiler import templates
from wavesim.compiler.codegen_function import compile_function, typed_scalars, wave_function
from wavesim.compiler.liveness import Flow, flow_of
from wavesim.compiler.lower.instruction import lower
from wavesim.compiler.lower.registers import EVERYTHING, Live
from wavesim.compiler.lower.segment import Segment
from wavesim.errors import DecodeError, WavesimError
from wavesim.isa.encoding.constraints import violation
from wavesim.isa.encoding.decode import decode
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Instruction
from wavesim.isa.semantics import Semantics, built_in
from wavesim.isa.targets import Target
from wavesim.isa.vgpr_msbs import msb_bits, with_msbs
from wavesim.limits import CACHED_INSTRUCTIONS
from wavesim.numerics.lanes import Array
from wavesim.pcode.nodes import reachable


class Runner(Protocol):
    """The waves that code runs on. Generated code also calls their `Service`s."""

    size: int
    pc: int
    mode: int
    steps: int
    runs_singly: bool

    @property
    def s(self) -> Mapping[int, Any]: ...


Jump = int | Array | None  # where each wave goes next, if not straight on
Run = Callable[..., Jump]  # of the waves and their address

# A template knows no constant, so it is a little slower. This many runs on one wave lose as much as
# compiling the instruction itself costs, and a run on this many waves loses as much again.
SPECIALISE_AFTER, _WAVES_PER_HEAT = 500, 8
_MOST_VARIANTS = 32


def text_of(instruction: Instruction, target: Target) -> str:
    from wavesim.isa.syntax.disassembly import format_instruction  # most runs need no text

    return format_instruction(instruction, target)


class Variant(NamedTuple):
    run: Run
    typed: frozenset[int]  # the scalar registers that must be ints, or arrays, as they were for it


class Routine:
    """Instructions as one function, in a variant for each mix of ints and arrays that it meets."""

    parameters = "waves, pc"
    blanks: Sequence[templates.Blanks] = ({}, {})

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
        self._variants: dict[tuple[frozenset[int], bool], Variant] = {}
        self._probe: dict[str, Segment] = {}
        self._scalars: Sequence[int] | None = None
        self._lone_matters = True

    def lowered(self, arrays: Container[int] = (), lone: bool = True) -> Segment:
        compiler = self.compiler
        segment = Segment(compiler.wave_size, self.mode, arrays, lone)
        for instruction, exact in self.body:
            segment.marks.append((len(segment.graph.nodes), instruction.mnemonic))
            lower(segment, instruction, compiler.target, compiler.semantics, exact, self.blanks)
        segment.graph.lone_matters |= len(self.body) > 1  # see `FusedBody`
        self._lone_matters = segment.graph.lone_matters
        self._scalars = tuple(segment.registers.scalars_read)
        return segment

    def probed(self) -> Segment:
        """Lowering once tells what the code may do, and may serve as its first variant."""
        probe = self._probe["unused"] = self.lowered()
        return probe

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
            outputs, graph.effects, segment.next_pc, segment.marks, lone, namespace, self.parameters
        )

    def _variant(self, waves: Runner, numbers: Sequence[int] = ()) -> tuple[frozenset[int], bool]:
        indices = list(waves.s) if self._scalars is None else self._scalars
        arrays = frozenset(
            i for i in indices if type(waves.s[templates.filled(i, numbers)]) is np.ndarray
        )
        return arrays, waves.size == 1 or not self._lone_matters

    def _typed(self, segment: Segment) -> frozenset[int]:
        results = [node for _, node in segment.registers.outputs(self.live)]
        results += filter(None, [segment.next_pc])
        nodes = reachable([*results, *segment.graph.effects])
        return frozenset(node.register.number for node in typed_scalars(results, nodes))

    def _compile(self, arrays: frozenset[int], lone: bool) -> Variant:
        """Or reuse a variant, if it differs only in registers whose types are nothing to it."""
        for (own, own_lone), variant in list(self._variants.items()):
            if own_lone == lone and variant.typed.isdisjoint(own ^ arrays):
                return variant
        segment = self._probe.pop("unused", None)  # in one step, so that only one thread gets it
        if not (segment and lone and (typed := self._typed(segment)).isdisjoint(arrays)):
            segment = self.lowered(arrays, lone)
            typed = self._typed(segment)
        namespace = {"other": self._choose}
        source = self._source(segment, namespace)
        return Variant(compile_function(source, segment.marks[0][1], namespace), typed)

    def _choose(self, waves: Runner, pc: int, *numbers: Sequence[int]) -> Jump:
        key = self._variant(waves, *numbers)
        variant = self._variants.get(key)
        if variant is None:
            variant = self._compile(*key)
            if len(self._variants) >= _MOST_VARIANTS:
                self._variants.clear()
            self._variants[key] = variant
        self.run = variant.run
        return variant.run(waves, pc, *numbers)


class Template(Routine):
    """All instructions of one form. Its functions take a third argument, their numbers."""

    parameters = "waves, pc, n"

    def __init__(self, compiler: Compiler, mode: int, instruction: Instruction) -> None:
        blanked, self.blanks = templates.blanked(instruction, compiler.target)
        super().__init__(compiler, mode, [(blanked, True)])
        probe = self.probed()
        self.holds, self.traits, self.flow = (
            templates.holds_for_all(probe),
            probe.traits,
            flow_of(probe),
        )
        self.idle = probe.is_idle()
        registers = probe.registers
        banks = map(templates.written_blanks, (list(registers.scalars), list(registers.vectors)))
        self._written = [blanks for blanks in banks if len(blanks) > 1]

    def fits(self, numbers: Sequence[int]) -> bool:
        """Results that overlap do not. Sources may, since all are read before any is written."""
        return all(len({numbers[i] for i in blanks}) == len(blanks) for blanks in self._written)


class Step(Routine):
    """One instruction. If it has a template, it runs that until code of its own will pay.

    Its `instruction` has the real numbers of its VGPRs, of which MODE may give the top bits.
    """

    def __init__(self, compiler: Compiler, mode: int, instruction: Instruction) -> None:
        instruction = with_msbs(instruction, mode, compiler.target)
        super().__init__(compiler, mode, [(instruction, True)])
        self.instruction, self.size = instruction, len(instruction.code)
        self.template, self._numbers = compiler.template(instruction, mode)
        if self.template:
            self.traits, self.idle = self.template.traits, self.template.idle
            self.run, self._heat = self._run_template, 0
        else:
            probe = self.probed()
            self.traits, self.idle, self.flow = probe.traits, probe.is_idle(), flow_of(probe)
        self.next_mode = mode if self.traits.new_mode is None else self.traits.new_mode

    @cached_property
    def flow(self) -> Flow:
        return flow_of(self.lowered())

    @cached_property
    def rough_flow(self) -> Flow:
        """Far cheaper than `flow`, but it has reads that cannot matter, such as x in `x & 0`."""
        template = self.template
        return templates.filled_flow(template.flow, self._numbers) if template else self.flow

    def _run_template(self, waves: Runner, pc: int) -> Jump:
        self._heat += 1 + waves.size // _WAVES_PER_HEAT
        if self._heat >= SPECIALISE_AFTER:
            return self._choose(waves, pc)
        return self.template.run(waves, pc, self._numbers)  # type: ignore[union-attr]


class Compiler:
    """The caches for one target, wave size and source of definitions."""

    def __init__(self, target: Target, wave_size: int, semantics: Semantics) -> None:
        self.target, self.wave_size, self.semantics = target, wave_size, semantics
        self._steps: dict[tuple[bytes, int], Step] = {}
        self._templates: dict[tuple[Hashable, int], Template | None] = {}

    def text(self, instruction: Instruction) -> str:
        return text_of(instruction, self.target)

    def template(self, instruction: Instruction, mode: int) -> tuple[Template | None, list[int]]:
        """Any that can stand for the instruction, and the numbers to fill it with."""
        if self.semantics is not built_in():  # only ours are tested to mean the same with blanks
            return None, []
        form, numbers = templates.split(instruction, self.target)
        mode &= ~msb_bits(self.target)  # they are in the numbers
        try:
            template = self._templates[form, mode]
        except KeyError:
            if len(self._templates) >= CACHED_INSTRUCTIONS:
                self._templates.clear()
            template = self._templates[form, mode] = self._new_template(instruction, mode)
        return template if template and template.fits(numbers) else None, numbers

    def _new_template(self, instruction: Instruction, mode: int) -> Template | None:
        try:
            template = Template(self, mode, instruction)
        except WavesimError:  # the definition needs a constant's value, or the instruction is bad
            return None
        return template if template.holds else None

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

"""A peephole rule, checked: its code, the states that it is claimed for, and what must agree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

from hypothesis.strategies import SearchStrategy

from wavesim.compiler.lower.instruction import lower
from wavesim.compiler.lower.segment import Segment
from wavesim.errors import UsageError, UsageTypeError, WavesimError
from wavesim.isa.instruction import EXEC, M0, NULL, VCC, Register
from wavesim.isa.registers import (
    NEW_MODE,
    SCALAR_COUNT,
    SCC,
    SPECIAL,
    name_of,
    number_of,
    register_at,
    vector_count,
)
from wavesim.isa.semantics import built_in
from wavesim.isa.targets import Target, find_target
from wavesim.matrix import constants, noise
from wavesim.matrix.comparison import Compare, needs_wider
from wavesim.matrix.registers import TypedRegister, place
from wavesim.runtime.interactive.wave import Wave
from wavesim.toolchain.asm.program import Program

_IGNORE_EXEC = ("v_readlane_b32", "v_readfirstlane_b32", "v_writelane_b32", "v_nop")


@dataclass(frozen=True)
class Rule:
    original: Program
    replacement: Program
    assumption: Program | None
    inputs: Sequence[TypedRegister]
    outputs: Sequence[TypedRegister] | None  # None for all that is written
    compare: Compare
    masks: tuple[int, ...] | None  # what EXEC may be; None for anything
    modes: tuple[int, ...]
    mode_strategy: SearchStrategy[int] | None  # if they were drawn from one

    def __post_init__(self) -> None:
        if not isinstance(self.compare, Compare):
            raise UsageTypeError(f"compare must be a wavesim.matrix.Compare, not {self.compare!r}")
        blank = Wave(arch=self.original.arch, wave_size=self.wave_size)
        for each in (*self.inputs, *(self.outputs or ())):
            each.read(blank)  # refuses a register that the target lacks
        for each in self.outputs or ():
            if self.compare.max_error is not None and each.port.dtype.is_float:
                raise needs_wider(each.port.dtype)
        self._refuse_idle_outputs()
        self._refuse_idle_lanes()
        if self.assumption:
            vcc = (1 << self.wave_size // 32) - 1 << VCC
            if noise.footprint(self.assumption).writes.scalars & vcc != vcc:
                hint = "set VCC in the lanes for which the rule is claimed, as v_cmp does"
                raise UsageError("assume does not write all of VCC", hint=hint)

    @cached_property
    def target(self) -> Target:
        return find_target(self.original.arch)

    @property
    def wave_size(self) -> int:
        return self.original.wave_size

    @property
    def programs(self) -> list[Program]:
        return [self.original, self.replacement, *filter(None, [self.assumption])]

    @cached_property
    def used(self) -> noise.Footprint:
        """By either snippet."""
        return noise.footprint(self.original) | noise.footprint(self.replacement)

    @cached_property
    def touched(self) -> noise.Footprint:
        """By the snippets or the assumption."""
        return reduce(or_, map(noise.footprint, self.programs[2:]), self.used)

    @cached_property
    def _filled(self) -> noise.Registers:
        named = noise.Registers.of([*self.inputs, *(self.outputs or ())], self.target)
        return self.touched.reads | self.touched.writes | named

    @cached_property
    def vectors(self) -> list[int]:
        """The registers whose first values can matter."""
        return _numbers(self._filled.vectors, vector_count(self.target))

    @cached_property
    def scalars(self) -> list[int]:
        """Likewise, but for EXEC."""
        wanted = self._filled.scalars | (2 << VCC if self._filled.scalars >> VCC & 1 else 0)
        return [n for n in (*range(NULL), M0, SCC) if wanted >> n & 1]

    @cached_property
    def constants(self) -> list[float]:
        return [number for code in self.programs for number in constants.in_program(code)]

    def places_of(self, registers: noise.Registers) -> Iterator[TypedRegister]:
        """Those that `inputs` and `outputs` could name."""
        for number in _numbers(registers.vectors, vector_count(self.target)):
            yield place(name_of(register_at(True, number, self.target)))
        yield from (place(f"s{n}") for n in _numbers(registers.scalars, self.target.sgpr_count))
        for name in ("vcc", "scc", "m0"):
            if registers.scalars >> SPECIAL[name].index & 1:
                yield place(name)

    @cached_property
    def compared(self) -> list[TypedRegister]:
        outputs = self.places_of(self.used.writes) if self.outputs is None else self.outputs
        return [*(x for x in outputs if x.file != "exec"), place("exec")]

    @cached_property
    def other_scalars(self) -> list[int]:
        """What is written, and so compared, but has no `TypedRegister`."""
        if self.outputs is not None:
            return []
        written = _numbers(self.used.writes.scalars & ~(1 << NEW_MODE), SCALAR_COUNT)
        return [n for n in written if n not in self.numbers_in(self.compared)]

    @property
    def compares_mode(self) -> bool:
        return self.outputs is None and bool(self.used.writes.scalars >> NEW_MODE & 1)

    @property
    def compares_whole_wave(self) -> bool:
        """Whether anything is compared that is not one lane's own."""
        shared = self.other_scalars or self.used.lds or self.used.scratch
        return bool(shared) or not all(each.by_lane for each in self.compared)

    def numbers_in(self, places: Sequence[TypedRegister]) -> set[int]:
        """The scalar registers that they hold."""
        numbers: set[int] = set()
        for each in places:
            if each.file not in ("v", "a"):
                first = first_number(each, self.target)
                count = self.wave_size // 32 if each.by_lane else each.count
                numbers.update(range(first, first + count))
        return numbers

    def _refuse_idle_outputs(self) -> None:
        """With a slip in the name of its output, any rule would hold."""
        writes, outputs = self.used.writes, self.outputs
        if outputs is None:
            if not (writes or self.used.lds or self.used.scratch):
                raise UsageError("neither snippet writes anything, so there is nothing to check")
            return
        if not outputs:
            raise UsageError("outputs is empty, so there would be nothing to check")
        written = set(_numbers(writes.scalars, SCALAR_COUNT))
        idle = [
            x
            for x in outputs
            if not (noise.Registers.of([x], self.target) & writes or self.numbers_in([x]) & written)
        ]
        # A special register may be listed to show that it is spared, but not alone.
        if len(idle) == len(outputs) or (idle := [x for x in idle if x.file in ("v", "a", "s")]):
            names = ", ".join(result.port.name for result in idle)
            raise UsageError(f"neither snippet writes {names}, so there would be nothing to check")
        for each in outputs:
            if each.file in ("v", "a") and (width := each.port.width) < 32:
                number = first_number(each, self.target)
                if not any(noise.writes_low_bits(x, number, width) for x in self.programs[:2]):
                    message = f"neither snippet writes the low {width} bits of {each.port.name}"
                    hint = "a narrow type compares only those; give it a packed one, such as f16x2"
                    raise UsageError(message, hint=hint)

    def _refuse_idle_lanes(self) -> None:
        if any(mode & noise.redirecting_bits(self.target) for mode in self.modes):
            message = "mode skips vector instructions, or changes which registers they use"
            raise UsageError(message, hint="set such a mode in the snippets")
        if self.masks == (0,):
            runs = [x for code in self.programs[:2] for x in _runs_from_no_lanes(code, self.target)]
            if runs and not any(runs):
                message = "EXEC is 0, so no vector instruction runs and there is nothing to check"
                raise UsageError(message, hint="leave exec out, and every mask is covered")


def first_number(where: TypedRegister, target: Target) -> int:
    if where.file in SPECIAL:
        return SPECIAL[where.file].index
    return number_of(Register(where.file, where.first), target)


def _numbers(registers: int, count: int) -> list[int]:
    return [number for number in range(count) if registers >> number & 1]


def _runs_from_no_lanes(program: Program, target: Target) -> Iterator[bool]:
    """For each instruction that obeys EXEC, whether the code before it may have set any lane."""
    segment = Segment(program.wave_size, target.default_mode, (), lone=True)
    segment.registers.set_scalar(EXEC, segment.graph.const(0, program.wave_size))
    for instruction in program.instructions.values():
        if not instruction.mnemonic.startswith(("s_", *_IGNORE_EXEC)):
            yield not segment.registers.exec().is_const(0)
        with suppress(WavesimError):  # it is an error only if a wave gets there
            lower(segment, instruction, target, built_in())

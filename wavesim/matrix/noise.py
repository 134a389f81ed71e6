"""Fills what a snippet may read, and nothing has set, so that it cannot rely on zeros."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from wavesim.compiler.effects import FLAT, LDS, SCRATCH, Event, Indexed, Space, Transfer
from wavesim.compiler.liveness import flow_of
from wavesim.compiler.lower.segment import Segment
from wavesim.compiler.steps import compiler_for
from wavesim.errors import WavesimError
from wavesim.isa.instruction import EXEC, M0, NULL, Register
from wavesim.isa.registers import (
    AGPR_COUNT,
    NEW_MODE,
    RETURN_ADDRESS,
    SCC,
    SPECIAL,
    STACK_POINTER,
    number_of,
)
from wavesim.isa.semantics import chosen_semantics
from wavesim.isa.targets import Target, find_target
from wavesim.isa.vgpr_msbs import msb_bits
from wavesim.matrix import constants
from wavesim.matrix.datatypes import Array
from wavesim.matrix.registers import TypedRegister
from wavesim.pcode.nodes import Const
from wavesim.runtime.interactive.returns import returns_in
from wavesim.runtime.interactive.wave import Wave
from wavesim.toolchain.asm.program import Program

_SCALARS = (*range(NULL), M0, SCC)  # EXEC is full unless it is an input
_VECTOR_MODES = 3 << 27  # the bits of MODE that skip vector code, or index its registers
_GOLDEN = 0x9E3779B9
_EDGES = (0, 0, 0xFFFFFFFF, 1, 1 << 31, 0xFFFF)


@dataclass(frozen=True)
class Registers:
    """A bit for each register. -1 stands for all of them."""

    scalars: int = 0
    vectors: int = 0

    @classmethod
    def of(cls, places: Iterable[TypedRegister], target: Target) -> Registers:
        found = cls()
        for file, index in (word for place in places for word in place.words()):
            if file in ("v", "a"):
                found |= cls(vectors=1 << number_of(Register(file, index), target))
            else:
                found |= cls(scalars=1 << (SPECIAL[file].index if file in SPECIAL else index))
        return found

    def __or__(self, other: Registers) -> Registers:
        return Registers(self.scalars | other.scalars, self.vectors | other.vectors)

    def __and__(self, other: Registers) -> Registers:
        return Registers(self.scalars & other.scalars, self.vectors & other.vectors)

    def __bool__(self) -> bool:
        return bool(self.scalars or self.vectors)


@dataclass(frozen=True)
class Footprint:
    """What a program may read and write."""

    reads: Registers
    writes: Registers
    lds: bool
    scratch: bool
    words: tuple[int, ...] = ()  # its constants
    returns: bool = False  # it is a function, so its caller has set the stack and where to return

    def __or__(self, other: Footprint) -> Footprint:
        reads, writes = self.reads | other.reads, self.writes | other.writes
        lds, scratch = self.lds or other.lds, self.scratch or other.scratch
        return Footprint(reads, writes, lds, scratch, returns=self.returns or other.returns)

    @property
    def is_scalar(self) -> bool:
        return not (self.reads.vectors or self.writes.vectors or self.lds or self.scratch)


_EVERYTHING = Footprint(Registers(-1, -1), Registers(-1, -1), lds=True, scratch=True)


def _segments(program: Program, semantics: object) -> dict[int, Segment] | None:
    """What each instruction does, by its offset, if that can be told of them all."""
    instructions, target = program.instructions, find_target(program.arch)
    if sum(len(each.code) for each in instructions.values()) != len(program.code):
        return None  # some are written as data
    compiler = compiler_for(target, program.wave_size, chosen_semantics(semantics))
    segments, msbs = {}, {0: 0}  # the top bits of VGPRs' numbers, on the way down to each offset
    try:
        for offset, each in instructions.items():
            step = compiler.step(each.code, 0, target.default_mode | msbs[offset])
            segments[offset] = step.lowered()
            msbs[offset + step.size] = step.next_mode & msb_bits(target)
    except WavesimError:
        return None  # it is an error only if a wave gets there
    if any(msbs.values()) and not all(_keeps(msbs, *each) for each in segments.items()):
        return None
    return segments


def _keeps(msbs: dict[int, int], offset: int, segment: Segment) -> bool:
    """Whether an instruction can jump only to places that have the MSBs which it leaves."""
    targets, own = flow_of(segment).targets, msbs[offset + segment.size]
    return targets is not None and all(msbs.get(offset + each) == own for each in targets)


def redirecting_bits(target: Target) -> int:
    """Those of MODE that skip vector code, or change which registers it uses."""
    return (_VECTOR_MODES if target.vector_modes else 0) | msb_bits(target)


def _reachable(segments: dict[int, Segment]) -> list[Segment]:
    """A write that no path comes to must not make an output count as written."""
    found, waiting, last = set[int](), [0], max(segments, default=-1)
    while waiting:
        if (offset := waiting.pop()) in found or not 0 <= offset <= last:
            continue
        # A jump that cannot be followed, as into the middle of an instruction, may lead to any.
        if offset not in segments or (targets := flow_of(segments[offset]).targets) is None:
            return list(segments.values())
        found.add(offset)
        waiting += [offset + distance for distance in targets]
    return [segments[offset] for offset in found]


def _redirects_writes(segment: Segment, target: Target) -> bool:
    if mode := redirecting_bits(target) and segment.registers.scalars.get(NEW_MODE):
        return not isinstance(mode, Const) or (
            target.vector_modes and bool(mode.value & _VECTOR_MODES)
        )
    return any(isinstance(x, Indexed) and x.write for x in segment.graph.effects)


def _sets_only_msbs(segment: Segment, target: Target) -> bool:
    mode = segment.traits.new_mode
    return (
        bool(msb_bits(target))
        and mode is not None
        and mode & ~msb_bits(target) == target.default_mode
    )


def writes_low_bits(program: Program, vector: int, width: int) -> bool:
    """False if it is sure to write none of that vector register, or only the bits above these."""
    if not footprint(program).writes.vectors >> vector & 1:
        return False
    segments, target = _segments(program, None), find_target(program.arch)
    if segments is None or any(_redirects_writes(x, target) for x in segments.values()):
        return True
    for segment in _reachable(segments):
        if written := segment.registers.vectors.get(vector):
            old, new = segment.registers.vector_input(vector), written.value
            low = partial(segment.graph.extract, low=0, width=width)
            if new is old or low(new) is not low(old):
                return True
    return False


def footprint(program: Program, semantics: object = None) -> Footprint:
    if (segments := _segments(program, semantics)) is None:
        return _EVERYTHING
    reads, writes, spaces = Registers(), Registers(), set[Space]()
    target = find_target(program.arch)
    for segment in _reachable(segments):
        flow = flow_of(segment)
        reads |= Registers(flow.reads.scalars, flow.reads.in_active_lanes)
        writes |= Registers(flow.scalars_written, sum(1 << n for n in segment.registers.vectors))
        effects = segment.graph.effects
        # It may pick registers as it runs, or set a MODE in which later instructions do.
        sets_mode = segment.traits.event is Event.MODE and not _sets_only_msbs(segment, target)
        if sets_mode or any(isinstance(x, Indexed) for x in effects):
            reads = _EVERYTHING.reads
        if _redirects_writes(segment, target):
            writes = _EVERYTHING.writes
        spaces.update(x.space for x in effects if isinstance(x, Transfer))
    lds, scratch = (bool(spaces & {space, FLAT}) for space in (LDS, SCRATCH))
    words = {int(number) % (1 << 32) for number in constants.in_program(program)}
    return Footprint(reads, writes, lds, scratch, tuple(sorted(words)), bool(returns_in(program)))


def cannot_matter(
    program: Program,
    inputs: Sequence[TypedRegister],
    outputs: Sequence[TypedRegister],
    semantics: object,
) -> bool:
    """Whether scalar code is shown to make its results from its inputs alone, on every path."""
    segments, target = _segments(program, semantics), find_target(program.arch)
    if segments is None or any(
        each.graph.effects or each.traits.event not in (None, Event.JUMP, Event.END)
        for each in segments.values()
    ):
        return False
    flows = {offset: flow_of(segment) for offset, segment in segments.items()}
    results = Registers.of(outputs, target).scalars
    # The registers that may yet be read at each offset. Where a jump is not followed, all may.
    live, changed = dict.fromkeys(flows, 0) | {len(program.code): results}, True
    while changed:
        changed = False
        for offset, flow in reversed(flows.items()):
            after = -1 if flow.targets is None else 0 if flow.targets else results
            for distance in flow.targets or ():
                after |= live.get(offset + distance, -1)
            before = flow.reads.scalars | (after & ~flow.scalars_written)
            changed, live[offset] = changed or before != live[offset], before
    whole = [x for x in inputs if x.port.width % 32 == 0 or x.file == "scc"]  # with no spare bits
    return not live[0] & ~(Registers.of(whole, target).scalars | (3 << EXEC))


def _mixed(words: Array) -> Array:
    words = (words ^ (words >> 16)) * np.uint32(_GOLDEN)
    words = (words ^ (words >> 15)) * np.uint32(_GOLDEN)
    mixed: Array = words ^ (words >> 16)
    return mixed


def seeds_of(arrays: Sequence[Array]) -> Array:
    """A word for each case, made from its bits, so that it has the same noise in any run."""
    seeds = np.ones(len(arrays[0]), np.uint32)
    for array in arrays:
        rows = np.ascontiguousarray(array).reshape(len(array), -1)
        for column in (rows.view(np.uint32) if rows.itemsize == 8 else rows).T:
            seeds = _mixed(seeds + column.astype(np.uint32))
    return seeds


@lru_cache(maxsize=8)
def shuffle(count: int) -> tuple[Array, Array]:
    """An order of so many cases, the same on every host, and the one that undoes it."""
    order = np.argsort(_mixed(np.arange(1, count + 1, dtype=np.uint32)))
    return order, np.argsort(order)


def _flip(inverted: bool) -> Array:
    return np.asarray(0xFFFFFFFF if inverted else 0, np.uint32)


def _noise(seeds: Array, number: int, edges: Sequence[int] = ()) -> Array:
    words = _mixed(seeds + np.uint32((number + 1) * _GOLDEN % (1 << 32)))
    # Half are small, since a large index or address is out of range, and so does nothing.
    short: Array = _mixed(words) >> ((words & 31) * (words >> 31))
    if edges:
        return np.where(words & 0x100, short, np.array(edges, np.uint32)[(words >> 9) % len(edges)])
    return short


def scalar(
    index: int, target: Target, wave_size: int, used: Footprint, seeds: Array | None, inverted: bool
) -> Array:
    """What a scalar register starts with. `seeds` has a word for each state."""
    if index not in _SCALARS or (index == STACK_POINTER and used.returns and used.scratch):
        return _flip(EXEC <= index < EXEC + wave_size // 32)
    words = _flip(inverted)
    if seeds is not None:  # a scalar decides branches, so it is often what they compare it with
        words = words ^ _noise(seeds, target.vgpr_count + AGPR_COUNT + index, _EDGES + used.words)
    if index == RETURN_ADDRESS + 1 and used.returns:
        return words | 0x100  # far from the code
    return words & 1 if index == SCC else words


def fill(
    wave: Wave, used: Footprint, named: Registers, seeds: Array | None, *, inverted: bool
) -> None:
    """`seeds` has a word for each lane of each state; without them, all is zeros.

    Between them, two fills flip every bit.
    """
    storage, wanted, flip = wave._storage, used.reads | named, _flip(inverted)
    for index in range(len(storage.vectors)):
        if (wanted.vectors >> index) & 1:
            storage.vectors[index] = flip if seeds is None else _noise(seeds, index) ^ flip
    firsts = None if seeds is None else seeds[:, 0]
    for index in _SCALARS:
        if (wanted.scalars >> index) & 1:
            words = scalar(index, storage.target, storage.wave_size, used, firsts, inverted)
            storage.scalars[:, index] = words
    memories = [storage.lds.view(np.uint32)] if used.lds else []
    memories += [storage.scratch.reshape(storage.count, -1)] if used.scratch else []
    for words in memories:
        if seeds is None:
            words[...] = flip
        else:
            pattern = _mixed(np.arange(words.shape[1], dtype=np.uint32))
            np.bitwise_xor(pattern, seeds[:, :1] ^ flip, out=words)

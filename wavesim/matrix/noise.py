"""Fills what a snippet may read, and nothing has set, so that it cannot rely on zeros."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from wavesim.compiler.blocks import compiler_for
from wavesim.compiler.effects import FLAT, LDS, SCRATCH, Event, Indexed, Space, Transfer
from wavesim.compiler.liveness import flow_of
from wavesim.errors import WavesimError
from wavesim.isa.instruction import M0, NULL, Register
from wavesim.isa.registers import AGPR_COUNT, SCC, SPECIAL, number_of
from wavesim.isa.semantics import chosen_semantics
from wavesim.isa.targets import Target, find_target
from wavesim.matrix import constants
from wavesim.matrix.datatypes import Array
from wavesim.matrix.registers import TypedRegister
from wavesim.runtime.interactive.wave import Wave
from wavesim.toolchain.asm.program import Program

_SCALARS = (*range(NULL), M0, SCC)  # EXEC is full unless it is an input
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

    def __or__(self, other: Footprint) -> Footprint:
        reads, writes = self.reads | other.reads, self.writes | other.writes
        return Footprint(reads, writes, self.lds or other.lds, self.scratch or other.scratch)


_EVERYTHING = Footprint(Registers(-1, -1), Registers(-1, -1), lds=True, scratch=True)


def footprint(program: Program, semantics: object = None) -> Footprint:
    instructions, target = program.instructions.values(), find_target(program.arch)
    if sum(len(each.code) for each in instructions) != len(program.code):
        return _EVERYTHING  # some are written as data
    compiler = compiler_for(target, program.wave_size, chosen_semantics(semantics))
    reads, writes, spaces = Registers(), Registers(), set[Space]()
    for instruction in instructions:
        try:
            segment = compiler.step(instruction.code, 0, target.default_mode).lowered()
        except WavesimError:
            return _EVERYTHING  # it is an error only if a wave gets there
        flow = flow_of(segment)
        reads |= Registers(flow.reads.scalars, flow.reads.in_active_lanes)
        writes |= Registers(flow.scalars_written, sum(1 << n for n in segment.registers.vectors))
        effects = segment.graph.effects
        # It may pick registers as it runs, or set a MODE in which later instructions do.
        if segment.traits.event is Event.MODE or any(isinstance(x, Indexed) for x in effects):
            reads = writes = _EVERYTHING.reads
        spaces.update(x.space for x in effects if isinstance(x, Transfer))
    lds, scratch = (bool(spaces & {space, FLAT}) for space in (LDS, SCRATCH))
    words = {int(number) % (1 << 32) for number in constants.in_program(program)}
    return Footprint(reads, writes, lds, scratch, tuple(sorted(words)))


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


def fill(
    wave: Wave, used: Footprint, named: Registers, seeds: Array | None, *, inverted: bool
) -> None:
    """`seeds` has a word for each lane of each state; without them, all is zeros.

    Between them, two fills flip every bit.
    """
    storage, wanted = wave._storage, used.reads | named
    flip = np.uint32(0xFFFFFFFF if inverted else 0)

    def noise(number: int, lanes: int | slice) -> Array:
        if seeds is None:
            return np.asarray(flip)
        words = _mixed(seeds[:, lanes] + np.uint32((number + 1) * _GOLDEN % (1 << 32)))
        # Half are small, since a large index or address is out of range, and so does nothing.
        short: Array = _mixed(words) >> ((words & 31) * (words >> 31))
        if lanes == 0:  # a scalar decides branches, so it is often what they compare it with
            edges = np.array(_EDGES + used.words, np.uint32)
            short = np.where(words & 0x100, short, edges[(words >> 9) % len(edges)])
        return short ^ flip

    for index in range(len(storage.vectors)):
        if (wanted.vectors >> index) & 1:
            storage.vectors[index] = noise(index, slice(None))
    for index in _SCALARS:
        if (wanted.scalars >> index) & 1:
            words = noise(storage.target.vgpr_count + AGPR_COUNT + index, 0)
            storage.scalars[:, index] = words & 1 if index == SCC else words
    memories = [storage.lds.view(np.uint32)] if used.lds else []
    memories += [storage.scratch.reshape(storage.count, -1)] if used.scratch else []
    for words in memories:
        if seeds is None:
            words[...] = flip
        else:
            pattern = _mixed(np.arange(words.shape[1], dtype=np.uint32))
            np.bitwise_xor(pattern, seeds[:, :1] ^ flip, out=words)

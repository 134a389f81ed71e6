"""Runs a rule on the emulator from many states at once, and finds where it fails."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wavesim import limits
from wavesim.errors import ExecutionError
from wavesim.isa.instruction import EXEC, Register
from wavesim.isa.registers import HARDWARE_REGISTERS, SCALAR_COUNT, name_of
from wavesim.matrix import constants, noise
from wavesim.matrix.comparison import judge
from wavesim.matrix.datatypes import Array, find_dtype
from wavesim.matrix.options import step_limit
from wavesim.matrix.patterns import edges
from wavesim.matrix.registers import TypedRegister, place
from wavesim.numerics.lanes import lane_bits
from wavesim.pcode.nodes import VECTOR, RegisterId
from wavesim.runtime.interactive.wave import Wave
from wavesim.strategies.rule import Rule
from wavesim.toolchain.asm.program import Program

_VCC, _EXEC = place("vcc"), place("exec")
_WORDS = find_dtype("u32"), find_dtype("f32")


@dataclass(frozen=True)
class States:
    """The first axis of each array is that of the waves. Whatever is not here is zero."""

    rule: Rule
    vectors: Mapping[int, Array]
    scalars: Array  # every register, EXEC included
    modes: Array
    seeds: Array | None  # of the noise in LDS and scratch

    @classmethod
    def of_values(cls, rule: Rule, mode: int, values: Mapping[RegisterId, Sequence[int]]) -> States:
        """One state. A register has a value for each lane, or one for all."""
        vectors = {n: np.zeros((1, rule.wave_size), np.uint32) for n in rule.vectors}
        scalars = np.zeros((1, SCALAR_COUNT), np.uint32)
        exec_words(scalars, rule)[:] = rule.masks[0] if rule.masks else (1 << rule.wave_size) - 1
        for (bank, number), words in values.items():
            if bank is VECTOR:
                vectors[number] = np.resize(np.array(words, np.uint32), (1, rule.wave_size))
            else:
                scalars[0, number] = words[0]
        return cls(rule, vectors, scalars, np.array([mode], np.uint32), None)

    def __len__(self) -> int:
        return len(self.modes)

    def __getitem__(self, rows: Array | list[int]) -> States:
        vectors = {number: words[rows] for number, words in self.vectors.items()}
        seeds = None if self.seeds is None else self.seeds[rows]
        return States(self.rule, vectors, self.scalars[rows], self.modes[rows], seeds)

    @property
    def masks(self) -> Array:
        return exec_words(self.scalars, self.rule)

    def with_masks(self, masks: Array | int) -> States:
        scalars = self.scalars.copy()
        exec_words(scalars, self.rule)[:] = masks
        return replace(self, scalars=scalars)

    def wave(self) -> Wave:
        rule = self.rule
        # Noise makes wild addresses. With a size given, scratch drops them as a card does.
        scratch = None if self.seeds is None else limits.DEFAULT_STACK_SIZE
        wave = Wave(
            arch=rule.original.arch, wave_size=rule.wave_size, batch=len(self), scratch_size=scratch
        )
        storage, none = wave._storage, noise.Registers()
        if self.seeds is not None:
            noise.fill(wave, replace(rule.touched, reads=none), none, self.seeds, inverted=False)
            _plant_edges(wave, rule, self.seeds[:, 0])
        for number, words in self.vectors.items():
            storage.vectors[number] = words
        storage.scalars[:], storage.modes[:] = self.scalars, self.modes
        return wave

    def after(self, program: Program) -> Wave:
        wave = self.wave()
        with step_limit() as most:
            wave.run(program, max_steps=most)
        return wave

    @cached_property
    def active(self) -> Array:
        return lane_bits(self.masks, self.rule.wave_size)

    @cached_property
    def assumed(self) -> tuple[Array, Array]:
        """The lanes that meet the assumption, and the waves in which all that it judged do."""
        if self.rule.assumption is None:
            return np.ones_like(self.active), np.ones(len(self), bool)
        wave = self.after(self.rule.assumption)
        claimed, judged = _VCC.read(wave) != 0, self.active | (_EXEC.read(wave) != 0)
        return claimed, claimed.any(1) & ~(judged & ~claimed).any(1)

    @property
    def claimed_and_active(self) -> Array:
        claimed = self.assumed[0]
        return claimed if self.rule.masks == (0,) else claimed & self.active

    @cached_property
    def met(self) -> Array:
        """The lanes that put all of the rule to the test."""
        lanes = self.claimed_and_active
        return lanes & self.assumed[1][:, None] if self.rule.compares_whole_wave else lanes


def _plant_edges(wave: Wave, rule: Rule, seeds: Array) -> None:
    """Noise never hits one value, so a quarter of the waves have telling ones in their memory."""
    storage, rows = wave._storage, np.flatnonzero(seeds % 4 == 0)
    memories = [storage.lds.view(np.uint32)] if rule.touched.lds else []
    memories += [storage.scratch.reshape(storage.count, -1)] if rule.touched.scratch else []
    parts = [part for x in _WORDS for part in (edges(x, False), constants.near(rule.constants, x))]
    values = np.unique(np.concatenate(parts))
    for words in memories:
        length = words.shape[1]
        windows = sliding_window_view(np.resize(values, length + len(values)), length)
        words[rows] = windows[seeds[rows] // 4 % len(values)]


def exec_words(scalars: Array, rule: Rule) -> Array:
    """A view of each wave's EXEC."""
    return scalars[:, EXEC : EXEC + rule.wave_size // 32].view(f"u{rule.wave_size // 8}")[:, 0]


@dataclass(frozen=True)
class Difference:
    """`wrong` has a bool for each wave, and then for each lane if the place has lanes."""

    name: str
    wrong: Array
    actual: Array
    expected: Array
    place: TypedRegister | None = None


class Trial:
    """Both snippets, run from those of some states for which the rule is claimed."""

    def __init__(self, states: States) -> None:
        try:
            self._run(states, np.asarray(states.assumed[0].any(1)))
        except ExecutionError:
            if states.rule.assumption is None:
                raise
            self._run(states, states.assumed[1])  # the fault may be in a lane that is not claimed

    def _run(self, states: States, wanted: Array) -> None:
        self.states = states = states if wanted.all() else states[wanted]
        self.difference: Difference | None = None
        self.lanes = 0
        if len(states):
            sides = states.after(states.rule.replacement), states.after(states.rule.original)
            self.difference = next((x for x in self._differences(*sides) if x.wrong.any()), None)
            self.lanes = int(np.count_nonzero(states.met))

    def failing_state(self) -> States | None:
        if self.difference is None:
            return None
        return self.states[[int(np.argwhere(self.difference.wrong)[0, 0])]]

    def _differences(self, ours: Wave, theirs: Wave) -> Iterator[Difference]:
        rule, (claimed, whole) = self.states.rule, self.states.assumed
        for each in rule.compared:
            actual, expected = each.read(ours), each.read(theirs)
            if not np.array_equal(actual, expected):
                wrong: Any = judge(rule.compare, each.port.dtype, actual.ravel(), expected.ravel())[
                    0
                ]
                wrong = wrong.reshape(actual.shape)
                wrong = wrong.any(-1) if each.port.count else wrong
                counted = claimed | whole[:, None] if each.by_lane else whole
                yield Difference(each.port.name, wrong & counted, actual, expected, each)
        for name, actual, expected in self._plain_words(ours, theirs):
            yield Difference(name, (actual != expected).any(1) & whole, actual, expected)

    def _plain_words(self, *sides: Wave) -> Iterator[tuple[str, Array, Array]]:
        """Each array has a row of words for each wave."""
        rule, (a, b) = self.states.rule, (side._storage for side in sides)
        for n in rule.other_scalars:
            yield scalar_name(n), a.scalars[:, n : n + 1], b.scalars[:, n : n + 1]
        if rule.compares_mode:
            yield "MODE", a.modes[:, None], b.modes[:, None]
        if rule.used.lds:
            yield "LDS", a.lds.view(np.uint32), b.lds.view(np.uint32)
        if rule.used.scratch:
            yield "scratch", a.scratch.reshape(a.count, -1), b.scratch.reshape(b.count, -1)


def scalar_name(number: int) -> str:
    if number >= HARDWARE_REGISTERS:
        return f"hwreg({number - HARDWARE_REGISTERS})"
    return name_of(Register("s", number))

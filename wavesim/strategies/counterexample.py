"""Makes a state from which a rule fails as simple as it can be, and tells of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, reduce

import numpy as np
from hypothesis import Phase, find, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample

from wavesim.errors import ExecutionError
from wavesim.isa.mode import Mode
from wavesim.matrix import noise
from wavesim.matrix.datatypes import Array, Value
from wavesim.matrix.registers import TypedRegister, place
from wavesim.matrix.results import caveats
from wavesim.strategies.assertions import differences
from wavesim.strategies.rule import Rule
from wavesim.strategies.states import WaveState
from wavesim.strategies.trials import Difference, States, Trial, scalar_name
from wavesim.strategies.values import amounts, ends_kept
from wavesim.support import approximations

_SHRUNK_REGISTERS = 8  # those whose bits Hypothesis works on
_KEPT_BITS = st.builds(ends_kept, st.just(32), amounts(32, 0), amounts(32, 0))
Change = Callable[[States, int], States]


class Refuted(AssertionError):
    """A rule fails. Its text has the counterexample."""


class Counterexample:
    def __init__(self, state: States) -> None:
        self.state, self.rule = state, state.rule

    def _difference(self, state: States) -> Difference | None:
        try:
            return Trial(state).difference
        except ExecutionError:
            return None

    def _take(self, simpler: States) -> bool:
        fails = self._difference(simpler) is not None
        self.state = simpler if fails else self.state
        return fails

    def shrink(self) -> None:
        rule = self.rule
        if self.state.seeds is not None:
            self._take(replace(self.state, seeds=None))
        if len(rule.modes) > 1:
            modes = (
                st.sampled_from(rule.modes) if rule.mode_strategy is None else rule.mode_strategy
            )
            self._simplest(modes, lambda x, mode: replace(x, modes=np.array([mode], np.uint32)))
        self._take(
            self.state.with_masks(rule.masks[0] if rule.masks else (1 << rule.wave_size) - 1)
        )
        self._blank_lanes()
        registers = [_vector(n) for n, words in self.state.vectors.items() if words.any()]
        registers += map(_scalar, [n for n in rule.scalars if self.state.scalars[0, n]])
        for masked in self._needed(registers)[:_SHRUNK_REGISTERS]:
            self._simplest(_KEPT_BITS, masked)
        lanes = self._wrong_lanes()
        if len(lanes) > 1 and rule.masks is None:
            self._take(self.state.with_masks(1 << lanes[0]))

    def _needed(self, registers: list[Change]) -> list[Change]:
        """Zeroes all the others."""
        if self._take(reduce(lambda state, masked: masked(state, 0), registers, self.state)):
            return []
        if half := len(registers) // 2:
            return self._needed(registers[:half]) + self._needed(registers[half:])
        return registers

    def _wrong_lanes(self) -> list[int]:
        found = self._difference(self.state)
        return np.flatnonzero(found.wrong[0]).tolist() if found and found.wrong.ndim == 2 else []

    def _blank_lanes(self) -> None:
        lanes = np.arange(self.rule.wave_size)

        def only(kept: Array, shift: int = 0) -> States:
            vectors = {n: np.roll(x * kept, -shift, 1) for n, x in self.state.vectors.items()}
            return replace(self.state, vectors=vectors)

        for lane in self._wrong_lanes()[:1]:
            if self._take(only(lanes == lane, lane)) or self._take(only(lanes == lane)):
                return
        for size in (32, 16, 8, 4, 2, 1):
            for block in reversed(range(len(lanes) // size)):
                if any(x[0, lanes // size == block].any() for x in self.state.vectors.values()):
                    self._take(only(lanes // size != block))

    def _simplest(self, choices: st.SearchStrategy[int], changed: Change) -> None:
        fails = cache(lambda choice: self._difference(changed(self.state, choice)) is not None)
        search = settings(max_examples=50, phases=[Phase.generate, Phase.shrink], database=None)
        with suppress(NoSuchExample):
            self.state = changed(self.state, find(choices, fails, settings=search))

    def __str__(self) -> str:
        with approximations.gathered() as approximate:
            found = Trial(self.state).difference
        assert found, "a counterexample fails on the emulator"
        shown = self._shown()
        lines = [f"the replacement changes {found.name}: {self._told(found, shown)}"]
        lines.append(f"from {shown!r}")
        listed = self.rule.numbers_in([*shown._contents, place("exec")])
        for number, word in enumerate(self.state.scalars[0].tolist()):
            if word and number not in listed:
                lines.append(f"with {scalar_name(number)} = {word:#010x}")
        if self.state.seeds is not None:
            lines.append("with noise in memory")
        return "\n".join([*lines, *caveats(approximate, ())])

    def _shown(self) -> WaveState:
        rule, wave = self.rule, self.state.wave()
        contents = {each: each.read(wave)[0] for each in _drawn(rule)}
        for each in rule.inputs:  # the rest of a narrow input is shown if it matters
            rest = _rest_of(each)
            if rest and not (contents[rest] >> each.port.width % 32).any():
                del contents[rest]
        mask, mode = int(self.state.masks[0]), Mode(int(self.state.modes[0]))
        return WaveState(rule.target.arch, rule.wave_size, mask, mode, contents)

    def _told(self, found: Difference, shown: WaveState) -> str:
        actual, expected = found.actual[0], found.expected[0]
        if found.place is None:
            at = int(np.argmax(actual != expected))
            row, lane = divmod(at, self.rule.wave_size)
            where = {
                "LDS": f"at byte {4 * at:#x}",
                "scratch": f"at byte {4 * row:#x} of lane {lane}",
            }
            words = f"\n  actual   {actual[at]:#010x}\n  expected {expected[at]:#010x}"
            return where.get(found.name, "its bits differ") + words
        wrong = found.wrong[0, ..., None] if found.place.port.count else found.wrong[0]
        names = {each.port.name for each in self.rule.inputs}

        def inputs_at(at: tuple[int, ...]) -> list[Value]:
            return [x for x in shown._in_lane(at[0]) if x.name in names] if at else []

        actual, expected = np.where(wrong, actual, expected), np.asarray(expected)
        return differences(found.place.port, actual, expected, self.rule.compare, inputs_at)


def _vector(number: int) -> Change:
    def masked(state: States, kept: int) -> States:
        return replace(state, vectors={**state.vectors, number: state.vectors[number] & kept})

    return masked


def _scalar(number: int) -> Change:
    def masked(state: States, kept: int) -> States:
        scalars = state.scalars.copy()
        scalars[:, number] &= kept
        return replace(state, scalars=scalars)

    return masked


def _rest_of(narrow: TypedRegister) -> TypedRegister | None:
    if narrow.file not in ("v", "a", "s") or not narrow.port.width % 32:
        return None
    last = place(f"{narrow.file}{narrow.first + narrow.count - 1}")
    return replace(last, port=replace(last.port, name=f"the rest of {last.port.name}"))


def _drawn(rule: Rule) -> Iterator[TypedRegister]:
    typed = {word for each in rule.inputs for word in each.words()}
    filled = noise.Registers(*(sum(1 << n for n in x) for x in (rule.scalars, rule.vectors)))
    yield from filter(None, map(_rest_of, rule.inputs))
    yield from (each for each in rule.places_of(filled) if not each.words() & typed)
    yield from (each for each in rule.inputs if each.file != "exec")

"""Tries a rule on batches of waves, filled with edge values and with its own constants."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial

import numpy as np

from wavesim.isa.instruction import VCC
from wavesim.isa.registers import SCC
from wavesim.matrix import constants
from wavesim.matrix.datatypes import Array, DType, Port, find_dtype
from wavesim.matrix.patterns import uniform, weighted
from wavesim.runtime.interactive.wave import Wave
from wavesim.strategies.rule import Rule
from wavesim.strategies.trials import States, Trial, exec_words

# What a register with no type may hold. All those of one wave hold the same.
_GUESSES = [Port.parse("", type) for type in ("u32", "f32", "u32", "f16x2", "u16x2", "f64")]
_WORD = find_dtype("u32")
_FIRST_WAVES = 48
_WAVES, _WAVES_WITH_MEMORY, _WAVES_WITHOUT_LANES = 1020, 120, 8190  # in a batch
_FRESH_VALUES = 50_000  # of a type in a batch; where all registers are filled, they recur
_MODES = 8  # in a batch, since waves with different ones run apart
_PATIENCE, _PATIENCE_WITH_MEMORY = 32, 4  # times as many lanes are run as should count


class Search:
    """`cases` counts the active lanes that met the assumption; or waves, if no lane has a value."""

    def __init__(self, rule: Rule, seed: int) -> None:
        self.rule, self.cases, self._random = rule, 0, np.random.PCG64(seed)
        self.example: States | None = None  # one that meets the assumption
        self._uses_memory = rule.touched.lds or rule.touched.scratch
        self._batches = 0
        self._near = cache(partial(constants.near, rule.constants))

    def glance(self) -> States | None:
        """One small batch, which shows most mistakes."""
        if self.rule.used.scratch:  # here an access past its end is an error, and not just lost
            Trial(States.of_values(self.rule, self.rule.modes[0], {}))
        return self.attempt(self.draw(_FIRST_WAVES))

    def run(self, cases: int) -> States | None:
        """A state from which the rule fails, or None after so many cases."""
        lanes = self.rule.wave_size if self.rule.vectors else 1
        waves = _WAVES if self.rule.vectors else _WAVES_WITHOUT_LANES
        waves = _WAVES_WITH_MEMORY if self._uses_memory else waves
        patience = _PATIENCE_WITH_MEMORY if self._uses_memory else _PATIENCE
        for _ in range(-(-patience * cases // (waves * lanes))):
            if self.cases >= cases:
                break
            if (failing := self.attempt(self.draw(waves))) is not None:
                return failing
        return None

    def attempt(self, states: States) -> States | None:
        trial = Trial(states)
        if trial.lanes:
            met = trial.states.met.any(1)
            self.cases += trial.lanes if self.rule.vectors else int(met.sum())
            self.example = self.example or trial.states[[int(met.argmax())]]
        return trial.failing_state()

    def draw(self, waves: int) -> States:
        rule, lanes = self.rule, self.rule.wave_size
        wave = Wave(arch=rule.original.arch, wave_size=lanes, batch=waves)
        storage = wave._storage
        vectors, scalars = storage.vectors, storage.scalars
        vectors[rule.vectors] = self._words(len(rule.vectors), waves, lanes)
        scalars[:, rule.scalars] = self._words(len(rule.scalars), waves, 1)[..., 0].T
        scalars[:, SCC] &= 1
        if VCC in rule.scalars:
            wave.vcc = np.where(self._dice(2, waves), wave.vcc, self._any_masks(waves))
        for each in rule.inputs:
            if each.port.dtype.kind != "?":
                shape = (waves, lanes) if each.by_lane else (waves,)
                bits = self._values(each.port, int(np.prod(shape))).reshape(*shape, *each.port.axis)
                kept = self._dice(4, waves).reshape(-1, *[1] * (bits.ndim - 1)) == 0
                each.write(wave, np.where(kept, each.read(wave), bits))
        for number in rule.vectors:  # branches on a whole mask need waves whose lanes agree
            vectors[number, 7::8] = vectors[number, 7::8, :1]
        exec_words(scalars, rule)[:] = self._masks(waves)
        turns = self._batches * _MODES + self._dice(_MODES, waves)
        self._batches += 1
        modes = np.array(rule.modes, np.uint32)[turns % len(rule.modes)]
        seeds = uniform(_WORD, self._random, waves)[:, None] if self._uses_memory else None
        states = States(rule, {n: vectors[n] for n in rule.vectors}, scalars, modes, seeds)
        return self._towards_assumption(states) if rule.assumption else states

    def _dice(self, sides: int, count: int) -> Array:
        rolls: Array = (self._random.random_raw(count) >> 8).astype(np.int64) % sides
        return rolls

    def _elements(self, dtype: DType, count: int) -> Array:
        near = self._near(dtype)
        pick = self._dice(4 * len(near), count)
        return np.where(pick % 4, weighted(dtype, self._random, count), near[pick // 4])

    def _values(self, port: Port, count: int) -> Array:
        return self._elements(port.dtype, count * (port.count or 1))

    def _words(self, registers: int, waves: int, lanes: int) -> Array:
        words = np.empty((registers, waves, lanes), np.uint32)
        for start, port in enumerate(_GUESSES):
            rows = words[:, start :: len(_GUESSES)]
            bits = self._values(port, min(rows.size, _FRESH_VALUES)).view(np.uint32)
            bits = bits[1::2] if port.width == 64 else bits
            bits = bits[self._dice(len(bits), rows.size)] if len(bits) < rows.size else bits
            rows[:] = bits.reshape(rows.shape)
        if self._uses_memory:  # a large address is out of range, and so does nothing
            words[self._dice(2, registers * waves).reshape(registers, waves) == 0] &= 0x3FC
        for number in range(1, registers):  # registers are compared with each other, too
            other, at = (
                words[self._dice(number, 1)[0]],
                self._dice(waves * lanes, waves * lanes // 12),
            )
            words[number].flat[at] = (
                other.flat[at] + (self._dice(4, len(at)) % 3).astype(np.uint32) - 1
            )
        return words

    def _any_masks(self, waves: int) -> Array:
        dtype = find_dtype(f"u{self.rule.wave_size}")
        return weighted(dtype, self._random, waves)

    def _masks(self, waves: int) -> Array:
        masks, full = self.rule.masks, (1 << self.rule.wave_size) - 1
        if masks:
            return np.array(masks, np.uint64)[self._dice(len(masks), waves)]
        return np.where(self._dice(2, waves), np.uint64(full), self._any_masks(waves))

    def _towards_assumption(self, states: States) -> States:
        """Few random waves meet it in every lane, so most borrow lanes that do."""
        waves, met = len(states), states.claimed_and_active
        if self.example and (barren := ~met.any(1)).any():
            states = self._with_parts_of_example(states, barren & (self._dice(4, waves) > 0))
            met = states.claimed_and_active
        order = np.argsort(~met, axis=1, kind="stable")
        lanes = np.arange(self.rule.wave_size)
        donors = np.take_along_axis(order, lanes % np.maximum(met.sum(1), 1)[:, None], 1)
        sources = np.where(met | (self._dice(4, waves) == 0)[:, None], lanes, donors)
        vectors = {n: np.take_along_axis(words, sources, 1) for n, words in states.vectors.items()}
        return replace(states, vectors=vectors)

    def _with_parts_of_example(self, states: States, rows: Array) -> States:
        """In those waves, each register is as likely as not to be the example's."""
        assert self.example
        scalars, vectors = states.scalars.copy(), {}
        for number, words in states.vectors.items():
            taken = rows & (self._dice(2, len(rows)) == 0)
            vectors[number] = np.where(taken[:, None], self.example.vectors[number], words)
        for number in self.rule.scalars:
            scalars[rows & (self._dice(2, len(rows)) == 0), number] = self.example.scalars[
                0, number
            ]
        mixed = replace(states, vectors=vectors, scalars=scalars)
        taken = rows & (self._dice(2, len(rows)) == 0)
        return mixed.with_masks(np.where(taken, self.example.masks, states.masks))

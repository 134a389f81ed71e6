"""Runs one instruction on many states, under one source of definitions and then another."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wavesim.compiler.lower.instruction import lower
from wavesim.compiler.lower.machine import name_operands
from wavesim.compiler.lower.segment import Segment
from wavesim.compiler.steps import Compiler, Step
from wavesim.isa.instruction import EXEC, M0, VCC, Instruction, Literal, Operand, Register
from wavesim.isa.registers import NEW_MODE, SCC, number_of
from wavesim.isa.semantics import Semantics, built_in
from wavesim.isa.targets import Target
from wavesim.machine.batch import Batch
from wavesim.machine.memory.space import AddressSpace
from wavesim.machine.waves import Waves
from wavesim.manual.check.inputs import operand_words
from wavesim.numerics.lanes import Array
from wavesim.pcode.types import Type, find_type, integer
from wavesim.support.host_floats import host_floats

CASES = 1 << 14  # lanes for a vector instruction, waves for a scalar one

_PC = 0x7F00_1234_5600
_B32 = integer("b", 32)
_STATE = {"SCC": SCC, "M0": M0, "MODE": NEW_MODE}

RegisterKey = tuple[str, int]  # "s" or "v", and a register's number


@dataclass(frozen=True)
class Setting:
    target: Target
    wave_size: int
    mode: int


class Trial(Batch):
    """Every register has a value, made up when it is first read.

    `types` says what each of S0, D0 and so on holds, and `fixed` gives some of them one value.
    """

    def __init__(
        self,
        instruction: Instruction,
        setting: Setting,
        types: Mapping[str, Type],
        fixed: Mapping[str, int] | None = None,
    ) -> None:
        self.instruction, self.setting, self.types = instruction, setting, types
        self.is_vector = instruction.encoding.startswith("V")
        lanes = setting.wave_size if self.is_vector else 1
        self.shape = (1 if fixed else CASES // lanes, lanes)
        waves = (self.shape[0], 1)
        super().__init__(setting.target, setting.wave_size, waves, 256, AddressSpace())
        self.operands = _tried_operands(instruction)
        self.initial: dict[RegisterKey, Array] = {}
        self._steps: dict[Semantics, Step] = {}
        self._set_wave_state(all_active=bool(fixed))
        for position, name in enumerate(("S0", "S1", "S2", "D0")):
            if name in self.operands:
                self._set_operand(name, position, (fixed or {}).get(name))

    def _set_wave_state(self, all_active: bool) -> None:
        random, count = np.random.default_rng(0), self.size
        masks = random.integers(0, 1 << 32, (4, count, 1), np.uint32)
        masks[:, 1::16], masks[::2, 2::16] = 0, 0
        # The first half meets every pair of edges, which no inactive lane should hide.
        masks[:2, : count if all_active else count // 2 * self.is_vector] = 0xFFFFFFFF
        for index, mask in zip((EXEC, EXEC + 1, VCC, VCC + 1), masks, strict=True):
            self.initial["s", index] = mask
        self.initial["s", SCC] = random.random((count, 1)) < 0.5
        self.initial["s", NEW_MODE] = np.full((1, 1), self.setting.mode, np.uint32)
        offsets = random.integers(0, 4, (2, count, 1), np.uint32)
        self.initial["s", M0] = offsets[0] | (offsets[1] & offsets[1] >> 1) << 17

    def _set_operand(self, name: str, position: int, fixed: int | None) -> None:
        if self.operands[name].type != "mask" and (places := self.places(name)):
            size = self.shape[0] * self.shape[1]
            words = operand_words(self.types[name], position, size)
            for i, (place, word) in enumerate(zip(places, words, strict=False)):
                if fixed is not None:
                    word = np.full(size, fixed >> 32 * i & 0xFFFFFFFF, np.uint32)
                self.initial[place] = self._shaped(place, word)

    def _shaped(self, place: RegisterKey, word: Array) -> Array:
        return word.reshape(self.shape) if place[0] == "v" else word[: self.size, None]

    def places(self, name: str) -> list[RegisterKey]:
        register = self.operands[name].value
        if not isinstance(register, Register):
            return []
        file, first = "s" if register.file == "s" else "v", number_of(register, self.target)
        return [(file, first + i) for i in range(register.count)]

    def before(self, place: RegisterKey) -> Array:
        if place not in self.initial:
            (word,) = operand_words(_B32, 4 + place[1], self.shape[0] * self.shape[1])
            self.initial[place] = self._shaped(place, word)
        return self.initial[place]

    def initial_scalar(self, index: int, slots: Array) -> Array:
        return self.before(("s", index))

    def initial_vector(self, index: int, slots: Array) -> Array:
        return self.before(("v", index))

    def compile(self, semantics: Semantics) -> Step:
        if semantics not in self._steps:
            compiler = Compiler(self.target, self.wave_size, semantics)
            self._steps[semantics] = compiler.step(self.instruction.code, 0, self.setting.mode)
        return self._steps[semantics]

    def run(self, semantics: Semantics) -> dict[RegisterKey, Array]:
        """The registers that the instruction touched, and the next address as `("pc", 0)`."""
        step = self.compile(semantics)
        waves = Waves(self, np.arange(self.size), _PC, self.setting.mode)
        for index in (EXEC, EXEC + 1):
            waves.s[index] = self.before(("s", index))
        with host_floats():
            target = step.run(waves, _PC)
        after = {("pc", 0): _PC + step.size if target is None else target}
        after |= {("s", i): x for i, x in waves.s.items()}
        after |= {("v", i): x for i, x in waves.v.items()}
        return {place: np.asarray(value).astype(np.uint64) for place, value in after.items()}

    # One number for each case, in the shape of the cases

    def value(self, name: str, after: Mapping[RegisterKey, Array]) -> Array:
        """The low 64 bits of an operand or of wave state. Of a lane mask, each lane's own bit."""
        constant = self.operands[name].value if name in self.operands else None
        if isinstance(constant, int | Literal):
            return np.full(self.shape, getattr(constant, "word", constant), np.uint64)
        words = [self.word(place, after) for place in self.outputs()[name][:2]]
        value = words[0] | words[1] << 32 if len(words) > 1 else words[0]
        if self.is_mask(name):
            value = value >> np.arange(self.shape[1], dtype=np.uint64) & 1
        return np.broadcast_to(value, self.shape)

    def word(self, place: RegisterKey, after: Mapping[RegisterKey, Array]) -> Array:
        return after[place] if place in after else self.before(place).astype(np.uint64)

    def is_mask(self, name: str) -> bool:
        operand = self.operands.get(name)
        return operand.type == "mask" if operand else self.is_vector and name in ("VCC", "EXEC")

    def outputs(self) -> dict[str, list[RegisterKey]]:
        """The places that have a name."""
        words = range(self.wave_size // 32 if self.is_vector else 2)
        named = {name: self.places(name) for name in sorted(self.operands)}
        named |= {"VCC": [("s", VCC + i) for i in words], "EXEC": [("s", EXEC + i) for i in words]}
        return named | {name: [("s", i)] for name, i in _STATE.items()} | {"PC": [("pc", 0)]}

    def differences(
        self, ours: Mapping[RegisterKey, Array], theirs: Mapping[RegisterKey, Array]
    ) -> dict[str, Array]:
        """For each result that differs, the cases in which it does."""
        found: dict[str, Array] = {}
        names = {p: name for name, places in reversed(self.outputs().items()) for p in places}
        for place in sorted({*ours, *theirs}):
            differs = self.word(place, ours) != self.word(place, theirs)
            name = names.get(place, "another register")
            if self.is_mask(name):
                differs = self.value(name, ours) != self.value(name, theirs)
            if differs.any():
                found[name] = np.broadcast_to(differs, self.shape) | found.get(name, False)
        return found


def _tried_operands(instruction: Instruction) -> dict[str, Operand]:
    """By the pseudocode's names. Of a VOPD pair, the half that is not the move beside it."""
    if instruction.partner and instruction.operands[0].value == Register("v", 2):
        instruction = instruction.partner
    return name_operands(instruction)


def operand_types(instruction: Instruction, setting: Setting) -> dict[str, Type]:
    """What the built-in definition takes each operand for, or else what the tables do."""
    operands = _tried_operands(instruction)
    types = {name: find_type(operand.type) or _B32 for name, operand in operands.items()}
    segment = Segment(setting.wave_size, setting.mode, (), True)
    uses = lower(segment, instruction, setting.target, built_in()).uses
    for name, whole in types.items():
        floats = [use for use in uses if use.name == name and _is_float(use.view)]
        if whole.kind == "b" and floats:
            element = floats[0].view.element or floats[0].view
            count = max(use.low + use.view.width for use in floats) // element.width
            types[name] = find_type(f"{element}x{count}") or element if count > 1 else element
    return types


def _is_float(type: Type) -> bool:
    element = type.element or type
    return element.is_float and element.width >= 8

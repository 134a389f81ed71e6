"""The inputs and results of the cases in which two definitions differ, as an erratum sees them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wavesim.isa.mode import effective_mode
from wavesim.manual.check.trial import RegisterKey, Trial
from wavesim.numerics import encoding
from wavesim.numerics.formats import FORMATS, FloatFormat
from wavesim.pcode.types import U64, Type, find_type

Column = Any  # an array with an element for each case; NumPy's operators lose a closer type


@dataclass(frozen=True)
class Number:
    """One operand in each case. `whole` has, as uint64, all that its registers hold from it up."""

    whole: Column
    type: Type

    @cached_property
    def bits(self) -> Column:
        return self.whole & (1 << min(self.type.width, 64)) - 1

    def part(self, type_name: str, index: int = 0) -> Number:
        type = find_type(type_name)
        assert type is not None
        return Number(self.whole >> index * type.width, type)

    def elements(self) -> list[Number]:
        element = self.type.element or self.type
        return [
            self.part(element.name, i) for i in range(min(self.type.width, 64) // element.width)
        ]

    @property
    def format(self) -> FloatFormat:
        return FORMATS[self.type.name]

    @cached_property
    def value(self) -> Column:
        """As float64, or as int64 if it is no float."""
        if self.type.is_float:
            return encoding.doubles(self.format, self.bits.astype(encoding.bits_type(self.format)))
        spare = 64 - self.type.width if self.type.signed else 0
        return (self.bits << spare).view(np.int64) >> spare

    @property
    def magnitude(self) -> Column:
        return self.bits & self.format.sign - 1

    @property
    def exponent(self) -> Column:
        return (self.magnitude >> self.format.mantissa_bits).astype(np.int64)

    @property
    def is_nan(self) -> Column:
        return np.isnan(self.value)

    @property
    def is_signalling(self) -> Column:
        return self.is_nan & (self.bits & self.format.quiet_bit == 0)

    @property
    def is_denormal(self) -> Column:
        return (self.exponent == 0) & (self.magnitude != 0)

    def distance(self, other: Number) -> Column:
        """In units in the last place; vast between opposite signs."""
        return np.maximum(self.bits, other.bits) - np.minimum(self.bits, other.bits)


class Cases:
    """The `chosen` cases of a trial. `ours` and `manuals` are the two values of `result`."""

    def __init__(
        self,
        trial: Trial,
        result: str,
        chosen: Column,
        after: tuple[Mapping[RegisterKey, Column], Mapping[RegisterKey, Column]],
    ) -> None:
        self.trial, self.result, self.chosen = trial, result, chosen
        self.instruction = trial.instruction
        self.mode = effective_mode(trial.setting.mode, trial.target)
        self.ours, self.manuals = (self._number(result, state) for state in after)
        self.wave, self.lane = np.nonzero(chosen)

    def __getitem__(self, name: str) -> Number:
        """An input: S0, D0, VCC, M0 and so on."""
        return self._number(name, {})

    def is_active(self, lanes: Column) -> Column:
        """Whether, in each case's wave, a lane of that number is."""
        return self.trial.value("EXEC", {})[self.wave, lanes] == 1

    @property
    def sources(self) -> list[Number]:
        operands = self.trial.operands
        names = [name for name in ("S0", "S1", "S2", "SIMM32") if name in operands]
        return [self[name] for name in names if operands[name].type != "mask"]

    def _number(self, name: str, after: Mapping[RegisterKey, Column]) -> Number:
        if name not in self.trial.operands and name not in self.trial.outputs():
            return Number(np.zeros(np.count_nonzero(self.chosen), np.uint64), U64)
        type = self.trial.types.get(name, U64)
        register = getattr(self.trial.operands.get(name), "value", None)
        start = 16 * (getattr(register, "half", 0) or 0)
        return Number(self.trial.value(name, after)[self.chosen] >> start, type)

"""Follows each wave along its own path, and reports the rules that it breaks."""

from __future__ import annotations

from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from wavesim.compiler.code import Code
from wavesim.compiler.steps import Step
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import M0
from wavesim.isa.registers import HARDWARE_REGISTERS
from wavesim.isa.targets import Target
from wavesim.limits import CACHED_INSTRUCTIONS
from wavesim.machine.batch import Batch
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.hazards import cdna, rdna
from wavesim.observers.checks.hazards.operations import Operation
from wavesim.observers.checks.hazards.paths import SCHED_MODE, Breach, Paths, State, worst
from wavesim.observers.checks.hazards.rules import Source
from wavesim.observers.checks.registers import VECTORS, register_name, relative_of, waves_by_value
from wavesim.observers.checks.report import Check, Report

TABLES = {
    "rdna1": rdna.RDNA1, "rdna2": rdna.RDNA2, "rdna3": rdna.RDNA3, "rdna3.5": rdna.RDNA3_5,
    "rdna4": rdna.RDNA4, "cdna5": rdna.CDNA5,
    "cdna1": cdna.CDNA1, "cdna2": cdna.CDNA2, "cdna3": cdna.CDNA3, "cdna4": cdna.CDNA4,
}  # fmt: skip

_PATHS: WeakKeyDictionary[Code, Paths] = WeakKeyDictionary()
_operation_of = lru_cache(maxsize=CACHED_INSTRUCTIONS)(Operation)

Parts = list[tuple[State, Array]]  # with the slots of the waves in each


class Hazards(Check):
    def __init__(self, report: Report) -> None:
        self.report = report
        table = TABLES[report.code.target.generation].for_clang(report.run.clang_version)
        self._paths = _PATHS.setdefault(report.code, Paths(table))
        self._states: dict[Batch, Array] = {}  # of each wave, but for those that are running
        self._waves: Waves | None = None
        self._parts: Parts = []
        self._breaches: dict[int, list[Breach]] = {}  # the worst at each address

    def start(self, batch: Batch) -> None:
        self._states[batch] = np.full(batch.size, self._paths.start(), object)

    def finish(self, batch: Batch) -> None:
        del self._states[batch]

    def before(self, waves: Waves, step: Step) -> bool:
        if waves is not self._waves:
            self._turn_to(waves)
        key, parts = (waves.pc, step), self._parts
        if len(parts) == 1 and (following := parts[0][0].plain.get(key)):
            parts[0] = following, parts[0][1]
            return False
        moved: dict[State, Array] = {}
        for state, slots in parts:
            plain = state.plain.get(key)
            for after, own in [(plain, slots)] if plain else self._move(waves, step, state, slots):
                moved[after] = np.concatenate([moved[after], own]) if after in moved else own
        self._parts = list(moved.items())
        return False

    def _turn_to(self, waves: Waves) -> None:
        if self._waves is not None and self._waves.batch in self._states:
            for state, slots in self._parts:
                self._states[self._waves.batch][slots] = state
        states = self._states[waves.batch][waves.slots]
        distinct = dict.fromkeys(states.tolist())
        self._waves = waves
        self._parts = [
            (state, waves.slots[states == state] if len(distinct) > 1 else waves.slots)
            for state in distinct
        ]

    def _move(self, waves: Waves, step: Step, state: State, slots: Array) -> Parts:
        """Waves in one state part here if M0 or their scheduling mode differs."""
        selects = step.traits.alone and bool(relative_of(step))
        modes = [(int(bool(state.expert)), slots)]
        if state.expert is None:
            modes = waves_by_value(waves, HARDWARE_REGISTERS + SCHED_MODE, slots)
        parts = []
        for mode, in_mode in modes:
            for m0, own in waves_by_value(waves, M0, in_mode) if selects else [(0, in_mode)]:
                operation = _operation_of(step)
                if selects:
                    sets = relative_of(step).sets
                    operation = _operation_of(step, sets(waves, 0), sets(waves, m0))
                after, breaches = self._paths.move(state, waves.pc, operation, bool(mode & 3))
                if breaches:
                    self._blame(waves, own, breaches)
                elif not selects and state.expert is not None:
                    state.plain[waves.pc, step] = after
                parts.append((after, own))
        return parts

    def _blame(self, waves: Waves, slots: Array, breaches: list[Breach]) -> None:
        """The finding grows until its cure is enough for every path that has led here."""
        report, pc = self.report, waves.pc
        known = self._breaches.get(pc, [])
        needed = self._breaches[pc] = list(worst(breaches + known).values())
        if set(needed) == set(known):
            return
        breach = next(breach for breach in needed if breach not in known)
        pending = breach.pending
        rule, name = pending.rule, _name(pending.registers, waves.batch.target)
        cures = " and ".join(each.rule.cure.text(each, missing) for each, missing in needed)
        report.findings.pop(("hazards", pc), None)
        report.add(
            "hazards",
            report.site(pc, waves.batch, slots.min()),
            rule.text.format(name) + rule.cure.shortfall(*breach),
            f"put {cures} before it" + ", as LLVM does" * (rule.source is Source.LLVM),
            other=report.site(pending.pc),
        )


def _name(registers: int, target: Target) -> str:
    first = (registers & -registers).bit_length() - 1
    if HARDWARE_REGISTERS <= first < VECTORS:
        number = first - HARDWARE_REGISTERS
        return load_tables(target).symbols("hwreg").get(number, f"hwreg({number})")
    return register_name(first, target)

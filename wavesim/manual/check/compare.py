"""Compares every ALU instruction of a manual, and sorts the differences by erratum."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np

from wavesim.errors import UnsupportedInstruction
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.semantics import built_in
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import find_target
from wavesim.manual.check.cases import Cases
from wavesim.manual.check.erratum import EXAMPLE, Erratum
from wavesim.manual.check.probes import probes
from wavesim.manual.check.trial import RegisterKey, Setting, Trial, operand_types
from wavesim.manual.entries import Example
from wavesim.manual.manual import Manual
from wavesim.manual.semantics import ManualSemantics, is_alu
from wavesim.numerics.lanes import Array
from wavesim.numerics.mode import DX10_CLAMP, IEEE
from wavesim.support.host_floats import host_floats

_READS_MODIFIERS = re.compile(r"\b(OPSEL|NEG|INST|SDWA)")
_SHOWN_INPUTS = ("S0", "S1", "S2", "SIMM16", "SIMM32", "D0")


@dataclass(frozen=True)
class Difference:
    """Cases that no erratum explains, and the first of them."""

    mnemonic: str
    place: str
    instruction: str
    count: int
    sample: str


@dataclass
class Report:
    """`not_run` has the reason for each ALU mnemonic whose pseudocode could not be compared."""

    compared: list[str] = field(default_factory=list)
    cases: int = 0
    examples: int = 0
    not_run: dict[str, str] = field(default_factory=dict)
    no_pseudocode: list[str] = field(default_factory=list)
    explained: dict[Erratum, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    unexplained: list[Difference] = field(default_factory=list)
    stale: list[tuple[Erratum, str]] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return bool(self.compared) and not self.unexplained and not self.stale


class Comparison:
    def __init__(self, manual: Manual, errata: Sequence[Erratum]) -> None:
        self.manual, self.target = manual, find_target(manual.arch)
        self.errata = [erratum for erratum in errata if manual.name in erratum.manuals]
        self.semantics = ManualSemantics(manual.name, manual, fallback=True)
        self.tables = load_tables(self.target)
        self.report = Report()

    def mnemonics(self, patterns: Sequence[str] = ("*",)) -> list[str]:
        """The manual's names of its ALU instructions, and of any that the target does not have."""
        chosen = (m for m in self.manual if any(fnmatchcase(m, pattern) for pattern in patterns))
        return [name for name in chosen if name.startswith(("s_", "v_")) and self._is_alu(name)]

    def _is_alu(self, name: str) -> bool:
        return all(is_alu(form.encoding) for form in self.tables.forms(self._ours(name)))

    def run(self, mnemonics: Iterable[str]) -> Report:
        report = self.report
        for name in mnemonics:
            if not self.manual[name].pseudocode:
                report.no_pseudocode.append(name)
            elif reason := self._compare_mnemonic(name):
                report.not_run[name] = reason
            else:
                report.compared.append(name)
            for example in self.manual[name].examples:
                self._run_example(example)
        report.stale = [
            (erratum, name)
            for erratum in self.errata
            for name in report.compared
            if erratum.names(name) and name not in report.explained.get(erratum, ())
        ]
        return report

    def _ours(self, name: str) -> str:
        return self.tables.aliases.get(name, name)

    def _compare_mnemonic(self, name: str) -> str:
        """Give the reason if it cannot be done."""
        reason, ran = f"LLVM has no such instruction for {self.target.name}", False
        for trial in self._trials(name):
            if isinstance(trial, str):
                return trial
            if not (reason := self._compare(name, trial)):
                ran = True
            elif not ran:
                break
        return "" if ran else reason

    def _trials(self, name: str) -> Iterator[Trial | str]:
        varied = bool(_READS_MODIFIERS.search(self.manual[name].pseudocode))
        usual = self.target.default_mode
        for size in self.target.wave_sizes:
            setting = Setting(self.target, size, usual)
            for instruction in probes(self._ours(name), load_tables(self.target, size), varied):
                try:
                    types = operand_types(instruction, setting)
                except UnsupportedInstruction as error:
                    yield error.message
                    return
                yield Trial(instruction, setting, types)
                floats = any((type.element or type).is_float for type in types.values())
                if floats and usual & IEEE and size == self.target.wave_sizes[0]:
                    other = Setting(self.target, size, usual & ~(IEEE | DX10_CLAMP))
                    yield Trial(instruction, other, types)

    def _compare(self, name: str, trial: Trial) -> str:
        self.semantics.fallbacks.clear()
        trial.compile(self.semantics)
        if reasons := list(self.semantics.fallbacks.values()):
            return reasons[0]
        theirs, ours = trial.run(self.semantics), trial.run(built_in())
        self.report.cases += trial.shape[0] * trial.shape[1]
        for result, differs in trial.differences(ours, theirs).items():
            self._explain(
                name, self.manual[name].place, Cases(trial, result, differs, (ours, theirs))
            )
        return ""

    def _example_trial(self, example: Example) -> Trial | None:
        setting = Setting(self.target, self.tables.wave_size, self.target.default_mode)
        inputs = {f"S{i}": bits for i, bits in enumerate(example.inputs)}
        name = self._ours(example.mnemonic)
        if not self._is_alu(name) or not (instruction := next(probes(name, self.tables), None)):
            return None
        try:
            types = operand_types(instruction, setting)
        except UnsupportedInstruction:
            return None
        return Trial(instruction, setting, types, inputs) if {"D0", *inputs} <= {*types} else None

    def _run_example(self, example: Example) -> None:
        """Ours must give the example's result, and so must the pseudocode, or have an erratum."""
        name, trial = example.mnemonic, self._example_trial(example)
        if trial is None:
            label = f"{name}{example.inputs} on {example.place}"
            self.report.not_run[label] = "the example fits no instruction"
            return
        ours = trial.run(built_in())
        words = enumerate(trial.places("D0"))
        printed: Mapping[RegisterKey, Array] = {
            place: np.array([[example.result >> 32 * i & 0xFFFFFFFF]], np.uint64)
            for i, place in words
        }
        first_lane = np.arange(trial.shape[1])[None] == 0
        cases = Cases(trial, "D0", first_lane, (ours, printed))
        self.report.examples += 1
        if cases.ours.bits[0] != cases.manuals.bits[0]:
            cases.result = EXAMPLE
            self._explain(name, example.place, cases)
        if name in self.report.compared:
            self._compare(name, trial)

    def _explain(self, name: str, place: str, cases: Cases) -> None:
        left = np.ones(len(cases.lane), bool)
        for erratum in self.errata:
            if erratum.names(name) and cases.result in erratum.results:
                with host_floats():
                    explained = left & erratum.explains(cases)
                if explained.any():
                    self.report.explained[erratum][name] += int(explained.sum())
                    left &= ~explained
        if left.any():
            text = format_instruction(cases.instruction, self.target)
            sample = _sample(cases, int(left.argmax()))
            self.report.unexplained.append(Difference(name, place, text, int(left.sum()), sample))


def _sample(cases: Cases, index: int) -> str:
    trial = cases.trial
    names = [name for name in _SHOWN_INPUTS if name in trial.operands]
    inputs = " ".join(f"{name}={cases[name].bits[index]:#x}" for name in names)
    return (
        f"wave{trial.wave_size} MODE={trial.setting.mode:#x} {inputs}: {cases.result} is "
        f"{cases.ours.bits[index]:#x} in ours, {cases.manuals.bits[index]:#x} in the manual"
    )

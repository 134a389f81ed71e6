"""Every error wavesim raises: what happened, where, and what to try, as text and as attributes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from wavesim.support.displayed import Displayed
from wavesim.support.escapes import printable

Rows = Iterator[tuple[str, str]]


class WavesimError(Displayed, Exception):
    """The base of all errors. `message` says what happened, and `hint` what to try."""

    hint: str | None = None

    def __init__(self, message: str, **facts: Any) -> None:
        """`facts` set the attributes that a class declares."""
        super().__init__(message)
        self.message = message
        for name, value in facts.items():
            getattr(self, name)  # refuses a misspelt fact
            setattr(self, name, value)

    def _rows(self) -> Rows:
        """The labelled lines between the message and the hint."""
        return iter(())

    def _all_rows(self) -> Rows:
        yield from self._rows()
        if self.hint:
            yield "hint", self.hint

    def __str__(self) -> str:
        rows = (f"  {label:<6} {text}" for label, text in self._all_rows())
        return printable("\n".join([self.message, *rows]))


class UsageError(WavesimError, ValueError):
    """An argument has a value that cannot work."""


class UsageTypeError(UsageError, TypeError):
    """An argument has a type or dtype that would need a silent cast."""


class UnknownName(UsageError, KeyError):
    """A module has no kernel or variable of a name, or has several."""


class AssemblyError(WavesimError):
    """Assembly text, or a built instruction, is not valid. Lines and columns count from 1."""

    filename: str | None = None
    line: int | None = None
    column: int | None = None
    text: str | None = None

    def _rows(self) -> Rows:
        if self.line is not None:
            place = f"line {self.line}" + (f", column {self.column}" if self.column else "")
            yield "at", f"{self.filename}, {place}" if self.filename else place
        if self.text is not None:
            yield "", self.text.replace("\t", " ")
            if self.column:
                yield "", " " * (self.column - 1) + "^"


class CodeObjectError(WavesimError):
    """A file is not a code object that wavesim can load."""


class CompileError(WavesimError):
    """No compiler was found, or it refused the source."""

    diagnostics: str = ""


class ManualError(WavesimError):
    """A manual cannot be read, or its pseudocode cannot be used."""


class PseudocodeError(WavesimError):
    """Pseudocode does not parse or is ill-typed."""

    origin: str | None = None
    line: int | None = None

    def _rows(self) -> Rows:
        if self.origin is not None:
            yield "at", f"{self.origin}, line {self.line}"


class LaunchError(WavesimError):
    """A launch was refused before anything ran."""


class ExecutionError(WavesimError):
    """An error at one instruction. It has its place, and the wave, if one got there."""

    pc: int | None = None  # as `wavesim disasm` and `Wave.pc` count, or from the `lib` of `run_asm`
    location: str | None = None
    instruction: str | None = None
    workgroup: tuple[int, int, int] | None = None
    wave: int | None = None
    lanes: tuple[int, ...] = ()
    output: str = ""  # what the kernel had printed by then
    # The types of these are above this module, so they are not named.
    source: Any = None  # its line, if the kernel has a line table
    state: Any = None  # a Snapshot of the wave at fault, if the run was traced or debugged
    traces: tuple[Any, ...] = ()  # each a Trace
    findings: tuple[Any, ...] = ()  # each Finding that the checks had made by then, if any were on

    def _rows(self) -> Rows:
        if self.location or self.instruction:
            yield "at", ": ".join(filter(None, [self.location, self.instruction]))
        if self.source:
            yield "", str(self.source)
        yield from who_rows(self.workgroup, self.wave, self.lanes)


class DecodeError(ExecutionError):
    """Bytes are not an instruction of the target."""

    offset: int | None = None


class UnsupportedInstruction(ExecutionError):
    """A wave reached an instruction that wavesim does not model."""

    mnemonic: str | None = None


class MemoryFault(ExecutionError):
    """Lanes touched memory that is not theirs. The faulting instruction had no effect."""

    access: str | None = None
    address: int | None = None
    buffer: str | None = None
    detail: str | None = None

    def _rows(self) -> Rows:
        yield from super()._rows()
        if self.detail:
            yield "read" if self.access == "load" else "wrote", f"nothing; {self.detail}"


class Trap(ExecutionError):
    """A wave trapped, halted or ran off the end of its code."""

    code: int | None = None


class StepLimitExceeded(ExecutionError):
    """A wave used up its `max_steps`."""

    max_steps: int | None = None


class Deadlock(ExecutionError):
    """Every live wave waits for something that cannot happen."""


def who_rows(workgroup: object, wave: int | None, lanes: tuple[int, ...]) -> Rows:
    """The line that names the lanes at fault, as far as they are known."""
    who = [f"workgroup {workgroup}"] if workgroup is not None else []
    who += [f"wave {wave}"] if wave is not None else []
    who += [f"lane{'s' * (len(lanes) > 1)} {spans(lanes)}"] if lanes else []
    if who:
        yield "in", ", ".join(who)


def spans(numbers: Iterable[int]) -> str:
    """Rising numbers as ranges: `0-3, 7`."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)

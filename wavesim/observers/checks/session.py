"""Turns `check=` into observers, and their findings into an error."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from math import prod
from typing import TYPE_CHECKING, Any

from wavesim.errors import ExecutionError, UsageError, UsageTypeError
from wavesim.machine.hooks import Observer
from wavesim.observers.checks.bounds import Bounds
from wavesim.observers.checks.findings import CheckFailed, Finding
from wavesim.observers.checks.races import Races
from wavesim.observers.checks.report import Allowance, Check, Report
from wavesim.observers.checks.uninitialised import Uninitialised
from wavesim.observers.checks.waits import Waits
from wavesim.observers.checks.workgroups import Workgroups
from wavesim.observers.listing import Listing
from wavesim.observers.tracing.recorder import Recorder
from wavesim.runtime.dispatch import Dispatch

if TYPE_CHECKING:
    from wavesim.runtime.interactive.wave import Wave
    from wavesim.runtime.launch.kernel import Kernel

KINDS = ("waits", "races", "uninitialised", "bounds")
_NAMES = {"all": KINDS, "uninitialized": ("uninitialised",), **{kind: (kind,) for kind in KINDS}}


def chosen_kinds(check: object) -> frozenset[str]:
    if check is None or isinstance(check, bool):
        return frozenset(KINDS if check else ())
    given = check.split(",") if isinstance(check, str) else check
    names: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    hint = f'give "all", or any of {", ".join(KINDS)}'
    if not all(isinstance(name, str) for name in names):
        raise UsageTypeError(f"check must be a name or several, not {check!r}", hint=hint)
    for name in names:
        if name.strip() not in _NAMES:
            raise UsageError(f"there is no check {name!r}", hint=hint)
    return frozenset(kind for name in names for kind in _NAMES[name.strip()])


def launch_checks(check: object, kernel: Kernel, dispatch: Dispatch) -> Session:
    code, descriptor = kernel._code, kernel._descriptor
    sizes = dispatch.lds_size, dispatch.scratch_size, prod(dispatch.grid)
    allowance = Allowance(descriptor.registers, *sizes, descriptor.spans_units)
    report = Report(Listing.of_kernel(kernel), chosen_kinds(check), allowance)
    return Session(report, several_waves=prod(dispatch.block) > code.wave_size)


def wave_checks(check: object, wave: Wave) -> Session:
    """All of a `Wave`'s state counts as written, so nothing in it can be uninitialised."""
    code, storage, target = wave._code, wave._storage, wave._storage.target
    assert wave.program
    registers = {"s": target.sgpr_count, "v": target.vgpr_count, "a": target.vgpr_count}
    allowance = Allowance(registers, storage.lds_size, storage.scratch_size, storage.count)
    kinds = chosen_kinds(check) - {"uninitialised"}
    report = Report(Listing.of_program(wave.program, code), kinds, allowance)
    return Session(report, several_waves=False)


class Session:
    """The checks of one run."""

    def __init__(self, report: Report, several_waves: bool) -> None:
        self.report, kinds = report, report.kinds
        self.observers: list[Check] = []
        if kinds & {"waits", "races"}:
            waits = Waits(report)
            self.observers += [Races(report, waits)] if several_waves else []
            self.observers += [Workgroups(report, waits)] if report.allowance.workgroups > 1 else []
            self.observers.append(waits)  # last, since the others use its ledgers to the end
        self.observers += [Uninitialised(report)] if "uninitialised" in kinds else []
        self.observers += [Bounds(report)] if "bounds" in kinds else []

    @contextmanager
    def watching(self, observers: list[Observer]) -> Iterator[None]:
        """Join a run's observers, and raise what is found. Its own error keeps its type."""
        observers += self.observers
        try:
            yield
        except ExecutionError as error:
            for observer in self.observers:
                observer.conclude()
            error.findings = self._findings()
            for finding in error.findings:
                error.add_note(f"\n{finding}")
            raise
        if found := self._findings():
            traces = (t for o in observers if isinstance(o, Recorder) for t in o.traces())
            bugs = len(self.report.findings)
            message = f"the checks found {bugs} bug{'s' * (bugs != 1)}"
            if self.report.incomplete:
                message = f"{message}, but are incomplete" if bugs else "the checks are incomplete"
            raise CheckFailed(message, findings=found, traces=tuple(traces))

    def _findings(self) -> tuple[Finding, ...]:
        found = sorted(self.report.findings.values(), key=lambda finding: finding.pc)
        return (*found, self.report.incomplete) if self.report.incomplete else tuple(found)

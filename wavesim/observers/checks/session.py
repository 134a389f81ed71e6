"""Turns `check=` into observers, and their findings into an error."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from wavesim.errors import ExecutionError, UsageError, UsageTypeError
from wavesim.isa.vgpr_msbs import msb_bits
from wavesim.observers.checks.bounds import Bounds
from wavesim.observers.checks.findings import CheckFailed, Finding
from wavesim.observers.checks.hazards.check import Hazards
from wavesim.observers.checks.races import Races
from wavesim.observers.checks.report import Check, Modes, Report
from wavesim.observers.checks.transfers import Transfers
from wavesim.observers.checks.uninitialised import Uninitialised
from wavesim.observers.checks.waits import Waits
from wavesim.observers.description import Description

if TYPE_CHECKING:
    from wavesim.observers.tracing.trace import Trace

KINDS = ("waits", "hazards", "races", "uninitialised", "bounds")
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


class Session:
    """The checks of one run."""

    def __init__(self, run: Description, check: object) -> None:
        kinds = chosen_kinds(check)
        if run.starts_defined:
            kinds -= {"uninitialised"}
        self.report = report = Report(run, kinds)
        self.observers: list[Check] = [Modes(report)] if msb_bits(report.code.target) else []
        if kinds & {"waits", "races"}:
            waits = Waits(report)
            self.observers += [Transfers(report, waits)] if "waits" in kinds else []
            self.observers += [waits, Races(report, waits)]
        self.observers += [Hazards(report)] if "hazards" in kinds else []
        self.observers += [Uninitialised(report)] if "uninitialised" in kinds else []
        self.observers += [Bounds(report)] if "bounds" in kinds else []

    @contextmanager
    def watching(
        self, traces: Callable[[], tuple[Trace, ...]], output: Callable[[], str]
    ) -> Iterator[None]:
        """Raise what is found in a run. The run's own error keeps its type."""
        try:
            yield
        except ExecutionError as error:
            error.findings = self._findings()
            for finding in error.findings:
                error.add_note(f"\n{finding}")
            raise
        if found := self._findings():
            bugs = len(self.report.findings)
            message = f"the checks found {bugs} bug{'s' * (bugs != 1)}"
            if self.report.incomplete:
                message = f"{message}, but are incomplete" if bugs else "the checks are incomplete"
            raise CheckFailed(message, findings=found, traces=traces(), output=output())

    def _findings(self) -> tuple[Finding, ...]:
        for observer in self.observers:
            observer.conclude()
        found = sorted(self.report.findings.values(), key=lambda finding: finding.pc)
        return (*found, self.report.incomplete) if self.report.incomplete else tuple(found)

"""What the checks of one run share: its description, and its findings."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from wavesim.compiler.code import Code
from wavesim.compiler.effects import Space
from wavesim.compiler.steps import Step
from wavesim.errors import ExecutionError
from wavesim.machine.batch import Batch
from wavesim.machine.hooks import Observer
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.findings import Finding, Site
from wavesim.observers.description import Description


class Check(Observer):
    def conclude(self) -> None:
        """The run is over, perhaps in the middle of an instruction that failed."""


@dataclass
class Report:
    run: Description
    kinds: frozenset[str]
    findings: dict[tuple[str, int], Finding] = field(default_factory=dict)
    modes: dict[int, int] = field(default_factory=dict)  # the last at each address, from `Modes`
    incomplete: Finding | None = None  # a check has reached a limit, which must fail the run

    @property
    def code(self) -> Code:
        return self.run.listing.code

    def wants(self, kind: str, pc: int) -> bool:
        """Each place in the code is reported once by each check."""
        return kind in self.kinds and (kind, pc) not in self.findings

    def site(self, pc: int, batch: Batch | None = None, slot: int = 0, lanes: Any = ()) -> Site:
        self.code.describe(place := ExecutionError(""), pc, self.modes.get(pc, 0))
        workgroup, wave = batch.identify(int(slot)) if batch else (None, None)
        return Site(
            pc=self.code.public_pc(pc),
            location=place.location or "",
            instruction=place.instruction or "",
            source=self.run.listing.source(self.code.public_pc(pc)),
            workgroup=workgroup,
            wave=wave,
            lanes=tuple(np.unique(lanes).tolist()),
        )

    def first(self, waves: Waves, lanes: Array, by_lane: bool = True) -> tuple[Site, int]:
        """The current instruction in the lowest wave that has any of `lanes`, and its row."""
        lanes = np.broadcast_to(lanes, (waves.size, waves.batch.wave_size))
        rows = np.flatnonzero(lanes.any(axis=1))
        row = int(rows[waves.slots[rows].argmin()])
        chosen = np.flatnonzero(lanes[row]) if by_lane else ()
        return self.site(waves.pc, waves.batch, waves.slots[row], chosen), row

    def add(self, kind: str, site: Site, message: str, hint: str, **facts: Any) -> None:
        pc = self.code.origin + site.pc
        if self.wants(kind, pc):
            finding = Finding(kind=kind, message=message, hint=hint, **asdict(site), **facts)
            self.findings[kind, pc] = finding

    def give_up(self, pc: int, reason: str | None = None) -> None:
        reason = reason or "its state outgrew CHECK_STATE_BYTES, or the memory of this machine"
        self.incomplete = self.incomplete or Finding(
            kind="races" if "races" in self.kinds else "waits",
            message=f"the check is incomplete: {reason}",
            hint="check a launch that touches less memory",
            **asdict(self.site(pc)),
        )


class Modes(Check):
    """For targets where MODE decides which registers an instruction's text stands for."""

    def __init__(self, report: Report) -> None:
        self.modes = report.modes

    def before(self, waves: Waves, step: Step) -> bool:
        self.modes[waves.pc] = step.mode
        return False


def place_facts(space: Space, address: int) -> dict[str, Any]:
    """The fields of a finding for an address in one of the engine's spaces."""
    return {"space": space.value, "address": address}

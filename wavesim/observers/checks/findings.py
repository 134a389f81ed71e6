"""What the checks found, as objects and as text."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from wavesim.errors import Rows, WavesimError, who_rows
from wavesim.support.displayed import Displayed
from wavesim.support.escapes import printable

if TYPE_CHECKING:
    from wavesim.observers.tracing.trace import Trace
    from wavesim.toolchain.loader.source_lines import Source


@dataclass(frozen=True, kw_only=True)
class Site:
    """An instruction, and the first wave that was seen at fault there."""

    pc: int
    location: str
    instruction: str
    source: Source | None = None
    workgroup: tuple[int, int, int] | None = None
    wave: int | None = None
    lanes: tuple[int, ...] = ()

    def _rows(self, label: str) -> Rows:
        yield label, f"{self.location}: {self.instruction}"
        if self.source:
            yield "", str(self.source)
        yield from who_rows(self.workgroup, self.wave, self.lanes)


@dataclass(frozen=True, kw_only=True)
class Finding(Site, Displayed):
    """One bug, at the instruction where it showed. `other` is the earlier one that takes part.

    `kind` is the name of the check, and `space` is "global", "lds" or "scratch" if there is an
    `address`.
    """

    kind: str
    message: str
    hint: str
    other: Site | None = None
    space: str | None = None
    address: int | None = None

    def _all_rows(self) -> Rows:
        yield from self._rows("at")
        if self.other:
            yield from self.other._rows("after")
        yield "hint", self.hint

    def __str__(self) -> str:
        rows = (f"  {label:<6} {text}" for label, text in self._all_rows())
        return "\n".join(map(printable, [f"{self.kind}: {self.message}", *rows]))


class CheckFailed(WavesimError):
    """The code ran to its end, and `findings` has the bugs that the checks saw on the way."""

    findings: tuple[Finding, ...] = ()
    traces: tuple[Trace, ...] = ()  # if the run was traced
    output: str = ""  # what the kernel printed

    def __str__(self) -> str:
        return "\n\n".join([self.message, *map(str, self.findings)])

"""What a profiled run gives back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from wavesim.support.displayed import Displayed

if TYPE_CHECKING:
    from wavesim.machine.batch import Dim3
    from wavesim.observers.listing import Line, Listing
    from wavesim.observers.profiling.banks import Service
    from wavesim.observers.profiling.footprint import Footprint
    from wavesim.observers.profiling.occupancy import Occupancy


class LdsAccess(NamedTuple):
    """One wave's."""

    workgroup: Dim3 | None
    wave: int | None
    conflicts: int
    service: Service
    footprint: Footprint


@dataclass(slots=True)
class Counts:
    executions: int = 0
    lanes: int = 0
    bank_conflicts: int = 0
    cache_lines: int = 0
    worst: LdsAccess | None = None  # the first with the most conflicts

    @classmethod
    def sum(cls, parts: Iterable[Counts]) -> Counts:
        total = cls()
        for part in parts:
            total.executions += part.executions
            total.lanes += part.lanes
            total.bank_conflicts += part.bank_conflicts
            total.cache_lines += part.cache_lines
        return total

    @property
    def weight(self) -> int:
        """For putting the worst first. It is no measure of time."""
        return self.executions + self.bank_conflicts + self.cache_lines


class Profile(Displayed):
    """Counts for each instruction that ran, summed over all waves. Print it, or show it."""

    def __init__(
        self, listing: Listing, counts: Mapping[int, Counts], occupancy: Occupancy | None
    ) -> None:
        self._listing, self._counts, self._occupancy = listing, counts, occupancy

    def __repr__(self) -> str:
        return self._repr_mimebundle_()["text/plain"]

    def records(self) -> list[dict[str, Any]]:
        """A row for each instruction, in order of address, as `pandas.DataFrame` takes them.

        A row has `pc`, `location`, `instruction`, the source's `file` and `line` or None, and the
        sums `executions`, `lanes`, `bank_conflicts` and `cache_lines`.
        """
        return [
            {
                "pc": line.address,
                "location": self._listing.location(line.address),
                "instruction": line.text,
                "file": (line.source.file or None) if line.source else None,
                "line": line.source.line if line.source else None,
                "executions": counts.executions,
                "lanes": counts.lanes,
                "bank_conflicts": counts.bank_conflicts,
                "cache_lines": counts.cache_lines,
            }
            for line, counts in self._rows()
        ]

    def _rows(self) -> Iterator[tuple[Line, Counts]]:
        for address, counts in self._counts.items():
            line = self._listing.line(address)
            assert line  # it has run
            yield line, counts

"""Lays results out with a row for each subject and a column for each dtype."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from wavesim.matrix.datatypes import TYPES
from wavesim.matrix.results import CellResult
from wavesim.support.escapes import printable


@dataclass
class Grid:
    """Of one target. A square holds the cells of all MODEs and builds."""

    arch: str
    rows: dict[str, dict[str, list[CellResult]]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        used = {column for squares in self.rows.values() for column in squares}
        mixed = sorted(used - {*TYPES, ""})
        return [name for name in (*TYPES, *mixed, "") if name in used]


def grids(results: Iterable[CellResult]) -> list[Grid]:
    found: dict[str, Grid] = {}
    for result in results:
        column, arrow, new = result.dtype.partition("->")
        row = result.subject
        if column:
            row = re.sub(rf"(?<=_){re.escape(column)}(?= |$)", "*", row)
        row += f" -> {new}" if arrow else ""
        grid = found.setdefault(result.arch, Grid(result.arch))
        grid.rows.setdefault(printable(row), {}).setdefault(column, []).append(result)
    return list(found.values())


def mark(square: Sequence[CellResult]) -> tuple[str, str]:
    """The worst status, and what to show for it."""
    if mismatches := sum(result.mismatches for result in square):
        return "fail", _short(mismatches)
    if not all(result.ok for result in square):
        return "error", "ERR"
    inexact = "~" if any(result.worst_ulp for result in square) else ""
    approximate = "?" if any(result.approximate for result in square) else ""
    return "pass", f"ok{inexact}{approximate}"


def legend(results: Sequence[CellResult]) -> str:
    notes = {
        "ok~ is inexact but within the tolerance": any(x.ok and x.worst_ulp for x in results),
        "? rests on an approximate instruction": any(x.ok and x.approximate for x in results),
        "a number counts mismatches": any(x.mismatches for x in results),
        "ERR could not run": any(x.status == "error" for x in results),
    }
    return "; ".join(note for note, applies in notes.items() if applies)


def _short(count: int) -> str:
    for size, letter in ((10**12, "T"), (10**9, "G"), (10**6, "M"), (10**3, "k")):
        if count >= size:
            return f"{count // size}{letter}"
    return str(count)

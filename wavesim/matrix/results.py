"""What became of one cell."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from wavesim.matrix.tally import Failure
from wavesim.mode import Mode


def cell_id(subject: str, dtype: str, level: str | None, arch: str, mode: Mode | None) -> str:
    dtype = "" if subject.partition(" ")[0].endswith(f"_{dtype}") else dtype
    spelt_mode = None if mode is None else f"mode={int(mode):#x}"
    return "/".join(filter(None, [subject, dtype, level, arch, spelt_mode]))


@dataclass(frozen=True, kw_only=True, repr=False)
class CellResult:
    """`cases` were compared. `undefined` ones, and those `filtered` by `where`, were left out.

    `ulp_counts` has the number of errors from each power of two up to the next. `worst_by_input`
    has the worst error in each range of the first argument, under a value in that range.
    """

    subject: str
    dtype: str
    level: str | None
    arch: str
    mode: Mode | None
    reference: str
    comparison: str
    cases: int
    mismatches: int
    undefined: int
    filtered: int
    worst_ulp: int
    error: str | None
    failures: tuple[Failure, ...]
    ulp_counts: Mapping[int, int] = field(hash=False)
    worst_by_input: Mapping[float, int] = field(hash=False)

    @property
    def id(self) -> str:
        return cell_id(self.subject, self.dtype, self.level, self.arch, self.mode)

    @property
    def status(self) -> str:
        """One of "pass", "fail" and "error": it could not run all of its cases, or had none."""
        return "error" if self.error is not None else "fail" if self.mismatches else "pass"

    @property
    def ok(self) -> bool:
        return self.status == "pass"

    @property
    def summary(self) -> str:
        found = f"{self.mismatches:,} of {self.cases:,} cases differ from {self.reference}"
        if not self.mismatches:
            found = f"{self.cases:,} cases agree with {self.reference}"
        parts = [f"{found} ({self.comparison})"] * (self.error is None or bool(self.mismatches))
        parts += [f"worst {self.worst_ulp:,} ULP"] * bool(self.worst_ulp)
        parts += [f"{self.undefined:,} left out as undefined in C"] * bool(self.undefined)
        parts += [f"{self.filtered:,} left out by where"] * bool(self.filtered)
        parts += [f"could not run: {self.error}"] * (self.error is not None)
        return "; ".join(parts)

    def __str__(self) -> str:
        return "\n".join([f"{self.id}: {self.summary}", *map(str, self.failures)])

    def __repr__(self) -> str:
        return f"<{self.status} {self.id}: {self.summary}>"

"""What became of one cell, and of a whole matrix."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from wavesim.isa.mode import Mode
from wavesim.matrix.accuracy import spelt
from wavesim.matrix.datatypes import Value
from wavesim.matrix.tally import Failure


def cell_id(
    subject: str, dtype: str, build: Iterable[str | None], arch: str, mode: int | None
) -> str:
    """`build` is the level, the compiler and the selector."""
    dtype = "" if subject.partition(" ")[0].endswith(f"_{dtype}") else dtype
    spelt_mode = None if mode is None else f"mode={int(mode):#x}"
    return "/".join(filter(None, [subject, dtype, *build, arch, spelt_mode]))


def caveats(approximate: Iterable[str], run_again: Iterable[str]) -> list[str]:
    """What a summary adds to its counts."""
    notes = {
        "rests on approximate ": ", ".join(sorted(approximate)),
        "run again because ": ", and ".join(sorted(run_again)),
    }
    return [start + rest for start, rest in notes.items() if rest]


@dataclass(frozen=True, kw_only=True, repr=False)
class CellResult:
    """What became of one cell.

    `cases` were compared. `undefined` ones, and those `filtered` by `where`, were left out,
    but with `undefined_fails` the former count as cases and as mismatches. `compiler` is the
    version of the clang that built the subject; `compiler_name` and `selector` are as in the id.
    `ulp_counts` has the number of errors from each power of two up to the next. `worst_by_input`
    has the worst error in each range of the first argument, under a value in that range.
    `worst_ulp` counts steps from the rounded reference. `worst_error` is in ULPs from the true
    value, or None if the reference has none, and `worst_inputs` are the arguments that gave it.
    `approximate` has the mnemonics that ran, on either side, whose bits are a guess on the target.
    `run_again` says why a checkpoint's records of it did not count. Those of another release never
    do, so `other_releases` is empty.
    """

    subject: str
    dtype: str
    level: str | None
    arch: str
    wave_size: int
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
    worst_error: float | None = None
    worst_inputs: tuple[Value, ...] = ()
    compiler: str | None = None
    compiler_name: str | None = None
    selector: str | None = None
    undefined_fails: bool = False
    approximate: frozenset[str] = frozenset()
    run_again: tuple[str, ...] = field(default=(), compare=False)
    other_releases: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        """That of its cell."""
        build = self.level, self.compiler_name, self.selector
        return cell_id(self.subject, self.dtype, build, self.arch, self.mode)

    @property
    def status(self) -> str:
        """One of "pass", "fail" and "error": it could not run all of its cases, or had none."""
        return "error" if self.error is not None else "fail" if self.mismatches else "pass"

    @property
    def ok(self) -> bool:
        """Whether the cell ran and passed."""
        return self.status == "pass"

    @property
    def _accuracy(self) -> str:
        if self.worst_error is None:
            return ""
        place = ", ".join(f"{value.name} = {value}" for value in self.worst_inputs)
        return f"worst error {spelt(self.worst_error)} ULP" + f" at {place}" * (
            self.worst_error > 0
        )

    @property
    def _fate(self) -> str:
        return "fail" if self.undefined_fails else "left out"

    @property
    def summary(self) -> str:
        """The counts, the comparison and any error."""
        found = f"{self.mismatches:,} of {self.cases:,} cases differ from {self.reference}"
        if not self.mismatches:
            found = f"{self.cases:,} cases agree with {self.reference}"
        parts = [
            (self.error is None or self.mismatches, f"{found} ({self.comparison})"),
            (self.worst_ulp and not self._accuracy, f"worst {self.worst_ulp:,} ULP"),
            (self._accuracy, self._accuracy),
            (self.undefined, f"{self.undefined:,} {self._fate} as undefined in C"),
            (self.filtered, f"{self.filtered:,} left out by where"),
            *((True, note) for note in caveats(self.approximate, self.run_again)),
            (self.compiler and not self.ok, f"built by {self.compiler}"),
            (self.error is not None, f"could not run: {self.error}"),
        ]
        return "; ".join(text for applies, text in parts if applies)

    def __str__(self) -> str:
        return "\n".join([f"{self.id}: {self.summary}", *map(str, self.failures)])

    def __repr__(self) -> str:
        return f"<{self.status} {self.id}: {self.summary}>"


@dataclass(frozen=True, kw_only=True, repr=False)
class MatrixResult:
    """What became of every cell: all that a format has to show."""

    name: str
    results: tuple[CellResult, ...]

    @property
    def ok(self) -> bool:
        """Whether every cell ran and passed."""
        return all(result.ok for result in self.results)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def summary(self) -> str:
        """The totals, in one line."""
        statuses = Counter(result.status for result in self.results)
        counts = [f"{statuses['pass']:,} of {len(self.results):,} cells pass"]
        for status, words in (("fail", "fail"), ("error", "could not run")):
            if statuses[status]:
                counts.append(f"{statuses[status]:,} {words}")
        run, wrong = self._total("cases"), self._total("mismatches")
        cases = [f"{run:,} case{'s' * (run != 1)}", f"{wrong:,} mismatch{'es' * (wrong != 1)}"]
        for fate in ("fail", "left out"):
            if undefined := sum(x.undefined for x in self.results if x._fate == fate):
                cases.append(f"{undefined:,} {fate} as undefined in C")
        if filtered := self._total("filtered"):
            cases.append(f"{filtered:,} left out by where")
        approximate = {name for result in self.results for name in result.approximate}
        reasons = {reason for result in self.results for reason in result.run_again}
        totals = f"{self.name}: {', '.join(counts)} ({', '.join(cases)})"
        return "; ".join([totals, *caveats(approximate, reasons)])

    def _total(self, count: str) -> int:
        return sum(getattr(result, count) for result in self.results)

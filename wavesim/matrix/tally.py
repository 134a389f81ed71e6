"""What has been found in some of a cell's cases. Tallies add up to the same in any order."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from wavesim.matrix.datatypes import Value

FAILURES = 5  # kept for each cell


@dataclass(frozen=True, kw_only=True)
class Failure:
    """Case number `index` of the matrix's `inputs[source]`. `python` is a line that runs it."""

    source: int
    index: int
    inputs: tuple[Value, ...]
    actual: Value
    expected: Value
    cause: str
    python: str

    def __str__(self) -> str:
        rows = [(value.name, str(value)) for value in self.inputs]
        place = "" if self.actual.name == "result" else f" in {self.actual.name}"
        rows += [("actual", f"{self.actual}{place}"), ("expected", str(self.expected))]
        lines = [self.cause, *(f"  {k:<8} {v}" for k, v in rows)]
        return "\n".join([*lines, f"  {self.python}"])


@dataclass
class Tally:
    cases: int = 0
    mismatches: int = 0
    undefined: int = 0
    filtered: int = 0
    worst_ulp: int = 0
    comparison: str = ""
    ulp_counts: dict[int, int] = field(default_factory=dict)  # by the least error of a bucket
    worst_by_input: dict[str, int] = field(default_factory=dict)  # by a value of the first argument
    failures: list[Failure] = field(default_factory=list)
    error: tuple[int, int, str] | None = None  # after the source and the case that it stopped at

    def add(self, other: Tally) -> None:
        self.cases += other.cases
        self.mismatches += other.mismatches
        self.undefined += other.undefined
        self.filtered += other.filtered
        self.worst_ulp = max(self.worst_ulp, other.worst_ulp)
        self.comparison = self.comparison or other.comparison
        self.ulp_counts = dict(Counter(self.ulp_counts) + Counter(other.ulp_counts))
        self.worst_by_input = dict(Counter(self.worst_by_input) | Counter(other.worst_by_input))
        failures = sorted(self.failures + other.failures, key=lambda x: (x.source, x.index))
        self.failures = failures[:FAILURES]
        self.error = min(filter(None, (self.error, other.error)), default=None)

    def to_plain(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Tally:
        """From `to_plain`, after a trip through JSON."""
        tally = cls(**plain)
        tally.ulp_counts = {int(ulps): count for ulps, count in plain["ulp_counts"].items()}
        tally.failures = [_failure(**failure) for failure in plain["failures"]]
        return tally


def _failure(*, inputs: list[Any], actual: Any, expected: Any, **rest: Any) -> Failure:
    values = tuple(Value(**value) for value in inputs)
    return Failure(inputs=values, actual=Value(**actual), expected=Value(**expected), **rest)

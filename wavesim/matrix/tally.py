"""What has been found in some of a cell's cases. Tallies add up to the same in any order."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from wavesim.matrix.datatypes import Value
from wavesim.matrix.sources import Source

T = TypeVar("T")

FAILURES = 5  # kept for each cell

_COUNTS = ("cases", "mismatches", "undefined", "filtered", "worst_ulp")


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
        return f"{self._account()}\n  {self.python}"

    def _account(self) -> str:
        rows = [(value.name, str(value)) for value in self.inputs]
        place = "" if self.actual.name == "result" else f" in {self.actual.name}"
        rows += [("actual", f"{self.actual}{place}"), ("expected", str(self.expected))]
        return "\n".join([self.cause, *(f"  {k:<8} {v}" for k, v in rows)])


@dataclass(frozen=True, kw_only=True)
class Worst:
    """The first case with the greatest `error`, in ULPs from the true value."""

    error: float
    source: int
    index: int
    inputs: tuple[Value, ...]

    @property
    def order(self) -> tuple[float, int, int]:
        return self.error, -self.source, -self.index


@dataclass
class Tally:
    cases: int = 0
    mismatches: int = 0
    undefined: int = 0
    filtered: int = 0
    worst_ulp: int = 0
    worst: Worst | None = None  # if the reference has true values
    comparison: str = ""
    ulp_counts: dict[int, int] = field(default_factory=dict)  # by the least error of a bucket
    worst_by_input: dict[str, int] = field(default_factory=dict)  # by a value of the first argument
    failures: list[Failure] = field(default_factory=list)
    error: tuple[int, int, str] | None = None  # after the source and the case that it stopped at
    approximate: frozenset[str] = frozenset()
    compilers: frozenset[str] = frozenset()  # their versions. Workers may have different ones.
    run_again: frozenset[str] = frozenset()  # why a checkpoint's records did not count
    # What the work of one unit rests on. These do not add up.
    code: str = ""
    outside: str = ""  # what a Python function of its matrix got from outside Python
    sources: frozenset[Source] = frozenset()

    def add(self, other: Tally) -> None:
        self.cases += other.cases
        self.mismatches += other.mismatches
        self.undefined += other.undefined
        self.filtered += other.filtered
        self.worst_ulp = max(self.worst_ulp, other.worst_ulp)
        measured = filter(None, (self.worst, other.worst))
        self.worst = max(measured, key=lambda worst: worst.order, default=None)
        self.comparison = self.comparison or other.comparison
        self.ulp_counts = dict(Counter(self.ulp_counts) + Counter(other.ulp_counts))
        self.worst_by_input = dict(Counter(self.worst_by_input) | Counter(other.worst_by_input))
        failures = sorted(self.failures + other.failures, key=lambda x: (x.source, x.index))
        self.failures = failures[:FAILURES]
        self.error = min(filter(None, (self.error, other.error)), default=None)
        self.approximate |= other.approximate
        self.compilers |= other.compilers
        self.run_again |= other.run_again

    def to_plain(self) -> dict[str, Any]:
        """Of one that has no error, as checkpoints store it: these names cannot change."""
        names = *_COUNTS, "comparison", "ulp_counts", "worst_by_input", "code", "outside"
        return {name: getattr(self, name) for name in names} | {
            "failures": list(map(asdict, self.failures)),
            "approximate": sorted(self.approximate),
            "compilers": sorted(self.compilers),
            "worst": self.worst and asdict(self.worst) | {"error": repr(self.worst.error)},
        }

    @classmethod
    def from_plain(cls, plain: Any) -> Tally:
        """From `to_plain`, after a trip through JSON. Anything else raises an error."""
        counts: dict[str, Any] = {name: exactly(int, plain[name]) for name in _COUNTS}
        tally = cls(**counts)
        tally.comparison = exactly(str, plain["comparison"])
        for ulps, count in exactly(dict, plain["ulp_counts"]).items():
            tally.ulp_counts[exactly(int, int(ulps))] = exactly(int, count)
        for start, ulps in exactly(dict, plain["worst_by_input"]).items():
            tally.worst_by_input[repr(float(start))] = exactly(int, ulps)
        tally.failures = list(map(_failure, exactly(list, plain["failures"])))
        tally.worst = None if plain.get("worst") is None else _worst(plain["worst"])
        tally.code = exactly(str, plain.get("code", ""))
        tally.outside = exactly(str, plain.get("outside", ""))
        mnemonics = exactly(list, plain.get("approximate", []))
        tally.approximate = frozenset(exactly(str, mnemonic) for mnemonic in mnemonics)
        versions = exactly(list, plain.get("compilers", []))
        tally.compilers = frozenset(exactly(str, version) for version in versions)
        if not len(tally.failures) <= tally.mismatches <= tally.cases:
            raise ValueError("the counts do not agree")
        return tally


def exactly(kind: type[T], value: object) -> T:
    """A stored value, if it has the type. Integers are unsigned and have at most 64 bits."""
    if type(value) is not kind or (isinstance(value, int) and not 0 <= value < 1 << 64):
        raise TypeError(f"{value!r} is not a stored {kind.__name__}")
    return value


def _failure(plain: Any) -> Failure:
    return Failure(
        source=exactly(int, plain["source"]),
        index=exactly(int, plain["index"]),
        inputs=tuple(map(_value, plain["inputs"])),
        actual=_value(plain["actual"]),
        expected=_value(plain["expected"]),
        cause=exactly(str, plain["cause"]),
        python=exactly(str, plain["python"]),
    )


def _worst(plain: Any) -> Worst:
    if not (error := float(exactly(str, plain["error"]))) >= 0:
        raise ValueError(f"{error} is not a distance")
    return Worst(
        error=error,
        source=exactly(int, plain["source"]),
        index=exactly(int, plain["index"]),
        inputs=tuple(map(_value, plain["inputs"])),
    )


def _value(plain: Any) -> Value:
    value = Value(exactly(str, plain["name"]), exactly(str, plain["type"]), plain["bits"])
    if type(value.bits) is not int or not value.shown:  # showing it checks its type and its size
        raise TypeError(f"{value!r} has no bits")
    return value

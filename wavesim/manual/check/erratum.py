"""A known difference between a manual and what we take silicon to do."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from wavesim.manual.check.cases import Cases, Column

EXAMPLE = "the example's result"  # what differs when a worked example contradicts ours

Explains = Callable[[Cases], Column]


@dataclass(frozen=True, eq=False)
class Erratum:
    """`name` is its heading in docs/reference/errata.md, which has the account and the evidence.

    It accounts for a difference only in `results` of the mnemonics that match `patterns`, and only
    in the cases that `explains` picks. Each of them must go on needing it in each manual.
    """

    name: str
    manuals: tuple[str, ...]
    patterns: tuple[str, ...]
    results: tuple[str, ...]
    explains: Explains

    def names(self, mnemonic: str) -> bool:
        return any(fnmatchcase(mnemonic, pattern) for pattern in self.patterns)


def erratum(
    name: str, manuals: str, patterns: str, results: str = "D0"
) -> Callable[[Explains], Erratum]:
    """Make an erratum of the function that picks its cases. Lists are separated by commas."""
    manual_names, *lists = (tuple(text.split(", ")) for text in (manuals, patterns, results))
    return lambda explains: Erratum(name, manual_names, lists[0], lists[1], explains)

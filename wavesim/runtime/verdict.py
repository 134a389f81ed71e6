"""What became of a rule that was not refuted. It stands here so that a view needs no solver."""

from __future__ import annotations

from dataclasses import dataclass

from wavesim.support.displayed import Displayed


@dataclass(frozen=True, kw_only=True)
class Verdict(Displayed):
    """Of `assert_equivalent`. Unless it is `proved`, `reason` says why not.

    `cases` were run on the emulator, and agreed. `approximate` is as in a `Run`: the verdict holds
    for wavesim's guess at those instructions, which a card may not share.
    """

    proved: bool
    cases: int
    reason: str = ""
    approximate: frozenset[str] = frozenset()

    def __str__(self) -> str:
        sampled = f"not proved: {self.reason}; no difference in {self.cases:,} cases"
        guesses = f"; rests on approximate {', '.join(sorted(self.approximate))}"
        return ("proved" if self.proved else sampled) + (guesses if self.approximate else "")

"""What running code gives back."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from wavesim.errors import UsageError
from wavesim.support.displayed import Displayed

if TYPE_CHECKING:
    from wavesim.observers.chosen import Observers
    from wavesim.observers.profiling.profile import Profile
    from wavesim.observers.tracing.trace import Trace


@dataclass(frozen=True, kw_only=True)
class Run(Displayed):
    """The outcome of `Kernel.launch` or `Wave.run`."""

    instructions: int
    """Wave-instructions executed: one instruction of one wave counts once."""

    approximate: frozenset[str] = frozenset()
    """The mnemonics that ran and whose bits are a guess on this target."""

    output: str = field(default="", repr=False)
    """What the kernel printed. Each call's text is in the order of workgroups, waves and lanes."""

    traces: tuple[Trace, ...] = field(default=(), compare=False, repr=False)
    """The history of each wave that `trace=` chose, in that order."""

    _profile: Profile | None = field(default=None, compare=False, repr=False)

    @property
    def profile(self) -> Profile:
        """What `profile=True` counted."""
        if self._profile is None:
            raise UsageError("this run was not profiled", hint="pass profile=True")
        return self._profile

    @property
    def trace(self) -> Trace:
        """The first of `traces`."""
        if not self.traces:
            raise UsageError(
                "no wave of this run was traced",
                hint="pass trace=True, and run a wave that has not ended",
            )
        return self.traces[0]

    def _with_outcome_of(self, observers: Observers) -> Run:
        if not observers.all:
            return self
        return replace(self, traces=observers.traces(), _profile=observers.profile())

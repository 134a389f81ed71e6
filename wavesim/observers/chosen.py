"""The one way from a run's options to its observers, and from them to its outcome."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from wavesim.errors import UsageTypeError

if TYPE_CHECKING:
    from wavesim.machine.hooks import Observer
    from wavesim.observers.checks.session import Session
    from wavesim.observers.description import Description
    from wavesim.observers.profiling.profile import Profile
    from wavesim.observers.profiling.profiler import Profiler
    from wavesim.observers.tracing.recorder import Recorder
    from wavesim.observers.tracing.trace import Trace


class Observers:
    """For a quick start, each kind is imported, and the run described, only if it is asked for."""

    def __init__(
        self,
        describe: Callable[[], Description],
        *,
        trace: object = None,
        check: object = None,
        profile: object = False,
        recorder: type[Recorder] | None = None,
    ) -> None:
        """`recorder` is the class that follows the waves of `trace`, if not the plain one."""
        self.all: list[Observer] = []
        self.recorder: Recorder | None = None
        self._checks: Session | None = None
        self._profiler: Profiler | None = None
        if not isinstance(profile, bool):
            raise UsageTypeError(f"profile must be True or False, not {profile!r}")
        if profile:
            from wavesim.observers.profiling.profiler import Profiler

            self._profiler = Profiler(describe())
            self.all.append(self._profiler)
        if trace is not None and trace is not False:
            from wavesim.observers.tracing.recorder import Recorder

            self.recorder = (recorder or Recorder)(describe(), trace)
            self.all.append(self.recorder)
        if check is not None:
            from wavesim.observers.checks.session import Session

            self._checks = Session(describe(), check)
            self.all += self._checks.observers

    @property
    def checks_bounds(self) -> bool:
        return self._checks is not None and "bounds" in self._checks.report.kinds

    def watching(self, output: Callable[[], str] = str) -> AbstractContextManager[None]:
        """Around the run. It raises what the checks have found, with what the run printed."""
        return self._checks.watching(self.traces, output) if self._checks else nullcontext()

    def profile(self) -> Profile | None:
        return self._profiler.profile() if self._profiler else None

    def traces(self) -> tuple[Trace, ...]:
        return self.recorder.traces() if self.recorder else ()

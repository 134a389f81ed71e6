"""A debugger for one wave inside a real launch."""

from __future__ import annotations

import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from wavesim import limits
from wavesim.compiler.effects import GLOBAL, LDS
from wavesim.compiler.steps import Step
from wavesim.debug import points
from wavesim.debug.points import Breakpoint, Condition, MemoryWatch, Point, RegisterWatch
from wavesim.errors import ExecutionError, UsageError, UsageTypeError, spans
from wavesim.machine.batch import Batch
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.observers.chosen import Observers
from wavesim.observers.description import Description
from wavesim.observers.names import WaveName, find_place
from wavesim.observers.tracing.history import History
from wavesim.observers.tracing.recorder import Recorder
from wavesim.observers.tracing.snapshot import Snapshot, describe_wave, snapshot_in
from wavesim.observers.tracing.trace import Trace
from wavesim.runtime.dispatch import paused_dispatch
from wavesim.runtime.launch.kernel import Extent, Kernel
from wavesim.support.displayed import Displayed
from wavesim.support.host_floats import host_floats
from wavesim.support.options import whole


@dataclass(frozen=True, kw_only=True, repr=False)
class Stop(Displayed):
    """Why the launch stands still, and the state of the wave that this is about.

    `reason` is "start", "step", "breakpoint", "watchpoint", "ended" (the wave has), "finished"
    (the launch has), "interrupted" or "fault". `approximate` is as in a `Run`, up to now.
    """

    reason: str
    state: Snapshot
    detail: str = ""
    error: ExecutionError | None = None
    approximate: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        state = self.state
        lines = [f"{self.reason}: {self.detail}" if self.detail else self.reason]
        lines += [f"  in     {describe_wave((state.workgroup, state.wave))}, step {state.step}"]
        lines += [f"  next   {state.location}: {state.instruction}"] if state.instruction else []
        lines += [f"  from   {state.source}"] if state.source else []
        if self.approximate:
            lines.append(f"  rests on approximate {', '.join(sorted(self.approximate))}")
        return "\n".join(lines)


class _Pauser(Recorder):
    """Pauses the launch when there is something to report."""

    def __init__(self, run: Description, trace: object) -> None:
        super().__init__(run, trace)
        self.points: list[Point] = []
        self.hits: deque[tuple[Point | None, Stop]] = deque()  # None for the goal of a step
        self.goal: int | None = 0  # the count of steps at which to pause
        self.interrupted = False
        self.previous: int | None = None  # the address of the wave's last step
        self.home: tuple[Batch, int] | None = None  # its batch, and its workgroup there
        self.approximate: frozenset[str] = frozenset()

    def stop(self, reason: str, detail: str = "", state: Snapshot | None = None) -> Stop:
        """A stop here and now, by default about the chosen wave."""
        state = state or self.history.snapshot()
        return Stop(reason=reason, state=state, detail=detail, approximate=self.approximate)

    @property
    def history(self) -> History:
        return self.histories[self.numbers[0]]

    def before(self, waves: Waves, step: Step) -> bool:
        super().before(waves, step)
        for row, history in self.followed(waves):
            self.home = waves.batch, waves.slots[row] // waves.batch.waves_per_group
            address = waves.pc - self.listing.origin
            for point in self.points:
                if isinstance(point, Breakpoint) and point.matches(address, step, self.previous):
                    self.hits.append((point, self.stop("breakpoint", point.text)))
            if history.count == self.goal:
                self.hits.append((None, self.stop("step" if self.goal else "start")))
        return bool(self.hits) or self.interrupted

    def after(self, waves: Waves, step: Step) -> None:
        super().after(waves, step)
        self.approximate = self.approximate.union(step.traits.approximate, waves.batch.approximate)
        followed = dict(self.followed(waves))
        for point in self.points:
            if isinstance(point, MemoryWatch):
                self._watch_memory(point, waves, step, followed)
            elif isinstance(point, RegisterWatch) and followed and point.is_hit(self.history):
                self._report(point, waves, step, "", self.history.snapshot())
        for history in followed.values():
            self.previous = waves.pc - self.listing.origin
            if history.done and self.goal is not None:
                self.hits.append((None, self.stop("ended")))

    def _watch_memory(
        self, point: MemoryWatch, waves: Waves, step: Step, followed: dict[int, History]
    ) -> None:
        group = self.home[1] if self.home and self.home[0] is waves.batch else None
        for access in self.accesses:
            if found := point.writer(waves, access, group):
                row, lanes = found
                if row in followed:
                    state = followed[row].snapshot()
                else:
                    state = snapshot_in(waves, row, self.listing, waves.pc + step.size)
                who = f"lane{'s' * (len(lanes) > 1)} {spans(lanes)} of "
                self._report(point, waves, step, who, state)
                return

    def _report(self, point: Point, waves: Waves, step: Step, who: str, state: Snapshot) -> None:
        writer = f"{self.listing.code.location(waves.pc)}: {step.compiler.text(step.instruction)}"
        detail = f"{point.text} was written by {who}{writer}"
        source = self.listing.source(waves.pc - self.listing.origin)
        detail += f" ({source._replace(text='')})" if source else ""
        self.hits.append((point, self.stop("watchpoint", detail, state)))


class Debugger(Displayed):
    """Starts a launch, and stops before the first instruction of one wave.

    `wave` is its number in the launch, or `(workgroup, wave)`. The other arguments are those of
    `Kernel.launch`. All waves run on the schedule that they would have without a debugger, and
    the buffers are live at every stop.
    """

    def __init__(
        self,
        kernel: Kernel,
        grid: Extent,
        block: Extent,
        args: Sequence[object] = (),
        *,
        wave: WaveName = 0,
        cluster: Extent | None = None,
        shared_memory: int | None = None,
        stack_size: int | None = None,
        max_steps: int | None = limits.DEFAULT_MAX_STEPS,
        semantics: object = None,
    ) -> None:
        if not isinstance(kernel, Kernel):
            raise UsageTypeError(f"Debugger takes a kernel, as module['name'] is, not {kernel!r}")
        if max_steps is not None:
            max_steps = whole("max_steps", max_steps, 1)
        dispatch, self._space = kernel._prepare(
            grid, block, args, shared_memory, stack_size, cluster
        )
        self._printer = dispatch.printer
        observers = Observers(
            lambda: kernel._describe(dispatch, semantics), trace=[wave], recorder=_Pauser
        )
        assert isinstance(observers.recorder, _Pauser)
        self._pauser, self._listing = observers.recorder, observers.recorder.listing
        self._entry, self._lds_size = dispatch.entry - self._listing.origin, dispatch.lds_size
        self._launch = paused_dispatch(
            dispatch,
            kernel._code,
            self._space,
            max_steps=max_steps,
            semantics=semantics,
            observers=observers.all,
        )
        self._ending: Stop | None = None
        self._lock = threading.RLock()  # threads take turns, and `when` may look at the trace
        self._run(goal=0)

    def __repr__(self) -> str:
        return f"<Debugger of {self._listing.name}, stopped: {self.stop.reason}>"

    @property
    def stop(self) -> Stop:
        """The latest stop."""
        return self._stop

    @property
    def state(self) -> Snapshot:
        """The wave that the latest stop is about: after a fault, the one that faulted."""
        return self._stop.state

    @property
    def output(self) -> str:
        """What the kernel has printed so far."""
        with self._lock:
            return self._printer.output() if self._printer else ""

    @property
    def trace(self) -> Trace:
        """The history of the chosen wave so far."""
        with self._lock:
            traces = self._pauser.traces()
        if not traces:
            raise UsageError("the launch failed before the chosen wave started")
        return traces[0]

    def step(self, count: int = 1) -> Stop:
        """Run until the wave has executed `count` more instructions, or something else stops it."""
        count = whole("count", count, 1)
        with self._lock:
            self._pauser.hits.clear()
            if self._ending:
                self._stop = self._ending
            elif self._pauser.history.done:
                self._stop = self._pauser.stop("ended")
            else:
                self._run(self._pauser.history.count + count)
            return self._stop

    def resume(self) -> Stop:
        """Continue to a breakpoint, a watchpoint, a fault or the end of the launch."""
        with self._lock:
            self._run(goal=None)
            return self._stop

    def break_at(
        self,
        where: int | str | None = None,
        *,
        line: int | None = None,
        when: Condition | None = None,
    ) -> object:
        """Stop before an address, `"label"`, `"label+0x4c"`, a mnemonic or a `line` of source.

        A mnemonic may have wildcards. `when(state)` can veto a stop. Gives a handle for `remove`.
        """
        if (where is None) == (line is None):
            raise UsageError("break_at takes either a place or line=")
        if line is None:
            matches = points.place_matcher(where, self._listing)
            return self._add(
                Breakpoint(where if isinstance(where, str) else f"{where:#x}", when, matches)
            )
        matches = points.line_matcher(line, self._entry, self._listing)
        return self._add(Breakpoint(f"line {line}", when, matches))

    def watch(
        self,
        what: str | Array | None = None,
        *,
        lane: int | None = None,
        lds: range | None = None,
        when: Condition | None = None,
    ) -> object:
        """Stop after a write to a register or a `lane` of it, a slice of a buffer, or `lds`.

        Any wave's write to memory counts. `when(state)` can veto a stop. Gives a handle for
        `remove`.
        """
        code = self._listing.code
        if (what is None) == (lds is None):
            raise UsageError("watch takes either a register, a slice of a buffer or lds=")
        if isinstance(what, str):
            place = find_place(what, lane, code.target, code.wave_size)
            text = what if lane is None else f"lane {lane} of {what}"
            return self._add(RegisterWatch(text, when, place))
        if lane is not None:
            raise UsageError("lane= goes with a register")
        if isinstance(what, np.ndarray):
            span = points.span_of(what, self._space)
            return self._add(MemoryWatch(f"memory at {span.start:#x}", when, GLOBAL, span))
        if lds is None:
            hint = 'write watch("v3"), watch(out[5:6]) or watch(lds=range(16, 20))'
            raise UsageTypeError(f"cannot watch {what!r}", hint=hint)
        span = points.lds_span(lds, self._lds_size)
        return self._add(MemoryWatch(f"LDS at {span.start:#x}", when, LDS, span))

    def remove(self, point: object = None) -> None:
        """Remove one breakpoint or watchpoint, or with no argument all of them."""
        if point is not None and not any(point is other for other in self._pauser.points):
            raise UsageError(f"{point!r} is not a breakpoint or watchpoint of this debugger")
        kept = [other for other in self._pauser.points if other is not point]
        self._pauser.points = [] if point is None else kept

    def _add(self, point: Point) -> Point:
        if point.when is not None and not callable(point.when):
            raise UsageTypeError(f"when must be a function of a state, not {point.when!r}")
        self._pauser.points.append(point)
        return point

    def _run(self, goal: int | None) -> None:
        pauser = self._pauser
        pauser.goal, pauser.interrupted = goal, False
        # Stops that fell together are reported one by one, but not an earlier step's goal,
        # nor that of a point which has since been removed.
        pauser.hits = deque(hit for hit in pauser.hits if hit[0] in pauser.points)
        while True:
            while pauser.hits:
                point, self._stop = pauser.hits.popleft()
                if not (point and point.when) or points.holds(point.when, self._stop.state):
                    return
            if self._ending:
                self._stop = self._ending
                return
            if pauser.interrupted:
                if pauser.histories:
                    self._stop = pauser.stop("interrupted")
                raise KeyboardInterrupt
            self._advance()

    def _advance(self) -> None:
        try:
            with self._deferred_interrupts(), host_floats():
                next(self._launch)
        except StopIteration as end:
            if end.value is None:
                hint = "start a new Debugger"
                raise UsageError("an exception has ended the launch", hint=hint) from None
            detail = f"{end.value.instructions:,} wave-instructions"
            self._ending = self._pauser.stop("finished", detail)
        except ExecutionError as error:
            assert error.state
            stop = self._pauser.stop("fault", error.message, error.state)
            self._ending = replace(stop, error=error)

    @contextmanager
    def _deferred_interrupts(self) -> Iterator[None]:
        """Raised inside the engine, an interrupt would end the launch. So it pauses it first."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, lambda *_: setattr(self._pauser, "interrupted", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

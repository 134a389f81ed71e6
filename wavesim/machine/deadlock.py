"""Raises `Deadlock` when every live wave only polls memory that nothing can change."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wavesim.compiler.effects import LDS
from wavesim.errors import Deadlock, StepLimitExceeded
from wavesim.machine.memory.places import place_name

if TYPE_CHECKING:
    from wavesim.exec import Scheduler
    from wavesim.machine.rehearsal import Poll

# A rehearsal comes after this many turns with no wave ending, or after one turn for each
# instruction that the last took, so that it costs a kernel which does end next to nothing.
_QUIET_TURNS = 16
_FIRST_BUDGET, _LAST_CHANCE_BUDGET = 1 << 8, 1 << 12  # instructions, for each batch


class DeadlockAtStepLimit(Deadlock, StepLimitExceeded):
    """A wave used up its `max_steps`, and more would not help."""


class Watchdog:
    """It watches all the batches of a run, of which `capacity` waves can be resident."""

    def __init__(self, capacity: int = 0) -> None:
        self.capacity = capacity
        self.unstarted = 0  # workgroups
        self._schedulers: list[Scheduler] = []
        self._quiet, self._due, self._budget = 0, _QUIET_TURNS, _FIRST_BUDGET

    def watch(self, scheduler: Scheduler) -> None:
        self._schedulers.append(scheduler)

    def forget(self, scheduler: Scheduler) -> None:
        """Its waves have ended. The two refer to each other, which would keep its memory."""
        self._schedulers = [other for other in self._schedulers if other is not scheduler]

    @property
    def resident(self) -> int:
        return sum(scheduler.live for scheduler in self._schedulers)

    @property
    def may_admit(self) -> bool:
        return bool(self.unstarted) and self.resident < self.capacity

    def reset(self) -> None:
        """A wave has ended, or the run has paused, when its caller may write to memory."""
        self._quiet = 0

    def after_turn(self) -> None:
        self._quiet += 1
        if self._quiet >= self._due and not self.may_admit:
            self._quiet = 0
            self._raise_if(self._polls(self._budget), Deadlock)

    def out_of_steps(self, max_steps: int) -> str | None:
        """Raise `Deadlock` if more steps cannot help, or give a hint if they may not."""
        polls = self._polls(max(self._budget, _LAST_CHANCE_BUDGET))
        if not self.may_admit:
            self._raise_if(polls, DeadlockAtStepLimit, max_steps=max_steps)
        elif polls:
            return (
                f"all waves wait for {self._place(*polls[0])} while {self.unstarted:,} workgroups "
                f"have yet to start; more steps help only if the waves that wait for each other "
                f"are at most {self.capacity:,} (RESIDENT_WAVES)"
            )
        return None

    def _polls(self, budget: int) -> list[tuple[Scheduler, Poll]]:
        """Empty unless every live wave is stuck."""
        from wavesim.machine.rehearsal import MayGoOn, OutOfBudget, Rehearsal  # few runs get here

        polls, spent = [], 0
        for scheduler in filter(lambda scheduler: scheduler.live, self._schedulers):
            rehearsal = Rehearsal(scheduler.code, scheduler.semantics, budget)
            running = [waves for waves in scheduler.groups() if waves not in scheduler.waiting]
            try:
                polls += [(scheduler, p) for p in rehearsal.polls(running, [*scheduler.waiting])]
            except MayGoOn as reason:
                self._budget *= 2 if isinstance(reason, OutOfBudget) else 1
                self._due = max(_QUIET_TURNS, spent + rehearsal.spent)
                return []
            spent += rehearsal.spent
        self._due = max(_QUIET_TURNS, spent)
        return polls

    @staticmethod
    def _place(scheduler: Scheduler, poll: Poll) -> str:
        return place_name(scheduler.batch.global_memory.space, poll.space, poll.address)

    def _raise_if(
        self, polls: list[tuple[Scheduler, Poll]], kind: type[Deadlock], **facts: int
    ) -> None:
        if not polls:
            return
        scheduler = polls[0][0]
        poll = min(poll for owner, poll in polls if owner is scheduler)
        cause = f"{self._place(scheduler, poll)}, which"
        if self.unstarted and poll.space is not LDS:
            cause += (
                f" none of the {self.resident:,} resident waves will change, and "
                f"{self.unstarted:,} more workgroups cannot become resident until some end"
            )
            hint = (
                f"a grid barrier needs all its waves resident: launch at most {self.capacity:,} "
                "(RESIDENT_WAVES); otherwise look for a flag that nobody sets"
            )
        else:
            cause += " nothing will change"
            hint = (
                "look for a flag that nobody sets, a count that is never reached, or a lock that "
                "is never released, as when another lane of the same wave holds it"
            )
        where = scheduler.code.location(poll.pc)
        error = kind(
            f"every live wave waits: the loop at {where} polls {cause}", hint=hint, **facts
        )
        error.workgroup, error.wave = scheduler.batch.identify(poll.slot)
        raise scheduler.placed(error, next(w for w in scheduler.groups() if poll.slot in w.slots))

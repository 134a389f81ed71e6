"""What is pending after each path through some code.

Paths that leave the same things pending share a `State`, which remembers where each instruction
leads. So the rules are applied once, however many waves and rounds of a loop take a path.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from wavesim import limits
from wavesim.compiler.steps import Step
from wavesim.observers.checks.hazards.operations import Operation, Part, hardware
from wavesim.observers.checks.hazards.rules import Cure, Pending, Rule, Table

SCHED_MODE = 26  # the hardware register whose low two bits ask for expert scheduling
Primed = tuple[int, ...]  # the registers of each of a table's primings


class Breach(NamedTuple):
    pending: Pending  # with only the registers at fault
    missing: int


class State:
    """`expert` is None where it must be read from the waves."""

    __slots__ = ("expert", "moves", "pending", "plain", "primed")

    def __init__(self, pending: tuple[Pending, ...], primed: Primed, expert: bool | None) -> None:
        self.pending, self.primed, self.expert = pending, primed, expert
        self.moves: dict[tuple[int, Operation, bool], tuple[State, list[Breach]]] = {}
        self.plain: dict[tuple[int, Step], State] = {}  # moves that need no register and are sound


@lru_cache(maxsize=limits.CACHED_INSTRUCTIONS)
def _roles(table: Table, operation: Operation) -> tuple[dict[Rule, int], dict[Rule, int]]:
    """The registers with which an operation is the first of each rule, and the second."""
    return (
        {rule: found for rule in table.rules if (found := rule.first.of(operation))},
        {rule: found for rule in table.rules if (found := rule.second.of(operation))},
    )


class Paths:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.has_expert_mode = any(rule.expert for rule in table.rules)
        self._states: dict[tuple[tuple[Pending, ...], Primed, bool | None], State] = {}
        self._weight = 0
        self._primings = list({rule.primed_by for rule in table.rules if rule.primed_by})

    def start(self) -> State:
        return self._state((), (0,) * len(self._primings), None if self.has_expert_mode else False)

    def move(
        self, state: State, pc: int, operation: Operation, expert: bool
    ) -> tuple[State, list[Breach]]:
        key = pc, operation, expert
        if (found := state.moves.get(key)) is None:
            found = state.moves[key] = self._apply(state, *key)
        return found

    def _apply(
        self, state: State, pc: int, operation: Operation, expert: bool
    ) -> tuple[State, list[Breach]]:
        starts, uses = _roles(self.table, operation)
        breaches = [
            Breach(each._replace(registers=shared), missing)
            for each in state.pending
            if (shared := each.registers & uses.get(each.rule, 0))
            and (missing := each.rule.missing(each, operation, state.pending)) > 0
        ]
        earlier = _cured(state.pending, breaches) if breaches else state.pending
        # An instruction that runs again stands for its earlier run.
        others = (each for each in earlier if each.pc != pc or each.first is not operation)
        left = [each.rule.advanced(each, operation) for each in others]
        pairs = zip(self._primings, state.primed, strict=True)
        primed = {prime: prime(registers, operation) for prime, registers in pairs}
        for rule, registers in starts.items():
            if expert or not rule.expert:
                picked = registers & primed[rule.primed_by][0] if rule.primed_by else registers
                left.append(Pending(rule, operation, pc, picked).if_live())
        sets_mode = self.has_expert_mode and operation.parts[Part.WRITES] & hardware(SCHED_MODE)
        pending, still_primed = tuple(filter(None, left)), tuple(x for _, x in primed.values())
        return self._state(pending, still_primed, None if sets_mode else expert), breaches

    def _state(self, pending: tuple[Pending, ...], primed: Primed, expert: bool | None) -> State:
        self._weight += 4 + len(pending)
        if self._weight > limits.CACHED_HAZARDS:
            old, self._states, self._weight = self._states, {}, 0
            for state in list(old.values()):
                state.moves, state.plain = {}, {}
        return self._states.setdefault((pending, primed, expert), State(pending, primed, expert))


def worst(breaches: list[Breach]) -> dict[Cure, Breach]:
    """For each cure, the breach that needs most of it."""
    by_need = sorted(breaches, key=lambda breach: breach.pending.rule.cure.need(*breach))
    return {breach.pending.rule.cure: breach for breach in by_need}


def _cured(pending: tuple[Pending, ...], breaches: list[Breach]) -> tuple[Pending, ...]:
    """Go on as if the cures were in place, so that one bug is one finding."""
    cures = worst(breaches)
    left = (
        each.rule.cure.applied(each, *cures[each.rule.cure]) if each.rule.cure in cures else each
        for each in pending
    )
    return tuple(filter(None, left))

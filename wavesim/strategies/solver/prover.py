"""Proves a rule in each of its MODEs. Every state that the solver offers is run on the emulator."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from wavesim.errors import UsageError
from wavesim.pcode.nodes import Node
from wavesim.strategies.rule import Rule
from wavesim.strategies.solver.claims import RuleGraph, scope_of, wrong_lanes
from wavesim.strategies.solver.questions import Registers, solve
from wavesim.strategies.trials import States, Trial


class Prover:
    def __init__(self, rule: Rule, steps: int) -> None:
        self.rule, self.steps, self.graph = rule, steps, RuleGraph(rule.wave_size)
        self._proved: set[Node] = set()

    def example(self) -> States | None:
        """A state that meets the assumption. It is an error if there is none."""
        rule, never = self.rule, True
        for mode in rule.modes:

            def meets(values: Registers, mode: int = mode) -> bool:
                return bool(States.of_values(rule, mode, values).met.any())

            scope = scope_of(rule, self.graph, mode, rule.masks)
            answer = solve(self.graph, scope.met, scope.exec_mask, meets, self.steps)
            if answer.state is not None:
                return States.of_values(rule, mode, answer.state)
            never &= answer.is_never
        if never:
            raise UsageError("no state meets the assumption, so there is nothing to check")
        return None

    def refute(
        self, modes: Iterable[int], masks: Sequence[int] | None
    ) -> tuple[States | None, str]:
        """A state from which the rule fails, or a doubt. With neither, it is proved."""
        rule = self.rule
        for mode in modes:

            def fails(values: Registers, mode: int = mode) -> bool:
                return Trial(States.of_values(rule, mode, values)).difference is not None

            scope = scope_of(rule, self.graph, mode, masks)
            wrong = wrong_lanes(rule, self.graph, scope)
            if wrong not in self._proved:
                answer = solve(self.graph, wrong, scope.exec_mask, fails, self.steps)
                if answer.state is not None:
                    return States.of_values(rule, mode, answer.state), ""
                if answer.doubt:
                    return None, answer.doubt
                self._proved.add(wrong)
        return None, ""

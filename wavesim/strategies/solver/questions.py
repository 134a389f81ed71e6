"""Asks the solver whether a node can be set, in the cheapest way first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import z3

from wavesim import limits
from wavesim.pcode.nodes import Call, Const, Node, Ops, RegisterId, reachable
from wavesim.strategies.solver.arithmetic import Integers
from wavesim.strategies.solver.claims import RuleGraph
from wavesim.strategies.solver.primitives import is_translated
from wavesim.strategies.solver.reader import LaneReader, Reader, WaveReader
from wavesim.strategies.solver.terms import Term, Truth

Registers = Mapping[RegisterId, Sequence[int]]  # a value for each lane, or one for all
Confirms = Callable[[Registers], bool]

EXHAUSTED = "the solver's budget of steps ran out"
_TOO_LARGE = "the rule is too large for the solver"
_BRIEF, _SHARES = 100, 16  # the budget is divided by these for a first try, and for each lane


@dataclass(frozen=True)
class Answer:
    """With neither a `state` nor a `doubt`, no state sets the node."""

    state: Registers | None = None
    doubt: str = ""

    @property
    def is_never(self) -> bool:
        return self.state is None and not self.doubt


def solve(graph: RuleGraph, goal: Node, exec_mask: Node, confirms: Confirms, steps: int) -> Answer:
    """A state in which some lane has `goal` set. Only one that `confirms` accepts is given."""
    if goal.is_const(0):
        return Answer()
    question = _Question(graph, goal, confirms, steps)
    for active in (True, False):
        answer = question.ask(partial(LaneReader, exec_mask=exec_mask, active=active))
        if not answer.is_never:
            break
    if answer.doubt and any(map(_crosses_lanes, question.nodes)):
        return question.ask(WaveReader)
    return answer


def _crosses_lanes(node: Node) -> bool:
    return node.op in (Ops.BALLOT, Ops.SHUFFLE) or (isinstance(node, Call) and node.crosses_lanes)


class _Question:
    def __init__(self, graph: RuleGraph, goal: Node, confirms: Confirms, steps: int) -> None:
        self.graph, self.goal, self.confirms, self.steps = graph, goal, confirms, steps
        self.nodes = reachable([goal])

    def ask(self, kind: Callable[..., Reader]) -> Answer:
        for answer in self._attempts(kind):
            if not answer.doubt:
                break
        return answer

    def _attempts(self, kind: Callable[..., Reader]) -> Iterator[Answer]:
        reader = kind(self.graph, self.graph.shop, exact=False)
        if reader.lanes * len(self.nodes) > limits.PROOF_TERMS:
            yield Answer(doubt=_TOO_LARGE)
            return
        somewhere = z3.Or([bit == 1 for bit in reader.read(self.goal)])
        formula, brief = z3.And(somewhere, *chain(*reader.facts)), limits.PROOF_STEPS // _BRIEF
        yield (first := self._in_bits(reader, formula, brief))
        if first.doubt is EXHAUSTED and any(map(_is_scaling, self.nodes)):
            yield self._in_integers(reader, formula, brief)
        if reader.circuits > limits.PROOF_CIRCUITS:
            yield Answer(doubt=_TOO_LARGE)
        elif reader.circuits:
            yield self._lane_by_lane(kind(self.graph, self.graph.shop, exact=True))
        elif first.doubt is EXHAUSTED:
            yield self._lane_by_lane(reader)

    def _lane_by_lane(self, reader: Reader) -> Answer:
        """Many small questions are far easier than one about all lanes."""
        goals = {bit.get_id(): (lane, bit) for lane, bit in enumerate(reader.read(self.goal))}
        steps = self.steps // min(len(goals), _SHARES)
        for lane, bit in goals.values():
            answer = self._in_bits(reader, z3.And(bit == 1, *reader.facts[lane]), steps)
            if not answer.is_never:
                break
        return answer

    def _in_bits(self, reader: Reader, formula: Truth, steps: int) -> Answer:
        def value_in(model: z3.ModelRef, variable: Term) -> int:
            return int(model.eval(variable.translate(model.ctx), True).as_long())

        if any(node.op is Ops.MUL for node in self.nodes):
            # Sums of products are hopeless bit by bit, and often equal once multiplied out.
            expanded = z3.simplify(formula, som=True)
            formula = expanded if z3.is_false(expanded) else formula
        return self._check("QF_BV", formula, steps, reader, value_in)

    def _in_integers(self, reader: Reader, formula: Truth, steps: int) -> Answer:
        integers = Integers(formula)
        return self._check("QF_LIA", integers.formula, steps, reader, integers.value_in)

    def _check(
        self,
        logic: str,
        formula: Truth,
        steps: int,
        reader: Reader,
        value_in: Callable[[z3.ModelRef, Term], int],
    ) -> Answer:
        # A new context numbers its terms afresh, so no earlier work steers the search. Z3's own
        # choice of tactics is not used, since some of them give up by the clock.
        context = z3.Context()
        solver = z3.Then(*_TACTICS[logic], ctx=context).solver()
        solver.set("rlimit", steps)
        solver.add(formula.translate(context))
        outcome = solver.check()
        if outcome == z3.unsat:
            return Answer()
        if outcome != z3.sat:
            if solver.reason_unknown() == "interrupted from keyboard":
                raise KeyboardInterrupt
            return Answer(doubt=EXHAUSTED)
        model = solver.model()
        state = {key: [value_in(model, x) for x in terms] for key, terms in reader.inputs.items()}
        return Answer(state) if self.confirms(state) else Answer(doubt=self._why_unconfirmed())

    def _why_unconfirmed(self) -> str:
        calls = (node for node in self.nodes if isinstance(node, Call))
        if names := sorted({call.primitive for call in calls if not is_translated(call)}):
            return f"it depends on the values of {', '.join(names)}, which the solver does not know"
        return "the solver's counterexample does not fail on the emulator"


_TACTICS = {
    "QF_BV": ("simplify", "propagate-values", "solve-eqs", "simplify", "bit-blast", "aig", "sat"),
    "QF_LIA": ("simplify", "propagate-values", "smt"),
}


def _is_scaling(node: Node) -> bool:
    return node.op is Ops.MUL and any(isinstance(x, Const) for x in node.args)

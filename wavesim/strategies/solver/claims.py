"""Lowers a rule as the emulator lowers code, to one node that is set where the rule fails."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import NamedTuple

from wavesim import limits
from wavesim.compiler.effects import Event, Indexed, Service, Transfer
from wavesim.compiler.lower.instruction import lower
from wavesim.compiler.lower.registers import Registers
from wavesim.compiler.lower.segment import Segment
from wavesim.errors import WavesimError
from wavesim.isa.instruction import EXEC, VCC
from wavesim.isa.registers import NEW_MODE
from wavesim.isa.semantics import built_in
from wavesim.isa.targets import find_target
from wavesim.matrix.datatypes import DType
from wavesim.matrix.registers import TypedRegister
from wavesim.pcode.graph import Graph
from wavesim.pcode.nodes import Argument, Call, Const, Node, Ops, Spread, ones, reachable
from wavesim.strategies.rule import Rule, first_number
from wavesim.strategies.solver.primitives import without_idle_fields
from wavesim.strategies.solver.terms import Workshop
from wavesim.toolchain.asm.program import Program


class NotCovered(Exception):
    """Code that no proof covers. Its text says why."""


class RuleGraph(Graph):
    """It is shared by both snippets and all MODEs, so what they have in common is one node."""

    def __init__(self, wave_size: int) -> None:
        super().__init__(wave_size, lone=True)
        self.approximate: set[str] = set()

    @cached_property
    def shop(self) -> Workshop:
        return Workshop()

    def call(
        self, name: str, width: int, arguments: Sequence[Argument], spread: Spread | None = None
    ) -> Call:
        return super().call(name, width, without_idle_fields(name, arguments), spread)

    def after(self, program: Program, mode: int, exec_mask: Node) -> Segment:
        """The registers and MODE that straight-line code leaves."""
        if sum(len(each.code) for each in program.instructions.values()) != len(program.code):
            raise NotCovered("some of the code is written as data")
        if len(program.instructions) > limits.PROOF_INSTRUCTIONS:
            raise NotCovered(f"a snippet has over {limits.PROOF_INSTRUCTIONS} instructions")
        segment, target = Segment(self.wave_size, mode, (), lone=True), find_target(program.arch)
        segment.graph, segment.registers = self, Registers(self, ())
        segment.registers.set_scalar(EXEC, exec_mask)
        for instruction in program.instructions.values():
            self.effects.clear()
            try:
                lower(segment, instruction, target, built_in())
            except WavesimError:
                raise NotCovered(f"{instruction.mnemonic} is not modelled") from None
            self.approximate |= segment.traits.approximate
            if obstacle := self._obstacle(segment, instruction.mnemonic):
                raise NotCovered(f"{instruction.mnemonic} {obstacle}")
            if segment.traits.event is Event.END:
                break
        return segment

    def _obstacle(self, segment: Segment, mnemonic: str) -> str:
        for effect in self.effects:
            if isinstance(effect, Transfer) or effect.service in (
                Service.BUFFER,
                Service.SIGNED_OFFSET,
            ):
                return "uses memory"
            if isinstance(effect, Indexed):
                return "picks a register as it runs"
            if effect.service is not Service.APPROXIMATE:
                return "may trap" if effect.service is Service.STOP else "is not an ALU instruction"
            self.approximate.add(mnemonic)
        if segment.next_pc or segment.traits.event is Event.BARRIER:
            return "branches" if segment.next_pc else "waits for other waves"
        mode = segment.registers.scalars.pop(NEW_MODE, None)
        return "" if mode is None or isinstance(mode, Const) else "sets MODE from a register"


class Scope(NamedTuple):
    """The states for which a rule is claimed. It says in nodes what `States` says in arrays."""

    mode: int
    exec_mask: Node
    met: Node  # the lanes that put all of the rule to the test
    lanes: Node  # those whose own values are compared
    whole: Node  # whether what belongs to the wave is


def scope_of(rule: Rule, graph: RuleGraph, mode: int, masks: Sequence[int] | None) -> Scope:
    """Of the states that have this MODE, and as EXEC one of the `masks`, or else any."""
    both, either = partial(graph.binary, Ops.AND), partial(graph.binary, Ops.OR)
    options = [graph.const(mask, graph.wave_size) for mask in masks or ()]
    exec_mask = options[0] if len(options) == 1 else Registers(graph, ()).exec()
    matches = [graph.compare(Ops.EQ, exec_mask, option) for option in options]
    allowed = reduce(either, matches) if matches else graph.true
    claimed = lanes = whole = graph.true
    if rule.assumption:
        registers = graph.after(rule.assumption, mode, exec_mask).registers
        vcc, none = registers.scalar(VCC, graph.wave_size // 32), graph.const(0, graph.wave_size)
        judged = either(exec_mask, registers.exec())
        refused = both(judged, graph.invert(vcc))
        whole = both(graph.compare(Ops.NE, vcc, none), graph.compare(Ops.EQ, refused, none))
        claimed = graph.lanes(vcc)
        lanes = either(claimed, both(whole, graph.invert(graph.lanes(judged))))
    met = claimed if masks == (0,) else both(graph.lanes(exec_mask), claimed)
    met = both(met, whole) if rule.compares_whole_wave else met
    return Scope(mode, exec_mask, *(both(allowed, x) for x in (met, lanes, whole)))


def wrong_lanes(rule: Rule, graph: RuleGraph, scope: Scope) -> Node:
    """A bit that is set in some lane just if the rule fails."""
    sides = (graph.after(x, scope.mode, scope.exec_mask) for x in (rule.original, rule.replacement))
    wrong = graph.false
    for by_lane, differs in _Comparison(rule, graph).differences(*sides):
        counted = graph.binary(Ops.AND, scope.lanes if by_lane else scope.whole, differs)
        wrong = graph.binary(Ops.OR, wrong, counted)
    return wrong


class _Comparison:
    def __init__(self, rule: Rule, graph: Graph) -> None:
        self.rule, self.graph = rule, graph
        self.both, self.either = partial(graph.binary, Ops.AND), partial(graph.binary, Ops.OR)

    def _is(self, op: Ops, a: Node, number: int) -> Node:
        return self.graph.compare(op, a, self.graph.const(number, a.width))

    def differences(self, ours: Segment, theirs: Segment) -> Iterator[tuple[bool, Node]]:
        """For each thing that is compared: whether each lane has its own, and if it differs."""
        graph, sides = self.graph, (ours.registers, theirs.registers)
        for place in self.rule.compared:
            a, b = (self._value(registers, place) for registers in sides)
            dtype = place.port.dtype
            if place.file == "s" and dtype.kind == "b" and not a.width % 32:
                for index in range(place.first, place.first + place.count):
                    yield False, self._word_differs(index, *sides)
                continue
            for low in range(0, a.width, dtype.width):
                x, y = (graph.extract(side, low, dtype.width) for side in (a, b))
                yield place.by_lane, self._element_differs(dtype, x, y)
        for index in self.rule.other_scalars:
            yield False, self._word_differs(index, *sides)
        if self.rule.compares_mode:
            yield False, graph.const(ours.mode != theirs.mode, 1)

    def _value(self, registers: Registers, place: TypedRegister) -> Node:
        graph, first = self.graph, first_number(place, self.rule.target)
        if place.file in ("vcc", "exec"):
            return graph.lanes(registers.scalar(first, graph.wave_size // 32))
        read = partial(registers.vector, exact=True) if place.by_lane else registers.scalar
        words = graph.concat([read(first + n) for n in range(place.count)])
        return graph.extract(words, 0, place.port.width)

    def _word_differs(self, index: int, *sides: Registers) -> Node:
        """If it may be a mask, each lane answers for its own bit, which is all that it knows."""
        graph = self.graph
        a, b = (registers.scalar(index) for registers in sides)
        if a is b or not any(node.op is Ops.BALLOT for node in reachable([a, b])):
            return graph.compare(Ops.NE, a, b)
        if graph.wave_size == 32:
            return graph.compare(Ops.NE, graph.lanes(a), graph.lanes(b))
        pairs = (graph.concat([x.scalar(index & ~1), x.scalar(index | 1)]) for x in sides)
        in_word = self._is(Ops.EQ, graph.extract(graph.lane_id(), 5, 1), index & 1)
        return self.both(in_word, graph.compare(Ops.NE, *map(graph.lanes, pairs)))

    def _element_differs(self, dtype: DType, a: Node, b: Node) -> Node:
        """It allows no more than `judge` does. It leaves out `rtol` and `atol`, which only add."""
        graph, compare = self.graph, self.rule.compare
        differs = graph.compare(Ops.NE, a, b)
        if dtype.kind in "?b" or (dtype.is_float and not dtype.is_ieee):
            return differs
        close = self._within_ulps(dtype, a, b) if compare.ulps else graph.false
        if dtype.is_float:
            infinity = dtype.sign - (1 << dtype.limits.nmant)
            x, y = (graph.extract(side, 0, dtype.width - 1) for side in (a, b))
            larger, smaller = graph.binary(Ops.UMAX, x, y), graph.binary(Ops.UMIN, x, y)
            close = self.both(close, self._is(Ops.ULT, larger, infinity))
            zeros = self._is(Ops.EQ, self.either(x, y), 0)
            close = graph.select(zeros, graph.const(compare.zeros == "any", 1), close)
            if compare.nans == "any":
                close = self.either(close, graph.invert(self._is(Ops.ULE, smaller, infinity)))
        return self.both(differs, graph.invert(close))

    def _within_ulps(self, dtype: DType, *sides: Node) -> Node:
        graph, sign = self.graph, self.graph.const(dtype.sign, dtype.width)
        ranks = [x if dtype.kind == "u" else graph.binary(Ops.XOR, x, sign) for x in sides]
        if dtype.is_float:  # a negative one's rank is the sign less its magnitude
            ranks = [
                graph.select(graph.compare(Ops.ULT, x, sign), r, graph.binary(Ops.SUB, sign, r))
                for x, r in zip(sides, ranks, strict=True)
            ]
        gap = graph.binary(Ops.SUB, graph.binary(Ops.UMAX, *ranks), graph.binary(Ops.UMIN, *ranks))
        return self._is(Ops.ULE, gap, min(self.rule.compare.ulps, ones(dtype.width)))

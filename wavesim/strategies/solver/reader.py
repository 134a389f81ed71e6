"""Writes a graph as Z3's terms, for a whole wave or for one lane that stands for any.

What a reader leaves unknown is a free variable, and its `facts` hold of the true values. So terms
can take every value that the emulator gives, and perhaps more: they may fail to prove a true
claim, but cannot prove a false one.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import z3

from wavesim.numerics.formats import FORMATS
from wavesim.pcode.graph import Graph
from wavesim.pcode.nodes import (
    PER_LANE,
    Call,
    Const,
    Extract,
    Input,
    Node,
    Ops,
    RegisterId,
    Table,
    reachable,
)
from wavesim.pcode.types import Type
from wavesim.strategies.solver.primitives import COSTLY, SCATTER, TRANSLATIONS, is_translated
from wavesim.strategies.solver.terms import Term, Truth, Workshop, as_bit, is_set, joined, resized

_EXTREMES = (Ops.UMIN, Ops.UMAX, Ops.SMIN, Ops.SMAX)
_RELATED_CALLS = 16  # the latest calls of a function that a new one is compared with


def _shift(shift: Callable[[Term, Term], Term], signed: bool, a: Term, count: Term) -> Term:
    width = max(a.size(), count.size())
    return resized(shift(resized(a, width, signed), resized(count, width)), a.size())


def _select(condition: Term, then: Term, otherwise: Term) -> Term:
    if z3.is_bv_value(condition):
        return then if condition.as_long() else otherwise
    return z3.If(condition == 1, then, otherwise)


def _pick(choices: Sequence[Term], index: Term) -> Term:
    """There is a power of two of them, at which the index wraps."""
    if z3.is_bv_value(index):
        return choices[index.as_long() % len(choices)]
    for bit in range((len(choices) - 1).bit_length()):
        odd, pairs = is_set(index, bit), zip(choices[::2], choices[1::2], strict=True)
        choices = [low if low.eq(high) else z3.If(odd, high, low) for low, high in pairs]
    return choices[0]


_BITWISE: dict[Ops, Callable[..., Term]] = {
    Ops.AND: operator.and_,
    Ops.OR: operator.or_,
    Ops.XOR: operator.xor,
    Ops.NOT: operator.invert,
}
OPERATIONS: dict[Ops, Callable[..., Term]] = {
    **_BITWISE,
    Ops.ADD: operator.add,
    Ops.SUB: operator.sub,
    Ops.MUL: operator.mul,
    Ops.UDIV: lambda a, b: z3.If(b == 0, b, z3.UDiv(a, b)),
    Ops.UREM: lambda a, b: z3.If(b == 0, b, z3.URem(a, b)),
    Ops.UMIN: lambda a, b: z3.If(z3.ULE(a, b), a, b),
    Ops.UMAX: lambda a, b: z3.If(z3.ULE(a, b), b, a),
    Ops.SMIN: lambda a, b: z3.If(a <= b, a, b),
    Ops.SMAX: lambda a, b: z3.If(a <= b, b, a),
    Ops.SHL: partial(_shift, operator.lshift, False),
    Ops.LSHR: partial(_shift, z3.LShR, False),
    Ops.ASHR: partial(_shift, operator.rshift, True),
    Ops.EQ: lambda a, b: as_bit(a == b),
    Ops.NE: lambda a, b: as_bit(z3.Not(a == b)),
    Ops.ULT: lambda a, b: as_bit(z3.ULT(a, b)),
    Ops.ULE: lambda a, b: as_bit(z3.ULE(a, b)),
    Ops.SLT: lambda a, b: as_bit(a < b),
    Ops.SLE: lambda a, b: as_bit(a <= b),
    Ops.CONCAT: lambda *parts: joined(list(parts)),
    Ops.SELECT: _select,
    Ops.BLEND: _select,
}


class _Application(NamedTuple):
    operands: Sequence[Term]
    result: Term


class Reader:
    """Unless it is `exact`, it takes products and float sums for unknown functions too.

    Most rules only move those about, and are proved far sooner without their circuits.
    """

    def __init__(self, graph: Graph, shop: Workshop, lanes: int, exact: bool) -> None:
        self.graph, self.shop, self.lanes, self.exact = graph, shop, lanes, exact
        self.facts: list[list[Truth]] = [[] for _ in range(lanes)]  # by the lane they are about
        self.inputs: dict[RegisterId, list[Term]] = {}
        self.circuits = 0  # that were costly, whether or not they were written
        self._terms: dict[Node, list[Term]] = {}  # one for each lane, or one for all
        self._results: dict[Hashable, _Application] = {}
        self._related: dict[Hashable, list[_Application]] = defaultdict(list)
        self._contenders: dict[tuple[Ops, int], dict[int, Term]] = {}
        self._winners: dict[Hashable, Term] = {}
        self._unknowns = 0

    def read(self, root: Node) -> list[Term]:
        """A term for each lane, or one that they share."""
        for node in reachable([root], self._terms):
            self._terms[node] = self._translated(node)
        return self._of(root)

    def _of(self, node: Node) -> list[Term]:
        if isinstance(node, Const) and node not in self._terms:
            self._terms[node] = [self._number(node.value, node.width)]
        return self._terms[node]

    def _in_each_lane(self, node: Node) -> list[Term]:
        terms = self._of(node)
        return terms * (self.lanes // len(terms))

    def _number(self, value: int, width: int) -> Term:
        return z3.BitVecVal(value, width, self.shop.context)

    def _unknown(self, node: Node) -> list[Term]:
        count = self.lanes if node.spread == PER_LANE else 1
        return [self._variable(node.width) for _ in range(count)]

    def _variable(self, width: int) -> Term:
        self._unknowns += 1
        return z3.BitVec(f"x{self._unknowns}", width, self.shop.context)

    def _translated(self, node: Node) -> list[Term]:
        if isinstance(node, Input):
            return self.inputs.setdefault(node.register, self._unknown(node))
        if node.op in (Ops.PC, Ops.ELEMENT):
            return self._unknown(node)
        if node.op is Ops.ACTIVE:
            return self._lane_bits(self.graph.concat(node.args))
        if node.op is Ops.LANES:
            return self._lane_bits(node.args[0])
        if node.op in (Ops.LANE_ID, Ops.TABLE, Ops.BALLOT, Ops.SHUFFLE) or (
            isinstance(node, Call) and node.crosses_lanes
        ):
            return self._across_lanes(node)
        count = max((len(self._of(x)) for x in node.args), default=1)
        columns = [self._in_each_lane(x) for x in node.args]
        return [self._in_lane(node, n, [x[n] for x in columns]) for n in range(count)]

    def _lane_bits(self, mask: Node) -> list[Term]:
        raise NotImplementedError

    def _across_lanes(self, node: Node) -> list[Term]:
        raise NotImplementedError

    def _in_lane(self, node: Node, lane: int, args: list[Term]) -> Term:
        if isinstance(node, Call):
            return self._call(node, lane, args)
        known = [z3.is_bv_value(x) for x in args]
        if isinstance(node, Extract):
            term = z3.Extract(node.low + node.width - 1, node.low, args[0])
        elif node.op in (Ops.ZEXT, Ops.SEXT):
            term = resized(args[0], node.width, node.op is Ops.SEXT)
        elif node.op is Ops.MUL and not any(known):
            term = self._product(lane, *args)
        elif node.op in _EXTREMES:
            term = self._extreme(node.op, args)
        elif node.op is Ops.SHL and known[1]:  # as a product, it can join a polynomial
            term = args[0] * (1 << min(args[1].as_long(), node.width))
        else:
            term = OPERATIONS[node.op](*args)
        return z3.simplify(term) if all(known) else term

    def _extreme(self, op: Ops, args: list[Term]) -> Term:
        """It is one term however the contenders were ordered and grouped, as in a reduction."""
        contenders: dict[int, Term] = {}
        for x in args:
            contenders |= self._contenders.get((op, x.get_id()), {x.get_id(): x})
        order = tuple(sorted(contenders))
        if (op, order) not in self._winners:
            winner = self._winners[op, order] = reduce(
                OPERATIONS[op], [contenders[n] for n in order]
            )
            self._contenders[op, winner.get_id()] = contenders
        return self._winners[op, order]

    def _product(self, lane: int, a: Term, b: Term) -> Term:
        """Its low word is that of the operands' low words, whatever the width."""
        width = a.size()
        whole = partial(self._costly, lane, partial(operator.mul))
        low = whole(32, resized(a, 32), resized(b, 32))
        if width <= 32:
            return resized(low, width)
        product = whole(width, a, b)
        self.facts[lane].append(resized(product, 32) == low)
        return product

    def _call(self, node: Call, lane: int, args: list[Term]) -> Term:
        fixed = tuple(None if isinstance(x, Node) else x for x in node.arguments)
        if not is_translated(node):
            return self._applied(lane, (node.primitive, fixed), node.width, args)

        def circuit(*operands: Term) -> Term:
            given = iter(operands)
            arguments = [
                next(given) if x is None else FORMATS[x.name] if isinstance(x, Type) else x
                for x in fixed
            ]
            costly = [partial(self._costly, lane)] if node.primitive in COSTLY else []
            return resized(TRANSLATIONS[node.primitive](*costly, *arguments), node.width)

        if node.primitive in COSTLY:
            return circuit(*args)
        return self.shop.applied((node.primitive, fixed, node.width), circuit, args)

    def _costly(self, lane: int, circuit: partial[Term], width: int, *operands: Term) -> Term:
        self.circuits += 1
        known = circuit if self.exact else None
        return self._applied(lane, (circuit.func, circuit.args), width, operands, known, True)

    def _applied(
        self,
        lane: int,
        function: Hashable,
        width: int,
        operands: Sequence[Term],
        circuit: Callable[..., Term] | None = None,
        commutes: bool = False,
    ) -> Term:
        """A function's result, with the fact that equal operands give equal results."""
        operands = list(operands) if self.exact else [z3.simplify(x) for x in operands]
        if commutes:
            operands[:2] = sorted(operands[:2], key=lambda x: x.get_id())
        function = (function, width, *(x.size() for x in operands))
        key = (function, *(x.get_id() for x in operands))
        if key not in self._results:
            result = (
                self.shop.applied(function, circuit, operands) if circuit else self._variable(width)
            )
            orders = [operands, *([[*operands[1::-1], *operands[2:]]] if commutes else [])]
            for other in self._related[function, lane][-_RELATED_CALLS:]:
                same = z3.Or([self._all_equal(order, other.operands) for order in orders])
                self.facts[lane].append(z3.Implies(same, result == other.result))
            self._results[key] = _Application(operands, result)
            self._related[function, lane].append(self._results[key])
        return self._results[key].result

    def _all_equal(self, ours: Iterable[Term], theirs: Iterable[Term]) -> Truth:
        return z3.And(*(a == b for a, b in zip(ours, theirs, strict=True)), self.shop.context)


class WaveReader(Reader):
    """Every lane has its own terms, so moves between lanes are exact."""

    def __init__(self, graph: Graph, shop: Workshop, exact: bool) -> None:
        super().__init__(graph, shop, graph.wave_size, exact)

    def _lane_bits(self, mask: Node) -> list[Term]:
        (word,) = self.read(mask)
        bits = [z3.Extract(n, n, word) for n in range(self.lanes)]
        return list(map(z3.simplify, bits)) if z3.is_bv_value(word) else bits

    def _across_lanes(self, node: Node) -> list[Term]:
        columns = [self._in_each_lane(x) for x in node.args]
        if node.op in (Ops.LANE_ID, Ops.TABLE):
            values = node.values if isinstance(node, Table) else range(self.lanes)
            return [self._number(value, node.width) for value in values]
        if node.op is Ops.BALLOT:
            return [joined(columns[0])]
        if node.op is Ops.SHUFFLE:
            return [_pick(columns[0], index) for index in self._of(node.args[1])]
        if isinstance(node, Call) and node.primitive == SCATTER:
            return [self._received(lane, *columns) for lane in range(self.lanes)]
        return self._unknown(node)

    def _received(self, lane: int, *columns: list[Term]) -> Term:
        result = self._number(0, 32)
        for value, destination, active in zip(*columns, strict=True):
            if not z3.is_bv_value(destination) or destination.as_long() == lane:
                result = z3.If(z3.And(active == 1, destination == lane), value, result)
        return result


class LaneReader(Reader):
    """One lane, whose number is free. Whatever comes from other lanes is unknown.

    `active` is its bit of `exec_mask`. With that fixed, most writes under EXEC are plain.
    """

    def __init__(
        self, graph: Graph, shop: Workshop, exact: bool, exec_mask: Node, active: bool
    ) -> None:
        super().__init__(graph, shop, 1, exact)
        self.lane = self._variable((graph.wave_size - 1).bit_length())
        self._own: dict[Node, Term] = {}  # the lane's bit of each mask
        bit = self._number(active, 1)
        self.facts[0].append(self._lane_bits(exec_mask)[0] == bit)
        self._own[exec_mask] = bit

    def _bit_of(self, word: Term) -> Term:
        return resized(z3.LShR(word, resized(self.lane, word.size())), 1)

    def _lane_bits(self, mask: Node) -> list[Term]:
        self.read(mask)
        return [self._own_bit(mask)]

    def _own_bit(self, mask: Node) -> Term:
        if mask in self._own:
            return self._own[mask]
        if mask.is_const(0) or mask.is_const(-1):
            return self._number(mask.is_const(-1), 1)
        return self._bit_of(self._of(mask)[0])

    def _translated(self, node: Node) -> list[Term]:
        """Follows the lane's bit through logic on masks, which spares the solver the shifts."""
        if node.width == self.graph.wave_size and node.spread < PER_LANE:
            if node.op in _BITWISE:
                self._own[node] = _BITWISE[node.op](*map(self._own_bit, node.args))
            elif node.op is Ops.SELECT:
                sides = map(self._own_bit, node.args[1:])
                self._own[node] = _select(self._of(node.args[0])[0], *sides)
            elif node.op in (Ops.BALLOT, Ops.SEXT) and node.args[0].width == 1:
                self._own[node] = self._of(node.args[0])[0]
        return super()._translated(node)

    def _across_lanes(self, node: Node) -> list[Term]:
        if node.op is Ops.LANE_ID:
            return [resized(self.lane, 32)]
        if isinstance(node, Table):
            return [_pick([self._number(x, node.width) for x in node.values], self.lane)]
        (result,) = self._unknown(node)
        if node.op is Ops.BALLOT:
            self.facts[0].append(self._bit_of(result) == self._own[node])
        return [result]

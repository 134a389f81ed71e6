"""Builds the graph that pseudocode is elaborated to, and simplifies it on the way."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from enum import StrEnum
from itertools import chain
from typing import TypeVar

from wavesim.pcode.nodes import (
    CONSTANT,
    PER_LANE,
    PER_WAVE,
    UNIFORM,
    Argument,
    Call,
    Const,
    Effect,
    Element,
    Extract,
    Function,
    Input,
    Node,
    Ops,
    RegisterId,
    Spread,
    Table,
    nodes_in,
    ones,
    signed,
)

N = TypeVar("N", bound=Node)

_FOLD: dict[Ops, Callable[[int, int, int], int]] = {
    Ops.ADD: lambda a, b, _: a + b,
    Ops.SUB: lambda a, b, _: a - b,
    Ops.MUL: lambda a, b, _: a * b,
    Ops.UDIV: lambda a, b, _: a // b if b else 0,
    Ops.UREM: lambda a, b, _: a % b if b else 0,
    Ops.AND: lambda a, b, _: a & b,
    Ops.OR: lambda a, b, _: a | b,
    Ops.XOR: lambda a, b, _: a ^ b,
    Ops.SHL: lambda a, b, width: a << min(b, width),
    Ops.LSHR: lambda a, b, _: a >> b,
    Ops.ASHR: lambda a, b, width: signed(a, width) >> b,
    Ops.UMIN: lambda a, b, _: min(a, b),
    Ops.UMAX: lambda a, b, _: max(a, b),
    Ops.SMIN: lambda a, b, width: min(signed(a, width), signed(b, width)),
    Ops.SMAX: lambda a, b, width: max(signed(a, width), signed(b, width)),
}
_COMPARE = {Ops.EQ: operator.eq, Ops.NE: operator.ne, Ops.ULT: operator.lt, Ops.ULE: operator.le}
_UNSIGNED = {Ops.SLT: Ops.ULT, Ops.SLE: Ops.ULE}
_OPPOSITE = {
    Ops.EQ: Ops.NE,
    Ops.NE: Ops.EQ,
    Ops.ULT: Ops.ULE,
    Ops.ULE: Ops.ULT,
    Ops.SLT: Ops.SLE,
    Ops.SLE: Ops.SLT,
}
_EQUALITIES = frozenset([Ops.EQ, Ops.NE])
_COMMUTES = frozenset(
    [Ops.ADD, Ops.MUL, Ops.AND, Ops.OR, Ops.XOR, Ops.UMIN, Ops.UMAX, Ops.SMIN, Ops.SMAX]
)
_BITWISE = frozenset([Ops.AND, Ops.OR, Ops.XOR])
_SHIFTS = frozenset([Ops.SHL, Ops.LSHR, Ops.ASHR])
_CARRY_UPWARD = frozenset([Ops.ADD, Ops.SUB, Ops.MUL])
_ZERO_ABSORBS = frozenset([Ops.AND, Ops.MUL, Ops.UMIN, Ops.UDIV, Ops.UREM])
_SIGNED = frozenset([Ops.ASHR, Ops.SMIN, Ops.SMAX])

# How many low bits of a result can be set, from its arguments.
_BITS: dict[Ops, Callable[..., int]] = {
    **dict.fromkeys([Ops.ZEXT, Ops.UDIV, Ops.UREM, Ops.SHUFFLE], lambda a, *_: a.bits),
    **dict.fromkeys([Ops.AND, Ops.UMIN], lambda a, b: min(a.bits, b.bits)),
    **dict.fromkeys([Ops.OR, Ops.XOR, Ops.UMAX], lambda a, b: max(a.bits, b.bits)),
    Ops.SELECT: lambda _, a, b: max(a.bits, b.bits),
    Ops.ADD: lambda a, b: max(a.bits, b.bits) + 1,
    Ops.MUL: lambda a, b: a.bits + b.bits,
    Ops.SHL: lambda a, b: a.bits + b.value if isinstance(b, Const) else a.width,
    Ops.LSHR: lambda a, b: a.bits - b.value if isinstance(b, Const) else a.bits,
}


class Graph:
    """A `lone` graph is for a single wave, whose scalar results can all be plain integers."""

    def __init__(self, wave_size: int, lone: bool = False) -> None:
        self.wave_size, self.lone = wave_size, lone
        self.lone_matters = False
        self.nodes: dict[Hashable, Node] = {}
        self.effects: list[Effect] = []
        self._extracts: dict[tuple[Node, int, int], Node] = {}
        self.crosses_lanes = False  # whether a lane may see the values of an inactive one
        self.true, self.false = self.const(1, 1), self.const(0, 1)

    def _made(
        self,
        kind: type[N],
        op: Ops,
        width: int,
        args: tuple[Node, ...],
        spread: Spread | None,
        bits: int,
        *payload: Hashable,
    ) -> N:
        """With no `spread`, it is the widest of the arguments'."""
        key = (op, width, args, payload)
        node = self.nodes.get(key)
        if node is None:
            spread = max([UNIFORM, *[arg.spread for arg in args]]) if spread is None else spread
            node = self.nodes[key] = kind(op, width, args, spread, len(self.nodes), bits, *payload)
        return node  # type: ignore[return-value]

    def node(
        self, op: Ops, width: int, args: tuple[Node, ...], spread: Spread | None = None
    ) -> Node:
        """An operation that has nothing but arguments, as it is."""
        bits = min(width, _BITS[op](*args)) if op in _BITS else width
        return self._made(Node, op, width, args, spread, bits)

    def input(self, register: RegisterId, width: int, spread: Spread) -> Node:
        return self._made(Input, Ops.INPUT, width, (), spread, width, register)

    def element(self, words: Node, position: int, width: int = 32) -> Node:
        return self._made(Element, Ops.ELEMENT, width, (words,), None, width, position)

    def call(
        self, name: str, width: int, arguments: Sequence[Argument], spread: Spread | None = None
    ) -> Call:
        args = nodes_in(arguments)
        return self._made(Call, Ops.CALL, width, args, spread, width, name, tuple(arguments))

    def effect(
        self,
        service: StrEnum,
        *arguments: Argument,
        width: int = 0,
        spread: Spread = PER_LANE,
        record: Callable[..., Effect] = Effect,
    ) -> Effect:
        args, index = nodes_in(arguments), len(self.nodes)
        node = self.nodes[index] = record(
            Ops.EFFECT, width, args, spread, index, width, service, arguments
        )
        self.effects.append(node)
        return node

    def parameter(self, width: int) -> Node:
        index = len(self.nodes)
        return self.nodes.setdefault(index, Node(Ops.PARAMETER, width, (), PER_LANE, index, width))

    def function(self, parameters: tuple[Node, ...], result: Node) -> Node:
        return self._made(Function, Ops.FUNCTION, 0, (), PER_LANE, 0, parameters, result)

    def rewritten(self, node: Node, new: Callable[[Node], Node]) -> Node:
        """The same pure operation on other arguments."""
        args = tuple(map(new, node.args))
        if isinstance(node, Call):
            arguments = [
                tuple(map(new, x)) if isinstance(x, tuple) else new(x) if isinstance(x, Node) else x
                for x in node.arguments
            ]
            return self.call(node.primitive, node.width, arguments)
        if isinstance(node, Extract):
            return self._extract(args[0], node.low, node.width)
        if isinstance(node, Element):
            return self.element(args[0], node.position, node.width)
        return self.node(node.op, node.width, args)

    def per_wave(self) -> Spread:
        """The spread of a value that each wave has one of."""
        self.lone_matters = True
        return UNIFORM if self.lone else PER_WAVE

    def const(self, value: int, width: int) -> Node:
        value &= (1 << width) - 1
        return self.nodes.get((width, value)) or self.nodes.setdefault(
            (width, value),
            Const(Ops.CONST, width, (), CONSTANT, len(self.nodes), value.bit_length(), value),
        )

    # Arithmetic

    def binary(self, op: Ops, a: Node, b: Node) -> Node:
        """Both have the result's width, but for a shift count. Shifting everything out is valid."""
        if isinstance(a, Const) and isinstance(b, Const):
            return self.const(_FOLD[op](a.value, b.value, a.width), a.width)
        if op in _SHIFTS:
            b = self._shift_count(b, a.width)
        if a.width == 1 and op not in _BITWISE:  # booleans have no arithmetic
            sign = op in _SIGNED
            return self.extract(self.binary(op, *(self.resize(x, 32, sign) for x in (a, b))), 0, 1)
        if op in _COMMUTES and (a.spread, a.index) < (b.spread, b.index):
            a, b = b, a
        simpler = self._with_constant(op, a, b.value) if isinstance(b, Const) else None
        if simpler is None and op in _BITWISE:
            simpler = self._bitwise(op, a, b)
        if simpler is None and a.is_const(0) and (op in _SHIFTS or op is Ops.MUL):
            simpler = a
        return simpler or self.node(op, a.width, (a, b))

    def _shift_count(self, count: Node, width: int) -> Node:
        """A small 32-bit number that shifts as far, so that no later pass meets a huge one."""
        if count.bits > max(7, width.bit_length()):
            count = self.binary(Ops.UMIN, count, self.const(width, count.width))
        return self.resize(count, 32)

    def _with_constant(self, op: Ops, a: Node, value: int) -> Node | None:
        width = a.width
        if value == 0 and op not in (Ops.SMIN, Ops.SMAX):
            return self.const(0, width) if op in _ZERO_ABSORBS else a
        if op is Ops.SUB:
            return self.binary(Ops.ADD, a, self.const(-value, width))
        if op is Ops.MUL and value.bit_count() == 1:
            return self.binary(Ops.SHL, a, self.const(value.bit_length() - 1, 32))
        if op is Ops.AND and value & ones(a.bits) == ones(a.bits):
            return a
        if op in (Ops.OR, Ops.XOR) and value == ones(width):
            return self.invert(a) if op is Ops.XOR else self.const(value, width)
        if (op is Ops.SHL and value >= width) or (op is Ops.LSHR and value >= a.bits):
            return self.const(0, width)
        if op is Ops.ASHR and a.bits < width:
            return self.binary(Ops.LSHR, a, self.const(value, 32))
        if op is a.op and op in _COMMUTES and isinstance(a.args[1], Const):
            return self.binary(op, a.args[0], self.binary(op, a.args[1], self.const(value, width)))
        return None

    def _bitwise(self, op: Ops, a: Node, b: Node) -> Node | None:
        if a is b:
            return self.const(0, a.width) if op is Ops.XOR else a
        if b in a.args and op is a.op is Ops.AND:
            return a
        if a in b.args and op is b.op is Ops.AND:
            return b
        return None

    def invert(self, a: Node) -> Node:
        if isinstance(a, Const):
            return self.const(~a.value, a.width)
        if a.op is Ops.NOT:
            return a.args[0]
        if a.op in _OPPOSITE:
            return self.compare(_OPPOSITE[a.op], a.args[1], a.args[0])
        return self.node(Ops.NOT, a.width, (a,))

    def compare(self, op: Ops, a: Node, b: Node) -> Node:
        if op in _UNSIGNED and max(a.bits, b.bits) < a.width:
            op = _UNSIGNED[op]
        sign, test = op in _UNSIGNED, _COMPARE[_UNSIGNED.get(op, op)]
        if a is b:
            return self.const(test(0, 0), 1)
        if isinstance(a, Const) and isinstance(b, Const):
            x, y = (signed(x.value, x.width) if sign else x.value for x in (a, b))
            return self.const(test(x, y), 1)
        if a.width == 1 and op not in _EQUALITIES:
            return self.compare(op, *(self.resize(x, 32, sign) for x in (a, b)))
        if op in _EQUALITIES and isinstance(a, Const):
            a, b = b, a
        if isinstance(b, Const) and not sign:
            if b.value >> a.bits:
                return self.const(op is not Ops.EQ, 1)
            if a.op is Ops.ZEXT and (a.args[0].width > 1 or op in _EQUALITIES):
                return self.compare(op, a.args[0], self.const(b.value, a.args[0].width))
            if a.width == 1 and op in _EQUALITIES:
                return a if b.value == (op is Ops.EQ) else self.invert(a)
        return self.node(op, 1, (a, b))

    def select(self, condition: Node, then: Node, otherwise: Node) -> Node:
        if then is otherwise:
            return then
        if isinstance(condition, Const):
            return then if condition.value else otherwise
        if condition.op is Ops.NOT:
            return self.select(condition.args[0], otherwise, then)
        if then.is_const(1) and otherwise.is_const(0):
            return self.resize(condition, then.width)
        if then.width == 1:
            chosen = self.binary(Ops.AND, condition, then)
            return self.binary(
                Ops.OR, chosen, self.binary(Ops.AND, self.invert(condition), otherwise)
            )
        return self.node(Ops.SELECT, then.width, (condition, then, otherwise))

    # Widths

    def resize(self, a: Node, width: int, sign: bool = False) -> Node:
        if width <= a.width:
            return self.extract(a, 0, width)
        if isinstance(a, Const):
            return self.const(signed(a.value, a.width) if sign else a.value, width)
        op = Ops.SEXT if sign and a.bits == a.width else Ops.ZEXT
        return self.node(op, width, a.args if a.op is op else (a,))

    def extract(self, a: Node, low: int, width: int) -> Node:
        """Bits past the top of `a` are zero."""
        if low == 0 and width == a.width:
            return a
        if low >= a.bits or isinstance(a, Const):
            return self.const(a.value >> low if isinstance(a, Const) else 0, width)
        if low + width > a.width:
            return self.resize(self.extract(a, low, a.width - low), width)
        key = (a, low, width)
        if key not in self._extracts:  # without this, shared parts are narrowed again and again
            narrowed = self._narrowed(a, low, width)
            self._extracts[key] = narrowed or self._extract(a, low, width)
        return self._extracts[key]

    def _extract(self, a: Node, low: int, width: int) -> Node:
        return self._made(Extract, Ops.EXTRACT, width, (a,), None, min(width, a.bits - low), low)

    def _narrowed(self, a: Node, low: int, width: int) -> Node | None:
        """The same bits, from the parts of `a` that they depend on."""
        op, args = a.op, a.args
        if isinstance(a, Extract):
            return self.extract(args[0], a.low + low, width)
        if op is Ops.ZEXT or (op is Ops.SEXT and low + width <= args[0].width):
            return self.extract(args[0], low, width)
        if op is Ops.SEXT and low == 0:
            return self.resize(args[0], width, True)
        if op is Ops.CONCAT:
            return self._from_parts(args, low, width)
        if op in (Ops.LSHR, Ops.ASHR) and isinstance(args[1], Const):
            start = low + args[1].value
            return self.extract(args[0], start, width) if start + width <= a.width else None
        if a.width > 64 and op is Ops.SELECT:
            return self.select(args[0], *(self.extract(x, low, width) for x in args[1:]))
        if not (width <= 32 < a.width or width <= 64 < a.width):
            return None
        if op is Ops.NOT:
            return self.invert(self.extract(args[0], low, width))
        # Narrowing a long chain would compute it twice, so only widened values are narrowed.
        cheap = a.width > 64 or all(map(_is_widened, args))
        if cheap and (op in _BITWISE or (op in _CARRY_UPWARD and low == 0)):
            return self.binary(op, *(self.extract(x, low, width) for x in args))
        return None

    def _from_parts(self, parts: Sequence[Node], low: int, width: int) -> Node:
        pieces, start = [], 0
        for part in parts:
            first, end = max(low, start), min(low + width, start + part.width)
            if first < end:
                pieces.append(self.extract(part, first - start, end - first))
            start += part.width
        return self.concat(pieces)

    def concat(self, parts: Sequence[Node]) -> Node:
        """The least significant part comes first."""
        merged: list[Node] = []
        pieces = (whole.args if whole.op is Ops.CONCAT else (whole,) for whole in parts)
        for part in chain.from_iterable(pieces):
            joined = self._joined(merged[-1], part) if merged else None
            if joined:
                merged[-1] = joined
            else:
                merged.append(part)
        width = sum(part.width for part in merged)
        if len(merged) > 1 and merged[-1].is_const(0):
            return self.resize(self.concat(merged[:-1]), width)
        return merged[0] if len(merged) == 1 else self.node(Ops.CONCAT, width, tuple(merged))

    def _joined(self, low: Node, high: Node) -> Node | None:
        width = low.width + high.width
        if isinstance(low, Const) and isinstance(high, Const):
            return self.const(low.value | high.value << low.width, width)
        if isinstance(high, Extract) and high.low >= low.width:
            whole, start = high.args[0], high.low - low.width
            if self.extract(whole, start, low.width) is low:
                return self.extract(whole, start, width)
        if high.op is Ops.ASHR and high.args[0] is low and high.args[1].is_const(low.width - 1):
            return self.resize(low, width, True)
        return self._wide_sum(low, high) if low.op is Ops.ADD and low.width == high.width else None

    def _wide_sum(self, low: Node, high: Node) -> Node | None:
        """Two halves that were added with a carry, as one sum. Addresses are made this way."""
        terms = _terms(high, depth=2)
        carries = [
            self.resize(self.compare(Ops.ULT, low, addend), low.width) for addend in low.args
        ]
        carry = next((term for term in terms if term in carries), None)
        if carry is None or len(terms) > 3:
            return None
        terms.remove(carry)
        terms += [self.const(0, low.width)] * (2 - len(terms))
        lows, highs = (sorted(x, key=lambda node: node.spread) for x in (low.args, terms))
        if lows[0].spread < PER_WAVE and isinstance(highs[0], Const) and highs[1].spread == UNIFORM:
            highs.reverse()  # keep the halves of a base that all lanes share together
        return self.binary(Ops.ADD, *map(self.concat, zip(lows, highs, strict=True)))

    def insert(self, whole: Node, low: int, part: Node) -> Node:
        end = low + part.width
        below = [self.extract(whole, 0, low)] if low else []
        above = [self.extract(whole, end, whole.width - end)] if end < whole.width else []
        return self.concat([*below, part, *above])

    def words(self, a: Node) -> tuple[Node, ...]:
        return tuple(self.extract(a, low, 32) for low in range(0, a.width, 32))

    # Lanes

    def lane_id(self) -> Node:
        return self._made(Node, Ops.LANE_ID, 32, (), PER_LANE, (self.wave_size - 1).bit_length())

    def table(self, values: Sequence[int], width: int) -> Node:
        """A constant for each lane."""
        if len(set(values)) == 1:
            return self.const(values[0], width)
        bits = min(width, max(values).bit_length())
        return self._made(Table, Ops.TABLE, width, (), PER_LANE, bits, tuple(values))

    def ballot(self, bit: Node) -> Node:
        """The mask whose bit n is lane n's `bit`."""
        if bit.op is Ops.LANES:
            return bit.args[0]
        if bit.spread < PER_LANE:
            return self.resize(bit, self.wave_size, True)
        return self.node(Ops.BALLOT, self.wave_size, (bit,), self.per_wave())

    def lanes(self, mask: Node) -> Node:
        """Each lane's own bit of a mask."""
        mask = self.resize(mask, self.wave_size)
        if mask.op is Ops.BALLOT:
            return mask.args[0]
        if mask.is_const(0) or mask.is_const(-1):
            return self.extract(mask, 0, 1)
        if mask.spread < PER_LANE:
            return self.node(Ops.LANES, 1, (mask,), PER_LANE)
        if mask.op is Ops.SELECT:
            return self.select(mask.args[0], *map(self.lanes, mask.args[1:]))
        return self.extract(self.binary(Ops.LSHR, mask, self.lane_id()), 0, 1)

    def shuffle(self, value: Node, lane: Node) -> Node:
        """What `value` is in another lane, whose number wraps at the wave size."""
        self.crosses_lanes |= lane.op is not Ops.LANE_ID
        if value.spread < PER_LANE or lane.op is Ops.LANE_ID:
            return value
        if value.width > 64:
            return self.concat([self.shuffle(word, lane) for word in self.words(value)])
        lane = self.binary(Ops.AND, self.resize(lane, 32), self.const(self.wave_size - 1, 32))
        spread = PER_LANE if lane.spread == PER_LANE else self.per_wave()
        return self.node(Ops.SHUFFLE, value.width, (value, lane), spread)

    def first_lane(self, value: Node) -> Node:
        return self.shuffle(value, self.const(0, 32))


def _is_widened(node: Node) -> bool:
    """Whether its low word is at hand, or is a product of two that are."""
    factors = node.args if node.op is Ops.MUL else [node]
    return all(x.op in (Ops.ZEXT, Ops.SEXT, Ops.CONST, Ops.CONCAT) for x in factors)


def _terms(node: Node, depth: int) -> list[Node]:
    if node.op is not Ops.ADD or not depth:
        return [node]
    return [term for arg in node.args for term in _terms(arg, depth - 1)]

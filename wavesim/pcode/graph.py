"""Elaborated pseudocode: a graph of bit vectors, simplified as it is built.

Nodes have a width but no type; signedness is in the operation. Equal nodes are one object.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from typing import Any

# How widely a value can differ.
CONSTANT, UNIFORM, PER_WAVE, PER_LANE = range(4)


class Node:
    __slots__ = ("args", "bits", "data", "index", "op", "spread", "width")

    def __init__(
        self, op: str, width: int, args: tuple[Node, ...], data: Any, spread: int, index: int
    ) -> None:
        self.op, self.width, self.args, self.data, self.spread = op, width, args, data, spread
        self.index = index  # arguments and earlier effects have lower ones
        self.bits = width  # all bits from this one up are known to be zero

    def is_const(self, value: int) -> bool:
        return self.op == "const" and self.data == value & ones(self.width)

    def __repr__(self) -> str:
        data = [] if self.data is None else [repr(self.data)]
        return f"{self.op}{self.width}({', '.join([*map(repr, self.args), *data])})"


def ones(width: int) -> int:
    return (1 << width) - 1


def signed(value: int, width: int) -> int:
    return value - (value >> (width - 1) << width)


_FOLD: dict[str, Callable[[int, int, int], int]] = {
    "add": lambda a, b, _: a + b,
    "sub": lambda a, b, _: a - b,
    "mul": lambda a, b, _: a * b,
    "udiv": lambda a, b, _: a // b if b else 0,
    "urem": lambda a, b, _: a % b if b else 0,
    "and": lambda a, b, _: a & b,
    "or": lambda a, b, _: a | b,
    "xor": lambda a, b, _: a ^ b,
    "shl": lambda a, b, width: a << min(b, width),
    "lshr": lambda a, b, _: a >> b,
    "ashr": lambda a, b, width: signed(a, width) >> b,
    "umin": lambda a, b, _: min(a, b),
    "umax": lambda a, b, _: max(a, b),
    "smin": lambda a, b, width: min(signed(a, width), signed(b, width)),
    "smax": lambda a, b, width: max(signed(a, width), signed(b, width)),
}
_COMPARE = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le}
_OPPOSITE = {"eq": "ne", "ne": "eq", "ult": "ule", "ule": "ult", "slt": "sle", "sle": "slt"}
_COMMUTES = frozenset(["add", "mul", "and", "or", "xor", "umin", "umax", "smin", "smax"])
_BITWISE = frozenset(["and", "or", "xor"])
_SHIFTS = frozenset(["shl", "lshr", "ashr"])
_CARRY_UPWARD = frozenset(["add", "sub", "mul"])


class Graph:
    """A `lone` graph is for a single wave, whose scalar results can all be plain integers."""

    def __init__(self, wave_size: int, lone: bool = False) -> None:
        self.wave_size, self.lone = wave_size, lone
        self.lone_matters = False
        self.nodes: dict[Hashable, Node] = {}
        self.effects: list[Node] = []
        self._extracts: dict[tuple[Node, int, int], Node] = {}
        self.crosses_lanes = False  # whether a lane may see the values of an inactive one
        self.true, self.false = self.const(1, 1), self.const(0, 1)

    def node(
        self, op: str, width: int, args: tuple[Node, ...], data: Any = None, spread: int = -1
    ) -> Node:
        key = (op, width, args, data)
        node = self.nodes.get(key)
        if node is None:
            if spread < 0:
                spread = max([UNIFORM, *[arg.spread for arg in args]])
            node = self.nodes[key] = Node(op, width, args, data, spread, len(self.nodes))
            node.bits = min(width, _significant_bits(node))
        return node

    def effect(self, op: str, width: int, args: tuple[Node, ...], data: Any, spread: int) -> Node:
        """A node that stays, in its order, whether or not its value is used."""
        node = self.nodes[object()] = Node(op, width, args, data, spread, len(self.nodes))
        self.effects.append(node)
        return node

    def per_wave(self) -> int:
        """The spread of a value that each wave has one of."""
        self.lone_matters = True
        return UNIFORM if self.lone else PER_WAVE

    def const(self, value: int, width: int) -> Node:
        return self.node("const", width, (), value & ((1 << width) - 1), CONSTANT)

    # Arithmetic

    def binary(self, op: str, a: Node, b: Node) -> Node:
        """Both have the result's width, but for a shift count. Shifting everything out is valid."""
        if a.op == b.op == "const":
            return self.const(_FOLD[op](a.data, b.data, a.width), a.width)
        if op in _SHIFTS:
            b = self._shift_count(b, a.width)
        if a.width == 1 and op not in _BITWISE:  # booleans have no arithmetic
            sign = op in ("ashr", "smin", "smax")
            return self.extract(self.binary(op, *(self.resize(x, 32, sign) for x in (a, b))), 0, 1)
        if op in _COMMUTES and (a.spread, a.index) < (b.spread, b.index):
            a, b = b, a
        simpler = self._with_constant(op, a, b.data) if b.op == "const" else None
        if simpler is None and op in _BITWISE:
            simpler = self._bitwise(op, a, b)
        if simpler is None and (op in _SHIFTS or op == "mul") and a.is_const(0):
            simpler = a
        return simpler or self.node(op, a.width, (a, b))

    def _shift_count(self, count: Node, width: int) -> Node:
        """A small 32-bit number that shifts as far, so that no later pass meets a huge one."""
        if count.bits > max(7, width.bit_length()):
            count = self.binary("umin", count, self.const(width, count.width))
        return self.resize(count, 32)

    def _with_constant(self, op: str, a: Node, value: int) -> Node | None:
        width = a.width
        if value == 0 and op not in ("smin", "smax"):
            return self.const(0, width) if op in ("and", "mul", "umin", "udiv", "urem") else a
        if op == "sub":
            return self.binary("add", a, self.const(-value, width))
        if op == "mul" and value.bit_count() == 1:
            return self.binary("shl", a, self.const(value.bit_length() - 1, 32))
        if op == "and" and value & ones(a.bits) == ones(a.bits):
            return a
        if op in ("or", "xor") and value == ones(width):
            return self.invert(a) if op == "xor" else self.const(value, width)
        if (op == "shl" and value >= width) or (op == "lshr" and value >= a.bits):
            return self.const(0, width)
        if op == "ashr" and a.bits < width:
            return self.binary("lshr", a, self.const(value, 32))
        if op == a.op and op in _COMMUTES and a.args[1].op == "const":
            return self.binary(op, a.args[0], self.binary(op, a.args[1], self.const(value, width)))
        return None

    def _bitwise(self, op: str, a: Node, b: Node) -> Node | None:
        if a is b:
            return self.const(0, a.width) if op == "xor" else a
        if op == "and" and (a.op == "and" and b in a.args):
            return a
        if op == "and" and (b.op == "and" and a in b.args):
            return b
        return None

    def invert(self, a: Node) -> Node:
        if a.op == "const":
            return self.const(~a.data, a.width)
        if a.op == "not":
            return a.args[0]
        if a.op in _OPPOSITE:
            return self.compare(_OPPOSITE[a.op], a.args[1], a.args[0])
        return self.node("not", a.width, (a,))

    def compare(self, op: str, a: Node, b: Node) -> Node:
        """`op` is eq, ne, ult, ule, slt or sle."""
        if op[0] == "s" and max(a.bits, b.bits) < a.width:
            op = "u" + op[1:]
        if a is b or a.op == b.op == "const":
            x, y = (0, 0) if a is b else (a.data, b.data)
            if op[0] == "s":
                x, y = signed(x, a.width), signed(y, a.width)
            return self.const(_COMPARE[op[-2:]](x, y), 1)
        if a.width == 1 and op not in ("eq", "ne"):
            return self.compare(op, *(self.resize(x, 32, op[0] == "s") for x in (a, b)))
        if op in ("eq", "ne") and a.op == "const":
            a, b = b, a
        if b.op == "const" and op[0] != "s":
            if b.data >> a.bits:
                return self.const(op != "eq", 1)
            if a.op == "zext" and (a.args[0].width > 1 or op in ("eq", "ne")):
                return self.compare(op, a.args[0], self.const(b.data, a.args[0].width))
            if a.width == 1 and op in ("eq", "ne"):
                return a if b.data == (op == "eq") else self.invert(a)
        return self.node(op, 1, (a, b))

    def select(self, condition: Node, then: Node, otherwise: Node) -> Node:
        if condition.op == "const" or then is otherwise:
            return then if condition.data else otherwise
        if condition.op == "not":
            return self.select(condition.args[0], otherwise, then)
        if then.is_const(1) and otherwise.is_const(0):
            return self.resize(condition, then.width)
        if then.width == 1:
            chosen = self.binary("and", condition, then)
            return self.binary("or", chosen, self.binary("and", self.invert(condition), otherwise))
        return self.node("select", then.width, (condition, then, otherwise))

    # Widths

    def resize(self, a: Node, width: int, sign: bool = False) -> Node:
        if width <= a.width:
            return self.extract(a, 0, width)
        if a.op == "const":
            return self.const(signed(a.data, a.width) if sign else a.data, width)
        op = "sext" if sign and a.bits == a.width else "zext"
        return self.node(op, width, a.args if a.op == op else (a,))

    def extract(self, a: Node, low: int, width: int) -> Node:
        """Bits past the top of `a` are zero."""
        if low == 0 and width == a.width:
            return a
        if low >= a.bits or a.op == "const":
            return self.const(a.data >> low if a.op == "const" else 0, width)
        if low + width > a.width:
            return self.resize(self.extract(a, low, a.width - low), width)
        key = (a, low, width)
        if key not in self._extracts:  # without this, shared parts are narrowed again and again
            narrowed = self._narrowed(a, low, width)
            self._extracts[key] = narrowed or self.node("extract", width, (a,), low)
        return self._extracts[key]

    def _narrowed(self, a: Node, low: int, width: int) -> Node | None:
        """The same bits, from the parts of `a` that they depend on."""
        op, args = a.op, a.args
        if op == "extract":
            return self.extract(args[0], a.data + low, width)
        if op == "zext" or (op == "sext" and low + width <= args[0].width):
            return self.extract(args[0], low, width)
        if op == "sext" and low == 0:
            return self.resize(args[0], width, True)
        if op == "concat":
            return self._from_parts(args, low, width)
        if op in ("lshr", "ashr") and args[1].op == "const":
            inside = low + args[1].data + width <= a.width
            return self.extract(args[0], low + args[1].data, width) if inside else None
        if a.width > 64 and op == "select":
            return self.select(args[0], *(self.extract(x, low, width) for x in args[1:]))
        if not (width <= 32 < a.width or width <= 64 < a.width):
            return None
        if op == "not":
            return self.invert(self.extract(args[0], low, width))
        # Narrowing a long chain would compute it twice, so only widened values are narrowed.
        cheap = a.width > 64 or all(x.op in ("zext", "sext", "const") for x in args)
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
        pieces = (whole.args if whole.op == "concat" else (whole,) for whole in parts)
        for part in chain.from_iterable(pieces):
            joined = self._joined(merged[-1], part) if merged else None
            if joined:
                merged[-1] = joined
            else:
                merged.append(part)
        width = sum(part.width for part in merged)
        if len(merged) > 1 and merged[-1].is_const(0):
            return self.resize(self.concat(merged[:-1]), width)
        return merged[0] if len(merged) == 1 else self.node("concat", width, tuple(merged))

    def _joined(self, low: Node, high: Node) -> Node | None:
        width = low.width + high.width
        if low.op == high.op == "const":
            return self.const(low.data | high.data << low.width, width)
        if high.op == "extract" and high.data >= low.width:
            whole, start = high.args[0], high.data - low.width
            if self.extract(whole, start, low.width) is low:
                return self.extract(whole, start, width)
        if high.op == "ashr" and high.args[0] is low and high.args[1].is_const(low.width - 1):
            return self.resize(low, width, True)
        return self._wide_sum(low, high) if low.op == "add" and low.width == high.width else None

    def _wide_sum(self, low: Node, high: Node) -> Node | None:
        """Two halves that were added with a carry, as one sum. Addresses are made this way."""
        terms = _terms(high, depth=2)
        carries = [self.resize(self.compare("ult", low, addend), low.width) for addend in low.args]
        carry = next((term for term in terms if term in carries), None)
        if carry is None or len(terms) > 3:
            return None
        terms.remove(carry)
        terms += [self.const(0, low.width)] * (2 - len(terms))
        lows, highs = (sorted(x, key=lambda node: node.spread) for x in (low.args, terms))
        if lows[0].spread < PER_WAVE and highs[0].op == "const" and highs[1].spread == UNIFORM:
            highs.reverse()  # keep the halves of a base that all lanes share together
        return self.binary("add", *map(self.concat, zip(lows, highs, strict=True)))

    def insert(self, whole: Node, low: int, part: Node) -> Node:
        end = low + part.width
        below = [self.extract(whole, 0, low)] if low else []
        above = [self.extract(whole, end, whole.width - end)] if end < whole.width else []
        return self.concat([*below, part, *above])

    def words(self, a: Node) -> tuple[Node, ...]:
        return tuple(self.extract(a, low, 32) for low in range(0, a.width, 32))

    # Lanes

    def lane_id(self) -> Node:
        return self.node("lane_id", 32, (), self.wave_size, PER_LANE)

    def table(self, values: Sequence[int], width: int) -> Node:
        """A constant for each lane."""
        if len(set(values)) == 1:
            return self.const(values[0], width)
        return self.node("table", width, (), tuple(values), PER_LANE)

    def ballot(self, bit: Node) -> Node:
        """The mask whose bit n is lane n's `bit`."""
        if bit.op == "lanes":
            return bit.args[0]
        if bit.spread < PER_LANE:
            return self.resize(bit, self.wave_size, True)
        return self.node("ballot", self.wave_size, (bit,), None, self.per_wave())

    def lanes(self, mask: Node) -> Node:
        """Each lane's own bit of a mask."""
        mask = self.resize(mask, self.wave_size)
        if mask.op == "ballot":
            return mask.args[0]
        if mask.is_const(0) or mask.is_const(-1):
            return self.const(mask.data, 1)
        if mask.spread < PER_LANE:
            return self.node("lanes", 1, (mask,), None, PER_LANE)
        if mask.op == "select":
            return self.select(mask.args[0], *map(self.lanes, mask.args[1:]))
        return self.extract(self.binary("lshr", mask, self.lane_id()), 0, 1)

    def shuffle(self, value: Node, lane: Node) -> Node:
        """What `value` is in another lane, whose number wraps at the wave size."""
        self.crosses_lanes |= lane.op != "lane_id"
        if value.spread < PER_LANE or lane.op == "lane_id":
            return value
        if value.width > 64:
            return self.concat([self.shuffle(word, lane) for word in self.words(value)])
        lane = self.binary("and", self.resize(lane, 32), self.const(self.wave_size - 1, 32))
        spread = PER_LANE if lane.spread == PER_LANE else self.per_wave()
        return self.node("shuffle", value.width, (value, lane), None, spread)


def _terms(node: Node, depth: int) -> list[Node]:
    if node.op != "add" or not depth:
        return [node]
    return [term for arg in node.args for term in _terms(arg, depth - 1)]


def reachable(roots: Iterable[Node], stop: Iterable[Node] = ()) -> list[Node]:
    """The nodes that `roots` need, in an order in which they can be computed."""
    seen, stack = set(stop), list(roots)
    found = []
    while stack:
        node = stack.pop()
        if node not in seen and node.op != "const":
            seen.add(node)
            found.append(node)
            stack += node.args
    return sorted(found, key=lambda node: node.index)


def _significant_bits(node: Node) -> int:
    op, args = node.op, node.args
    if op == "const":
        return int(node.data.bit_length())
    if op == "table":
        return int(max(node.data)).bit_length()
    if op == "lane_id":
        return int(node.data - 1).bit_length()
    if op in ("zext", "udiv", "urem", "shuffle"):
        return args[0].bits
    if op in ("and", "umin"):
        return min(args[0].bits, args[1].bits)
    if op in ("or", "xor", "umax", "select", "add"):
        return max(args[-2].bits, args[-1].bits) + (op == "add")
    if op == "mul":
        return args[0].bits + args[1].bits
    if op == "extract":
        return int(args[0].bits - node.data)
    if op in ("shl", "lshr") and args[1].op == "const":
        return int(args[0].bits + (args[1].data if op == "shl" else -args[1].data))
    return args[0].bits if op == "lshr" else node.width

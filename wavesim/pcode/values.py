"""What pseudocode expressions evaluate to, and the typing rules of casts and operators."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wavesim.errors import PseudocodeError
from wavesim.numerics.formats import FORMATS, encode
from wavesim.pcode.graph import Graph
from wavesim.pcode.nodes import PER_LANE, Argument, Const, Node, Ops, signed
from wavesim.pcode.types import BIT, F64, MAX_WIDTH, MAX_WORKING_WIDTH, Type, integer


class Value(NamedTuple):
    node: Node
    type: Type


@dataclass(eq=False, repr=False)
class Choice:
    """One of two plain numbers. Like them, it takes the type of what it meets.

    Branches in a loop make choices that share their parts, so nothing may walk one as a tree.
    """

    condition: Node
    then: Plain
    otherwise: Plain
    casts: dict[Type, Value] = field(default_factory=dict)

    def __post_init__(self) -> None:
        leaves = _leaves(self.then) + _leaves(self.otherwise)
        floats = [leaf for leaf in leaves if isinstance(leaf, float)]
        self.leaves = floats[:1] or [min(leaves), max(leaves)]  # all that its type depends on


Plain = int | float | Choice

# A Value or a Plain; or a Type, a string, a list, a record (a dict), a function or a External.
Item = Any


class External:
    """Something outside the pseudocode's variables, such as memory or the register file."""

    def at(self, position: Item) -> Item:
        raise PseudocodeError("this cannot be indexed")

    def member(self, name: str) -> Item:
        raise PseudocodeError(f"this has no member {name}")

    def read(self, view: Type | None, guard: Node) -> Item:
        raise PseudocodeError("this cannot be read")

    def write(self, value: Value, guard: Node) -> None:
        raise PseudocodeError("this cannot be written")


def _power(a: Any, b: Any) -> Any:
    if isinstance(a, int) and b > 0 and (abs(a).bit_length() - 1) * b > MAX_WORKING_WIDTH:
        raise OverflowError
    return a**b


def _quotient(a: Any, b: Any) -> Any:
    return a // b if isinstance(a + b, int) else a / b


_PLAIN: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda a, b: a << min(b, MAX_WIDTH),
    ">>": operator.rshift,
    "**": _power,
    "min": min,
    "max": max,
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
}
_INTEGER = {"+": Ops.ADD, "-": Ops.SUB, "*": Ops.MUL, "&": Ops.AND, "|": Ops.OR, "^": Ops.XOR}
_BY_SIGN = {  # unsigned, and then signed
    "min": (Ops.UMIN, Ops.SMIN),
    "max": (Ops.UMAX, Ops.SMAX),
    "<": (Ops.ULT, Ops.SLT),
    "<=": (Ops.ULE, Ops.SLE),
}
_FLOAT = {"+": "add", "-": "sub", "*": "mul", "/": "div"}
_FLOAT_TESTS = {"==": "equal", "<": "less", "<=": "less_equal"}
_TESTS = frozenset(["==", "!=", "<>", "<", "<=", ">", ">="])


def _plain(symbol: str, a: float, b: float) -> int | float:
    with suppress(ArithmeticError, TypeError, ValueError):
        result = _PLAIN[symbol](a, b)
        if isinstance(result, float):
            return result
        if isinstance(result, int) and result.bit_length() < MAX_WORKING_WIDTH:
            return result
    raise PseudocodeError(f"{symbol} has no value for these numbers, or too large a one")


def _leaves(item: Plain) -> list[int | float]:
    return item.leaves if isinstance(item, Choice) else [item]


def _holds(type: Type, number: int, wrapping: bool) -> bool:
    """Whether a type has the number, or with `wrapping` at least its bits."""
    low = -(1 << type.width - 1) if type.signed or wrapping else 0
    return low <= number < 1 << type.width - (type.signed and not wrapping)


def constant(item: Item) -> int:
    """An integer that must be known while compiling."""
    if isinstance(item, Value) and isinstance(item.node, Const) and not item.type.is_float:
        return signed(item.node.value, item.type.width) if item.type.signed else item.node.value
    if not isinstance(item, int):
        raise PseudocodeError("this must be an integer that is known when compiling")
    return item


def is_constant(item: Item) -> bool:
    return isinstance(item, int) or (isinstance(item, Value) and isinstance(item.node, Const))


class Operators:
    """`mode` gives the MODE that float operations take at the current statement."""

    def __init__(self, graph: Graph, mode: Callable[[], int]) -> None:
        self.graph, self.mode = graph, mode

    # Types

    def typed(self, item: Item) -> Value:
        """A plain number on its own is an f64, or the first of i32, u32, i64, ... to hold it."""
        if isinstance(item, Value):
            return item
        if not isinstance(item, int | float | Choice):
            raise PseudocodeError("this is not a number")
        leaves = _leaves(item)
        whole = [leaf for leaf in leaves if isinstance(leaf, int)]
        if len(whole) < len(leaves):
            return self.cast(item, F64)
        for width in (32, 64, max(abs(leaf) for leaf in whole).bit_length() + 1):
            for type in (integer("i", width), integer("u", width)):
                if all(_holds(type, leaf, wrapping=False) for leaf in whole):
                    return self.cast(item, type)
        raise AssertionError(item)

    def cast(self, item: Item, to: Type) -> Value:
        """Convert by value. Plain bits (`bN`) become a float, or come from one, unchanged."""
        if isinstance(item, Choice):
            if to not in item.casts:
                then, otherwise = self.cast(item.then, to), self.cast(item.otherwise, to)
                node = self.graph.select(item.condition, then.node, otherwise.node)
                item.casts[to] = Value(node, to)
            return item.casts[to]
        if isinstance(item, int | float):
            return self._number(item, to)
        node, source = self.typed(item)
        if source == to:
            return Value(node, to)
        if source.kind == "b" and to.is_float and source.width < to.width:
            raise PseudocodeError(f"{source.width} plain bits are not a {to}")
        if "b" in (source.kind, to.kind) or not (source.is_float or to.is_float):
            return Value(self.graph.resize(node, to.width, source.signed), to)
        if "v" in (source.kind, to.kind) or max(source.width, to.width) > 64:
            raise PseudocodeError(f"a {source} cannot be converted to a {to}")
        if not to.is_float:
            return self.native("convert.to_int", to, source, item, to.width, to.signed, self.mode())
        if not source.is_float:
            arguments = (to, item, source.width, source.signed, self.mode())
            return self.native("convert.from_int", to, *arguments)
        if to.width >= 32 and to.width > source.width:
            return self.native("convert.widen", to, to, source, item)
        return self.native("convert.convert", to, to, source, item, self.mode())

    def _number(self, number: int | float, to: Type) -> Value:
        if to.is_float:
            if isinstance(number, int) and number.bit_length() > 1023:
                raise PseudocodeError(f"this number is too large for a {to}")
            bits = encode(FORMATS[to.name], float(number))
        elif isinstance(number, int) or number.is_integer():
            bits = int(number)
        else:
            raise PseudocodeError(f"{number} is not a {to}")
        return Value(self.graph.const(bits, to.width), to)

    def assigned(self, item: Item, to: Type) -> Value:
        """As `cast`, but floats and integers do not mix unasked."""
        if isinstance(item, Value) and {item.type.kind, to.kind} in ({"f", "u"}, {"f", "i"}):
            raise PseudocodeError(f"a {item.type} cannot be used as a {to} without a cast")
        return self.cast(item, to)

    def view(self, item: Item, to: Type) -> Value:
        """The low bits as another type."""
        if not isinstance(item, Value):
            return self.cast(item, to)
        return Value(self.graph.resize(item.node, to.width, item.type.signed), to)

    def unify(self, a: Item, b: Item, wrapping: bool = True) -> tuple[Value, Value]:
        """Both in one type: a float over an integer, the wider over the narrower, u over i."""
        a, b = self._adapted(a, b, wrapping), self._adapted(b, a, wrapping)
        if a.type != b.type:
            to = max(a.type, b.type, key=lambda t: (t.is_float, t.width, "vbiuf".index(t.kind)))
            a, b = self.cast(a, to), self.cast(b, to)
        return a, b

    def _adapted(self, item: Item, other: Item, wrapping: bool) -> Value:
        if isinstance(item, int | float | Choice) and isinstance(other, Value):
            type, leaves = other.type, _leaves(item)
            if type.is_float or all(
                isinstance(x, int) and _holds(type, x, wrapping) for x in leaves
            ):
                return self.cast(item, type)
            if not wrapping and all(isinstance(x, int) for x in leaves):
                return self.cast(
                    item, integer("i", 2 * max(type.width, self.typed(item).type.width))
                )
        return self.typed(item)

    def truth(self, item: Item) -> Node:
        node, type = self.typed(item)
        if type.is_float:
            raise PseudocodeError(f"a {type} is not a condition")
        return self.graph.compare(Ops.NE, node, self.graph.const(0, type.width))

    def choose(self, condition: Node, then: Item, otherwise: Item) -> Item:
        if then is otherwise or otherwise is None:
            return then
        if then is None:
            return otherwise
        if isinstance(then, list) and isinstance(otherwise, list) and len(then) == len(otherwise):
            return [self.choose(condition, a, b) for a, b in zip(then, otherwise, strict=True)]
        if isinstance(then, Plain) and isinstance(otherwise, Plain):
            return Choice(condition, then, otherwise)
        a, b = self.unify(then, otherwise)
        return Value(self.graph.select(condition, a.node, b.node), a.type)

    # Operators

    def unary(self, symbol: str, item: Item) -> Item:
        graph = self.graph
        if symbol == "!":
            return Value(graph.invert(self.truth(item)), BIT)
        if symbol == "+":
            return item
        if isinstance(item, int) or (isinstance(item, float) and symbol == "-"):
            return -item if symbol == "-" else ~int(item)
        node, type = self.typed(item)
        if symbol == "~":
            return Value(graph.invert(self._integer(item, symbol).node), type)
        if type.is_float:
            return Value(
                graph.binary(Ops.XOR, node, graph.const(1 << type.width - 1, type.width)), type
            )
        return Value(graph.binary(Ops.SUB, graph.const(0, type.width), node), type)

    def binary(self, symbol: str, a: Item, b: Item) -> Item:
        if symbol in _TESTS:
            return Value(self._test(symbol, a, b), BIT)
        if isinstance(a, int | float) and isinstance(b, int | float):
            return _plain(symbol, a, b)
        if symbol in ("<<", ">>"):
            node, type = self._integer(a, symbol)
            op = Ops.SHL if symbol == "<<" else Ops.ASHR if type.signed else Ops.LSHR
            return Value(self.graph.binary(op, node, self._integer(b, symbol).node), type)
        a, b = self.unify(a, b, wrapping=symbol not in ("min", "max"))
        type = a.type
        if type.is_float and symbol in _FLOAT:
            return self.native(f"arithmetic.{_FLOAT[symbol]}", type, type, a, b, self.mode())
        self._integer(a, symbol)
        if symbol in ("/", "%"):
            return self._divided(Ops.UDIV if symbol == "/" else Ops.UREM, a, b)
        op = _INTEGER[symbol] if symbol in _INTEGER else _BY_SIGN[symbol][type.signed]
        return Value(self.graph.binary(op, a.node, b.node), type)

    def _integer(self, item: Item, symbol: str) -> Value:
        value = self.typed(item)
        if value.type.kind in "fv":
            raise PseudocodeError(f"{symbol} does not apply to a {value.type}")
        return value

    def _divided(self, op: Ops, a: Value, b: Value) -> Value:
        """Division truncates, and a zero divisor gives 0."""
        if not a.type.signed:
            return Value(self.graph.binary(op, a.node, b.node), a.type)

        def negated(when: Node, value: Value) -> Value:
            return self.typed(self.choose(when, self.unary("-", value), value))

        sign_a, sign_b = self._test("<", a, 0), self._test("<", b, 0)
        size = self.graph.binary(op, negated(sign_a, a).node, negated(sign_b, b).node)
        sign = self.graph.binary(Ops.XOR, sign_a, sign_b) if op is Ops.UDIV else sign_a
        return negated(sign, Value(size, a.type))

    def _test(self, symbol: str, a: Item, b: Item) -> Node:
        graph = self.graph
        if symbol == "!=":
            return graph.invert(self._test("==", a, b))
        if symbol == "<>":
            return graph.binary(Ops.OR, self._test("<", a, b), self._test("<", b, a))
        if symbol in (">", ">="):
            return self._test(symbol.replace(">", "<"), b, a)
        named = isinstance(a, Type | str) and symbol == "=="
        if named or (isinstance(a, int | float) and isinstance(b, int | float)):
            return graph.const(a == b if symbol == "==" else _PLAIN[symbol](a, b), 1)
        a, b = self.unify(a, b, wrapping=symbol == "==")
        if a.type.is_float:
            return self.native(
                f"compare.{_FLOAT_TESTS[symbol]}", BIT, a.type, a, b, self.mode()
            ).node
        op = Ops.EQ if symbol == "==" else _BY_SIGN[symbol][a.type.signed]
        return graph.compare(op, a.node, b.node)

    # Bits

    def bits(self, value: Value, low: Item, width: int) -> Value:
        """`width` bits from bit `low` up."""
        graph, node = self.graph, value.node
        if is_constant(low) and constant(low) >= 0:
            node = graph.extract(node, constant(low), width)
        elif (start := self.typed(low).node).op is Ops.LANE_ID and width == 1:
            node = graph.lanes(node)
        else:
            node = graph.extract(graph.binary(Ops.LSHR, node, start), 0, width)
        return Value(node, integer("u", width))

    def element(self, items: Sequence[Item], position: Item) -> Item:
        if is_constant(position):
            if not 0 <= constant(position) < len(items):
                raise PseudocodeError(f"index {constant(position)} is out of range")
            return items[constant(position)]
        result = items[0]
        for index, item in enumerate(items[1:], 1):
            result = self.choose(self._test("==", position, index), item, result)
        return result

    def native(self, function: str, result: Type, *arguments: Item, listed: bool = False) -> Value:
        """A call of `wavesim.numerics.<function>`. Wide values travel as lists of registers."""
        graph, given = self.graph, list[Argument]()
        for argument in arguments:
            if isinstance(argument, Value) and argument.type.width <= 64:
                argument = argument.node
            elif isinstance(argument, Value | list):
                parts = argument if isinstance(argument, list) else [argument]
                argument = tuple(w for part in parts for w in graph.words(self.typed(part).node))
            elif not isinstance(argument, int | str | Type):
                raise PseudocodeError(f"{function} was given a number that has no type")
            given.append(argument)
        across_lanes = tuple in map(type, given)
        graph.crosses_lanes |= across_lanes
        listed = listed or result.width > 64
        call = graph.call(
            function, result.width, given, PER_LANE if across_lanes or listed else None
        )
        if not listed:
            return Value(call, result)
        words = [graph.element(call, i) for i in range(result.width // 32)]
        return Value(graph.concat(words), result)

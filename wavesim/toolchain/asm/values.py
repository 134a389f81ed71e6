"""What expressions come to: numbers, places in sections, and sums that wait for a later symbol."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING

from wavesim.isa.descriptor import extra_sgprs

if TYPE_CHECKING:
    from wavesim.toolchain.asm.lexer import Tokens
    from wavesim.toolchain.asm.sections import Section


@dataclass(frozen=True, slots=True)
class Place:
    """An offset in a section. With no section, it is a number that was worked out from labels.

    As in LLVM, such a number takes a literal in an instruction even if it is small.
    """

    section: Section | Reference | None
    offset: int


@dataclass(frozen=True, eq=False, slots=True)
class Reference:
    """What only the loader can work out: `target@kind`, or a distance from another section."""

    kind: str
    target: Value
    origin: Section | Reference | None = None


@dataclass(eq=False, slots=True)
class Pending:
    """An operation on values that are not known yet, or (with no arguments) an undefined symbol."""

    name: str
    arguments: Sequence[Value]
    tokens: Tokens
    at: int
    result: int | Place | None = None
    missing: int = 0  # arguments that have no result yet
    users: list[Pending] = field(default_factory=list, repr=False)  # what waits for this


Value = int | Place | Pending


def _wrap(number: int) -> int:
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


def _divide(left: int, right: int) -> int:
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


def _align(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def _occupancy(most: int, granule: int, total: int, _: int, start: int, __: int, vgprs: int) -> int:
    return min(start, most, max(1, total // _align(max(vgprs, 1), granule)))


# A true comparison is -1, and >> shifts zeros in.
OPERATIONS: dict[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda a, b: a - b * _divide(a, b),
    "<<": lambda a, b: a << (b & 63),
    ">>": lambda a, b: a % (1 << 64) >> (b & 63),
    "|": operator.or_,
    "&": operator.and_,
    "^": operator.xor,
    "!": lambda a, b: a | ~b,
    "==": lambda a, b: -(a == b),
    "!=": lambda a, b: -(a != b),
    "<>": lambda a, b: -(a != b),
    "<": lambda a, b: -(a < b),
    "<=": lambda a, b: -(a <= b),
    ">": lambda a, b: -(a > b),
    ">=": lambda a, b: -(a >= b),
    "&&": lambda a, b: int(bool(a and b)),
    "||": lambda a, b: int(bool(a or b)),
    "not": lambda a: int(not a),
    "max": lambda *numbers: max(numbers),
    "min": lambda *numbers: min(numbers),
    "or": lambda *numbers: reduce(operator.or_, numbers),
    "alignto": _align,
    "extrasgprs": extra_sgprs,
    "instprefsize": lambda size, most: min(-(-size // 128), most),  # in cache lines
    "occupancy": _occupancy,
    "totalnumvgprs": lambda agprs, vgprs: _align(vgprs, 4) + agprs if agprs else vgprs,
}


_ALWAYS_DEFINED = frozenset(["+", "-", "*", "&", "|", "<", ">", "<=", ">=", "==", "!="])


def combine(name: str, arguments: Sequence[Value], tokens: Tokens, at: int) -> Value:
    """An operation's result, or a promise of it."""
    if type(arguments[0]) is int and type(arguments[-1]) is int and name in _ALWAYS_DEFINED:
        return _wrap(OPERATIONS[name](*arguments))  # a macro that recurses does little else
    known = [value for value in map(resolve, arguments) if not isinstance(value, Pending)]
    if len(known) == len(arguments):
        return _apply(name, known, tokens, at)
    return _wait(Pending(name, arguments, tokens, at))


def _wait(node: Pending) -> Pending:
    for argument in map(resolve, node.arguments):
        if isinstance(argument, Pending):
            argument.users.append(node)
            node.missing += 1
    return node


def _apply(name: str, arguments: Sequence[int | Place], tokens: Tokens, at: int) -> int | Place:
    numbers = [each.offset if isinstance(each, Place) else each for each in arguments]
    sections = [each.section if isinstance(each, Place) else None for each in arguments]
    try:
        number = _wrap(OPERATIONS[name](*numbers))
    except ZeroDivisionError:
        raise tokens.error("division by zero", at) from None
    if not any(isinstance(argument, Place) for argument in arguments):
        return number
    if not any(sections):
        return Place(None, number)
    if name in ("+", "-"):
        left, right = sections
        if right is None or (name == "+" and left is None):
            return Place(left or right, number)
        if name == "-" and left is right:
            return Place(None, number)
        if name == "-" and left is not None:
            return Place(Reference("", Place(left, 0), origin=right), number)
    raise tokens.error(
        f"'{name}' cannot be applied to an address", at, hint="subtract another label from it first"
    )


def resolve(value: Value) -> Value:
    """The value's result, if it has one by now."""
    return value.result if isinstance(value, Pending) and value.result is not None else value


def _complete(first: Pending) -> None:
    """Work out a value whose arguments are known, and then all that were waiting only for it."""
    ready = [first]
    while ready:
        node = ready.pop()
        known = [value for value in map(resolve, node.arguments) if not isinstance(value, Pending)]
        node.result = _apply(node.name, known, node.tokens, node.at)
        for user in node.users:
            user.missing -= 1
            if not user.missing:
                ready.append(user)


def undefined_symbol(value: Pending) -> Pending:
    """The first symbol that a value still waits for."""
    seen = set()
    while value.arguments:
        if value in seen:
            raise value.tokens.error("this value is defined in terms of itself", value.at)
        seen.add(value)
        value = next(each for each in map(resolve, value.arguments) if isinstance(each, Pending))
    return value


class Symbols:
    """Labels and variables. A use before any definition gets the first definition."""

    def __init__(self) -> None:
        self.values: dict[str, Value] = {}
        self.undefined: dict[str, Pending] = {}

    def find(self, name: str, tokens: Tokens, at: int) -> Value:
        if name in self.values:
            return self.values[name]
        return self.undefined.setdefault(name, Pending(name, (), tokens, at))

    def define(self, name: str, value: Value) -> None:
        self.values[name] = value
        self.settle(name, value)

    def settle(self, name: str, value: Value) -> None:
        """Give a value to the uses of a name so far."""
        if waiting := self.undefined.pop(name, None):
            waiting.name, waiting.arguments = "+", (value, 0)
            if not _wait(waiting).missing:
                _complete(waiting)

"""The nodes of a graph: bit vectors with a width but no type. Signedness is in the operation."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto
from operator import attrgetter
from typing import NamedTuple, TypeVar, dataclass_transform

from wavesim.pcode.types import Type

Kind = TypeVar("Kind")


class Spread(IntEnum):
    """How widely a value can differ."""

    CONSTANT, UNIFORM, PER_WAVE, PER_LANE = range(4)


CONSTANT, UNIFORM, PER_WAVE, PER_LANE = Spread


class Ops(IntEnum):
    """Those that need more than their arguments have a subclass of `Node`, of the same name."""

    CONST, INPUT, TABLE, EXTRACT, ELEMENT, CALL, EFFECT, FUNCTION = range(8)
    # Two arguments of the result's width. A zero divisor gives 0.
    ADD, SUB, MUL, UDIV, UREM, AND, OR, XOR, UMIN, UMAX, SMIN, SMAX = range(8, 20)
    SHL, LSHR, ASHR = range(20, 23)  # by a 32-bit count, which may shift everything out
    EQ, NE, ULT, ULE, SLT, SLE = range(23, 29)
    NOT, ZEXT, SEXT = range(29, 32)
    CONCAT = auto()  # the least significant part first
    SELECT = auto()  # (condition, then, otherwise)
    BRANCH = auto()  # a SELECT of two addresses that all waves share
    PC = auto()  # the address of the first instruction
    BLANKS = auto()  # the list of numbers that fill a template, which ELEMENT takes apart
    PARAMETER = auto()  # of a `Function`
    LANE_ID = auto()
    BALLOT = auto()  # the mask whose bit n is lane n's argument
    LANES = auto()  # each lane's own bit of a mask
    SHUFFLE = auto()  # (value, the lane to take it from)
    ACTIVE = auto()  # the lanes of a mask that is given in words, for a BLEND or an `Effect`
    BLEND = auto()  # (ACTIVE, the value in its lanes, the value in the others)


class Bank(IntEnum):
    SCALAR, VECTOR = range(2)
    SHADOW = auto()  # which bits of a register are undefined, for the check that follows them


SCALAR, VECTOR, SHADOW = Bank

# In a template, the registers from this one up stand for those whose numbers are in its blanks.
BLANK_REGISTERS = 1 << 12


@dataclass_transform(eq_default=False)
def node_class(kind: type[Kind]) -> type[Kind]:
    """A dataclass that is only equal to itself. Slots or a repr would double its start-up time."""
    return dataclass(kind, eq=False, repr=False, match_args=False)


class RegisterId(NamedTuple):
    bank: Bank
    number: int


@node_class
class Node:
    """Equal nodes are one object."""

    op: Ops
    width: int
    args: tuple[Node, ...]
    spread: Spread
    index: int  # arguments and earlier effects have lower ones
    bits: int  # all bits from this one up are known to be zero

    def is_const(self, value: int) -> bool:
        return isinstance(self, Const) and self.value == value & ones(self.width)


# What a call is given: a node, a list of registers, or something that is known when compiling.
Argument = Node | tuple[Node, ...] | int | str | Type


@node_class
class Const(Node):
    """Never negative."""

    value: int


@node_class
class Input(Node):
    """What a register holds before the first instruction."""

    register: RegisterId


@node_class
class Table(Node):
    """A constant for each lane."""

    values: tuple[int, ...]


@node_class
class Extract(Node):
    """The bits of its argument from `low` up."""

    low: int


@node_class
class Element(Node):
    """One of the registers that a `Call` or an `Effect` gives as a list."""

    position: int


@node_class
class Call(Node):
    """A pure function of `wavesim.numerics`, by the name that pseudocode has for it."""

    primitive: str
    arguments: tuple[Argument, ...]

    @property
    def crosses_lanes(self) -> bool:
        return any(isinstance(argument, tuple) for argument in self.arguments)


@node_class
class Effect(Node):
    """Something that the waves do. It stays, in its order, whether or not its value is used."""

    service: StrEnum
    arguments: tuple[Argument, ...]


@node_class
class Function(Node):
    """An atomic's update, of the old value and then the operands."""

    parameters: tuple[Node, ...]
    result: Node


def ones(width: int) -> int:
    return (1 << width) - 1


def signed(value: int, width: int) -> int:
    return value - (value >> (width - 1) << width)


def nodes_in(arguments: Iterable[Argument]) -> tuple[Node, ...]:
    lists = (x if isinstance(x, tuple) else (x,) for x in arguments)
    return tuple([x for each in lists for x in each if isinstance(x, Node)])


def reachable(roots: Iterable[Node], stop: Iterable[Node] = ()) -> list[Node]:
    """The nodes that `roots` need, but for constants, in an order in which they can be computed."""
    seen, stack = set(stop), list(roots)
    found = []
    while stack:
        node = stack.pop()
        if node not in seen and type(node) is not Const:
            seen.add(node)
            found.append(node)
            stack += node.args
    return sorted(found, key=attrgetter("index"))

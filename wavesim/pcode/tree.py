"""Pseudocode as parsed. Names may hold `{T}` templates, which a family's members fill in."""

from __future__ import annotations

from typing import NamedTuple, Union


class Number(NamedTuple):
    value: int | float
    type: str | None  # None lets the number take the type of what it meets


class Text(NamedTuple):
    value: str


class Name(NamedTuple):
    name: str


class Field(NamedTuple):
    """`base.u32`: the low bits seen as a type, or a member of something that has members."""

    base: Expression
    name: str


class Index(NamedTuple):
    base: Expression
    position: Expression


class Slice(NamedTuple):
    """`base[first : second]`, or `base[first +: second]` when `counted`."""

    base: Expression
    first: Expression
    second: Expression
    counted: bool


class Call(NamedTuple):
    name: str
    arguments: tuple[Expression, ...]


class Record(NamedTuple):
    fields: tuple[tuple[str, Expression], ...]


class Unary(NamedTuple):
    operator: str
    operand: Expression


class Binary(NamedTuple):
    operator: str
    left: Expression
    right: Expression


class Conditional(NamedTuple):
    condition: Expression
    then: Expression
    otherwise: Expression


class Concat(NamedTuple):
    parts: tuple[Expression, ...]  # most significant first


class Parameter(NamedTuple):
    name: str
    type: str | None  # a type, a variable that the arguments settle, or `const`


class Lambda(NamedTuple):
    parameters: tuple[Parameter, ...]
    body: Block


class Native(NamedTuple):
    """A primitive's body: a call of `function` in `wavesim.numerics`."""

    function: str
    arguments: tuple[Expression, ...]
    result: str
    in_words: bool  # the function returns a list of registers, as it does for any wide result


Expression = Union[  # noqa: UP007 (forward references)
    Number,
    Text,
    Name,
    Field,
    Index,
    Slice,
    Call,
    Unary,
    Binary,
    Conditional,
    Concat | Record,
    Lambda,
    Native,
]


class Assign(NamedTuple):
    line: int
    target: Expression
    value: Expression
    also: tuple[Expression, ...] = ()  # the further targets of `a = b = value`


class Declare(NamedTuple):
    line: int
    name: str
    type: str
    shape: tuple[Expression, ...]


class If(NamedTuple):
    line: int
    condition: Expression
    then: Block
    otherwise: Block


class For(NamedTuple):
    line: int
    variable: str
    first: Expression
    last: Expression
    body: Block


class Break(NamedTuple):
    line: int


class Return(NamedTuple):
    line: int
    value: Expression | None


class Evaluate(NamedTuple):
    line: int
    value: Expression


Statement = Assign | Declare | If | For | Break | Return | Evaluate
Block = tuple[Statement, ...]

"""The functions that the compiler itself provides. All others are written in pseudocode."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from functools import partial, reduce
from typing import TYPE_CHECKING

from wavesim.errors import PseudocodeError
from wavesim.numerics.formats import FORMATS
from wavesim.pcode.types import U32, Type, integer
from wavesim.pcode.values import External, Item, Value

if TYPE_CHECKING:
    from wavesim.pcode.elaborate import Elaborator
    from wavesim.pcode.library import Features
    from wavesim.pcode.nodes import Node


class TargetField(External):
    """`TARGET`, or with a `field` one of its enums, whose members are true or false."""

    def __init__(self, target: Features, field: str = "") -> None:
        self.target, self.field = target, field

    def member(self, name: str) -> Item:
        word = f"{self.field}.{name}" if self.field else name
        value = self.target.conditions.get(word) if self.field else vars(self.target).get(name)
        if isinstance(value, Enum):
            return TargetField(self.target, name)
        if not isinstance(value, int):
            raise PseudocodeError(f"a target has no feature {word}")
        return int(value)

    def read(self, view: Type | None, guard: Node) -> Item:
        raise PseudocodeError(f"{self.field or 'TARGET'} has no value: ask for one of its members")


def _as_kind(kind: str, e: Elaborator, item: Item) -> Value:
    node, type = e.operators.typed(item)
    return Value(node, integer(kind, type.width))


def _extreme(which: str, e: Elaborator, first: Item, *others: Item) -> Item:
    return reduce(partial(e.operators.binary, which), others, first)


def _ballot(e: Elaborator, bit: Item) -> Value:
    e.graph.crosses_lanes = True
    return Value(e.graph.ballot(e.operators.truth(bit)), integer("u", e.graph.wave_size))


def _shuffle(e: Elaborator, item: Item, lane: Item) -> Value:
    node, type = e.operators.typed(item)
    return Value(e.graph.shuffle(node, e.operators.typed(lane).node), type)


def _words(e: Elaborator, item: Item) -> list[Value]:
    return [Value(word, U32) for word in e.graph.words(e.operators.typed(item).node)]


BUILTINS: dict[str, Callable[..., Item]] = {
    "signed": partial(_as_kind, "i"),
    "unsigned": partial(_as_kind, "u"),
    "bits": partial(_as_kind, "b"),
    "typeof": lambda e, item: e.operators.typed(item).type,
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "ballot": _ballot,
    "shuffle": _shuffle,
    "words": _words,
    "nop": lambda e: None,
}


def type_member(type: Type, name: str) -> Item:
    """`T.width` and the like."""
    members: dict[str, Item] = {"width": type.width, "signed": int(type.signed)}
    members["is_float"] = int(type.is_float)
    if type.is_float:
        form = FORMATS[type.name]
        members |= {"mantissa_bits": form.mantissa_bits, "exponent_bits": form.exponent_bits}
        members["bias"] = form.bias
    elif type.element:
        members |= {"element": type.element, "count": type.width // type.element.width}
    else:
        size = type.width - type.signed
        members |= {"min": -(1 << size) if type.signed else 0, "max": (1 << size) - 1}
    if name not in members:
        raise PseudocodeError(f"{type} has no member {name}")
    return members[name]

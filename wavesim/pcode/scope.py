"""The variables of running pseudocode, and the machine that lies beyond them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from wavesim.errors import PseudocodeError
from wavesim.pcode import tree
from wavesim.pcode.nodes import Node
from wavesim.pcode.types import Type
from wavesim.pcode.values import Item, Operators, constant


class Machine(Protocol):
    """An instruction's operands, its wave's state and the functions that act on them."""

    def has(self, name: str) -> bool: ...

    def read(self, name: str, view: Type | None) -> Item:
        """The value before the instruction. How a literal extends depends on the `view`."""

    def note(self, name: str, view: Type, low: int, written: bool) -> None:
        """The pseudocode uses the bits from `low` up as a `view`."""


@dataclass(eq=False, repr=False)
class Frame:
    """One call. `bindings` has the text that a family's variables stand for."""

    origin: str
    parent: Frame | None = None
    bindings: Mapping[str, str] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)


class Closure(NamedTuple):
    function: tree.Lambda
    frame: Frame


Key = tuple[Frame | None, str]  # no frame for a name of the machine's
Variables = dict[Key, Item]
RESULT = "<result>"


class Scope:
    """Both sides of a branch that lanes may disagree on are run, and their variables merged."""

    def __init__(self, machine: Machine, operators: Operators, guard: Node) -> None:
        self.machine, self.operators = machine, operators
        self.frame = Frame("pseudocode")
        self.variables: Variables = {}
        self.guard = guard  # where the current statement takes effect

    def local(self, name: str) -> Key | None:
        frame: Frame | None = self.frame
        while frame:
            if (frame, name) in self.variables:
                return frame, name
            frame = frame.parent
        return None

    def key(self, name: str) -> Key:
        """Where a variable is kept, or would be."""
        return self.local(name) or (None if self.machine.has(name) else self.frame, name)

    def get(self, key: Key, view: Type | None = None) -> Item:
        if key in self.variables:
            return self.variables[key]
        return self.machine.read(key[1], view) if key[0] is None else None

    def binding(self, name: str) -> str | None:
        frame: Frame | None = self.frame
        while frame and name not in frame.bindings:
            frame = frame.parent
        return frame.bindings[name] if frame else None

    def expand(self, name: str) -> str:
        """Fill in `{T}` from the family, or from a variable that holds a type or a constant."""
        return re.sub(r"\{(\w+)\}", self._spelling, name) if "{" in name else name

    def _spelling(self, match: re.Match[str]) -> str:
        if (text := self.binding(match[1])) is not None:
            return text
        item = self.get(self.key(match[1]))
        if item is None:
            raise PseudocodeError(f"{match[1]} is not defined")
        return str(item if isinstance(item, Type | str) else constant(item))

    def merged(self, condition: Node, then: Variables, otherwise: Variables) -> Variables:
        def side(variables: Variables, key: Key) -> Item:
            if key in variables or key[0] is not None:
                return variables.get(key)
            return self.machine.read(key[1], None)

        choose: Callable[..., Item] = self.operators.choose
        return {
            key: choose(condition, side(then, key), side(otherwise, key))
            for key in then | otherwise
        }

"""Writes a graph as Python: integers for values that all waves share, NumPy for the rest.

An array of one bit is bool, of up to 32 bits uint32, of up to 64 uint64, and beyond that it holds
Python integers. Bits above a value's width are always zero.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from importlib import import_module
from typing import Any

import numpy as np

from wavesim.numerics import integers, lanes
from wavesim.numerics.formats import FORMATS
from wavesim.pcode.nodes import (
    BLANK_REGISTERS,
    PER_LANE,
    PER_WAVE,
    SCALAR,
    SHADOW,
    VECTOR,
    Argument,
    Call,
    Const,
    Effect,
    Extract,
    Node,
    Ops,
    RegisterId,
    Table,
    ones,
    signed,
)
from wavesim.pcode.types import Type

UFUNCS: dict[Ops, np.ufunc] = {Ops.ADD: np.add, Ops.SUB: np.subtract, Ops.MUL: np.multiply}
UFUNCS |= {Ops.AND: np.bitwise_and, Ops.OR: np.bitwise_or, Ops.XOR: np.bitwise_xor}
UFUNCS |= {Ops.SHL: np.left_shift, Ops.LSHR: np.right_shift}

RUNTIME: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("uint32", "uint64", "int32", "int64", "ndarray")},
    **{name: getattr(lanes, name) for name in ("as_array", "ballot", "branch", "lane_bits")},
    **{name: getattr(lanes, name) for name in ("select", "shuffle", "LANE_IDS")},
    **{ufunc.__name__: ufunc for ufunc in UFUNCS.values()},
    **{"minimum": np.minimum, "maximum": np.maximum, "signed": signed},
    **{"divide": integers.divide, "remainder": integers.remainder},
    **{name.upper(): form for name, form in FORMATS.items()},
}

_SYMBOLS = {Ops.ADD: "+", Ops.SUB: "-", Ops.MUL: "*", Ops.AND: "&", Ops.OR: "|", Ops.XOR: "^"}
_SYMBOLS |= {Ops.SHL: "<<", Ops.LSHR: ">>", Ops.EQ: "==", Ops.NE: "!="}
_SYMBOLS |= {Ops.ULT: "<", Ops.SLT: "<", Ops.ULE: "<=", Ops.SLE: "<="}
_NEVER_SPILL = frozenset([Ops.AND, Ops.OR, Ops.XOR, Ops.LSHR])
_SIGNED = frozenset([Ops.SLT, Ops.SLE, Ops.SMIN, Ops.SMAX])
_EXTREMES = {  # of integers, and of arrays
    **dict.fromkeys([Ops.UMIN, Ops.SMIN], ("min", "minimum")),
    **dict.fromkeys([Ops.UMAX, Ops.SMAX], ("max", "maximum")),
}
BANKS = {SCALAR: "s", VECTOR: "v", SHADOW: "u"}  # the variables that hold them


def dtype(width: int) -> str:
    return (
        "bool" if width == 1 else "uint32" if width <= 32 else "uint64" if width <= 64 else "object"
    )


def is_array(node: Node) -> bool:
    return node.spread >= PER_WAVE


def number(value: int) -> str:
    return str(int(value)) if -256 < value < 256 else hex(value)


def _grouped(text: str) -> str:
    """Parenthesised, unless it is a name, a number or a call."""
    depth = 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character in " ~-" and depth == 0:
            return f"({text})"
    return text


class Expressions:
    """Turns nodes into expressions. `spell` gives the variable, or the text, of an argument."""

    def __init__(self, namespace: dict[str, Any], spell: Callable[[Node], str]) -> None:
        self.namespace, self.spell = namespace, spell

    def of(self, node: Node) -> str:
        return _WRITERS[node.op](self, node)

    # Arguments

    def plain(self, node: Node) -> str:
        """An integer or an array, whichever it is."""
        return number(node.value) if isinstance(node, Const) else self.spell(node)

    def array(self, node: Node) -> str:
        if isinstance(node, Const):
            return self._named(node.value, node.width, 2)
        return (
            self.spell(node)
            if is_array(node)
            else f"as_array({self.spell(node)}, {dtype(node.width)})"
        )

    def _named(self, value: int, width: int, dimensions: int = 0) -> str:
        """NumPy takes a ready array much faster than it takes a Python number."""
        name = f"{'ka'[dimensions > 0]}{dtype(width).removeprefix('uint')}_{number(value)}"
        if name not in self.namespace:
            self.namespace[name] = lanes.frozen(np.array(value, dtype(width), ndmin=dimensions))
        return name

    def _constant(self, value: int, user: Node, width: int) -> str:
        return self._named(value, width) if is_array(user) and width <= 64 else number(value)

    def _operand(self, node: Node, user: Node, width: int | None = None) -> str:
        """`node` as an operand of `user`, held as a value of `width` bits is."""
        width = width or node.width
        if isinstance(node, Const):
            return self._constant(node.value, user, width)
        text = _grouped(self.spell(node))
        if is_array(node):
            return text if dtype(width) == dtype(node.width) else f"{text}.astype({dtype(width)})"
        return f"bool({text})" if width == 1 and is_array(user) else text

    def _signed(self, node: Node, user: Node) -> str:
        width = node.width
        if isinstance(node, Const):
            return _grouped(number(signed(node.value, width)))
        text = _grouped(self.spell(node))
        if not is_array(node) or width > 64:
            return f"signed({text}, {width})"
        if width == 1:
            return f"(-{text}.astype(int32))"
        view, spare = dtype(width)[1:], -width % 32
        if not spare:
            return f"{text}.view({view})"
        return f"(({text} << {self._named(spare, width)}).view({view}) >> {spare})"

    def _wrapped(self, text: str, node: Node) -> str:
        """Drop the bits that spilled past the node's width."""
        if node.bits < node.width or (is_array(node) and node.width in (1, 32, 64)):
            return text
        return f"{_grouped(text)} & {self._constant(ones(node.width), node, node.width)}"

    def _unsigned(self, text: str, node: Node) -> str:
        held = is_array(node) and node.width <= 64
        return self._wrapped(f"{_grouped(text)}.view({dtype(node.width)})" if held else text, node)

    # Operations

    def _arithmetic(self, node: Node) -> str:
        a, b = node.args
        left = (
            _grouped(self.array(a)) if is_array(b) and node.width > 64 else self._operand(a, node)
        )
        text = f"{left} {_SYMBOLS[node.op]} {self._operand(b, node, a.width)}"
        return text if node.op in _NEVER_SPILL else self._wrapped(text, node)

    def in_place(self, node: Node, variable: str, spare: Node) -> str:
        """32-bit arithmetic into the array of one of its operands, if that is large enough."""
        a, b = (self._operand(arg, node) for arg in node.args)
        other, name = (node.args[1], b) if spare is node.args[0] else (node.args[0], a)
        if other.spread == PER_LANE:
            variable += f" if {variable}.shape == {name}.shape else None"
        elif other.spread == PER_WAVE:
            variable += f" if {variable}.shape[0] == waves.size else None"
        return f"{UFUNCS[node.op].__name__}({a}, {b}, {variable})"

    def advanced(self, node: Node) -> str:
        return f"waves.advance({', '.join(self._operand(arg, node) for arg in node.args)})"

    def _ashr(self, node: Node) -> str:
        value, count = node.args
        amount = _grouped(self.plain(count))
        if is_array(count):
            amount += f".astype({dtype(node.width).removeprefix('u')})"
        return self._unsigned(f"{self._signed(value, node)} >> {amount}", node)

    def _division(self, node: Node) -> str:
        arguments = map(self.array if is_array(node) else self.plain, node.args)
        function = "divide" if node.op is Ops.UDIV else "remainder"
        return f"{function}({', '.join(arguments)})"

    def _extreme(self, node: Node) -> str:
        text = f"{_EXTREMES[node.op][is_array(node)]}({', '.join(self._ordered(node))})"
        return self._unsigned(text, node) if node.op in _SIGNED else text

    def _comparison(self, node: Node) -> str:
        return f" {_SYMBOLS[node.op]} ".join(self._ordered(node))

    def _ordered(self, node: Node) -> list[str]:
        write = self._signed if node.op in _SIGNED else self._operand
        return [write(x, node) for x in node.args]

    def _not(self, node: Node) -> str:
        operand = self._operand(node.args[0], node)
        if is_array(node) and node.width in (1, 32, 64):
            return f"~{operand}"
        return f"{operand} ^ {self._constant(ones(node.width), node, node.width)}"

    def _select(self, node: Node) -> str:
        condition, *sides = node.args
        then, otherwise = map(self.array if is_array(node) else self.plain, sides)
        if is_array(condition):
            return f"select({self.spell(condition)}, {then}, {otherwise})"
        return f"{_grouped(then)} if {_grouped(self.spell(condition))} else {_grouped(otherwise)}"

    def _zext(self, node: Node) -> str:
        source = node.args[0]
        if source.width == 1 and not is_array(node):
            return f"int({self.spell(source)})"
        if source.width == 1 and node.width > 64:
            return f"{_grouped(self.spell(source))}.astype(uint32).astype(object)"
        return self._operand(source, node, node.width)

    def _sext(self, node: Node) -> str:
        source = node.args[0]
        text = self._signed(source, node)
        if is_array(node) and dtype(node.width) != dtype(max(source.width, 2)):
            text += f".astype({dtype(node.width).removeprefix('u')})"
        return self._unsigned(text, node)

    def _extract(self, node: Extract) -> str:
        source, low = node.args[0], node.low
        text = self._operand(source, node)
        if node.width == 1:
            bit, zero = (self._constant(x, node, source.width) for x in (1 << low, 0))
            return f"({text} & {bit}) != {zero}"
        if low:
            text = f"{text} >> {self._constant(low, node, source.width)}"
        truncates = is_array(node) and node.width == 32 and source.width <= 64
        if low + node.width < source.bits and not truncates:
            text = f"{_grouped(text)} & {self._constant(ones(node.width), node, source.width)}"
        if is_array(node) and dtype(node.width) != dtype(source.width):
            text = f"{_grouped(text)}.astype({dtype(node.width)})"
        return text

    def _concat(self, node: Node) -> str:
        terms, low = [], 0
        for part in node.args:
            if isinstance(part, Const):
                terms += [self._constant(part.value << low, node, node.width)] if part.value else []
            elif not low:
                terms.append(self._operand(part, node, node.width))
            else:
                count = self._constant(low, part, node.width)
                terms.append(f"{self._operand(part, node, node.width)} << {count}")
            low += part.width
        return " | ".join(reversed(terms))

    # Lanes

    def _lane_id(self, node: Node) -> str:
        return f"LANE_IDS[{1 << node.bits}]"

    def _table(self, node: Table) -> str:
        name = f"lane_table{node.index}"
        self.namespace[name] = lanes.frozen(np.array([node.values], dtype(node.width)))
        return name

    def _per_wave(self, text: str, node: Node) -> str:
        return text if is_array(node) else f"{text}.item()"

    def _ballot(self, node: Node) -> str:
        return self._per_wave(f"ballot({self.spell(node.args[0])}, {node.width})", node)

    def _lanes(self, node: Node) -> str:
        return f"lane_bits({self.plain(node.args[0])}, {node.args[0].width})"

    def _shuffle(self, node: Node) -> str:
        return self._per_wave(f"shuffle({', '.join(map(self.plain, node.args))})", node)

    def _active(self, node: Node) -> str:
        return f"waves.active({', '.join(map(self.plain, node.args))})"

    def _blend(self, node: Node) -> str:
        active, new, old = node.args
        return f"{self.spell(active)}.blend({self.array(new)}, {self.array(old)})"

    def _branch(self, node: Node) -> str:
        return f"branch({', '.join(map(self.plain, node.args))})"

    # The world outside

    def _argument(self, argument: Argument, single: Callable[[Node], str]) -> str:
        if isinstance(argument, Node):
            return single(argument)
        if isinstance(argument, tuple):
            return f"[{', '.join(map(self.array, argument))}]"
        if isinstance(argument, Type):
            return argument.name.upper() if argument.is_float else repr(argument.name)
        if isinstance(argument, Enum):
            name = f"{type(argument).__name__}_{argument.name}"
            self.namespace[name] = argument
            return name
        return number(argument) if isinstance(argument, int) else repr(argument)

    def _call(self, node: Call) -> str:
        module, _, function = node.primitive.rpartition(".")
        name = node.primitive.replace(".", "_")
        self.namespace[name] = getattr(import_module(f"wavesim.numerics.{module}"), function)
        arguments = [self._argument(x, self.array) for x in node.arguments]
        return self._per_wave(f"{name}({', '.join(arguments)})", node)

    def _effect(self, node: Effect) -> str:
        arguments = [self._argument(x, self.plain) for x in node.arguments]
        return f"waves.{node.service}({', '.join(arguments)})"


def register_text(register: RegisterId) -> str:
    bank, number = register
    index = number if number < BLANK_REGISTERS else f"n[{number - BLANK_REGISTERS}]"
    return f"{BANKS[bank]}[{index}]"


_WRITERS: dict[Ops, Callable[[Expressions, Any], str]] = {
    **dict.fromkeys([Ops.ADD, Ops.SUB, Ops.MUL, Ops.SHL, *_NEVER_SPILL], Expressions._arithmetic),
    **dict.fromkeys([Ops.EQ, Ops.NE, Ops.ULT, Ops.ULE, Ops.SLT, Ops.SLE], Expressions._comparison),
    **dict.fromkeys(_EXTREMES, Expressions._extreme),
    **dict.fromkeys([Ops.UDIV, Ops.UREM], Expressions._division),
    Ops.ASHR: Expressions._ashr,
    Ops.NOT: Expressions._not,
    Ops.SELECT: Expressions._select,
    Ops.ZEXT: Expressions._zext,
    Ops.SEXT: Expressions._sext,
    Ops.EXTRACT: Expressions._extract,
    Ops.CONCAT: Expressions._concat,
    Ops.LANE_ID: Expressions._lane_id,
    Ops.TABLE: Expressions._table,
    Ops.BALLOT: Expressions._ballot,
    Ops.LANES: Expressions._lanes,
    Ops.SHUFFLE: Expressions._shuffle,
    Ops.ACTIVE: Expressions._active,
    Ops.BLEND: Expressions._blend,
    Ops.BRANCH: Expressions._branch,
    Ops.CALL: Expressions._call,
    Ops.EFFECT: Expressions._effect,
    Ops.ELEMENT: lambda self, node: f"{self.spell(node.args[0])}[{node.position}]",
    Ops.PC: lambda self, node: "pc",
    Ops.BLANKS: lambda self, node: "n",
}

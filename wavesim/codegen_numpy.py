"""Writes a graph as Python: integers for values that all waves share, NumPy for the rest.

An array of one bit is bool, of up to 32 bits uint32, of up to 64 uint64, and beyond that it holds
Python integers. Bits above a value's width are always zero.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from wavesim.numerics import integers, lanes
from wavesim.numerics.formats import FORMATS
from wavesim.pcode.graph import PER_WAVE, Node, ones, signed
from wavesim.pcode.types import Type
from wavesim.pcode.values import Slot

RUNTIME: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("uint32", "uint64", "int32", "int64", "ndarray")},
    **{name: getattr(lanes, name) for name in ("as_array", "ballot", "branch", "lane_bits")},
    **{name: getattr(lanes, name) for name in ("select", "shuffle", "LANE_IDS")},
    **{"minimum": np.minimum, "maximum": np.maximum, "signed": signed},
    **{"divide": integers.divide, "remainder": integers.remainder},
    **{name.upper(): form for name, form in FORMATS.items()},
}

_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
_SYMBOLS |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "shl": "<<", "lshr": ">>"}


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
        """The method `_OP` writes the operation OP, unless `_WRITERS` names another."""
        write: Callable[[Node], str] = getattr(self, _WRITERS.get(node.op, f"_{node.op}"))
        return write(node)

    # Arguments

    def plain(self, node: Node) -> str:
        """An integer or an array, whichever it is."""
        return number(node.data) if node.op == "const" else self.spell(node)

    def array(self, node: Node) -> str:
        if node.op == "const":
            return self._named(node.data, node.width, 2)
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
        if node.op == "const":
            return self._constant(node.data, user, width)
        text = _grouped(self.spell(node))
        if is_array(node):
            return text if dtype(width) == dtype(node.width) else f"{text}.astype({dtype(width)})"
        return f"bool({text})" if width == 1 and is_array(user) else text

    def _signed(self, node: Node, user: Node) -> str:
        width = node.width
        if node.op == "const":
            return _grouped(number(signed(node.data, width)))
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
        return text if node.op in ("and", "or", "xor", "lshr") else self._wrapped(text, node)

    def _ashr(self, node: Node) -> str:
        value, count = node.args
        amount = _grouped(self.plain(count))
        if is_array(count):
            amount += f".astype({dtype(node.width).removeprefix('u')})"
        return self._unsigned(f"{self._signed(value, node)} >> {amount}", node)

    def _division(self, node: Node) -> str:
        arguments = map(self.array if is_array(node) else self.plain, node.args)
        return f"{'divide' if node.op == 'udiv' else 'remainder'}({', '.join(arguments)})"

    def _extreme(self, node: Node) -> str:
        function = node.op[1:] + "imum" * is_array(node)
        if node.op[0] == "u":
            return f"{function}({', '.join(self._operand(x, node) for x in node.args)})"
        return self._unsigned(
            f"{function}({', '.join(self._signed(x, node) for x in node.args)})", node
        )

    def _comparison(self, node: Node) -> str:
        a, b = ((self._signed if node.op[0] == "s" else self._operand)(x, node) for x in node.args)
        return f"{a} {_SYMBOLS[node.op[-2:]]} {b}"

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

    def _extract(self, node: Node) -> str:
        source, low = node.args[0], node.data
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
            if part.op == "const":
                terms += [self._constant(part.data << low, node, node.width)] if part.data else []
            elif not low:
                terms.append(self._operand(part, node, node.width))
            else:
                count = self._constant(low, part, node.width)
                terms.append(f"{self._operand(part, node, node.width)} << {count}")
            low += part.width
        return " | ".join(reversed(terms))

    # Lanes

    def _lane_id(self, node: Node) -> str:
        return f"LANE_IDS[{node.data}]"

    def _table(self, node: Node) -> str:
        name = f"lane_table{node.index}"
        self.namespace[name] = lanes.frozen(np.array([node.data], dtype(node.width)))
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

    def _input(self, node: Node) -> str:
        return str(node.data)

    def _item(self, node: Node) -> str:
        return f"{self.spell(node.args[0])}[{node.data}]"

    def _filled(self, node: Node, single: Callable[[Node], str]) -> list[str]:
        """The arguments of a call: its constants, with the node's arguments in the slots."""
        arguments, texts = iter(node.args), []
        for slot in node.data[1]:
            if isinstance(slot, Type):
                texts.append(slot.name.upper() if slot.is_float else repr(slot.name))
            elif not isinstance(slot, Slot):
                texts.append(number(slot) if isinstance(slot, int) else repr(slot))
            elif slot.words is None:
                texts.append(single(next(arguments)))
            else:
                texts.append(
                    f"[{', '.join(self.array(next(arguments)) for _ in range(slot.words))}]"
                )
        return texts

    def _call(self, node: Node) -> str:
        module, _, function = node.data[0].rpartition(".")
        name = node.data[0].replace(".", "_")
        self.namespace[name] = getattr(import_module(f"wavesim.numerics.{module}"), function)
        return self._per_wave(f"{name}({', '.join(self._filled(node, self.array))})", node)

    def _method(self, node: Node) -> str:
        """Something that the waves themselves do, such as a load."""
        return f"waves.{node.data[0]}({', '.join(self._filled(node, self.plain))})"


_WRITERS = {
    **dict.fromkeys(["add", "sub", "mul", "and", "or", "xor", "shl", "lshr"], "_arithmetic"),
    **dict.fromkeys(["eq", "ne", "ult", "ule", "slt", "sle"], "_comparison"),
    **dict.fromkeys(["umin", "umax", "smin", "smax"], "_extreme"),
    **dict.fromkeys(["udiv", "urem"], "_division"),
}

"""The bits of constants, which depend on the type of the operand that they fill."""

from __future__ import annotations

from wavesim.isa.encoding.operand_codes import INVERSE_TWO_PI, INVERSE_TWO_PI_F64
from wavesim.isa.instruction import Inline, Literal
from wavesim.numerics.formats import F16, F32, F64, encode
from wavesim.pcode.graph import Graph
from wavesim.pcode.nodes import Node
from wavesim.pcode.types import Type


def constant_bits(
    graph: Graph,
    value: Inline | Literal | int | None,
    blank: Node | None,
    type: Type,
    sign_extend: bool,
    width: int,
) -> Node:
    """The register or registers that a constant stands in for. A `blank` replaces its number."""
    element = type.element or type
    if isinstance(value, Literal):
        if value.wide:
            return graph.resize(graph.const(value.word, 64), width)
        word = blank or graph.const(value.word, 32)
        if type.name == "f64":
            return graph.resize(graph.concat([graph.const(0, 32), word]), width)
        return graph.resize(word, width, sign_extend and type.width == 64)
    if not isinstance(value, Inline):
        return graph.resize(blank, width) if blank else graph.const(value or 0, width)
    bits = blank or graph.const(_inline(value.value, element), 64)
    if type.width <= 32 or element.width == type.width:
        return graph.resize(bits, width, isinstance(value.value, int))
    if type.name == "f32x2":
        return graph.resize(graph.extract(bits, 0, 32), width)
    # The accumulator of a matrix instruction has the constant in every element.
    one = graph.resize(bits, element.width, True)
    return graph.resize(graph.concat([one] * (type.width // element.width)), width)


def _inline(number: int | float, element: Type) -> int:
    if isinstance(number, int):
        return number
    if element.width == 64:
        return INVERSE_TWO_PI_F64 if number == INVERSE_TWO_PI else encode(F64, number)
    if element.name == "f16":
        return encode(F16, number)
    return encode(F32, number) >> (16 if element.name == "bf16" else 0)

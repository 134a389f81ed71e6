"""The bits of constants, which depend on the type of the operand that they fill."""

from __future__ import annotations

from wavesim.isa.encoding.operand_codes import INVERSE_TWO_PI, INVERSE_TWO_PI_F64
from wavesim.isa.instruction import Inline, Literal
from wavesim.numerics.formats import F16, F32, F64, encode
from wavesim.pcode.nodes import ones, signed
from wavesim.pcode.types import Type


def constant_bits(value: Inline | Literal, type: Type, sign_extend: bool) -> int:
    """The register or registers that a constant stands in for."""
    element = type.element or type
    if isinstance(value, Literal):
        if type.name == "f64":
            return value.word << 32
        return signed(value.word, 32) if sign_extend and type.width == 64 else value.word
    if type.width <= 32 or element.width == type.width:
        return _inline(value.value, element)
    if type.name == "f32x2":
        return _inline(value.value, element) & ones(32)
    # The accumulator of a matrix instruction has the constant in every element.
    one = _inline(value.value, element) & ones(element.width)
    return sum(one << low for low in range(0, type.width, element.width))


def _inline(number: int | float, element: Type) -> int:
    if isinstance(number, int):
        return number
    if element.width == 64:
        return INVERSE_TWO_PI_F64 if number == INVERSE_TWO_PI else encode(F64, number)
    if element.name == "f16":
        return encode(F16, number)
    return encode(F32, number) >> (16 if element.name == "bf16" else 0)

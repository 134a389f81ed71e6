"""Turns a written number into an inline constant or a literal, as LLVM does for each type."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from wavesim.isa.encoding.encode import Refusal
from wavesim.isa.encoding.forms import Slot
from wavesim.isa.encoding.operand_codes import INLINE_FLOAT_BITS, INLINE_FLOATS, INVERSE_TWO_PI
from wavesim.isa.instruction import Inline, Literal
from wavesim.toolchain.asm.sections import fits

_FLOAT_FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23)}  # exponent and fraction bits
_INLINE_FLOATS = {
    name: dict(zip(bits, INLINE_FLOATS.values(), strict=True))
    for name, bits in INLINE_FLOAT_BITS.items()
}


class Way(Enum):
    """How a number is asked to be encoded."""

    SHORTEST = auto()
    LITERAL = auto()  # lit(...): even where an inline constant would do
    WIDE = auto()  # lit64(...): as all 64 bits of its operand


@dataclass(frozen=True)
class _Kind:
    width: int  # that an integer must fit in
    floats: str  # the format that a float is converted to
    is_float: bool


@cache
def _kind(type_: str, count: int) -> _Kind:
    element, _, lanes = type_.partition("x")
    if element in ("f16", "bf16"):
        return _Kind(32 if lanes else 16, element, True)
    if element in ("f64", "b64") or (element == "mask" and count == 2):
        return _Kind(64, "f64", element == "f64")
    return _Kind(16 if type_ == "b16" else 32, "f32", element == "f32")


def takes_wide(slot: Slot) -> bool:
    """Whether an operand can be a 64-bit literal."""
    return "L" in slot.accepts or (slot.syntax == "literal" and slot.count == 2)


def constant(
    number: int | float,
    slot: Slot,
    way: Way = Way.SHORTEST,
    *,
    neg: bool = False,
    abs: bool = False,
) -> Inline | Literal:
    """`neg` and `abs` change the number's own sign bit."""
    kind = _kind(slot.type, slot.count)
    if isinstance(number, float):
        bits = _from_float(number, kind)
    elif way is Way.WIDE and kind.width == 64:
        bits = number % (1 << 64)
    else:
        bits = _from_integer(number, kind)
    if neg or abs:
        if not kind.is_float or "x" in slot.type or (kind.width == 64 and isinstance(number, int)):
            raise Refusal("this operand cannot have neg or abs")
        sign = 1 << kind.width - 1
        bits = (bits % (2 * sign) & ~(sign * abs)) ^ sign * neg
    if slot.syntax == "literal" and isinstance(number, int) and kind.width < 64:
        bits = number  # LLVM leaves a negative 16-bit constant sign-extended here
    inline = _inline(bits, kind) if way is Way.SHORTEST else None
    if inline is not None:
        letter = "f" if isinstance(inline.value, float) else "i"
        if letter in slot.accepts or "l" not in slot.accepts:  # v_pk_fmac_f16 has no inline floats
            return inline
    if kind.width < 64:
        return Literal(bits & 0xFFFFFFFF)
    if isinstance(number, float) and not kind.is_float:
        raise Refusal("a 64-bit integer operand takes only the floats that are inline constants")
    if way is Way.WIDE:
        return Literal(bits, wide=True)
    bits %= 1 << 64
    return _double(number, bits, slot) if kind.is_float else _long(int(number), bits, slot, way)


def _long(number: int, bits: int, slot: Slot, way: Way) -> Literal:
    """The literal of a 64-bit integer."""
    is_short = fits(number, 32)
    # Where it can, LLVM avoids a 32-bit literal whose value depends on how it is extended.
    if takes_wide(slot) and (bits >> 31 if way is Way.SHORTEST else not is_short):
        return Literal(bits, wide=True)
    if not is_short:
        raise Refusal(f"{number:#x} does not fit in a 32-bit literal")
    return Literal(bits & 0xFFFFFFFF)


def _double(number: float, bits: int, slot: Slot) -> Literal:
    """The literal of a 64-bit float."""
    if isinstance(number, int) and fits(number, 32):
        bits = number % (1 << 32) << 32
    if takes_wide(slot) and (bits & 0xFFFFFFFF or "l" not in slot.accepts):
        return Literal(bits, wide=True)
    if bits & 0xFFFFFFFF:
        near = struct.unpack("<d", struct.pack("<Q", bits >> 32 << 32))[0]
        shown = hex(number) if isinstance(number, int) else number
        raise Refusal(
            f"a literal holds only the high 32 bits of a 64-bit float, and {shown} needs more",
            f"write {near!r}, or put the exact value in two registers",
        )
    return Literal(bits >> 32)


def _from_integer(number: int, kind: _Kind) -> int:
    if kind.width < 64 and not fits(number, kind.width):
        raise Refusal(f"{number:#x} does not fit in a {kind.width}-bit operand")
    if kind.width == 64 and kind.is_float and fits(number, 32) and not -16 <= number <= 64:
        return number << 32  # a literal is the high half
    return number % (1 << kind.width) if kind.width > 16 or kind.is_float else number


def _from_float(number: float, kind: _Kind) -> int:
    if kind.floats == "bf16" and abs(number - INVERSE_TWO_PI) < 1e-8 and number != INVERSE_TWO_PI:
        return INLINE_FLOAT_BITS["bf16"][-1]  # the eight digits that LLVM prints for it
    if kind.width == 16 and not kind.is_float:
        _float_bits(number, "f16")  # it must be in f16's range, although the bits are f32's
    return _float_bits(number, kind.floats)


def _inline(bits: int, kind: _Kind) -> Inline | None:
    width = 32 if kind.width == 16 and not kind.is_float else kind.width
    bits %= 1 << width
    signed = bits - (bits >> width - 1 << width)
    if -16 <= signed <= 64:
        return Inline(signed)
    value = _INLINE_FLOATS[kind.floats].get(bits)
    return None if value is None else Inline(value)


def _float_bits(number: float, name: str) -> int:
    """The nearest value of a format. To lose precision is allowed, but not to leave its range."""
    if name == "f64" and math.isfinite(number):
        return int.from_bytes(struct.pack("<d", number), "little")
    if not math.isfinite(number):
        raise Refusal("this number is too large for a float")
    exponent_bits, fraction_bits = _FLOAT_FORMATS[name]
    lowest = 2 - (1 << exponent_bits - 1)  # the exponent of the smallest normal number
    exponent = max(math.frexp(number)[1] - 1, lowest) if number else lowest
    scaled = math.ldexp(abs(number), fraction_bits - exponent)
    bits = (exponent - lowest << fraction_bits) + round(scaled)
    if bits >> fraction_bits >= (1 << exponent_bits) - 1:
        raise Refusal(f"{number} is too large for {name}")
    if bits >> fraction_bits == 0 and bits != scaled:
        raise Refusal(f"{number} is too small for {name}", "write the bits of a denormal in hex")
    return bits | (math.copysign(1, number) < 0) << exponent_bits + fraction_bits

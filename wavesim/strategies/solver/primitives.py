"""The primitives that have an exact translation. The solver knows any other only as a function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import z3

from wavesim.numerics.formats import FORMATS
from wavesim.numerics.mode import (
    DX10_CLAMP,
    FP16_OVFL,
    NEAREST_EVEN,
    TOWARD_NEGATIVE,
    TOWARD_POSITIVE,
    TOWARD_ZERO,
)
from wavesim.pcode.nodes import Argument, Call
from wavesim.pcode.types import Type
from wavesim.strategies.solver import floats, small_floats
from wavesim.strategies.solver.terms import Term, constant, joined, normalized, resized

SCATTER = "lanes.scatter_lanes"  # the reader of whole waves translates it
_F32_FIELDS, _OTHER_FIELDS = 0x33, 0xCC | FP16_OVFL  # of MODE


def _bits(a: Term) -> list[Term]:
    return [z3.Extract(n, n, a) for n in range(a.size())]


def _count_ones(a: Term) -> Term:
    counts = _bits(a)
    while len(counts) > 1:
        counts = [resized(x, counts[0].size() + 1) for x in counts]
        counts = [sum(counts[n + 1 : n + 2], counts[n]) for n in range(0, len(counts), 2)]
    return resized(counts[0], 32)


def _bit_length(a: Term) -> Term:
    a = resized(a, max(a.size(), 2))
    return z3.If(a == 0, constant(0, a, 32), a.size() - normalized(a, 32)[1])


# The last argument of each is the mode.
COSTLY: dict[str, Callable[..., Term]] = {
    "arithmetic.add": floats.add,
    "arithmetic.sub": floats.sub,
    "arithmetic.mul": floats.mul,
    "arithmetic.fma": floats.fma,
    "arithmetic.mixed_fma": floats.mixed_fma,
    "parts.fract": floats.fract,
}
_MODAL: dict[str, Callable[..., Term]] = {
    **COSTLY,
    "compare.less": partial(floats.compare, True, False),
    "compare.less_equal": partial(floats.compare, True, True),
    "compare.equal": partial(floats.compare, False, True),
    "convert.convert": floats.convert,
    "convert.from_int": floats.from_int,
    "convert.to_int": floats.to_int,
    "convert.floor_to_int": floats.floor_to_int,
    "convert.nearest_to_int": floats.nearest_to_int,
    "convert.to_byte": floats.to_byte,
    "convert.to_snorm": partial(floats.to_norm, -0x7FFF, 0x7FFF),
    "convert.to_unorm": partial(floats.to_norm, 0, 0xFFFF),
    "encoding.canonicalize": floats.canonicalize,
    "encoding.flush_input": floats.flush_input,
    "encoding.quiet": floats.quiet,
    "minmax.min_2008": partial(floats.extreme, floats.signalling_nans_win, True),
    "minmax.max_2008": partial(floats.extreme, floats.signalling_nans_win, False),
    "minmax.med3_2008": partial(floats.median, floats.signalling_nans_win),
    "minmax.min_num": partial(floats.extreme, floats.nans_lose, True),
    "minmax.max_num": partial(floats.extreme, floats.nans_lose, False),
    "minmax.med3_num": partial(floats.median, floats.nans_lose),
    "minmax.minimum": partial(floats.extreme, floats.nans_win, True),
    "minmax.maximum": partial(floats.extreme, floats.nans_win, False),
    "modifiers.clamp": floats.clamp,
    "modifiers.omod": floats.omod,
    "parts.ceil": partial(floats.integral, TOWARD_POSITIVE),
    "parts.floor": partial(floats.integral, TOWARD_NEGATIVE),
    "parts.rndne": partial(floats.integral, NEAREST_EVEN),
    "parts.trunc": partial(floats.integral, TOWARD_ZERO),
    "parts.frexp_exponent": floats.frexp_exponent,
    "parts.frexp_mantissa": floats.frexp_mantissa,
    "parts.ldexp": floats.ldexp,
}
_SMALL: dict[str, Callable[..., Term]] = {
    "quantize.dequantize": small_floats.dequantize,
    "quantize.quantize": small_floats.quantize,
    "quantize.quantize_stochastic": small_floats.quantize_stochastic,
}
TRANSLATIONS: dict[str, Callable[..., Term]] = {
    **_MODAL,
    **_SMALL,
    "compare.in_class": floats.in_class,
    "convert.widen": floats.widen,
    "integers.bit_length": _bit_length,
    "integers.count_ones": _count_ones,
    "integers.reverse_bits": lambda a: joined(_bits(a)[::-1]),
}


def _formats(arguments: Sequence[Argument]) -> set[str]:
    return {x.name for x in arguments if isinstance(x, Type) and x.is_float}


def is_translated(call: Call) -> bool:
    """`floats` knows only the infinities and NaNs of the formats of 16 bits and more."""
    wide = all(FORMATS[name].width >= 16 for name in _formats(call.arguments))
    return call.primitive in (SCATTER, *_SMALL) or (call.primitive in TRANSLATIONS and wide)


def without_idle_fields(primitive: str, arguments: Sequence[Argument]) -> Sequence[Argument]:
    """Clears the fields of the mode that a call ignores, so that one proof serves many MODEs."""
    *others, mode = arguments
    if primitive not in _MODAL or not isinstance(mode, int):
        return arguments
    formats = _formats(arguments) | ({"f32"} if primitive == "arithmetic.mixed_fma" else set())
    idle = 0 if primitive == "modifiers.clamp" else DX10_CLAMP
    idle |= 0 if "f32" in formats else _F32_FIELDS
    idle |= 0 if formats - {"f32"} else _OTHER_FIELDS
    return [*others, mode & ~idle]

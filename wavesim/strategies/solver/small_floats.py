"""`wavesim.numerics.quantize`, bit for bit: conversions with scales and stochastic rounding."""

from __future__ import annotations

import z3

from wavesim.numerics.formats import BF16, F32, FloatFormat
from wavesim.numerics.mode import KEEP_DENORMALS, ROUNDING, SATURATE_INFINITY, saturates
from wavesim.strategies.solver.floats import convert_nan, flush_input
from wavesim.strategies.solver.reals import EXPONENT_BITS, Real, with_sign
from wavesim.strategies.solver.terms import Term, Truth, constant, resized


def _specials(fmt: FloatFormat, a: Term, scale: Term) -> tuple[Truth, Truth]:
    """Whether the result is a NaN, and else whether it is infinite."""
    size = resized(a, fmt.width - 1)
    infinite = z3.And(size == fmt.infinity, fmt.specials == "ieee")
    beyond = z3.And(z3.UGT(size, fmt.largest), z3.Not(infinite))
    nan = a == fmt.sign if fmt.specials == "fnuz" else beyond
    return z3.Or(nan, scale & F32.exponent_mask == F32.exponent_mask), infinite


def _binades(scale: Term) -> Term:
    return resized(z3.Extract(30, F32.mantissa_bits, scale), EXPONENT_BITS) - F32.bias


def dequantize(to: FloatFormat, source: FloatFormat, a: Term, scale: Term, mode: int) -> Term:
    a = resized(a, source.width)
    x, (nan, infinite) = Real.of_float(source, a), _specials(source, a, scale)
    result = x.scaled(_binades(scale)).rounded(to, mode & ~ROUNDING | KEEP_DENORMALS)
    result = z3.If(infinite, with_sign(to, x.negative, constant(to.infinity, result)), result)
    return z3.If(nan, constant(to.default_nan, result), result)


def quantize(to: FloatFormat, source: FloatFormat, a: Term, scale: Term, mode: int) -> Term:
    return quantize_stochastic(to, source, a, None, scale, mode)


def quantize_stochastic(
    to: FloatFormat, source: FloatFormat, a: Term, random: Term | None, scale: Term, mode: int
) -> Term:
    x, (nan, infinite) = (
        Real.of_float(source, flush_input(source, a, mode)),
        _specials(source, a, scale),
    )
    small, dropped = to.width < 16, F32.mantissa_bits - to.mantissa_bits
    noise = None if random is None else z3.Extract(31, 32 - dropped, random)
    rounding = mode & ~ROUNDING | (KEEP_DENORMALS if small else 0)
    result = x.scaled(-_binades(scale)).rounded(to, rounding, noise)
    finite = to is not BF16 and mode & SATURATE_INFINITY and saturates(to, mode)
    limit = constant(to.largest if finite else to.infinity, result)
    result = z3.If(infinite, with_sign(to, x.negative, limit), result)
    chosen = constant(to.default_nan, result) if small else convert_nan(to, source, a, True)
    return z3.If(nan, chosen, result)

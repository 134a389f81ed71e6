"""The float primitives of `wavesim.numerics`, bit for bit, under the same names and arguments.

Those that take `costly` first leave their rounded sum or product to it, and choose NaNs outside.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import z3

from wavesim.numerics.formats import F32, FloatFormat
from wavesim.numerics.mode import (
    DEFAULT,
    DX10_CLAMP,
    IEEE,
    NEAREST_EVEN,
    SECOND_NAN,
    TOWARD_NEGATIVE,
    TOWARD_ZERO,
    flushes_inputs,
    flushes_outputs,
    rounding,
)
from wavesim.numerics.modifiers import omod_applies
from wavesim.strategies.solver.reals import (
    EXPONENT_BITS,
    NEAREST_UP,
    Real,
    overflow_magnitude,
    with_sign,
)
from wavesim.strategies.solver.terms import Term, Truth, as_bit, constant, is_set, padded, resized

_FARTHEST_SCALE = 2200  # it takes any value out of any format's range


class Costly(Protocol):
    """Gives `circuit(*operands)`, or a stand-in. The first two operands commute."""

    def __call__(self, circuit: partial[Term], width: int, *operands: Term) -> Term: ...


# Classes of values


def _magnitude(fmt: FloatFormat, a: Term) -> Term:
    return resized(resized(a, fmt.width - 1), fmt.width)


def _negative(fmt: FloatFormat, a: Term) -> Truth:
    return is_set(a, fmt.width - 1)


def _is_zero(fmt: FloatFormat, a: Term) -> Truth:
    return _magnitude(fmt, a) == 0


def _is_infinite(fmt: FloatFormat, a: Term) -> Truth:
    return _magnitude(fmt, a) == fmt.infinity


def _is_nan(fmt: FloatFormat, *values: Term) -> Truth:
    return z3.Or([z3.UGT(_magnitude(fmt, a), fmt.infinity) for a in values])


def _is_signalling(fmt: FloatFormat, a: Term) -> Truth:
    return z3.And(_is_nan(fmt, a), z3.Not(is_set(a, fmt.mantissa_bits - 1)))


def _infinity(fmt: FloatFormat, negative: Truth) -> Term:
    return with_sign(fmt, negative, constant(fmt.infinity, negative, fmt.width))


def _flush(fmt: FloatFormat, a: Term) -> Term:
    return z3.If(a & fmt.exponent_mask == 0, a & fmt.sign, a)


def flush_input(fmt: FloatFormat, a: Term, mode: int) -> Term:
    return _flush(fmt, a) if flushes_inputs(fmt, mode) else a


def quiet(fmt: FloatFormat, a: Term, mode: int) -> Term:
    return z3.If(_is_nan(fmt, a), a | fmt.quiet_bit, a) if mode & IEEE else a


def canonicalize(fmt: FloatFormat, a: Term, mode: int) -> Term:
    return quiet(fmt, flush_input(fmt, a, mode), mode)


def _first_nan(fmt: FloatFormat, sources: Sequence[Term], mode: int) -> Term:
    chosen = constant(fmt.default_nan, sources[0])
    for source in reversed(sources):
        chosen = z3.If(_is_nan(fmt, source), source, chosen)
    return chosen | fmt.quiet_bit if mode & IEEE else chosen


def in_class(fmt: FloatFormat, a: Term, classes: Term) -> Term:
    size, negative = _magnitude(fmt, a), _negative(fmt, a)
    member = z3.If(_is_signalling(fmt, a), is_set(classes, 0), is_set(classes, 1))
    for rank, end in enumerate((fmt.infinity + 1, fmt.infinity, fmt.smallest_normal, 1)):
        signed = z3.If(negative, is_set(classes, 2 + rank), is_set(classes, 9 - rank))
        member = z3.If(z3.ULT(size, end), signed, member)
    return as_bit(member)


# Order


def _below(fmt: FloatFormat, a: Term, b: Term) -> Truth:
    """Of numbers, with -0 below +0."""
    return z3.If(z3.And(_negative(fmt, a), _negative(fmt, b)), b < a, a < b)


def compare(less: bool, equal: bool, fmt: FloatFormat, a: Term, b: Term, mode: int) -> Term:
    a, b = flush_input(fmt, a, mode), flush_input(fmt, b, mode)
    same = z3.Or(a == b, z3.And(_is_zero(fmt, a), _is_zero(fmt, b)))
    holds = z3.Or(z3.And(same, equal), z3.And(z3.Not(same), _below(fmt, a, b), less))
    return as_bit(z3.And(holds, z3.Not(_is_nan(fmt, a, b))))


NanRule = Callable[[FloatFormat, Term, Term, Term, int], Term]


def _numbers_win(fmt: FloatFormat, winner: Term, a: Term, b: Term) -> Term:
    return z3.If(_is_nan(fmt, b), a, z3.If(_is_nan(fmt, a), b, winner))


def signalling_nans_win(fmt: FloatFormat, winner: Term, a: Term, b: Term, mode: int) -> Term:
    result = _numbers_win(fmt, winner, *((b, a) if mode & SECOND_NAN else (a, b)))
    for source in (b, a) if mode & IEEE else ():
        result = z3.If(_is_signalling(fmt, source), source | fmt.quiet_bit, result)
    return result


def nans_lose(fmt: FloatFormat, winner: Term, a: Term, b: Term, mode: int) -> Term:
    return quiet(fmt, _numbers_win(fmt, winner, a, b), IEEE)


def nans_win(fmt: FloatFormat, winner: Term, a: Term, b: Term, mode: int) -> Term:
    return z3.If(_is_nan(fmt, a, b), _first_nan(fmt, (a, b), IEEE), winner)


def extreme(nans: NanRule, lower: bool, fmt: FloatFormat, a: Term, b: Term, mode: int) -> Term:
    a, b = flush_input(fmt, a, mode), flush_input(fmt, b, mode)
    return nans(fmt, z3.If(_below(fmt, a, b), *((a, b) if lower else (b, a))), a, b, mode)


def median(nans: NanRule, fmt: FloatFormat, a: Term, b: Term, c: Term, mode: int) -> Term:
    lower, upper = (partial(extreme, nans, side, fmt, mode=mode) for side in (True, False))
    low = lower(a, b)
    return z3.If(_is_nan(fmt, a, b, c), lower(low, c), upper(low, lower(upper(a, b), c)))


# Sums and products. Each circuit is for operands that give no NaN.


def _sum(fmt: FloatFormat, mode: int, a: Term, b: Term) -> Term:
    total = Real.of_float(fmt, a).plus(Real.of_float(fmt, b), rounding(fmt, mode))
    return z3.If(_is_infinite(fmt, a), a, z3.If(_is_infinite(fmt, b), b, total.rounded(fmt, mode)))


def _factors(fmt: FloatFormat, a: Term, b: Term) -> tuple[Term, Term, Term]:
    """The magnitudes and the product's sign, which stay the same when a sign is moved."""
    return _magnitude(fmt, a), _magnitude(fmt, b), as_bit(_negative(fmt, a ^ b))


def _exact_product(fmt: FloatFormat, a: Term, b: Term, sign: Term) -> Real:
    return Real.of_float(fmt, a).times(Real.of_float(fmt, b))._replace(negative=sign == 1)


def _product(fmt: FloatFormat, mode: int, a: Term, b: Term, sign: Term) -> Term:
    product = _exact_product(fmt, a, b, sign)
    infinite = z3.Or(_is_infinite(fmt, a), _is_infinite(fmt, b))
    return z3.If(infinite, _infinity(fmt, product.negative), product.rounded(fmt, mode))


def _fused(
    to: FloatFormat, fmt: FloatFormat, mode: int, a: Term, b: Term, sign: Term, c: Term
) -> Term:
    product, addend = _exact_product(fmt, a, b, sign), Real.of_float(fmt, c)
    total = product.normal().plus(addend.normal(), rounding(to, mode)).rounded(to, mode)
    total = z3.If(_is_infinite(fmt, c), _infinity(to, addend.negative), total)
    infinite = z3.Or(_is_infinite(fmt, a), _is_infinite(fmt, b))
    return z3.If(infinite, _infinity(to, product.negative), total)


def _is_symmetric(fmt: FloatFormat, mode: int) -> bool:
    return rounding(fmt, mode) in (NEAREST_EVEN, TOWARD_ZERO)


def _rounded_sum(costly: Costly, fmt: FloatFormat, a: Term, b: Term, mode: int) -> Term:
    """The circuit gets the same operands if the terms are swapped, or both negated."""
    first = z3.UGE(_magnitude(fmt, a), _magnitude(fmt, b))
    large, small = z3.If(first, a, b), z3.If(first, b, a)
    sign = large & (fmt.sign if _is_symmetric(fmt, mode) else 0)
    total = costly(partial(_sum, fmt, mode), fmt.width, large ^ sign, small ^ sign)
    return z3.If(a ^ b == fmt.sign, constant(_cancelled(fmt, mode), a), total ^ sign)


def _cancelled(fmt: FloatFormat, mode: int) -> int:
    """x - x. A sum with the other zero changes nothing."""
    return fmt.sign if rounding(fmt, mode) == TOWARD_NEGATIVE else 0


def _rounded_product(costly: Costly, fmt: FloatFormat, a: Term, b: Term, mode: int) -> Term:
    *sizes, sign = _factors(fmt, a, b)
    needed = constant(0, sign) if _is_symmetric(fmt, mode) else sign
    return with_sign(
        fmt, sign == 1, costly(partial(_product, fmt, mode), fmt.width, *sizes, needed)
    )


def _product_is_nan(fmt: FloatFormat, a: Term, b: Term) -> Truth:
    invalid = [z3.And(_is_zero(fmt, x), _is_infinite(fmt, y)) for x, y in ((a, b), (b, a))]
    return z3.Or(_is_nan(fmt, a, b), *invalid)


def add(costly: Costly, fmt: FloatFormat, a: Term, b: Term, mode: int) -> Term:
    a, b = flush_input(fmt, a, mode), flush_input(fmt, b, mode)
    nan = z3.Or(_is_nan(fmt, a, b), z3.And(_is_infinite(fmt, a), a ^ b == fmt.sign))
    total = _rounded_sum(costly, fmt, a, b, mode)
    return z3.If(nan, _first_nan(fmt, (a, b), mode), total)


def sub(costly: Costly, fmt: FloatFormat, a: Term, b: Term, mode: int) -> Term:
    return add(costly, fmt, a, b ^ fmt.sign, mode)


def mul(costly: Costly, fmt: FloatFormat, a: Term, b: Term, mode: int) -> Term:
    a, b = flush_input(fmt, a, mode), flush_input(fmt, b, mode)
    product = _rounded_product(costly, fmt, a, b, mode)
    return z3.If(_product_is_nan(fmt, a, b), _first_nan(fmt, (a, b), mode), product)


def fma(costly: Costly, fmt: FloatFormat, a: Term, b: Term, c: Term, mode: int) -> Term:
    return mixed_fma(costly, fmt, a, b, c, mode, fmt)


def mixed_fma(
    costly: Costly, to: FloatFormat, a: Term, b: Term, c: Term, mode: int, fmt: FloatFormat = F32
) -> Term:
    # As a plain sum or product, where it is one, it is seen at once to equal another.
    units = [(x, y) for x, y in ((a, b), (b, a)) if to is fmt and _is_unit(fmt, x)]
    adds_nothing = to is fmt and c.eq(constant(_cancelled(fmt, mode) ^ fmt.sign, c))
    a, b, c = (flush_input(fmt, x, mode) for x in (a, b, c))
    if units:
        term = flush_input(fmt, units[0][1] ^ (units[0][0] & fmt.sign), mode)
        total = _rounded_sum(costly, fmt, term, c, mode)
    elif adds_nothing:
        total = _rounded_product(costly, fmt, a, b, mode)
    else:
        total = costly(partial(_fused, to, fmt, mode), to.width, *_factors(fmt, a, b), c)
    invalid = _product_is_nan(fmt, a, b)
    infinite = z3.Or(_is_infinite(fmt, a), _is_infinite(fmt, b))
    cancels = z3.And(infinite, _is_infinite(fmt, c), _negative(fmt, a ^ b ^ c))
    nan = _first_nan(fmt, (a, b, z3.If(invalid, constant(fmt.default_nan, c), c)), mode)
    nan = nan if to is fmt else convert_nan(to, fmt, nan, True)
    return z3.If(z3.Or(invalid, _is_nan(fmt, c), cancels), nan, total)


def _is_unit(fmt: FloatFormat, a: Term) -> bool:
    return bool(z3.is_bv_value(a) and a.as_long() & fmt.magnitude_mask == fmt.one)


# Output modifiers


def omod(fmt: FloatFormat, a: Term, code: int, mode: int) -> Term:
    if code == 0 or not omod_applies(fmt, mode):
        return a
    size, negative, zero = _magnitude(fmt, a), _negative(fmt, a), constant(0, a)
    if code == 3:
        scaled = z3.If(z3.ULT(size, 2 * fmt.smallest_normal), zero, size - fmt.smallest_normal)
    else:
        step, overflow = code << fmt.mantissa_bits, overflow_magnitude(fmt, negative, mode)
        scaled = z3.If(z3.UGT(size, fmt.largest - step), overflow, size + step)
    finite = z3.If(z3.ULT(size, fmt.smallest_normal), zero, with_sign(fmt, negative, scaled))
    return z3.If(z3.UGT(size, fmt.largest), a, finite)


def clamp(fmt: FloatFormat, a: Term, mode: int) -> Term:
    limited = z3.If(z3.ULT(a, fmt.one), a, constant(fmt.one, a))
    clamped = z3.If(z3.ULE(a, fmt.infinity), limited, constant(0, a))
    return clamped if mode & DX10_CLAMP else z3.If(_is_nan(fmt, a), a, clamped)


# Conversions


def convert_nan(to: FloatFormat, source: FloatFormat, a: Term, quieted: bool) -> Term:
    payload = padded(resized(a, source.mantissa_bits), to.mantissa_bits)
    payload = z3.Extract(payload.size() - 1, source.mantissa_bits, payload)
    size = resized(payload, to.width) | (to.infinity | to.quiet_bit * quieted)
    return with_sign(to, _negative(source, a), size)


def convert(to: FloatFormat, source: FloatFormat, a: Term, mode: int) -> Term:
    if to is source:
        a = canonicalize(to, a, mode)
        return _flush(to, a) if flushes_outputs(to, mode) else a
    x = Real.of_float(source, flush_input(source, a, mode))
    result = z3.If(_is_infinite(source, a), _infinity(to, x.negative), x.rounded(to, mode))
    quieted = bool(mode & IEEE) or to.mantissa_bits < source.mantissa_bits
    return z3.If(_is_nan(source, a), convert_nan(to, source, a, quieted), result)


def widen(to: FloatFormat, source: FloatFormat, a: Term) -> Term:
    return a if to is source else convert(to, source, a, DEFAULT & ~IEEE)


def from_int(fmt: FloatFormat, a: Term, width: int, signed: bool, mode: int) -> Term:
    negative = z3.And(is_set(a, width - 1), bool(signed))
    units = resized(z3.If(negative, -a, a), max(width, 2))
    return Real.of_whole(negative, units).rounded(fmt, mode)


def _saturated(
    fmt: FloatFormat, a: Term, direction: int, low: int, high: int, factor: int = 1
) -> Term:
    """`a * factor`, as the nearest integer from `low` to `high`. A NaN gives 0."""
    x, width = Real.of_float(fmt, a), (high - low).bit_length()
    if factor != 1:
        x = x.times(Real.of_whole(z3.BoolVal(False, a.ctx), constant(factor, a, width)))
    size = x.whole(direction, width)
    limit = z3.If(x.negative, constant(-low, size), constant(high, size))
    size = resized(z3.If(z3.Or(_is_infinite(fmt, a), z3.UGT(size, limit)), limit, size), width)
    return z3.If(_is_nan(fmt, a), constant(0, size), z3.If(x.negative, -size, size))


def _range(width: int, signed: bool) -> tuple[int, int]:
    return (-(1 << width - 1), (1 << width - 1) - 1) if signed else (0, (1 << width) - 1)


def to_int(fmt: FloatFormat, a: Term, width: int, signed: bool, mode: int) -> Term:
    return _saturated(fmt, a, TOWARD_ZERO, *_range(width, signed))


def floor_to_int(fmt: FloatFormat, a: Term, mode: int) -> Term:
    return _saturated(fmt, flush_input(fmt, a, mode), TOWARD_NEGATIVE, *_range(32, True))


def nearest_to_int(fmt: FloatFormat, a: Term, mode: int) -> Term:
    return _saturated(fmt, a, NEAREST_UP, *_range(32, True))


def to_byte(fmt: FloatFormat, a: Term, mode: int) -> Term:
    return _saturated(fmt, flush_input(fmt, a, mode), rounding(fmt, mode), 0, 0xFF)


def to_norm(low: int, high: int, fmt: FloatFormat, a: Term, mode: int) -> Term:
    return _saturated(fmt, flush_input(fmt, a, mode), NEAREST_EVEN, low, high, high)


# Parts of a float


def _if_finite(fmt: FloatFormat, a: Term, result: Term, mode: int) -> Term:
    return z3.If(z3.UGT(_magnitude(fmt, a), fmt.largest), quiet(fmt, a, mode), result)


def integral(direction: int, fmt: FloatFormat, a: Term, mode: int) -> Term:
    x = Real.of_float(fmt, flush_input(fmt, a, mode))
    whole = Real.of_whole(x.negative, x.whole(direction, 0)).rounded(fmt, DEFAULT)
    return _if_finite(fmt, a, z3.If(x.exponent >= 0, a, whole), mode)


def fract(costly: Costly, fmt: FloatFormat, a: Term, mode: int) -> Term:
    difference = sub(costly, fmt, a, integral(TOWARD_NEGATIVE, fmt, a, mode), mode)
    size = _magnitude(fmt, difference)
    below_one = z3.If(z3.ULT(size, fmt.one), size, constant(fmt.one - 1, size))
    return z3.If(_is_nan(fmt, difference), difference, below_one)


def frexp_mantissa(fmt: FloatFormat, a: Term, mode: int) -> Term:
    x = Real.of_float(fmt, flush_input(fmt, a, mode)).normal()
    mantissa = x._replace(exponent=constant(-x.units.size(), x.exponent))
    return _if_finite(fmt, a, mantissa.rounded(fmt, DEFAULT), mode)


def frexp_exponent(fmt: FloatFormat, a: Term, mode: int) -> Term:
    x = Real.of_float(fmt, flush_input(fmt, a, mode)).normal()
    none = z3.Or(x.units == 0, z3.UGT(_magnitude(fmt, a), fmt.largest))
    return z3.If(none, constant(0, a, 32), resized(x.exponent + x.units.size(), 32, True))


def ldexp(fmt: FloatFormat, a: Term, exponent: Term, mode: int) -> Term:
    x, far = Real.of_float(fmt, flush_input(fmt, a, mode)), constant(_FARTHEST_SCALE, exponent)
    scale = z3.If(exponent > far, far, z3.If(exponent < -far, -far, exponent))
    return _if_finite(fmt, a, x.scaled(resized(scale, EXPONENT_BITS)).rounded(fmt, mode), mode)

"""The elementary functions, correctly rounded, and the true values of those and of arithmetic.

The host's float64 settles nearly every result that is narrower. mpmath does the rest, and all f64.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from threading import get_ident
from typing import Any

import numpy as np

from wavesim.matrix.accuracy import Rounded, Wide
from wavesim.matrix.datatypes import Array, DType
from wavesim.matrix.exact.floats import Floats, floats_of

_HOST_ERROR = 2.0**-46  # far more than any libm's, relative to the result
_KEPT = 120  # bits of a precise result, the last of which says whether any were lost
# Bits to work in. The last tells hypot(x, y) from x, for the largest and the smallest f64.
_PRECISIONS = (192, 704, 4400)
_NOISE = 24  # how many of those bits may be wrong
_FAR = 5000  # a power of two that is beyond every format


@dataclass(frozen=True)
class Real:
    """A function of real numbers. `precise` takes an mpmath context, and its numbers."""

    host: Callable[..., Array]
    precise: Callable[..., Any]
    count: int = 1
    leaves_range: bool = False  # its zeros and infinities at ordinary arguments are not exact
    is_angle: bool = False  # at zeros and infinities it gives multiples of pi/4
    flat_from: float = math.inf  # beyond this argument, no format could tell its values apart


def _named(host: Callable[..., Array], name: str, **traits: Any) -> Real:
    return Real(host, lambda mp, *x: getattr(mp, name)(*x), **traits)


def _each(function: Callable[[float], float]) -> Callable[[Array], Array]:
    return np.vectorize(function, otypes=[np.float64])


def _power(mp: Any, x: Any, y: Any) -> Any:
    sign = -1 if x < 0 and y % 2 else 1
    return sign * mp.exp(max(-_FAR, min(y * mp.log(abs(x)), _FAR)))


FUNCTIONS = {
    "exp": _named(np.exp, "exp", leaves_range=True, flat_from=_FAR),
    "exp2": Real(np.exp2, lambda mp, x: 2**x, leaves_range=True, flat_from=_FAR),
    "exp10": Real(lambda x: 10.0**x, lambda mp, x: 10**x, leaves_range=True, flat_from=_FAR),
    "expm1": _named(np.expm1, "expm1", leaves_range=True, flat_from=1000),
    "log": _named(np.log, "log"),
    "log2": Real(np.log2, lambda mp, x: mp.log(x, 2)),
    "log10": _named(np.log10, "log10"),
    "log1p": _named(np.log1p, "log1p"),
    "pow": Real(np.power, _power, count=2, leaves_range=True),
    "rcp": Real(np.reciprocal, lambda mp, x: 1 / x, leaves_range=True),
    "rsqrt": Real(lambda x: 1 / np.sqrt(x), lambda mp, x: 1 / mp.sqrt(x)),
    "cbrt": Real(np.cbrt, lambda mp, x: mp.sign(x) * mp.cbrt(abs(x))),
    "hypot": _named(np.hypot, "hypot", count=2, leaves_range=True),
    "sin": _named(np.sin, "sin"),
    "cos": _named(np.cos, "cos"),
    "tan": _named(np.tan, "tan"),
    "asin": _named(np.arcsin, "asin"),
    "acos": _named(np.arccos, "acos", is_angle=True),
    "atan": _named(np.arctan, "atan", is_angle=True),
    "atan2": _named(np.arctan2, "atan2", count=2, leaves_range=True, is_angle=True),
    "sinh": _named(np.sinh, "sinh", leaves_range=True, flat_from=_FAR),
    "cosh": _named(np.cosh, "cosh", leaves_range=True, flat_from=_FAR),
    "tanh": _named(np.tanh, "tanh", flat_from=50),
    "asinh": _named(np.arcsinh, "asinh"),
    "acosh": _named(np.arccosh, "acosh"),
    "atanh": _named(np.arctanh, "atanh"),
    "erf": _named(_each(math.erf), "erf", flat_from=10),
    "erfc": Real(
        _each(math.erfc), lambda mp, x: mp.erfc(max(x, -10)), leaves_range=True, flat_from=30
    ),
}


def elementary(function: Real, mode: int, *operands: Array, to: DType | None = None) -> Rounded:
    """Rounded once, to the operands' dtype unless `to` is another."""
    source = floats = floats_of(operands[0], mode)
    reals = [source.read(a) * 1.0 for a in operands]  # libms differ on signalling NaNs
    if to is not None and to != source.dtype:
        floats = Floats.under(to, mode)
        operands = tuple(floats.convert(a, source) for a in operands)
    host = function.host(*reals)
    ordinary = reduce(np.logical_and, (np.isfinite(x) & (x != 0) for x in reals))
    if function.leaves_range:
        inside = np.copysign(np.abs(host).clip(1e-300, 1e300), host)
        host = np.where(ordinary, inside, host)
    doubtful = (ordinary | function.is_angle) & np.isfinite(host) & (host != 0)
    result, true = floats.round(host), Wide(host)
    if floats.dtype.width < 64:
        below, above = (floats.round(host * (1 + gap)) for gap in (-_HOST_ERROR, _HOST_ERROR))
        doubtful &= below.view(floats.dtype.bits) != above.view(floats.dtype.bits)
    if doubtful.any():
        columns = (x[doubtful].tolist() for x in (host, ordinary, *reals))
        pairs = [_precise(function, *case) for case in zip(*columns, strict=True)]
        whole, power = np.array(pairs, object).T
        result[doubtful] = floats.round_integers(whole, power.astype(np.int64))
        true = _with_integers(host, doubtful, whole, power)
    return measured(floats, floats.with_nans(result, *operands), lambda: true)


@lru_cache(maxsize=256)
def _context(precision: int, thread: int) -> Any:
    """The global one is the user's, and mpmath changes a context while it computes."""
    import mpmath

    context = mpmath.MPContext()
    context.prec = precision
    return context


def _precise(function: Real, host: float, is_ordinary: bool, *case: float) -> tuple[int, int]:
    """An integer of _KEPT bits, rounded to odd, and its power of two."""
    for precision in _PRECISIONS:
        mp, flat = _context(precision, get_ident()), function.flat_from
        if is_ordinary:
            value = function.precise(mp, *(mp.mpf(max(-flat, min(x, flat))) for x in case))
        else:
            value = mp.pi * round(host / (math.pi / 4)) / 4
        power = mp.frexp(value)[1] - _KEPT + 1
        units = mp.ldexp(abs(value), -power)
        nearest, sign = mp.nint(units), -1 if value < 0 else 1
        if abs(units - nearest) > mp.ldexp(1, _KEPT + _NOISE - precision):
            return sign * (2 * int(units) + 1), power - 1
    return sign * 2 * int(nearest), power - 1  # no precision tells them apart, so it is exact


def _with_integers(rest: Array, where: Array, whole: Array, power: Array) -> Wide:
    """`whole * 2**power` in some places, from Python's integers, and `rest` in the others."""
    high, low, powers = rest.copy(), np.zeros_like(rest), np.zeros(rest.shape, np.int32)
    high[where], powers[where] = whole, power
    low[where] = [x - int(float(x)) for x in whole]
    return Wide(high, low, powers)


def measured(
    floats: Floats, result: Array, true: Callable[[], Wide], *, is_costly: bool = False
) -> Rounded:
    """Where the format overflows, or MODE flushes a result, that result stands as the true one."""

    def in_range() -> Wide:
        wide, x, limits = true(), result.astype(np.float64), floats.dtype.limits
        doubles, end = wide.doubles(), float(limits.max)
        if not (floats.saturates or floats.dtype.is_sub_byte):  # a last step rounds as any other
            end += 2.0 ** (math.frexp(end)[1] - 1 - limits.nmant)
        inside = np.isfinite(x) & (np.abs(doubles) < end)
        if floats.dtype.is_scale:
            inside &= doubles >= float(limits.min)
        if floats.flush_outputs:
            inside &= x != 0
        return wide if inside.all() else wide.replaced(~inside, x)

    return Rounded(result, in_range, is_costly)


def from_wider(values: Array, dtype: DType) -> Rounded | None:
    """What a user's function gave, rounded once, if it is a float that is wider than `dtype`."""
    if not dtype.is_float or values.dtype.kind != "f" or values.itemsize <= dtype.numpy.itemsize:
        return None
    floats, x = Floats(dtype), values.astype(np.float64)
    if dtype.width < 64 and values.itemsize > 8:
        is_even = x.view(np.uint64) & 1 == 0
        toward = np.where(values > x, np.inf, -np.inf)
        x = np.where((np.abs(values - x) > 0) & is_even, np.nextafter(x, toward), x)
    return measured(floats, floats.round(x), lambda: Wide.of(values))


ARITHMETIC = {
    "add": Real(np.add, lambda mp, x, y: x + y),
    "sub": Real(np.subtract, lambda mp, x, y: x - y),
    "mul": Real(np.multiply, lambda mp, x, y: x * y),
    "div": Real(np.divide, lambda mp, x, y: x / y),
    "fma": Real(lambda x, y, z: x * y + z, lambda mp, x, y, z: x * y + z),
    "sqrt": _named(np.sqrt, "sqrt"),
}


def true_arithmetic(name: str, floats: Floats, operands: Sequence[Array], result: Array) -> Wide:
    """What `result` was rounded from."""
    function, reals = ARITHMETIC[name], [floats.read(a) for a in operands]
    if floats.dtype.width < 64:
        return Wide(function.host(*reals))
    finite = reduce(np.logical_and, map(np.isfinite, (result, *reals)))
    mp, pairs = _context(_PRECISIONS[0], get_ident()), []
    for case in zip(*(x[finite].tolist() for x in reals), strict=True):
        fraction, power = mp.frexp(function.precise(mp, *map(mp.mpf, case)))
        pairs.append((int(mp.ldexp(fraction, _KEPT)), power - _KEPT))
    return _with_integers(result, finite, *np.array(pairs, object).reshape(-1, 2).T)

"""Operations by name, for any dtype, as C and IEEE 754 define them.

Each takes the MODE and arrays of its operands. Integers are widened to 64 bits, and the caller
wraps the result to its dtype.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wavesim.matrix.accuracy import Rounded, Wide
from wavesim.matrix.datatypes import Array, DType, find_dtype
from wavesim.matrix.exact.elementary import (
    ARITHMETIC,
    FUNCTIONS,
    elementary,
    measured,
    true_arithmetic,
)
from wavesim.matrix.exact.floats import DOWN, UP, Floats, floats_of

Operation = Callable[..., Array]


def wide(a: Array) -> Array:
    return a.astype(np.uint64 if a.dtype == np.uint64 else np.int64)


def on_integers(function: Operation) -> Operation:
    def operation(mode: int, *operands: Array) -> Array:
        common = np.uint64 if any(a.dtype == np.uint64 for a in operands) else np.int64
        return function(*(a.astype(common) for a in operands))

    return operation


def lack_common_type(dtypes: Collection[DType]) -> bool:
    """Whether widening to one 64-bit dtype would lose the sign of some of these integers."""
    return any(x.numpy == np.uint64 for x in dtypes) and any(x.kind == "i" for x in dtypes)


def arithmetic(name: str) -> Operation:
    return lambda mode, *operands: getattr(floats_of(operands[0], mode), name)(*operands)


def on_reals(function: Operation) -> Operation:
    """For a function of float64 whose result is no float."""
    return lambda mode, *operands: function(*(floats_of(a, mode).read(a) for a in operands))


def rounded(function: Operation) -> Operation:
    """For a function that is exact in float64."""

    def operation(mode: int, *operands: Array) -> Array:
        floats = floats_of(operands[0], mode)
        return floats.with_nans(floats.round(function(*map(floats.read, operands))), *operands)

    return operation


def select(greater: bool, nans: str) -> Operation:
    """Minimum or maximum, with -0 below +0. NaNs "lose", "win", or win if they "signal"."""

    def operation(mode: int, a: Array, b: Array) -> Array:
        floats = floats_of(a, mode)
        x, y = floats.read(a), floats.read(b)
        x_is_less = (x < y) | (x == y) & np.signbit(x)
        result = np.where(np.isnan(y) | ~np.isnan(x) & (x_is_less != greater), x, y)
        if nans == "win":
            result = np.where(np.isnan(x) | np.isnan(y), np.nan, result)
        elif nans == "signal" and floats.quiets:
            result = np.where(signals(a) | signals(b), np.nan, result)
        return floats.with_nans(result.astype(a.dtype), a, b)

    return operation


def signals(a: Array) -> Array:
    dtype = find_dtype(a.dtype)
    bits = a.view(dtype.bits)
    found: Array = dtype.is_nan(bits) & (bits >> dtype.limits.nmant - 1 & 1 == 0)
    return found


def saturated(x: Array, dtype: DType) -> Array:
    """Whole float64 values as integers. A NaN gives 0."""
    limits = np.iinfo(dtype.numpy)
    too_large = x >= float(limits.max + 1)
    inside = np.where(too_large | np.isnan(x), 0, np.maximum(x, limits.min)).astype(dtype.numpy)
    return np.where(too_large, dtype.numpy.type(limits.max), inside)


def cast(mode: int, a: Array, new: DType) -> Array:
    """Floats truncate and saturate to integers, and overflow to NaN where there is no infinity."""
    if not find_dtype(a.dtype).is_float:
        if new.is_float:
            return Floats.under(new, mode).round_integers(wide(a).astype(object))
        return a.astype(new.numpy)
    source = floats_of(a, mode)
    if new.is_float:
        return Floats.under(new, mode).convert(a, source)
    return source.read(a) != 0 if new.kind == "?" else saturated(np.trunc(source.read(a)), new)


def saturating_cast(mode: int, a: Array, new: DType) -> Array:
    """Whatever is beyond the range, an infinity too, gives the nearest end of it."""
    if new.kind == "?":
        return cast(mode, a, new)
    if not find_dtype(a.dtype).is_float:
        if not new.is_float:
            limits = np.iinfo(new.numpy)
            return wide(a).astype(object).clip(limits.min, limits.max).astype(new.numpy)
        x = a.astype(np.float64)
    else:
        x = floats_of(a, mode).read(a)
    result = cast(mode, a, new)
    if not new.is_float:
        return result
    inside = x.clip(float(new.limits.min), float(new.limits.max))
    return np.where((inside == x) | np.isnan(x), result, inside.astype(new.numpy))


def _remainder(a: Array, b: Array) -> Array:
    rest: Array = np.fmod(a, np.where((b == 0) | (b == -1), 1, b))
    return rest


def _quotient(a: Array, b: Array) -> Array:
    quotient: Array = (a - _remainder(a, b)) // np.where(b == 0, 1, b)
    return quotient


COMPARISONS = {name: getattr(operator, name) for name in ("lt", "le", "eq", "ne", "ge", "gt")}
NEED_SIGNS = frozenset(["div", "rem", "min", "max", *COMPARISONS])

# Each with the number of its operands.
OF_INTEGERS: dict[str, tuple[int, Operation]] = {
    name: (count, on_integers(function))
    for name, (count, function) in {
        "add": (2, operator.add),
        "sub": (2, operator.sub),
        "mul": (2, operator.mul),
        "fma": (3, lambda a, b, c: a * b + c),
        "div": (2, _quotient),
        "rem": (2, _remainder),
        "neg": (1, operator.neg),
        "abs": (1, np.abs),
        "min": (2, np.minimum),
        "max": (2, np.maximum),
        "and": (2, operator.and_),
        "or": (2, operator.or_),
        "xor": (2, operator.xor),
        "not": (1, operator.invert),
        "shl": (2, operator.lshift),
        **{name: (2, function) for name, function in COMPARISONS.items()},
    }.items()
} | {"shr": (2, lambda mode, a, count: wide(a) >> count.astype(wide(a).dtype))}
OF_FLOATS: dict[str, tuple[int, Operation]] = {
    **{name: (2, arithmetic(name)) for name in ("add", "sub", "mul", "div")},
    "fma": (3, arithmetic("fma")),
    "sqrt": (1, arithmetic("sqrt")),
    "neg": (1, arithmetic("negative")),
    "abs": (1, arithmetic("absolute")),
    "min": (2, select(greater=False, nans="lose")),
    "max": (2, select(greater=True, nans="lose")),
    **{name: (1, rounded(getattr(np, name))) for name in ("floor", "ceil", "trunc", "rint")},
    **{name: (2, on_reals(function)) for name, function in COMPARISONS.items()},
}
CASTS = {"cast": cast, "saturating_cast": saturating_cast}
NAMES = tuple(dict.fromkeys([*OF_INTEGERS, *OF_FLOATS, *CASTS, *FUNCTIONS]))


def with_truth(name: str) -> Callable[..., Array | Rounded]:
    """One of OF_FLOATS, which also gives the true values of a float result."""

    def operation(mode: int, *operands: Array) -> Array | Rounded:
        floats, result = floats_of(operands[0], mode), OF_FLOATS[name][1](mode, *operands)
        if name in ARITHMETIC:
            true = partial(true_arithmetic, name, floats, operands, result)
            return measured(floats, result, true, is_costly=True)
        if name in COMPARISONS:
            return result
        return Rounded(result, partial(Wide.of, result), is_costly=True)

    return operation


def _converted(name: str, new: DType, mode: int, a: Array) -> Array | Rounded:
    result = CASTS[name](mode, a, new)
    if not new.is_float:
        return result

    def true() -> Wide:
        if find_dtype(a.dtype).is_float:
            return Wide(floats_of(a, mode).read(a))
        high, whole = a.astype(np.float64), wide(a).astype(object)
        low = (whole - np.frompyfunc(int, 1, 1)(high)).astype(np.float64)
        return Wide(high, low, np.zeros(a.shape, np.int32))

    floats = Floats.under(new, mode)
    floats = replace(floats, saturates=True) if name == "saturating_cast" else floats
    return measured(floats, result, true, is_costly=True)


def _in_another_format(name: str, new: DType, mode: int, *operands: Array) -> Rounded:
    """Arithmetic that is rounded once, to a float dtype which is not that of its operands."""
    source, floats = floats_of(operands[0], mode), Floats.under(new, mode)
    reals, doubles = [source.read(a) for a in operands], Floats(find_dtype("f64"))
    if new.width == 64:
        result = getattr(floats, name)(*reals)
        true = partial(true_arithmetic, name, floats, reals, result)
    else:
        down, up = (getattr(replace(doubles, rounding=way), name)(*reals) for way in (DOWN, UP))
        # Of two neighbours the odd one. Equal ones differ at most in the sign of a zero.
        is_down = np.where(down == up, floats.rounding == DOWN, down.view(np.uint64) & 1 == 1)
        odd = np.where(is_down, down, up)
        result, true = floats.round(odd), partial(Wide, odd)
    nans = np.isnan(ARITHMETIC[name].host(*reals))
    result = np.where(nans, cast(mode, getattr(source, name)(*operands), new), result)
    return measured(floats, result, true, is_costly=True)


def named(name: str, operand: DType, result: DType) -> tuple[int, Callable[..., Any]] | None:
    """How many operands `Exact(name)` takes, and its function, if it has one for that dtype."""
    if name in CASTS:
        return 1, partial(_converted, name, result)
    found: tuple[int, Callable[..., Any]] | None
    if not operand.is_float:
        found = OF_INTEGERS.get(name)
    elif name in FUNCTIONS:
        to = result if result.is_float else None
        found = FUNCTIONS[name].count, partial(elementary, FUNCTIONS[name], to=to)
    elif name in ARITHMETIC and result.is_float and result != operand:
        found = OF_FLOATS[name][0], partial(_in_another_format, name, result)
    else:
        found = (OF_FLOATS[name][0], with_truth(name)) if name in OF_FLOATS else None
    return found and (found[0], partial(_as_result, found[1], result))


def _as_result(operation: Callable[..., Any], new: DType, mode: int, *operands: Array) -> Any:
    """A result that is not yet of the dtype `new` is cast to it."""
    result = operation(mode, *operands)
    values = result.values if isinstance(result, Rounded) else result
    return result if values.dtype == new.numpy else _converted("cast", new, mode, values)

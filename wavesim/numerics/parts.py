"""Taking floats apart and putting them together: whole and fractional parts, frexp and ldexp."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wavesim.numerics.arithmetic import sub
from wavesim.numerics.encoding import (
    FLOAT64,
    INT32,
    UINT32,
    UINT64,
    Bits,
    Floats,
    choose_nans,
    doubles,
    flush_input,
    greatest,
    has_nan,
    is_nan,
    least,
    magnitude,
    power_of_two,
    values,
)
from wavesim.numerics.formats import F64, FloatFormat
from wavesim.numerics.mode import DEFAULT, is_plain
from wavesim.numerics.rounding import narrow, round_double

# A scale this large takes any value of its format out of range, without leaving float64's.
_NARROW_SCALE_LIMIT = 400
_DOUBLE_SCALE_LIMIT = 4000


def _exact(host: Callable[[Floats], Floats]) -> Callable[[FloatFormat, Bits, int], Bits]:
    """An operation whose result the format always holds, and never as a denormal."""

    def operation(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
        x = host(values(fmt, flush_input(fmt, a, mode)))
        result = x.view(a.dtype) if fmt.width >= 32 else narrow(fmt, x, DEFAULT)
        return choose_nans(fmt, result, np.isnan(x), (a,), mode) if has_nan(x) else result

    return operation


floor = _exact(np.floor)
ceil = _exact(np.ceil)
trunc = _exact(np.trunc)
rndne = _exact(np.rint)
frexp_mantissa = _exact(lambda x: np.frexp(x)[0])


def fract(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
    """a - floor(a), kept below 1, and +0 for whole numbers in every rounding mode."""
    difference = sub(fmt, a, floor(fmt, a, mode), mode)
    size = magnitude(fmt, difference)
    if greatest(size) < fmt.one:
        return size
    return np.where(is_nan(fmt, difference), difference, np.minimum(size, fmt.one - 1))


def frexp_exponent(fmt: FloatFormat, a: Bits, mode: int) -> Bits:
    """As a 32-bit integer; 0 for zeros, infinities and NaNs."""
    x = values(fmt, flush_input(fmt, a, mode))
    exponent: Bits = (np.frexp(x)[1] * np.isfinite(x)).astype(INT32, copy=False).view(UINT32)
    return exponent


def ldexp(fmt: FloatFormat, a: Bits, exponent: Bits, mode: int) -> Bits:
    """a * 2**exponent, where the exponent is a signed 32-bit integer."""
    x = doubles(fmt, flush_input(fmt, a, mode))
    scale = exponent.view(INT32)
    limit = _DOUBLE_SCALE_LIMIT if fmt is F64 else _NARROW_SCALE_LIMIT
    reach = max(greatest(scale), -least(scale))
    if reach > limit:
        scale = np.clip(scale, -limit, limit)
    if fmt is not F64:
        result = narrow(fmt, x * power_of_two(scale), mode)
    elif is_plain(fmt, mode) and reach < F64.bias:
        result = (x * power_of_two(scale)).view(UINT64)
    else:
        mantissa, own_scale = np.frexp(x)
        result = round_double(mantissa, np.zeros(1, FLOAT64), own_scale + scale, mode)
    return choose_nans(fmt, result, np.isnan(x), (a,), mode) if has_nan(x) else result

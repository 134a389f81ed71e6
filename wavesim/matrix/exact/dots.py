"""Rules for the measured float dots, as docs/reference/arithmetic.md states them.

Every product, and every sum of whole units, is exact in float64.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from wavesim.isa.features import DotSum
from wavesim.isa.targets import Target
from wavesim.matrix.datatypes import Array, find_dtype
from wavesim.matrix.exact.rules import ANY_NAN, Entries, Rule

_NONE = -1000  # the exponent of a product that is zero

# Of the products, their exponents, C and its exponent.
_Adder = Callable[[Array, Array, Array, Array], Array]


def dot_rules(target: Target) -> Entries:
    sums = {DotSum.RDNA3: _rdna3_sum, DotSum.RDNA4: _rdna4_sum, DotSum.CDNA4: _cdna4_sum}
    add = sums.get(target.dot_sum)
    if add is None:
        return
    dot = partial(_dot, add, add is _rdna3_sum)
    for name in ("f16", "bf16"):
        rule = Rule(f"{name}x2 {name}x2 f32 -> f32", dot, ANY_NAN)
        yield f"v_dot2_f32_{name} v_dot2acc_f32_{name} v_dot2c_f32_{name}", rule
    for a in ("fp8", "bf8"):
        for b in ("fp8", "bf8"):
            yield f"v_dot4_f32_{a}_{b}", Rule(f"{a}x4 {b}x4 f32 -> f32", dot, ANY_NAN)


def _read(a: Array, flushes: bool) -> tuple[Array, Array]:
    """The values and their exponents. A denormal or a zero has that of the smallest normal."""
    x, limits = a.astype(np.float64), find_dtype(a.dtype).limits
    if flushes and a.dtype != np.float16:
        x = np.where(np.abs(x) < float(limits.smallest_normal), x * 0, x)
    return x, np.where(x == 0, limits.minexp, np.maximum(np.frexp(x)[1] - 1, limits.minexp))


def _dot(add: _Adder, flushes: bool, mode: int, a: Array, b: Array, c: Array) -> Array:
    (x, x_exponents), (y, y_exponents), (z, z_exponent) = (_read(v, flushes) for v in (a, b, c))
    products = x * y
    if add is _cdna4_sum:
        products = np.where(np.abs(products) >= 2.0**128, products * np.inf, products)
    exponents = np.where(products == 0, _NONE, x_exponents + y_exponents)
    plain = products.sum(-1) + z
    total = np.where(np.isfinite(plain), add(products, exponents, z, z_exponent), plain)
    return (_read(total.astype(np.float32), flushes)[0] + 0.0).astype(np.float32)


def _unit(exponents: Array, c_exponent: Array) -> Array:
    unit: Array = 2.0 ** np.maximum(exponents.max(-1) - 24, c_exponent - 26)
    return unit


def _rdna3_sum(products: Array, exponents: Array, c: Array, c_exponent: Array) -> Array:
    unit = _unit(exponents, c_exponent)
    against_c = np.signbit(products) != np.signbit(c)[:, None]
    units = np.trunc(products / unit[:, None]) + np.copysign(against_c, products)
    total: Array = (units.sum(-1) + np.trunc(c / unit)) * unit
    return total


def _rdna4_sum(products: Array, exponents: Array, c: Array, c_exponent: Array) -> Array:
    unit, own_unit = _unit(exponents, c_exponent), 2.0 ** (exponents.max(-1) - 24)
    first = np.floor(products / own_unit[:, None]).sum(-1) * own_unit
    dropped = (np.abs(c) < unit) & (unit > 2.0**-126)
    total: Array = (np.floor(first / unit) + np.where(dropped, 0, np.floor(c / unit))) * unit
    return total


def _cdna4_sum(products: Array, exponents: Array, c: Array, c_exponent: Array) -> Array:
    def down(value: Array, exponent: Array) -> Array:
        cut: Array = np.floor(value / 2.0**exponent) * 2.0**exponent
        return cut

    own_unit, top = 2.0 ** (exponents.max(-1) - 24), np.maximum(exponents.max(-1), c_exponent)
    first = np.trunc(products / own_unit[:, None]).sum(-1) * own_unit
    total = down(first, top - 32) + down(c, top - 24)
    return down(total, np.maximum(np.frexp(total)[1] - 1, -126) - 31)

"""The elementary functions of `Exact`, and their true values, against MPFR."""

import gmpy2
import numpy as np
import pytest

from tests.matrix.test_exact import SHAPES, context, spelt
from wavesim.matrix.accuracy import errors
from wavesim.matrix.datatypes import TYPES
from wavesim.matrix.exact.elementary import FUNCTIONS, elementary
from wavesim.matrix.patterns import edges, weighted

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def in_mpfr(mpfr, name, case):
    if name == "rsqrt" and case[0] == 0:  # IEEE 754 keeps the sign of the zero, and MPFR does not
        name = "rcp"
    if name == "rcp":
        return mpfr.div(1, *case)
    return getattr(mpfr, {"rsqrt": "rec_sqrt"}.get(name, name))(*case)


def compare(name, type, rounding, arrays):
    dtype, mpfr = TYPES[type], context(type, rounding)
    cases = list(zip(*(map(gmpy2.mpfr, a.astype(float).tolist()) for a in arrays), strict=True))
    found = elementary(FUNCTIONS[name], 0x3F0 | 5 * rounding, *arrays)
    expected = [in_mpfr(mpfr, name, case) for case in cases]
    pairs = zip(cases, spelt(found.values), spelt(expected), strict=True)
    assert [each for each in pairs if each[1] != each[2]] == []

    wide, limits = gmpy2.context(precision=200), dtype.limits
    measured = errors(dtype, found.values.view(dtype.bits), found.true())
    for case, rounded, error in zip(cases, expected, measured, strict=True):
        true = in_mpfr(wide, name, case)
        if gmpy2.is_regular(true) and abs(rounded) < float(limits.max) and not rounding:
            unit = max(gmpy2.get_exp(true) - 1, limits.minexp) - limits.nmant
            assert error == pytest.approx(
                float(
                    abs(wide.mul_2exp(wide.sub(true, rounded), max(-unit, 0)) / 2 ** max(unit, 0))
                ),
                abs=1e-6,
            )


def arguments(name, type, count, *, with_edges):
    dtype, random = TYPES[type], np.random.PCG64(len(name))
    arrays = [weighted(dtype, random, count) for _ in range(FUNCTIONS[name].count)]
    if with_edges:
        grids = np.meshgrid(*[edges(dtype, len(arrays) == 1)] * len(arrays))
        arrays = [np.append(a, grid) for a, grid in zip(arrays, grids, strict=True)]
    whole = np.array([2, 3, 8, 1000, -27]).astype(dtype.numpy)  # some have exact results
    return [np.append(a.view(dtype.numpy), whole) for a in arrays]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_is_correctly_rounded(name):
    for type, rounding in (("f32", 2), ("f64", 0)):
        compare(name, type, rounding, arguments(name, type, 12, with_edges=False))


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_is_correctly_rounded_in_every_type_and_direction(name):
    for type in SHAPES:
        for rounding in range(4):
            compare(name, type, rounding, arguments(name, type, 200, with_edges=True))

"""A value that all waves or all lanes share reaches the numerics as a smaller array."""

import itertools

import numpy as np
import pytest

from tests.numerics import reference as ref
from wavesim.numerics import arithmetic, compare, division, minmax, parts, quantize, two_over_pi
from wavesim.numerics.formats import F16, F32, F64, FORMATS

SHAPES = [(1, 1), (5, 1), (1, 6)]

# Each function with its leading arguments, and the kinds of its arrays.
CALLS = [
    *[
        (function, (fmt,), kinds.replace("F", fmt.name))
        for fmt in (F16, F32, F64)
        for function, kinds in [
            (arithmetic.sub, "F F"),
            (arithmetic.mul, "F F"),
            (arithmetic.div, "F F"),
            (arithmetic.fma, "F F F"),
            (compare.less, "F F"),
            (lambda fmt, a, classes, mode: compare.in_class(fmt, a, classes), "F int"),
            (minmax.min_2008, "F F"),
            (minmax.maximum, "F F"),
            (minmax.med3_num, "F F F"),
            (parts.ldexp, "F int"),
            (division.fixup, "F F F"),
        ]
    ],
    *[(division.scale, (fmt,), f"{fmt} {fmt} {fmt}") for fmt in (F32, F64)],
    *[(division.fmas, (fmt,), f"{fmt} {fmt} {fmt} bool") for fmt in (F32, F64)],
    (arithmetic.mixed_fma, (F16,), "f32 f32 f32"),
    (two_over_pi.trig_preop, (), "f64 int"),
    (quantize.quantize, (FORMATS["fp8"], F32), "f32 f32"),
    (quantize.quantize_stochastic, (F16, F32), "f32 int f32"),
    (quantize.dequantize, (F16, FORMATS["bf8"]), "byte f32"),
]


def array_of(cases, kind, shape):
    count = shape[0] * shape[1]
    if fmt := ref.BY_NAME.get(kind):
        array = np.array([cases.single(fmt) for _ in range(count)], fmt.dtype)
    else:
        size = {"bool": 1, "byte": 8, "int": 32}[kind]
        array = np.array([cases.integer(size) for _ in range(count)], bool if size == 1 else "u4")
    array.flags.writeable = False
    return array.reshape(shape)


@pytest.mark.parametrize(("function", "formats", "kinds"), CALLS)
def test_shared_operands_give_what_repeated_ones_do(function, formats, kinds):
    cases, kinds = ref.Cases(kinds), kinds.split()
    for shapes in itertools.product(SHAPES, repeat=len(kinds)):
        arrays = [array_of(cases, *pair) for pair in zip(kinds, shapes, strict=True)]
        repeated = [np.broadcast_to(array, (5, 6)).copy() for array in arrays]
        for mode in (ref.DEFAULT_MODE, 0x300, 0x0FA):
            got, want = function(*formats, *arrays, mode), function(*formats, *repeated, mode)
            assert got.dtype == want.dtype
            assert got.dtype in (bool, np.uint32, np.uint64)
            assert np.array_equal(np.broadcast_to(got, (5, 6)), want)

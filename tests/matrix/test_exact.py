"""The references themselves, against MPFR and Python's integers."""

import ast
import math
from pathlib import Path

import gmpy2
import numpy as np
import pytest

import wavesim.matrix.exact
from wavesim.matrix.datatypes import TYPES
from wavesim.matrix.exact.floats import Floats
from wavesim.matrix.exact.operations import OF_INTEGERS, cast
from wavesim.matrix.patterns import edges, weighted

ROUNDINGS = [gmpy2.RoundToNearest, gmpy2.RoundUp, gmpy2.RoundDown, gmpy2.RoundToZero]
SHAPES = {"f16": (11, 16), "bf16": (8, 128), "f32": (24, 128), "f64": (53, 1024)}
ARITIES = {"add": 2, "sub": 2, "mul": 2, "div": 2, "fma": 3, "sqrt": 1}


def context(name, rounding):
    precision, emax = SHAPES[name]
    return gmpy2.context(
        precision=precision,
        emax=emax,
        emin=4 - emax - precision,
        subnormalize=True,
        round=ROUNDINGS[rounding],
    )


def spelt(numbers):
    return [float(number).hex() for number in numbers]


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("rounding", range(4))
@pytest.mark.parametrize("name", SHAPES)
def test_arithmetic_is_correctly_rounded(name, rounding):
    dtype, random, mpfr = TYPES[name], np.random.PCG64(rounding), context(name, rounding)
    for operation, count in ARITIES.items():
        arrays = [weighted(dtype, random, 600).view(dtype.numpy) for _ in range(count)]
        cases = zip(*(map(gmpy2.mpfr, a.astype(float).tolist()) for a in arrays), strict=True)
        actual = getattr(Floats(dtype, rounding), operation)(*arrays)
        assert spelt(actual) == spelt(getattr(mpfr, operation)(*x) for x in cases), operation


@pytest.mark.parametrize("rounding", range(4))
@pytest.mark.parametrize("old", ["i64", "u64", "f64"])
def test_casts_to_floats_round_once(old, rounding):
    values = edges(TYPES[old]).view(TYPES[old].numpy)
    for new in SHAPES:
        actual = cast(0xF0 | rounding * 5, values, TYPES[new])
        exact = [gmpy2.mpfr(x, 64) for x in values.tolist()]
        assert spelt(actual) == spelt(map(context(new, rounding).plus, exact)), new


@pytest.mark.parametrize("name", ["fp8", "bf8", "fp8fnuz", "bf8fnuz"])
def test_casts_to_small_floats_agree_with_ml_dtypes(name):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)[::3]
    expected = values.astype(np.float32).astype(TYPES[name].numpy)
    assert spelt(cast(0x3F0, values, TYPES[name])) == spelt(expected)


def test_a_result_that_rounds_up_to_the_smallest_normal_is_still_flushed():
    a, b = np.uint32([[0x00800000], [0x3F7FFFFF]]).view(np.float32)
    assert Floats(TYPES["f32"]).mul(a, b).view(np.uint32) == 0x00800000
    assert Floats(TYPES["f32"], flush_outputs=True).mul(a, b).view(np.uint32) == 0


def test_casts_to_integers_truncate_and_saturate():
    values = np.array([-1.9, 1.9, 2.0**63, -1e30, math.nan])
    assert cast(0x3F0, values, TYPES["i64"]).tolist() == [-1, 1, 2**63 - 1, -(2**63), 0]


def test_integer_division_truncates():
    a, b = np.int8([7, -7, 7, -7, -128]), np.int8([2, 2, -2, -2, -1])
    assert OF_INTEGERS["div"][1](0, a, b).tolist() == [3, -3, -3, 3, 128]
    assert OF_INTEGERS["rem"][1](0, a, b).tolist() == [1, -1, 1, -1, 0]


def test_references_import_none_of_the_emulators_arithmetic():
    for path in Path(wavesim.matrix.exact.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("wavesim"):
                data = "wavesim.isa.targets", "wavesim.isa.features"
                assert node.module.startswith(("wavesim.matrix.", *data))

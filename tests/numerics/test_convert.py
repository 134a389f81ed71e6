import itertools

import numpy as np
import pytest
from gmpy2 import mpfr

from tests.numerics import reference as ref
from wavesim.numerics import convert
from wavesim.numerics.formats import FORMATS

NAMES = ["f16", "f32", "f64"]


def check_floats(to, source, count, modes):
    wide, narrow, cases = ref.BY_NAME[source], ref.BY_NAME[to], ref.Cases(to + source)
    inputs = ref.edges(wide) + [cases.around(wide, narrow) for _ in range(count)]
    for mode in modes:
        got = convert.convert(FORMATS[to], FORMATS[source], np.array(inputs, wide.dtype), mode)
        assert got.dtype == narrow.dtype
        ref.assert_bits(got, [ref.convert(narrow, wide, x, mode) for x in inputs], inputs)


def check_from_int(name, width, signed, count, modes):
    fmt, cases = ref.BY_NAME[name], ref.Cases(width)
    inputs = [0, 2**width - 1, 2 ** (width - 1)] + [cases.integer(width) for _ in range(count)]
    array = np.array(inputs, np.uint64 if width > 32 else np.uint32)
    numbers = [mpfr(x - 2**width * (signed and x >> (width - 1)), 64) for x in inputs]
    for mode in modes:
        got = convert.from_int(FORMATS[name], array, width, signed, mode)
        ref.assert_bits(got, [fmt.round(x, mode) for x in numbers], inputs)


def check_to_int(name, width, signed, count, modes):
    fmt, cases = ref.BY_NAME[name], ref.Cases(width)
    limits = [fmt.round(mpfr(s * 2**k), 0xF0) for k in (width - 1, width) for s in (1, -1)]
    inputs = ref.edges(fmt) + [limit + step for limit in limits for step in (-1, 0, 1)]
    inputs += [cases.near(fmt, fmt.bias + cases.randint(-2, width + 1)) for _ in range(count)]
    array = np.array(inputs, fmt.dtype)
    want = [ref.to_integer(fmt.value(x), width, signed) for x in inputs]
    for mode in modes:
        ref.assert_bits(convert.to_int(FORMATS[name], array, width, signed, mode), want, inputs)
    alone = [convert.to_int(FORMATS[name], x, width, signed, mode) for x in array[:100, None]]
    ref.assert_bits(alone, want[:100], inputs)


@pytest.mark.parametrize(("to", "source"), list(itertools.permutations(ref.BY_NAME, 2)))
def test_float_conversions_equal_mpfr_in_every_mode(to, source):
    check_floats(to, source, 2100, [ref.DEFAULT_MODE])
    check_floats(to, source, 200, ref.ROUNDING_MODES + ref.ODD_MODES)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("width", [8, 16, 32, 64])
@pytest.mark.parametrize("signed", [False, True])
def test_integer_conversions_round_truncate_and_saturate(name, width, signed):
    check_from_int(name, width, signed, 150, [*ref.ROUNDING_MODES, 0x800000])
    check_to_int(name, width, signed, 300, [ref.DEFAULT_MODE, 0x005])


def test_widening_keeps_denormals_and_signalling_nans():
    halves = np.array([0x8001, 0x7C01], np.uint32)
    assert convert.widen(FORMATS["f32"], FORMATS["f16"], halves).tolist() == [
        0xB3800000,
        0x7F802000,
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("to", "source"), list(itertools.permutations(NAMES, 2)))
def test_a_million_float_conversions_equal_mpfr_in_every_rounding_mode(to, source):
    check_floats(to, source, 1_000_000, ref.ROUNDING_MODES)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "width"), [("f16", 16), ("f32", 32), ("f64", 32)])
@pytest.mark.parametrize("signed", [False, True])
def test_a_million_integer_conversions_are_exact_in_every_rounding_mode(name, width, signed):
    check_from_int(name, width, signed, 1_000_000, ref.ROUNDING_MODES)
    check_to_int(name, width, signed, 1_000_000, ref.ROUNDING_MODES)

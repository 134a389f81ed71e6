import math

import pytest

from tests.numerics import reference as ref
from tests.numerics.reference_functions import SMALL
from wavesim.numerics.formats import FORMATS, decode, encode


@pytest.mark.parametrize("name", SMALL)
def test_every_pattern_decodes_as_in_ml_dtypes(name):
    for bits, want in enumerate(SMALL[name].values):
        got = decode(FORMATS[name], bits)
        assert math.isnan(got) if math.isnan(want) else repr(got) == repr(want)


@pytest.mark.parametrize("name", [name for name in SMALL if SMALL[name].width <= 8])
def test_small_formats_encode_every_value_and_tie_to_nearest_even(name):
    small = SMALL[name]
    for low, high in zip(small.sizes, small.sizes[1:], strict=False):
        tie = (low + high) / 2
        for size in (low, math.nextafter(tie, 0), tie, math.nextafter(tie, 1e9), 1e30, math.inf):
            for value in (size, -size):
                assert encode(FORMATS[name], value) == small.encode(value)


@pytest.mark.parametrize("name", ref.BY_NAME)
def test_wide_formats_encode_as_mpfr_rounds(name):
    fmt, cases = ref.BY_NAME[name], ref.Cases(name)
    for _ in range(1000):
        bits = cases.around(ref.F64, fmt)
        if not ref.F64.is_nan(bits):
            want = ref.convert(fmt, ref.F64, bits, ref.DEFAULT_MODE)
            assert encode(FORMATS[name], ref.F64.value(bits)) == want


@pytest.mark.parametrize("name", [name for name in FORMATS if FORMATS[name].specials != "none"])
def test_nan_encodes_as_a_nan(name):
    assert math.isnan(decode(FORMATS[name], encode(FORMATS[name], math.nan)))

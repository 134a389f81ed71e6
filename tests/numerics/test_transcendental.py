import gmpy2
import numpy as np
import pytest

from tests.numerics import reference as ref
from tests.numerics import reference_functions as model
from wavesim.numerics import transcendental
from wavesim.numerics.formats import FORMATS

FUNCTIONS = ["rcp", "sqrt", "rsq", "exp", "log", "sin", "cos"]

# The inputs, among 2^24 or more of each function, whose results lie nearest to a tie.
HARD_CASES = {
    "rsq": [0x3F3A18E3, 0x3F09F038, 0x3F7FFFFE, 0x3FBA2A39, 0x3FD2208F],
    "exp": [0x3B429D37, 0x3A07857C, 0x3C02A9AD, 0x3DC9ABE2, 0x3D036455],
    "log": [0x3EA07AB9, 0x40207AB9, 0x43FFC006, 0x3FEDDFFD, 0x3D8D64DE],
    "sin": [0x3D7D7F58, 0x3C6EB990, 0x3D00C8A4, 0x3872BD6E, 0x3C490961],
    "cos": [0x3E40A02A, 0x390721A7, 0x3E711467, 0x3E5FCDD7, 0x388D23E4],
}

# FNV-1a over the results for all 65,536 inputs, captured on gfx1100 and gfx1201 by the rocjitsu
# project (ROCm/rocm-systems, transcendental_test.cpp).
SILICON_DIGESTS = [
    ("log", 0x000, 0x7EC126A2EFB7CC29),
    ("log", 0x200, 0x7B139780C1BECC29),
    ("log", 0x800200, 0x3999DFCE791D6C29),
    ("log", 0x040, 0x1A7DC0DF37544143),
    ("log", 0x8002C0, 0xAB21F15C2191EB2B),
    ("exp", 0x000, 0xC64DA58F553026D8),
    ("exp", 0x800240, 0xBDC5546B38D182D8),
    ("exp", 0x080, 0x590D5C6485394589),
    ("exp", 0x2C0, 0x7A49D8175530C589),
    ("exp", 0x8000C0, 0x610235DE125ED589),
]


def check(name, function, inputs, mode):
    fmt = ref.BY_NAME[name]
    got = getattr(transcendental, function)(FORMATS[name], np.array(inputs, fmt.dtype), mode)
    ref.assert_bits(got, [model.transcendental(fmt, function, x, mode) for x in inputs], inputs)


@pytest.mark.parametrize(("function", "mode", "want"), SILICON_DIGESTS)
def test_half_exp_and_log_equal_silicon_on_every_input(function, mode, want):
    inputs = np.arange(1 << 16, dtype=np.uint32)
    digest = 0xCBF29CE484222325
    for bits in getattr(transcendental, function)(FORMATS["f16"], inputs, mode).tolist():
        digest = (digest ^ bits) * 0x100000001B3 % 2**64
    assert digest == want


@pytest.mark.parametrize("function", FUNCTIONS)
def test_f32_results_are_correctly_rounded(function):
    cases = ref.Cases(function)
    inputs = [cases.near(ref.F32, cases.randint(100, 135)) for _ in range(1000)]
    check("f32", function, inputs + [cases.single(ref.F32) for _ in range(500)], ref.DEFAULT_MODE)


@pytest.mark.parametrize("function", HARD_CASES)
@pytest.mark.parametrize("ulps", [-8, 0, 8])
def test_hard_cases_do_not_depend_on_the_last_bits_of_libm(function, ulps, monkeypatch):
    for name in ("exp2", "log2", "sin"):
        host = getattr(np, name)
        monkeypatch.setattr(np, name, lambda x, host=host: host(x) * (1 + ulps * 2.0**-52))
    check("f32", function, HARD_CASES[function], ref.DEFAULT_MODE)


@pytest.mark.slow
def test_the_sine_of_every_f32_that_has_a_denormal_one_is_correctly_rounded():
    two_pi = int(ref.EXACT.mul_2exp(ref.EXACT.const_pi(), 101))
    inputs = range(int(2**24 / (2 * gmpy2.const_pi())))
    got = transcendental.sin(FORMATS["f32"], np.array(inputs, np.uint32), ref.DEFAULT_MODE)
    ref.assert_bits(got, [(x * two_pi + 2**99) >> 100 for x in inputs], inputs)

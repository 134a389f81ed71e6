import random

import numpy as np
import pytest

from tests.numerics import captured_sums as captured
from tests.numerics import sums
from wavesim.numerics import adders, dot
from wavesim.numerics.formats import F32, FORMATS

OVERFLOW_CLAMP = 1 << 23
ADDERS = [
    ("rdna3", adders.RDNA3, ("f16", "f16", "f32")),
    ("rdna3", adders.RDNA3, ("f16", "f16", "f16")),
    ("rdna3", adders.RDNA3, ("bf16", "bf16", "f32")),
    ("rdna3", adders.RDNA3, ("bf16", "bf16", "bf16")),
    ("rdna4", adders.RDNA4, ("f16", "f16", "f32")),
    ("rdna4", adders.RDNA4, ("f16", "f16", "f16")),
    ("rdna4", adders.RDNA4, ("bf16", "bf16", "f32")),
    ("rdna4", adders.RDNA4, ("bf16", "bf16", "bf16")),
    ("rdna4", adders.RDNA4_BYTES, ("fp8", "bf8", "f32")),
    ("rdna4", adders.RDNA4_BYTES, ("bf8", "bf8", "f32")),
    ("cdna3", adders.CDNA, ("f16", "f16", "f32")),
    ("cdna3", adders.CDNA, ("bf16", "bf16", "f32")),
    ("cdna3", adders.CDNA3_BYTES, ("bf8fnuz", "fp8fnuz", "f32")),
    ("cdna4", adders.CDNA4_BYTES, ("bf8", "bf8", "f32")),
    ("cdna4", adders.CDNA4_BYTES, ("fp4", "fp8", "f32")),
    ("cdna4", adders.CDNA4_SUB_BYTES, ("bf6", "bf6", "f32")),
]


def columns(rows):
    return np.array(rows, np.uint32).T[:, None]


def chain(adder, types, a, b, c, saturate=False):
    """The emulator's sums of cases, each a list of factors."""
    x = dot.factors(adder, FORMATS[types[0]], np.array(a, np.uint32).T)
    y = dot.factors(adder, FORMATS[types[1]], np.array(b, np.uint32).T)
    return dot.accumulate(adder, x, y, FORMATS[types[2]], np.array(c, np.uint32), saturate).tolist()


@pytest.mark.parametrize("name", captured.DOT2)
def test_dot2_gives_the_bits_measured_on_rdna3_and_rdna4(name):
    a, b, c, rdna3, rdna4 = columns(captured.DOT2[name])
    fmt = FORMATS[name]
    np.testing.assert_array_equal(dot.dot_rdna3(fmt, F32, a, b, c, 0), rdna3)
    np.testing.assert_array_equal(dot.dot_rdna4(fmt, fmt, F32, a, b, c, 0), rdna4)


def test_rdna4_keeps_the_denormals_that_were_measured():
    a, b, c, expected = columns(captured.TINY_BF16_DOT2)
    bf16 = FORMATS["bf16"]
    np.testing.assert_array_equal(dot.dot_rdna4(bf16, bf16, F32, a, b, c, 0), expected)


@pytest.mark.parametrize("names", captured.DOT4)
def test_dot4_of_bytes_gives_the_bits_measured_on_rdna4(names):
    a, b, c, expected = columns(captured.DOT4[names])
    formats = [FORMATS[name] for name in names]
    np.testing.assert_array_equal(dot.dot_rdna4(*formats, F32, a, b, c, 0), expected)


def test_a_tiny_negative_f16_accumulator_breaks_a_tie_on_rdna4_only():
    a, b, c = columns([[0x3E006400, 0x3C003C00, 0x8001]])
    f16 = FORMATS["f16"]
    assert dot.dot_rdna3(f16, f16, a, b, c, 0).item() == 0x6402
    assert dot.dot_rdna4(f16, f16, f16, a, b, c, 0).item() == 0x6401


def test_fp16_ovfl_saturates_an_f16_sum_but_not_an_infinite_term():
    a, b, c = columns([[0x7BFF7BFF, 0x3C003C00, 0], [0x7C00, 0x3C00, 0], [0, 0, 0xFC00]])
    f16 = FORMATS["f16"]
    assert dot.dot_rdna3(f16, f16, a, b, c, 0).tolist() == [[0x7C00, 0x7C00, 0xFC00]]
    assert dot.dot_rdna3(f16, f16, a, b, c, OVERFLOW_CLAMP).tolist() == [[0x7BFF, 0x7C00, 0xFC00]]


@pytest.mark.parametrize(("names", "row", "column", "c", "expected"), captured.MFMA)
def test_cdna_sums_give_the_bits_measured_on_gfx942(names, row, column, c, expected):
    def narrowed(name, text):
        values = [sums.number("f32", int(word.ljust(8, "0"), 16)).value for word in text.split()]
        patterns = {sums.number(name, bits).value: bits for bits in range(256)}
        return [patterns[x] if sums.width(name) == 8 else sums.nearest(name, x) for x in values]

    a, b, types = narrowed(names[0], row), narrowed(names[1], column), (*names, "f32")
    adder = adders.CDNA3_BYTES if sums.width(names[0]) == 8 else adders.CDNA
    assert chain(adder, types, [a], [b], [c]) == [expected]
    assert sums.dot("cdna3", types, a, b, c) == expected


@pytest.mark.parametrize("cases", [100, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("model", "adder", "types"), ADDERS, ids=lambda x: "-".join(x) if isinstance(x, tuple) else None
)
def test_sums_equal_an_exact_rational_model(model, adder, types, cases):
    rng = random.Random(f"{model} {types}")
    step = adder.width
    for depth, saturate in [(step, False), (2 * step, True)]:
        saturate &= types[2] == "f16" or model.startswith("cdna")
        a, b = (
            [sums.awkward(rng, name, depth, 0.03 / depth) for _ in range(cases)]
            for name in types[:2]
        )
        c = [sums.awkward(rng, types[2], 1)[0] for _ in range(cases)]
        for n in range(0, cases, 4):  # an accumulator that all but cancels the first step
            first = sums.dot(model, types, a[n][:step], b[n][:step], 0)
            c[n] = first ^ 1 << sums.width(types[2]) - 1 ^ rng.getrandbits(2)
        expected = [sums.dot(model, types, *case, saturate) for case in zip(a, b, c, strict=True)]
        assert chain(adder, types, a, b, c, saturate) == expected

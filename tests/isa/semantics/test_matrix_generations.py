"""What the matrix instructions of CDNA1, CDNA2 and CDNA5 do differently from the others."""

import random

import numpy as np
import pytest

import wavesim
from tests.isa.semantics import matrix_machine as machine
from tests.isa.semantics.test_matrix import (
    SATURATE,
    SMALL_FORMATS,
    as_bits,
    awkward_matrices,
    encoded,
    every,
    expected_sum,
    indices,
    named,
    small_integers,
)
from tests.numerics import sums
from tests.numerics.placement import CASES, describe

SCALE_FORMATS = ["e8m0", "e5m3", "e4m3"]
SCALED = [case for case in CASES if case.family == "cdna5" and case.scale_block]


def one_sum(arch, mnemonic, a, b, c, mode=None):
    """Of the first row and column, whose factors are followed by zeros."""
    case = describe(arch, 32 if arch == "gfx1250" else 64, mnemonic)
    row, column = (np.pad(x, (0, case.depth - len(x))) for x in (a, b))
    return int(machine.multiply(case, row, column[:, None], c, mode=mode)[0, 0, 0])


def halves(*numbers):
    return np.array(numbers, np.float16).view(np.uint16)


def single(number):
    return int(np.float32(number).view(np.uint32))


@pytest.mark.parametrize(
    ("a", "b", "c", "on_cdna1", "on_cdna2"),
    [
        ((4096, 1, 1, 0), (4096, 1, 1, 0), 0, 2**24 + 2, 2**24),
        ((4096, 0, 1, 1), (4096, 0, 1, 1), 0, 2**24 + 2, 2**24 + 2),
        ((1, 2**-14), (1, 2**-14), 2**24, 2**24 + 2, 2**24),
        ((2**15, 2**-14, -(2**15)), (2**15, 2**-14, 2**15), 0, 2**-28, 0),
        ((2**15, 2**3), (2**15, 2**3), 2**-100, 2**30 + 128, 2**30),
        ((1, 0, 0, 0, 1), (1, 0, 0, 0, 1), 2**24, 2**24, 2**24),
        ((2**-24,), (1024,), 0, 2**-14, 0),
        ((0,), (0,), 2**-140, 2**-140, 0),
    ],
    ids=["pairs", "tree", "sticky", "cancels", "tiny C", "steps", "denormal factor", "denormal C"],
)
def test_cdna1_adds_four_products_exactly_and_cdna2_as_a_flushing_tree(a, b, c, on_cdna1, on_cdna2):
    for arch, expected in (("gfx908", on_cdna1), ("gfx90a", on_cdna2)):
        found = one_sum(arch, "v_mfma_f32_32x32x8f16", halves(*a), halves(*b), single(c))
        assert found == single(expected), arch


def test_only_the_1k_form_of_bf16_takes_four_products_a_step():
    ones = [0x3F80, 0, 0x3F80, 0]
    assert one_sum("gfx90a", "v_mfma_f32_32x32x4bf16", ones, ones, single(2**24)) == single(2**24)
    found = one_sum("gfx90a", "v_mfma_f32_32x32x4bf16_1k", ones, ones, single(2**24))
    assert found == single(2**24 + 2)


def test_huge_products_cancel_on_cdna1_and_overflow_on_cdna2():
    a, b = [0x7F00, 0xFF00], [0x7F00, 0x7F00]
    assert one_sum("gfx908", "v_mfma_f32_32x32x4bf16", a, b, single(3)) == single(3)
    assert one_sum("gfx90a", "v_mfma_f32_32x32x4bf16", a, b, single(3)) == 0xFFC00000


def test_an_f32_mfma_on_cdna2_flushes_as_mode_says():
    arguments = "gfx90a", "v_mfma_f32_32x32x2f32", [1], [single(1)], 4
    assert [one_sum(*arguments, mode=mode) for mode in (0x3F0, 0x3C0)] == [5, 0]


@pytest.mark.parametrize(("low", "high"), [(1, 0), (0, 1), (1, 1)])
@named(
    "gfx1250 32 v_wmma_f32_16x16x4_f32",
    "gfx1250 32 v_wmma_f16_16x16x64_bf8_fp8",
    "gfx1250 32 v_wmma_bf16f32_16x16x32_bf16",
    "gfx1250 32 v_wmma_f32_16x16x128_f8f6f4",
    "gfx1250 32 v_wmma_scale_f32_32x16x128_f4",
)
def test_cdna5_takes_the_absolute_value_of_c_and_then_negates_it(case, low, high):
    a, b, c = small_integers(case)
    c -= 2
    text = f"neg_lo:[0,0,{low}] neg_hi:[0,0,{high}]"
    found = machine.multiply(case, *as_bits(case, a, b, c), modifiers=text)
    expected = a @ b + (abs(c) if high else c) * (-1) ** low
    np.testing.assert_array_equal(found, encoded(case.d, expected))


@pytest.mark.parametrize("text", ["neg_lo:[1,0,0]", "neg_hi:[0,1,0]"])
@named("gfx1250 32 v_wmma_f32_16x16x32_f16", "gfx1250 32 v_swmmac_bf16_16x16x64_bf16")
def test_cdna5_refuses_to_negate_a_factor(case, text):
    with pytest.raises(wavesim.UnsupportedInstruction, match="cannot negate A or B"):
        machine.multiply(case, 0, 0, 0, indices(case), text)


@pytest.mark.parametrize(
    ("mnemonic", "factor", "infinity"),
    [
        ("v_wmma_f16_16x16x32_f16", 0x7000, 0x7C00),
        ("v_wmma_f16_16x16x64_bf8_bf8", 0x70, 0x7C00),
        ("v_wmma_bf16_16x16x32_bf16", 0x7000, 0x7F80),
        ("v_wmma_f32_16x16x32_bf16", 0x7000, 0x7F800000),
    ],
)
def test_fp16_ovfl_makes_cdna5s_infinities_finite_and_keeps_nans(mnemonic, factor, infinity):
    arguments = "gfx1250", mnemonic, [factor], [factor]
    assert one_sum(*arguments, 0) == infinity
    assert one_sum(*arguments, 0, SATURATE) == infinity - 1
    assert one_sum(*arguments, infinity + 1, SATURATE) == one_sum(*arguments, infinity + 1)


def test_fp16_ovfl_saturates_cdna5s_integers_but_not_its_f32():
    arguments = "gfx1250", "v_wmma_i32_16x16x64_iu8", [2], [2], 2**31 - 1
    assert (one_sum(*arguments), one_sum(*arguments, SATURATE)) == (2**31 + 3, 2**31 - 1)
    huge = [0x70000000]
    assert one_sum("gfx1250", "v_wmma_f32_16x16x4_f32", huge, huge, 0, SATURATE) == 0x7F800000


def scaled(case, rng, kinds, choices, draw):
    """A wave with awkward operands, those operands, the bytes of its scales, and its modifiers."""
    a, b, c = awkward_matrices(case, rng)
    wave, scales = machine.loaded(case, a, b, c), []
    for n, (lines, choice) in enumerate(zip((case.rows, 16), choices, strict=True)):
        octets = np.array([[draw(kinds[n]) for _ in range(8)] for _ in range(32)], np.uint8)
        first = machine.SCALES + 2 * n
        wave.vgpr[:, first : first + 2] = octets.view(np.uint32)
        scales.append(octets if lines == 32 else octets[16 * choice :][:16])
    text = f"matrix_a_scale:{choices[0]} matrix_b_scale:{choices[1]}"
    text += " matrix_a_scale_fmt:{} matrix_b_scale_fmt:{}".format(*map(SCALE_FORMATS.index, kinds))
    if "f8f6f4" in case.mnemonic:
        codes = map(SMALL_FORMATS.index, (case.a, case.b))
        text = "matrix_a_fmt:{} matrix_b_fmt:{} ".format(*codes) + text
    return wave, (a, b, c), scales, text


@pytest.mark.parametrize(
    ("case", "kinds", "choices"),
    [
        pytest.param(
            case._replace(a=a, b=b),
            kinds.split(),
            choices,
            marks=[pytest.mark.thorough] * (kinds != "e4m3 e4m3"),
        )
        for case in SCALED
        for a, b, kinds, choices in [
            ("fp8", "bf6", "e8m0 e8m0", (1, 0)),
            ("bf8", "fp4", "e8m0 e5m3", (0, 1)),
            ("fp4", "fp6", "e4m3 e8m0", (0, 0)),
            ("fp4", "fp4", "e8m0 e8m0", (0, 0)),
            ("fp4", "fp4", "e4m3 e4m3", (1, 1)),
            ("fp4", "fp4", "e5m3 e5m3", (0, 1)),
        ]
        if case.rows == 16 or a == b
    ],
    ids=str,
)
def test_each_block_takes_its_scale_from_the_chosen_lanes(case, kinds, choices):
    rng = random.Random(str((case, kinds)))

    def draw(kind):
        if rng.random() < 0.03:
            return rng.choice([0, 1, 7, 254, 255])
        return rng.randrange(120, 134) if kind == "e8m0" else rng.randrange(0x7F)

    wave, (a, b, c), (rows, columns), text = scaled(case, rng, kinds, choices, draw)
    wave.run(machine.line(case, text))
    found = machine.get_result(wave, case)[0]
    for i in range(1, case.rows, 5):
        j, blocks = 5 * i % 16, np.arange(128) // case.scale_block
        pairs = zip(rows[i, blocks].tolist(), columns[j, blocks].tolist(), strict=True)
        gains = [sums.scale(kinds[0], x) * sums.scale(kinds[1], y) for x, y in pairs]
        terms = a[0, i].tolist(), b[0, :, j].tolist(), int(c[0, i, j])
        assert found[i, j] == expected_sum(case, *terms, gains=gains)


@every(SCALED)
def test_a_scalar_scale_is_its_low_byte_and_the_constant_zero_is_one(case):
    one = int(encoded(case.a, np.array([1]))[0])
    wave, scalar = machine.loaded(case, one, one, 0), f"s[4:{3 + 32 // case.scale_block}]"
    wave.s[4].u32, wave.s[5].u32 = 0x7F7E_FF82, 0xFFFF_FFFF
    for scales, gain in ([scalar, "0"], 8), (["0", "0"], 1), (["64", scalar], 2.0**-60):
        wave.run(machine.line(case, scales=scales))
        assert (machine.get_result(wave, case).view(np.float32) == 128 * gain).all()
    wave.s[4].u32 = 0
    wave.run(machine.line(case, scales=[scalar, "0"]))
    assert (machine.get_result(wave, case).view(np.float32) == 2.0**-120).all()


@pytest.mark.parametrize(
    ("a", "b", "kinds"), [("fp8", "fp4", ("e4m3", "e4m3")), ("fp4", "fp4", ("e8m0", "e5m3"))]
)
def test_scales_that_do_not_go_with_the_factors_are_refused(a, b, kinds):
    case = SCALED[0]._replace(a=a, b=b)
    wave, *_, text = scaled(case, random.Random(0), kinds, (0, 0), lambda _: 1)
    with pytest.raises(wavesim.UnsupportedInstruction, match=f"{a} with {kinds[0]} scales cannot"):
        wave.run(machine.line(case, text))

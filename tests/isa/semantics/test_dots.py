import random

import numpy as np
import pytest

import wavesim
from tests.numerics import captured_sums, sums
from tests.targets import CDNA

MODELS = {
    "gfx1030": "cdna4",
    "gfx1100": "rdna3",
    "gfx1151": "rdna3",
    "gfx1201": "rdna4",
    "gfx908": "cdna4",
    "gfx942": "cdna4",
    "gfx950": "cdna4",
}
RDNA3, OLDER = "gfx1100 gfx1151", "gfx1030 gfx908 gfx942 gfx950"
MORE = " gfx90a gfx1011"  # gfx90a flushes floats, and gfx1011 has dots where gfx1010 has none
NEWER = RDNA3 + " gfx1201"
EVERY = " ".join(MODELS) + MORE + " gfx1250"
BYTES = [(a, b) for a in ("fp8", "bf8") for b in ("fp8", "bf8")]


def on_each(rows):
    return [(arch, *rest) for archs, *rest in rows for arch in archs.split()]


# A is in v1, B in v2, and C in v0, where the result goes.
FLOAT_DOTS = on_each(
    [
        (" ".join(MODELS), "v_dot2_f32_f16 v0, v1, v2, v0", "f16 f16 f32"),
        (NEWER + " gfx950", "v_dot2_f32_bf16 v0, v1, v2, v0", "bf16 bf16 f32"),
        (NEWER, "v_dot2_f16_f16 v0.l, v1, v2, v0.l", "f16 f16 f16"),
        (NEWER, "v_dot2_bf16_bf16 v0.l, v1, v2, v0.l", "bf16 bf16 bf16"),
        (RDNA3, "v_dot2acc_f32_f16 v0, v1, v2", "f16 f16 f32"),
        (NEWER, "v_dual_dot2acc_f32_f16 v0, v1, v2 :: v_dual_mov_b32 v5, 0", "f16 f16 f32"),
        (NEWER, "v_dual_mov_b32 v5, 0 :: v_dual_dot2acc_f32_bf16 v0, v1, v2", "bf16 bf16 f32"),
        (OLDER, "v_dot2c_f32_f16 v0, v1, v2", "f16 f16 f32"),
        ("gfx950", "v_dot2c_f32_bf16 v0, v1, v2", "bf16 bf16 f32"),
        *(("gfx1201", f"v_dot4_f32_{a}_{b} v0, v1, v2, v0", f"{a} {b} f32") for a, b in BYTES),
    ]
)
# The element width, and whether A, B and C are signed.
INTEGER_DOTS = on_each(
    [
        (OLDER + MORE, "v_dot2_i32_i16 v0, v1, v2, v0", 16, "iii"),
        (OLDER + MORE, "v_dot2_u32_u16 v0, v1, v2, v0", 16, "uuu"),
        (OLDER + MORE, "v_dot4_i32_i8 v0, v1, v2, v0", 8, "iii"),
        (OLDER + MORE, "v_dot8_i32_i4 v0, v1, v2, v0", 4, "iii"),
        (EVERY, "v_dot4_u32_u8 v0, v1, v2, v0", 8, "uuu"),
        (EVERY, "v_dot8_u32_u4 v0, v1, v2, v0", 4, "uuu"),
        (NEWER + " gfx1250", "v_dot4_i32_iu8 v0, v1, v2, v0", 8, "uui"),
        (NEWER + " gfx1250", "v_dot4_i32_iu8 v0, v1, v2, v0 neg_lo:[1,0,0]", 8, "iui"),
        (NEWER + " gfx1250", "v_dot8_i32_iu4 v0, v1, v2, v0 neg_lo:[0,1,0]", 4, "uii"),
        (NEWER + " gfx1250", "v_dot8_i32_iu4 v0, v1, v2, v0 neg_lo:[1,1,0]", 4, "iii"),
        (OLDER + MORE, "v_dot4c_i32_i8 v0, v1, v2", 8, "iii"),
        (" ".join(CDNA), "v_dot2c_i32_i16 v0, v1, v2", 16, "iii"),
        (" ".join(CDNA), "v_dot8c_i32_i4 v0, v1, v2", 4, "iii"),
    ]
)


def run(arch, text, a, b, c, mode=None):
    wave = wavesim.Wave(arch=arch, lds_size=0)
    for register, values in enumerate((c, a, b)):
        wave.vgpr[:, register] = np.resize(values, len(wave.vgpr))
    if mode is not None:
        wave.mode = mode
    wave.run(text)
    return wave.vgpr[: np.size(a), 0].tolist()


@pytest.mark.parametrize(("arch", "text", "types"), FLOAT_DOTS)
def test_float_dots_equal_their_generations_model_whatever_the_mode(arch, text, types):
    rng, types = random.Random(text), types.split()
    bits = sums.width(types[0])
    a, b = (np.reshape(sums.awkward(rng, name, 1024 // bits), (32, -1)) for name in types[:2])
    c = sums.awkward(rng, types[2], 32)
    cases = zip(a.tolist(), b.tolist(), c, strict=True)
    expected = [sums.dot(MODELS[arch], types, *case) for case in cases]
    a, b = (x.astype(f"u{bits // 8}").view(np.uint32).ravel() for x in (a, b))
    assert run(arch, text, a, b, c) == expected
    assert run(arch, text, a, b, c, mode=0x00F) == expected


@pytest.mark.parametrize(("arch", "text", "bits", "signs"), INTEGER_DOTS)
def test_integer_dots_wrap_or_with_clamp_saturate(arch, text, bits, signs):
    rng = np.random.default_rng(0)
    lows = [-(2 ** (n - 1)) * (s == "i") for s, n in zip(signs, (bits, bits, 32), strict=True)]
    a, b = (rng.integers(0, 2**bits, (32, 32 // bits)) + low for low in lows[:2])
    a[0], b[0] = lows[0], lows[1]
    c = rng.integers(-(4**bits), 4**bits, 32) % 2**32 + lows[2]
    total = (a * b).sum(1) + c
    a, b = ((x % 2**bits << np.arange(0, 32, bits)).sum(1) for x in (a, b))
    assert run(arch, text, a, b, c % 2**32) == (total % 2**32).tolist()
    if text.count("v0") == 2:
        saturated = total.clip(lows[2], lows[2] + 2**32 - 1)
        assert (saturated != total).any()
        assert run(arch, text + " clamp", a, b, c % 2**32) == (saturated % 2**32).tolist()


@pytest.mark.parametrize(
    ("modifiers", "expected"),
    [
        ("", 2 * 5 + 3 * 7 - 100),
        ("op_sel:[1,0,0]", 3 * 5 + 3 * 7 - 100),
        ("op_sel_hi:[1,0,1]", 2 * 5 + 3 * 5 - 100),
        ("neg_lo:[1,0,0]", -2 * 5 + 3 * 7 - 100),
        ("neg_hi:[0,1,0]", 2 * 5 - 3 * 7 - 100),
        ("neg_lo:[0,0,1]", 2 * 5 + 3 * 7 + 100),
        ("neg_hi:[0,0,1]", 2 * 5 + 3 * 7 + 100),
        ("neg_lo:[0,0,1] neg_hi:[0,0,1]", 2 * 5 + 3 * 7 - 100),
        ("clamp", 2 * 5 + 3 * 7 - 100),
    ],
)
@pytest.mark.parametrize(
    ("name", "a", "b"), [("f16", 0x42004000, 0x47004500), ("bf16", 0x40404000, 0x40E040A0)]
)
def test_modifiers_of_dot2_pick_and_negate_halves(name, a, b, modifiers, expected):
    found = run("gfx1201", f"v_dot2_f32_{name} v0, v1, v2, v0 {modifiers}", a, b, 0xC2C80000)
    assert found == [np.float32(expected).view(np.uint32)]


def test_neg_hi_then_neg_lo_act_on_the_addend_of_a_dot_of_bytes():
    text = "v_dot4_f32_fp8_bf8 v0, v1, v2, v0 neg_lo:[0,0,1] neg_hi:[0,0,1]"
    found = run("gfx1201", text, [0x38383838] * 2, 0x3C3C3C3C, [0x3F800000, 0xBF800000])
    assert found == [0x40400000] * 2


def test_abs_negates_the_high_half_of_v_dot2c_f32_bf16():
    a, b = 0x40404000, 0x40E040A0  # (2, 3) and (5, 7)
    assert run("gfx950", "v_dot2c_f32_bf16_e64 v0, |v1|, v2", a, b, 0) == [0xC1300000]
    assert run("gfx950", "v_dot2c_f32_bf16_e64 v0, v1, -v2", a, b, 0) == [0x41300000]


@pytest.mark.parametrize("arch", NEWER.split())
def test_a_16_bit_dot_reads_and_writes_the_halves_it_names(arch):
    text = "v_dot2_f16_f16 v0.h, v1, v2, |v0.l|"
    assert run(arch, text, 0x42004000, 0x47004500, 0x1234BC00) == [0x5000BC00]


# Measured on gfx1100 and gfx1201 (see `captured_sums`), but for the last three.
# v1 has the f16 values (1, 2), and v2 the same as bf16.
INLINE = on_each(
    [
        (NEWER, "v_dot2_f32_f16 v0, 1.0, v1, 0", 0x3F800000),
        (NEWER, "v_dot2_f32_f16 v0, v1, 1.0, 0 op_sel_hi:[1,0,1]", 0x40400000),
        (
            NEWER,
            "v_dot2_f32_f16 v0, 0.15915494, v1, 0 op_sel:[1,0,0] op_sel_hi:[0,1,1]",
            0x3EA30000,
        ),
        (NEWER, "v_dot2_f32_f16 v0, 1, v1, 0", 0x33800000),
        (NEWER, "v_dot2_f32_bf16 v0, 1.0, v2, 0", 0x40400000),
        (NEWER, "v_dot2_f32_bf16 v0, v2, 1.0, 0 op_sel:[0,1,0]", 0x40400000),
        (NEWER, "v_dot2_f32_bf16 v0, 0.15915494, v2, 0", 0x3EF30000),
        (RDNA3, "v_dot2_f32_bf16 v0, 1, v2, 0", 0),
        ("gfx1201", "v_dot2_f32_bf16 v0, 1, v2, 0", 0x00030000),
        (RDNA3, "v_dot2acc_f32_f16 v0, 1.0, v1", 0x3F800000),
        (RDNA3, "v_dot2acc_f32_f16 v0, 1, v1", 0x33800000),
        (NEWER, "v_dual_dot2acc_f32_f16 v0, 1.0, v1 :: v_dual_mov_b32 v5, 0", 0x40400000),
        (NEWER, "v_dual_dot2acc_f32_f16 v0, 1, v1 :: v_dual_mov_b32 v5, 0", 0x34400000),
        (NEWER, "v_dual_mov_b32 v5, 0 :: v_dual_dot2acc_f32_bf16 v0, 0.15915494, v2", 0x3EF30000),
        (NEWER, "v_dot2_f32_bf16 v0, 2.0, 2.0, 1.0", 0x41100000),
        (NEWER, "v_dot2_f16_f16 v0.l, 1.0, v1, 2.0", 0x4500),
        (NEWER, "v_dot2_bf16_bf16 v0.l, v2, 1.0, 2.0", 0x40A0),
    ]
)


@pytest.mark.parametrize(("arch", "text", "expected"), INLINE)
def test_an_inline_constant_fills_one_half_or_both(arch, text, expected):
    assert run(arch, text, 0x40003C00, 0x40003F80, 0) == [expected]


def test_an_inline_constant_of_an_integer_dot_has_32_bits():
    assert run("gfx1100", "v_dot4_u32_u8 v0, -2, v1, 0", 0x01010102, 0, 0) == [254 * 2 + 255 * 3]


@pytest.mark.parametrize("text", ["v_dot2_f32_f16 v0, v1, v2, v0", "v_dot2c_f32_f16 v0, v1, v2"])
def test_cdna4_keeps_denormal_f16_factors_in_a_flushing_mode(text):
    assert run("gfx950", text, 0x8001, 0x0400, 0, mode=0x300) == [0xAC800000]


@pytest.mark.parametrize("text", ["v_dot2_f32_f16 v0, v1, v2, v0", "v_dot2c_f32_f16 v0, v1, v2"])
def test_cdna4_gives_the_dot2_results_that_were_measured(text):
    *sources, expected = np.transpose(captured_sums.CDNA4_DOT2)
    assert run("gfx950", text, *sources, mode=0x300) == expected.tolist()


def test_cdna4_keeps_denormals_of_c_and_bf16_and_ignores_clamp():
    assert run("gfx950", "v_dot2_f32_f16 v0, v1, v2, v0", 0, 0, 0x80000001) == [0x80000001]
    assert run("gfx950", "v_dot2_f32_bf16 v0, v1, v2, v0", 1, 0x3F80, 0) == [0x00010000]
    assert run("gfx950", "v_dot2_f32_f16 v0, v1, v2, v0 clamp", 0x4000, 0x4000, 0) == [0x40800000]


def test_op_takes_pairs_of_halves_and_gives_floats():
    a, b = np.array([[3, 8]], np.float16), np.array([[8, 4]], np.float16)
    found = wavesim.op("v_dot2_f32_f16")(a, b, np.float32(-1))
    assert found.dtype == np.float32
    assert found.view(np.uint32).tolist() == [0x425C0001]

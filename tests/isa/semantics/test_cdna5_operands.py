"""How gfx1250 reads constants and scalar sources, and its pairs of three sources."""

import ml_dtypes
import numpy as np
import pytest

import wavesim
from tests.isa.semantics.integer_models import find_model
from tests.isa.semantics.targets import mnemonics

ARCH = "gfx1250"
RANDOM = np.random.default_rng(0).integers(0, 2**32, (32, 16), np.uint32)


def run(text, arch=ARCH, **registers):
    wave = wavesim.Wave(arch=arch)
    for name, bits in registers.items():
        getattr(wave, name[0])[int(name[1:])].u32 = bits
    wave.run(text)
    return wave


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("s[4:5] op_sel_hi:[1,0]", [13, 23]),
        ("s[4:5] op_sel_hi:[1,0] neg_hi:[0,1]", [13, 17]),
        ("s[4:5] op_sel:[1,0] op_sel_hi:[0,0]", [23, 13]),
        ("2.0", [12, 22]),
        ("0x42c80000", [110, 120]),
        ("v[4:5] op_sel:[0,1] op_sel_hi:[1,0]", [15, 23]),
    ],
)
def test_a_scalar_source_of_packed_f32_fills_both_halves(source, expected):
    wave = wavesim.Wave(arch=ARCH)
    wave.v[2:5].f32, wave.s[4:5].f32 = [10, 20, 3, 5], [3, 5]
    wave.run(f"v_pk_add_f32 v[0:1], v[2:3], {source}")
    assert wave.vgpr[0, :2].view("f4").tolist() == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("v_pk_add_bf16 v0, v1, 1.0 op_sel:[0,1]", 0x40804040),
        ("v_pk_add_bf16 v0, v1, 1.0", 0x40804000),
        ("v_pk_add_bf16 v0, v1, 1.0 op_sel_hi:[1,0]", 0x40404000),  # as clang 22 has it
        ("v_pk_add_bf16 v0, v1, 0x40003f80", 0x40A04040),
        ("v_cvt_f32_bf16_e64 v0, 4.0 op_sel:[1,0]", 0x40800000),
        ("v_cvt_f32_bf16_e64 v0, 4.0", 0),
        ("v_fma_mix_f32_bf16 v0, v1, 4.0, 0 op_sel:[0,1,0] op_sel_hi:[1,1,0]", 0x41000000),
        ("v_fma_mix_f32_bf16 v0, v1, 4.0, 0 op_sel_hi:[1,0,0]", 0x41000000),
        ("v_fma_mix_f32_bf16 v0, -|v1|, 4.0, 0 op_sel:[1,0,0] op_sel_hi:[1,0,0]", 0xC1400000),
    ],
)
def test_an_inline_bf16_is_the_high_half_of_an_f32(line, expected):
    assert run(line, v1=0x40404000).vgpr[0, 0] == expected


def test_clamp_limits_each_half_of_bf16():
    assert run("v_pk_mul_bf16 v0, v1, v1 clamp", v1=0x40403F00).vgpr[0, 0] == 0x3F803E80


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("v_mov_b64 v[0:1], 0x123456789abcdef0", 0x123456789ABCDEF0),
        ("v_add_nc_u64 v[0:1], -1000, v[2:3]", 2**62 - 1000),
        ("s_add_nc_u64 s[0:1], 0x500000001, 2\nv_mov_b64 v[0:1], s[0:1]", 0x500000003),
        ("v_add_f64 v[0:1], 0x3ff0000000000002, v[2:3]", 0x4008000000000001),
        ("v_fmaak_f64 v[0:1], 0.5, v[2:3], 0x3ff0000000000002", 0x4000000000000001),
        ("v_fmamk_f64 v[0:1], 2.0, 0x3ff0000000000002, v[2:3]", 0x4010000000000001),
        ("v_mul_f64 v[0:1], 3.0, v[2:3]", 0x4018000000000000),
    ],
)
def test_a_literal_can_have_64_bits(line, expected):
    assert run(line, v3=0x40000000).v[0:1].u64[0] == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("v_min_i64 v[0:1], 0x7ffffc18, 0", 2**64 - 1000),
        ("v_max_u64 v[0:1], 0x7ffffc18, 0", 2**32 - 1000),
        ("v_mad_nc_i64_i32 v[0:1], 0, 0, 0x7ffffc18", 2**64 - 1000),
        ("v_mad_nc_u64_u32 v[0:1], 0, 0, 0x7ffffc18", 2**32 - 1000),
        ("v_mul_u64 v[0:1], 0x7ffffc18, 1", 2**32 - 1000),
    ],
)
def test_a_literal_of_32_bits_has_its_sign_extended_only_for_a_signed_source(line, expected):
    code = bytes(wavesim.assemble(line, arch=ARCH))
    assert run(code[:-1] + b"\xff").v[0:1].u64[0] == expected


def test_a_neg_modifier_reaches_both_halves_that_are_converted():
    assert run("v_cvt_pk_fp8_f16 v0.l, -|v1|", v1=0xC0003C00).vgpr[0, 0] == 0xC0B8


@pytest.mark.parametrize("mnemonic", mnemonics(ARCH, r"v_dual_(?!cndmask|bitop|mov)\w+_[biu]32"))
def test_the_integer_half_of_a_pair_matches_its_model(mnemonic):
    wave, model = wavesim.Wave(arch=ARCH), find_model(mnemonic.replace("dual_", ""))
    wave.vgpr[:, :16] = RANDOM
    wave.run(f"v_dual_mov_b32 v4, v1 :: {mnemonic} v1, v4, v6")
    assert wave.vgpr[:, [4, 1]].tolist() == [
        [row[1], model(row[4], row[6]) % 2**32] for row in RANDOM.tolist()
    ]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (0x40, np.bitwise_and),
        (0x54, np.bitwise_or),
        (0x14, np.bitwise_xor),
        (0x04, lambda a, b: ~a & b),
        (0xAB, lambda a, b: ~(a | b)),
    ],
)
def test_bitop2_is_bitop3_with_a_third_source_of_zero(table, expected):
    a, b = RANDOM.T[:2]
    wave = run(f"v_dual_mov_b32 v0, v1 :: v_dual_bitop2_b32 v2, v4, v5 bitop3:{table}", v4=a, v5=b)
    assert np.array_equal(wave.v[2].u32, expected(a, b))


def test_a_pair_with_three_sources_negates_each_and_reads_before_it_writes():
    wave = wavesim.Wave(arch=ARCH)
    wave.v[0:5].f32 = [2, 3, 5, 7, 11, 13]
    wave.run("v_dual_fma_f32 v1, -v0, v2, v4 :: v_dual_fma_f32 v0, v1, v3, -v5")
    assert wave.vgpr[0, :2].view("f4").tolist() == [3 * 7 - 13, -2 * 5 + 11]


def test_a_pair_can_have_a_double_and_any_mask():
    wave = wavesim.Wave(arch=ARCH)
    wave.v[0:1].f64, wave.v[4:5].f64, wave.v[6:7].f32 = 1.5, 4, [2, 3]
    wave.sgpr[9], wave.vcc, wave.exec = 0b0101, 0, 0b0011
    wave.run("v_dual_mul_f64 v[2:3], -v[0:1], v[4:5] :: v_dual_cndmask_b32 v0, -v6, v7, s9")
    assert wave.v[2:3].f64[:3].tolist() == [-6, -6, 0]
    assert wave.v[0].f32[:3].tolist() == [3, -2, 0]


@pytest.mark.parametrize("line", ["v_mov_b64 v[0:1], v[2:3]", "v_add_f64 v[0:1], v[2:3], v[4:5]"])
def test_gfx1251_shares_64_bits_across_a_row(line):
    wave, values = wavesim.Wave(arch="gfx1251"), np.arange(32) / 3
    wave.v[2:3].f64 = values
    wave.run(f"{line} row_share:5")
    assert wave.v[0:1].f64.tolist() == [values[5]] * 16 + [values[21]] * 16


def e5m3(code):
    field, fraction = divmod(code, 8)
    return np.nan if code == 255 else (fraction + 8 * bool(field)) * 2.0 ** (max(field, 1) - 18)


E5M3 = np.array([e5m3(code) for code in range(256)], np.float32)
CODES = np.arange(256, dtype=np.uint8)


def test_clamp_makes_a_byte_an_e5m3():
    widen = wavesim.op("v_cvt_f32_fp8 v0, v1 byte_sel:1 clamp", arch=ARCH)
    assert np.array_equal(widen(CODES), E5M3, equal_nan=True)
    assert (E5M3[1], E5M3[254]) == (2.0**-17, 114688)


def test_e5m3_rounds_to_nearest_even_or_stochastically():
    nearest = wavesim.op("v_cvt_pk_fp8_f32 v0.l, v1, v2 clamp", arch=ARCH)
    ties, low = (E5M3[:254] + E5M3[1:255]) / 2, CODES[:254]
    assert nearest(E5M3, E5M3[::-1]).tolist() == [[n, 255 - n] for n in range(256)]
    assert np.array_equal(nearest(ties, np.nextafter(ties, 0)).T, [low + low % 2, low])
    random = wavesim.op("v_cvt_sr_fp8_f32 v0, v1, v2 clamp", arch=ARCH)
    assert np.array_equal([random(ties, 2**31 - 1), random(ties, 2**31)], [low, low + 1])


@pytest.mark.parametrize(("saturates", "expected"), [(False, 255), (True, 254)])
def test_e5m3_overflows_as_mode_says(saturates, expected):
    narrow = wavesim.op("v_cvt_pk_fp8_f32 v0.l, v1, v2 clamp", arch=ARCH)
    assert (
        narrow(1e6, np.inf, mode=wavesim.Mode(fp16_overflow=saturates)).tolist() == [expected] * 2
    )


def test_op_takes_and_gives_the_formats_of_a_conversion():
    values = np.array([[0, 0.5, 1, -1.5, 2, 3, -4, 6]], ml_dtypes.bfloat16)
    scaled = (values * 4).astype(values.dtype)
    codes = wavesim.op("v_cvt_scalef32_pk8_fp4_bf16", arch=ARCH)(scaled, 4.0)
    assert codes.dtype == ml_dtypes.float4_e2m1fn
    assert np.array_equal(codes.astype(float), values.astype(float))


@pytest.mark.parametrize(
    ("line", "is_guess"),
    [
        ("v_tanh_f32 v0, v1", True),
        ("v_exp_bf16 v0.l, v1.l", True),
        ("v_pk_fma_bf16 v0, v1, v2, v3", False),
        ("v_mad_u32_u24 v0, v1, v2, v3", False),
        ("v_mad_u32_u24 v0, v1, v2, v3 clamp", True),
        ("v_cvt_f32_i32 v0, v1", False),
        ("v_cvt_f32_i32 v0, v1 mul:2", True),
        ("v_cvt_pk_fp8_f32 v0.l, v1, 1.0 clamp", False),
        ("v_cvt_pk_fp8_f32 v0.l, v1, -1.0 clamp", True),
        ("v_cvt_pk_fp8_f16 v0.l, v1 clamp", True),
        ("v_cvt_scale_pk8_f16_fp4 v[0:3], v4, v5", False),
        ("v_cvt_scale_pk8_f16_fp4 v[0:3], v4, v3", True),
        ("v_cvt_scalef32_pk8_fp8_f16 v[0:1], v[2:5], s0", False),
        ("v_cvt_scalef32_pk8_fp8_f16 v[4:5], v[2:5], s0", True),
        ("v_dual_add_f64 v[0:1], v[0:1], v[4:5] :: v_dual_mov_b32 v4, v2", False),
        ("v_dual_add_f64 v[2:3], v[0:1], v[4:5] :: v_dual_mov_b32 v6, v3", True),
        ("v_permlane_up_b32 v0, v1, 1, 8", False),
        ("v_permlane_up_b32 v0, v1, 1, 6", True),
    ],
)
def test_what_the_manual_leaves_open_is_approximate(line, is_guess):
    assert wavesim.Wave(arch=ARCH).run(line).approximate == (
        {line.split()[0]} if is_guess else set()
    )

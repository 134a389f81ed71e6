"""Only the forms of an instruction that rest on a guess count as approximate."""

import numpy as np
import pytest

import wavesim
from wavesim.isa.coverage import coverage
from wavesim.isa.targets import TARGETS
from wavesim.pcode.library import Evidence

DOT = "v_dot2_f32_f16 v0, v1, v2, v0"
PACK = "v_cvt_pkrtz_f16_f32 v0, v1, v2"
HALVES = "v_mfma_f32_4x4x4_16b_f16 v[0:3], v[4:5], v[6:7], 0"
SINGLES = "v_mfma_f32_16x16x4_f32 v[0:3], v4, v5, 0"
EARLY = "v_mfma_f32_16x16x16f16 a[0:3], v[4:5], v[6:7], a[0:3]"
BYTES = "v_wmma_i32_16x16x64_iu8 v[0:7], v[8:15], v[16:23], 0"
STORE = "buffer_store_format_x v0, off, s[4:7], 0"


@pytest.mark.parametrize(
    ("arch", "line", "is_guess"),
    [
        ("gfx950", DOT, False),
        ("gfx950", DOT + " clamp", True),
        ("gfx942", DOT, True),
        ("gfx1030", PACK, False),
        ("gfx1030", PACK + " clamp", True),
        ("gfx942", HALVES + " cbsz:4 abid:15", False),
        ("gfx942", HALVES + " cbsz:5", True),
        ("gfx942", SINGLES + " blgp:1", False),
        ("gfx942", SINGLES + " cbsz:1", True),
        ("gfx950", "v_mfma_f32_16x16x32_fp8_bf8 v[0:3], v[4:5], v[6:7], 0", False),
        ("gfx90a", EARLY + " blgp:1", False),
        ("gfx908", EARLY + " cbsz:1", True),
        ("gfx90a", "v_mfma_f64_4x4x4f64 v[0:1], v[2:3], v[4:5], 0 blgp:1", True),
        ("gfx1250", BYTES + " clamp", True),
        ("gfx1100", "v_dot4_u32_u8 v0, v1, v2, v3 clamp", False),
        ("gfx1201", "v_dot4_u32_u8 v0, v1, v2, v3 clamp", True),
        ("gfx1250", "v_dot4_i32_iu8 v0, v1, v2, v3 clamp", True),
        ("gfx1250", "v_dot8_i32_iu4 v0, v1, v2, v3 neg_lo:[1,1,0] clamp", False),
        ("gfx1250", "v_dot8_i32_iu4 v0, v1, v2, v3 neg_lo:[0,0,1]", True),
        ("gfx1100", "v_dot4_i32_iu8 v0, v1, v2, v3 neg_hi:[1,0,0]", True),
        ("gfx1201", "v_permlane64_b32 v0, v1", False),
        ("gfx1250", "v_permlane64_b32 v0, v1", True),
        ("gfx950", "v_cvt_f32_bf16 v0, 1.0", False),
        ("gfx1250", "v_cvt_f32_bf16 v0, 1.0", True),
        ("gfx1250", "v_cvt_f32_bf16_e64 v0, 1.0 op_sel:[1]", False),
        ("gfx1030", STORE, False),
        ("gfx942", STORE, True),
        ("gfx942", f"t{STORE} format:[BUF_DATA_FORMAT_32]", True),
        ("gfx950", "v_dot2c_f32_f16_e64 v0, v1, v2", False),
        ("gfx950", "v_dot2c_f32_f16_e64 v0, v1, v2 mul:2", True),
        ("gfx950", "v_dot2c_f32_bf16_e64 v0, v1, v2 div:2", True),
        ("gfx1100", "s_getreg_b32 s0, hwreg(HW_REG_MODE)", False),
        ("gfx1100", "s_getreg_b32 s0, hwreg(HW_REG_SHADER_CYCLES)", True),
        ("gfx1201", "s_getreg_b32 s0, hwreg(HW_REG_SHADER_CYCLES_HI)", True),
        ("gfx1100", "s_getreg_b32 s0, hwreg(HW_REG_HW_ID1)", True),
        ("gfx1100", "s_getreg_b32 s0, hwreg(HW_REG_HW_ID2)", True),
        ("gfx942", "s_getreg_b32 s0, hwreg(HW_REG_HW_ID)", True),
        ("gfx942", "s_getreg_b32 s0, hwreg(HW_REG_XCC_ID)", True),
        ("gfx908", "s_getreg_b32 s0, hwreg(HW_REG_STATUS, 9, 3)", False),
        ("gfx908", "s_getreg_b32 s0, hwreg(HW_REG_STATUS, 3, 2)", True),
        ("gfx1250", "s_getreg_b32 s0, hwreg(HW_REG_WAVE_STATUS, 29, 1)", False),
        ("gfx1250", "s_getreg_b32 s0, hwreg(HW_REG_WAVE_STATUS)", True),
        ("gfx1250", "s_getreg_b32 s0, hwreg(HW_REG_WAVE_STATE_PRIV, 2, 8)", False),
        ("gfx1250", "s_getreg_b32 s0, hwreg(HW_REG_WAVE_STATE_PRIV, 12, 2)", True),
        ("gfx1010", "s_getreg_b32 s0, hwreg(HW_REG_FLAT_SCR_LO)", False),
        ("gfx1100", "s_getreg_b32 s0, hwreg(HW_REG_FLAT_SCR_LO)", True),
        ("gfx1250", "s_getreg_b32 s0, hwreg(HW_REG_WAVE_SCRATCH_BASE_HI)", True),
        ("gfx950", "v_ashr_pk_u8_i32 v0, v1, v2, 8", True),
    ],
)
def test_a_form_is_approximate_only_where_no_source_settles_it(arch, line, is_guess):
    named = wavesim.Wave(arch=arch).run(line).approximate
    assert named == ({line.split()[0].removesuffix("_e64")} if is_guess else set())


@pytest.mark.parametrize("active", [0, 0xFFFF])
@pytest.mark.parametrize(
    ("arch", "line"), [("gfx908", EARLY), ("gfx90a", EARLY), ("gfx1250", BYTES)]
)
def test_ignoring_exec_is_a_guess_where_the_manual_is_not_clear(arch, line, active):
    wave = wavesim.Wave(arch=arch)
    assert not wave.run(line).approximate
    wave.exec = active
    assert wave.run(line).approximate == {line.split()[0]}


@pytest.mark.parametrize(("half", "expected"), [(0, 0x0000FF12), (1, 0xFF12AAAA)])
def test_a_packed_shift_into_the_low_half_zeroes_the_high_one(half, expected):
    wave = wavesim.Wave(arch="gfx950")
    wave.v[0:2].u32 = [0xAAAAAAAA, 0x1234, 0x10000]
    wave.run(f"v_ashr_pk_u8_i32 v0, v1, v2, 8 op_sel:[0,0,0,{half}]")
    assert wave.vgpr[0, 0] == expected


def test_coverage_lists_formatted_stores_as_a_run_names_them():
    guesses = coverage(TARGETS["gfx942"]).resting_on(Evidence.APPROXIMATE)
    assert {"buffer_store_format_x", "tbuffer_store_format_xy"} <= guesses


@pytest.mark.parametrize(("mode", "expected"), [(0, 4), (0x3F0, 2)])
def test_omod_scales_a_dot_product_where_mode_lets_it(mode, expected):
    dot = wavesim.op("v_dot2c_f32_f16_e64 v0, v1, v2 mul:2", arch="gfx950")
    assert dot(np.uint32(0x3C00), np.uint32(0x3C00), 1.0, mode=mode) == expected


@pytest.mark.parametrize("line", [SINGLES, "v_mfma_f64_4x4x4_4b_f64 v[0:1], v[2:3], v[4:5], 0"])
def test_wide_matrix_products_are_a_guess_under_fp16_ovfl(line):
    wave = wavesim.Wave(arch="gfx942")
    assert not wave.run(line).approximate
    wave.mode = 0x8003F0
    assert wave.run(line).approximate == {line.split()[0]}


@pytest.mark.parametrize("options", [{}, {"trace": True}, {"check": "uninitialised"}])
@pytest.mark.parametrize(("size", "lane", "register"), [(32, 16, 8), (32, 3, 23), (64, 63, 15)])
def test_wmma_is_a_guess_only_if_its_copies_differ(size, lane, register, options):
    line = f"v_wmma_f32_16x16x16_f16 v[0:{256 // size - 1}], v[8:15], v[16:23], 0"
    wave = wavesim.Wave(arch="gfx1100", wave_size=size)
    wave.vgpr[:, 8:24] = np.tile(np.arange(256).reshape(16, 16), (size // 16, 1))
    wave.exec = 1
    assert not wave.run(line, **options).approximate
    wave.vgpr[lane, register] += 1
    assert wave.run(line, **options).approximate == {line.split()[0]}


@pytest.mark.parametrize(
    ("line", "nan"),
    [
        ("v_cvt_scalef32_pk_fp4_f32 v0, v9, v8, 1.0", 0x7FC00000),
        ("v_cvt_scalef32_pk_fp4_f32 v0, v9, v9, v8", 0x7F800000),
        ("v_cvt_scalef32_pk_fp4_bf16 v0, v8, 1.0", 0x7FC00000),
        ("v_cvt_scalef32_pk32_fp6_f16 v[0:5], v[8:23], 1.0", 0x7E00),
    ],
)
def test_a_nan_in_an_active_lane_makes_a_small_float_a_guess(line, nan):
    wave = wavesim.Wave(arch="gfx950")
    wave.vgpr[5, 8], wave.exec = nan, 0x1F
    assert not wave.run(line).approximate
    wave.exec = 0x20
    assert wave.run(line).approximate == {line.split()[0]}


@pytest.mark.parametrize("offset", [0, 1, 2])
def test_a_16_bit_element_at_an_odd_offset_is_a_guess_on_rdna2(offset):
    wave = wavesim.Wave(arch="gfx1030")
    wave.s[4:5].u64 = wave.map(np.ones(64, np.uint8))
    wave.s[6:7].u32 = [64, 0x31014FAC]
    wave.v[1].u32 = offset
    run = wave.run("tbuffer_load_format_x v0, v1, s[4:7], 0 format:[BUF_FMT_16_UINT] offen")
    assert bool(run.approximate) == (offset == 1)


@pytest.mark.parametrize(
    ("arch", "addend", "is_guess"),
    [
        ("gfx1100", 0, False),
        ("gfx1100", 1e-30, False),
        ("gfx1100", -1e-40, True),
        ("gfx1100", -np.inf, True),
        ("gfx942", 2e-38, True),
        ("gfx942", np.inf, False),
        ("gfx1201", 1e-40, False),
    ],
)
def test_a_float_atomic_is_a_guess_only_for_rare_addends(arch, addend, is_guess):
    wave = wavesim.Wave(arch=arch)
    wave.s[0:1].u64 = wave.map(np.zeros(1, np.float32))
    wave.v[1].f32 = addend
    assert bool(wave.run("global_atomic_add_f32 v0, v1, s[0:1]").approximate) == is_guess


@pytest.mark.parametrize(("mode", "is_guess"), [(0x3F0, False), (0x300, True)])
def test_a_flat_atomic_on_lds_is_a_guess_while_mode_flushes(mode, is_guess):
    wave = wavesim.Wave(arch="gfx942")
    wave.mode = mode
    run = wave.run("v_mov_b64 v[0:1], src_shared_base\nflat_atomic_pk_add_f16 v[0:1], v2")
    assert bool(run.approximate) == is_guess


def test_the_narrowest_wmma_operands_are_compared_too():
    line = "v_wmma_i32_16x16x16_iu4 v[0:7], v[8:9], v[10:11], 0"
    wave = wavesim.Wave(arch="gfx1100")
    assert not wave.run(line).approximate
    wave.vgpr[20, 11] = 1
    assert wave.run(line).approximate == {line.split()[0]}

"""Float modifiers, and the corners where cards were seen to depart from IEEE 754 or the manuals."""

import numpy as np
import pytest

import wavesim
from tests.numerics import reference as ref

R3, R4 = "gfx1100", "gfx1201"
OMOD = {1: "mul:2", 2: "mul:4", 3: "div:2"}
OVFL = ref.FP16_OVFL

# (line, MODE, sources from v1 up, the result on gfx1100, on gfx1201). The figures were captured by
# the rocjitsu project (ROCm/rocm-systems, valu_fp_mode_test.cpp and the tests of its arithmetic
# library); None where it has none.
CAPTURES = [
    ("v_mul_f32 v0, v1, v2", 0x000, [0x00800000, 0x3F7FFFFF], 0, 0),
    ("v_mul_f32 v0, v1, v2", 0x030, [0x00800000, 0x3F7FFFFF], 0x00800000, 0x00800000),
    ("v_mul_f32 v0, v1, v2", 0x031, [0x80800000, 0x3F7FFFFF], 0x807FFFFF, 0x807FFFFF),
    ("v_add_f32 v0, v1, v2", 0x000, [0x7F801ABC, 0xFFC00222], 0x7F801ABC, 0x7FC01ABC),
    ("v_add_f32 v0, v1, v2 div:2", 0x010, [0x807FFFFF, 0x80800000], 0x80000000, 0x80000000),
    ("v_add_f32 v0, v1, v2 div:2", 0x030, [0x807FFFFF, 0x80800000], 0x80FFFFFF, 0x80000000),
    ("v_fma_dx9_zero_f32 v0, v1, v2, v3", 0x030, [0x80800000, 0x33800000, 0x00800000], 0, 0),
    (
        "v_fma_dx9_zero_f32 v0, v1, v2, v3",
        0x31,
        [0x80800000, 0x33000000, 0x800000],
        1 << 23,
        1 << 23,
    ),
    (
        "v_fma_dx9_zero_f32 v0, v1, v2, v3",
        0x30,
        [0, 0x7F800000, 0x7F800012],
        0x7F800012,
        0x7FC00012,
    ),
    ("v_fma_f16 v0.l, v1.l, v2.l, v3.l", 0x000, [1, 0x7C00, 0x7E01], 0xFE00, 0xFE00),
    ("v_fma_f16 v0.l, v1.l, v2.l, v3.l", 0x040, [1, 0x7C00, 0x7E01], 0x7E01, 0x7E01),
    ("v_fma_f16 v0.l, v1.l, v2.l, v3.l div:2", OVFL, [0x3C00, 0x7BFF, 0x7BFF], 0x77FF, 0x77FF),
    ("v_fma_f16 v0.l, v1.l, v2.l, v3.l mul:4", 0x0C0, [0x0400, 0xB800, 0], 0x8200, 0),
    ("v_fma_f16 v0.l, v1.l, v2.l, v3.l div:2", 0x040, [1, 0x3400, 0x8400], 0x8000, 0x8000),
    ("v_fma_f16 v0.l, v1.l, v2.l, v3.l div:2", 0x044, [1, 0x3400, 0x8400], 0, 0),
    ("v_fma_f16 v0.l, v1.l, v2.l, v3.l div:2", 0x044, [0x400, 0x400, 0x7BFF], 0x7C00, 0x7C00),
    ("v_pk_fma_f16 v0, v1, v2, v3 clamp", 0, [0x7C017C01, 0x3C003C00, 0], 0x7C017C01, 0),
    ("v_fma_mix_f32 v0, v1, v2, v3", 0x002, [0x3F800000, 0x3F800000, 0xBF800000], 1 << 31, 1 << 31),
    ("v_fma_mixhi_f16 v0, v1, v2, v3", 0x0F0, [0x3B333333, 0x42B90000, 0], 0x340C0000, 0x340C0000),
    ("v_fma_mixlo_f16 v0, v1, v2, v3 clamp", 0, [0, 0x7F800000, 0x7FE9A000], 0xFE00, 0),
    ("v_sin_f32 v0, v1", 0x0D1, [0x80000001], 0x80000000, 0x80000000),
    ("v_sin_f32 v0, v1", 0x0F3, [0x80000001], 0x80000006, 0x80000006),
    ("v_cos_f32 v0, v1 mul:2", 0x0F0, [0], 0x40000000, 0x40000000),
    ("v_rcp_f32 v0, v1 mul:4", 0x000, [0x00800000], 0x7F800000, 0x7F800000),
    ("v_rsq_f32 v0, v1", 0x000, [0x7F800001], 0x7F800001, 0x7FC00001),
    ("v_rsq_f16 v0.l, v1.l", OVFL | 0xC0, [0x8000], 0xFBFF, 0xFBFF),
    ("v_sin_f16 v0.l, v1.l", 0x0C0, [1], 6, 6),
    ("v_exp_f16 v0.l, v1.l mul:4", 0x0F0, [0xCB80], 0x0200, 0),
    ("v_exp_f16 v0.l, v1.l div:2", OVFL | 0xF0, [0x4C00], 0x7BFF, 0x77FF),
    ("v_log_f16 v0.l, v1.l clamp", 0x030, [0xFC01], 0xFC01, 0),
    ("v_rcp_f16 v0.l, v1.l mul:4", 0x0FF, [0x83FF], None, 0xFC00),
    ("v_sin_f16 v0.l, v1.l div:2", 0x0FF, [0x813C], None, 0x8000),
    ("v_trunc_f16 v0.l, v1.l mul:4", 0x0FF, [0x7BFF], None, 0x7BFF),
    ("v_ldexp_f16 v0.l, v1.l, v2.l mul:4", 0x000, [0x0400, 0xFFFF], None, 0),
    ("v_div_fmas_f32 v0, v1, v2, v3 mul:2", 0x0F0, [0x7F7FFFFF, 1, 0], None, 0x357FFFFF),
    ("v_med3_num_f32 v0, v1, v2, v3", 0x0F0, [1 << 31, 0, 1 << 31], None, 1 << 31),
    ("v_min_num_f32 v0, v1, v2", 0x0F0, [0x7F800001, 0x7FC00000], None, 0x7FC00001),
    ("v_maximumminimum_f32 v0, v1, v2, v3", 0xF0, [0, 0x7F800001, 0x7FC00000], None, 0x7FC00001),
    ("v_maximum3_f16 v0.l, v1.l, v2.l, v3.l", 0x0F0, [0xFD2D, 0x21C8, 0xB723], None, 0xFF2D),
    ("v_sub_f16 v0.l, v1.l, v2.l", 0x100, [0x7C01, 0], 0x7C01, None),
    ("v_sub_f16 v0.l, v1.l, v2.l", 0x15A, [0, 0x7C01], 0xFC01, None),
    ("v_sub_f16 v0.l, v1.l, -v2.l", 0x1F0, [0, 0x7C01], 0x7C01, None),
    ("v_sub_f16 v0.l, v1.l, |v2.l|", 0x1F0, [0x3C00, 0xFC01], 0xFC01, None),
    ("v_sub_f16 v0.l, v1.l, v2.l", 0x0F0, [0x0400, 0x7E00], None, 0xFE00),
    ("v_subrev_f16 v0.l, v1.l, v2.l", 0x100, [0x7C01, 0], 0xFC01, None),
    ("v_subrev_f16 v0.l, v1.l, v2.l", 0x15A, [0, 0x7C01], 0x7C01, None),
    ("v_subrev_f16 v0.l, v1.l, v2.l", 0x0F0, [0x7C01, 0x0400], None, 0xFE01),
    ("s_sub_f32 s0, 0, 0x7fc00000\nv_mov_b32 v0, s0", 0x0F0, [0], None, 0xFFC00000),
    ("v_mullit_f32 v0, v1, v2, v3", 0x0F0, [1 << 31, 0x800000, 0x3F800000], None, 0),
    ("v_mullit_f32 v0, v1, v2, v3", 0x0F5, [0x800000, 0x800000, 0x3F800000], 1, 1),
    ("v_mullit_f32 v0, v1, v2, v3 div:2", 0x1F0, [0x3F000000, 0x800000, 1], 0x400000, None),
    ("v_mullit_f32 v0, v1, v2, v3 mul:2", 0x150, [1, 0x800000, 0], 0xFF800000, None),
]


def result_of(arch, line, mode, sources):
    wave = wavesim.Wave(arch=arch)
    wave.mode = mode
    wave.vgpr[:, 1 : 1 + len(sources)] = sources
    wave.run(line)
    return int(wave.vgpr[0, 0])


@pytest.mark.parametrize(
    ("arch", "line", "mode", "sources", "want"),
    [
        (arch, line, mode, sources, want)
        for line, mode, sources, *results in CAPTURES
        for arch, want in zip((R3, R4), results, strict=True)
        if want is not None
    ],
)
def test_corner_case_equals_silicon(arch, line, mode, sources, want):
    assert hex(result_of(arch, line, mode, sources)) == hex(want)


@pytest.mark.parametrize("arch", [R3, R4])
@pytest.mark.parametrize("name", ["f16", "f32", "f64"])
@pytest.mark.parametrize("code", OMOD)
@pytest.mark.parametrize("clamp", ["", "clamp"])
def test_omod_then_clamp_act_on_the_rounded_result_where_mode_allows(arch, name, code, clamp):
    fmt, cases = ref.BY_NAME[name], ref.Cases(name)
    rows = [(x, fmt.one) for x in ref.edges(fmt)] + [cases.operands(fmt, "mul") for _ in range(60)]
    operands = {"f16": "v0.l, v1.l, v2.l", "f32": "v0, v1, v2", "f64": "v[0:1], v[2:3], v[4:5]"}
    mul = wavesim.op(f"v_mul_{name} {operands[name]} {clamp} {OMOD[code]}", arch=arch)
    unsigned = f"u{fmt.width // 8}"
    sources = [column.astype(unsigned) for column in ref.columns(fmt, rows)]
    for mode in (0x3F0, 0x0F0, 0x200, 0x105, 0x05A, OVFL):
        got = mul(*sources, mode=mode).view(unsigned)
        applies = arch == R4 or not (mode & ref.IEEE or fmt.keeps_outputs(mode))
        mode |= 0x300 if arch == R4 else 0
        want = [ref.arithmetic(fmt, "mul", row, mode) for row in rows]
        want = [ref.omod(fmt, x, code, mode) for x in want] if applies else want
        ref.assert_bits(got, [ref.clamp(fmt, x, mode) for x in want] if clamp else want, *sources)


@pytest.mark.parametrize(
    ("line", "sources", "smallest"),
    [
        ("v_cvt_f16_f32_e64 v0.l, v1", [0x387FE000], 0x0400),
        ("v_cvt_f32_f64_e64 v0, v[1:2]", [0xE0000000, 0x380FFFFF], 0x00800000),
    ],
)
def test_omod_flushes_a_narrowed_value_that_only_a_denormal_rounds_up(line, sources, smallest):
    def results(*low_bits):
        given = [sources[0] | sum(low_bits), *sources[1:]]
        return [result_of(R4, line + omod, 0x0F0, given) for omod in ("", " mul:2")]

    assert results() == [smallest, 0]
    halfway_to_normal = (sources[0] & -sources[0]) >> 1
    assert results(halfway_to_normal) == [smallest, 2 * smallest]


@pytest.mark.parametrize("name", ["min", "max"])
def test_rdna2_gives_the_first_of_two_nans(name):
    # Measured on a gfx1036 by https://github.com/bridge-mind/leonida.
    first, second = 0x7F800001, 0x7FC00000
    assert result_of("gfx1030", f"v_{name}_f32 v0, v1, v2", 0x1C0, [first, second]) == first


@pytest.mark.parametrize("arch", ["gfx1030", R3, R4])
@pytest.mark.parametrize("mode", [0x0C0, 0x0F0])
def test_kept_denormals_turn_off_the_omod_of_a_sine_but_not_of_a_cosine(arch, mode):
    one, two, quarter = 0x3F800000, 0x40000000, 0x3E800000
    ignored = arch != R4 and mode == 0x0F0
    assert result_of(arch, "v_sin_f32 v0, v1 mul:2", mode, [quarter]) == (one if ignored else two)
    assert result_of(arch, "v_cos_f32 v0, v1 mul:2", mode, [0]) == two


@pytest.mark.parametrize(
    ("line", "sources", "want"),
    [
        ("v_fma_mix_f32 v0, -|v1|, |v2|, -v3 op_sel_hi:[1,0,0]", [0x4000, -3.0, 1.0], -7.0),
        ("v_fma_mix_f32 v0, 2.0, 4.0, v1 op_sel_hi:[1,0,0]", [1.0], 9.0),
        ("v_fma_mixhi_f16 v0, v1, v1, v1 clamp", [3.0], 0x3C000000),
        (
            "v_pk_mul_f16 v0, v1, 2.0 op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[1,0]",
            [0x42003C00],
            0xC0004600,
        ),
        ("v_cvt_pk_rtz_f16_f32 v0, v1, -v1 clamp", [3.0], 0xC2004200),
        ("v_cvt_pk_rtz_f16_f32 v0, v1, v1 mul:2", [1.0], 0x3C003C00),
        ("v_cvt_i32_f32 v0, -v1 clamp mul:2", [3.0], 0xFFFFFFFD),
        ("v_cvt_f32_i32 v0, v1 mul:4", [3], 12.0),
        ("v_cvt_f32_f16 v0, -v1.h", [0x42003C00], -3.0),
        ("v_cubeid_f32 v0, v1, -v2, v1 div:2", [1.0, 2.0], 1.5),
        ("v_cvt_nearest_i32_f32 v0, v1", [0x3EFFFFFF], 0),
    ],
)
def test_modifiers_and_constants_reach_the_right_part(line, sources, want):
    def bits(x):
        return int(np.float32(x).view(np.uint32)) if isinstance(x, float) else x

    assert hex(result_of(R3, line, 0x100, list(map(bits, sources)))) == hex(bits(want))


@pytest.mark.parametrize(
    ("line", "source", "want"),
    [
        ("v_cvt_pk_fp8_f32 v0.h, v1, -v1", 0x3F800000, 0xB8380000),
        ("v_cvt_pk_bf8_f32 v0.l, -v1, v1", 0x3F800000, 0x00003CBC),
        ("v_cvt_pk_f32_fp8 v[0:1], v1.h", 0x00400038, 0x40000000),
        ("v_cvt_f32_bf8 v0, v1 byte_sel:1", 0x4442403C, 0x40000000),
        ("v_cvt_sr_fp8_f32 v0, v1, v2 byte_sel:1", 0x3F800000, 0x00003800),
    ],
)
def test_rdna4_picks_the_halves_and_bytes_of_8_bit_floats(line, source, want):
    assert hex(result_of(R4, line, 0xF0, [source])) == hex(want)


# S0, S1, S2 and VCC, then what v_div_scale gives (value, mask bit), v_div_fmas and v_div_fixup.
# Captured on RDNA2 by the AnyPS5 project (Division.cpp).
DIVISION_STEPS = [
    (0x205765CF, 0xD03CEE5E, 0x205765CF, 0, 0x405765CF, 1, 0xB11EF754, 0xA05765CF),
    (0x00EF1DBE, 0x00EF1DBE, 0xBF800000, 1, 0x20EF1DBE, 1, 0x9F800000, 0x80EF1DBE),
    (0xFF48B595, 0xFF48B595, 0x7FC00000, 1, 0xDF48B595, 0, 0x7FC00000, 0x7FC00000),
    (0x7F800001, 0x7F800001, 0xBF9B99F7, 1, 0x7F800001, 1, 0x7FC00001, 0x7FC00001),
    (0x80000000, 0x80000000, 0x7F236DB9, 1, 0xFFC00000, 1, 0x7F800000, 0xFF800000),
    (0x808BEB57, 0xFF800000, 0x808BEB57, 0, 0x808BEB57, 1, 0x7F800000, 0x00000000),
    (0xF344217C, 0xBFBDC5BE, 0x8F413BB0, 1, 0xFF800000, 1, 0x53916438, 0x7344217C),
    (0x405E2128, 0x5F706FFB, 0x00D8FF9C, 0, 0x605E2128, 1, 0x6050A040, 0x00000000),
    (0x7F800000, 0x8087BC0A, 0x7F800000, 0, 0x7F800000, 1, 0xFFC00000, 0xFF800000),
    (0x646A79CC, 0x646A79CC, 0x34012FFC, 0, 0x646A79CC, 1, 0x7F800000, 0x646A79CC),
    (0x80A78D45, 0x80A78D45, 0x30EC8485, 1, 0xA0A78D45, 1, 0x10EC8485, 0x80A78D45),
]


def test_the_steps_of_division_equal_silicon():
    *sources, vcc, scaled, flag, fmas, fixup = np.array(DIVISION_STEPS, np.uint32).T

    def run(step, *implicit):
        return wavesim.op(f"v_div_{step}_f32", arch="gfx1030")(*sources, *implicit)

    got, got_flag = run("scale")
    ref.assert_bits(got.view(np.uint32), scaled, *sources)
    ref.assert_bits(got_flag, flag, *sources)
    ref.assert_bits(run("fmas", vcc == 1).view(np.uint32), fmas, *sources)
    ref.assert_bits(run("fixup").view(np.uint32), fixup, *sources)

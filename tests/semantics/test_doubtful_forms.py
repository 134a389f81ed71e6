"""Only the forms of an instruction that rest on a guess count as approximate."""

import pytest

import wavesim

DOT = "v_dot2_f32_f16 v0, v1, v2, v0"
PACK = "v_cvt_pkrtz_f16_f32 v0, v1, v2"
HALVES = "v_mfma_f32_4x4x4_16b_f16 v[0:3], v[4:5], v[6:7], 0"
SINGLES = "v_mfma_f32_16x16x4_f32 v[0:3], v4, v5, 0"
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
        ("gfx1030", STORE, False),
        ("gfx942", STORE, True),
        ("gfx950", "v_ashr_pk_u8_i32 v0, v1, v2, 8", True),
    ],
)
def test_a_form_is_approximate_only_where_no_source_settles_it(arch, line, is_guess):
    named = wavesim.Wave(arch=arch).run(line).approximate
    assert named == ({line.split()[0]} if is_guess else set())


@pytest.mark.parametrize(("half", "expected"), [(0, 0x0000FF12), (1, 0xFF12AAAA)])
def test_a_packed_shift_into_the_low_half_zeroes_the_high_one(half, expected):
    wave = wavesim.Wave(arch="gfx950")
    wave.v[0:2].u32 = [0xAAAAAAAA, 0x1234, 0x10000]
    wave.run(f"v_ashr_pk_u8_i32 v0, v1, v2, 8 op_sel:[0,0,0,{half}]")
    assert wave.vgpr[0, 0] == expected

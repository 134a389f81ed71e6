"""The pseudocode here is ours, and mostly wrong on purpose, to show whose definition ran."""

import pickle

import numpy as np
import pytest

import wavesim
from tests.manual.books import make_markdown
from wavesim import ManualError, Wave, op

LANES = np.arange(32, dtype=np.uint32)


@pytest.fixture
def manual(tmp_path):
    def manual(fallback=True, **definitions):
        path = tmp_path / "manual.md"
        path.write_text(make_markdown(definitions))
        return wavesim.read_manual(path, fallback=fallback)

    return manual


def run(text, semantics, *sources):
    wave = Wave(semantics=semantics)
    for index, source in enumerate(sources, 1):
        wave.vgpr[:, index] = source
    wave.run(text)
    return wave


def test_op_runs_the_manuals_pseudocode_and_shows_it(manual):
    book = manual(v_add_f32="D0.f = S0.f * 10.0F + S1.f")
    add = op("v_add_f32", semantics=book)
    assert add(np.float32([1, 2]), 0.5).tolist() == [10.5, 20.5]
    assert add.pseudocode == "D0.f = S0.f * 10.0F + S1.f"
    assert add.evidence == "manual" != op("v_add_f32").evidence
    assert pickle.loads(pickle.dumps(add))(1, 2) == 12
    assert op("v_add_f32")(1, 2) == 3
    assert book.fallbacks == {}


def test_a_launch_runs_on_the_manual_and_reports_what_fell_back(manual):
    source = """
        k:  s_load_b64 s[0:1], s[0:1], 0
            v_lshlrev_b32 v1, 2, v0
            v_not_b32 v2, v0
            s_waitcnt lgkmcnt(0)
            global_store_b32 v1, v2, s[0:1]
            s_endpgm
        .rodata
        .amdhsa_kernel k
            .amdhsa_user_sgpr_kernarg_segment_ptr 1
            .amdhsa_kernarg_size 8
            .amdhsa_wavefront_size32 1
            .amdhsa_next_free_vgpr 3
            .amdhsa_next_free_sgpr 2
        .end_amdhsa_kernel"""
    book, out = manual(v_not_b32="D0.u32 = S0.u32 * 3U"), np.zeros(32, np.uint32)
    wavesim.load(source.encode())["k"].launch(1, 32, [out], semantics=book)
    assert out.tolist() == (LANES * 3).tolist()
    others = {"s_load_b64", "v_lshlrev_b32", "s_waitcnt", "global_store_b32", "s_endpgm"}
    assert set(book.fallbacks) == others
    assert book.fallbacks["v_lshlrev_b32"] == "the manual has no pseudocode"


@pytest.mark.parametrize(
    ("pseudocode", "reason"),
    [
        ("D0 = the opposite (of S0)", "not formal"),
        ("VGPR[laneId][5U] = 9U; D0 = mystery(S0)", "line 1: there is no function mystery"),
        ("D0 = v_not_b32(S0)", "calls itself"),
        ("for j in 0 : 999999 do for i in 0 : 999999 do endfor endfor; D0 = 0", "too many"),
        ("D0 = 128'U(1.5F) + u128(S0.f32 + 1.0F) + f32x4(S0.f32)", "not formal"),
        ("D0 = floor(S0.u32)", "u32 is not a float"),
        ("D0 = ~S0; SECRET.u32 = 1", "SECRET is not modelled"),
        ("D0 = u32 < S0", "not a number"),
        ("D0 = S0[63 : 32]", "bit 32 of S0"),
        ("D0 = SGPR[200].u32", "no register 200"),
        ("VGPR[laneId][255].u64 = 1; D0 = 0", "no register 256"),
        ('event("halt"); D0 = 0', "no function event"),
        ('D0 = raw("S0", 3)', "raw takes"),
        ("No `code` at all.", "no pseudocode"),
    ],
)
def test_unusable_pseudocode_falls_back_without_a_trace_or_is_refused(manual, pseudocode, reason):
    book = manual(v_not_b32=pseudocode, v_nop="nop()")
    wave = run("v_not_b32 v0, v1", book, LANES)
    assert wave.vgpr[:, 0].tolist() == (~LANES).tolist()
    assert not wave.vgpr[:, 5].any()
    assert reason in book.fallbacks["v_not_b32"]
    with pytest.raises(ManualError, match=f"v_not_b32 cannot run.*{reason}"):
        run("v_not_b32 v0, v1", manual(fallback=False, v_not_b32=pseudocode, v_nop="nop()"))


def test_memory_and_waits_need_no_fallback(manual):
    text = "ds_store_b32 v0, v1\ns_waitcnt_vscnt null, 0\nds_load_b32 v2, v0\ns_endpgm"
    assert run(text, manual(fallback=False, v_nop="nop()"), 7).vgpr[0, 2] == 7


def test_a_modifier_that_the_pseudocode_leaves_out_is_not_dropped(manual):
    book = manual(v_add_nc_u32="D0 = S1 + S0")
    assert run("v_add_nc_u32 v0, v1, -1 clamp", book, 5).vgpr[0, 0] == 0xFFFFFFFF
    assert "leaves out clamp" in book.fallbacks["v_add_nc_u32"]


def test_dpp_is_not_dropped_where_the_pseudocode_writes_a_register_by_number(manual):
    book = manual(v_movreld_b32="VGPR[laneId][DST.u32 + M0.u32].b32 = S0.b32")
    wave = run("v_movreld_b32_dpp v2, v1 row_shr:1", book, LANES, 99)
    assert wave.vgpr[:3, 2].tolist() == [99, 0, 1]
    assert "plain vector register" in book.fallbacks["v_movreld_b32"]


def test_neg_is_not_dropped_where_the_pseudocode_reads_a_register_by_number(manual):
    book = manual(v_movrels_b32="D0.b32 = VGPR[laneId][SRC0.u32 + M0.u32].b32")
    word = int.from_bytes(bytes(wavesim.assemble("v_movrels_b32_e64 v0, v1")), "little")
    assert run((word | 1 << 61).to_bytes(8, "little"), book, 5).vgpr[0, 0] == 0x80000005


def test_float_modifiers_apply_even_when_the_result_is_written_as_bits(manual):
    book = manual(v_add_f32="sum.f32 = S0.f32 - S1.f32; D0 = sum.b32")
    subtract = op("v_add_f32 v0, |v1|, v2 clamp", semantics=book)
    assert subtract([-0.75, 9], 0.5).tolist() == [0.25, 1]


def test_half_a_pair_takes_its_twins_pseudocode(manual):
    book = manual(fallback=False, v_mov_b32="D0.u32 = S0.u32 + 1U")
    wave = run("v_dual_mov_b32 v4, v1 :: v_dual_mov_b32 v5, v2", book, 10, 20)
    assert wave.vgpr[0, 4:6].tolist() == [11, 21]


def test_the_manual_of_another_generation_is_refused(tmp_path):
    path = tmp_path / "other.md"
    path.write_text(make_markdown({"v_not_b32": "D0 = S0"}, "CDNA4 Instruction Set Architecture"))
    with pytest.raises(ManualError, match="CDNA4 manual does not describe gfx1100"):
        op("v_not_b32", semantics=wavesim.read_manual(path))


@pytest.mark.parametrize(
    ("pseudocode", "source", "expected"),
    [
        ("D0 = S0[7 : 0] + S0[15 : 8]", 0xFF02, 0x101),
        ("D0.f32 = 32'F(0x40400000)", 0, 0x40400000),
        ("a = D0 = S0.u32 + 1U; D0 += a", 2, 6),
        ("D0 = S0.f32 == DENORM.f32 ? 1U : 2U", 0x80000005, 1),
        ("D0 = S0.f32 == DENORM.f32 ? 1U : 2U", 0, 2),
        ("D0 = S0.f32 == -0.0 ? 1U : S0.f32 == 0.0 ? 2U : 3U", 0, 2),
        ("wide = 64'F(S0.f32); D0 = { 16'0, wide.f16 }", 0x40000000, 0x4000),
        ("low = S0.u32 * 8U; D0.u32[low + 7U : low] = -1", 2, 0xFF0000),
        ("D.b32 = 9", 0, 9),
        ("D0.f32 = NAN.f32", 0, 0xFFC00000),
        ("TRAPSTS.INVALID = 1; D0 = WAVE_MODE.IEEE", 0, 1),
        (
            "way = ROUND_TOWARD_ZERO; ROUND_MODE = way; D0.f32 = u32_to_f32(S0)",
            0xFFFFFFFF,
            0x4F7FFFFF,
        ),
        ("D0.f32 = u32_to_f32(S0)", 0xFFFFFFFF, 0x4F800000),
        ("D0 = exponent(S0.f32) - 200", 0xBF800000, 2**32 - 73),
        ("D0 = mantissa(S0.f32).b32", 0x41400000, 0x3F400000),
        ("D0 = signext_from_bit(S0.i32, 4U)", 0x0A, 2**32 - 6),
        ("D0 = isSignalNAN(64'F(S0.f32))", 0x7F800001, 1),
        ("D0.f32 = cos(32'F(PI))", 0, 0xBF800000),
        ("D0.u16 = u32_to_u16(S0.u32)", 0x12345, 0xFFFF),
        ("D0 = S1 + 7U", 0, 7),
        ("VGPR[laneId][VDST.u32] = -1; VGPR[laneId][VDST.u32][7 : 0].b8 = S0.b8", 3, 0xFFFFFF03),
    ],
)
def test_the_manuals_notation(manual, pseudocode, source, expected):
    book = manual(fallback=False, v_not_b32=pseudocode)
    assert run("v_not_b32 v0, v1", book, source).vgpr[0, 0] == expected


def test_a_carry_that_names_no_lane_is_each_lanes_own(manual):
    book = manual(v_add_co_u32="VCC = 0x0LL; if S0.u32[0] then VCC = 0x1LL endif; D0 = 0")
    assert run("v_add_co_u32 v0, s4, v1, v1", book, LANES).sgpr[4] == 0xAAAAAAAA


def test_a_scalar_half_float_clears_the_rest_of_its_register(manual):
    wave = Wave(arch="gfx1151", semantics=manual(s_trunc_f16="D0.f16 = S0[31 : 16].f16"))
    wave.sgpr[:2] = 0xFFFFFFFF, 0x12345678
    wave.run("s_trunc_f16 s0, s1")
    assert wave.sgpr[0] == 0x1234

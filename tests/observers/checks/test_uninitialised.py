"""A value that nothing wrote may be moved about, but must not be stored or decide anything."""

import numpy as np
import pytest

import wavesim
from tests.observers.checks.kernels import blamed, findings, kernel

OUT = "; s_waitcnt 0; global_store_b32 v1, v2, s[4:5]"
HALF = "v_mov_b16 v8.l, 1;"  # the high half of v8, and v9, stay unwritten
SOME_LANES = "v_cmpx_gt_u32 8, v0; v_mov_b32 v8, 1; s_mov_b32 exec_lo, -1;"
SCRATCH = {"private_segment_fixed_size": 16, "enable_private_segment": 1}


@pytest.mark.parametrize(
    ("harmless", "harmful"),
    [
        ("v_mov_b32 v3, v9; v_mov_b32 v2, v0", "v_mov_b32 v3, v9; v_mov_b32 v2, v3"),
        ("v_mov_b32 v2, s2", "v_mov_b32 v2, s9"),
        ("v_mov_b32 v2, v9; v_mov_b32 v2, 0", "v_mov_b32 v2, 0; v_mov_b32 v2, v9"),
        (HALF + "v_and_b32 v2, 0xffff, v8", HALF + "v_and_b32 v2, 0x1ffff, v8"),
        (HALF + "v_or_b32 v2, 0xffff0000, v8", HALF + "v_xor_b32 v2, 0xffff0000, v8"),
        (HALF + "v_lshlrev_b32 v2, 16, v8", HALF + "v_lshrrev_b32 v2, 16, v8"),
        (HALF + "v_ctz_i32_b32 v2, v8", "v_mov_b16 v8.l, 0; v_ctz_i32_b32 v2, v8"),
        ("v_mov_b16 v8.h, 1; v_clz_i32_u32 v2, v8", HALF + "v_clz_i32_u32 v2, v8"),
        (HALF + "v_bfrev_b32 v3, v8; v_lshrrev_b32 v2, 16, v3", HALF + "v_bfrev_b32 v2, v8"),
        (HALF + "v_cvt_f32_f16 v2, v8.l", HALF + "v_cvt_f32_f16 v2, v8.h"),
        (HALF + "v_perm_b32 v2, v9, v8, 0x01000100", HALF + "v_perm_b32 v2, v9, v8, 0x02000100"),
        (
            HALF + "v_add_nc_u32 v3, v8, v0; v_bfe_u32 v2, v3, 0, 16",
            "v_mov_b16 v8.h, 1; v_add_nc_u32 v3, v8, v0; v_bfe_u32 v2, v3, 16, 16",
        ),
        (
            "v_mov_b32 v8, 1; v_mad_u64_u32 v[2:3], null, v0, v0, v[8:9]",
            "v_mov_b32 v9, 1; v_mad_u64_u32 v[3:4], null, v0, v0, v[8:9]; v_mov_b32 v2, v4",
        ),
        (
            SOME_LANES + "v_cmp_gt_u32 vcc_lo, 8, v0; v_cndmask_b32 v2, 0, v8",
            SOME_LANES + "v_cmp_gt_u32 vcc_lo, 9, v0; v_cndmask_b32 v2, 0, v8",
        ),
        (
            SOME_LANES + "v_readlane_b32 s8, v8, 7; v_mov_b32 v2, s8",
            SOME_LANES + "v_readlane_b32 s8, v8, 8; v_mov_b32 v2, s8",
        ),
        (
            "v_writelane_b32 v8, s2, 3; v_readlane_b32 s8, v8, 3; v_mov_b32 v2, s8",
            "v_writelane_b32 v8, s9, 3; v_readlane_b32 s8, v8, 3; v_mov_b32 v2, s8",
        ),
        (
            "v_mov_b32_dpp v2, v0 row_shr:1 bound_ctrl:1",
            "v_mov_b32_dpp v2, v0 row_shr:1",
        ),
        ("s_mov_b32 m0, 1; v_movrels_b32 v2, v0", "s_mov_b32 m0, 9; v_movrels_b32 v2, v0"),
        ("s_mov_b32 m0, 2; v_movreld_b32 v0, v1", "s_mov_b32 m0, 2; v_movreld_b32 v0, v9"),
        (
            "s_mov_b32 m0, 2; v_movreld_b32_dpp v0, v1 row_shr:1 bound_ctrl:1",
            "s_mov_b32 m0, 2; v_movreld_b32_dpp v0, v1 row_shr:1",
        ),
        (
            SOME_LANES + "v_mov_b32 v3, 0; v_cmpx_gt_u32 8, v0; ds_permute_b32 v2, v3, v8",
            SOME_LANES + "v_mov_b32 v3, 0; v_cmpx_gt_u32 9, v0; ds_permute_b32 v2, v3, v8",
        ),
        (
            SOME_LANES + "v_cmpx_gt_u32 8, v0; ds_permute_b32 v2, v8, v0",
            SOME_LANES + "v_cmpx_gt_u32 9, v0; ds_permute_b32 v2, v8, v0",
        ),
        ("ds_store_b32 v1, v0; ds_load_b32 v2, v1", "ds_store_b16 v1, v0; ds_load_b32 v2, v1"),
        (
            HALF + "ds_store_b32 v1, v8; ds_load_u16 v2, v1",
            HALF + "ds_store_b32 v1, v8; ds_load_u16 v2, v1 offset:1",
        ),
        (
            "ds_store_2addr_b32 v1, v0, v9 offset1:32; ds_load_b32 v2, v1",
            "ds_store_2addr_b32 v1, v0, v9 offset1:32; ds_load_b32 v2, v1 offset:128",
        ),
        (
            "ds_storexchg_rtn_b32 v3, v1, v0; ds_load_b32 v2, v1",
            "ds_add_u32 v1, v0; ds_load_b32 v2, v1",
        ),
        (
            "scratch_store_b32 off, v0, off; scratch_load_b32 v2, off, off",
            "scratch_store_b32 off, v0, off; scratch_load_b32 v2, off, off offset:4",
        ),
    ],
)
def test_only_bits_that_nothing_wrote_are_reported(harmless, harmful):
    assert not blamed(harmless + OUT, **SCRATCH)
    assert [f[:2] for f in blamed(harmful + OUT, **SCRATCH)] == [
        ("uninitialised", "global_store_b32")
    ]


@pytest.mark.parametrize(
    ("text", "sink"),
    [
        ("global_load_b32 v2, v9, s[4:5]", "an address"),
        ("ds_store_b32 v9, v9", "an address"),
        ("s_load_b32 s6, s[4:5], s9", "an address"),
        ("buffer_load_b32 v2, off, s[8:11], 0", "an address"),
        ("s_cmp_eq_u32 s9, 0; s_cbranch_scc1 on; s_nop 0; on:", "a branch"),
        ("v_cmp_eq_u32 vcc_lo, 0, v9; s_cbranch_vccz on; s_nop 0; on:", "a branch"),
        ("v_cmpx_eq_u32 0, v9", "EXEC, and so a branch"),
        ("global_atomic_add_u32 v1, v9, s[4:5]", "a store to global memory"),
    ],
)
def test_each_use_that_matters_is_reported(text, sink):
    (finding,) = findings(text)
    assert finding.message.endswith(f"which nothing wrote, reaches {sink}")


def test_a_finding_names_the_lanes_and_the_first_read():
    (finding,) = findings(SOME_LANES + "v_add_f32 v3, v8, v0; v_mov_b32 v2, v3" + OUT)
    assert finding.message.startswith("a value from v8,")
    assert finding.lanes == tuple(range(8, 32))
    assert finding.other.instruction.startswith("v_add_f32")


def test_a_narrow_store_takes_only_its_own_bytes():
    assert not blamed(HALF + "global_store_b16 v1, v8, s[4:5]")
    assert blamed(HALF + "global_store_d16_hi_b8 v1, v8, s[4:5]")


def test_waves_keep_their_own_state_when_they_part_and_meet():
    text = "v_cmp_lt_u32 vcc_lo, 31, v0; s_cbranch_vccnz on; v_mov_b32 v2, 0; on: s_nop 0"
    (finding,) = findings(text + OUT, block=64)
    assert finding.wave == 1


@pytest.mark.parametrize(("addend", "count"), [("0", 0), ("a[0:3]", 1)])
def test_a_matrix_product_is_as_defined_as_its_addend(addend, count):
    text = f"v_mfma_f32_16x16x4_f32 a[0:3], v0, v1, {addend}; global_store_dword v1, a2, s[4:5]"
    assert len(findings(text, "uninitialised", arch="gfx942", block=64)) == count


@pytest.mark.parametrize(
    ("factors", "register", "lanes"),
    [("v8, v0", 1, range(16, 32)), ("v8, v0", 2, ()), ("v0, v8", 2, (5, 21, 37, 53))],
)
def test_an_unwritten_factor_spoils_only_its_row_or_column(factors, register, lanes):
    """Lane 5 holds part of row 5 of A, or of column 5 of B. Row 5 of D is a1 of lanes 16-31."""
    text = f"""v_cmpx_ne_u32 vcc, 5, v0; v_mov_b32 v8, 1; s_mov_b64 exec, -1;
        v_mfma_f32_16x16x4_f32 a[0:3], {factors}, 0; global_store_dword v1, a{register}, s[4:5]"""
    found = findings(text, "uninitialised", arch="gfx942", block=64)
    assert [finding.lanes for finding in found] == [tuple(lanes)] * bool(lanes)


@pytest.mark.parametrize(("partner", "count"), [(0, 0), (1, 1)])
def test_a_zero_hides_an_unwritten_integer_factor(partner, count):
    text = f"""v_mov_b32 v8, 1; v_mov_b32 v10, 1; v_mov_b32 v11, {partner};
        v_mfma_i32_16x16x32_i8 a[0:3], v[8:9], v[10:11], 0; global_store_dword v1, a0, s[4:5]"""
    assert len(findings(text, "uninitialised", arch="gfx942", block=64)) == count


@pytest.mark.parametrize(
    ("line", "spoilt"),
    [
        # Lane 21 of v40 is unwritten. As an index it is in row 5, and as a scale of B column 5.
        ("v_swmmac_f32_16x16x128_fp8_fp8 v[8:15], v[16:23], v[16:31], v[40:41]", {5: range(16)}),
        ("v_wmma_scale_f32_16x16x128_f8f6f4 v[8:15], v[16:31], v[16:31], 0, v40, v40", {}),
        (
            "v_wmma_scale_f32_16x16x128_f8f6f4 v[8:15], v[16:31], v[16:31], 0, v40, v40"
            " matrix_b_scale:1",
            dict.fromkeys(range(6), (5, 21)),
        ),
        ("v_wmma_scale_f32_32x16x128_f4 v[0:15], v[16:31], v[16:23], 0, v40, 0", {5: range(16)}),
        # The seventh register of an f32 C is half of the last one of a bf16 D.
        ("v_wmma_bf16f32_16x16x32_bf16 v[8:11], v[16:23], v[16:23], v[34:41]", {3: [21]}),
    ],
    ids=["index", "unread scales", "scale of B", "tall A", "wider C"],
)
def test_gfx1250s_products_spread_unwritten_bits_by_their_layouts(line, spoilt):
    setup = "".join(f"v_mov_b32 v{n}, 0; " for n in range(8, 42) if n != 40)
    setup += "v_cmpx_ne_u32 21, v0; v_mov_b32 v40, 0; s_mov_b32 exec_lo, -1; v_mov_b32 v42, v1; "
    for register in (3, 5):
        text = f"{setup}{line}; global_store_b32 v42, v{8 + register}, s[4:5]"
        found = findings(text, "uninitialised", arch="gfx1250", next_free_vgpr=48)
        assert [lane for each in found for lane in each.lanes] == list(spoilt.get(register, []))


@pytest.mark.parametrize(("written", "count"), [(12, 0), (13, 1)])
def test_only_the_low_byte_of_a_scalar_scale_must_be_written(written, count):
    text = "".join(f"v_mov_b32 v{n}, 0; " for n in range(16, 32)) + f"s_mov_b32 s{written}, 127; "
    text += "v_wmma_scale16_f32_16x16x128_f8f6f4 v[8:15], v[16:31], v[16:31], 0, s[12:13], 0; "
    text += "global_store_b32 v1, v8, s[4:5]"
    assert len(findings(text, "uninitialised", arch="gfx1250")) == count


def test_a_transposing_load_takes_unwritten_bits_to_the_lanes_that_get_them():
    """Lane 1's four halves stay unwritten. They are row 0 of columns 4-7."""
    text = """v_lshlrev_b32 v3, 3, v0; v_cmpx_ne_u32 vcc, 1, v0; ds_write_b64 v3, v[0:1];
        s_mov_b64 exec, -1; ds_read_b64_tr_b16 v[4:5], v3; global_store_dword v1, v{}, s[4:5]"""
    options = {"arch": "gfx950", "block": 64, "group_segment_fixed_size": 512}
    (finding,) = findings(text.format(4), "uninitialised", **options)
    assert finding.lanes == (4, 5, 6, 7)
    assert not findings(text.format(5), "uninitialised", **options)


def test_a_fault_keeps_its_type_and_tells_of_the_unwritten_address():
    with pytest.raises(wavesim.MemoryFault) as fault:
        kernel("global_load_b32 v2, v[8:9], off").launch(1, 32, [np.zeros(1)], check="all")
    assert [finding.kind for finding in fault.value.findings] == ["uninitialised"]
    assert "v8, which nothing wrote" in fault.value.__notes__[0]


def test_the_state_of_a_wave_counts_as_written():
    assert wavesim.Wave().run("v_cmpx_eq_u32 0, v9", check="uninitialised").instructions == 1

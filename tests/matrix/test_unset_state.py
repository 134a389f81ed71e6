"""A subject cannot pass on state that nothing has set, or in one lane of many."""

import numpy as np
import pytest

from wavesim import UsageError
from wavesim.matrix import (
    Arrays,
    Exhaustive,
    Expression,
    KernelTemplate,
    Matrix,
    OtherTarget,
    Random,
    Snippet,
)

ALL = Exhaustive()
WITH_SCALAR = {"inputs": {"v0": "u32", "s0": "u32"}, "outputs": {"v1": "u32"}}


def result_of(subject, reference, inputs=None, **options):
    matrix = Matrix(subject, reference=reference, inputs=inputs or Random(40), **options)
    return matrix.run(workers=1).results[0]


def unary(text, type="u32"):
    return Snippet(text, inputs={"v0": type}, outputs={"v1": "u32"})


@pytest.mark.parametrize(
    "text",
    [
        "v_mbcnt_lo_u32_b32 v2, 0x40000000, 0\nv_add3_u32 v1, s0, v0, v2",  # wrong in lane 31
        "v_readfirstlane_b32 s1, v0\nv_add_nc_u32 v1, s0, s1",
    ],
)
def test_every_lane_counts_beside_a_scalar(text):
    result = result_of(Snippet(text, **WITH_SCALAR), np.add)
    assert result.status == "fail"
    assert "depends on the lane" in result.failures[0].cause


def test_right_code_passes_beside_a_scalar():
    add = Snippet("v_add_nc_u32 v1, s0, v0", **WITH_SCALAR)
    assert result_of(add, np.add).ok
    assert result_of(add, "v_add_nc_u32", wave_size=64).ok
    either = Snippet("v_xor_b32 v1, s0, v0", **WITH_SCALAR)
    assert result_of(either, OtherTarget("gfx942")).ok


def test_two_snippets_are_compared_lane_by_lane():
    def numbering(last):
        return Snippet(f"v_mbcnt_lo_u32_b32 v1, {last}, v0", **WITH_SCALAR)

    assert result_of(numbering("-1"), numbering("0x7fffffff")).ok
    assert not result_of(numbering("-1"), numbering("0x3fffffff")).ok


# Each copies v0 to v1 if all else is zero.
@pytest.mark.parametrize(
    ("arch", "text"),
    [
        ("gfx1100", "v_or_b32 v1, v0, v7"),
        ("gfx1100", "v_or_b32 v1, v0, v1"),
        ("gfx1100", "v_or_b32 v1, s9, v0"),
        ("gfx1100", "v_or_b32 v1, m0, v0"),
        ("gfx1100", "v_or_b32 v1, ttmp2, v0"),
        ("gfx1100", "v_or_b32 v1, vcc_hi, v0"),
        ("gfx1100", "v_cndmask_b32 v1, v0, 1, vcc_lo"),
        ("gfx1100", "s_cselect_b32 s0, 1, 0\nv_or_b32 v1, s0, v0"),
        ("gfx1100", "s_mov_b32 m0, 9\nv_movrels_b32 v1, v0\nv_or_b32 v1, v1, v0"),
        ("gfx1100", "v_mov_b32 v1, 64\nds_load_b32 v1, v1\nv_or_b32 v1, v1, v0"),
        ("gfx1100", "scratch_load_b32 v1, off, off offset:8\nv_or_b32 v1, v1, v0"),
        ("gfx1100", ".long 0x38020f00"),  # v_or_b32 v1, v0, v7
        ("gfx942", "v_accvgpr_read_b32 v1, a5\nv_or_b32 v1, v1, v0"),
    ],
)
def test_one_case_shows_a_read_of_what_nothing_set(arch, text):
    result = result_of(unary(text), np.copy, Arrays([0]), archs=arch)
    assert result.status == "fail"
    assert "nothing has set" in result.failures[0].cause


def test_the_spare_bits_of_an_input_are_not_zero():
    assert not result_of(unary("v_mov_b32 v1, v0", "u8"), np.uint32, Exhaustive()).ok
    assert result_of(unary("v_and_b32 v1, 255, v0", "u8"), np.uint32, Exhaustive()).ok


@pytest.mark.parametrize("other", ["v_mov_b32 v1, v7", "v_not_b32 v1, v7"])
def test_two_snippets_cannot_agree_on_noise(other):
    assert result_of(unary("v_mov_b32 v1, v7"), unary(other)).status == "fail"


def test_a_write_that_is_always_skipped_does_not_pass():
    skipped = unary("s_cbranch_execnz end\nv_mov_b32 v1, v0\nend: s_nop 0")
    assert result_of(skipped, skipped).status == "fail"


@pytest.mark.parametrize(("output", "message"), [("v3", "never writes v3"), ("v0", "neither")])
def test_an_output_that_nothing_writes_is_refused(output, message):
    first, second = (
        Snippet(f"{mnemonic} v2, v0, v1", inputs=["v0", "v1"], outputs=[output])
        for mnemonic in ("v_and_b32", "v_or_b32")
    )
    assert message in result_of(first, second).error


def test_a_call_gives_no_result_that_rests_on_noise():
    with pytest.raises(UsageError, match="nothing has set"):
        unary("v_or_b32 v1, v0, v7")(1)


def test_a_kernel_cannot_pass_on_a_result_that_it_does_not_store(clang):
    source = """kernel void k(global R *o, global const T *a) {
        int i = get_global_id(0); if (a[i] != 0xa5) o[i] = a[i]; }"""
    kernel = KernelTemplate(source, inputs=1)
    for reference in (np.copy, kernel):
        assert result_of(kernel, reference, Exhaustive(), dtypes="u8").mismatches == 1


@pytest.mark.parametrize(
    "text",
    [
        "v_readfirstlane_b32 s0, v0\nv_bfi_b32 v1, 0xff, v0, s0",
        "v_readfirstlane_b32 s0, v0\nv_bfi_b32 v1, 0x7fff, v0, s0",  # only the top bit is shared
        "v_mbcnt_lo_u32_b32 v2, -1, 0\nv_bfi_b32 v1, 31, v2, v0",
        "v_and_b32 v1, 0x7fff, v0\nv_cmp_gt_i16 vcc_lo, 0, v0\ns_cbranch_vccz end\n"
        "v_or_b32 v1, 0x8000, v1\nend:",
    ],
)
def test_code_cannot_rely_on_cases_being_in_counting_order(text):
    result = result_of(Snippet(text, inputs={"v0": "u16"}, outputs={"v1": "u16"}), np.copy, ALL)
    assert result.status == "fail"
    assert "depends on the lane" in result.failures[0].cause


def test_nor_can_compiled_code(clang):
    shared = Expression("a + __builtin_amdgcn_readfirstlane(b)")
    assert result_of(shared, np.add, ALL, dtypes="u8").status == "fail"


def test_code_that_crosses_lanes_on_purpose_passes():
    swap = unary("v_mov_b32_dpp v1, v0 quad_perm:[1,0,3,2]")
    assert result_of(swap, lambda a: a.reshape(-1, 2)[:, ::-1].ravel()).ok
    assert result_of(swap, unary("v_mov_b32_dpp v1, v0 row_xmask:1")).ok
    assert not result_of(swap, unary("v_mov_b32_dpp v1, v0 row_xmask:2")).ok


@pytest.mark.parametrize("inputs", [Arrays([7]), ALL], ids=["one", "all"])
@pytest.mark.parametrize("register", ["s5", "vcc_lo"])
@pytest.mark.parametrize("value", [0, -1, 1, 0x80000000, 1000])
def test_a_branch_on_an_unset_scalar_goes_both_ways(inputs, register, value):
    text = f"v_mov_b32 v1, v0\ns_cmp_eq_u32 {register}, {value}\ns_cbranch_scc0 end\n"
    snippet = Snippet(text + "v_mov_b32 v1, 0\nend:", inputs={"v0": "u8"}, outputs={"v1": "u8"})
    assert "nothing has set" in result_of(snippet, np.copy, inputs).failures[0].cause


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("volatile T s; s += a[i]; o[i] = s;", "uninitialised"),
        ("l[t] += a[i]; barrier(CLK_LOCAL_MEM_FENCE); o[i] = l[t];", "uninitialised"),
        ("l[t] = a[i ^ 63]; o[i] = l[t ^ 63];", "no barrier"),
        ("l[t] = a[i ^ 63]; barrier(CLK_LOCAL_MEM_FENCE); o[i] = l[t ^ 63];", None),
    ],
)
def test_a_kernel_cannot_rely_on_zeros_or_on_waves_in_step(clang, body, found):
    source = f"""kernel void k(global R *o, global const T *a) {{
        volatile local T l[64]; int i = get_global_id(0), t = get_local_id(0); {body} }}"""
    result = result_of(KernelTemplate(source, inputs=1), np.copy, dtypes="u32")
    assert found in result.error if found else result.ok
